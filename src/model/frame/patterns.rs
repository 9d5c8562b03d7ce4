//! Which rows of categorical predictors are equal, so that work on them is done once.

use std::sync::Arc;

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use super::{Frame, cached};
use crate::base::numeric::vectorised;
use crate::data::MISSING;

pub struct Patterns {
    /// A number for each row, that only equal rows share.
    pub of_row: Arc<[u32]>,
    /// For each number, a row that has it; the first row if none does.
    pub examples: Vec<u32>,
}

impl Patterns {
    fn new(of_row: Vec<u32>, count: usize) -> Self {
        let mut examples = vec![0; count];
        of_row.iter().zip(0..).for_each(|(&pattern, row)| examples[pattern as usize] = row);
        Self { of_row: of_row.into(), examples }
    }

    /// The examples, and for each of `rows` the position of its pattern.
    pub fn all(&self, rows: &[u32]) -> (Vec<u32>, Vec<u32>) {
        (self.examples.clone(), rows.iter().map(|&row| self.of_row[row as usize]).collect())
    }

    /// One row for each pattern among `rows`, and for each of `rows` the position of its pattern.
    pub fn distinct(&self, rows: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let (count, of_row) = (self.examples.len(), &self.of_row[..]);
        let (mut positions, mut firsts) = (vec![MISSING; count], vec![0; count.min(rows.len()) + 1]);
        let (mut places, mut seen) = (vec![0; rows.len()], 0);
        for (place, &row) in places.iter_mut().zip(rows) {
            // There is no branch, since the processor could not guess whether a pattern is new.
            let position = &mut positions[of_row[row as usize] as usize];
            let is_new = *position == MISSING;
            *position = seen.min(*position);
            (firsts[seen as usize], *place) = (row, *position);
            seen += u32::from(is_new);
        }
        firsts.truncate(seen as usize);
        (firsts, places)
    }
}

impl Frame {
    /// How many patterns there can be; `None` unless all predictors are categories.
    fn possible_patterns(&self, with_missing: bool) -> Option<usize> {
        self.schema.variables.iter().try_fold(1usize, |product, variable| {
            product.checked_mul(variable.levels()?.len() + usize::from(with_missing))
        })
    }

    /// The number of possible patterns, if it is at most `most`.
    fn patterns_within(&self, most: usize) -> Option<usize> {
        self.possible_patterns(false).filter(|&count| count <= most)?;
        self.possible_patterns(self.missing() > 0).filter(|&count| count <= most)
    }

    /// The patterns, if so many `rows` must repeat them.
    pub fn few_patterns(&self, rows: usize) -> Option<&Patterns> {
        self.patterns_within(rows).map(|_| self.patterns())
    }

    pub fn patterns(&self) -> &Patterns {
        cached(&self.patterns, || {
            let rows = self.data.rows();
            let Some(count) = self.patterns_within(rows) else {
                let (codes, mut seen) = (self.codes(), IndexSet::<&[u16], FixedState>::default());
                let of_row = (0..rows as u32).map(|row| seen.insert_full(codes.row(row)).0 as u32).collect();
                return Patterns::new(of_row, seen.len());
            };
            // The codes are the digits of the pattern's number.
            let (mut of_row, spare) = (vec![0; rows], u32::from(self.missing() > 0));
            for column in self.columns.iter().filter_map(|column| column.categories()) {
                let levels = column.levels.len() as u32;
                vectorised(|| {
                    for (number, &code) in of_row.iter_mut().zip(&column.codes) {
                        *number = *number * (levels + spare) + code.min(levels);
                    }
                });
            }
            Patterns::new(of_row, count)
        })
    }
}
