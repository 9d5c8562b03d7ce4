//! The sizes that dda refuses, each far above ordinary use.

use super::{Error, Result, text::grouped};

/// An upper bound on one kind of size.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    /// What is counted.
    pub what: &'static str,
    /// The largest count allowed.
    pub most: usize,
}

impl Limit {
    /// Fails if `size` is past the limit. Sizes are floats so that products cannot overflow.
    pub(crate) fn check(self, size: f64) -> Result<()> {
        if size <= self.most as f64 {
            return Ok(());
        }
        let size = if size < 1e15 { grouped(size as usize) } else { format!("{:e}", size.min(f64::MAX)) };
        Err(Error::new(format!("{size} {} is past the limit of {}", self.what, grouped(self.most)))
            .help("use fewer; `help limits` lists all limits"))
    }
}

macro_rules! limits {
    ($($name:ident = $most:expr, $what:literal;)+) => {
        $(#[doc = concat!("The most ", $what, ".")]
        pub const $name: Limit = Limit { what: $what, most: $most };)+
        /// Every limit.
        pub const ALL: &[Limit] = &[$($name),+];
    };
}

limits! {
    ROWS = 100_000_000, "rows in memory";
    COLUMNS = 100_000, "columns";
    CELLS = 1_000_000_000, "cells in one data set, model or result";
    RECORD_BYTES = 64 << 20, "bytes in one row of a text file";
    CLASSES = 1_000, "classes";
    LEVELS = 10_000, "levels of one predictor";
    TERMS = 5_000, "terms in a covariance or correlation matrix";
    SIMULATED_CELLS = 500_000_000, "simulated cells (cases times variables)";
    CORRELATED_VARIABLES = 20, "variables in an enumerated Bahadur population";
    POPULATION_CELLS = 1 << 26, "cells of a Bahadur population (classes times 2^P)";
    REPEATS = 1_000, "repeats of cross-validation";
    REPLICATES = 100_000_000, "replicates of a study";
    COMBINATIONS = 10_000, "combinations from each(..)";
    RESULT_ROWS = 10_000_000, "rows in the table of a study";
    NESTING = 32, "levels of nested brackets";
    OPERATORS = 2_000, "operators in one expression";
    INCLUDE_DEPTH = 16, "levels of nested includes";
    LIST_ITEMS = 1_000_000, "items in a list or range";
    SCRIPT_BYTES = 16 << 20, "bytes in a script or a string";
    STATEMENTS = 1_000_000, "statements in one run, with loops unrolled";
}
