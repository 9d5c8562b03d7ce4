//! The first-order independence model: P(x_p = v | k) = (n_kpv + alpha) / (n_kp + alpha m_p).

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::base::{Cell, Job, Kind, Opt, Remark, Result, Table, limits, row};
use crate::model::frame::Frame;
use crate::model::interface::{Family, Fitted, Learner, Names, Report, Sample, Takes, Visit};

pub const FOIM: Family = Family {
    takes: Takes::Categories,
    ..Family::new::<Foim>(
        "foim",
        "First-order independence (naive Bayes) for categories",
        &[Opt::new("alpha", Kind::Number(0.0, 1e9), "the count added to every level").default("1")],
        |options| Ok(Arc::new(Alpha(options.number("alpha")))),
    )
};

/// How often each class has each level. Each variable has one slot more, for missing values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Counts {
    pub levels: Vec<usize>,
    pub classes: usize,
    /// Slot by slot, a count for each class.
    cells: Vec<u32>,
}

impl Counts {
    fn empty(levels: Vec<usize>, classes: usize) -> Self {
        Self { cells: vec![0; levels.iter().map(|levels| (levels + 1) * classes).sum()], levels, classes }
    }

    /// Where each variable's slots start.
    fn starts(&self) -> Vec<usize> {
        self.levels
            .iter()
            .scan(0, |start, levels| Some(std::mem::replace(start, *start + (levels + 1) * self.classes)))
            .collect()
    }

    /// Counts patterns, each with its class and the number of its cases.
    pub fn of<'a>(
        levels: Vec<usize>,
        classes: usize,
        cases: impl Iterator<Item = (&'a [u16], usize, u32)>,
    ) -> Self {
        let mut counts = Self::empty(levels, classes);
        let starts = counts.starts();
        cases.for_each(|(codes, class, cases)| {
            let of_class = counts.cells.get_mut(class..).unwrap_or_default();
            for (start, &code) in starts.iter().zip(codes) {
                of_class[start + usize::from(code) * classes] += cases;
            }
        });
        counts
    }

    pub fn of_rows(sample: &Sample, rows: &[u32]) -> Result<Self> {
        let (levels, classes, codes) =
            (sample.frame.schema.level_counts(), sample.classes.len(), sample.frame.codes());
        limits::CELLS.check(levels.iter().sum::<usize>() as f64 * classes as f64)?;
        let part = |rows: &[u32]| {
            Self::of(
                levels.clone(),
                classes,
                codes.each(rows).map(|(row, codes)| (codes, sample.label(row), 1)),
            )
        };
        let parts = || rows.par_chunks(1 << 16).map(part).reduce_with(Self::plus);
        Ok((rows.len() > 1 << 16).then(parts).flatten().unwrap_or_else(|| part(rows)))
    }

    fn plus(self, other: Self) -> Self {
        self.combined(&other, u32::wrapping_add)
    }

    pub fn minus(self, other: &Self) -> Self {
        self.combined(other, u32::wrapping_sub)
    }

    /// For each variable, the counts of its levels and then of its missing values.
    pub fn slots(&self) -> Vec<&[u32]> {
        let mut rest = &self.cells[..];
        self.levels.iter().filter_map(|levels| rest.split_off(..(levels + 1) * self.classes)).collect()
    }

    fn combined(mut self, other: &Self, combine: fn(u32, u32) -> u32) -> Self {
        self.cells.iter_mut().zip(&other.cells).for_each(|(cell, &other)| *cell = combine(*cell, other));
        self
    }

    /// The counts of groups of classes, each pooling its cases.
    pub fn pooled(&self, groups: &[Vec<usize>]) -> Self {
        let pool = |slot: &'_ [u32]| {
            groups.iter().map(|group| group.iter().map(|&class| slot[class]).sum()).collect::<Vec<u32>>()
        };
        Self {
            levels: self.levels.clone(),
            classes: groups.len(),
            cells: self.cells.chunks(self.classes).flat_map(pool).collect(),
        }
    }

    /// For each variable, the counts of its levels, without the missing.
    pub fn variables(&self) -> impl Iterator<Item = &[u32]> {
        self.slots().into_iter().map(|slots| &slots[..slots.len() - self.classes])
    }

    pub fn sizes(&self) -> Vec<f64> {
        let first = &self.cells[..self.levels.first().map_or(0, |levels| (levels + 1) * self.classes)];
        (0..self.classes)
            .map(|class| first.iter().skip(class).step_by(self.classes).map(|&n| f64::from(n)).sum())
            .collect()
    }

    /// ln P(level | class), after taking `removed` cases out of the level in question.
    pub fn logs(&self, alpha: f64, removed: f64) -> Logs {
        let mut table = Vec::with_capacity(self.cells.len());
        for counts in self.variables() {
            let levels = (counts.len() / self.classes) as f64;
            let present =
                |class| counts.iter().skip(class).step_by(self.classes).map(|&n| f64::from(n)).sum::<f64>();
            let totals: Vec<f64> =
                (0..self.classes).map(|class| present(class) - removed + alpha * levels).collect();
            for (&count, &total) in counts.iter().zip(totals.iter().cycle()) {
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
}

/// The classes whose scores are summed together, in registers.
const LANES: usize = 4;

pub struct Logs {
    starts: Vec<usize>,
    table: Vec<f64>,
}

impl Logs {
    /// Adds ln P(codes | class) to each class's score. Missing values add nothing.
    #[inline]
    pub fn add(&self, codes: &[u16], scores: &mut [f64]) {
        let classes = scores.len();
        let slots =
            || self.starts.iter().zip(codes).map(move |(start, &code)| start + usize::from(code) * classes);
        for (first, scores) in (0..).step_by(LANES).zip(scores.chunks_mut(LANES)) {
            let table = &self.table[first..];
            let sums = slots().fold([0.0; LANES], |sums, slot| {
                let logs = &table[slot..slot + LANES];
                std::array::from_fn(|lane| sums[lane] + logs[lane])
            });
            scores.iter_mut().zip(sums).for_each(|(score, sum)| *score += sum);
        }
    }
}

struct Alpha(f64);

impl Alpha {
    fn model(&self, counts: Counts) -> Box<dyn Fitted> {
        Box::new(Foim { alpha: self.0, counts, logs: OnceLock::new() })
    }
}

impl Learner for Alpha {
    fn fit(&self, sample: &Sample, _: &Job) -> Result<Box<dyn Fitted>> {
        Ok(self.model(Counts::of_rows(sample, sample.rows)?))
    }

    fn fit_folds(&self, sample: &Sample, folds: &[Vec<u32>], _: &Job, visit: &Visit) -> Result<()> {
        // A few folds are counted once and kept; many would take too much memory, and are counted again.
        let kept: Vec<Counts> = folds
            .par_iter()
            .take(if folds.len() > 20 { 0 } else { folds.len() })
            .map(|rows| Counts::of_rows(sample, rows))
            .collect::<Result<_>>()?;
        let all = kept
            .iter()
            .cloned()
            .reduce(Counts::plus)
            .map_or_else(|| Counts::of_rows(sample, sample.rows), Ok)?;
        folds.par_iter().enumerate().try_for_each(|(fold, rows)| {
            let own = kept.get(fold).cloned().map_or_else(|| Counts::of_rows(sample, rows), Ok);
            visit(fold, own.map(|own| self.model(all.clone().minus(&own))))
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Foim {
    alpha: f64,
    counts: Counts,
    #[serde(skip)]
    logs: OnceLock<Logs>,
}

impl Foim {
    fn logs(&self) -> &Logs {
        self.logs.get_or_init(|| self.counts.logs(self.alpha, 0.0))
    }
}

impl Fitted for Foim {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let (codes, logs) = (frame.codes(), self.logs());
        let start: Vec<f64> = self
            .counts
            .sizes()
            .iter()
            .map(|&size| if size > 0.0 { 0.0 } else { f64::NEG_INFINITY })
            .collect();
        job.blocks(rows, 4096, start.len(), |rows, out| {
            for ((_, codes), scores) in codes.each(rows).zip(out.chunks_exact_mut(start.len())) {
                scores.iter_mut().zip(&start).for_each(|(score, start)| *score = *start);
                logs.add(codes, scores);
            }
        })
    }

    /// sqrt(-ln P(x | k) P / number present).
    fn distances(&self, frame: &Frame, rows: &[u32], _: bool, job: &Job) -> Result<Vec<f64>> {
        let (mut distances, levels) = (self.scores(frame, rows, job)?, &self.counts.levels);
        distances.par_chunks_mut(self.counts.classes).zip(rows).with_min_len(4096).for_each(
            |(distances, &row)| {
                let present = frame
                    .codes()
                    .row(row)
                    .iter()
                    .zip(levels)
                    .filter(|(code, levels)| usize::from(**code) < **levels)
                    .count();
                for distance in distances {
                    let defined = distance.is_finite() && present > 0;
                    *distance = if defined {
                        (distance.abs() * levels.len() as f64 / present as f64).sqrt()
                    } else {
                        f64::NAN
                    };
                }
            },
        );
        Ok(distances)
    }

    fn choices(&self, _: &Names) -> Vec<Remark> {
        vec![Remark::Note(format!("Smoothing: alpha = {} is added to every count.", self.alpha))]
    }

    fn report(&self, names: &Names) -> Report {
        let (logs, classes) = (self.logs(), self.counts.classes);
        let mut rows = Vec::new();
        for (variable, start) in names.schema.variables.iter().zip(&logs.starts) {
            for (level, logs) in
                variable.levels().unwrap_or_default().iter().zip(logs.table[*start..].chunks(classes))
            {
                rows.push(
                    [row![&variable.name, level], logs.iter().map(|log| Cell::from(log.exp())).collect()]
                        .concat(),
                );
            }
        }
        let headings = [&["variable".to_owned(), "level".to_owned()], names.classes].concat();
        let table = Table::from_rows("probabilities", &headings, rows)
            .titled("The probability of each level in each class");
        Report { tables: vec![table], ..Report::default() }
    }
}
