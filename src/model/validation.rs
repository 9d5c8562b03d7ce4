//! The one path to cross-validated results.

use std::borrow::Cow;
use std::slice::from_ref;
use std::sync::{Arc, Mutex, PoisonError};

use super::frame::{Fill, Frame};
use super::interface::{Fitted, Sample};
use super::predictions::{Predictions, decide};
use super::task::{Task, usable};
use crate::base::{Job, Result, Stage, ensure};
use crate::data::Values;
use crate::data::folds::{Parts, complement, divided};

/// Receives the predictable rows of a fold with the model fitted to the other folds, that model's frame, and its class sizes.
type Visit<'a> = dyn Fn(&[u32], &dyn Fitted, &Frame, &[f64]) -> Result<()> + Sync + 'a;

/// One pass over the folds.
struct Pass<'a> {
    task: &'a Task,
    folds: &'a [Vec<u32>],
    /// The rows of each fold that may be trained on.
    training: Cow<'a, [Vec<u32>]>,
    is_one_each: bool,
    sizes: Vec<f64>,
    job: &'a Job,
    stage: Stage<'a>,
    visit: &'a Visit<'a>,
}

impl Pass<'_> {
    /// Visits folds that leave the same class sizes.
    fn visit_alike(&self, alike: &[usize], fitted: &dyn Fitted, frame: &Frame) -> Result<()> {
        let (first, rows) = match *alike {
            [] => return Ok(()),
            [only] => (only, Cow::from(&self.folds[only])),
            [first, ..] => (first, alike.iter().flat_map(|&fold| &self.folds[fold]).copied().collect()),
        };
        let mut sizes = Sample { rows: &self.training[first], ..self.task.sample(frame) }.class_sizes();
        sizes.iter_mut().zip(&self.sizes).for_each(|(size, all)| *size = all - *size);
        (self.visit)(&usable(&self.task.spec, &self.task.frame, rows), fitted, frame, &sizes)?;
        self.stage.step(alike.len())
    }

    fn rows_without(&self, fold: usize) -> Vec<u32> {
        complement(&self.task.rows, &self.training[fold])
    }

    /// Folds of one case in sets whose cases are equal, and so leave the same training part; in order of their first.
    fn twins(&self, chosen: &[usize], sample: &Sample) -> Vec<Vec<usize>> {
        let row = |fold: usize| self.training[fold].first().map(|&row| row as usize);
        let by_column =
            |sets: Vec<Vec<usize>>, column: &Arc<Values>| match (column.categories(), column.bounds()) {
                _ if sets.len() == chosen.len() => sets,
                (Some(categories), _) => divided(sets, |fold| Some(categories.codes[row(fold)?])),
                (_, bounds) => divided(sets, |fold| {
                    bounds
                        .zip(row(fold))
                        .map(|((lower, upper), row)| [lower[row], upper[row]].map(f64::to_bits))
                }),
            };
        let by_class = divided(vec![chosen.into()], |fold| Some(sample.labels[row(fold)?]));
        let mut sets = sample.frame.columns.iter().fold(by_class, by_column);
        sets.sort_unstable();
        sets
    }

    /// Visits some ascending folds, whose models all read one `frame`.
    fn through(&self, mut chosen: Vec<usize>, frame: &Frame) -> Result<()> {
        let (Self { task, training, job, .. }, sample) = (self, self.task.sample(frame));
        let (learner, mut twins) = (&task.spec.learner, Vec::new());
        if self.is_one_each && chosen.len() > 1 {
            let visit = |alike: &[usize], fitted: &dyn Fitted| self.visit_alike(alike, fitted, frame);
            chosen = learner.omit_cases(&sample, Parts { folds: training, chosen: &chosen }, job, &visit)?;
            if learner.shares_twins() && frame.data.groups().is_none() {
                twins = self.twins(&chosen, &sample);
                chosen = twins.iter().map(|twins| twins[0]).collect();
            }
        }
        let visit = |fold: usize, fitted: Result<Box<dyn Fitted>>| {
            let place = || format!("without fold {} of {}", fold + 1, training.len());
            let alike = twins
                .get(chosen.partition_point(|&other| other < fold))
                .map_or(from_ref(&fold), Vec::as_slice);
            self.visit_alike(alike, &*fitted.map_err(|error| error.within(place()))?, frame)
        };
        match chosen[..] {
            [] => Ok(()),
            [only] => visit(only, learner.fit(&Sample { rows: &self.rows_without(only), ..sample }, job)),
            _ => learner.fit_folds(&sample, Parts { folds: training, chosen: &chosen }, job, &visit),
        }
    }
}

impl Task {
    fn each_fold(&self, folds: &[Vec<u32>], job: &Job, visit: &Visit) -> Result<()> {
        let mut training = Cow::from(folds);
        if folds.iter().map(Vec::len).sum::<usize>() != self.rows.len() {
            training
                .to_mut()
                .iter_mut()
                .for_each(|fold| fold.retain(|row| self.rows.binary_search(row).is_ok()));
        }
        ensure!(training.iter().all(|fold| fold.len() < self.rows.len()), "one fold holds every training case"; "choose other folds");
        let (sample, is_one_each) = (self.sample(&self.frame), folds.iter().all(|fold| fold.len() == 1));
        let (sizes, stage) = (sample.class_sizes(), job.stage("cross-validating", folds.len()));
        let pass = Pass { task: self, folds, training, is_one_each, sizes, job, stage, visit };
        if !self.needs_filling() || self.spec.options.is("missing", "drop") {
            return pass.through(Vec::from_iter(0..folds.len()), &self.readable_frame());
        }
        let fill_and_fit = |alike: &Vec<usize>| {
            job.check()?;
            let fill = Fill::of(&self.frame, &pass.rows_without(alike[0]), false);
            pass.through(alike.clone(), &fill.apply(&self.frame))
        };
        // Each fill has its own columns, and a layout of them.
        let numbers = 2 * sample.cells() + self.spec.learner.workspace(&sample);
        sample
            .room()
            .each(numbers, &Fill::alike(&self.frame, &self.rows, &pass.training), fill_and_fit)
            .map(drop)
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
        self.each_fold(folds, job, &|rows, fitted, frame, sizes| {
            let decided = decide(&self.spec, fitted, sizes, frame, rows, job)?;
            predictions.lock().unwrap_or_else(PoisonError::into_inner).insert(rows, decided);
            Ok(())
        })?;
        Ok(predictions.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Each case's distance from each class, as measured without its fold.
    pub fn cross_distances(&self, folds: &[Vec<u32>], job: &Job) -> Result<Vec<f64>> {
        let distances = Mutex::new(vec![f64::NAN; self.labels.len() * self.classes.len()]);
        self.gauge()?.each_fold(folds, job, &|rows, fitted, frame, _| {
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
