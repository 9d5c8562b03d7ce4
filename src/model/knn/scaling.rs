//! The units in which Euclidean distances are measured.

use serde::{Deserialize, Serialize};

use crate::base::{Result, limits};
use crate::model::frame::{Coding, Frame};
use crate::model::interface::Sample;

/// A shift and a factor for each term, with an indicator for every level.
#[derive(Serialize, Deserialize)]
pub struct Scaling {
    pub means: Vec<f64>,
    pub factors: Vec<f64>,
}

impl Scaling {
    /// Whether the sample's terms are within the limit on cells.
    pub fn check(sample: &Sample) -> Result<()> {
        limits::CELLS
            .check(sample.frame.schema.terms(Coding::AllLevels).len() as f64 * sample.labels.len() as f64)
    }

    /// To unit variance, or else to the data's own units. A constant term gets no weight.
    /// With it come the terms of `rows`, not yet scaled.
    pub fn of(frame: &Frame, rows: &[u32], standardise: bool) -> (Self, Vec<f64>) {
        let (terms, cells) = (frame.schema.terms(Coding::AllLevels), frame.terms_of(Coding::AllLevels, rows));
        let first = &cells[..terms.len()];
        let means: Vec<f64> =
            mean_about(&cells, first, |shift| shift).zip(first).map(|(shift, first)| first + shift).collect();
        let least_unit = terms.iter().map(|term| term.unit).fold(f64::INFINITY, f64::min);
        let factor = |(variance, unit): (f64, f64)| match variance > 0.0 {
            true if standardise => 1.0 / variance.sqrt(),
            true => least_unit / unit,
            false => 0.0,
        };
        let factors = mean_about(&cells, &means, |shift| shift * shift)
            .zip(terms.iter().map(|term| term.unit))
            .map(factor)
            .collect();
        (Self { means, factors }, cells)
    }

    /// The scaled terms of each row, one row after the other.
    pub fn apply(&self, frame: &Frame, rows: &[u32]) -> Vec<f64> {
        self.scaled(frame.terms_of(Coding::AllLevels, rows))
    }

    pub fn scaled(&self, mut cells: Vec<f64>) -> Vec<f64> {
        for row in cells.chunks_mut(self.means.len().max(1)) {
            for (x, (mean, factor)) in row.iter_mut().zip(self.means.iter().zip(&self.factors)) {
                *x = ((*x - mean) * factor).clamp(-1e150, 1e150);
            }
        }
        cells
    }
}

/// For each term, the mean of `f` of its differences from `origin`.
fn mean_about(cells: &[f64], origin: &[f64], f: impl Fn(f64) -> f64) -> impl Iterator<Item = f64> {
    let (rows, mut sums) = (cells.chunks(origin.len().max(1)), vec![0.0; origin.len()]);
    for row in rows.clone() {
        sums.iter_mut().zip(row.iter().zip(origin)).for_each(|(sum, (x, origin))| *sum += f(x - origin));
    }
    sums.into_iter().map(move |sum| sum / rows.len() as f64)
}
