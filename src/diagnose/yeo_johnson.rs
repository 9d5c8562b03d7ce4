//! A robust Yeo-Johnson transformation to central normality (Raymaekers and Rousseeuw, 2021).

use std::ops::Range;

use argmin::core::{CostFunction, Executor, State};
use argmin::solver::brent::BrentOpt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::base::Job;
use crate::base::numeric::{MAD_FACTOR, mean_and_sd, normal_quantile};

/// The 99.5% point of the normal distribution: points beyond it are left out of the fit.
const KEEP_WITHIN: f64 = 2.575_829_303_548_901;
const TOLERANCE: f64 = 1.0 / 8192.0;
const CHUNK: usize = 4096;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Transform {
    lambda: f64,
    mean: f64,
    sd: f64,
}

/// sign(x) ln(1 + |x|), from which the transform follows with one exponential.
fn signed_log(x: f64) -> f64 {
    x.abs().ln_1p().copysign(x)
}

/// The power that applies on a value's side of 0, with that side's sign.
fn power(log: f64, lambda: f64) -> f64 {
    if log < 0.0 { lambda - 2.0 } else { lambda }
}

fn of_log(log: f64, lambda: f64) -> f64 {
    let power = power(log, lambda);
    if power.abs() < 1e-8 { log } else { ((power * log).exp() - 1.0) / power }
}

fn inverse(y: f64, lambda: f64) -> f64 {
    let power = power(y, lambda);
    let log = if power.abs() < 1e-8 { y } else { (power * y).ln_1p() / power };
    log.abs().exp_m1().copysign(log)
}

/// Σ term(i), in an order that does not depend on the threads.
fn sum(places: Range<usize>, term: impl Fn(usize) -> f64 + Sync) -> f64 {
    let part = |start: usize| (start..places.end.min(start + CHUNK)).map(&term).sum::<f64>();
    if places.len() <= CHUNK {
        return part(places.start);
    }
    places.clone().into_par_iter().step_by(CHUNK).map(part).collect::<Vec<_>>().iter().sum()
}

/// The median of |y - centre|. The values nearest to the centre are a window of the sorted ones.
fn median_distance(sorted: &[f64], centre: f64) -> f64 {
    let nth = |rank: usize| {
        let (mut low, mut high) = (0, sorted.len() - rank - 1);
        while low < high {
            let middle = low.midpoint(high);
            if centre - sorted[middle] > sorted[middle + rank + 1] - centre {
                low = middle + 1
            } else {
                high = middle
            }
        }
        (centre - sorted[low]).max(sorted[low + rank] - centre)
    };
    nth((sorted.len() - 1) / 2).midpoint(nth(sorted.len() / 2))
}

/// The one-step Huber location and scale of sorted values.
fn huber(y: &[f64]) -> (f64, f64) {
    let (all, median) = (0..y.len(), y[(y.len() - 1) / 2].midpoint(y[y.len() / 2]));
    let reach = 1.5 * MAD_FACTOR * median_distance(y, median);
    let weights = sum(all.clone(), |at| (reach / (y[at] - median).abs()).min(1.0));
    let location =
        median + sum(all.clone(), |at| (y[at] - median).clamp(-reach.abs(), reach.abs())) / weights;
    let scale = MAD_FACTOR * median_distance(y, location);
    let squares = sum(all, |at| (y[at] - location).powi(2).min(2.25 * scale * scale));
    (location, (squares / y.len() as f64 / 0.778_465_5).sqrt())
}

/// The sorted values whose Huber scores are ordinary.
fn kept(y: &[f64]) -> Range<usize> {
    let (location, scale) = huber(y);
    y.partition_point(|y| (y - location) / scale < -KEEP_WITHIN)
        ..y.partition_point(|y| (y - location) / scale <= KEEP_WITHIN)
}

/// Brent's minimum within the bounds, with the stopping rule of R's `optimize`.
fn minimise(cost: impl Fn(f64) -> f64, [low, high]: [f64; 2], job: &Job) -> Option<f64> {
    struct Problem<'a, F>(F, &'a Job);
    impl<F: Fn(f64) -> f64> CostFunction for Problem<'_, F> {
        type Param = f64;
        type Output = f64;
        fn cost(&self, lambda: &f64) -> Result<f64, argmin::core::Error> {
            self.1.check()?;
            Ok(Some((self.0)(*lambda)).filter(|cost| cost.is_finite()).unwrap_or(1e100))
        }
    }
    let solver = BrentOpt::new(low, high).set_tolerance(f64::EPSILON.sqrt(), TOLERANCE / 3.0);
    let found = Executor::new(Problem(cost, job), solver)
        .configure(|state| state.max_iters(200))
        .ctrlc(false)
        .run()
        .ok()?;
    found.state().get_param().copied()
}

struct Sample<'a> {
    x: &'a [f64],
    logs: Vec<f64>,
}

impl Sample<'_> {
    fn map(&self, places: Range<usize>, value: impl Fn(usize) -> f64 + Sync + Send) -> Vec<f64> {
        places.into_par_iter().with_min_len(CHUNK).map(value).collect()
    }

    fn transformed(&self, places: Range<usize>, lambda: f64) -> Vec<f64> {
        self.map(places, |at| of_log(self.logs[at], lambda))
    }

    /// The transform, continued by its tangent beyond a corner so that it cannot pull outliers in.
    fn rectified(&self, lambda: f64) -> Vec<f64> {
        let (x, quarter) = (self.x, self.x.len().div_ceil(4));
        let height =
            1.5 * of_log(self.logs[if lambda < 1.0 { x.len() - quarter } else { quarter - 1 }], lambda);
        let height = match lambda {
            ..0.0 => height.min(-1.0 / lambda - 1e-5),
            ..=2.0 => height,
            _ => height.max(1.0 / (2.0 - lambda) + 1e-5),
        };
        let corner = inverse(height, lambda).max(x[0]).min(x[x.len() - 1]);
        let (height, slope) =
            (of_log(signed_log(corner), lambda), ((lambda - 1.0) * signed_log(corner)).exp());
        let is_beyond = |x: f64| if lambda < 1.0 { x > corner } else { x < corner };
        self.map(0..x.len(), |at| {
            if is_beyond(x[at]) { height + slope * (x[at] - corner) } else { of_log(self.logs[at], lambda) }
        })
    }

    fn fit(&self, quantiles: &[f64], bounds: [f64; 2], job: &Job) -> Option<Transform> {
        let all = 0..self.x.len();
        let misfit = |lambda: f64| {
            let y = self.rectified(lambda);
            let (location, scale) = huber(&y);
            sum(all.clone(), |at| {
                1.0 - (1.0 - (((y[at] - location) / scale - quantiles[at]) / 0.5).powi(2).min(1.0)).powi(3)
            }) / y.len() as f64
        };
        let mut lambda = minimise(misfit, bounds, job)?;
        let mut keep = kept(&self.rectified(lambda));
        for _ in 0..2 {
            let (cases, jacobian) = (keep.len() as f64, sum(keep.clone(), |at| self.logs[at]));
            let deviance = |lambda: f64| {
                let y = self.transformed(keep.clone(), lambda);
                let mean = sum(0..y.len(), |at| y[at]) / cases;
                cases / 2.0 * (sum(0..y.len(), |at| (y[at] - mean).powi(2)) / cases).ln()
                    - (lambda - 1.0) * jacobian
            };
            lambda = minimise(deviance, bounds, job)?;
            keep = kept(&self.transformed(all.clone(), lambda));
        }
        let (mean, sd) = mean_and_sd(&self.transformed(keep, lambda));
        (sd > 0.0 && sd.is_finite()).then_some(Transform { lambda, mean, sd })
    }
}

impl Transform {
    /// Fits sorted, standardised values; `None` if they admit no fit or the job was cancelled.
    pub fn fit(x: &[f64], job: &Job) -> Option<Self> {
        let mut sample = Sample { x, logs: Vec::new() };
        sample.logs = sample.map(0..x.len(), |at| signed_log(x[at]));
        let quantiles = sample
            .map(0..x.len(), |at| normal_quantile((at as f64 + 2.0 / 3.0) / (x.len() as f64 + 1.0 / 3.0)));
        let mut bounds = [-4.0, 6.0];
        let mut found = sample.fit(&quantiles, bounds, job)?;
        for _ in 0..3 {
            let margin = 0.05 * (bounds[1] - bounds[0]);
            let Some(near) = bounds.iter_mut().find(|bound| (found.lambda - **bound).abs() < margin) else {
                break;
            };
            *near = 1.0 + 2.0 * (*near - 1.0);
            found = sample.fit(&quantiles, bounds, job)?;
        }
        Some(found)
    }

    /// The standard normal score of a standardised value.
    pub fn score(&self, x: f64) -> f64 {
        (of_log(signed_log(x), self.lambda) - self.mean) / self.sd
    }
}
