//! Categorical predictors row by row.

use rayon::prelude::*;

use super::{Frame, cached, fetched};

/// Level codes, row by row. A missing value has the code after its variable's last level.
pub struct Codes {
    cells: Vec<u16>,
    width: usize,
}

impl Codes {
    #[inline]
    pub fn row(&self, row: u32) -> &[u16] {
        &self.cells[row as usize * self.width..][..self.width]
    }

    /// `rows` in short runs, each fetched from memory as it is handed out.
    pub fn runs<'a>(&'a self, rows: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
        fetched(rows, self.cells.len(), |row| self.row(row))
    }

    pub fn rows(&self, rows: &[u32]) -> Vec<&[u16]> {
        rows.iter().map(|&row| self.row(row)).collect()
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
}
