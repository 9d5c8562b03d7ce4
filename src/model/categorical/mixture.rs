//! Mixing fmm and foim for two groups of classes. Cases are held column by column, so that the loops with
//! logs and exponentials are vectorised.

use serde::{Deserialize, Serialize};

use super::counts::Ratios;
use super::kernel::{Group, Sums};
use super::lanes::Lanes;
use super::series::{LEAST_LOG, LOG_ZERO, ln, log_add, logistic};
use super::smoothing::Trial;
use crate::base::numeric::vectorised;

/// What the models say of some cases, each as ln P(x | first group) - ln P(x | second group).
pub struct Evidence {
    fmm: Vec<f64>,
    /// The same, but a probability of 0 counts as half a case of the group.
    floored: Vec<f64>,
    foim: Vec<f64>,
}

/// The two models for two groups.
pub struct Pair<'a> {
    pub sums: &'a Sums,
    pub groups: [Group; 2],
    pub lane: usize,
    pub foim: &'a Ratios,
    pub sizes: [f64; 2],
}

/// Writes `formula` of each pair of numbers over the first of them. It is vectorised only if it captures by `move`.
#[inline(always)]
fn combine(mut first: Vec<f64>, second: &[f64], formula: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    vectorised(
        #[inline(always)]
        || {
            for (first, &second) in first.iter_mut().zip(second) {
                *first = formula(*first, second);
            }
        },
    );
    first
}

impl Pair<'_> {
    /// The evidence on some of the sums' queries, whose `codes` these are.
    pub fn evidence<'c>(&self, queries: &[u32], codes: impl Fn(u32) -> &'c [u16]) -> Evidence {
        let &Self { sums, groups, lane, .. } = self;
        let [first, second] = groups.map(|group| {
            queries.iter().map(|&query| sums.density_in(lane, query as usize, &group)).collect::<Vec<f64>>()
        });
        let mut fmm = match sums.are_logs {
            true => {
                combine(first.clone(), &second, |a, b| if a.min(b) > LEAST_LOG { a - b } else { LOG_ZERO })
            }
            false => combine(
                first.clone(),
                &second,
                #[inline(always)]
                |a, b| ln(a / b),
            ),
        };
        let mut floored = fmm.clone();
        for (at, fmm) in fmm.iter_mut().enumerate().filter(|(_, fmm)| fmm.abs() >= -LEAST_LOG) {
            let factor = sums.log_factor(codes(queries[at]), lane);
            let logs = [first[at], second[at]].map(|density| sums.log(density) + factor);
            let floor = |side: usize| (0.5 / self.sizes[side]).ln();
            (*fmm, floored[at]) = match logs.map(f64::is_finite) {
                [true, _] => (-LOG_ZERO, logs[0] - floor(1)),
                [_, true] => (LOG_ZERO, floor(0) - logs[1]),
                _ => (0.0, 0.0),
            };
        }
        Evidence { fmm, floored, foim: queries.iter().map(|&query| self.foim.of(codes(query))).collect() }
    }
}

/// Training cases of one group, each left out.
pub struct Cases {
    evidence: Evidence,
    /// How many cases each stands for.
    counts: Vec<f64>,
    /// 1 for the first group and 0 for the second.
    first: f64,
}

impl Cases {
    /// Every training case of two groups.
    pub fn all(trials: &[Trial], groups: &[Vec<usize>; 2], sizes: [f64; 2], lane: usize) -> Vec<Self> {
        let mut all = Vec::new();
        for trial in trials {
            let (pooled, scored) = (trial.trained().counts().pooled(groups), trial.scored());
            all.extend(trial.left_out(groups).map(|left_out| {
                let groups = [0, 1].map(|side| left_out.groups[side]);
                let foim = &pooled.ratios(&groups.map(|group| group.removed));
                let pair = Pair { sums: &trial.sums, groups, lane, foim, sizes };
                let members = left_out.cells.concat();
                let cells: Vec<u32> = members.iter().map(|member| member.0).collect();
                Self {
                    evidence: pair.evidence(&cells, |cell| scored.row(cell)),
                    counts: members.iter().map(|member| member.1.into()).collect(),
                    first: (left_out.own == 0).into(),
                }
            }));
        }
        all
    }

    /// The sum over the cases of `term`, of their numbers in two columns.
    #[inline(always)]
    fn sum(&self, f: &[f64], g: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
        let terms = combine(combine(f.to_vec(), g, term), &self.counts, |term, count| term * count);
        let (whole, rest) = terms.as_chunks::<8>();
        whole.iter().fold(Lanes::ZERO, |sum, &terms| sum + Lanes(terms)).0.iter().chain(rest).sum()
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
    /// For each of the two groups, the cases' log posteriors.
    pub fn posteriors(self, evidence: Evidence, sizes: [f64; 2], beta: f64) -> [Vec<f64>; 2] {
        let (Evidence { fmm, floored, foim }, prior) = (evidence, (sizes[0] / sizes[1]).ln());
        // The log posteriors that go with log ratios, times a weight.
        let logs = |ratios: Vec<f64>, weight: f64| {
            let larger = combine(
                ratios.clone(),
                &ratios,
                #[inline(always)]
                move |ratio, _| -log_add(0.0, -(ratio + prior).abs()),
            );
            let weight = ln(weight);
            [-1.0, 1.0].map(|sign| {
                combine(larger.clone(), &ratios, move |larger, ratio| {
                    larger - (sign * (ratio + prior)).max(0.0) + weight
                })
            })
        };
        match self {
            Self::Lsr1 => logs(combine(floored, &foim, move |f, g| beta * f + (1.0 - beta) * g), 1.0),
            Self::Lsr2 => {
                let ([first, second], g) = (logs(fmm, beta), logs(foim, 1.0 - beta));
                [combine(first, &g[0], log_add), combine(second, &g[1], log_add)]
            }
        }
    }

    /// Beta by least squares unless it is `fixed`, and the Brier score that it gives.
    pub fn fit(self, all: &[Cases], sizes: [f64; 2], fixed: Option<f64>) -> (f64, f64) {
        let prior = (sizes[0] / sizes[1]).ln();
        let posteriors = |ratios: &Vec<f64>| {
            combine(
                ratios.clone(),
                ratios,
                #[inline(always)]
                move |ratio, _| logistic(ratio + prior),
            )
        };
        let columns = |cases: &Cases| match (self, &cases.evidence) {
            (Self::Lsr1, evidence) => {
                (evidence.floored.clone(), evidence.foim.clone(), 2.0 * cases.first - 1.0)
            }
            (Self::Lsr2, evidence) => (posteriors(&evidence.fmm), posteriors(&evidence.foim), cases.first),
        };
        let columns: Vec<_> = all.iter().map(columns).collect();
        let (mut across, mut along) = (0.0, 0.0);
        for (cases, &(ref f, ref g, y)) in all.iter().zip(&columns) {
            across += cases.sum(f, g, move |f, g| (f - g) * (y - g));
            along += cases.sum(f, g, move |f, g| (f - g) * (f - g));
        }
        let beta = fixed.unwrap_or(if along > 1e-24 { (across / along).clamp(0.0, 1.0) } else { 0.0 });
        let errors = |(cases, (f, g, _)): (&Cases, &(Vec<f64>, Vec<f64>, f64))| {
            let (mixed, first) = (move |f: f64, g: f64| beta * f + (1.0 - beta) * g, cases.first);
            match self {
                Self::Lsr1 => cases.sum(
                    f,
                    g,
                    #[inline(always)]
                    move |f, g| (logistic(mixed(f, g) + prior) - first).powi(2),
                ),
                Self::Lsr2 => cases.sum(f, g, move |f, g| (mixed(f, g) - first).powi(2)),
            }
        };
        (beta, 2.0 * all.iter().zip(&columns).map(errors).sum::<f64>())
    }
}
