//! 95% intervals for the cases at hand. They leave out the variation due to the training sample.
//!
//! Indices of the confusion table use the Bayesian bootstrap: cells, or whole groups, get Dirichlet
//! weights. Each draw also gets one right and one wrong pseudo-case, which is the uniform prior for
//! agreement and gives a perfect table an interval of some width.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::{Exp1, Gamma};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Confusion;
use super::probabilities::Influence;
use crate::base::numeric::{normal_quantile, present, quantile};
use crate::base::{Job, Random, Result};

/// Past this many groups, several share a weight. Their sums vary as the groups do.
pub const MOST_UNITS: usize = 400;

/// The 97.5% point for a mean of so many independent units.
fn t_factor(units: usize) -> f64 {
    StudentsT::new(0.0, 1.0, units.clamp(2, 2000) as f64 - 1.0).map_or(f64::NAN, |t| t.inverse_cdf(0.975))
}

pub struct Resampler<'a> {
    pub table: &'a Confusion,
    /// If cases come in groups: the tables of the units that are weighted whole, and the number of groups.
    pub groups: Option<(Vec<Confusion>, usize)>,
}

impl Resampler<'_> {
    fn draw(&self, random: &mut Random) -> Confusion {
        let table = self.table;
        let mut cells = table.cells.clone();
        let mut pseudo_case = 1.0;
        match &self.groups {
            None => cells
                .iter_mut()
                .for_each(|cell| cell.1 = Gamma::new(cell.1, 1.0).map_or(0.0, |law| random.sample(law))),
            Some((units, groups)) => {
                cells.iter_mut().for_each(|cell| cell.1 = 0.0);
                for unit in units {
                    let weight: f64 = random.sample(Exp1);
                    for &(cell, count) in &unit.cells {
                        let at = cells.partition_point(|other| other.0 < cell);
                        cells[at].1 += weight * count;
                    }
                }
                pseudo_case = table.total / *groups as f64;
            }
        }
        let given: Vec<usize> = table.occurring().filter(|&class| table.given[class] > 0.0).collect();
        let [right, wrong] = [(); 2].map(|()| given.choose(random).copied().unwrap_or_default());
        let others: Vec<usize> = table.occurring().filter(|&class| class != wrong).collect();
        let instead = others.choose(random).copied().unwrap_or(table.classes.len());
        for (row, column) in [(right, right), (wrong, instead)] {
            cells.push(((row as u32, column as u32), pseudo_case * random.sample::<f64, _>(Exp1)));
        }
        let scale = table.total / cells.iter().map(|cell| cell.1).sum::<f64>();
        cells.iter_mut().for_each(|cell| cell.1 *= scale);
        Confusion::new(&table.classes, cells)
    }

    /// For each of the values that `measure` gives, how far its interval reaches below and above it.
    /// Where `biased` holds, the interval also covers the value less the bias that resampling shows.
    pub fn reach(
        &self,
        measure: impl Fn(&Confusion) -> Vec<f64> + Sync,
        biased: impl Fn(usize) -> bool,
        job: &Job,
    ) -> Result<Vec<[f64; 2]>> {
        const BATCH: usize = 50;
        let cost = self
            .groups
            .as_ref()
            .map_or(self.table.cells.len(), |(units, _)| units.iter().map(|u| u.cells.len()).sum());
        let batches = (20_000 / (cost + self.table.classes.len())).clamp(8, 40);
        let batch = |batch: usize| -> Result<Vec<Vec<f64>>> {
            let mut random = job.random("intervals", batch as u64);
            (0..BATCH).map(|_| job.check().map(|()| measure(&self.draw(&mut random)))).collect()
        };
        let draws = (0..batches).into_par_iter().map(batch).collect::<Result<Vec<_>>>()?.concat();
        let widen =
            self.groups.as_ref().map_or(1.0, |(_, groups)| t_factor(*groups) / normal_quantile(0.975));
        let reach = |(at, value): (usize, f64)| {
            let mut errors = present(draws.iter().map(|draw| draw[at] - value));
            let shift = if biased(at) { 2.0 * errors.iter().sum::<f64>() / errors.len() as f64 } else { 0.0 };
            let (low, high) = (quantile(&mut errors, 0.025), quantile(&mut errors, 0.975));
            [widen * (shift.max(0.0) - low).max(0.0), widen * (high - shift.min(0.0)).max(0.0)]
        };
        Ok(measure(self.table).into_iter().enumerate().map(reach).collect())
    }
}

/// How far the interval of a mean-like value reaches below and above it. The side of the longer tail
/// reaches further (Johnson's correction for skewness). `unit_of` gives each term's group, if any.
pub fn reach_of(influence: &Influence, unit_of: Option<Vec<u32>>) -> [f64; 2] {
    let places: Vec<u32> = (0..influence.terms.len() as u32).collect();
    let sum = |unit: Vec<u32>| unit.iter().map(|&at| influence.terms[at as usize]).sum();
    let terms = unit_of.map_or_else(
        || influence.terms.clone(),
        |units| crate::data::folds::by_key(&places, &units).into_iter().map(sum).collect(),
    );
    let step = influence.step * places.len() as f64 / terms.len() as f64;
    let variance = terms.iter().map(|term| term * term).sum::<f64>() + step * step;
    let t = t_factor(terms.len());
    let lean = terms.iter().map(|term| term.powi(3)).sum::<f64>() / variance * (2.0 * t * t + 1.0) / 6.0;
    [t * variance.sqrt() + (-lean).max(0.0), t * variance.sqrt() + lean.max(0.0)]
}
