//! The sums over the whole state space, for few states and many cases.

use rayon::prelude::*;

use super::{Cells, relative_weights};
use crate::base::numeric::vectorised;
use crate::base::{Job, Result};
use crate::model::categorical::lanes::Lanes;
use crate::model::categorical::series::ln;

/// Up to so many states times classes, a grid is smoothed in all lanes at once, and kept.
const SMALL: usize = 1 << 15;
/// So many numbers stay in the first-level cache.
const CACHED: usize = 2048;

/// Every combination of levels, the first variable changing fastest.
pub struct Grid<'a> {
    levels: &'a [usize],
    /// 1 if missing values need a level of their own.
    spare: usize,
}

/// A small grid's sums, which serve any later queries.
pub struct Smoothed {
    spare: usize,
    s: Lanes,
    /// For each class, its sums and its counts.
    classes: Vec<(Vec<Lanes>, Vec<f64>)>,
}

/// How one variable spreads the sums between the states that differ in it alone.
struct Step<const N: usize> {
    levels: usize,
    spare: usize,
    stride: usize,
    differ: Lanes<N>,
    missing: Lanes<N>,
}

impl<const N: usize> Step<N> {
    fn span(&self) -> usize {
        self.stride * (self.levels + self.spare)
    }

    #[inline(always)]
    fn apply(&self, counts: &[f64], others: &mut [Lanes<N>]) {
        // Sizes that the compiler knows keep the commonest case in registers.
        match (self.levels, self.spare) {
            (2, 0) => self.spread(counts, others, &mut [[Lanes::ZERO; 2]; 2], 0),
            (levels, spare) => self.spread(counts, others, &mut vec![[Lanes::ZERO; 2]; levels], spare),
        }
    }

    /// `room` has a place for each level's total, and for the sum of those after it.
    #[inline(always)]
    fn spread(&self, counts: &[f64], others: &mut [Lanes<N>], room: &mut [[Lanes<N>; 2]], spare: usize) {
        // Adding -0 is no work at all, which is not so for 0.
        let (stride, levels, nothing) = (self.stride, room.len(), Lanes([-0.0; N]));
        let span = stride * (levels + spare);
        for (counts, others) in counts.chunks_exact(span).zip(others.chunks_exact_mut(span)) {
            for at in 0..stride {
                let (mut before, mut after, mut unknown) = (nothing, nothing, nothing);
                for (level, room) in room.iter_mut().enumerate().rev() {
                    *room = [others[at + level * stride] + counts[at + level * stride], after];
                    after += room[0];
                }
                if spare == 1 {
                    let missing = at + levels * stride;
                    unknown = (others[missing] + counts[missing]) * self.missing;
                    others[missing] += after;
                }
                for (level, &[total, after]) in room.iter().enumerate() {
                    others[at + level * stride] += self.differ * (before + after) + unknown;
                    before += total;
                }
            }
        }
    }
}

/// For each `wanted` value, the first lane that has it.
fn sources(wanted: Lanes, held: Lanes) -> [usize; 8] {
    wanted.0.map(|value| held.0.iter().position(|&held| held == value).unwrap_or_default())
}

impl<'a> Grid<'a> {
    pub fn new(levels: &'a [usize], has_missing: bool) -> Self {
        Self { levels, spare: usize::from(has_missing) }
    }

    fn states(&self) -> usize {
        self.levels.iter().fold(1, |states, levels| states.saturating_mul(levels + self.spare))
    }

    /// About how many nanoseconds it takes.
    pub fn cost(&self, cells: &Cells) -> f64 {
        let size = self.states().saturating_mul(cells.members.len());
        let steps = size as f64 * self.levels.len() as f64;
        match cells.smoothed.get() {
            Some(kept) if kept.spare == self.spare => 0.0,
            _ if size <= SMALL => 2.0 * steps,
            _ if self.states() <= 1 << 19 => 8.0 * steps,
            // So large a grid outweighs the data until there are many cases, so it counts as dearer than it is.
            _ if self.states() <= 1 << 21 => 40.0 * steps,
            _ => f64::INFINITY,
        }
    }

    fn places<'b>(&self, rows: impl Iterator<Item = &'b [u16]>) -> Vec<u32> {
        let next = |stride: &mut u32, levels| {
            Some(std::mem::replace(stride, *stride * (levels + self.spare) as u32))
        };
        let strides: Vec<u32> = self.levels.iter().scan(1, next).collect();
        let place =
            |codes: &[u16]| codes.iter().zip(&strides).map(|(&code, stride)| u32::from(code) * stride).sum();
        rows.map(place).collect()
    }

    /// For each state, the kernel's sum over the cases in all other states.
    fn smooth<const N: usize>(&self, counts: &[f64], s: Lanes<N>) -> Vec<Lanes<N>> {
        let step = |stride: &mut usize, &levels: &usize| {
            let [_, differ, missing] = relative_weights(levels, s);
            let step = Step { levels, spare: self.spare, stride: *stride, differ, missing };
            *stride = step.span();
            Some(step)
        };
        let steps: Vec<Step<N>> = self.levels.iter().scan(1, step).collect();
        let (near, far) = steps.split_at(steps.partition_point(|step| step.span() * N <= CACHED));
        let (block, mut others) = (near.last().map_or(1, Step::span), vec![Lanes::ZERO; counts.len()]);
        vectorised(
            #[inline(always)]
            || {
                for (steps, block) in [(near, block), (far, counts.len())] {
                    for (counts, others) in counts.chunks(block).zip(others.chunks_mut(block)) {
                        for step in steps {
                            step.apply(counts, others);
                        }
                    }
                }
            },
        );
        others
    }

    /// Each class's count in each state.
    fn counts(&self, cells: &Cells) -> impl Iterator<Item = Vec<f64>> {
        let states = self.places(cells.rows());
        cells.members.iter().map(move |members| {
            let mut counts = vec![0.0; self.states()];
            members.iter().for_each(|&(cell, cases)| counts[states[cell as usize] as usize] = cases.into());
            counts
        })
    }

    fn all_lanes(&self, cells: &Cells, asked: &[u32], s: Lanes) -> (Vec<u32>, Vec<Lanes>) {
        let smooth = || {
            let classes = self.counts(cells).map(|counts| (self.smooth(&counts, s), counts));
            Smoothed { spare: self.spare, s, classes: classes.collect() }
        };
        let (mut smoothed, fresh) = (cells.smoothed.get_or_init(smooth), std::cell::OnceCell::new());
        if smoothed.spare != self.spare || !s.0.iter().all(|s| smoothed.s.0.contains(s)) {
            smoothed = fresh.get_or_init(smooth);
        }
        let (sources, size) = (sources(s, smoothed.s), asked.len() * smoothed.classes.len());
        let (mut equal, mut others) = (Vec::with_capacity(size), Vec::with_capacity(size));
        for &state in asked {
            equal.extend(smoothed.classes.iter().map(|class| class.1[state as usize] as u32));
            others.extend(smoothed.classes.iter().map(|class| class.0[state as usize]));
        }
        if s.0 != smoothed.s.0 {
            others.iter_mut().for_each(|sums| *sums = Lanes(sources.map(|lane| sums.0[lane])));
        }
        (equal, others)
    }

    fn lane_by_lane(
        &self,
        cells: &Cells,
        asked: &[u32],
        s: Lanes,
        job: &Job,
    ) -> Result<(Vec<u32>, Vec<Lanes>)> {
        let (classes, sources) = (cells.members.len(), sources(s, s));
        let (mut equal, mut others) =
            (vec![0; asked.len() * classes], vec![Lanes::ZERO; asked.len() * classes]);
        for (class, counts) in self.counts(cells).enumerate() {
            let lane = |lane: usize| {
                if sources[lane] != lane {
                    return Ok(Vec::new());
                }
                let smoothed = self.smooth(&counts, Lanes([s.0[lane]]));
                job.check().map(|()| asked.iter().map(|&state| smoothed[state as usize].0[0]).collect())
            };
            let lanes: Vec<Vec<f64>> = (0..sources.len()).into_par_iter().map(lane).collect::<Result<_>>()?;
            for (query, &state) in asked.iter().enumerate() {
                equal[query * classes + class] = counts[state as usize] as u32;
                others[query * classes + class] = Lanes(sources.map(|lane| lanes[lane][query]));
            }
        }
        Ok((equal, others))
    }

    /// For each query and class, the cases equal to it and the kernel's sum over the others, or its log.
    pub fn sums(
        &self,
        cells: &Cells,
        queries: &[&[u16]],
        s: Lanes,
        are_logs: bool,
        job: &Job,
    ) -> Result<(Vec<u32>, Vec<Lanes>)> {
        let (asked, classes) = (self.places(queries.iter().copied()), cells.members.len());
        let (equal, mut others) = match self.states() * classes <= SMALL {
            true => self.all_lanes(cells, &asked, s),
            false => self.lane_by_lane(cells, &asked, s, job)?,
        };
        if are_logs {
            others.iter_mut().for_each(|others| *others = others.map(ln));
        }
        Ok((equal, others))
    }
}
