//! Choosing lambda by the Brier score of training cases that were left out.

use super::counts::Counts;
use super::kernel::{Cells, Sums};
use super::lanes::{LOG_ZERO, Lanes, exp};
use crate::base::{Job, Kind, Opt, Result};
use crate::model::interface::Sample;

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

/// How many numbers trials hold for each case: lanes for each class, and about three more. Equal cases share them.
pub fn workspace(sample: &Sample) -> usize {
    GRID.len() * (sample.classes.len() + 3) * sample.frame.patterns().examples.len() / sample.labels.len()
}

/// The scored cases of one cell and one group of classes, and each group's log density without them.
pub struct LeftOut {
    pub cell: usize,
    pub group: usize,
    pub cases: f64,
    pub densities: Vec<Lanes>,
}

/// Training cases scored without themselves: each one by all the others or, where rows belong together,
/// a fold of whole subjects by the other folds.
pub struct Trial<'a> {
    whole: &'a Cells,
    /// The cells trained on and the cells scored, unless both are the whole.
    parts: Option<[Cells; 2]>,
    sums: Sums,
    /// The level counts of the cells trained on.
    pub counts: Counts,
}

impl<'a> Trial<'a> {
    /// Trials that score every case of `sample` once. `whole` are its cells.
    pub fn all(sample: &Sample, whole: &'a Cells, lambdas: [f64; 8], job: &Job) -> Result<Vec<Self>> {
        let trial = |parts: Option<[Cells; 2]>| {
            let [trained, scored] = parts.as_ref().map_or([whole; 2], <[_; 2]>::each_ref);
            let (sums, counts) = (trained.sums(&scored.rows(), lambdas, job)?, trained.counts());
            Ok(Self { whole, parts, sums, counts })
        };
        let Some(folds) = sample.frame.data.groups().and_then(|_| sample.inner_folds(10, job)) else {
            return Ok(vec![trial(None)?]);
        };
        sample.without_each(&folds, |fold, rest| {
            trial(Some([rest, &Sample { rows: &folds[fold], ..*sample }].map(Cells::of)))
        })
    }

    pub fn scored(&self) -> &Cells {
        self.parts.as_ref().map_or(self.whole, |parts| &parts[1])
    }

    /// How many cases equal to a scored one must come out of its own class.
    pub fn removed(&self) -> f64 {
        f64::from(self.parts.is_none())
    }

    /// The scored cases of `groups` of classes.
    pub fn left_out(&self, groups: &[Vec<usize>]) -> impl Iterator<Item = LeftOut> {
        let (members, class_sizes) = (&self.scored().members, self.counts.sizes());
        let sizes: Vec<f64> =
            groups.iter().map(|group| group.iter().map(|&class| class_sizes[class]).sum()).collect();
        let of_group = |(group, classes): (usize, &Vec<usize>)| {
            classes
                .iter()
                .flat_map(|&class| &members[class])
                .map(|&(cell, cases)| (cell as usize, group, cases))
                .collect::<Vec<_>>()
        };
        let mut cases: Vec<(usize, usize, u32)> = groups.iter().enumerate().flat_map(of_group).collect();
        cases.sort_by_key(|case| case.0);
        cases.dedup_by(|next, kept| {
            let same = (next.0, next.1) == (kept.0, kept.1);
            kept.2 += if same { next.2 } else { 0 };
            same
        });
        // A cell's cases in several groups share the densities of the others.
        let mut whole = vec![(usize::MAX, Lanes::ZERO); groups.len()];
        cases.into_iter().map(move |(cell, own, cases)| {
            let density =
                |group: usize, removed| self.sums.density(cell, &groups[group], sizes[group], removed);
            let of_group = |(group, whole): (usize, &mut (usize, Lanes))| {
                if group == own {
                    return density(group, self.removed());
                } else if whole.0 != cell {
                    *whole = (cell, density(group, 0.0));
                }
                whole.1
            };
            let densities = whole.iter_mut().enumerate().map(of_group).collect();
            LeftOut { cell, group: own, cases: cases.into(), densities }
        })
    }
}

/// The Brier score of each lane, summed over cases and groups, with the priors held fixed.
pub fn brier(left_out: impl Iterator<Item = impl std::borrow::Borrow<LeftOut>>, sizes: &[f64]) -> [f64; 8] {
    let (mut total, mut weights) = (Lanes::ZERO, Vec::new());
    for case in left_out {
        let case = case.borrow();
        // Where every density is zero they all become equal here, which leaves the priors.
        let floored = case.densities.iter().map(|density| density.fast_max(Lanes::splat(LOG_ZERO / 2.0)));
        let best = floored.clone().fold(Lanes::splat(LOG_ZERO), Lanes::fast_max);
        weights.clear();
        weights.extend(floored.zip(sizes).map(|(density, &size)| exp(density - best) * size));
        let sum = weights.iter().fold(Lanes::ZERO, |sum, &weight| sum + weight);
        let squares = weights.iter().fold(Lanes::ZERO, |squares, &weight| squares + weight * weight);
        total += (squares / (sum * sum) - weights[case.group] * 2.0 / sum + 1.0) * case.cases;
    }
    total.to_array()
}

/// The first lane with the least score, rounded to nine places.
pub fn best_lane(brier: &[f64; 8]) -> usize {
    crate::base::numeric::argmax(brier.iter().map(|score| -(score * 1e9).round()))
}
