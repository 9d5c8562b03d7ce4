//! Class counts, means and scatter matrices. They add up, so a fold's model comes from merging the
//! other folds' moments.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::frame::{Coding, Terms};
use super::interface::Sample;
use super::scatter::Panels;
use crate::base::{Job, Result, limits};

/// How many rows are summed about one mean.
const BLOCK: usize = 256;
/// How many sets of moments are held at each level of a cross-validation.
const FAN: usize = 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Moments {
    pub counts: Vec<f64>,
    /// A column for each class.
    pub means: DMatrix<f64>,
    /// Sums of squares and products about the class means: one for each class, or one pooled.
    /// Without cases it is empty.
    pub scatters: Vec<DMatrix<f64>>,
}

/// How to summarise a sample's rows.
pub struct Summariser<'a> {
    sample: &'a Sample<'a>,
    terms: Terms<'a>,
    by_class: bool,
    job: &'a Job,
}

impl<'a> Summariser<'a> {
    pub fn new(sample: &'a Sample<'a>, coding: Coding, by_class: bool, job: &'a Job) -> Result<Self> {
        let terms = sample.frame.schema.terms(coding).len() as f64;
        limits::TERMS.check(terms)?;
        limits::CELLS.check(terms * sample.labels.len() as f64)?;
        limits::CELLS
            .check(terms * terms * if by_class { 4.0 * sample.classes.len() as f64 } else { 1.0 })?;
        Ok(Self { sample, terms: sample.frame.terms(coding), by_class, job })
    }

    fn empty(&self) -> Moments {
        let classes = self.sample.classes.len();
        let scatters = vec![DMatrix::zeros(0, 0); if self.by_class { classes } else { 1 }];
        Moments { counts: vec![0.0; classes], means: DMatrix::zeros(self.terms.width(), classes), scatters }
    }

    /// The moments of some rows. The order of summation does not depend on the number of threads.
    pub fn of(&self, rows: &[u32]) -> Result<Moments> {
        if rows.len() > 64 * BLOCK {
            let (first, second) = rows.split_at(rows.len() / 2);
            let (first, second) = rayon::join(|| self.of(first), || self.of(second));
            return Ok(first?.merged(&second?));
        }
        let mut by_class = vec![Vec::new(); self.sample.classes.len()];
        rows.iter().for_each(|&row| by_class[self.sample.label(row)].push(row));
        let (mut moments, mut panels) = (self.empty(), Panels::default());
        let mut blocks = by_class.iter().flat_map(|rows| rows.chunks(BLOCK)).peekable();
        while let Some(block) = blocks.next() {
            self.job.check()?;
            let (class, next) = (self.sample.label(block[0]), blocks.peek().copied().unwrap_or_default());
            let (scatter, next) = (moments.scatter_mut(class, self.terms.width()), self.terms.held(next));
            let mean =
                self.terms.with(block, |matrix, block| panels.add_scatter(matrix, block, next, scatter));
            moments.add(class, block.len() as f64, &mean);
        }
        moments.scatters.iter_mut().for_each(DMatrix::fill_lower_triangle_with_upper_triangle);
        Ok(moments)
    }

    /// Visits the moments of everything but each fold. Nothing is ever subtracted, so a gross outlier
    /// in the held-out fold leaves no trace.
    pub fn without_each(
        &self,
        folds: &[Vec<u32>],
        visit: &(dyn Fn(usize, Moments) -> Result<()> + Sync),
    ) -> Result<()> {
        self.descend(folds, 0, &self.empty(), visit)
    }

    fn descend(
        &self,
        folds: &[Vec<u32>],
        first: usize,
        outside: &Moments,
        visit: &(dyn Fn(usize, Moments) -> Result<()> + Sync),
    ) -> Result<()> {
        let size = folds.len().div_ceil(FAN);
        let parts: Vec<Moments> =
            folds.par_chunks(size).map(|part| self.of(&part.concat())).collect::<Result<_>>()?;
        let one = |(at, folds): (usize, &[Vec<u32>])| {
            let others = parts[..at].iter().chain(&parts[at + 1..]);
            let rest = others.fold(outside.clone(), Moments::merged);
            if folds.len() == 1 {
                visit(first + at * size, rest)
            } else {
                self.descend(folds, first + at * size, &rest, visit)
            }
        };
        folds.par_chunks(size).enumerate().map(one).collect::<Vec<_>>().into_iter().collect()
    }
}

impl Moments {
    fn scatter_mut(&mut self, class: usize, width: usize) -> &mut DMatrix<f64> {
        let at = class.min(self.scatters.len() - 1);
        if self.scatters[at].nrows() != width {
            self.scatters[at] = DMatrix::zeros(width, width);
        }
        &mut self.scatters[at]
    }

    /// Adds cases whose own scatter is already counted (Chan, Golub and LeVeque's update).
    fn add(&mut self, class: usize, count: f64, mean: &DVector<f64>) {
        let (before, shift) = (self.counts[class], mean - self.means.column(class));
        self.counts[class] += count;
        let share = count / self.counts[class];
        self.means.column_mut(class).axpy(share, &shift, 1.0);
        if before > 0.0 {
            self.scatter_mut(class, shift.len()).ger(before * share, &shift, &shift, 1.0);
        }
    }

    fn merged(mut self, other: &Self) -> Self {
        for (at, scatter) in other.scatters.iter().enumerate().filter(|(_, scatter)| !scatter.is_empty()) {
            *self.scatter_mut(at, scatter.nrows()) += scatter;
        }
        for class in other.present() {
            self.add(class, other.counts[class], &other.means.column(class).into_owned());
        }
        self
    }

    /// The classes that have cases.
    pub fn present(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.counts.len()).filter(|&class| self.counts[class] > 0.0)
    }

    pub fn cases(&self) -> f64 {
        self.counts.iter().sum()
    }

    /// n - K.
    pub fn freedom(&self) -> f64 {
        self.cases() - self.present().count() as f64
    }

    /// The pooled covariance: the within-class scatter over n - K.
    pub fn covariance(&self) -> DMatrix<f64> {
        let width = self.means.nrows();
        let scatters = self.scatters.iter().filter(|scatter| !scatter.is_empty());
        scatters.fold(DMatrix::zeros(width, width), |sum, scatter| sum + scatter) / self.freedom().max(1.0)
    }

    pub fn grand_mean(&self) -> DVector<f64> {
        let first = self.means.column(self.present().next().unwrap_or_default());
        let weighted =
            |class: usize| (self.means.column(class) - first) * (self.counts[class] / self.cases());
        self.present().map(weighted).fold(first.into_owned(), |sum, shift| sum + shift)
    }

    /// The class means about the grand mean; zero for a class without cases.
    pub fn centred_means(&self) -> DMatrix<f64> {
        let centre = self.grand_mean();
        DMatrix::from_fn(centre.len(), self.counts.len(), |term, class| {
            if self.counts[class] > 0.0 { self.means[(term, class)] - centre[term] } else { 0.0 }
        })
    }

    /// F with F F' the between-class scatter over n - K.
    pub fn between_factor(&self) -> DMatrix<f64> {
        let mut factor = self.centred_means();
        for (mut column, count) in factor.column_iter_mut().zip(&self.counts) {
            column *= (count / self.freedom().max(1.0)).sqrt();
        }
        factor
    }
}

/// A linear map under which a covariance matrix becomes the identity.
#[derive(Clone, Serialize, Deserialize)]
pub struct Whitening {
    /// The terms that are neither constant nor, within rounding, combinations of earlier ones.
    pub kept: Vec<usize>,
    /// A row for each kept term and a column for every term.
    pub map: DMatrix<f64>,
    pub log_determinant: f64,
}

impl Whitening {
    /// The share of its variance that a term must have to itself (the square of MASS's tolerance).
    const TOLERANCE: f64 = 1e-8;

    /// A Cholesky factorisation of the correlations of `candidates`, which skips dependent terms.
    pub fn of(covariance: &DMatrix<f64>, candidates: impl Iterator<Item = usize>) -> Self {
        let sd: Vec<f64> = covariance.diagonal().iter().map(|variance| variance.sqrt()).collect();
        let (mut kept, mut factor): (Vec<usize>, Vec<DVector<f64>>) = (Vec::new(), Vec::new());
        for term in candidates.filter(|&term| sd[term] > 0.0) {
            let mut row = DVector::zeros(kept.len() + 1);
            for (at, (&other, earlier)) in kept.iter().zip(&factor).enumerate() {
                let correlation = covariance[(other, term)] / sd[term] / sd[other];
                row[at] = (correlation - row.rows(0, at).dot(&earlier.rows(0, at))) / earlier[at];
            }
            let own = 1.0 - row.norm_squared();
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
        Self { kept, map, log_determinant }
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
