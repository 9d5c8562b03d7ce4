//! From distances to probabilities (Raymaekers, Rousseeuw and Hubert, 2022).

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::yeo_johnson::Transform;
use crate::base::numeric::{median, median_and_mad, normal_cdf};
use crate::base::{Job, Result};
use crate::model::Model;

/// Past this many cases, evenly spaced order statistics stand for them.
const MOST_CASES: usize = 100_000;

/// Distances that differ by less than this share are one value, summed in different orders.
const TIED: f64 = 1e-10;
/// The same for distances between coordinates in single precision, on a scale of up to a few hundred steps.
const ROUGHLY_TIED: f64 = 3e-5;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Calibration {
    /// Each class's typical distance, relative to that of all.
    scales: Vec<f64>,
    curve: Curve,
    #[serde(default)]
    is_rough: bool,
}

fn tied(is_rough: bool) -> f64 {
    if is_rough { ROUGHLY_TIED } else { TIED }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Curve {
    Normal {
        median: f64,
        mad: f64,
        transform: Transform,
    },
    /// Each distinct distance, and the share of cases up to it.
    Ranks(Vec<(f64, f64)>),
}

impl Calibration {
    /// From each case's distances from a model's classes, and its given class. `None` if no case has
    /// a distance from its own class.
    pub fn fit(distances: &[f64], model: &Model, given: &[u32], job: &Job) -> Result<Option<Self>> {
        let (classes, is_rough) = (model.classes().len(), model.has_rough_distances());
        let mut own = vec![Vec::new(); classes];
        for (distances, &class) in distances.chunks_exact(classes).zip(given) {
            if let Some(&distance) = distances.get(class as usize).filter(|distance| distance.is_finite()) {
                own[class as usize].push(distance);
            }
        }
        let typical = |distances: &[f64]| {
            median(&mut distances.iter().copied().filter(|&d| d > 0.0).collect::<Vec<_>>())
        };
        let overall = typical(&own.concat());
        let scales: Vec<f64> = own
            .iter()
            .map(|own| Some(typical(own) / overall).filter(|scale| scale.is_normal()).unwrap_or(1.0))
            .collect();
        let mut pooled: Vec<f64> =
            own.iter().zip(&scales).flat_map(|(own, scale)| own.iter().map(move |d| d / scale)).collect();
        pooled.par_sort_unstable_by_key(|distance| distance.abs().to_bits());
        if pooled.len() > MOST_CASES {
            pooled = (0..MOST_CASES).map(|at| pooled[at * (pooled.len() - 1) / (MOST_CASES - 1)]).collect();
        }
        let (tied, pooled) = (tied(is_rough), &pooled[..]);
        let runs = || {
            let mut rest = pooled;
            std::iter::from_fn(move || {
                let first = *rest.first()?;
                rest.split_off(..rest.iter().take_while(|&&next| next - first <= tied * next).count().max(1))
            })
        };
        let (median, mad) = median_and_mad(pooled.iter().copied());
        let standardised: Vec<f64> = pooled.iter().map(|distance| (distance - median) / mad).collect();
        let transform = (mad > tied * median && runs().nth(5).is_some())
            .then(|| Transform::fit(&standardised, job))
            .flatten();
        job.check()?;
        let curve =
            transform.map(|transform| Curve::Normal { median, mad, transform }).unwrap_or_else(|| {
                let mut seen = 0;
                Curve::Ranks(
                    runs()
                        .map(|run| {
                            seen += run.len();
                            (run[0], seen as f64 / pooled.len() as f64)
                        })
                        .collect(),
                )
            });
        Ok((!pooled.is_empty()).then_some(Self { scales, curve, is_rough }))
    }

    /// The calibration on a model's training cases, which the model then keeps.
    pub fn of(model: &Model, job: &Job) -> Result<Option<Arc<Self>>> {
        if model.calibration.get().is_none()
            && let Ok(task) = model.task()
        {
            let distances = model.distances(&model.own_cases(Some(true))?, None, job)?;
            let fitted = Self::fit(&distances, model, &task.labels, job)?;
            fitted.into_iter().for_each(|fitted| fitted.keep_in(model));
        }
        Ok(model.calibration.get().and_then(|kept| kept.clone().downcast().ok()))
    }

    pub fn keep_in(self, model: &Model) {
        model.calibration.get_or_init(|| Arc::new(self));
    }

    pub fn uses_ranks(&self) -> bool {
        matches!(self.curve, Curve::Ranks(_))
    }

    fn farness(&self, scaled: f64) -> f64 {
        match &self.curve {
            _ if scaled.is_nan() => f64::NAN,
            Curve::Normal { median, mad, transform } => normal_cdf(transform.score((scaled - median) / mad)),
            Curve::Ranks(shares) => {
                let up_to = |bound: f64| {
                    shares[..shares.partition_point(|step| step.0 <= bound)].last().map_or(0.0, |step| step.1)
                };
                let margin = 4.0 * tied(self.is_rough);
                up_to((scaled * (1.0 - margin)).next_down()).midpoint(up_to(scaled * (1.0 + margin)))
            }
        }
    }

    /// A case's farness from its given class, and the least from any class.
    pub fn of_case(&self, distances: &[f64], given: u32) -> [f64; 2] {
        let mut scaled = distances.iter().zip(&self.scales).map(|(distance, scale)| distance / scale);
        let least = scaled.clone().fold(f64::NAN, f64::min);
        let (own, overall) = (scaled.nth(given as usize).unwrap_or(f64::NAN), self.farness(least));
        [if own == least { overall } else { self.farness(own) }, overall]
    }
}
