//! Categorical predictors row by row, and the distinct rows among them.

use foldhash::fast::FixedState;
use indexmap::IndexSet;
use rayon::prelude::*;

use super::{AHEAD, Frame, cached, fetch};
use crate::base::Result;
use crate::data::MISSING;

/// Level codes, row by row. A missing value has the code after its variable's last level.
pub struct Codes {
    cells: Vec<u16>,
    width: usize,
}

impl Codes {
    pub fn row(&self, row: u32) -> &[u16] {
        &self.cells[row as usize * self.width..][..self.width]
    }

    /// Each of `rows` with its codes.
    pub fn each<'a>(&'a self, rows: &'a [u32]) -> impl Iterator<Item = (u32, &'a [u16])> {
        let fetched = rows.chunks(AHEAD).flat_map(|rows| fetch(&self.cells, self.width, rows));
        fetched.map(|&row| (row, self.row(row)))
    }
}

/// Which rows are equal.
pub struct Patterns {
    of_row: Vec<u32>,
    count: usize,
}

impl Patterns {
    /// One row for each pattern among `rows`, and for each of `rows` the position of its pattern.
    pub fn distinct(&self, rows: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let (mut position, mut firsts) = (vec![MISSING; self.count], Vec::new());
        let place = |&row: &u32| {
            let position = &mut position[self.of_row[row as usize] as usize];
            if *position == MISSING {
                *position = firsts.len() as u32;
                firsts.push(row);
            }
            *position
        };
        let places = rows.iter().map(place).collect();
        (firsts, places)
    }
}

impl Frame {
    pub fn codes(&self) -> &Codes {
        const BLOCK: usize = 1024;
        cached(&self.codes, || {
            let levels = self.schema.level_counts();
            let width = levels.len();
            let mut cells = vec![0; self.data.rows() * width];
            cells.par_chunks_mut(BLOCK * width.max(1)).enumerate().for_each(|(block, cells)| {
                let columns = self.columns.iter().filter_map(|column| column.categories());
                for (at, (column, &levels)) in columns.zip(&levels).enumerate() {
                    for (row, &code) in cells.chunks_exact_mut(width).zip(&column.codes[block * BLOCK..]) {
                        row[at] = code.min(levels as u32) as u16;
                    }
                }
            });
            Codes { cells, width }
        })
    }

    pub fn patterns(&self) -> &Patterns {
        cached(&self.patterns, || {
            let (codes, mut seen) = (self.codes(), IndexSet::<&[u16], FixedState>::default());
            let of_row =
                (0..self.data.rows() as u32).map(|row| seen.insert_full(codes.row(row)).0 as u32).collect();
            Patterns { of_row, count: seen.len() }
        })
    }

    /// `width` values for each of `rows`, computed once for each distinct pattern.
    pub fn by_pattern(
        &self,
        rows: &[u32],
        width: usize,
        compute: impl FnOnce(&[&[u16]]) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let (firsts, places) = self.patterns().distinct(rows);
        let values = compute(&firsts.iter().map(|&row| self.codes().row(row)).collect::<Vec<_>>())?;
        let mut spread = Vec::with_capacity(rows.len() * width);
        places.iter().for_each(|&place| spread.extend(&values[place as usize * width..][..width]));
        Ok(spread)
    }
}
