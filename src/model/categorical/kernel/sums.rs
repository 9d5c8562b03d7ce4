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

/// Classes that pool their cases, less some that equal the query.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    classes: &'a [usize],
    pub removed: f64,
    /// One over the number of cases left; 0 if there are none.
    share: f64,
}

impl<'a> Group<'a> {
    /// The pool of `classes`, where all classes have these `sizes`.
    pub fn new(classes: &'a [usize], sizes: &[f64], removed: f64) -> Self {
        let left = classes.iter().map(|&class| sizes[class]).sum::<f64>() - removed;
        Self { classes, removed, share: if left > 0.0 { left.recip() } else { 0.0 } }
    }
}

#[cold]
fn log_density(equal: &[u32], others: &[Lanes], &Group { classes, removed, share }: &Group) -> Lanes {
    let equal = classes.iter().map(|&class| f64::from(equal[class])).sum::<f64>() - removed;
    let terms = classes.iter().map(|&class| (share, others[class]));
    match share > 0.0 {
        true => log_sum(terms.chain((equal > 0.0).then_some((equal * share, Lanes::ZERO)))),
        false => Lanes::LOG_ZERO,
    }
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
                    *sum = if other.are_logs { sum.with(more, log_add) } else { *sum + more };
                }
            },
        );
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
        let equal = &self.equal[query * self.classes..][..self.classes];
        let others = &self.others[query * self.classes..][..self.classes];
        if self.are_logs {
            return pick(&log_density(equal, others, group));
        }
        let (mut cases, mut sum) = (0, Lanes::ZERO);
        for &class in group.classes {
            (cases, sum) = (cases + equal[class], sum + pick(&others[class]));
        }
        (sum + (f64::from(cases) - group.removed)) * group.share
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
