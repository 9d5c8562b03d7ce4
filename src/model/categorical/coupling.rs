//! Splitting classes into the two groups of least affinity.

use std::cmp::Ordering;

use super::kernel::Cells;
use super::lanes::Lanes;
use super::series::ln;
use crate::base::numeric::{indices_where, vectorised};
use crate::base::{Job, Result};

/// Up to this many classes every split is tried.
const EXHAUSTIVE: usize = 16;
/// Past it, so many of the best single classes are each improved by moving one class at a time.
const STARTS: usize = 6;
const TOLERANCE: f64 = 1e-12;

/// Each class as a vector that adds up when classes are pooled: its count of each level of each
/// variable, then of each variable's values, then of each cell that classes share, then its size.
struct Profiles<'a> {
    levels: &'a [usize],
    by_cells: bool,
    classes: Vec<Vec<f64>>,
    total: Vec<f64>,
    /// What smoothing adds to a group's counts.
    added: Vec<f64>,
}

/// How many splits are measured at once: those of three classes.
const LANES: usize = 8;

#[derive(Clone)]
struct Split {
    /// Positions of the first group's classes, ascending; it holds the first class.
    first: Vec<usize>,
    cells: f64,
    log_margins: f64,
}

impl Split {
    fn is_better_than(&self, other: &Self) -> bool {
        let by = |a: f64, b: f64| if (a - b).abs() <= TOLERANCE { Ordering::Equal } else { a.total_cmp(&b) };
        let order = by(self.cells, other.cells).then(by(self.log_margins, other.log_margins));
        order.then((self.first.len(), &self.first).cmp(&(other.first.len(), &other.first))).is_lt()
    }
}

/// The best few splits so far, best first.
struct Leaders {
    splits: Vec<Split>,
    most: usize,
}

impl Leaders {
    fn new(most: usize) -> Self {
        Self { splits: Vec::new(), most }
    }

    /// Offers the split in one lane of some affinities.
    #[inline(always)]
    fn offer(&mut self, [cells, log_margins]: &[Lanes; 2], lane: usize, first: impl FnOnce() -> Vec<usize>) {
        // Without its classes a split wins every tie, so most need never be named.
        let mut split = Split { first: Vec::new(), cells: cells.0[lane], log_margins: log_margins.0[lane] };
        if self.splits.get(self.most - 1).is_none_or(|last| split.is_better_than(last)) {
            split.first = first();
            self.splits.insert(self.splits.partition_point(|other| other.is_better_than(&split)), split);
            self.splits.truncate(self.most);
        }
    }
}

impl<'a> Profiles<'a> {
    fn new(cells: &'a Cells, classes: &[usize], by_cells: bool) -> Self {
        let counts = cells.counts();
        let mut shared: Vec<u32> = classes
            .iter()
            .filter(|_| by_cells)
            .flat_map(|&class| &cells.members[class])
            .map(|m| m.0)
            .collect();
        shared.sort_unstable();
        let shared: Vec<u32> =
            shared.chunk_by(|a, b| a == b).filter(|run| run.len() > 1).map(|run| run[0]).collect();
        let profile = |&class: &usize| {
            let members = &cells.members[class];
            let of_class = |levels: &'a [u32]| levels.iter().skip(class).step_by(counts.classes).copied();
            let margins = counts
                .variables()
                .flat_map(of_class)
                .chain(counts.variables().map(|levels| of_class(levels).sum()));
            let in_cell = |cell: &u32| {
                members.binary_search_by_key(cell, |member| member.0).map_or(0, |at| members[at].1)
            };
            let size = members.iter().map(|member| member.1).sum();
            margins.chain(shared.iter().map(in_cell)).chain([size]).map(f64::from).collect::<Vec<f64>>()
        };
        let classes: Vec<Vec<f64>> = classes.iter().map(profile).collect();
        let total = (0..classes[0].len()).map(|at| classes.iter().map(|class| class[at]).sum()).collect();
        let mut added = vec![1.0; cells.levels.iter().sum()];
        added.extend(cells.levels.iter().map(|&levels| levels as f64));
        added.resize(classes[0].len(), 0.0);
        Self { levels: &cells.levels, by_cells, classes, total, added }
    }

    /// Adds a class's profile to a pool's, or takes it out if `sign` is negative.
    #[inline(always)]
    fn shift<'p>(&self, pool: impl Iterator<Item = &'p mut f64>, class: usize, sign: f64) {
        pool.zip(&self.classes[class]).for_each(|(sum, count)| *sum += sign * count);
    }

    /// The affinities of cells and of margins, the second as logs, for first groups that are a `pool` with some `changes`.
    #[inline(always)]
    fn affinities(&self, pool: &[f64], changes: &[Lanes]) -> [Lanes; 2] {
        let size = pool.len();
        let (changes, total, added) = (&changes[..size], &self.total[..size], &self.added[..size]);
        // The product of the two groups' counts.
        let product = |at: usize| {
            (changes[at] + (pool[at] + added[at]))
                * (Lanes([total[at] + added[at] - pool[at]; LANES]) - changes[at])
        };
        let roots = |places: std::ops::Range<usize>| {
            let mut sum = Lanes::ZERO;
            for at in places {
                sum += product(at).map(f64::sqrt);
            }
            sum
        };
        let (wholes, mut start) = (self.levels.iter().sum::<usize>(), 0);
        let mut log_margins = Lanes::ZERO;
        // So few variables cannot overflow a product.
        for (first, levels) in (wholes..).step_by(16).zip(self.levels.chunks(16)) {
            let (mut above, mut below) = (Lanes::ONE, Lanes::ONE);
            for (whole, levels) in (first..).zip(levels) {
                (above, below) = (above * roots(start..start + levels), below * product(whole));
                start += levels;
            }
            log_margins += (above / below.map(f64::sqrt)).map(ln);
        }
        let shared = wholes + self.levels.len()..size - 1;
        [if self.by_cells { roots(shared) / roots(size - 1..size) } else { Lanes::ZERO }, log_margins]
    }

    /// Every split. Three classes vary between the lanes; of the others, one moves at a time.
    #[inline(always)]
    fn exhaustive(&self, job: &Job) -> Result<Split> {
        let (count, mut best) = (self.classes.len(), Leaders::new(1));
        let (mut pool, mut changes) = (self.classes[0].clone(), vec![Lanes::ZERO; self.total.len()]);
        let lanes = LANES.min(1 << (count - 1));
        for (lane, class) in (0..lanes).flat_map(|lane| [1, 2, 3].map(|class| (lane, class))) {
            if lane << 1 >> class & 1 == 1 {
                self.shift(changes.iter_mut().map(|change| &mut change.0[lane]), class, 1.0);
            }
        }
        for step in 0..(1usize << (count - 1)) / lanes {
            let (others, moved) = ((step ^ step >> 1) << 4, step.trailing_zeros() as usize + 4);
            if step > 0 {
                self.shift(pool.iter_mut(), moved, if others >> moved & 1 == 1 { 1.0 } else { -1.0 });
            }
            let affinities = self.affinities(&pool, &changes);
            for lane in 0..lanes {
                let members = others | lane << 1 | 1;
                if members + 1 < 1 << count {
                    best.offer(&affinities, lane, || {
                        indices_where(0..count, |class| members >> class & 1 == 1)
                    });
                }
            }
            job.check()?;
        }
        Ok(best.splits.remove(0))
    }

    /// The `most` best splits that differ from one by a single class, best first.
    fn neighbours(&self, first: &[usize], most: usize) -> Vec<Split> {
        let (count, mut best) = (self.classes.len(), Leaders::new(most));
        let (mut pool, mut changes) = (vec![0.0; self.total.len()], vec![Lanes::ZERO; self.total.len()]);
        let mut is_first = vec![false; count];
        for &class in first {
            self.shift(pool.iter_mut(), class, 1.0);
            is_first[class] = true;
        }
        for start in (0..count).step_by(LANES) {
            let moves = (start..count).take(LANES).enumerate();
            changes.fill(Lanes::ZERO);
            for (lane, moved) in moves.clone() {
                let sign = if is_first[moved] { -1.0 } else { 1.0 };
                self.shift(changes.iter_mut().map(|change| &mut change.0[lane]), moved, sign);
            }
            let affinities = vectorised(
                #[inline(always)]
                || self.affinities(&pool, &changes),
            );
            for (lane, moved) in moves {
                let inside = |class: usize| is_first[class] != (class == moved);
                if first.len() != if is_first[moved] { 1 } else { count - 1 } {
                    best.offer(&affinities, lane, || {
                        indices_where(0..count, |class| inside(class) == inside(0))
                    });
                }
            }
        }
        best.splits
    }

    fn local_search(&self, job: &Job) -> Result<Split> {
        let starts = self.neighbours(&[], STARTS);
        let mut best = starts[0].clone();
        for mut split in starts {
            for _ in 0..4 * self.classes.len() {
                job.check()?;
                let Some(next) =
                    self.neighbours(&split.first, 1).pop().filter(|next| next.is_better_than(&split))
                else {
                    break;
                };
                split = next;
            }
            best = if split.is_better_than(&best) { split } else { best };
        }
        Ok(best)
    }
}

/// The two groups of least affinity among two or more `classes`, and that affinity.
pub fn split(cells: &Cells, classes: &[usize], by_cells: bool, job: &Job) -> Result<([Vec<usize>; 2], f64)> {
    let profiles = Profiles::new(cells, classes, by_cells);
    let best = if classes.len() <= EXHAUSTIVE {
        vectorised(
            #[inline(always)]
            || profiles.exhaustive(job),
        )?
    } else {
        profiles.local_search(job)?
    };
    let side = |first: bool| {
        (0..classes.len()).filter(|at| best.first.contains(at) == first).map(|at| classes[at]).collect()
    };
    Ok(([side(true), side(false)], if by_cells { best.cells } else { best.log_margins.exp() }))
}
