//! Leave-one-out without refitting. A case adds one rank to a scatter matrix, so the distances without it follow from
//! those with it.

use rayon::prelude::*;
use serde::Serialize;

use super::Gaussian;
use super::metric::Metric;
use crate::base::{Job, Remark, Result};
use crate::data::folds::Parts;
use crate::model::frame::Frame;
use crate::model::interface::{Fitted, Names, Report, Sample, VisitAlike};

/// The least share of a scatter that must be left in every direction. With less, subtracting would cost digits.
const LEAST_LEFT: f64 = 1e-3;

/// A model that takes each case that it meets out of one `class` first.
#[derive(Serialize)]
struct Omission<'a> {
    model: &'a Gaussian,
    class: usize,
    /// The degrees of freedom of the class's covariance.
    freedom: f64,
    /// How much further a case is from the mean of the others than from that of all.
    stretch: f64,
    /// For lda, the squared distance of each class's mean from that of this one.
    apart: Vec<f64>,
}

impl<'a> Omission<'a> {
    fn new(model: &'a Gaussian, class: usize) -> Self {
        let Gaussian { settings, moments, pooled, .. } = model;
        let cases = moments.counts[class];
        let (mut freedom, mut apart) = (cases - 1.0, Vec::new());
        if !settings.quadratic {
            let mut shifts = moments.means.clone();
            shifts.column_iter_mut().for_each(|mut mean| mean -= moments.means.column(class));
            apart.extend(pooled.images(shifts).column_iter().map(|image| image.norm_squared()));
            freedom = moments.freedom();
        }
        Self { model, class, freedom, stretch: cases / (cases - 1.0), apart }
    }

    /// The share of the scatter that is left along a case with these `squared` distances.
    fn left(&self, squared: &[f64]) -> f64 {
        1.0 - self.stretch / self.freedom * squared[self.class]
    }

    /// Takes a case out of its `squared` distances.
    fn omit(&self, squared: &mut [f64]) {
        let (own, left, kept) = (squared[self.class], self.left(squared), 1.0 - self.freedom.recip());
        for (squared, apart) in squared.iter_mut().zip(&self.apart) {
            let along = (own + *squared - apart) / 2.0;
            *squared = kept * (*squared + self.stretch / self.freedom * along * along / left);
        }
        squared[self.class] = kept * self.stretch.powi(2) * own / left;
    }
}

impl Fitted for Omission<'_> {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let Gaussian { settings, moments, pooled, .. } = self.model;
        let growth = -(pooled.kept().len() as f64) * (-self.freedom.recip()).ln_1p();
        let mut squared = self.model.squared_distances(frame, rows, job)?;
        for squared in squared.chunks_exact_mut(moments.counts.len()) {
            // Under lda the determinant changes alike for all classes.
            let change = if settings.quadratic { growth + self.left(squared).ln() } else { 0.0 };
            self.omit(squared);
            squared[self.class] += change;
        }
        Ok(self.model.scores_from(squared))
    }

    fn distances(&self, frame: &Frame, rows: &[u32], _: bool, job: &Job) -> Result<Vec<f64>> {
        let mut squared = self.model.squared_distances(frame, rows, job)?;
        squared.chunks_exact_mut(self.model.moments.counts.len()).for_each(|squared| self.omit(squared));
        Ok(self.model.distances_from(squared))
    }

    fn choices(&self, names: &Names) -> Vec<Remark> {
        self.model.choices(names)
    }

    fn report(&self, names: &Names) -> Report {
        self.model.report(names)
    }
}

impl Gaussian {
    /// [`crate::model::interface::Learner::omit_cases`], for the ordinary estimates from the `sample`.
    pub(super) fn omit_cases(
        &self,
        sample: &Sample,
        parts: Parts,
        job: &Job,
        visit: &VisitAlike,
    ) -> Result<Vec<usize>> {
        let Parts { folds, chosen } = parts;
        let (mut by_class, mut empty) = (vec![Vec::new(); sample.classes.len()], Vec::new());
        for &fold in chosen {
            folds[fold].first().map_or(&mut empty, |&row| &mut by_class[sample.label(row)]).push(fold);
        }
        visit(&empty, self)?;
        // With more than this left, the same terms are set aside.
        let metrics = self.classes.iter().flatten().chain([&self.pooled]);
        let least = metrics.map(Metric::closest_call).fold(LEAST_LEFT, f64::max);
        let of_class = |(class, mut easy): (usize, Vec<usize>)| {
            let (omission, rows) =
                (Omission::new(self, class), Vec::from_iter(easy.iter().map(|&fold| folds[fold][0])));
            let squared = self.squared_distances(sample.frame, &rows, job)?;
            let mut lefts = squared.chunks(sample.classes.len()).map(|squared| omission.left(squared));
            let is_hard = |_: &mut usize| {
                !lefts.next().is_some_and(|left| left > least && self.moments.counts[class] > 1.0)
            };
            let hard = Vec::from_iter(easy.extract_if(.., is_hard));
            visit(&easy, &omission).map(|()| hard)
        };
        let classes = by_class.into_par_iter().enumerate().filter(|(_, folds)| !folds.is_empty());
        let mut hard = classes.map(of_class).collect::<Result<Vec<_>>>()?.concat();
        hard.sort_unstable();
        Ok(hard)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::RngExt;

    use super::*;
    use crate::data::folds::complement;
    use crate::data::{Column, Dataset};
    use crate::model::frame::Coding;
    use crate::model::gaussian::{LDA, Settings};
    use crate::model::interface::Learner;

    /// With a constant, a collinear term, a class without cases, an outlier, and for lda a class of one.
    #[test]
    fn a_case_gets_what_a_model_fitted_without_it_gives() {
        let job = Job::default();
        let mut random = job.random("test", 0);
        for (quadratic, cases, width, hard) in
            [(false, 40, 5, &[0, 7][..]), (true, 45, 5, &[7]), (false, 90, 70, &[0, 7])]
        {
            let mut x = Vec::from_fn(width, |_| Vec::from_fn(cases, |_| random.random::<f64>()));
            (x[0][7], x[1]) = (1e5, vec![2.5; cases]);
            x[4] = Vec::from_fn(cases, |case| x[2][case] - x[3][case]);
            let columns = x.into_iter().enumerate().map(|(at, x)| Column::numeric(format!("x{at}"), x));
            let data = Arc::new(Dataset::new("test", columns.collect()).unwrap());
            let frame = &Frame::of(&data, &Vec::from_iter(data.columns()), &LDA).unwrap();
            let labels =
                &Vec::from_fn(cases, |case| if case == 0 && !quadratic { 4 } else { case as u32 % 3 });
            let rows = &Vec::from_iter(0..cases as u32);
            let sample = Sample { frame, labels, classes: &[const { String::new() }; 5], rows };
            let settings = Settings {
                quadratic,
                shrink: Some(0.0),
                robust: false,
                coding: Coding::Bounds,
                is_fold: false,
            };
            let results = |model: &dyn Fitted, row: u32| -> Result<Vec<f64>> {
                let scores = model.scores(frame, &[row], &job)?;
                let odds = scores.iter().map(|score| score - scores[0]);
                Ok(odds.chain(model.distances(frame, &[row], false, &job)?).collect())
            };
            let check = |alike: &[usize], omission: &dyn Fitted| {
                for row in alike.iter().map(|&fold| fold as u32) {
                    let own = settings.fit(&Sample { rows: &complement(rows, &[row]), ..sample }, &job)?;
                    for (a, b) in results(omission, row)?.into_iter().zip(results(&*own, row)?) {
                        assert!(
                            (a - b).abs() < 1e-8 * (1.0 + b.abs()) || a.total_cmp(&b).is_eq(),
                            "{a} and {b}"
                        );
                    }
                }
                Ok(())
            };
            let folds = Vec::from_iter(rows.iter().map(|&row| vec![row]));
            assert_eq!(
                settings
                    .omit_cases(
                        &sample,
                        Parts { folds: &folds, chosen: &Vec::from_iter(0..cases) },
                        &job,
                        &check
                    )
                    .unwrap(),
                hard
            );
        }
    }
}
