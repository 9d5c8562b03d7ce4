//! The kernel's sums add up over the training cases. So where they are found pair by pair, each fold's come from
//! those of the other folds, for every pattern of the frame at once.

use super::{Cells, Sums};
use crate::base::{Job, Result};
use crate::data::folds::{Parts, complement};
use crate::model::additive::{self, Additive, FAN};
use crate::model::interface::Sample;

/// So many patterns times classes are held, over all totals, before the folds are taken in turn.
const FEW_SUMS: usize = 1 << 18;
/// How many patterns are asked for at a time.
const QUERIES: usize = 4096;

/// Receives a fold, the cells of the other folds, and the sums for each of those cells.
type Visit<'a> = dyn Fn(usize, Cells, Sums) -> Result<()> + Sync + 'a;

pub struct Folds<'a> {
    sample: &'a Sample<'a>,
    parts: Parts<'a>,
    lambdas: [f64; 8],
    job: &'a Job,
}

impl<'a> Folds<'a> {
    pub fn new(sample: &'a Sample<'a>, parts: Parts<'a>, lambdas: [f64; 8], job: &'a Job) -> Self {
        Self { sample, parts, lambdas, job }
    }

    /// A row of each pattern.
    fn patterns(&self) -> &[u32] {
        &self.sample.frame.patterns().examples
    }

    /// Whether adding up, which takes more memory, is about twice as quick as a fresh start for each fold.
    pub fn is_quicker(&self) -> bool {
        let (folds, queries) = (self.parts.chosen.len() as f64, self.patterns().len() as f64);
        let [whole, part] =
            [self.sample.rows, &self.parts.folds[0]].map(|rows| Cells::of(&Sample { rows, ..*self.sample }));
        let trained = 1.0 - (self.parts.folds.len() as f64).recip();
        let afresh = whole.cheapest(whole.rows().len(), false).1 * trained.powi(2) * folds;
        // The nanoseconds that a query takes, however few the cells.
        let least = (100 + 8 * whole.levels.len() + 50 * whole.members.len()) as f64;
        let [whole, part] = [whole, part].map(|cells| cells.tally_cost().min(cells.products_cost()));
        let shared = match self.is_large() {
            true => (folds.log2() - 2.0).max(0.0) * whole + 2.0 * folds * (least + part),
            false => (self.levels() - 1) as f64 * whole + folds * (least + part),
        };
        let outside = if self.parts.chosen.len() < self.parts.folds.len() { whole } else { 0.0 };
        2.0 * queries * (shared + outside) < afresh
    }

    fn levels(&self) -> usize {
        additive::levels(self.parts.chosen.len())
    }

    pub fn without_each(&self, visit: &Visit) -> Result<()> {
        additive::without_each(self, self.parts, &|fold, sums| {
            let rows = &complement(self.sample.rows, &self.parts.folds[fold]);
            let cells = Cells::with(&Sample { rows, ..*self.sample }, self.sample.frame.patterns().all(rows));
            visit(fold, cells, sums)
        })
    }
}

impl Additive for Folds<'_> {
    type Total = Sums;

    fn sample(&self) -> &Sample<'_> {
        self.sample
    }

    fn empty(&self) -> Sums {
        Sums::default()
    }

    fn with_rows(&self, mut total: Sums, rows: &[u32]) -> Result<Sums> {
        let (cells, count) = (Cells::of(&Sample { rows, ..*self.sample }), self.patterns().len());
        for (first, patterns) in (0..).step_by(QUERIES).zip(self.patterns().chunks(QUERIES)) {
            total.add(
                first,
                count,
                &cells.sums_of_rows(self.sample.frame, patterns, self.lambdas, self.job)?,
            );
        }
        Ok(total)
    }

    fn merged(mut total: Sums, other: &Sums) -> Sums {
        total.add(0, other.queries(), other);
        total
    }

    fn size(&self) -> usize {
        self.patterns().len()
            * (self.lambdas.len() * self.sample.classes.len() + self.sample.frame.columns.len() / 4)
    }

    fn is_large(&self) -> bool {
        self.levels() * FAN * self.patterns().len() * self.sample.classes.len() > FEW_SUMS
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::RngExt;

    use super::*;
    use crate::data::{Categories, Column, Dataset, MISSING, Values};
    use crate::model::categorical::FMM;
    use crate::model::categorical::kernel::Group;
    use crate::model::categorical::smoothing::GRID;
    use crate::model::frame::Frame;

    /// With repeated rows, missing values, an empty fold, sums as logs, and totals too large to hold ten of.
    #[test]
    fn the_sums_of_the_other_folds_are_those_of_their_cases() {
        let job = Job::default();
        let mut random = job.random("test", 0);
        for (cases, variables, classes, count) in
            [(90, 3, 2, 10), (25, 8, 3, 26), (40, 200, 2, 4), (4500, 12, 8, 3)]
        {
            let column = |at: u32| {
                let mut code =
                    || if random.random_bool(0.05) { MISSING } else { random.random_range(0..2 + at % 3) };
                let codes = Vec::from_fn(cases, |_| code());
                let levels = (0..2 + at % 3).map(|level| format!("v{level}")).collect();
                Column::new(format!("x{at}"), Values::Categorical(Categories::sorted(codes, levels)))
            };
            let data = Arc::new(Dataset::new("test", (0..variables).map(column).collect()).unwrap());
            let frame = &Frame::of(&data, &Vec::from_iter(data.columns()), &FMM).unwrap();
            let (labels, rows) =
                (&Vec::from_fn(cases, |_| random.random_range(0..classes)), &Vec::from_iter(0..cases as u32));
            let sample = Sample { frame, labels, classes: &vec![String::new(); classes as usize], rows };
            let folds =
                Vec::from_fn(count, |fold| Vec::from_iter((fold as u32..cases as u32).step_by(count)));
            let check = |fold: usize, cells: Cells, sums: Sums| {
                let rows = &complement(rows, &folds[fold]);
                let (own, asked) = (
                    Cells::of(&Sample { rows, ..sample }),
                    Vec::from_iter(rows.iter().copied().step_by(cases / 20)),
                );
                let (expected, sizes) = (own.sums_of_rows(frame, &asked, GRID, &job)?, own.sizes());
                assert_eq!(cells.sizes(), sizes);
                for (query, &row) in asked.iter().enumerate() {
                    let (cell, class) = (frame.patterns().of_row[row as usize], [sample.label(row)]);
                    let place = cells.places(&[frame.codes().row(row)])[class[0]];
                    assert_eq!(cells.members[class[0]][place as usize].0, cell);
                    let group = Group::new(&class, &sizes, 1.0);
                    for (a, b) in sums
                        .density(cell as usize, &group)
                        .0
                        .into_iter()
                        .zip(expected.density(query, &group).0)
                    {
                        let (a, b) = (sums.log(a), expected.log(b));
                        assert!(a == b || (a - b).abs() < 1e-10, "{a} and {b}");
                    }
                }
                Ok(())
            };
            for chosen in [Vec::from_iter(0..folds.len()), vec![0, folds.len() - 1]] {
                Folds::new(&sample, Parts { folds: &folds, chosen: &chosen }, GRID, &job)
                    .without_each(&check)
                    .unwrap();
            }
        }
    }
}
