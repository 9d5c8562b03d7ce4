//! A small fold needs no index of its own. Its model is that of the whole sample without its cases, and distances
//! are measured in the units that the other cases give. The whole sample's units only bound the search.

use std::ops::Range;

use super::Space;
use super::training::Ready;
use super::tree::block_size;

/// How far leaving out a fold may change a variance, either way. Within that, subtracting its sums costs no digits.
const MOST_CHANGE: f64 = 2.0;
/// How many times as many points a search may have to measure as with an index of the fold's own.
const MOST_GROWTH: f64 = 16.0;
/// A fold that empties so many points among twice as many neighbours, as one site's cases may, leaves a hole that
/// every search would have to cross.
const HOLE: usize = 64;

/// The cases that a model leaves out of its index, and its units.
pub struct Omission {
    /// The points that have no case left, ascending.
    emptied: Vec<u32>,
    /// The cases left out of other points, as (point, class), sorted.
    thinned: Vec<(u32, u32)>,
    /// As [`Space::factors`], for the model's units.
    pub factors: Vec<f64>,
    /// No squared distance in the index is more than so many times the model's.
    pub slack: f64,
}

/// The number of some cases, and a sum and a sum of squares for each of [`Space::factors`].
pub struct Sums {
    cases: f64,
    terms: Vec<[f64; 2]>,
}

impl Sums {
    /// Of the cases at some `points`.
    pub fn of(ready: &Ready, points: &[u32]) -> Self {
        let (space, all) = (&ready.index.space, &ready.index.points);
        let mut terms = vec![[0.0; 2]; space.numbers() + space.scaling.factors.len()];
        let add = |[sum, squares]: &mut [f64; 2], value: f64| {
            (*sum, *squares) = (*sum + value, *squares + value * value)
        };
        for point in points.iter().map(|&point| all.at(point as usize)) {
            terms.iter_mut().zip(space.scaled(point)).for_each(|(sums, value)| add(sums, value));
            space.levels(point).for_each(|level| add(&mut terms[level], 1.0));
        }
        Self { cases: points.len() as f64, terms }
    }

    /// Each variance over that without the cases of a `part`; 1 for a constant.
    fn ratios(&self, part: &Self) -> Vec<f64> {
        let variance = |[sum, squares]: [f64; 2], cases: f64| (squares - sum * sum / cases) / cases;
        let ratio = |(&all, own): (&[f64; 2], &[f64; 2])| match variance(all, self.cases) {
            0.0 => 1.0,
            whole => whole / variance([all[0] - own[0], all[1] - own[1]], self.cases - part.cases),
        };
        self.terms.iter().zip(&part.terms).map(ratio).collect()
    }
}

impl Omission {
    /// Of no case.
    pub fn none(space: &Space) -> Self {
        Self { emptied: Vec::new(), thinned: Vec::new(), factors: space.factors(), slack: 1.0 }
    }

    /// Of the cases at `points` with some `classes`, from those of the `whole`; `None` if the fold needs its own index.
    pub fn of(
        ready: &Ready,
        whole: &Sums,
        points: &[u32],
        classes: impl Iterator<Item = u32>,
        standardise: bool,
    ) -> Option<Self> {
        let (space, ratios) = (&ready.index.space, whole.ratios(&Sums::of(ready, points)));
        let mut omission = Self::none(space);
        if standardise {
            omission.factors.iter_mut().zip(&ratios).for_each(|(factor, ratio)| *factor *= ratio.sqrt());
            omission.slack = ratios.iter().fold(0.0, |slack, ratio| ratio.recip().max(slack)) * (1.0 + 1e-12);
        }
        // The spread of distances narrows with the root of the number of variables.
        let growth = omission.slack.powf(2.0 * (space.width() as f64).sqrt());
        if growth > MOST_GROWTH
            || !ratios.iter().all(|ratio| (1.0 / MOST_CHANGE..=MOST_CHANGE).contains(ratio))
        {
            return None;
        }
        let mut cases = Vec::from_iter(points.iter().copied().zip(classes));
        cases.sort_unstable();
        for cases in cases.chunk_by(|a, b| a.0 == b.0) {
            match cases.len() == ready.cases_at(cases[0].0).len() {
                true => omission.emptied.push(cases[0].0),
                false => omission.thinned.extend(cases),
            }
        }
        // Only points that fill several blocks are in order of place.
        let (count, is_hole) =
            (ready.index.points.count, |run: &[u32; HOLE]| ((run[HOLE - 1] - run[0]) as usize) < 2 * HOLE);
        (count <= block_size(count) || !omission.emptied.array_windows().any(is_hole)).then_some(omission)
    }

    /// Those of some `points` that have no case left.
    pub fn emptied(&self, points: &Range<usize>) -> &[u32] {
        let [start, end] = [points.start, points.end]
            .map(|end| self.emptied.partition_point(|&point| (point as usize) < end));
        &self.emptied[start..end]
    }

    /// The cases left out of a point that still has some.
    pub fn cases_at(&self, point: u32) -> &[(u32, u32)] {
        let later = &self.thinned[self.thinned.partition_point(|case| case.0 < point)..];
        &later[..later.iter().take_while(|case| case.0 == point).count()]
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::RngExt;

    use crate::base::{Job, Result};
    use crate::data::folds::{Parts, complement};
    use crate::data::{Column, Dataset};
    use crate::model::frame::Frame;
    use crate::model::interface::{Fitted, Learner, Sample};
    use crate::model::knn::{KNN, Settings};

    #[test]
    fn a_sentinel_decides_no_tie() {
        let x = [3.0, 4.0, 5.0, 8.0, 10.0, 11.0, 12.0, 999_999_999.0, 999_999_999.0, 999_999_999.0];
        let data = Arc::new(Dataset::new("test", vec![Column::numeric("x", x)]).unwrap());
        let frame = &Frame::of(&data, &Vec::from_iter(data.columns()), &KNN).unwrap();
        let (labels, rows) = (&[0, 1, 1, 0, 0, 1, 1, 1, 0, 1], &Vec::from_iter(0..10));
        let sample = Sample { frame, labels, classes: &[const { String::new() }; 2], rows };
        let (folds, job) = (Vec::from_fn(10, |row| vec![row as u32]), Job::default());
        let check = |fold: usize, fitted: Result<Box<dyn Fitted>>| {
            // 4 and 11 each lie midway between two classes.
            let scores = fitted?.scores(frame, &folds[fold], &job)?;
            assert!(![1, 5].contains(&fold) || scores.iter().all(|score| score.is_finite()));
            Ok(())
        };
        Settings { k: 1, scale: true }
            .fit_folds(&sample, Parts { folds: &folds, chosen: &Vec::from_iter(0..10) }, &job, &check)
            .unwrap();
    }

    #[test]
    fn a_fold_gets_the_votes_that_its_own_index_gives() {
        let job = Job::default();
        let mut random = job.random("test", 0);
        // The cases and folds; the numbers, their steps and an outlier; and the levels of each category.
        let shapes = [
            (1500, 10, 6, 1000, 0.0, &[][..]),
            (1500, 10, 2, 30, 1e12, &[]),
            (800, 10, 4, 1000, 0.0, &[]),
            (400, 10, 1, 3, 0.0, &[2, 3]),
            (200, 200, 3, 4, 0.0, &[1]),
            (200, 200, 12, 1000, 3e3, &[60]),
            (150, 150, 0, 0, 0.0, &[2, 2, 3, 30]),
            (12, 12, 2, 5, 0.0, &[]),
        ];
        for (cases, count, numbers, steps, outlier, levels) in shapes {
            let mut draw = |steps: i32| Vec::from_iter((0..cases).map(|_| random.random_range(0..steps)));
            let mut columns = Vec::new();
            for at in 0..numbers {
                let mut values =
                    Vec::from_iter(draw(steps).iter().map(|&x| f64::from(x) * (1.0 + at as f64)));
                values[at % 2] += outlier;
                columns.push(Column::numeric(format!("x{at}"), values));
            }
            for (at, &levels) in levels.iter().enumerate() {
                columns.push(Column::categorical(
                    format!("c{at}"),
                    draw(levels).iter().map(|code| format!("v{code}")),
                ));
            }
            let data = Arc::new(Dataset::new("test", columns).unwrap());
            let frame = &Frame::of(&data, &Vec::from_iter(data.columns()), &KNN).unwrap();
            let (labels, rows) =
                (&Vec::from_iter(draw(3).iter().map(|&x| x as u32)), &Vec::from_iter(0..cases));
            let sample = Sample { frame, labels, classes: &[const { String::new() }; 3], rows };
            let folds = Vec::from_fn(count as usize, |fold| {
                Vec::from_iter((fold as u32..cases).step_by(count as usize))
            });
            for (k, scale) in [(1, true), (5, true), (40, true), (5, false)] {
                let settings = Settings { k, scale };
                let check = |fold: usize, fitted: Result<Box<dyn Fitted>>| {
                    let own =
                        settings.fit(&Sample { rows: &complement(rows, &folds[fold]), ..sample }, &job)?;
                    assert_eq!(
                        fitted?.scores(frame, &folds[fold], &job)?,
                        own.scores(frame, &folds[fold], &job)?
                    );
                    Ok(())
                };
                let left = settings
                    .omit_folds(
                        &sample,
                        Parts { folds: &folds, chosen: &Vec::from_iter(0..folds.len()) },
                        &job,
                        &check,
                    )
                    .unwrap();
                assert!(left.len() < folds.len());
                assert!(outlier < 1e8 || left == [0, 1], "an outlier's fold needs units of its own");
            }
        }
    }
}
