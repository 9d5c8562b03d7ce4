//! Class counts, means and scatter matrices. They add up, so a fold's model comes from merging the
//! other folds' moments.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::additive::{self, Additive, FAN};
use super::constancy::Constancy;
use super::frame::{Coding, Terms};
use super::interface::Sample;
use super::packed;
use super::scatter::{Panels, SHARE, Scatter};
use crate::base::{Job, Result, limits};
use crate::data::folds::Parts;

/// How many rows are summed about one mean.
const BLOCK: usize = 256;
/// So many cells of scatter are held whatever their share of the data.
const FEW_CELLS: usize = 2 << 20;

type Visit<'a> = dyn Fn(usize, Moments) -> Result<()> + Sync + 'a;

#[derive(Clone, Serialize, Deserialize)]
pub struct Moments {
    pub counts: Vec<f64>,
    /// A column for each class.
    #[serde(with = "packed")]
    pub means: DMatrix<f64>,
    /// Sums of squares and products about the class means: one for each class, or one pooled.
    pub scatters: Vec<Scatter>,
    #[serde(skip)]
    constancy: Constancy,
}

/// How to summarise a sample's rows.
pub struct Summariser<'a> {
    sample: &'a Sample<'a>,
    terms: Terms<'a>,
    by_class: bool,
    by_roots: bool,
    job: &'a Job,
}

/// The scatters that a model needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Scatters {
    Pooled,
    ByClass,
    /// They will be shrunk, so a class may have far fewer cases than terms.
    ShrunkByClass,
}

/// Whether the scatter of so many terms and cases is held as a root. With only a few more terms, the full one is quicker.
fn is_root_smaller(terms: usize, cases: usize) -> bool {
    terms > SHARE.max(cases) && (2 * terms > 3 * cases || terms > limits::TERMS.most)
}

impl Scatters {
    /// Whether they are held as roots. Each case meets each class's, so those must be smaller still to pay.
    pub fn are_roots(self, terms: usize, sample: &Sample) -> bool {
        let suits = |&cases: &f64| is_root_smaller(terms, 2 * cases as usize);
        is_root_smaller(terms, sample.rows.len())
            || (self == Self::ShrunkByClass && terms > SHARE && sample.class_sizes().iter().all(suits))
    }
}

/// The cells in the scatter matrices of ten folds.
fn fold_cells(sample: &Sample, width: usize, by_class: bool) -> usize {
    FAN * if by_class { sample.classes.len() } else { 1 } * width * width
}

impl<'a> Summariser<'a> {
    pub fn new(sample: &'a Sample<'a>, coding: Coding, scatters: Scatters, job: &'a Job) -> Result<Self> {
        let (width, cases) = (sample.frame.schema.terms(coding).len(), sample.rows.len());
        let (terms, by_class, by_roots) =
            (width as f64, scatters != Scatters::Pooled, scatters.are_roots(width, sample));
        limits::TERMS.check(if is_root_smaller(width, cases) { cases as f64 } else { terms })?;
        limits::CELLS.check(terms * sample.labels.len() as f64)?;
        limits::CELLS.check(match (by_roots, by_class) {
            (true, _) => 4.0 * terms * cases as f64,
            (false, true) => 4.0 * terms * terms * sample.classes.len() as f64,
            (false, false) => terms * terms,
        })?;
        let terms = sample.frame.held_terms(coding, fold_cells(sample, width, by_class));
        Ok(Self { sample, terms, by_class, by_roots, job })
    }

    /// The moments of some rows. The order of summation does not depend on the number of threads.
    pub fn of(&self, rows: &[u32]) -> Result<Moments> {
        self.with_rows(self.empty(), rows).map(|moments| self.finished(moments))
    }

    fn finished(&self, mut moments: Moments) -> Moments {
        moments.scatters.iter_mut().for_each(Scatter::mirror);
        let terms = self.terms.intervals().flat_map(|(centre, range, _)| [centre, range]);
        terms.enumerate().for_each(|(at, term)| moments.forget_rounding(at, term));
        moments
    }

    /// Visits the moments of everything but each chosen fold.
    pub fn without_each(&self, parts: Parts, visit: &Visit) -> Result<()> {
        additive::without_each(self, parts, &|fold, moments| visit(fold, self.finished(moments)))
    }
}

impl Additive for Summariser<'_> {
    type Total = Moments;

    fn sample(&self) -> &Sample<'_> {
        self.sample
    }

    fn empty(&self) -> Moments {
        let classes = self.sample.classes.len();
        let scatter = match self.by_roots {
            true => Scatter::Root { root: DMatrix::zeros(self.terms.width(), 0) },
            false => Scatter::Full(DMatrix::zeros(0, 0)),
        };
        let scatters = vec![scatter; if self.by_class { classes } else { 1 }];
        let (means, constancy) =
            (DMatrix::zeros(self.terms.width(), classes), Constancy::new(&self.terms, classes));
        Moments { counts: vec![0.0; classes], means, scatters, constancy }
    }

    fn with_rows(&self, mut moments: Moments, rows: &[u32]) -> Result<Moments> {
        if rows.len() > 64 * BLOCK && !self.is_large() {
            let (first, second) = rows.split_at(rows.len() / 2);
            let (first, second) =
                rayon::join(|| self.with_rows(moments, first), || self.with_rows(self.empty(), second));
            return Ok(Self::merged(first?, &second?));
        }
        let mut by_class = vec![Vec::new(); self.sample.classes.len()];
        rows.iter().for_each(|&row| by_class[self.sample.label(row)].push(row));
        // A class adds a column for each case at most.
        match &mut moments.scatters[..] {
            [pooled] => pooled.reserve(rows.len()),
            scatters => scatters.iter_mut().zip(&by_class).for_each(|(own, rows)| own.reserve(rows.len())),
        }
        let mut panels = Panels::default();
        let mut blocks = by_class.iter().flat_map(|rows| rows.chunks(BLOCK)).peekable();
        while let Some(block) = blocks.next() {
            self.job.check()?;
            let (class, next) = (self.sample.label(block[0]), blocks.peek().copied().unwrap_or_default());
            let mean = self.terms.with(block, |matrix, block| {
                moments.constancy.add(&self.terms, class, matrix, block);
                moments.scatter_mut(class).add_block(matrix, block, self.terms.held(next), &mut panels)
            });
            moments.add(class, block.len() as f64, &mean);
        }
        Ok(moments)
    }

    fn merged(mut moments: Moments, other: &Moments) -> Moments {
        moments.scatters.iter_mut().zip(&other.scatters).for_each(|(sum, scatter)| sum.add(scatter));
        for class in other.present() {
            moments.add(class, other.counts[class], &other.means.column(class).into_owned());
        }
        moments.constancy.merge(&other.constancy);
        moments
    }

    fn size(&self) -> usize {
        let width = self.terms.width();
        let scatter = fold_cells(self.sample, width, self.by_class) / FAN;
        width * self.sample.classes.len()
            + if self.by_roots { width * self.sample.rows.len() } else { scatter }
    }

    /// Where one total far outweighs the data, summing is the lesser part of a fit.
    fn ways(&self) -> usize {
        if self.size() > 8 * self.sample.cells() { 4 } else { 2 }
    }

    /// Whether ten folds' moments would outweigh the data.
    fn is_large(&self) -> bool {
        let (Sample { frame, labels, .. }, width) = (self.sample, self.terms.width());
        let data = labels.len() * frame.columns.len();
        !self.by_roots && width > SHARE && fold_cells(self.sample, width, self.by_class) > data.max(FEW_CELLS)
    }
}

impl Moments {
    fn scatter_mut(&mut self, class: usize) -> &mut Scatter {
        let at = class.min(self.scatters.len() - 1);
        &mut self.scatters[at]
    }

    /// Adds cases whose own scatter is already counted (Chan, Golub and LeVeque's update).
    fn add(&mut self, class: usize, count: f64, mean: &DVector<f64>) {
        let (before, shift) = (self.counts[class], mean - self.means.column(class));
        self.counts[class] += count;
        let share = count / self.counts[class];
        self.means.column_mut(class).axpy(share, &shift, 1.0);
        if before > 0.0 {
            self.scatter_mut(class).add_products(shift.as_slice(), before * share);
        }
    }

    /// Makes a `term` constant, within the classes and between them, where [`Constancy`] says so of its place `at`.
    fn forget_rounding(&mut self, at: usize, term: usize) {
        let (classes, pooled) = (0..self.counts.len(), self.scatters.len() == 1);
        for (own, scatter) in self.scatters.iter_mut().enumerate() {
            let mut classes = if pooled { classes.clone() } else { own..own + 1 };
            if classes.all(|class| self.constancy.holds(at, [class])) {
                scatter.clear(term);
            }
        }
        if self.constancy.holds(at, classes) {
            let first = self.means[(term, self.present().next().unwrap_or_default())];
            self.means.fill_row(term, first);
        }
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
    pub fn covariance(&self) -> Scatter {
        let (terms, columns) = (self.means.nrows(), self.scatters.iter().map(Scatter::root_columns).sum());
        let mut sum = self.scatters[0].clone();
        sum.reserve(columns - sum.root_columns());
        self.scatters[1..].iter().for_each(|scatter| sum.add(scatter));
        if self.scatters.len() > 1 && !is_root_smaller(terms, columns) {
            sum = sum.in_full();
        }
        sum.over(self.freedom())
    }

    /// Its diagonal.
    pub fn variances(&self) -> DVector<f64> {
        let diagonals = self.scatters.iter().map(Scatter::diagonal).filter(|diagonal| !diagonal.is_empty());
        diagonals.reduce(|sum, diagonal| sum + diagonal).unwrap_or_default() / self.freedom().max(1.0)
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
