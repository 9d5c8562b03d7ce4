//! Raw cells, as a format's reader gives them.

use foldhash::fast::FixedState;
use indexmap::IndexSet;
use rayon::prelude::*;

use crate::base::{Result, limits, memory, text};
use crate::data::{Categories, MISSING};

/// Cells of text, each distinct one stored once.
#[derive(Default, Clone)]
pub struct Words {
    pub codes: Vec<u32>,
    pub words: IndexSet<Box<[u8]>, FixedState>,
}

impl Words {
    pub fn code(&mut self, word: &[u8]) -> u32 {
        self.words.get_index_of(word).unwrap_or_else(|| self.words.insert_full(word.into()).0) as u32
    }

    fn append(&mut self, other: &Self) {
        let codes: Vec<u32> = other.words.iter().map(|word| self.code(word)).collect();
        if codes.iter().copied().eq(0..codes.len() as u32) {
            return self.codes.extend(&other.codes);
        }
        self.codes
            .extend(other.codes.iter().map(|&code| codes.get(code as usize).copied().unwrap_or(MISSING)));
    }
}

/// One column. Cells that all spell plain numbers are already converted.
#[derive(Clone)]
pub enum Raw {
    Numbers(Vec<f64>),
    Words(Box<Words>),
}

impl From<Words> for Raw {
    fn from(words: Words) -> Self {
        Self::Words(words.into())
    }
}

impl Default for Raw {
    fn default() -> Self {
        Self::Numbers(Vec::new())
    }
}

impl Raw {
    /// The cells as text, numbers being spelt with the decimal `mark`.
    pub fn into_words(self, mark: Option<u8>) -> Words {
        match self {
            Self::Words(words) => *words,
            Self::Numbers(numbers) => {
                let Categories { codes, levels } = Categories::from_numbers(&numbers);
                let spelt = |level: &String| match mark {
                    Some(b',') => level.replace('.', ","),
                    _ => level.clone(),
                };
                Words { codes, words: levels.iter().map(|level| spelt(level).into_bytes().into()).collect() }
            }
        }
    }

    pub fn reserve(&mut self, rows: usize) {
        match self {
            Self::Numbers(numbers) => numbers.reserve_exact(rows),
            Self::Words(words) => words.codes.reserve_exact(rows),
        }
    }

    pub fn append(&mut self, other: Self, mark: Option<u8>) {
        if let (Self::Numbers(numbers), Self::Numbers(more)) = (&mut *self, &other) {
            return numbers.extend(more);
        }
        let mut words = std::mem::take(self).into_words(mark);
        words.append(&other.into_words(mark));
        *self = words.into();
    }
}

/// Where in the file each row is.
#[derive(Default, Clone)]
pub struct Places {
    /// `line` or `row`.
    pub unit: &'static str,
    /// (row, line) wherever a row is not on the line after the row before.
    pub starts: Vec<(usize, usize)>,
}

impl Places {
    pub fn note(&mut self, row: usize, line: usize) {
        if self.starts.last().is_none_or(|&(known_row, known_line)| known_line + row - known_row != line) {
            self.starts.push((row, line));
        }
    }

    pub fn of(&self, row: usize) -> String {
        let known = self.starts[..self.starts.partition_point(|start| start.0 <= row)].last();
        format!("{} {}", self.unit, known.map_or(row + 1, |&(known_row, line)| line + row - known_row))
    }

    pub fn cell(&self, row: usize, heading: &str) -> String {
        format!("{}, column `{}`", self.of(row), text::shorten(heading, 60))
    }
}

/// Consecutive rows of a file.
#[derive(Default)]
pub struct Sheet {
    pub headings: Vec<String>,
    pub columns: Vec<Raw>,
    pub rows: usize,
    pub places: Places,
    /// The decimal mark, if the options or the start of the file settle it.
    pub mark: Option<u8>,
    /// Whether 1.234 may be a thousand and more, as in files with semicolons.
    pub doubts_points: bool,
    /// Whether the format has types of its own, so that text is never a number.
    pub typed: bool,
    /// Whether any number is infinite, which only a typed format allows.
    pub infinite: bool,
    /// How many rows the whole file has, if that is known.
    pub expected: usize,
    /// A guess at it from the file's size, so that columns need not grow by copying.
    pub likely: usize,
}

impl Sheet {
    pub fn check_size(rows: usize, columns: usize) -> Result<()> {
        limits::ROWS.check(rows as f64)?;
        limits::CELLS.check(rows as f64 * columns as f64)
    }

    pub fn append(&mut self, mut other: Self) -> Result<()> {
        let rows = (self.rows + other.rows).max(other.expected);
        Self::check_size(rows, other.columns.len())?;
        if self.columns.is_empty() {
            let room = other.likely.min(limits::CELLS.most / other.columns.len().max(1)).max(rows);
            memory::expect_cells(room * other.columns.len());
            other.columns.iter_mut().for_each(|column| column.reserve(room - other.rows));
            *self = other;
            return Ok(());
        }
        other.places.starts.iter().for_each(|&(row, line)| self.places.note(self.rows + row, line));
        self.rows += other.rows;
        self.infinite |= other.infinite;
        self.columns
            .par_iter_mut()
            .zip(other.columns)
            .for_each(|(column, more)| column.append(more, other.mark));
        Ok(())
    }
}
