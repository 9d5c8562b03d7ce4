//! Which rows of categorical predictors are equal, so that work on them is done once.

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use super::{Frame, cached};
use crate::base::numeric::vectorised;
use crate::data::MISSING;

/// A number for each row, below `count`, that only equal rows share.
pub struct Patterns {
    of_row: Vec<u32>,
    count: usize,
}

/// Cases of one class that have the predictors of `row`.
#[derive(Clone, Copy, Default)]
pub struct Bundle {
    pub row: u32,
    pub class: u32,
    pub cases: u32,
    /// Whether they are their pattern's largest bundle. A rule can get no more than that one right.
    pub leads: bool,
}

impl Patterns {
    /// One row for each pattern among `rows`, and for each of `rows` the position of its pattern.
    pub fn distinct(&self, rows: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let (mut positions, mut firsts) =
            (vec![MISSING; self.count], Vec::with_capacity(self.count.min(rows.len())));
        let (mut places, of_row) = (vec![0; rows.len()], &self.of_row[..]);
        for (place, &row) in places.iter_mut().zip(rows) {
            let position = &mut positions[of_row[row as usize] as usize];
            if *position == MISSING {
                *position = firsts.len() as u32;
                firsts.push(row);
            }
            *place = *position;
        }
        (firsts, places)
    }

    /// The cases of `rows` by pattern and class.
    pub fn bundles(&self, rows: &[u32], labels: &[u32], classes: usize) -> Vec<Bundle> {
        let (mut counts, mut examples) = (vec![0u32; self.count * classes], vec![0; self.count]);
        for &row in rows {
            let pattern = self.of_row[row as usize] as usize;
            counts[pattern * classes + labels[row as usize] as usize] += 1;
            examples[pattern] = row;
        }
        let (mut bundles, mut filled) = (vec![Bundle::default(); counts.len().min(rows.len()) + 1], 0);
        for (counts, row) in counts.chunks_exact(classes).zip(examples) {
            let rank = |(&cases, class): (&u32, u32)| u64::from(cases) << 32 | u64::from(class);
            let leader = counts.iter().zip(0..).map(rank).max().unwrap_or_default() as u32;
            for (&cases, class) in counts.iter().zip(0..) {
                bundles[filled] = Bundle { row, class, cases, leads: class == leader };
                filled += usize::from(cases > 0);
            }
        }
        bundles.truncate(filled);
        bundles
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
                return Patterns { of_row, count: seen.len() };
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
            Patterns { of_row, count }
        })
    }
}
