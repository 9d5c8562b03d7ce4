//! From the kernel's sums to densities.

use super::{agreement, present};
use crate::base::numeric::vectorised;
use crate::model::categorical::lanes::{Lanes, log_sum};
use crate::model::categorical::series::{LEAST_LOG, exp, log_add, ordinary};

/// For each query and class, how many cases equal the query, and the kernel's sum over the others,
/// relative to the query's kernel with itself.
#[derive(Clone, Default)]
pub struct Sums {
    pub(super) equal: Vec<u32>,
    pub(super) others: Vec<Lanes>,
    pub(super) classes: usize,
    /// Whether `others` are logs, because they could underflow. Then densities are logs too.
    pub are_logs: bool,
    pub(super) levels: Vec<usize>,
    pub(super) s: Lanes,
}

/// Classes whose sums are pooled in those of the first, less some cases that equal the query.
#[derive(Clone, Copy)]
pub struct Group {
    first: usize,
    pub removed: f64,
    /// One over the number of cases left; 0 if there are none.
    share: f64,
}

impl Group {
    /// The pool of `classes`, where all classes have these `sizes`.
    pub fn new(classes: &[usize], sizes: &[f64], removed: f64) -> Self {
        let left = classes.iter().map(|&class| sizes[class]).sum::<f64>() - removed;
        Self { first: classes[0], removed, share: if left > 0.0 { left.recip() } else { 0.0 } }
    }
}

#[cold]
fn log_density(equal: f64, others: Lanes, share: f64) -> Lanes {
    match share > 0.0 {
        true => log_sum(
            [(share, others)].into_iter().chain((equal > 0.0).then_some((equal * share, Lanes::ZERO))),
        ),
        false => Lanes::LOG_ZERO,
    }
}

#[inline(always)]
fn plus(sum: Lanes, more: Lanes, are_logs: bool) -> Lanes {
    if are_logs { sum.with(more, log_add) } else { sum + more }
}

impl Sums {
    pub(super) fn queries(&self) -> usize {
        self.equal.len() / self.classes
    }

    /// Adds the sums over `other` cases for some queries, from the `first` on, of so many in all.
    pub(super) fn add(&mut self, first: usize, queries: usize, other: &Self) {
        let (start, size) = (first * other.classes, queries * other.classes);
        if self.equal.is_empty() {
            let nothing = if other.are_logs { Lanes::LOG_ZERO } else { Lanes::ZERO };
            *self = Self {
                equal: vec![0; size],
                others: vec![nothing; size],
                levels: other.levels.clone(),
                ..*other
            };
        }
        vectorised(
            #[inline(always)]
            || {
                self.equal[start..].iter_mut().zip(&other.equal).for_each(|(sum, cases)| *sum += cases);
                for (sum, &more) in self.others[start..].iter_mut().zip(&other.others) {
                    *sum = plus(*sum, more, other.are_logs);
                }
            },
        );
    }

    /// Pools two groups of classes, each of which is pooled already.
    pub fn pool(&mut self, [first, second]: &[Vec<usize>; 2]) {
        let (first, second, are_logs) = (first[0], second[0], self.are_logs);
        let queries =
            self.equal.chunks_exact_mut(self.classes).zip(self.others.chunks_exact_mut(self.classes));
        vectorised(
            #[inline(always)]
            || {
                for (equal, others) in queries {
                    equal[first] += equal[second];
                    others[first] = plus(others[first], others[second], are_logs);
                }
            },
        );
    }

    /// A copy for so many queries from the `first` on.
    pub fn part(&self, first: usize, queries: usize) -> Self {
        let places = first * self.classes..(first + queries) * self.classes;
        let (equal, others) = (self.equal[places.clone()].into(), self.others[places].into());
        Self { equal, others, levels: self.levels.clone(), ..*self }
    }

    /// P(query | group), up to a factor for each query.
    #[inline(always)]
    pub fn density(&self, query: usize, group: &Group) -> Lanes {
        self.density_by(|lanes| *lanes, query, group)
    }

    /// One lane of it.
    #[inline(always)]
    pub fn density_in(&self, lane: usize, query: usize, group: &Group) -> f64 {
        self.density_by(|lanes| Lanes([lanes.0[lane % 8]]), query, group).0[0]
    }

    #[inline(always)]
    fn density_by<const N: usize>(
        &self,
        pick: impl Fn(&Lanes) -> Lanes<N>,
        query: usize,
        group: &Group,
    ) -> Lanes<N> {
        let at = query * self.classes + group.first;
        let (equal, others) = (f64::from(self.equal[at]) - group.removed, &self.others[at]);
        if self.are_logs {
            pick(&log_density(equal, *others, group.share))
        } else {
            (pick(others) + equal) * group.share
        }
    }

    /// Makes one query's densities plain numbers in the same proportions.
    #[inline(always)]
    pub fn make_plain(&self, densities: &mut [Lanes]) {
        if self.are_logs {
            let top = densities.iter().fold(Lanes([LEAST_LOG; 8]), |top, &density| top.max(density));
            densities.iter_mut().for_each(|density| *density = (*density - top).map(exp));
        }
    }

    /// One lane of a density as an ordinary log.
    #[inline]
    pub fn log(&self, density: f64) -> f64 {
        if self.are_logs { ordinary(density) } else { density.ln() }
    }

    /// The log of the factor that a query's densities lack.
    pub fn log_factor(&self, query: &[u16], lane: usize) -> f64 {
        let s = self.s.0[lane];
        let levels = present(query, &self.levels).filter(|_| s > 0.0).map(|at| self.levels[at]);
        levels.map(|levels| (agreement(levels, s) / levels as f64).ln()).sum()
    }
}
