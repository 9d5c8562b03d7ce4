//! Filling missing predictors with the training part's median or commonest level.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Frame;
use crate::base::numeric::{argmax, median, present};
use crate::data::folds::divided;
use crate::data::{MISSING, Values};

/// For each variable, the bounds or (twice) the code that stands in for a missing value.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fill(Vec<[f64; 2]>);

fn sorted(values: &[f64], rows: &[u32]) -> Vec<f64> {
    let mut values = present(rows.iter().map(|&row| values[row as usize]));
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// The bits of the two middle values of `all` without a `part` of them. Both are sorted.
fn middle_without(all: &[f64], part: &[f64]) -> Option<[u64; 2]> {
    let last = (all.len() - part.len()).checked_sub(1)?;
    let place =
        |among_rest: usize| part.iter().fold(among_rest, |at, &gone| at + usize::from(gone <= all[at]));
    Some([last / 2, last.div_ceil(2)].map(|at| all[place(at)].to_bits()))
}

impl Fill {
    /// The `folds` of the training `rows`, in ascending sets that leave the same fill.
    pub fn alike(frame: &Frame, rows: &[u32], folds: &[Vec<u32>]) -> Vec<Vec<usize>> {
        let by_median = |sets, values: &[f64]| {
            let all = sorted(values, rows);
            divided(sets, |fold| middle_without(&all, &sorted(values, &folds[fold])))
        };
        let by_column = |sets: Vec<Vec<usize>>, column: &Arc<Values>| match &**column {
            _ if sets.len() == folds.len() || column.missing() == 0 => sets,
            Values::Numeric(numbers) => by_median(sets, numbers),
            Values::Interval(intervals) => by_median(by_median(sets, &intervals.lower), &intervals.upper),
            Values::Categorical(categories) => {
                let all = categories.counts_in(rows);
                divided(sets, |fold| {
                    argmax(all.iter().zip(categories.counts_in(&folds[fold])).map(|(all, own)| all - own))
                })
            }
        };
        frame.columns.iter().fold(vec![Vec::from_iter(0..folds.len())], by_column)
    }

    /// From the training `rows`. Unless `for_any_data`, only for the frame's own incomplete columns.
    pub fn of(frame: &Frame, rows: &[u32], for_any_data: bool) -> Self {
        let middle = |values: &[f64]| {
            let mut values = present(rows.iter().map(|&row| values[row as usize]));
            if values.is_empty() { 0.0 } else { median(&mut values) }
        };
        let of_column = |column: &Arc<Values>| match &**column {
            _ if !for_any_data && column.missing() == 0 => [0.0; 2],
            Values::Numeric(numbers) => [middle(numbers); 2],
            Values::Interval(intervals) => [middle(&intervals.lower), middle(&intervals.upper)],
            Values::Categorical(categories) => [argmax(categories.counts_in(rows)) as f64; 2],
        };
        Self(frame.columns.par_iter().map(of_column).collect())
    }

    /// The frame without missing values.
    pub fn apply(&self, frame: &Frame) -> Frame {
        let replace = |values: &mut [f64], by: f64| {
            values.iter_mut().for_each(|value| *value = if value.is_nan() { by } else { *value })
        };
        let filled = |(column, &[low, high]): (&Arc<Values>, &[f64; 2])| {
            let mut column = column.clone();
            if column.missing() > 0 {
                match Arc::make_mut(&mut column) {
                    Values::Numeric(numbers) => replace(numbers, low.midpoint(high)),
                    Values::Interval(intervals) => {
                        replace(&mut intervals.lower, low);
                        replace(&mut intervals.upper, high);
                    }
                    Values::Categorical(categories) => {
                        categories
                            .codes
                            .iter_mut()
                            .filter(|code| **code == MISSING)
                            .for_each(|code| *code = low as u32);
                    }
                }
            }
            column
        };
        // If threads made the copies, each one's heap would grow to the most that it ever made for a fold.
        let columns = frame.columns.iter().zip(&self.0).map(filled).collect();
        Frame { is_filled: true, ..Frame::new(frame.data.clone(), frame.schema.clone(), columns) }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::Job;
    use crate::data::folds::complement;
    use crate::data::{Column, Dataset};
    use crate::model::gaussian::LDA;

    #[test]
    fn folds_that_are_alike_leave_the_same_fill() {
        let (mut random, mut shared) = (Job::default().random("test", 0), 0);
        for _ in 0..300 {
            let (cases, steps) = (random.random_range(2..30), random.random_range(1..20));
            let mut draw = || {
                let value =
                    |_| if random.random_bool(0.3) { f64::NAN } else { random.random_range(0..steps).into() };
                Vec::from_fn(cases, value)
            };
            let columns =
                vec![Column::numeric("x", draw()), Column::numeric("c", draw()).as_categorical().unwrap()];
            let data = Arc::new(Dataset::new("test", columns).unwrap());
            let frame = &Frame::of(&data, &Vec::from_iter(data.columns()), &LDA).unwrap();
            let rows = &Vec::from_iter(0..cases as u32);
            let folds = Vec::from_iter(rows.chunks(random.random_range(1..6)).map(Vec::from));
            let (sets, fill) = (Fill::alike(frame, rows, &folds), |fold: usize| {
                Fill::of(frame, &complement(rows, &folds[fold]), false).0
            });
            assert!(sets.iter().all(|set| set.iter().all(|&fold| fill(fold) == fill(set[0]))));
            assert_eq!(sets.concat().len(), folds.len());
            shared += folds.len() - sets.len();
        }
        assert!(shared > 1000, "only {shared} folds share a fill");
    }
}
