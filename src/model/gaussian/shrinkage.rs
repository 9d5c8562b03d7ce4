//! Shrinking a covariance toward a multiple of the pooled variances, so that units cannot matter.

use nalgebra::DVector;

use super::metric::Metric;
use crate::base::Result;
use crate::base::numeric::{indices_where, squared_distance};
use crate::model::frame::Coding;
use crate::model::interface::Sample;
use crate::model::moments::Moments;
use crate::model::scatter::Scatter;

/// The least shrinkage that `auto` gives when there are no more cases than terms. Ledoit and Wolf's
/// estimate is 0 for two cases, which would leave the covariance singular.
const LEAST_WHEN_SINGULAR: f64 = 0.1;

/// Each term's pooled variance; its between-class variance if that is zero; zero if it is constant.
pub struct Target(Vec<f64>);

impl Target {
    pub fn new(moments: &Moments) -> Self {
        let (within, between) = (moments.variances(), moments.between_factor());
        let variance =
            |term: usize| if within[term] > 0.0 { within[term] } else { between.row(term).norm_squared() };
        Self((0..within.len()).map(variance).collect())
    }

    fn varying(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.0.iter().copied().enumerate().filter(|&(_, variance)| variance > 0.0)
    }

    /// The mean standardised variance, or 1 where there is none.
    fn level(&self, variances: &DVector<f64>) -> f64 {
        let sum: f64 = self.varying().map(|(term, variance)| variances[term] / variance).sum();
        if sum > 0.0 { sum / self.varying().count() as f64 } else { 1.0 }
    }

    /// The metric of a covariance with some degrees of `freedom` that is shrunk by an `amount`, on some of the `candidates`.
    pub fn metric(
        &self,
        mut covariance: Scatter,
        freedom: f64,
        amount: f64,
        candidates: &[usize],
    ) -> Result<Metric> {
        let mut ridge = DVector::zeros(self.0.len());
        if amount > 0.0 {
            let level = self.level(&covariance.diagonal());
            covariance.scale(1.0 - amount);
            self.varying().for_each(|(term, variance)| ridge[term] = amount * level * variance);
        }
        Ok(match Metric::of(covariance, &ridge, candidates)? {
            Metric::Triangular(whitening) if amount == 0.0 => {
                Metric::Triangular(whitening.within_rank(freedom as usize))
            }
            metric => metric,
        })
    }

    /// Ledoit and Wolf's (2004) amount for the standardised residuals of one class, or of all.
    pub fn ledoit_wolf(
        &self,
        covariance: &Scatter,
        moments: &Moments,
        sample: &Sample,
        coding: Coding,
        class: Option<usize>,
    ) -> f64 {
        let (cases, freedom) = class
            .map_or((moments.cases(), moments.freedom()), |k| (moments.counts[k], moments.counts[k] - 1.0));
        let weights = Vec::from_iter(
            self.0.iter().map(|&variance| if variance > 0.0 { variance.sqrt().recip() } else { 0.0 }),
        );
        let squared_norm = |case: &[f64], row: u32| {
            squared_distance(case, moments.means.column(sample.label(row)).as_slice(), &weights)
        };
        let rows = indices_where(sample.rows.iter().copied(), |row| {
            class.is_none_or(|class| sample.label(row) == class)
        });
        let (terms, mut fourth) = (sample.frame.terms(coding), 0.0);
        for rows in rows.chunks(256) {
            terms.with(rows, |matrix, places| {
                places
                    .iter()
                    .zip(rows)
                    .for_each(|(&place, &row)| fourth += squared_norm(matrix.row(place), row).powi(2));
            });
        }
        let scale = |&variance: &f64| if variance > 0.0 { (freedom / cases / variance).sqrt() } else { 0.0 };
        let scales = DVector::from_iterator(self.0.len(), self.0.iter().map(scale));
        let squares = covariance.squared_norm(&scales);
        let trace = covariance.diagonal().component_mul(&scales).dot(&scales);
        let terms = self.varying().count() as f64;
        let (spread, noise) = (squares - trace * trace / terms, (fourth / cases - squares) / cases);
        let amount = if spread > 1e-12 { (noise / spread).clamp(0.0, 1.0) } else { 1.0 };
        amount.max(if freedom < terms { LEAST_WHEN_SINGULAR } else { 1e-6 })
    }
}
