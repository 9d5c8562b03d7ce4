//! A fitted model, with what it needs to meet new data.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::frame::{Fill, Frame, Schema, cached};
use super::interface::{Family, Fitted, Names, Plane, Report};
use super::predictions::{Predictions, decide};
use super::task::{Task, usable};
use super::validation::scatter;
use super::{Spec, nearby, screening};
use crate::base::numeric::indices_where;
use crate::base::text::{count, list, rounded};
use crate::base::{Error, Job, Remark, Result, Value};
use crate::data::{Categories, Dataset, Edit, MISSING, replay};

/// A fitted model. It remembers the data that it was fitted to, unless it came from a file.
pub struct Model {
    pub(crate) spec: Spec,
    pub(crate) facts: Facts,
    fitted: Arc<dyn Fitted>,
    /// The training data, and its frame as the model reads it.
    training: Option<(Task, Arc<Frame>)>,
    fill: OnceLock<Option<Fill>>,
    gauge: OnceLock<Gauge>,
    /// How distances become farness, kept here for the layer that knows its type.
    pub(crate) calibration: OnceLock<Arc<dyn std::any::Any + Send + Sync>>,
    remarks: Vec<Remark>,
}

/// What a model knows of its training data.
#[derive(Clone)]
pub(crate) struct Facts {
    pub data: String,
    pub class_column: String,
    pub classes: Arc<Vec<String>>,
    sizes: Vec<f64>,
    pub schema: Arc<Schema>,
    edits: Vec<Arc<Edit>>,
}

/// The fitted model that measures distances from the classes.
#[derive(Clone)]
struct Gauge {
    family: &'static Family,
    fitted: Arc<dyn Fitted>,
}

/// Data that a model is to predict, matched to its variables and classes.
pub(crate) struct Cases {
    frame: Arc<Frame>,
    classes: Arc<Vec<String>>,
    given: Arc<Vec<u32>>,
    rows: Arc<Vec<u32>>,
    is_training: bool,
}

impl Model {
    /// Fits a model to the labelled cases of `data`.
    pub fn fit(spec: &Spec, data: impl Into<Arc<Dataset>>, job: &Job) -> Result<Self> {
        let mut said = Vec::new();
        let task = Task::new(spec, &data.into(), &[], &mut said)?;
        Ok(Self { remarks: said, ..Self::of(task, job)? })
    }

    pub(crate) fn of(task: Task, job: &Job) -> Result<Self> {
        let (frame, data) = (task.readable_frame(), &task.frame.data);
        let sample = task.sample(&frame);
        let facts = Facts {
            data: data.name.clone(),
            class_column: data.roles.class.clone().unwrap_or_default(),
            classes: task.classes.clone(),
            sizes: sample.class_sizes(),
            schema: frame.schema.clone(),
            edits: data.edits.clone(),
        };
        task.spec.prior(&facts.sizes).map_err(|error| error.about("prior"))?;
        let fitted = task.spec.learner.fit(&sample, job)?.into();
        let (fill, gauge, calibration, remarks) = Default::default();
        Ok(Self {
            spec: task.spec.clone(),
            facts,
            fitted,
            training: Some((task, frame)),
            fill,
            gauge,
            calibration,
            remarks,
        })
    }

    /// The model's name and options.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The classes, in order.
    pub fn classes(&self) -> &[String] {
        &self.facts.classes
    }

    /// The data that the model was fitted to.
    pub fn data(&self) -> Option<&Arc<Dataset>> {
        self.training.as_ref().map(|(task, _)| &task.frame.data)
    }

    pub(crate) fn task(&self) -> Result<&Task> {
        self.training.as_ref().map(|(task, _)| task).ok_or_else(|| {
            Error::new("this model came from a file, without its training cases")
                .help("load cases, and name them with on=")
        })
    }

    /// The same fit under other priors.
    pub(crate) fn with_prior(&self, prior: Value) -> Result<Self> {
        let spec = self.spec.with("prior", prior)?;
        let training =
            self.training.clone().map(|(task, frame)| (Task { spec: spec.clone(), ..task }, frame));
        let (fitted, fill, gauge) = (self.fitted.clone(), self.fill.clone(), self.gauge.clone());
        Ok(Self {
            spec,
            facts: self.facts.clone(),
            fitted,
            training,
            fill,
            gauge,
            calibration: self.calibration.clone(),
            remarks: Vec::new(),
        })
    }

    fn names(&self) -> Names<'_> {
        Names { schema: &self.facts.schema, classes: &self.facts.classes }
    }

    /// What was fitted to what, every choice made for the user, and any doubt about the predictors.
    pub fn summary(&self) -> Vec<Remark> {
        let Facts { data, class_column, classes, sizes, schema, .. } = &self.facts;
        let (cases, predictors) = (sizes.iter().sum::<f64>() as usize, schema.names());
        let mut text = format!(
            "{} on {data}: {}, {} in `{class_column}`",
            self.spec,
            count(cases, "case"),
            count(classes.len(), "class")
        );
        if !predictors.is_empty() {
            text += &format!(", {}: {}", count(predictors.len(), "predictor"), list(&predictors));
        }
        let mut said = vec![Remark::Note(text + ".")];
        let prior = self.spec.prior(self.fitted.shares().as_deref().unwrap_or(sizes)).unwrap_or_default();
        if !self.spec.is_external() {
            let shares: Vec<String> = classes
                .iter()
                .zip(&prior)
                .map(|(class, &prior)| format!("{class} {}", rounded(prior)))
                .collect();
            let equal = prior.array_windows().all(|[a, b]| (a - b).abs() < 1e-12);
            said.push(Remark::Note(format!(
                "Priors: {}.",
                if equal { "equal".into() } else { list(&shares) }
            )));
        }
        said.extend(self.remarks.iter().cloned());
        said.extend(self.fitted.choices(&self.names()));
        if let Some((task, _)) = &self.training {
            said.extend(self.on_missing(&task.frame));
            said.extend(screening::doubts(task));
        }
        said
    }

    fn on_missing(&self, frame: &Frame) -> Option<Remark> {
        let cells = count(Some(frame.missing()).filter(|&cells| cells > 0)?, "missing value");
        Some(Remark::Note(match self.spec.family.fills {
            _ if self.spec.options.is("missing", "drop") => format!("Left out the cases with the {cells}."),
            true => format!("Filled {cells} with the training part's median or commonest level."),
            false => format!("Kept the cases with the {cells}; this model needs no filling."),
        }))
    }

    pub(crate) fn report(&self) -> Report {
        self.fitted.report(&self.names())
    }

    fn fill(&self) -> Option<&Fill> {
        let of_training = || self.task().ok().map(|task| Fill::of(&task.frame, &task.rows, true));
        cached(&self.fill, || self.spec.family.fills.then(of_training).flatten()).as_ref()
    }

    /// The training cases; `labelled` chooses those with a label, those without, or all.
    pub(crate) fn own_cases(&self, labelled: Option<bool>) -> Result<Cases> {
        let task = self.task()?;
        let frame = self.training.as_ref().map_or(&task.frame, |(_, frame)| frame).clone();
        let chosen =
            |row: u32| labelled.is_none_or(|labelled| labelled == (task.labels[row as usize] != MISSING));
        let rows = match task.rows.len() == task.labels.len() {
            true if labelled == Some(false) => Arc::default(),
            true => task.rows.clone(),
            false => Arc::new(
                usable(&self.spec, &task.frame, indices_where(0..task.labels.len() as u32, chosen)).into(),
            ),
        };
        Ok(Cases {
            frame,
            classes: task.classes.clone(),
            given: task.labels.clone(),
            rows,
            is_training: true,
        })
    }

    /// Other data, with the model's edits replayed and its columns matched by name.
    pub(crate) fn new_cases(&self, data: &Dataset, said: &mut Vec<Remark>) -> Result<Cases> {
        let Facts { class_column, schema, edits, .. } = &self.facts;
        let mut data = replay(edits, &schema.names(), data.clone(), said)?;
        data = replay(edits, &[class_column], data.clone(), said).unwrap_or(data);
        let column = data.column(class_column).ok().map(|column| column.as_categorical()).transpose()?;
        let labels = column.as_ref().and_then(|column| column.values.categories()).or(data.labels());
        let (classes, given) = self.match_labels(labels, data.rows(), said);
        let frame = Frame::matching(schema, Arc::new(data), said)?;
        let rows = Arc::new(usable(&self.spec, &frame, Vec::from_iter(0..given.len() as u32)).into());
        said.extend(self.on_missing(&frame).filter(|_| self.spec.family.fills));
        let filled = (frame.missing() > 0).then(|| self.fill()).flatten().map(|fill| fill.apply(&frame));
        Ok(Cases {
            frame: Arc::new(filled.unwrap_or(frame)),
            classes,
            given: Arc::new(given),
            rows,
            is_training: false,
        })
    }

    fn match_labels(
        &self,
        labels: Option<&Categories>,
        rows: usize,
        said: &mut Vec<Remark>,
    ) -> (Arc<Vec<String>>, Vec<u32>) {
        let mut classes = self.facts.classes.clone();
        let Some(labels) = labels.map(Categories::compacted) else { return (classes, vec![MISSING; rows]) };
        let mut positions = labels.positions_in(&classes);
        for (position, level) in
            positions.iter_mut().zip(labels.levels()).filter(|(position, _)| **position == MISSING)
        {
            *position = classes.len() as u32;
            Arc::make_mut(&mut classes).push(level.clone());
        }
        if let unseen @ [_, ..] = &classes[self.facts.classes.len()..] {
            said.push(Remark::Warning(format!(
                "The model never saw these classes, so it cannot predict them: {}.",
                list(unseen)
            )));
        }
        (classes, labels.spread(&positions, MISSING))
    }

    /// Predicts other data, matched by column name.
    pub fn predict(&self, data: &Dataset, job: &Job) -> Result<(Arc<Predictions>, Vec<Remark>)> {
        let mut said = Vec::new();
        let predictions = self.predict_cases(&self.new_cases(data, &mut said)?, None, job)?;
        said.extend(predictions.remarks(&self.spec));
        Ok((Arc::new(predictions), said))
    }

    /// Predicts `cases`, adding to the predictions made `so_far` for other rows of the same data.
    pub(crate) fn predict_cases(
        &self,
        cases: &Cases,
        so_far: Option<Predictions>,
        job: &Job,
    ) -> Result<Predictions> {
        let Cases { frame, classes, given, rows, .. } = cases;
        let fresh =
            || Predictions::new(frame.data.clone(), classes.clone(), self.facts.classes.len(), given.clone());
        let needed = so_far.is_none() || !rows.is_empty();
        let mut predictions = so_far.unwrap_or_else(fresh);
        if needed {
            predictions.insert(rows, decide(&self.spec, &*self.fitted, &self.facts.sizes, frame, rows, job)?);
        }
        Ok(predictions)
    }

    fn gauge(&self, job: &Job) -> Result<Gauge> {
        if let Some(gauge) = self.gauge.get() {
            return Ok(gauge.clone());
        }
        let (task, cases) = (self.task()?.gauge()?, self.own_cases(None)?);
        let fitted = match Arc::ptr_eq(&task.spec.learner, &self.spec.learner) {
            true => self.fitted.clone(),
            false => task.spec.learner.fit(&task.sample(&cases.frame), &job.with_seed(1))?.into(),
        };
        Ok(self.gauge.get_or_init(|| Gauge { family: task.spec.family, fitted }).clone())
    }

    /// Whether its distances have only single precision.
    pub(crate) fn has_rough_distances(&self) -> bool {
        nearby::serves(self.spec.family, &self.facts.schema)
    }

    /// Each case's distance from each of the model's classes, written over those known `so_far`.
    pub(crate) fn distances(&self, cases: &Cases, so_far: Option<Vec<f64>>, job: &Job) -> Result<Vec<f64>> {
        let size = cases.given.len() * self.facts.classes.len();
        let found = match cases.rows.is_empty() || self.facts.schema.variables.is_empty() {
            true => Vec::new(),
            false => self.gauge(job)?.fitted.distances(&cases.frame, &cases.rows, cases.is_training, job)?,
        };
        if found.len() == size {
            return Ok(found);
        }
        let mut distances = so_far.unwrap_or_else(|| vec![f64::NAN; size]);
        scatter(&mut distances, &cases.rows, &found);
        Ok(distances)
    }

    /// The model's discriminant directions.
    pub(crate) fn plane(&self) -> Result<Plane> {
        self.fitted
            .plane()
            .ok_or_else(|| Error::new("no direction separates the classes").help("`classmap` needs none"))
    }

    /// For a model without directions, `lda` on the same data.
    pub(crate) fn lender_of_plane(&self, job: &Job) -> Result<Option<Self>> {
        let advise = |error: Error| {
            error.help(format!("{} has no directions of its own; fit lda, and project that", self.spec))
        };
        let lda = || Self::of(Task { spec: Spec::new("lda")?, ..self.task().map_err(advise)?.clone() }, job);
        self.fitted.plane().is_none().then(lda).transpose()
    }

    /// The model as it is saved, and whether that holds training rows.
    pub(crate) fn stored(&self, job: &Job) -> Result<(Stored<Arc<dyn Fitted>>, bool)> {
        let gauge = (!self.facts.schema.variables.is_empty()).then(|| self.gauge(job)).transpose()?;
        let gauge = gauge.filter(|gauge| !Arc::ptr_eq(&gauge.fitted, &self.fitted));
        let Facts { data, class_column, classes, sizes, schema, edits } = self.facts.clone();
        let stored = Stored {
            name: self.spec.family.name.into(),
            options: self.spec.options.given().to_vec(),
            data,
            class_column,
            classes,
            sizes,
            schema,
            edits,
            fill: self.fill().cloned(),
            fitted: self.fitted.clone(),
            gauge: gauge.clone().map(|gauge| (gauge.family.name.into(), gauge.fitted)),
        };
        Ok((stored, self.fitted.holds_rows() || gauge.is_some_and(|gauge| gauge.fitted.holds_rows())))
    }

    pub(crate) fn restore(stored: Stored<&RawValue>) -> Result<Self> {
        let restore = |family: &'static Family, json| match (family.restore)(json) {
            Ok(fitted) => Ok(Gauge { family, fitted: fitted.into() }),
            Err(error) => Err(Error::new(error.to_string())),
        };
        let spec = Spec::build(Family::find(&stored.name)?, &stored.options)?;
        let own = restore(spec.family, stored.fitted)?;
        let gauge = match stored.gauge {
            Some((name, json)) => {
                let family =
                    [&nearby::GOWER, &nearby::EUCLIDEAN].into_iter().find(|family| family.name == name);
                restore(family.map_or_else(|| Family::find(&name), Ok)?, json)?
            }
            None => own.clone(),
        };
        let (fill, gauge) = (stored.fill.into(), gauge.into());
        let Stored { data, class_column, classes, sizes, schema, edits, .. } = stored;
        Ok(Self {
            spec,
            facts: Facts { data, class_column, classes, sizes, schema, edits },
            fitted: own.fitted,
            training: None,
            fill,
            gauge,
            calibration: OnceLock::new(),
            remarks: Vec::new(),
        })
    }
}

impl Cases {
    pub fn frame(&self) -> &Frame {
        &self.frame
    }
}

/// A model as it is saved, with each fit as itself or as its JSON. The [`Facts`] are spelt out, since serde would
/// hold a flattened schema several times over as it read it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored<Fit> {
    name: String,
    options: Vec<(String, Value)>,
    data: String,
    class_column: String,
    classes: Arc<Vec<String>>,
    sizes: Vec<f64>,
    schema: Arc<Schema>,
    edits: Vec<Arc<Edit>>,
    fill: Option<Fill>,
    fitted: Fit,
    gauge: Option<(String, Fit)>,
}
