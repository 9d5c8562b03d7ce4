//! Splitting classes into the two groups of least affinity.

use std::cmp::Ordering;

use super::counts::Counts;
use super::kernel::Cells;
use crate::base::{Job, Result};

/// Up to this many classes every split is tried.
const EXHAUSTIVE: usize = 16;
/// Past it, so many of the best single classes are each improved by moving one class at a time.
const STARTS: usize = 6;
const TOLERANCE: f64 = 1e-12;

/// Each class as a vector that adds up when classes are pooled: its count of each level of each
/// variable, then of each cell that classes share, then its size.
struct Profiles<'a> {
    levels: &'a [usize],
    by_cells: bool,
    classes: Vec<Vec<f64>>,
    total: Vec<f64>,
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
    fn new(cells: &'a Cells, counts: &Counts, classes: &[usize], by_cells: bool) -> Self {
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
            let margins = counts
                .variables()
                .flat_map(|levels| levels.iter().skip(class).step_by(counts.classes))
                .copied();
            let in_cell = |cell: &u32| {
                members.binary_search_by_key(cell, |member| member.0).map_or(0, |at| members[at].1)
            };
            let size = members.iter().map(|member| member.1).sum();
            margins.chain(shared.iter().map(in_cell)).chain([size]).map(f64::from).collect::<Vec<f64>>()
        };
        let classes: Vec<Vec<f64>> = classes.iter().map(profile).collect();
        let total = (0..classes[0].len()).map(|at| classes.iter().map(|class| class[at]).sum()).collect();
        Self { levels: &cells.levels, by_cells, classes, total }
    }

    /// The split whose first group has the pooled profile `pooled`.
    fn split(&self, first: Vec<usize>, pooled: &[f64]) -> Split {
        let mut pairs = pooled.iter().zip(&self.total).map(|(&first, total)| (first, total - first));
        let (mut product, mut log_margins) = (1.0, 0.0);
        for &levels in self.levels {
            let (mut sum, mut firsts, mut seconds) = (0.0, 0.0, 0.0);
            for (a, b) in pairs.by_ref().take(levels) {
                (sum, firsts, seconds) =
                    (sum + ((a + 1.0) * (b + 1.0)).sqrt(), firsts + a + 1.0, seconds + b + 1.0);
            }
            product *= sum / (firsts * seconds).sqrt();
            if product < 1e-200 {
                (log_margins, product) = (log_margins + product.ln(), 1.0);
            }
        }
        let sizes = pairs.next_back().map_or(1.0, |(a, b)| a * b);
        let cells =
            if self.by_cells { pairs.map(|(a, b)| (a * b).sqrt()).sum::<f64>() / sizes.sqrt() } else { 0.0 };
        Split { first, cells, log_margins: log_margins + product.ln() }
    }

    /// Moves a class into or out of a pooled profile.
    fn shift(&self, pooled: &mut [f64], class: usize, into: bool) {
        let sign = if into { 1.0 } else { -1.0 };
        pooled.iter_mut().zip(&self.classes[class]).for_each(|(sum, count)| *sum += sign * count);
    }

    /// Every split, in an order in which one class moves at a time.
    fn exhaustive(&self, job: &Job) -> Result<Split> {
        let (count, mut pooled) = (self.classes.len(), self.classes[0].clone());
        let mut best = self.split(vec![0], &pooled);
        for step in 1..1usize << (count - 1) {
            let (members, moved) = ((step ^ step >> 1) << 1 | 1, step.trailing_zeros() as usize + 1);
            self.shift(&mut pooled, moved, members >> moved & 1 == 1);
            if members + 1 < 1 << count {
                let split =
                    self.split((0..count).filter(|class| members >> class & 1 == 1).collect(), &pooled);
                best = if split.is_better_than(&best) { split } else { best };
            }
            job.check()?;
        }
        Ok(best)
    }

    /// The splits that differ from one by a single class, best first.
    fn neighbours(&self, first: &[usize]) -> Vec<Split> {
        let (count, mut pooled) = (self.classes.len(), vec![0.0; self.total.len()]);
        first.iter().for_each(|&class| self.shift(&mut pooled, class, true));
        let mut splits: Vec<Split> = Vec::new();
        for moved in 0..count {
            let inside = |class: &usize| first.binary_search(class).is_ok() != (*class == moved);
            let group: Vec<usize> = (0..count).filter(|class| inside(class) == inside(&0)).collect();
            if group.len() < count {
                self.shift(&mut pooled, moved, inside(&moved));
                let split = self.split(group, &pooled);
                splits.insert(splits.partition_point(|other| other.is_better_than(&split)), split);
                self.shift(&mut pooled, moved, !inside(&moved));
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
pub fn split(
    cells: &Cells,
    counts: &Counts,
    classes: &[usize],
    by_cells: bool,
    job: &Job,
) -> Result<([Vec<usize>; 2], f64)> {
    let profiles = Profiles::new(cells, counts, classes, by_cells);
    let best =
        if classes.len() <= EXHAUSTIVE { profiles.exhaustive(job)? } else { profiles.local_search(job)? };
    let side = |first: bool| {
        (0..classes.len()).filter(|at| best.first.contains(at) == first).map(|at| classes[at]).collect()
    };
    Ok(([side(true), side(false)], if by_cells { best.cells } else { best.log_margins.exp() }))
}
