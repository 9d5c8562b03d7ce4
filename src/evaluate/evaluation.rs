//! The one path from a model to the predictions that it is judged by.

use std::sync::Arc;

use super::{Folds, On, Plan};
use crate::base::text::count;
use crate::base::{Job, Remark, Result, ensure, limits};
use crate::data::{Dataset, MISSING, Values};
use crate::model::{Cases, Model, Predictions, Task};

/// One pass over the cases.
pub(super) struct Run {
    pub predictions: Arc<Predictions>,
    /// Empty unless the predictions are cross-validated.
    pub folds: Arc<Vec<Vec<u32>>>,
}

/// A model's predictions under a [`Plan`]. Indices and diagnostics all start from here.
pub struct Evaluation {
    pub(crate) model: Arc<Model>,
    pub(crate) plan: Plan,
    pub(super) runs: Vec<Run>,
    /// The cases that the model itself predicts: under cross-validation, those without a label.
    cases: Cases,
    scheme: String,
    remarks: Vec<Remark>,
}

impl Evaluation {
    /// Predicts the cases that `plan` names.
    pub fn new(model: &Arc<Model>, plan: &Plan, job: &Job) -> Result<Self> {
        let test = model.data().and_then(|data| data.test.clone());
        let on = match &plan.on {
            On::HeldOut => test.map_or(On::CrossValidation, On::Data),
            on => on.clone(),
        };
        let (plan, mut said) = (Plan { on, ..plan.clone() }, Vec::new());
        let (cases, scheme) = match &plan.on {
            On::Data(data) => {
                said.extend(leak(model, data));
                (model.new_cases(data, &mut said)?, format!("on {}", data.name))
            }
            _ if model.spec.is_external() => {
                let asks_for_folds = plan.folds != Plan::default().folds || plan.repeats > 1;
                said.extend(asks_for_folds.then(|| {
                    Remark::Note(
                        "Another tool's results are never cross-validated, so the folds were not used."
                            .into(),
                    )
                }));
                (model.own_cases(None)?, "as given (dda cannot know whether they were held out)".into())
            }
            On::Training => (model.own_cases(None)?, "on the training cases (optimistic)".into()),
            On::HeldOut | On::CrossValidation => return Self::cross_validated(model, plan, job),
        };
        let predictions = Arc::new(model.predict_cases(&cases, None, job)?);
        said.extend(predictions.remarks(&model.spec));
        let runs = vec![Run { predictions, folds: Arc::default() }];
        Ok(Self { model: model.clone(), plan, runs, cases, scheme, remarks: said })
    }

    fn cross_validated(model: &Arc<Model>, plan: Plan, job: &Job) -> Result<Self> {
        let (data, mut model, mut said) = (model.task()?.frame.data.clone(), model.clone(), Vec::new());
        if let Folds::Column(name) = &plan.folds
            && let name = &data.column(name)?.name
            && model.facts.schema.names().contains(&name.as_str())
        {
            plan.deal(&data, 0, job)?;
            let task = Task::new(&model.spec, &data, std::slice::from_ref(name), &mut Vec::new())?;
            model = Arc::new(Model::of(task, job)?);
            said.push(Remark::Note(format!("`{name}` makes the folds, so it does not predict here.")));
        }
        let (task, cases, repeats) = (model.task()?, model.own_cases(Some(false))?, plan.distinct_repeats());
        limits::CELLS.check(repeats as f64 * data.rows() as f64 * task.classes.len() as f64)?;
        let stage = (repeats > 1).then(|| job.stage("repeating cross-validation", repeats));
        let run = |repeat: usize| {
            let folds = Arc::new(plan.deal(&data, repeat, job)?);
            let predictions = model.predict_cases(&cases, Some(task.cross_validate(&folds, job)?), job)?;
            stage.as_ref().map_or(Ok(()), |stage| stage.step(1))?;
            Ok(Run { predictions: Arc::new(predictions), folds })
        };
        let runs: Vec<Run> = (0..repeats).map(run).collect::<Result<_>>()?;
        said.extend(runs[0].predictions.remarks(&model.spec));
        if repeats < plan.repeats {
            said.push(Remark::Note("These folds are not random, so they were not repeated.".into()));
        }
        let scheme = format!("by {}", plan.describe(runs[0].folds.len(), data.groups().is_some()));
        Ok(Self { model, plan, runs, cases, scheme, remarks: said })
    }

    /// The predictions; those of the first repeat, if there are several.
    pub fn predictions(&self) -> &Arc<Predictions> {
        &self.runs[0].predictions
    }

    /// What the user should know about the predictions.
    pub fn remarks(&self) -> &[Remark] {
        &self.remarks
    }

    /// How the cases were predicted: `by stratified 10-fold cross-validation`, `on test`.
    pub(crate) fn scheme(&self) -> &str {
        &self.scheme
    }

    /// Which model, and which cases.
    pub fn description(&self) -> String {
        let cases =
            count(self.predictions().predicted.iter().filter(|&&label| label != MISSING).count(), "case");
        format!(
            "{} {} {}; {cases} predicted {}",
            self.model.spec,
            if self.model.spec.is_external() { "in" } else { "fitted to" },
            self.model.facts.data,
            self.scheme
        )
    }

    /// The remarks for an output with a row for each case.
    pub(crate) fn remarks_on_cases(&self) -> Vec<Remark> {
        let first = Remark::Note("Single cases are shown as predicted in the first repeat.".into());
        self.remarks.iter().cloned().chain((self.runs.len() > 1).then_some(first)).collect()
    }

    /// The predictors of the cases, before any missing value is filled.
    pub(crate) fn predictors(&self) -> Vec<Arc<Values>> {
        let (data, names) = (&self.predictions().data, self.model.facts.schema.names());
        names.into_iter().flat_map(|name| data.column(name)).map(|column| column.values.clone()).collect()
    }

    pub(crate) fn is_cross_validated(&self) -> bool {
        !self.runs[0].folds.is_empty()
    }

    /// Whether the cases are the model's own, and not new ones.
    pub(crate) fn is_on_own_data(&self) -> bool {
        !matches!(self.plan.on, On::Data(_))
    }

    pub(crate) fn require_labels(&self) -> Result<()> {
        let predictions = self.predictions();
        ensure!((0..predictions.data.rows()).any(|row| predictions.is_scored(row)),
            "no case of {} has both a label and a prediction", predictions.data.name;
            "scoring needs the class column `{}`; `predict` and `classmap` work without it", self.model.facts.class_column);
        Ok(())
    }

    /// Each case's distance from each of the model's classes, held out as its prediction was.
    pub(crate) fn distances(&self, job: &Job) -> Result<Vec<f64>> {
        let held_out = || self.model.task()?.cross_distances(&self.runs[0].folds, job);
        self.model.distances(&self.cases, self.is_cross_validated().then(held_out).transpose()?, job)
    }
}

/// A warning, if the model trained on cases of `data` or on their groups.
fn leak(model: &Model, data: &Dataset) -> Option<Remark> {
    if model.spec.is_external() {
        return None;
    }
    let Some(training) = model.data() else {
        return Some(Remark::Note(
            "The model came from a file, so dda cannot know whether it trained on these cases.".into(),
        ));
    };
    let shared_groups = || {
        let column = data.column(training.roles.group.as_ref()?).ok()?.as_categorical().ok()?;
        let (theirs, ours) = (column.values.categories()?.compacted(), training.groups()?.compacted());
        Some(theirs.positions_in(ours.levels()).iter().filter(|&&at| at != MISSING).count())
    };
    let shared = match data.shared_cases(training) {
        0 => count(shared_groups().filter(|&groups| groups > 0)?, "group"),
        cases => count(cases, "case"),
    };
    Some(Remark::Warning(format!(
        "The model trained on {shared} of {}, so these results are optimistic.",
        data.name
    )))
}
