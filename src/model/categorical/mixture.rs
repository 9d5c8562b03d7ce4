//! Mixing fmm and foim for two groups of classes.

use serde::{Deserialize, Serialize};

use super::counts::Ratios;
use super::kernel::{Group, Sums};
use super::lanes::{LEAST_LOG, LOG_ZERO, Lanes, log};
use super::smoothing::Trial;

/// How many cases are weighed at once, one in each lane.
pub const BATCH: usize = 8;

/// What the models say of some cases, each as ln P(x | first group) - ln P(x | second group).
#[derive(Clone, Copy)]
pub struct Evidence {
    fmm: Lanes,
    /// The same, but a probability of 0 counts as half a case of the group.
    floored: Lanes,
    foim: Lanes,
}

/// The two models for two groups.
pub struct Pair<'a> {
    pub sums: &'a Sums,
    pub groups: [Group<'a>; 2],
    pub lane: usize,
    pub foim: Ratios,
    pub sizes: [f64; 2],
}

impl Pair<'_> {
    /// The evidence on a batch of the sums' queries, each with its codes.
    pub fn evidence<'c>(&self, cases: impl Iterator<Item = (usize, &'c [u16])> + Clone) -> Evidence {
        let (&Self { sums, groups, lane, .. }, mut foim) = (self, Lanes::ZERO);
        let mut densities = [Lanes::ONE; 2];
        for (at, (query, codes)) in (0..BATCH).zip(cases.clone()) {
            for side in 0..2 {
                densities[side].0[at] = sums.density_in(lane, query, &groups[side]);
            }
            foim.0[at] = self.foim.of(codes);
        }
        let fmm = sums.log_ratios(densities[0], densities[1]);
        let mut evidence = Evidence { fmm, floored: fmm, foim };
        for (at, (_, codes)) in cases.enumerate().filter(|&(at, _)| fmm.0[at].abs() >= -LEAST_LOG) {
            let logs = densities.map(|density| sums.log(density.0[at]) + sums.log_factor(codes, lane));
            let floor = |side: usize| (0.5 / self.sizes[side]).ln();
            (evidence.fmm.0[at], evidence.floored.0[at]) = match logs.map(f64::is_finite) {
                [true, _] => (-LOG_ZERO, logs[0] - floor(1)),
                [_, true] => (LOG_ZERO, floor(0) - logs[1]),
                _ => (0.0, 0.0),
            };
        }
        evidence
    }
}

/// Training cases of one group, each left out.
pub struct Batch {
    evidence: Evidence,
    /// 1 for the first group and 0 for the second.
    first: f64,
    /// How many cases each lane stands for.
    cases: Lanes,
}

impl Batch {
    /// Every training case of two groups.
    pub fn all(trials: &[Trial], groups: &[Vec<usize>; 2], sizes: [f64; 2], lane: usize) -> Vec<Self> {
        let mut batches = Vec::new();
        for trial in trials {
            let (pooled, scored) = (trial.trained().counts().pooled(groups), trial.scored());
            for left_out in trial.left_out(groups) {
                let groups = [0, 1].map(|side| left_out.groups[side]);
                let pair =
                    Pair { sums: &trial.sums, groups, lane, foim: pooled.ratios(&left_out.removed), sizes };
                let batch = |cells: &[(u32, u32)]| Self {
                    evidence: pair.evidence(cells.iter().map(|&(cell, _)| (cell as usize, scored.row(cell)))),
                    first: (left_out.own == 0).into(),
                    cases: Lanes(std::array::from_fn(|at| cells.get(at).map_or(0.0, |cell| cell.1.into()))),
                };
                batches.extend(left_out.cells.concat().chunks(BATCH).map(batch));
            }
        }
        batches
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// Mixes log ratios.
    Lsr1,
    /// Mixes posteriors.
    Lsr2,
}

impl Rule {
    /// The log posteriors of the two groups.
    pub fn posteriors(self, evidence: Evidence, sizes: [f64; 2], beta: f64) -> [Lanes; 2] {
        let prior = (sizes[0] / sizes[1]).ln();
        let logs = |ratio: Lanes| {
            let odds = ratio + prior;
            let larger = Lanes::ZERO - Lanes::ZERO.log_add(odds.map(|odds| -odds.abs()));
            [Lanes::ZERO - odds, odds].map(|against| larger - against.max(Lanes::ZERO))
        };
        match self {
            Self::Lsr1 => logs(evidence.floored * beta + evidence.foim * (1.0 - beta)),
            Self::Lsr2 => {
                let (f, g, weights) = (logs(evidence.fmm), logs(evidence.foim), [log(beta), log(1.0 - beta)]);
                [0, 1].map(|side| (f[side] + weights[0]).log_add(g[side] + weights[1]))
            }
        }
    }

    /// Beta by least squares unless it is `fixed`, and the Brier score that it gives.
    pub fn fit(self, batches: &[Batch], sizes: [f64; 2], fixed: Option<f64>) -> (f64, f64) {
        let prior = (sizes[0] / sizes[1]).ln();
        let (mut across, mut along, mut errors) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO);
        let mut terms = Vec::with_capacity(batches.len());
        for batch in batches {
            let Evidence { fmm, floored, foim } = batch.evidence;
            let (f, g, y) = match self {
                Self::Lsr1 => (floored, foim, batch.first * 2.0 - 1.0),
                Self::Lsr2 => ((fmm + prior).logistic(), (foim + prior).logistic(), batch.first),
            };
            across += batch.cases * (g - f) * (g - y);
            along += batch.cases * (f - g) * (f - g);
            terms.push((f, g));
        }
        let (across, along) = (across.sum(), along.sum());
        let beta = fixed.unwrap_or(if along > 1e-24 { (across / along).clamp(0.0, 1.0) } else { 0.0 });
        for (batch, (f, g)) in batches.iter().zip(terms) {
            let mixed = f * beta + g * (1.0 - beta);
            let error = if self == Self::Lsr1 { (mixed + prior).logistic() } else { mixed } - batch.first;
            errors += batch.cases * error * error;
        }
        (beta, 2.0 * errors.sum())
    }
}
