//! Whitening, and the distances that it gives.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::packed;
use super::scatter::{Scatter, products};
use crate::base::{Result, limits};

/// How many terms are taken one by one. Between such blocks, the work is matrix products.
const BLOCK: usize = 64;

/// A linear map under which a covariance matrix becomes the identity.
#[derive(Clone, Serialize, Deserialize)]
pub struct Whitening {
    /// The terms that are neither constant nor, within rounding, combinations of earlier ones.
    pub kept: Vec<usize>,
    /// A row for each kept term and a column for every term.
    #[serde(with = "packed")]
    pub map: DMatrix<f64>,
    pub log_determinant: f64,
    /// The same terms would be kept if the share that each has to itself were multiplied or divided by any more than this.
    #[serde(skip)]
    pub closest_call: f64,
}

impl Whitening {
    /// The share of its variance that a term must have to itself (the square of MASS's tolerance).
    pub const TOLERANCE: f64 = 1e-8;

    /// Inverts the Cholesky factor of the ascending `candidates`, and skips those that depend on earlier ones.
    /// The map takes the covariance's memory.
    pub fn of(covariance: DMatrix<f64>, candidates: impl Iterator<Item = usize>) -> Self {
        let sd: Vec<f64> = covariance.diagonal().iter().map(|variance| variance.sqrt()).collect();
        if sd.len() <= BLOCK {
            return Self::term_by_term(&covariance, &sd, candidates);
        }
        // Each band is a block's rows of the map, as far as its last term.
        let (mut candidates, mut bands) = (candidates.peekable(), Vec::<DMatrix<f64>>::new());
        let (mut kept, mut log_determinant, mut closest_call) = (Vec::new(), 0.0, 0.0);
        for (start, sd) in (0..).step_by(BLOCK).zip(sd.chunks(BLOCK)) {
            let (size, end) = (sd.len(), start + sd.len());
            // The block's covariances with what is whitened so far, and what each band explains.
            let explain = |band: &DMatrix<f64>| {
                let images = band * covariance.view((0, start), (band.ncols(), size));
                let across = images.transpose();
                (&across * images, across)
            };
            let (explained, across): (Vec<_>, Vec<_>) = bands.par_iter().map(explain).unzip();
            let whole = covariance.view((start, start), (size, size)).into_owned();
            let residual = explained.iter().fold(whole, |rest, part| rest - part);
            let terms = std::iter::from_fn(|| candidates.next_if(|&term| term < end));
            let own = Self::term_by_term(&residual, sd, terms.map(|term| term - start));
            closest_call = own.closest_call.max(closest_call);
            if own.kept.is_empty() {
                continue;
            }
            let mut band = DMatrix::zeros(own.kept.len(), end);
            let blocks = band.as_mut_slice().par_chunks_mut(BLOCK * own.kept.len()).take(start / BLOCK);
            blocks.enumerate().for_each(|(block, out)| {
                let mut slopes = DMatrix::zeros(size, BLOCK);
                for (across, band) in
                    across.iter().zip(&bands).filter(|(_, band)| band.ncols() > block * BLOCK)
                {
                    slopes.gemm(-1.0, across, &band.columns(block * BLOCK, BLOCK), 1.0);
                }
                out.copy_from_slice((&own.map * slopes).as_slice());
            });
            band.columns_mut(start, size).copy_from(&own.map);
            bands.push(band);
            kept.extend(own.kept.iter().map(|term| start + term));
            log_determinant += own.log_determinant;
        }
        let mut cells = Vec::from(covariance.data);
        cells.clear();
        cells.resize(kept.len() * sd.len(), 0.0);
        cells.shrink_to_fit();
        let (mut map, mut row) = (DMatrix::from_vec(kept.len(), sd.len(), cells), 0);
        for band in bands {
            map.view_mut((row, 0), band.shape()).copy_from(&band);
            row += band.nrows();
        }
        Self { kept, map, log_determinant, closest_call }
    }

    /// The same for F F' plus a `ridge`, from more and more of the `candidates`. Without a ridge, no more are kept than
    /// F has columns.
    pub fn of_root(root: &DMatrix<f64>, ridge: &DVector<f64>, mut candidates: &[usize]) -> Result<Self> {
        let most = if ridge.max() > 0.0 { candidates.len() } else { root.ncols().min(candidates.len()) };
        limits::TERMS.check(most as f64)?;
        let mut terms = Vec::new();
        loop {
            terms.extend(candidates.split_off(..candidates.len().min(most + 1)).unwrap_or_default());
            let mut covariance = products(&root.select_rows(&terms).transpose());
            covariance.set_diagonal(&(covariance.diagonal() + ridge.select_rows(&terms)));
            let found = Self::of(covariance, 0..terms.len());
            let kept = Vec::from_iter(found.kept.iter().map(|&at| terms[at]));
            if kept.len() >= most || candidates.is_empty() {
                let mut map = DMatrix::zeros(kept.len(), root.nrows());
                terms
                    .iter()
                    .zip(found.map.column_iter())
                    .for_each(|(&term, column)| map.set_column(term, &column));
                return Ok(Self { kept, map, ..found });
            }
            terms = kept;
        }
    }

    /// Of all the terms of a covariance in either form.
    pub fn of_scatter(covariance: Scatter) -> Result<Self> {
        match covariance {
            Scatter::Full(matrix) => {
                let terms = matrix.nrows();
                Ok(Self::of(matrix, 0..terms))
            }
            Scatter::Root { root } => {
                Self::of_root(&root, &DVector::zeros(root.nrows()), &Vec::from_iter(0..root.nrows()))
            }
        }
    }

    /// Without the terms past a known `rank`, which only rounding can have made seem independent.
    pub fn within_rank(mut self, rank: usize) -> Self {
        if self.kept.len() > rank {
            let diagonal = self.kept.drain(rank..).zip(rank..).map(|(term, row)| self.map[(row, term)]);
            self.log_determinant += 2.0 * diagonal.map(f64::ln).sum::<f64>();
            self.map = self.map.resize_vertically(rank, 0.0);
        }
        self
    }

    /// For what is left of a covariance in which the terms had the standard deviations `sd`.
    fn term_by_term(covariance: &DMatrix<f64>, sd: &[f64], candidates: impl Iterator<Item = usize>) -> Self {
        let (mut kept, mut factor): (Vec<usize>, Vec<DVector<f64>>) = (Vec::new(), Vec::new());
        let mut closest_call = 0f64;
        for term in candidates.filter(|&term| sd[term] > 0.0) {
            let mut row = DVector::zeros(kept.len() + 1);
            for (at, (&other, earlier)) in kept.iter().zip(&factor).enumerate() {
                let correlation = covariance[(other, term)] / sd[term] / sd[other];
                row[at] = (correlation - row.rows(0, at).dot(&earlier.rows(0, at))) / earlier[at];
            }
            let own = covariance[(term, term)] / sd[term] / sd[term] - row.norm_squared();
            closest_call = closest_call.max((own / Self::TOLERANCE).min(Self::TOLERANCE / own.abs()));
            if own > Self::TOLERANCE {
                row[kept.len()] = own.sqrt();
                kept.push(term);
                factor.push(row);
            }
        }
        let mut map = DMatrix::zeros(kept.len(), sd.len());
        for (first, &term) in kept.iter().enumerate() {
            let mut column = map.column_mut(term);
            column[first] = 1.0 / (sd[term] * factor[first][first]);
            for (at, row) in factor.iter().enumerate().skip(first + 1) {
                column[at] = -row.rows(first, at - first).dot(&column.rows(first, at - first)) / row[at];
            }
        }
        let log_determinant =
            kept.iter().zip(&factor).map(|(&term, row)| 2.0 * (sd[term] * row[row.len() - 1]).ln()).sum();
        Self { kept, map, log_determinant, closest_call }
    }
}

/// Adds to `out`, at `class` in each row of `classes` values, `weight` times the squared distance of
/// each column of `cases` from `centre`.
pub fn add_squared_distances(
    cases: &DMatrix<f64>,
    centre: &[f64],
    weight: f64,
    class: usize,
    out: &mut [f64],
) {
    let classes = out.len() / cases.ncols().max(1);
    for (case, out) in cases.as_slice().chunks_exact(centre.len().max(1)).zip(out.chunks_exact_mut(classes)) {
        let (mut sums, (cases, centres)) = ([0.0; 4], (case.as_chunks::<4>(), centre.as_chunks::<4>()));
        for (x, m) in cases.0.iter().zip(centres.0) {
            sums = std::array::from_fn(|at| sums[at] + (x[at] - m[at]) * (x[at] - m[at]));
        }
        let rest: f64 = cases.1.iter().zip(centres.1).map(|(x, m)| (x - m) * (x - m)).sum();
        out[class] += weight * (sums.iter().sum::<f64>() + rest);
    }
}

/// A distance from its square, where `typical` is the square of an ordinary one. Farness leaves zeros out
/// of its scales, so a zero must not come out as rounding error.
pub fn distance(squared: f64, typical: f64) -> f64 {
    if squared < 1e-20 * typical { 0.0 } else { squared.sqrt() }
}

/// Turns squared distances into results: `absent` for a class without cases, else `finish(class, d²)`.
/// A distance that overflowed is infinite.
pub fn finish_distances(values: &mut [f64], counts: &[f64], absent: f64, finish: impl Fn(usize, f64) -> f64) {
    for values in values.chunks_exact_mut(counts.len()) {
        for (class, value) in values.iter_mut().enumerate() {
            *value = if counts[class] > 0.0 {
                finish(class, if value.is_nan() { f64::INFINITY } else { *value })
            } else {
                absent
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::Job;

    #[test]
    fn gives_the_identity_and_skips_dependent_terms_in_any_block() {
        let mut random = Job::default().random("test", 0);
        for (terms, cases) in [(9, 30), (BLOCK + 1, 200), (3 * BLOCK + 5, 400), (4 * BLOCK, 70)] {
            let mut x =
                DMatrix::from_fn(terms, cases, |term, _| (random.random::<f64>() - 0.5) * (term + 1) as f64);
            x.fill_row(2, 0.0);
            x.set_row(terms - 1, &(x.row(0) - x.row(terms - 3)));
            let (covariance, candidates) = (&x * x.transpose(), (0..terms).filter(|&term| term != 4));
            let Whitening { kept, map, log_determinant, .. } =
                Whitening::of(covariance.clone(), candidates.clone());
            assert_eq!(
                kept,
                Vec::from_iter(candidates.filter(|&term| term != 2 && term != terms - 1).take(cases))
            );
            assert!((&map * &covariance * map.transpose()).is_identity(1e-8));
            let factor = covariance.select_rows(&kept).select_columns(&kept).cholesky().unwrap();
            assert!((factor.ln_determinant() - log_determinant).abs() < 1e-8);
            let (cut, first) =
                (Whitening::of(covariance.clone(), 0..terms).within_rank(4), Whitening::of(covariance, 0..5));
            assert_eq!(cut.kept, first.kept);
            assert!(
                (cut.map - first.map).amax() + (cut.log_determinant - first.log_determinant).abs() < 1e-8
            );
        }
    }
}
