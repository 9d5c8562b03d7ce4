//! Splitting classes into the two groups of least affinity.

use std::cmp::Ordering;

use super::kernel::Cells;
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

/// The profile of a first group, and room for the geometric means of the two groups' counts.
struct Pool {
    counts: Vec<f64>,
    roots: Vec<f64>,
}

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

    fn pool(&self, first: &[usize]) -> Pool {
        let mut pool = Pool { counts: vec![0.0; self.total.len()], roots: vec![0.0; self.total.len()] };
        first.iter().for_each(|&class| self.shift(&mut pool, class, true));
        pool
    }

    /// The affinities of a pool with the rest, as a split that names no classes yet.
    #[inline(always)]
    fn affinities(&self, Pool { counts, roots }: &mut Pool) -> Split {
        for ((root, count), (total, added)) in
            roots.iter_mut().zip(&*counts).zip(self.total.iter().zip(&self.added))
        {
            *root = ((count + added) * (total - count + added)).sqrt();
        }
        let (mut margins, rest) = roots.split_at(self.levels.iter().sum());
        let (mut product, mut log_margins) = (1.0, 0.0);
        for (&levels, whole) in self.levels.iter().zip(rest) {
            product *= margins[..levels].iter().sum::<f64>() / whole;
            margins = &margins[levels..];
            if product < 1e-200 {
                (log_margins, product) = (log_margins + product.ln(), 1.0);
            }
        }
        let cells = match &rest[self.levels.len()..] {
            [shared @ .., size] if self.by_cells => shared.iter().sum::<f64>() / size,
            _ => 0.0,
        };
        Split { first: Vec::new(), cells, log_margins: log_margins + product.ln() }
    }

    /// Moves a class into or out of a pool.
    #[inline(always)]
    fn shift(&self, pool: &mut Pool, class: usize, into: bool) {
        let sign = if into { 1.0 } else { -1.0 };
        pool.counts.iter_mut().zip(&self.classes[class]).for_each(|(sum, count)| *sum += sign * count);
    }

    /// Every split, in an order in which one class moves at a time.
    #[inline(always)]
    fn exhaustive(&self, job: &Job) -> Result<Split> {
        let (count, mut pool) = (self.classes.len(), self.pool(&[0]));
        let mut best = Split { first: vec![0], ..self.affinities(&mut pool) };
        for step in 1..1usize << (count - 1) {
            let (members, moved) = ((step ^ step >> 1) << 1 | 1, step.trailing_zeros() as usize + 1);
            self.shift(&mut pool, moved, members >> moved & 1 == 1);
            // Without its classes a split wins every tie, so most need never be named.
            let mut split = self.affinities(&mut pool);
            if members + 1 < 1 << count && split.is_better_than(&best) {
                split.first.extend((0..count).filter(|class| members >> class & 1 == 1));
                best = if split.is_better_than(&best) { split } else { best };
            }
            job.check()?;
        }
        Ok(best)
    }

    /// The splits that differ from one by a single class, best first.
    fn neighbours(&self, first: &[usize]) -> Vec<Split> {
        let (count, mut pool) = (self.classes.len(), self.pool(first));
        let is_first: Vec<bool> = (0..count).map(|class| first.binary_search(&class).is_ok()).collect();
        let mut splits: Vec<Split> = Vec::new();
        for moved in 0..count {
            let inside = |class: &usize| is_first[*class] != (*class == moved);
            let group: Vec<usize> = indices_where(0..count, |class| inside(&class) == inside(&0));
            if group.len() < count {
                self.shift(&mut pool, moved, inside(&moved));
                let split = Split { first: group, ..self.affinities(&mut pool) };
                splits.insert(splits.partition_point(|other| other.is_better_than(&split)), split);
                self.shift(&mut pool, moved, !inside(&moved));
            }
        }
        splits
    }

    fn local_search(&self, job: &Job) -> Result<Split> {
        let starts = self.neighbours(&[]);
        let mut best = starts[0].clone();
        for mut split in starts.into_iter().take(STARTS) {
            for _ in 0..4 * self.classes.len() {
                job.check()?;
                let Some(next) = self
                    .neighbours(&split.first)
                    .into_iter()
                    .next()
                    .filter(|next| next.is_better_than(&split))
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
