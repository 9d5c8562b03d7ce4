//! The units in which Euclidean distances are measured. A category enters as an indicator for each level, but
//! is held as its code: two that differ are as far apart as the sum of their levels' weights.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::base::numeric::{argmax, median, squared_distance, vectorised};
use crate::base::{Result, limits};
use crate::model::frame::{Coding, Frame, Schema};
use crate::model::interface::Sample;

/// So many rows are worked on as one, which then fills whole vectors.
const ROWS: usize = 8;
/// Numbers are cut off here, so that their squares are finite.
const LARGEST: f64 = 1e150;

/// A shift and a factor for each term, with an indicator for every level.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scaling {
    pub means: Vec<f64>,
    pub factors: Vec<f64>,
}

/// Where a case's coordinates come from: first its numbers and then its codes. The numbers are not shifted or scaled,
/// since the rounding of that would decide ties where a sentinel such as 999999999 moves the mean.
pub struct Space {
    pub scaling: Scaling,
    /// Each number's term, and each category's terms.
    numbers: Vec<usize>,
    categories: Vec<Range<usize>>,
    /// Each number's mean and factor.
    units: Vec<[f64; 2]>,
}

impl Scaling {
    /// Whether the sample's terms are within the limit on cells.
    pub fn check(sample: &Sample) -> Result<()> {
        limits::CELLS
            .check(sample.frame.schema.terms(Coding::AllLevels).len() as f64 * sample.labels.len() as f64)
    }
}

impl Space {
    fn unscaled(schema: &Schema) -> Self {
        let (mut numbers, mut categories, mut start) = (Vec::new(), Vec::new(), 0);
        for terms in schema.terms(Coding::AllLevels).chunk_by(|a, b| a.variable == b.variable) {
            match terms[0].is_indicator() {
                true => categories.push(start..start + terms.len()),
                false => numbers.extend(start..start + terms.len()),
            }
            start += terms.len();
        }
        Self { scaling: Scaling::default(), numbers, categories, units: Vec::new() }
    }

    pub fn new(schema: &Schema, scaling: Scaling) -> Self {
        Self::unscaled(schema).with(scaling)
    }

    fn with(self, scaling: Scaling) -> Self {
        let units = self.numbers.iter().map(|&term| [scaling.means[term], scaling.factors[term]]).collect();
        Self { scaling, units, ..self }
    }

    /// To unit variance, or else to the data's own units. A constant term gets no weight.
    pub fn of(frame: &Frame, rows: &[u32], standardise: bool) -> Self {
        let terms = frame.schema.terms(Coding::AllLevels);
        let (mut means, mut variances) = (vec![0.0; terms.len()], vec![0.0; terms.len()]);
        let (space, mut values) = (Self::unscaled(&frame.schema), Vec::new());
        for (&term, column) in space.numbers.iter().zip(frame.numbers()) {
            values.clear();
            values.extend(rows.iter().map(|&row| column[row as usize] * terms[term].unit));
            means[term] = values[0] + mean_about(&values, values[0], |shift| shift);
            variances[term] = mean_about(&values, means[term], |shift| shift * shift);
        }
        for (levels, column) in
            space.categories.iter().zip(frame.columns.iter().filter_map(|c| c.categories()))
        {
            for (term, count) in levels.clone().zip(column.counts_in(rows)) {
                means[term] = count / rows.len() as f64;
                variances[term] = means[term] * (1.0 - means[term]);
            }
        }
        let least_unit = terms.iter().map(|term| term.unit).fold(f64::INFINITY, f64::min);
        let factor = |(variance, unit): (f64, f64)| match variance > 0.0 {
            true if standardise => 1.0 / variance.sqrt(),
            true => least_unit / unit,
            false => 0.0,
        };
        let factors = variances.into_iter().zip(terms.iter().map(|term| term.unit)).map(factor).collect();
        space.with(Scaling { means, factors })
    }

    /// The scaling, with each number measured from its median over some `rows` in place of its mean.
    pub fn about_medians(mut self, frame: &Frame, rows: &[u32]) -> Scaling {
        let (cases, width) = (self.coordinates(frame, rows), self.width());
        for (axis, &term) in self.numbers.iter().enumerate() {
            self.scaling.means[term] =
                median(&mut Vec::from_iter(cases.iter().copied().skip(axis).step_by(width)));
        }
        self.scaling
    }

    pub fn numbers(&self) -> usize {
        self.numbers.len()
    }

    pub fn width(&self) -> usize {
        self.numbers.len() + self.categories.len()
    }

    /// The coordinates of each row, one row after the other. Points that no distance tells apart get equal bits.
    pub fn coordinates(&self, frame: &Frame, rows: &[u32]) -> Vec<f64> {
        let mut cells = frame.numbers_and_codes(rows);
        let factors = Vec::from_fn(self.width(), |axis| self.factor(axis)).repeat(ROWS);
        vectorised(
            #[inline(always)]
            || {
                for rows in cells.chunks_mut(factors.len().max(1)) {
                    for (x, &factor) in rows.iter_mut().zip(&factors) {
                        // Adding 0 turns -0 into 0.
                        *x = if factor > 0.0 { x.clamp(-LARGEST, LARGEST) + 0.0 } else { 0.0 };
                    }
                }
            },
        );
        cells
    }

    /// What a difference on an axis is multiplied by; 1 for codes.
    #[inline(always)]
    pub fn factor(&self, axis: usize) -> f64 {
        self.units.get(axis).map_or(1.0, |&[_, factor]| factor)
    }

    /// A case's numbers, shifted and scaled.
    #[inline(always)]
    pub fn scaled(&self, case: &[f64]) -> impl Iterator<Item = f64> {
        self.units.iter().zip(case).map(|([mean, factor], x)| (x - mean) * factor)
    }

    /// The weight of a code on an axis of categories.
    #[inline(always)]
    pub fn weight(&self, axis: usize, code: f64) -> f64 {
        self.scaling.factors[self.categories[axis - self.numbers()].start + code as usize].powi(2)
    }

    /// The squared distance from a case with the mean numbers, and no levels.
    #[inline(always)]
    pub fn norm(&self, case: &[f64]) -> f64 {
        let squares = self.scaled(case).map(|x| x * x).sum();
        (self.numbers()..case.len()).fold(squares, |sum, axis| sum + self.weight(axis, case[axis]))
    }

    /// The factor of each number, and then of each term.
    pub fn factors(&self) -> Vec<f64> {
        (0..self.numbers())
            .map(|axis| self.factor(axis))
            .chain(self.scaling.factors.iter().copied())
            .collect()
    }

    /// The places of a case's levels among the factors.
    #[inline(always)]
    pub fn levels(&self, case: &[f64]) -> impl Iterator<Item = usize> {
        let codes = self.categories.iter().zip(&case[self.numbers()..]);
        codes.map(|(levels, &code)| self.numbers() + levels.start + code as u32 as usize)
    }

    #[inline(always)]
    pub fn squared_distance(&self, a: &[f64], b: &[f64], factors: &[f64]) -> f64 {
        let mut sum = squared_distance(a, b, &factors[..self.numbers()]);
        for (own, other) in self.levels(a).zip(self.levels(b)) {
            sum += f64::from(own != other) * (factors[own].powi(2) + factors[other].powi(2));
        }
        sum
    }

    /// From cases' coordinates to their scaled terms.
    pub fn expand(&self, cases: &[f64]) -> Vec<f64> {
        let Scaling { means, factors } = &self.scaling;
        let absent: Vec<f64> = means.iter().zip(factors).map(|(mean, factor)| -mean * factor).collect();
        let mut all = absent.repeat(cases.len() / self.width().max(1));
        for (terms, case) in all.chunks_mut(absent.len().max(1)).zip(cases.chunks(self.width().max(1))) {
            for (&term, x) in self.numbers.iter().zip(self.scaled(case)) {
                terms[term] = x.clamp(-LARGEST, LARGEST) + 0.0;
            }
            for term in self.levels(case).map(|place| place - self.numbers()) {
                terms[term] = (1.0 - means[term]) * factors[term];
            }
        }
        all
    }

    /// And back, for training cases. If all have one level, only its mean tells which.
    pub fn contract(&self, cases: &[f64]) -> Vec<f64> {
        let Scaling { means, factors } = &self.scaling;
        let of_case = |terms: &[f64]| {
            let code = |levels: &Range<usize>| {
                argmax(levels.clone().map(|term| f64::from(terms[term] > 0.0) + means[term])) as f64
            };
            self.numbers
                .iter()
                .map(
                    |&term| if factors[term] > 0.0 { terms[term] / factors[term] + means[term] } else { 0.0 },
                )
                .chain(self.categories.iter().map(code))
                .collect::<Vec<f64>>()
        };
        cases.chunks(means.len().max(1)).flat_map(of_case).collect()
    }
}

/// The mean of `f` of some values' differences from `origin`.
fn mean_about(values: &[f64], origin: f64, f: impl Fn(f64) -> f64) -> f64 {
    let (mut sums, (whole, rest)) = ([0.0; ROWS], values.as_chunks::<ROWS>());
    let mut add = |values: &[f64]| sums.iter_mut().zip(values).for_each(|(sum, x)| *sum += f(x - origin));
    whole.iter().for_each(|values| add(values));
    add(rest);
    sums.iter().sum::<f64>() / values.len() as f64
}
