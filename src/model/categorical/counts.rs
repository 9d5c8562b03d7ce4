//! How often each class has each level, and the log probabilities that follow.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::Result;
use crate::model::bundle::{Bundle, Layout, Levels};
use crate::model::interface::Sample;

/// How often each class has each level. Each variable has one slot more, for missing values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Counts {
    pub levels: Arc<[usize]>,
    pub classes: usize,
    /// Slot by slot, a count for each class.
    cells: Vec<u32>,
}

impl Counts {
    fn new(levels: &[usize], classes: usize, layout: &Layout, counted: &Levels) -> Self {
        let mut cells = Vec::with_capacity(levels.iter().map(|levels| (levels + 1) * classes).sum());
        (0..levels.len()).flat_map(|at| layout.variable(counted, at)).for_each(|counts| cells.extend(counts));
        Self { levels: levels.into(), classes, cells }
    }

    /// Counts patterns, each with its class and the number of its cases.
    pub fn of<'a>(
        levels: &[usize],
        classes: usize,
        cases: impl Iterator<Item = (&'a [u16], usize, u32)>,
    ) -> Self {
        let layout = Layout::new(levels, classes);
        let counted =
            layout.count_codes(cases.map(|(codes, class, cases)| (Bundle::of_class(0, class, cases), codes)));
        Self::new(levels, classes, &layout, &counted)
    }

    pub fn of_rows(sample: &Sample, rows: &[u32]) -> Result<Self> {
        let (layout, levels) = (Layout::of(sample)?, sample.frame.schema.level_counts());
        Ok(Self::new(&levels, sample.classes.len(), &layout, &layout.count_rows(sample, rows)))
    }

    /// How many 8-byte numbers the counts of a sample take.
    pub fn size(sample: &Sample) -> usize {
        sample
            .frame
            .schema
            .level_counts()
            .iter()
            .map(|levels| 1 + (levels + 1) * sample.classes.len() / 2)
            .sum()
    }

    /// Where each variable's slots start.
    fn starts(&self) -> Vec<usize> {
        let next = |start: &mut usize, levels: &usize| {
            Some(std::mem::replace(start, *start + (levels + 1) * self.classes))
        };
        self.levels.iter().scan(0, next).collect()
    }

    pub fn plus(self, other: Self) -> Self {
        self.combined(&other, u32::wrapping_add)
    }

    pub fn minus(self, other: &Self) -> Self {
        self.combined(other, u32::wrapping_sub)
    }

    fn combined(mut self, other: &Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        self.cells.iter_mut().zip(&other.cells).for_each(|(cell, &other)| *cell = combine(*cell, other));
        self
    }

    /// The counts of groups of classes, each pooling its cases.
    pub fn pooled(&self, groups: &[Vec<usize>]) -> Self {
        let mut cells = Vec::with_capacity(self.cells.len() / self.classes * groups.len());
        for slot in self.cells.chunks_exact(self.classes) {
            cells.extend(groups.iter().map(|group| group.iter().map(|&class| slot[class]).sum::<u32>()));
        }
        Self { levels: self.levels.clone(), classes: groups.len(), cells }
    }

    /// For each variable, the counts of its levels, without the missing.
    pub fn variables(&self) -> impl Iterator<Item = &[u32]> {
        let ranges = self.starts().into_iter().zip(self.levels.iter());
        ranges.map(|(start, levels)| &self.cells[start..][..levels * self.classes])
    }

    pub fn sizes(&self) -> Vec<f64> {
        let first = &self.cells[..self.levels.first().map_or(0, |levels| (levels + 1) * self.classes)];
        (0..self.classes)
            .map(|class| first.iter().skip(class).step_by(self.classes).map(|&n| f64::from(n)).sum())
            .collect()
    }

    /// ln P(level | class), after taking any cases `removed` from each class out of the level in question.
    pub fn logs(&self, alpha: f64, removed: &[f64]) -> Logs {
        let (mut table, mut totals) = (Vec::with_capacity(self.cells.len() + LANES), Vec::new());
        for counts in self.variables() {
            let levels = (counts.len() / self.classes) as f64;
            let present =
                |class| counts.iter().skip(class).step_by(self.classes).map(|&n| f64::from(n)).sum::<f64>();
            let removed = |class: usize| removed.get(class).copied().unwrap_or_default();
            totals.clear();
            totals.extend(
                (0..self.classes)
                    .map(|class| (present(class) - removed(class) + alpha * levels, removed(class))),
            );
            for (&count, &(total, removed)) in counts.iter().zip(totals.iter().cycle()) {
                table.push(if total > 0.0 {
                    ((f64::from(count) - removed + alpha).max(0.0) / total).ln()
                } else {
                    -levels.ln()
                });
            }
            table.extend(std::iter::repeat_n(0.0, self.classes));
        }
        table.extend([0.0; LANES]);
        Logs { starts: self.starts(), table }
    }

    /// The same for two classes and alpha = 1, as the first's less the second's.
    pub fn ratios(&self, removed: &[f64]) -> Ratios {
        let Logs { mut starts, table } = self.logs(1.0, removed);
        starts.iter_mut().for_each(|start| *start /= 2);
        Ratios { starts, table: table.as_chunks().0.iter().map(|[first, second]| first - second).collect() }
    }
}

pub struct Ratios {
    starts: Vec<usize>,
    table: Vec<f64>,
}

impl Ratios {
    /// ln P(codes | first class) - ln P(codes | second class).
    #[inline]
    pub fn of(&self, codes: &[u16]) -> f64 {
        self.starts.iter().zip(codes).map(|(start, &code)| self.table[start + usize::from(code)]).sum()
    }
}

/// The classes whose scores are summed together, in registers.
const LANES: usize = 4;

pub struct Logs {
    pub starts: Vec<usize>,
    pub table: Vec<f64>,
}

impl Logs {
    /// Writes each class's `start` plus ln P(codes | class). Missing values add nothing.
    #[inline]
    pub fn write(&self, codes: &[u16], start: &[f64], scores: &mut [f64]) {
        let classes = scores.len();
        let slots =
            || self.starts.iter().zip(codes).map(move |(start, &code)| start + usize::from(code) * classes);
        for (first, scores) in (0..).step_by(LANES).zip(scores.chunks_mut(LANES)) {
            let table = &self.table[first..];
            let sums = slots().fold([0.0; LANES], |sums, slot| {
                let logs = &table[slot..slot + LANES];
                std::array::from_fn(|lane| sums[lane] + logs[lane])
            });
            let starts = start[first..].iter().zip(sums);
            scores.iter_mut().zip(starts).for_each(|(score, (start, sum))| *score = start + sum);
        }
    }
}
