//! A spreadsheet's cells, held compactly, and read back as CSV.

use std::io::{self, Read};
use std::ops::Range;

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use super::number::{self, Readings};
use crate::base::{Remark, Result, limits, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Empty,
    Number(f64),
    /// A position among the grid's texts.
    Text(usize),
}

#[derive(Default)]
pub struct Grid {
    /// From the sheet's first row and column on, up to each row's last value.
    rows: Vec<Vec<Value>>,
    texts: IndexSet<Box<str>, FixedState>,
    /// The rows and the columns that have values.
    used: [Range<usize>; 2],
}

impl Grid {
    pub fn text(&mut self, text: &str) -> Value {
        Value::Text(self.texts.get_index_of(text).unwrap_or_else(|| self.texts.insert_full(text.into()).0))
    }

    pub fn set(&mut self, (row, column): (usize, usize), value: Value) -> Result<()> {
        if value == Value::Empty {
            return Ok(());
        }
        for (used, at) in self.used.iter_mut().zip([row, column]) {
            *used = if used.end == 0 { at..at + 1 } else { used.start.min(at)..used.end.max(at + 1) };
        }
        let [height, width] = [self.used[0].end, self.used[1].end];
        if row >= self.rows.len() || column >= self.rows[row].capacity() {
            limits::ROWS
                .check(height as f64)
                .and(limits::CELLS.check(self.used[0].len() as f64 * width as f64))?;
            self.rows.resize(height, Vec::new());
            let spare = width - self.rows[row].len();
            self.rows[row].reserve(spare);
        }
        let cells = &mut self.rows[row];
        cells.resize(cells.len().max(column + 1), Value::Empty);
        cells[column] = value;
        Ok(())
    }

    pub fn is_table(&self) -> bool {
        self.used.iter().all(|used| used.len() > 1)
    }

    pub fn has_gaps(&self) -> bool {
        let is_whole = |cells: &Vec<Value>| {
            cells.get(self.used[1].clone()).is_some_and(|cells| !cells.contains(&Value::Empty))
        };
        !self.rows[self.used[0].clone()].iter().all(is_whole)
    }

    /// About the size of the CSV.
    pub fn bytes(&self) -> usize {
        16 * self.used[0].len() * self.used[1].len()
    }

    /// Repeats a cell down to the row `last`, unless it is a heading. Says whether it repeated a value.
    pub fn repeat_down(&mut self, (first, column): (usize, usize), last: usize) -> Result<bool> {
        let value =
            self.rows.get(first).and_then(|cells| cells.get(column)).filter(|_| first > self.used[0].start);
        let (value, mut below) =
            (value.copied().unwrap_or(Value::Empty), first + 1..self.used[0].end.min(last + 1));
        let repeats = value != Value::Empty && !below.is_empty();
        below.try_for_each(|row| self.set((row, column), value)).map(|()| repeats)
    }

    /// Once it is CSV, the text 1.200 looks like a true number. Beside texts such as 2,5 it is 1200.
    pub fn settle_points(&mut self, decimal: Option<u8>, said: &mut Vec<Remark>) {
        let readings: Vec<Readings> = self.texts.iter().map(|text| Readings::of(text)).collect();
        if decimal.or_else(|| number::agreed(readings.iter().filter_map(Readings::proves))) != Some(b',') {
            return;
        }
        let number = |at: usize| {
            readings[at].comma.filter(|_| self.texts[at].contains('.') && readings[at].is_ambiguous())
        };
        let first = (0..readings.len()).find_map(|at| Some((&self.texts[at], number(at)?)));
        said.extend(first.filter(|_| decimal.is_none()).map(|(text, number)| {
            Remark::Warning(format!("Took the text {text} as {number}, to agree with the decimal commas; decimal=\".\" gives the other reading."))
        }));
        for value in self.rows.iter_mut().flatten() {
            if let Value::Text(at) = *value {
                *value = number(at).map_or(*value, Value::Number);
            }
        }
    }

    /// CSV in which each row is on the line of its number. Rows are let go of as they are read.
    pub fn into_csv(self) -> impl Read + Send {
        let Self { rows, texts, used: [used, columns] } = self;
        let rows = rows.into_iter().skip(used.start);
        Csv { rows, texts, columns, ready: io::Cursor::new(vec![b'\n'; used.start]) }
    }
}

struct Csv<R> {
    rows: R,
    texts: IndexSet<Box<str>, FixedState>,
    columns: Range<usize>,
    ready: io::Cursor<Vec<u8>>,
}

impl<R: Iterator<Item = Vec<Value>>> Read for Csv<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64 {
            let mut csv = csv::Writer::from_writer(Vec::new());
            for row in self.rows.by_ref().take(1 + (1 << 14) / self.columns.len().max(1)) {
                let spelt = |column: usize| match row.get(column) {
                    Some(&Value::Number(number)) => text::exact(number),
                    // The reader takes the apostrophe off again, so that text is kept exactly.
                    Some(&Value::Text(at)) if super::formula_like(&self.texts[at]) => {
                        format!("'{}", self.texts[at])
                    }
                    Some(&Value::Text(at)) => self.texts[at].to_string(),
                    _ => String::new(),
                };
                csv.write_record(self.columns.clone().map(spelt))?;
            }
            self.ready = io::Cursor::new(csv.into_inner().map_err(|error| error.into_error())?);
        }
        self.ready.read(buffer)
    }
}
