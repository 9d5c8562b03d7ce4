//! A data set's predictors in the form that models read.

mod codes;
mod coding;
mod fill;
mod matrix;
mod patterns;
mod ranks;
mod schema;

use std::sync::{Arc, OnceLock};

pub use codes::Codes;
pub use coding::{Coding, Term};
pub use fill::Fill;
pub use matrix::{Matrix, Terms};
pub use patterns::Patterns;
use prefetch_index::prefetch_index;
use ranks::Ranks;
use rayon::prelude::*;
pub use schema::{Measure, Schema, is_discrete};

use crate::data::{Dataset, Values};

/// The predictors of a data set, matched to a schema, with layouts that are built on first use.
pub struct Frame {
    pub data: Arc<Dataset>,
    pub schema: Arc<Schema>,
    /// One for each variable of the schema, with its levels.
    pub columns: Vec<Arc<Values>>,
    is_filled: bool,
    missing: OnceLock<usize>,
    codes: OnceLock<Codes>,
    patterns: OnceLock<Patterns>,
    matrices: [OnceLock<Matrix>; 4],
    ranks: OnceLock<Ranks>,
}

/// Like `get_or_init`, but safe for parallel work: a thread that waited for the lock could be the
/// very one that holds it. Two threads may both compute the value; one copy is kept.
pub fn cached<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}

/// How many columns are worth a thread.
fn columns_at_once(data: &Dataset) -> usize {
    10_000usize.div_ceil(data.rows().max(1))
}

/// Asks the processor for some cells ahead of their use. Met one by one, scattered rows cost more than
/// the work on them.
#[inline(always)]
fn prefetch<T>(cells: &[T]) {
    let mut at = 0;
    while at < cells.len() {
        prefetch_index(cells, at);
        at += 64 / size_of::<T>();
    }
    prefetch_index(cells, cells.len().saturating_sub(1));
}

/// How many rows ahead that is.
const AHEAD: usize = 12;

impl Frame {
    fn new(data: Arc<Dataset>, schema: Arc<Schema>, columns: Vec<Arc<Values>>) -> Self {
        let (missing, codes, patterns, matrices, ranks) = Default::default();
        Self { data, schema, columns, is_filled: false, missing, codes, patterns, matrices, ranks }
    }

    /// A frame of the same columns, which it shares.
    pub fn without_layouts(&self) -> Self {
        Self::new(self.data.clone(), self.schema.clone(), self.columns.clone())
    }

    /// Whether two frames hold the very same columns of one data set.
    pub fn is_same(&self, other: &Self) -> bool {
        let columns = |frame: &'_ Self| frame.columns.iter().map(Arc::as_ptr).collect::<Vec<_>>();
        Arc::ptr_eq(&self.data, &other.data) && columns(self) == columns(other)
    }

    /// The number of missing cells.
    pub fn missing(&self) -> usize {
        let columns = self.columns.par_iter().with_min_len(columns_at_once(&self.data));
        *cached(&self.missing, || columns.map(|column| column.missing()).sum())
    }

    pub fn is_complete(&self, row: u32) -> bool {
        !self.columns.iter().any(|column| column.is_missing(row as usize))
    }

    /// The variables that are not categories, as plain numbers: an interval gives its two bounds.
    pub fn numbers(&self) -> Vec<&[f64]> {
        let mut numbers = Vec::new();
        for (column, variable) in self.columns.iter().zip(&self.schema.variables) {
            if let Some((lower, upper)) = column.bounds() {
                numbers.push(lower);
                numbers.extend(matches!(variable.measure, Measure::Interval { .. }).then_some(upper));
            }
        }
        numbers
    }
}
