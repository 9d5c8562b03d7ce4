//! Predictors as numeric terms, row by row.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::coding::{Coding, Part, Term};
use super::{AHEAD, Frame, cached, prefetch};

/// The rows in a block. Each block is made by itself, while it is in the cache.
const BLOCK: usize = 128;
/// How many rows are made at a time on their way to a matrix of their own.
const GATHERED: usize = 32;
/// So many indicator cells are held whatever their share of the data.
const FEW_INDICATORS: usize = 1 << 18;
/// And so many cells of any kind, whatever else is held.
const FEW_CELLS: usize = 1 << 20;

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

/// A frame's terms. Indicators of many levels would far outweigh the data, filled columns are a copy of it already, and
/// large scatter matrices leave no room for one. So for those, rows are made as they are used.
pub struct Terms<'a> {
    frame: &'a Frame,
    terms: Vec<Term>,
    held: Option<&'a Matrix>,
}

impl Terms<'_> {
    pub fn width(&self) -> usize {
        self.terms.len()
    }

    /// The places of each centre and its range among the terms, and whether the range is a logarithm.
    pub fn intervals(&self) -> impl Iterator<Item = (usize, usize, bool)> {
        let places =
            |wanted: fn(Part) -> bool| (0..self.width()).filter(move |&at| wanted(self.terms[at].part));
        let ranges = places(|part| matches!(part, Part::Range | Part::LogRange(_)));
        places(|part| part == Part::Centre)
            .zip(ranges)
            .map(|(centre, range)| (centre, range, self.terms[range].part != Part::Range))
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
        for rows in rows.chunks(if self.held.is_some() { usize::MAX } else { GATHERED }) {
            self.with(rows, |matrix, rows| {
                matrix
                    .each(rows)
                    .for_each(|terms| cells.extend(terms.iter().zip(origin).map(|(x, origin)| x - origin)));
            });
        }
        DMatrix::from_vec(origin.len(), rows.len(), cells)
    }
}

impl Frame {
    /// With the rows that are held, if any are.
    pub fn terms(&self, coding: Coding) -> Terms<'_> {
        Terms { frame: self, terms: self.schema.terms(coding), held: self.matrices[coding as usize].get() }
    }

    /// The same for work that reads the rows again and again, and holds so many `other` numbers.
    pub fn held_terms(&self, coding: Coding, other: usize) -> Terms<'_> {
        let (terms, rows) = (self.terms(coding), self.data.rows());
        let indicators = terms.terms.iter().filter(|term| term.is_indicator()).count();
        let is_light = indicators <= self.columns.len() || indicators * rows <= FEW_INDICATORS;
        let has_room = terms.width() * rows <= FEW_CELLS || 4 * other <= terms.width() * rows;
        if !is_light || !has_room || self.is_filled {
            return terms;
        }
        Terms { held: Some(cached(&self.matrices[coding as usize], || self.matrix(&terms.terms))), ..terms }
    }

    fn matrix(&self, terms: &[Term]) -> Matrix {
        let rows = self.data.rows();
        let block = |start: usize| {
            let ahead = start + BLOCK..start + 2 * BLOCK;
            let fetch = |lower: &[f64]| prefetch(lower.get(ahead.clone()).unwrap_or_default());
            let mut cells = vec![0.0; terms.len() * BLOCK.min(rows - start)];
            self.write(terms, start..rows.min(start + BLOCK), fetch, &mut cells);
            cells.into()
        };
        Matrix {
            blocks: (0..rows).into_par_iter().step_by(BLOCK).with_min_len(4).map(block).collect(),
            width: terms.len(),
        }
    }

    /// Some terms of some rows, one row after the other.
    pub fn terms_of(&self, terms: &[Term], rows: &[u32]) -> Vec<f64> {
        let mut cells = vec![0.0; rows.len() * terms.len()];
        for (rows, cells) in rows.chunks(BLOCK).zip(cells.chunks_mut(BLOCK * terms.len().max(1))) {
            self.write(terms, rows.iter().map(|&row| row as usize), |_| (), cells);
        }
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

    /// Writes the terms of some rows to a `block` of zeros. Each column of numbers is shown to `fetch` before it is read.
    fn write(
        &self,
        terms: &[Term],
        rows: impl Iterator<Item = usize> + Clone,
        fetch: impl Fn(&[f64]),
        block: &mut [f64],
    ) {
        let mut next = 0;
        // A variable's indicators follow each other, and are set in one pass.
        for run in terms.chunk_by(|a, b| a.is_indicator() && a.variable == b.variable) {
            let (term, at) = (&run[0], next);
            next += run.len();
            let parts = block.chunks_exact_mut(terms.len()).map(|row| &mut row[at..next]).zip(rows.clone());
            let column = &self.columns[term.variable];
            if let (Some(categories), Part::Level(first)) = (column.categories(), term.part) {
                for (cells, row) in parts {
                    let level = categories.codes[row].wrapping_sub(first) as usize;
                    cells[level.min(run.len() - 1)] = f64::from(level < run.len());
                }
                continue;
            }
            let cells = parts.map(|(cells, row)| (&mut cells[0], row));
            if let Some(categories) = column.categories() {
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
    }
}
