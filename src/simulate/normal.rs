//! Numbers and intervals that come from independent normal variables with equally distant class means.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::{Generator, Law, classes_in_n, dimension};
use crate::base::numeric::normal_cdf;
use crate::base::{Job, Kind, Opt, Options, Random, Result, ensure};
use crate::data::{Column, Intervals, Values};

const SEP: Opt =
    Opt::new("sep", Kind::Number(0.0, 100.0), "the distance between class means, in standard deviations")
        .default("2");

pub const GAUSSIAN: Generator = Generator {
    name: "gaussian",
    summary: "Independent normal variables, with class means `sep` apart",
    options: &[SEP],
    law: |options, _, _| Ok(Law::Normal(Normal::new(options, 1.0, None))),
};

pub const INTERVAL: Generator = Generator {
    name: "interval",
    summary: "Intervals with normal centres and log-normal ranges",
    options: &[SEP, Opt::choice("differ", &["both", "centres", "ranges"], "what the classes differ in")],
    law: |options, _, _| {
        let (centres, ranges) = match options.text("differ") {
            Some("centres") => (1.0, 0.0),
            Some("ranges") => (0.0, 1.0),
            _ => (0.5f64.sqrt(), 0.5f64.sqrt()),
        };
        Ok(Law::Normal(Normal::new(options, centres, Some(ranges))))
    },
};

/// A range is `TYPICAL_RANGE` exp(`RANGE_SD` z). Under the Mallows distance for uniform microdata,
/// ranges then vary about as much as centres do.
const TYPICAL_RANGE: f64 = 16.0;
const RANGE_SD: f64 = 0.25;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Normal {
    /// Each class's mean, of which the centres get one share and the log ranges another.
    means: Vec<Vec<f64>>,
    centres: f64,
    ranges: Option<f64>,
    sep: f64,
}

/// The corners of a regular simplex of side 1 if there is room for one, else points of the unit grid.
fn corners(classes: usize, variables: usize) -> Vec<Vec<f64>> {
    let side = (classes as f64).powf(1.0 / variables as f64).ceil() as usize;
    let coordinate = |class: usize, axis: usize| {
        let height = ((axis + 2) as f64 / (2 * axis + 2) as f64).sqrt();
        match class.cmp(&(axis + 1)) {
            _ if classes > variables + 1 => (class / side.saturating_pow(axis as u32) % side) as f64,
            std::cmp::Ordering::Less => 0.0,
            std::cmp::Ordering::Equal => height,
            std::cmp::Ordering::Greater => height / (axis + 2) as f64,
        }
    };
    (0..classes).map(|class| (0..variables).map(|axis| coordinate(class, axis)).collect()).collect()
}

impl Normal {
    fn new(options: &Options, centres: f64, ranges: Option<f64>) -> Self {
        let sep = options.number("sep");
        let mut means = corners(dimension(options, "K", classes_in_n(options)), options.count("P"));
        means.iter_mut().flatten().for_each(|mean| *mean *= sep);
        Self { means, centres, ranges, sep }
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.means.len(), self.means.first().map_or(0, Vec::len))
    }

    pub fn draw(&self, labels: &[u32], random: &mut Random, job: &Job) -> Result<Vec<Values>> {
        let mut column = |axis: usize| {
            job.check()?;
            let mut latent = |share: f64| -> Vec<f64> {
                let draw = |&class: &u32| {
                    share * self.means[class as usize][axis] + random.sample::<f64, _>(StandardNormal)
                };
                labels.iter().map(draw).collect()
            };
            let centres = latent(self.centres);
            let Some(ranges) = self.ranges.map(latent) else { return Ok(Values::Numeric(centres)) };
            let halves = ranges.iter().map(|z| TYPICAL_RANGE * (RANGE_SD * z).exp() / 2.0);
            let (lower, upper) =
                centres.iter().zip(halves).map(|(centre, half)| (centre - half, centre + half)).unzip();
            Ok(Values::Interval(Intervals { lower, upper, latent: None }))
        };
        (0..self.shape().1).map(&mut column).collect()
    }

    pub fn log_densities(&self, columns: &[&Column], rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let kind = if self.ranges.is_some() { "interval" } else { "numeric" };
        for Column { name, values } in columns {
            ensure!(values.type_name() == kind && values.missing() == 0,
                "`{name}` must be {kind} and complete for the true rule"; "use the data as `sim` drew it");
        }
        let bounds: Vec<_> = columns.iter().filter_map(|column| column.values.bounds()).collect();
        job.blocks(rows, 1024, self.means.len(), |rows, out| {
            for (&row, out) in rows.iter().zip(out.chunks_mut(self.means.len())) {
                // The shares are a unit vector, so this projection holds all that tells the classes apart.
                let latent = |(lower, upper): &(&[f64], &[f64])| {
                    let (lower, upper) = (lower[row as usize], upper[row as usize]);
                    let of_range = self
                        .ranges
                        .map_or(0.0, |share| share * ((upper - lower) / TYPICAL_RANGE).ln() / RANGE_SD);
                    self.centres * lower.midpoint(upper) + of_range
                };
                let z: Vec<f64> = bounds.iter().map(latent).collect();
                for (out, mean) in out.iter_mut().zip(&self.means) {
                    *out = mean.iter().zip(&z).map(|(mean, z)| mean * (z - mean / 2.0)).sum();
                }
            }
        })
    }

    /// For means on a simplex, Σ_k π_k ∫ φ(z) Π_j Φ(z + d + ln(π_k / π_j) / d) dz with d = sep / √2.
    pub fn bayes_agreement(&self, shares: &[f64]) -> Option<f64> {
        const STEP: f64 = 0.1;
        let (classes, variables) = self.shape();
        if self.sep == 0.0 {
            return shares.iter().copied().reduce(f64::max);
        }
        let d = self.sep / 2f64.sqrt();
        let correct = |k: usize| {
            let beats_all = |z: f64| -> f64 {
                (0..classes)
                    .filter(|&j| j != k)
                    .map(|j| normal_cdf(z + d + (shares[k] / shares[j]).ln() / d))
                    .product()
            };
            let density = |z: f64| (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
            (-85..=85).map(|at| f64::from(at) * STEP).map(|z| STEP * density(z) * beats_all(z)).sum::<f64>()
        };
        (classes <= variables + 1 && classes <= 100)
            .then(|| (0..classes).map(|k| shares[k] * correct(k)).sum())
    }
}
