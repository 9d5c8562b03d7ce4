//! Predictors as numeric terms, row by row.

use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{AHEAD, Frame, Measure, Schema, cached, prefetch};

/// How variables become terms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coding {
    /// An interval's two bounds; an indicator for each level but the first.
    Bounds,
    /// An interval's centre and log range; levels as for `Bounds`.
    LogRange,
    /// An interval's two bounds; an indicator for every level, so that no level is special.
    AllLevels,
    /// Every variable's centre, then every variable's range.
    CentresAndRanges,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Part {
    Lower,
    Upper,
    Centre,
    Range,
    LogRange(f64),
    Level(u32),
    /// A category's code.
    Code,
}

impl Part {
    fn of(self, lower: f64, upper: f64) -> f64 {
        match self {
            Self::Lower | Self::Level(_) | Self::Code => lower,
            Self::Upper => upper,
            Self::Centre => lower.midpoint(upper),
            Self::Range => upper - lower,
            Self::LogRange(least) => (if upper == lower { least } else { upper - lower }).ln(),
        }
    }
}

pub struct Term {
    pub variable: usize,
    /// The term is the value in the data's units times this.
    pub unit: f64,
    part: Part,
}

impl Term {
    pub fn is_indicator(&self) -> bool {
        matches!(self.part, Part::Level(_))
    }

    pub fn name(&self, schema: &Schema) -> String {
        let variable = &schema.variables[self.variable];
        let name = &variable.name;
        match (self.part, &variable.measure) {
            (Part::Level(level), Measure::Categorical { levels }) => {
                format!("{name}={}", levels[level as usize])
            }
            (Part::Lower, Measure::Interval { .. }) => format!("lower({name})"),
            (Part::Upper, _) => format!("upper({name})"),
            (Part::Centre, Measure::Interval { .. }) => format!("centre({name})"),
            (Part::LogRange(_), _) => format!("log range({name})"),
            _ => name.clone(),
        }
    }
}

impl Schema {
    pub fn terms(&self, coding: Coding) -> Vec<Term> {
        let mut terms = Vec::new();
        for (variable, measure) in self.variables.iter().map(|variable| &variable.measure).enumerate() {
            let (unit, parts) = match (measure, coding) {
                (Measure::Categorical { levels }, _) => (
                    1.0,
                    (u32::from(coding != Coding::AllLevels)..levels.len() as u32).map(Part::Level).collect(),
                ),
                (&Measure::Numeric { unit } | &Measure::Interval { unit, .. }, Coding::CentresAndRanges) => {
                    (unit, vec![Part::Centre, Part::Range])
                }
                (&Measure::Numeric { unit }, _) => (unit, vec![Part::Lower]),
                (&Measure::Interval { unit, least_range }, Coding::LogRange) => {
                    (unit, vec![Part::Centre, Part::LogRange(least_range)])
                }
                (&Measure::Interval { unit, .. }, _) => (unit, vec![Part::Lower, Part::Upper]),
            };
            terms.extend(parts.into_iter().map(|part| Term { variable, unit, part }));
        }
        terms.sort_by_key(|term| term.part == Part::Range);
        terms
    }
}

/// The rows in a block. Each block is made by itself, while it is in the cache.
const BLOCK: usize = 128;
/// So many indicator cells are held whatever their share of the data.
const FEW_INDICATORS: usize = 1 << 20;

pub struct Matrix {
    blocks: Vec<Box<[f64]>>,
    pub width: usize,
}

impl Matrix {
    #[inline]
    pub fn row(&self, row: u32) -> &[f64] {
        &self.blocks[row as usize / BLOCK][row as usize % BLOCK * self.width..][..self.width]
    }

    /// Asks for `rows` ahead of their use.
    #[inline]
    pub fn prefetch(&self, rows: &[u32]) {
        rows.iter().for_each(|&row| prefetch(self.row(row)));
    }

    /// The terms of each of `rows`, fetched from memory ahead of their use.
    #[inline]
    fn each<'a>(&'a self, rows: &'a [u32]) -> impl Iterator<Item = &'a [f64]> {
        rows.iter().enumerate().map(|(at, &row)| {
            self.prefetch(rows.get(at + AHEAD..=at + AHEAD).unwrap_or_default());
            self.row(row)
        })
    }
}

/// A frame's terms. Indicators of many levels would far outweigh the data, so then rows are made as they are used.
pub struct Terms<'a> {
    frame: &'a Frame,
    terms: Vec<Term>,
    held: Option<&'a Matrix>,
}

impl Terms<'_> {
    pub fn width(&self) -> usize {
        self.terms.len()
    }

    /// Runs `work` on a matrix that has a block of `rows`, and on their places in it.
    pub fn with<T>(&self, rows: &[u32], work: impl FnOnce(&Matrix, &[u32]) -> T) -> T {
        if let Some(matrix) = self.held {
            return work(matrix, rows);
        }
        let blocks = rows.chunks(BLOCK).map(|rows| self.frame.terms_of(&self.terms, rows).into()).collect();
        work(&Matrix { blocks, width: self.width() }, &Vec::from_iter(0..rows.len() as u32))
    }

    /// Those of `rows` that the matrix of any other rows has too, in the same places.
    pub fn held<'r>(&self, rows: &'r [u32]) -> &'r [u32] {
        if self.held.is_some() { rows } else { &[] }
    }

    /// A block of rows minus `origin`, each as a column.
    pub fn gather(&self, rows: &[u32], origin: &[f64]) -> DMatrix<f64> {
        let mut cells = Vec::with_capacity(rows.len() * origin.len());
        self.with(rows, |matrix, rows| {
            matrix
                .each(rows)
                .for_each(|terms| cells.extend(terms.iter().zip(origin).map(|(x, origin)| x - origin)));
        });
        DMatrix::from_vec(origin.len(), rows.len(), cells)
    }
}

impl Frame {
    pub fn terms(&self, coding: Coding) -> Terms<'_> {
        let terms = self.schema.terms(coding);
        let indicators = terms.iter().filter(|term| term.is_indicator()).count();
        let is_held = indicators <= self.columns.len() || indicators * self.data.rows() <= FEW_INDICATORS;
        let held = is_held.then(|| cached(&self.matrices[coding as usize], || self.matrix(&terms)));
        Terms { frame: self, terms, held }
    }

    fn matrix(&self, terms: &[Term]) -> Matrix {
        let rows = self.data.rows();
        let block = |start: usize| {
            let ahead = start + BLOCK..start + 2 * BLOCK;
            let fetch = |lower: &[f64]| prefetch(lower.get(ahead.clone()).unwrap_or_default());
            self.cells(terms, start..rows.min(start + BLOCK), fetch).into()
        };
        Matrix {
            blocks: (0..rows).into_par_iter().step_by(BLOCK).with_min_len(4).map(block).collect(),
            width: terms.len(),
        }
    }

    /// Some terms of some rows, one row after the other.
    pub fn terms_of(&self, terms: &[Term], rows: &[u32]) -> Vec<f64> {
        let mut cells = Vec::with_capacity(rows.len() * terms.len());
        rows.chunks(BLOCK)
            .for_each(|rows| cells.extend(self.cells(terms, rows.iter().map(|&row| row as usize), |_| ())));
        cells
    }

    /// For each of `rows`, its numbers and bounds and then its categories' codes.
    pub fn numbers_and_codes(&self, rows: &[u32]) -> Vec<f64> {
        let (levels, mut terms): (Vec<_>, Vec<_>) =
            self.schema.terms(Coding::AllLevels).into_iter().partition(Term::is_indicator);
        terms.extend(
            levels
                .into_iter()
                .filter(|term| term.part == Part::Level(0))
                .map(|term| Term { part: Part::Code, ..term }),
        );
        self.terms_of(&terms, rows)
    }

    /// The terms of a block of rows. Each column of numbers is shown to `fetch` before it is read.
    fn cells(
        &self,
        terms: &[Term],
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        fetch: impl Fn(&[f64]),
    ) -> Vec<f64> {
        let mut block = vec![0.0; rows.len() * terms.len()];
        for (at, term) in terms.iter().enumerate() {
            let cells = block.chunks_exact_mut(terms.len()).map(|row| &mut row[at]).zip(rows.clone());
            let column = &self.columns[term.variable];
            if let (Some(categories), Part::Level(level)) = (column.categories(), term.part) {
                cells.for_each(|(cell, row)| *cell = f64::from(categories.codes[row] == level));
            } else if let Some(categories) = column.categories() {
                cells.for_each(|(cell, row)| *cell = categories.codes[row].into());
            } else if let Some((lower, upper)) = column.bounds() {
                fetch(lower);
                match term.part {
                    Part::Lower => cells.for_each(|(cell, row)| *cell = lower[row] * term.unit),
                    part => cells.for_each(|(cell, row)| {
                        *cell = part.of(lower[row] * term.unit, upper[row] * term.unit)
                    }),
                }
            }
        }
        block
    }
}
