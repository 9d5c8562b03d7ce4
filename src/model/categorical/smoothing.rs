//! Choosing lambda by the Brier score of training cases that were left out.

use super::kernel::{Cells, Folds, Group, Sums};
use super::lanes::Lanes;
use crate::base::numeric::vectorised;
use crate::base::{Job, Kind, Opt, Result};
use crate::data::folds::Parts;
use crate::model::interface::{Fitted, Learner, Sample, Visit, refit_folds};

pub const LAMBDA: Opt =
    Opt::new("lambda", Kind::Number(0.5, 1.0), "smoothing, from 1 (observed frequencies) to 0.5 (uniform)")
        .or(&["auto"])
        .default("auto");

/// The values that `auto` tries, in order of preference.
pub const GRID: [f64; 8] = [1.0, 0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.55];

/// The lanes for a given lambda, or for `auto`.
pub fn lanes(lambda: Option<f64>) -> [f64; 8] {
    lambda.map_or(GRID, |lambda| [lambda; 8])
}

/// How many numbers trials hold. Each distinct case has its codes, lanes for each class, and about three lanes more.
pub fn workspace(sample: &Sample) -> usize {
    let each = sample.frame.columns.len() + GRID.len() * (sample.classes.len() + 3);
    each * sample.frame.patterns().examples.len() + sample.rows.len()
}

/// What trials are made from: the training cases, or the sums for each of their cells.
pub enum Source<'a> {
    Sample(&'a Sample<'a>),
    Sums(Sums),
}

/// A model that is fitted by trials.
pub trait Tried: Learner {
    /// The one constructor, for whole samples and for folds.
    fn model(&self, cells: Cells, source: Source, job: &Job) -> Result<Box<dyn Fitted>>;

    /// [`Learner::fit_folds`], for trials of these `lambdas`.
    fn try_folds(
        &self,
        lambdas: [f64; 8],
        sample: &Sample,
        parts: Parts,
        job: &Job,
        visit: &Visit,
    ) -> Result<()> {
        let shared = Folds::new(sample, parts, lambdas, job);
        // Subjects are left out by inner folds, which differ from fold to fold.
        if sample.frame.data.groups().is_some() || !shared.is_quicker() {
            return refit_folds(self, sample, parts, job, visit);
        }
        shared.without_each(&|fold, cells, sums| visit(fold, self.model(cells, Source::Sums(sums), job)))
    }
}

/// Training cases scored without themselves: each one by all the others or, where rows belong together,
/// a fold of whole subjects by the other folds.
pub struct Trial<'a> {
    whole: &'a Cells,
    /// The cells trained on and the cells scored, unless both are the whole.
    parts: Option<[Cells; 2]>,
    /// For each scored cell.
    pub sums: Sums,
}

impl<'a> Trial<'a> {
    /// Trials that score every case once. `whole` are the cases' cells.
    pub fn all(source: Source, whole: &'a Cells, lambdas: [f64; 8], job: &Job) -> Result<Vec<Self>> {
        let sample = match source {
            Source::Sample(sample) => sample,
            Source::Sums(sums) => return Ok(vec![Self { whole, parts: None, sums }]),
        };
        let trial = |parts: Option<[Cells; 2]>| {
            let [trained, scored] = parts.as_ref().map_or([whole; 2], <[_; 2]>::each_ref);
            let sums = trained.sums_of_cells(scored, lambdas, job)?;
            Ok(Self { whole, parts, sums })
        };
        let Some(folds) = sample.frame.data.groups().and_then(|_| sample.inner_folds(10, job)) else {
            return Ok(vec![trial(None)?]);
        };
        // The trials are all kept, so working on them in turn would save nothing.
        sample.without_each(
            0,
            Parts { folds: &folds, chosen: &Vec::from_iter(0..folds.len()) },
            |fold, rest| trial(Some([rest, &Sample { rows: &folds[fold], ..*sample }].map(Cells::of))),
        )
    }

    pub fn trained(&self) -> &Cells {
        self.parts.as_ref().map_or(self.whole, |parts| &parts[0])
    }

    pub fn scored(&self) -> &Cells {
        self.parts.as_ref().map_or(self.whole, |parts| &parts[1])
    }

    /// For each of `groups` of pooled classes, its scored cases and all the groups as those see them.
    pub fn left_out<'b>(&'b self, groups: &'b [Vec<usize>]) -> impl Iterator<Item = LeftOut<'b>> {
        let sizes = self.trained().sizes();
        (0..groups.len()).map(move |own| {
            let removed = |group: usize| f64::from(group == own && self.parts.is_none());
            let seen =
                groups.iter().enumerate().map(|(group, classes)| Group::new(classes, &sizes, removed(group)));
            let cells = groups[own].iter().map(|&class| &self.scored().members[class][..]).collect();
            LeftOut { own, cells, groups: seen.collect() }
        })
    }
}

/// The scored cases of one group of classes.
pub struct LeftOut<'a> {
    pub own: usize,
    /// Class by class, their cells and how many they are in each.
    pub cells: Vec<&'a [(u32, u32)]>,
    /// Every group, without the case that is scored.
    pub groups: Vec<Group>,
}

/// The Brier score of each lane, summed over cases and groups, with priors held at the groups' `sizes`.
pub fn brier(trials: &[Trial], groups: &[Vec<usize>], sizes: &[f64]) -> [f64; 8] {
    let of_group = |sums: &Sums, left_out: LeftOut| {
        vectorised(
            #[inline(always)]
            || match *sizes {
                // A size that the compiler knows keeps the weights in registers.
                [_, _] => errors(sums, &left_out, sizes, &mut [Lanes::ZERO; 2]),
                _ => errors(sums, &left_out, sizes, &mut vec![Lanes::ZERO; sizes.len()]),
            },
        )
    };
    let all =
        trials.iter().flat_map(|trial| trial.left_out(groups).map(|cases| of_group(&trial.sums, cases)));
    all.fold(Lanes::ZERO, |total, errors| total + errors).0
}

/// The sum of the squared errors of some cases' posteriors. `weights` has room for each group.
#[inline(always)]
fn errors(sums: &Sums, left_out: &LeftOut, sizes: &[f64], weights: &mut [Lanes]) -> Lanes {
    let (groups, sizes) = (&left_out.groups[..weights.len()], &sizes[..weights.len()]);
    let targets = || sizes.iter().enumerate().map(|(group, size)| (size, f64::from(group == left_out.own)));
    let cases: f64 = sizes.iter().sum();
    // Where every density is zero, the priors are the posteriors.
    let of_priors: f64 = targets().map(|(size, truth)| (size / cases - truth).powi(2)).sum();
    let mut total = Lanes::ZERO;
    for &(cell, cases) in left_out.cells.iter().copied().flatten() {
        for (weight, group) in weights.iter_mut().zip(groups) {
            *weight = sums.density(cell as usize, group);
        }
        sums.make_plain(weights);
        let (mut sum, mut errors) = (Lanes::ZERO, Lanes::ZERO);
        for (&weight, &size) in weights.iter().zip(sizes) {
            sum += weight * size;
        }
        let scale = Lanes::ONE / sum;
        for (&weight, (&size, truth)) in weights.iter().zip(targets()) {
            let error = weight * size * scale - truth;
            errors += error * error;
        }
        total +=
            sum.with(errors, |sum, errors| if sum > 0.0 { errors } else { of_priors }) * f64::from(cases);
    }
    total
}

/// The first lane with the least score, rounded to nine places.
pub fn best_lane(brier: &[f64; 8]) -> usize {
    crate::base::numeric::argmax(brier.iter().map(|score| -(score * 1e9).round()))
}
