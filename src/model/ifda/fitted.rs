//! A fitted interval Fisher model: its scores, distances and report.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::{CODING, Delta, MOST_CERTIFIED, Settings};
use crate::base::text::{count, list, rounded};
use crate::base::{Job, Remark, Result, Style, Table, row};
use crate::model::frame::Frame;
use crate::model::interface::{Fitted, Names, Plane, Report};
use crate::model::packed;
use crate::model::whitening::{Whitening, add_squared_distances, distance, finish_distances};

#[derive(Clone, Serialize, Deserialize)]
pub struct Direction {
    pub ratio: f64,
    /// J's numerator over n - K: the part of the centres and that of the ranges.
    pub between: [f64; 2],
    /// J's denominator over n - K.
    pub within: f64,
    pub weights: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ifda {
    pub settings: Settings,
    pub delta: f64,
    pub certified: bool,
    pub directions: Vec<Direction>,
    /// Of V = (W_C + δ W_R) / (n - K), whose diagonal's roots are `sd`.
    pub whitening: Whitening,
    pub sd: Vec<f64>,
    /// The mean centres, then the mean ranges; and each class's about them.
    pub origin: Vec<f64>,
    #[serde(with = "packed")]
    pub means: DMatrix<f64>,
    pub counts: Vec<f64>,
}

impl Ifda {
    /// The mean within-class variance along the directions.
    fn tau(&self) -> f64 {
        self.directions.iter().map(|direction| direction.within).sum::<f64>() / self.directions.len() as f64
    }

    pub fn truncated(&self, dims: Option<usize>) -> Self {
        Self {
            directions: self.directions.iter().take(dims.unwrap_or(usize::MAX)).cloned().collect(),
            ..self.clone()
        }
    }

    fn weights(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.directions.len(), self.sd.len(), |direction, variable| {
            self.directions[direction].weights[variable]
        })
    }

    /// Squared Mallows distances from the class means: along the directions, or else after whitening.
    fn squared_distances(&self, projected: bool, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let weights = [self.weights(), self.weights().abs()];
        let maps = if projected { weights.each_ref() } else { [&self.whitening.map; 2] };
        let (terms, size) = (frame.terms(CODING), self.sd.len());
        let centres = [0, 1].map(|side| maps[side] * self.means.rows(side * size, size));
        job.blocks(rows, 256, self.counts.len(), |rows, out| {
            let cases = terms.gather(rows, &self.origin);
            for (side, weight) in [1.0, self.delta].into_iter().enumerate().filter(|side| side.1 > 0.0) {
                let mapped = maps[side] * cases.rows(side * size, size);
                for (class, centre) in centres[side].column_iter().enumerate() {
                    add_squared_distances(&mapped, centre.as_slice(), weight, class, out);
                }
            }
        })
    }
}

impl Fitted for Ifda {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let tau = self.tau();
        let mut scores = self.squared_distances(true, frame, rows, job)?;
        finish_distances(&mut scores, &self.counts, f64::NEG_INFINITY, |_, squared| {
            -squared / (2.0 * tau.max(1e-300))
        });
        Ok(scores)
    }

    fn distances(&self, frame: &Frame, rows: &[u32], _: bool, job: &Job) -> Result<Vec<f64>> {
        let mut distances = self.squared_distances(self.settings.projected, frame, rows, job)?;
        let typical = if self.settings.projected { self.tau() } else { 1.0 };
        finish_distances(&mut distances, &self.counts, f64::NAN, |_, squared| distance(squared, typical));
        Ok(distances)
    }

    fn choices(&self, names: &Names) -> Vec<Remark> {
        const INNER: &str = " (by inner cross-validation)";
        let how = match self.settings.delta {
            Delta::Fixed(_) => "",
            Delta::Micro => " (from the aggregated readings)",
            Delta::Auto => INNER,
        };
        let proof = match self.certified {
            true => "each the certified global optimum".into(),
            false => format!("found by search: past {MOST_CERTIFIED} intervals the optimum is not certified"),
        };
        let (directions, chosen) =
            (count(self.directions.len(), "direction"), if self.settings.auto_dims { INNER } else { "" });
        let mut said = vec![Remark::Note(format!(
            "delta = {}{how}; {directions}{chosen}, {proof}.",
            rounded(self.delta)
        ))];
        let variables = names.schema.names().into_iter().enumerate();
        let aside: Vec<&str> =
            variables.filter(|(at, _)| self.whitening.kept.binary_search(at).is_err()).map(|v| v.1).collect();
        if !aside.is_empty() {
            said.push(Remark::Warning(format!(
                "Set aside as constant within the classes, or collinear: {}.",
                list(&aside)
            )));
        }
        said
    }

    fn report(&self, names: &Names) -> Report {
        let direction =
            |(Direction { ratio, between: [centres, ranges], .. }, number): (&Direction, usize)| {
                row![
                    number,
                    *ratio,
                    self.certified,
                    centres / (centres + ranges),
                    ranges / (centres + ranges)
                ]
            };
        let rows = self.directions.iter().zip(1..).map(direction).collect();
        let directions =
            Table::from_rows("directions", &["direction", "ratio", "certified", "centres", "ranges"], rows);
        let terms = names.schema.terms(CODING);
        let loadings = |name: &str, title: &str, scale: &dyn Fn(usize) -> f64| {
            let table = Table::new(name, self.sd.len()).with("variable", names.schema.names());
            let with = |table: Table, (direction, number): (&Direction, usize)| {
                table.with(
                    &format!("D{number}"),
                    direction.weights.iter().enumerate().map(|(at, weight)| weight * scale(at)),
                )
            };
            self.directions.iter().zip(1..).fold(table, with).styled(Style::Significant, &[]).titled(title)
        };
        let tables = vec![
            directions
                .titled("Between over within, and the shares of the separation due to centres and to ranges"),
            loadings("loadings", "Loadings, in the variables' own units", &|at| terms[at].unit),
            loadings("standardised", "Loadings times each variable's within-class Mallows spread", &|at| {
                self.sd[at]
            }),
        ];
        Report { tables, ..Report::default() }
    }

    fn plane(&self) -> Option<Plane> {
        let total: f64 = self.directions.iter().map(|direction| direction.ratio).sum();
        let shares = self.directions.iter().map(|direction| direction.ratio / total).collect();
        Some(Plane { coding: CODING, weights: self.weights(), origin: self.origin.clone(), shares })
    }
}
