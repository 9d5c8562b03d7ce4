//! A small fold needs no members of its own. It takes those of the whole sample without its cases, in the units that the
//! other cases give.

use foldhash::{HashMap, HashSet};

use super::{Metric, Nearby};
use crate::base::numeric::extent;
use crate::model::interface::Sample;
use crate::model::knn::Space;

/// How far leaving out a fold may shrink a variance. Within that, subtracting its sums costs no digits.
const LEAST_SHARE: f64 = 0.5;

/// Such a fold takes few members from a class that has only a sample of them.
pub fn is_small(fold: &[u32], sample: &Sample) -> bool {
    fold.len() <= (sample.rows.len() / 50).min(200)
}

#[derive(Default)]
pub struct Omission {
    /// For each class, the places of the members that are left out.
    pub places: Vec<Vec<usize>>,
    /// For Euclidean distances, what each squared difference is multiplied by.
    pub weights: Vec<f32>,
}

/// The model of a whole sample, made ready to leave folds out.
pub struct Whole<'a> {
    model: &'a Nearby,
    sample: &'a Sample<'a>,
    /// Each member's place in its class, by its row.
    places: HashMap<u32, usize>,
    /// For Euclidean distances, the terms about their means.
    space: Option<Space>,
    /// For Gower's distances, a row at each end of each number's range.
    ends: HashSet<u32>,
}

impl<'a> Whole<'a> {
    pub fn new(model: &'a Nearby, sample: &'a Sample) -> Self {
        let places = model.classes.iter().flat_map(|tiles| tiles.rows.iter().copied().zip(0..)).collect();
        let ends = |values: &'a [f64]| {
            let ends = <[_; 2]>::from(extent(sample.rows.iter().map(|&row| values[row as usize])));
            ends.map(|end| sample.rows.iter().copied().find(|&row| values[row as usize] == end))
        };
        let space =
            matches!(*model.metric, Metric::Euclidean(_)).then(|| Space::of(sample.frame, sample.rows, true));
        let ends =
            sample.frame.numbers().into_iter().filter(|_| space.is_none()).flat_map(ends).flatten().collect();
        Self { model, sample, places, space, ends }
    }

    /// The model without some of the sample's `rows`; `None` if that needs a fit of its own.
    pub fn without(&self, rows: &[u32]) -> Option<Nearby> {
        let Nearby { metric, classes, .. } = self.model;
        let weights = match &self.space {
            Some(space) => self.weights(space, rows)?,
            None => rows.iter().all(|row| !self.ends.contains(row)).then(Vec::new)?,
        };
        let mut places = vec![Vec::new(); classes.len()];
        rows.iter().for_each(|row| places[self.sample.label(*row)].extend(self.places.get(row)));
        Some(Nearby {
            metric: metric.clone(),
            classes: classes.clone(),
            omission: Omission { places, weights },
        })
    }

    /// One over each coordinate's variance without some `rows`. Over all, the mean is 0 and the variance 1.
    fn weights(&self, space: &Space, rows: &[u32]) -> Option<Vec<f32>> {
        let (coordinates, width) =
            (space.expand(&space.coordinates(self.sample.frame, rows)), space.scaling.means.len());
        let (all, left) = (self.sample.rows.len() as f64, (self.sample.rows.len() - rows.len()) as f64);
        let weight = |axis: usize| {
            let values = || coordinates.iter().skip(axis).step_by(width).copied();
            let variance =
                (all - values().map(|x| x * x).sum::<f64>()) / left - (values().sum::<f64>() / left).powi(2);
            (variance > LEAST_SHARE).then(|| variance.recip() as f32)
        };
        (0..width).map(weight).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use rand::RngExt;

    use super::super::{Euclidean, GOWER};
    use super::*;
    use crate::base::{Job, Result};
    use crate::data::folds::{Parts, complement};
    use crate::data::{Column, Dataset};
    use crate::model::frame::Frame;
    use crate::model::interface::{Fitted, Learner};

    /// With a far code, a constant, ties at the ends, a level of one case, and a class of one.
    #[test]
    fn a_fold_gets_the_distances_that_its_own_fit_gives() {
        let (job, cases) = (Job::default(), 300);
        let mut random = job.random("test", 0);
        let level = |row: usize| if row == 7 { "rare" } else { ["a", "b", "c"][row % 3] };
        let columns = vec![
            Column::numeric("x", Vec::from_fn(cases, |_| random.random::<f64>().powi(8))),
            Column::numeric("far", Vec::from_fn(cases, |row| if row == 9 { 1e9 } else { random.random() })),
            Column::numeric("steps", Vec::from_fn(cases, |row| (row % 5) as f64)),
            Column::numeric("constant", vec![2.0; cases]),
            Column::categorical("level", (0..cases).map(level)),
        ];
        let data = Arc::new(Dataset::new("test", columns).unwrap());
        let frame = &Frame::of(&data, &Vec::from_iter(data.columns()), &GOWER).unwrap();
        let labels = &Vec::from_fn(cases, |row| if row == 50 { 2 } else { random.random_range(0..2) });
        let rows = &Vec::from_iter(0..cases as u32);
        let sample = Sample { frame, labels, classes: &[const { String::new() }; 3], rows };
        for (learner, size) in [(true, 1), (true, 6), (false, 1), (false, 6)] {
            let (learner, folds) = (Euclidean(learner), Vec::from_iter(rows.chunks(size).map(Vec::from)));
            let visited = AtomicUsize::new(0);
            let check = |fold: usize, fitted: Result<Box<dyn Fitted>>| {
                let own = learner.fit(&Sample { rows: &complement(rows, &folds[fold]), ..sample }, &job)?;
                let [found, expected] =
                    [fitted?, own].map(|fit| fit.distances(frame, &folds[fold], false, &job));
                for (a, b) in found?.into_iter().zip(expected?) {
                    assert!((a - b).abs() < 1e-5 * (1.0 + b) || (a.is_nan() && b.is_nan()), "{a} and {b}");
                }
                visited.fetch_add(1, Relaxed);
                Ok(())
            };
            let parts = Parts { folds: &folds, chosen: &Vec::from_iter(0..folds.len()) };
            learner.fit_folds(&sample, parts, &job, &check).unwrap();
            assert_eq!(visited.into_inner(), folds.len());
            let model = learner.model(&sample, &job).unwrap();
            let whole = Whole::new(&model, &sample);
            assert!((1..10).contains(&folds.iter().filter(|fold| whole.without(fold).is_none()).count()));
        }
    }
}
