//! The sums over the whole state space, for few states and many cases.

use rayon::prelude::*;

use super::{Cells, agreement};
use crate::base::{Job, Result};
use crate::model::categorical::lanes::{Lanes, log};

impl Cells {
    /// Smooths each class's counts over the whole state space, one variable at a time. `spare` is 1 if
    /// missing values need a level of their own.
    pub(super) fn on_grid(
        &self,
        spare: usize,
        queries: &[&[u16]],
        s: [f64; 8],
        job: &Job,
    ) -> Result<Vec<Lanes>> {
        let state = |codes: &[u16]| {
            codes
                .iter()
                .zip(&self.levels)
                .rev()
                .fold(0, |at, (&code, m)| at * (m + spare) + usize::from(code))
        };
        let states: Vec<usize> = queries.iter().map(|query| state(query)).collect();
        let mut found = vec![Lanes::ZERO; queries.len() * self.members.len()];
        for (class, members) in self.members.iter().enumerate() {
            let mut counts = vec![0.0; self.levels.iter().map(|levels| levels + spare).product()];
            members.iter().for_each(|&(cell, count)| counts[state(self.row(cell))] = f64::from(count));
            let lane = |at: usize| {
                let smoothed = if s[..at].contains(&s[at]) {
                    return Ok(Vec::new());
                } else {
                    self.smooth(counts.clone(), spare, s[at])
                };
                job.check().map(|()| states.iter().map(|&state| log(smoothed[state])).collect())
            };
            let lanes: Vec<Vec<f64>> = (0..s.len()).into_par_iter().map(lane).collect::<Result<_>>()?;
            let source = s.map(|value| s.iter().position(|&first| first == value).unwrap_or_default());
            for (query, found) in found.iter_mut().skip(class).step_by(self.members.len()).enumerate() {
                *found = Lanes::from_array(source.map(|at| lanes[at][query]));
            }
        }
        Ok(found)
    }

    /// For each state, the kernel's sum over the cases in all other states.
    fn smooth(&self, mut own: Vec<f64>, spare: usize, s: f64) -> Vec<f64> {
        let (mut others, mut stride) = (vec![0.0; own.len()], 1);
        let (mut totals, mut after) = (Vec::new(), Vec::new());
        for &levels in &self.levels {
            let agree = agreement(levels, s);
            let span = stride * (levels + spare);
            for (own, others) in own.chunks_exact_mut(span).zip(others.chunks_exact_mut(span)) {
                for at in 0..stride {
                    totals.clear();
                    totals.extend(
                        (0..levels).map(|level| own[at + level * stride] + others[at + level * stride]),
                    );
                    after.clear();
                    after.extend(
                        totals
                            .iter()
                            .rev()
                            .scan(0.0, |sum, total| Some(std::mem::replace(sum, *sum + total))),
                    );
                    let missing = at + levels * stride;
                    let (mut before, unknown) =
                        (0.0, if spare == 1 { own[missing] + others[missing] } else { 0.0 });
                    for (level, (total, after)) in totals.iter().zip(after.iter().rev()).enumerate() {
                        let place = at + level * stride;
                        others[place] = agree * others[place] + s * (before + after) + unknown;
                        own[place] *= agree;
                        before += total;
                    }
                    if spare == 1 {
                        others[missing] += before;
                    }
                }
            }
            stride = span;
        }
        others
    }
}
