//! What a model must provide.

use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::frame::{Coding, Frame, Schema};
use crate::base::numeric::histogram;
use crate::base::{Job, Opt, Options, Remark, Result, Room, Table, bail};
use crate::data::folds::{Deck, Parts, complement};
use crate::data::{Categories, Dataset};

/// The predictors that a model can use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    /// Categories, and a few whole numbers as categories.
    Categories,
    /// Numbers and intervals.
    Numbers,
    Anything,
    /// Results made elsewhere: nothing is fitted, and any predictors serve only for farness.
    Results,
}

/// The declaration of a model.
pub struct Family {
    pub name: &'static str,
    pub summary: &'static str,
    pub options: &'static [Opt],
    pub takes: Takes,
    /// Whether missing predictors must be filled in first.
    pub fills: bool,
    /// Whether priors are equal by default.
    pub equal_priors: bool,
    /// Whether the fitted model defines its own distances.
    pub own_distances: bool,
    /// Whether scoring a row of categories costs far more than looking for an equal one.
    pub scores_slowly: bool,
    /// Checked options to a learner.
    pub learner: fn(&Options) -> Result<Arc<dyn Learner>>,
    /// From a fitted model's JSON, back to that model.
    pub restore: fn(&RawValue) -> serde_json::Result<Box<dyn Fitted>>,
}

impl Family {
    /// A model fitted as `F`, which takes any predictors as they are and has no distances of its own.
    pub const fn new<F: Fitted + DeserializeOwned + 'static>(
        name: &'static str,
        summary: &'static str,
        options: &'static [Opt],
        learner: fn(&Options) -> Result<Arc<dyn Learner>>,
    ) -> Self {
        let restore = |saved: &RawValue| {
            let mut reader = serde_json::Deserializer::from_str(saved.get());
            // A tree can be deeper than the usual limit. A file's checksum has one of its own.
            reader.disable_recursion_limit();
            Ok(Box::new(F::deserialize(&mut reader)?) as Box<dyn Fitted>)
        };
        let takes = Takes::Anything;
        Self {
            name,
            summary,
            options,
            takes,
            fills: false,
            equal_priors: false,
            own_distances: false,
            scores_slowly: false,
            learner,
            restore,
        }
    }
}

/// The cases to learn from.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub frame: &'a Frame,
    /// The class of every row of the frame.
    pub labels: &'a [u32],
    pub classes: &'a [String],
    /// The training rows, ascending.
    pub rows: &'a [u32],
}

impl Sample<'_> {
    pub fn label(&self, row: u32) -> usize {
        self.labels[row as usize] as usize
    }

    pub fn cells(&self) -> usize {
        self.rows.len() * self.frame.columns.len()
    }

    pub fn class_sizes(&self) -> Vec<f64> {
        let labels = |part: Range<usize>| self.rows[part].iter().map(|&row| self.label(row));
        histogram(self.classes.len(), 0..self.rows.len(), &labels).into_iter().map(f64::from).collect()
    }

    /// Folds for a choice made within the training cases; `None` if they are too few to divide.
    pub fn inner_folds(&self, count: usize, job: &Job) -> Option<Vec<Vec<u32>>> {
        let groups = self.frame.data.groups().map(|groups| &groups.codes[..]);
        Deck { rows: self.rows, strata: Some(self.labels), groups }
            .folds(count, &mut job.random("inner folds", 0))
            .ok()
    }

    /// How many numbers it takes to score one of so many folds.
    pub fn results(&self, folds: usize) -> usize {
        2 * self.rows.len() * self.classes.len() / folds
    }

    /// For work on this sample's data, which gives each case a score and a distance for each class.
    pub fn room(&self) -> Room {
        Room::beside(self.labels.len() * (self.frame.columns.len() + 2 * self.classes.len()))
    }

    /// Runs `work`, which holds so many `numbers`, on the sample without each chosen fold.
    pub fn without_each<T: Send>(
        &self,
        numbers: usize,
        Parts { folds, chosen }: Parts,
        work: impl Fn(usize, &Sample) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let numbers = numbers + self.rows.len() / 2 + self.results(folds.len());
        self.room().each(numbers, chosen, |&fold| match folds {
            [_, _] => work(fold, &Sample { rows: &folds[1 - fold], ..*self }),
            _ => work(fold, &Sample { rows: &complement(self.rows, &folds[fold]), ..*self }),
        })
    }
}

/// Receives the model fitted without a fold, or the reason why there is none.
pub type Visit<'a> = dyn Fn(usize, Result<Box<dyn Fitted>>) -> Result<()> + Sync + 'a;

/// Receives folds that leave the same class sizes, and a model that scores each one's case as if fitted without it.
pub type VisitAlike<'a> = dyn Fn(&[usize], &dyn Fitted) -> Result<()> + Sync + 'a;

/// A model with checked options.
pub trait Learner: Send + Sync {
    fn fit(&self, sample: &Sample, job: &Job) -> Result<Box<dyn Fitted>>;

    /// Fits without each chosen fold. Models whose statistics add up do better than to start again each time.
    fn fit_folds(&self, sample: &Sample, parts: Parts, job: &Job, visit: &Visit) -> Result<()> {
        refit_folds(self, sample, parts, job, visit)
    }

    /// Of chosen folds with one case at most, visits those that need no fit of their own, and returns the others.
    fn omit_cases(
        &self,
        _sample: &Sample,
        parts: Parts,
        _job: &Job,
        _visit: &VisitAlike,
    ) -> Result<Vec<usize>> {
        Ok(parts.chosen.into())
    }

    /// Whether equal cases should share the fit that leaves one of them out. That needs a fit to ungrouped cases to be the
    /// same in any order of them, and pays if fits are slow.
    fn shares_twins(&self) -> bool {
        false
    }

    /// About how many 8-byte numbers a fit holds, with its model.
    fn workspace(&self, sample: &Sample) -> usize {
        sample.cells()
    }

    /// Columns that hold results, and so are no predictors for any model.
    fn result_columns(&self, _data: &Dataset) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The classes, if there are more than the labels show.
    fn classes(&self, _data: &Dataset, labels: &Categories) -> Result<Arc<Vec<String>>> {
        Ok(labels.levels.clone())
    }
}

/// Starts again for each chosen fold.
pub fn refit_folds<L: Learner + ?Sized>(
    learner: &L,
    sample: &Sample,
    parts: Parts,
    job: &Job,
    visit: &Visit,
) -> Result<()> {
    sample
        .without_each(learner.workspace(sample), parts, |fold, training| {
            job.check().and_then(|()| visit(fold, learner.fit(training, job)))
        })
        .map(drop)
}

/// A fitted model. Results for several rows are row by row, with a value for each class.
pub trait Fitted: erased_serde::Serialize + Send + Sync {
    /// Log scores under equal priors, up to a constant for each row; -inf for a class that had no
    /// training case. Empty if the model gives only labels.
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>>;

    /// Labels, if they are not simply the largest of `scores`, which here include the priors.
    fn labels(
        &self,
        _frame: &Frame,
        _rows: &[u32],
        _scores: &[f64],
        _prior: &[f64],
    ) -> Result<Option<Vec<u32>>> {
        Ok(None)
    }

    /// The distance from each class; NaN where undefined. `training` says that the frame is the one
    /// the model was fitted to, so that a case is not its own neighbour.
    fn distances(&self, _frame: &Frame, _rows: &[u32], _training: bool, _job: &Job) -> Result<Vec<f64>> {
        bail!("this model has no distances")
    }

    /// The priors that stand for the training shares, if they are something else.
    fn shares(&self) -> Option<Vec<f64>> {
        None
    }

    /// The choices that were made for the user.
    fn choices(&self, names: &Names) -> Vec<Remark>;

    /// The model in full.
    fn report(&self, names: &Names) -> Report;

    /// The directions that separate the classes, if the model has them.
    fn plane(&self) -> Option<Plane> {
        None
    }

    /// Whether a saved copy holds training rows, or enough to work some out.
    fn holds_rows(&self) -> bool {
        false
    }
}

erased_serde::serialize_trait_object!(Fitted);

pub fn boxed(model: impl Fitted + 'static) -> Box<dyn Fitted> {
    Box::new(model)
}

/// What a report calls things.
pub struct Names<'a> {
    pub schema: &'a Schema,
    pub classes: &'a [String],
}

#[derive(Default)]
pub struct Report {
    /// A tree, root first, as the depth and the text of each node.
    pub outline: Vec<(usize, String)>,
    pub tables: Vec<Table>,
    pub remarks: Vec<Remark>,
}

/// Discriminant directions, one in each row of `weights`, about the point `origin`.
pub struct Plane {
    pub(super) coding: Coding,
    pub(super) weights: DMatrix<f64>,
    pub(super) origin: Vec<f64>,
    /// Each direction's share of the separation.
    pub shares: Vec<f64>,
}

impl Plane {
    /// The centre and the range of each case along a direction; the range by Moore's rule.
    pub fn project(&self, frame: &Frame, direction: usize) -> Vec<[f64; 2]> {
        let (terms, weights) = (frame.terms(self.coding), self.weights.row(direction));
        let place = |terms: &[f64]| {
            let (centres, ranges) = terms.split_at(weights.len());
            let centre =
                weights.iter().zip(centres).zip(&self.origin).map(|((a, x), origin)| a * (x - origin)).sum();
            [centre, weights.iter().zip(ranges).map(|(a, range)| a.abs() * range).sum()]
        };
        let of_block = |rows: &[u32]| {
            terms.with(rows, |matrix, rows| Vec::from_iter(rows.iter().map(|&row| place(matrix.row(row)))))
        };
        Vec::from_iter(0..frame.data.rows() as u32).par_chunks(256).flat_map_iter(of_block).collect()
    }
}

/// ln of each class's share; -inf for a class without cases.
pub fn log_shares(sizes: &[f64]) -> Vec<f64> {
    let total: f64 = sizes.iter().sum();
    sizes.iter().map(|size| (size / total).ln()).collect()
}

/// Turns votes for classes into log scores under equal priors.
pub fn log_votes(votes: &mut [f64], sizes: &[f64]) {
    for (votes, size) in votes.iter_mut().zip(sizes) {
        *votes = if *votes > 0.0 { (*votes / size).ln() } else { f64::NEG_INFINITY };
    }
}
