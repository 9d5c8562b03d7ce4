//! A model and the data to fit it to, and the one path to cross-validated results.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::frame::{Fill, Frame};
use super::interface::{Fitted, Sample};
use super::predictions::{Predictions, decide};
use super::spec::Spec;
use super::{categorical, knn, nearby};
use crate::base::text::list;
use crate::base::{Error, Job, Remark, Result, bail, ensure, limits};
use crate::data::folds::labelled;
use crate::data::{Column, Dataset, MISSING};

#[derive(Clone)]
pub(crate) struct Task {
    pub spec: Spec,
    pub frame: Arc<Frame>,
    pub classes: Arc<Vec<String>>,
    pub labels: Arc<Vec<u32>>,
    /// The rows that may be trained on.
    pub rows: Arc<Vec<u32>>,
}

/// The rows among `rows` that a model with these options predicts.
pub(super) fn usable<'a>(spec: &Spec, frame: &Frame, rows: impl Into<Cow<'a, [u32]>>) -> Cow<'a, [u32]> {
    let mut rows = rows.into();
    if spec.options.is("missing", "drop") && frame.missing() > 0 {
        rows.to_mut().retain(|&row| frame.is_complete(row));
    }
    rows
}

/// The columns that predict. Those in `excluded` never do.
fn predictors<'a>(
    spec: &Spec,
    data: &'a Dataset,
    excluded: &[String],
    said: &mut Vec<Remark>,
) -> Result<Vec<&'a Column>> {
    let (mut columns, mut named): (Vec<&Column>, _) = (Vec::new(), HashSet::new());
    for name in spec.options.texts("vars") {
        let column = data.column(&name)?;
        let role = [(&data.roles.class, "class"), (&data.roles.group, "group")]
            .into_iter()
            .find(|role| role.0.as_ref() == Some(&column.name));
        if let Some((_, role)) = role {
            return Err(Error::new(format!("`{name}` is the {role}, so it cannot predict"))
                .help("take it out of vars=")
                .about(name));
        }
        ensure!(named.insert(&column.name), "vars= names `{name}` twice"; "keep one");
        columns.push(column);
    }
    if !spec.options.has("vars") {
        let is_name = |column: &&Column| {
            data.rows() > 20 && column.values.categories().is_some_and(|text| text.never_repeats())
        };
        let names: Vec<&Column>;
        (names, columns) = data.predictors().partition(is_name);
        if !names.is_empty() {
            let names: Vec<&String> = names.iter().map(|column| &column.name).collect();
            said.push(Remark::Note(format!("Not used, being text that never repeats: {}.", list(&names))));
        }
    }
    columns.retain(|column| !excluded.contains(&column.name));
    ensure!(!columns.is_empty() || spec.is_external(), "{} has no predictor", data.name; "it needs a column besides the class");
    Ok(columns)
}

impl Task {
    pub fn new(
        spec: &Spec,
        data: &Arc<Dataset>,
        excluded: &[String],
        said: &mut Vec<Remark>,
    ) -> Result<Self> {
        let given = data.require_labels()?;
        let classes = spec.learner.classes(data, given)?;
        limits::CELLS.check(classes.len() as f64 * data.rows() as f64)?;
        let excluded = [excluded, &spec.result_columns(data)?].concat();
        let frame = Frame::of(data, &predictors(spec, data, &excluded, said)?, spec.family)?;
        let labels = if classes == given.levels {
            given.codes.clone()
        } else {
            given.spread(&given.positions_in(&classes), MISSING)
        };
        let rows = usable(spec, &frame, labelled(&labels)).into_owned();
        let Some(&first) = rows.first() else {
            bail!("no case can be trained on"; "a case needs a label and, under missing=drop, every predictor");
        };
        let first = labels[first as usize];
        ensure!(rows.iter().any(|&row| labels[row as usize] != first) || (spec.is_external() && classes.len() > 1),
            "every training case is of the class {}", classes[first as usize]; "a classifier needs at least two classes");
        Ok(Self {
            spec: spec.clone(),
            frame: Arc::new(frame),
            classes,
            labels: Arc::new(labels),
            rows: Arc::new(rows),
        })
    }

    /// Takes the frame of an `earlier` task with the same predictors, whose layouts are already built.
    pub fn share_frame(&mut self, earlier: Option<&Self>) {
        if let Some(other) = earlier.filter(|other| other.frame.is_same(&self.frame)) {
            self.frame = other.frame.clone();
        }
    }

    pub(super) fn sample<'a>(&'a self, frame: &'a Frame) -> Sample<'a> {
        Sample { frame, labels: &self.labels, classes: &self.classes, rows: &self.rows }
    }

    /// The frame as the model reads it: with missing values filled, if it needs that.
    pub(super) fn readable_frame(&self) -> Arc<Frame> {
        match self.spec.family.fills && self.frame.missing() > 0 {
            true => Arc::new(Fill::of(&self.frame, &self.rows, false).apply(&self.frame)),
            false => self.frame.clone(),
        }
    }

    /// The same task with the model that measures distances from the classes.
    pub fn gauge(&self) -> Result<Self> {
        let family = match self.spec.family {
            family if family.own_distances => return Ok(self.clone()),
            _ if self.frame.schema.is_categorical() => &categorical::FOIM,
            family if family.name == knn::KNN.name => &nearby::EUCLIDEAN,
            _ => &nearby::GOWER,
        };
        Ok(Self {
            spec: Spec::build(family, &self.spec.options.among(super::Family::common_options()))?,
            ..self.clone()
        })
    }

    /// The same task without training on some rows, which must be ascending.
    pub fn without(&self, rows: &[u32]) -> Self {
        let kept = self.rows.iter().copied().filter(|row| rows.binary_search(row).is_err()).collect();
        Self { rows: Arc::new(kept), ..self.clone() }
    }

    /// Visits each fold's predictable rows with the model fitted to the other folds, that model's
    /// frame, and its class sizes.
    fn each_fold(
        &self,
        folds: &[Vec<u32>],
        job: &Job,
        visit: impl Fn(&[u32], &dyn Fitted, &Frame, &[f64]) -> Result<()> + Sync,
    ) -> Result<()> {
        let kept: Vec<Vec<u32>>;
        let mut training = folds;
        if folds.iter().map(Vec::len).sum::<usize>() != self.rows.len() {
            let trains = |row: &u32| self.rows.binary_search(row).is_ok();
            kept = folds.iter().map(|fold| fold.iter().copied().filter(trains).collect()).collect();
            training = &kept;
        }
        let sample = self.sample(&self.frame);
        let held: Vec<Vec<f64>> =
            training.iter().map(|rows| Sample { rows, ..sample }.class_sizes()).collect();
        let all_sizes: Vec<f64> =
            (0..self.classes.len()).map(|class| held.iter().map(|sizes| sizes[class]).sum()).collect();
        let stage = job.stage("cross-validating", folds.len());
        let use_fit = |fold: usize, fitted: Result<Box<dyn Fitted>>, frame: &Frame| {
            let sizes: Vec<f64> = all_sizes.iter().zip(&held[fold]).map(|(all, held)| all - held).collect();
            let fitted = fitted
                .map_err(|error| error.within(format!("without fold {} of {}", fold + 1, folds.len())))?;
            visit(&usable(&self.spec, &self.frame, &folds[fold]), &*fitted, frame, &sizes)?;
            stage.step(1)
        };
        ensure!(training.iter().all(|fold| fold.len() < self.rows.len()), "one fold holds every training case"; "choose other folds");
        if !(self.spec.family.fills && self.frame.missing() > 0) {
            return self
                .spec
                .learner
                .fit_folds(&sample, training, job, &|fold, fitted| use_fit(fold, fitted, &self.frame));
        }
        let fill_and_fit = |fold: usize, sample: &Sample| {
            job.check()?;
            let frame = Fill::of(sample.frame, sample.rows, false).apply(sample.frame);
            use_fit(fold, self.spec.learner.fit(&Sample { frame: &frame, ..*sample }, job), &frame)
        };
        // Each fold has its own filled columns, and a layout of them.
        let extra = 2 * self.frame.columns.len() + self.spec.learner.workspace(&sample);
        sample.without_some(extra, training, &Vec::from_iter(0..folds.len()), fill_and_fit).map(drop)
    }

    /// Predicts each fold from the others. The folds hold the labelled rows.
    pub fn cross_validate(&self, folds: &[Vec<u32>], job: &Job) -> Result<Predictions> {
        let empty = Predictions::new(
            self.frame.data.clone(),
            self.classes.clone(),
            self.classes.len(),
            self.labels.clone(),
        );
        let predictions = Mutex::new(empty);
        self.each_fold(folds, job, |rows, fitted, frame, sizes| {
            let decided = decide(&self.spec, fitted, sizes, frame, rows, job)?;
            predictions.lock().unwrap_or_else(PoisonError::into_inner).insert(rows, decided);
            Ok(())
        })?;
        Ok(predictions.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Each case's distance from each class, as measured without its fold.
    pub fn cross_distances(&self, folds: &[Vec<u32>], job: &Job) -> Result<Vec<f64>> {
        let distances = Mutex::new(vec![f64::NAN; self.labels.len() * self.classes.len()]);
        self.gauge()?.each_fold(folds, job, |rows, fitted, frame, _| {
            let found = fitted.distances(frame, rows, false, job)?;
            scatter(&mut distances.lock().unwrap_or_else(PoisonError::into_inner), rows, &found);
            Ok(())
        })?;
        Ok(distances.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Copies the values found for `rows` to their places among those of all rows.
pub(super) fn scatter(all: &mut [f64], rows: &[u32], found: &[f64]) {
    let width = (found.len() / rows.len().max(1)).max(1);
    for (&row, values) in rows.iter().zip(found.chunks_exact(width)) {
        all[row as usize * width..][..width].copy_from_slice(values);
    }
}
