//! Cross-validation for statistics that add up over cases. Nothing is ever subtracted, so a gross outlier in the
//! held-out fold leaves no trace.

use rayon::prelude::*;

use super::interface::Sample;
use crate::base::Result;
use crate::data::folds::{Parts, complement};

/// How many totals are held at each level, unless they are large.
pub const FAN: usize = 10;

type Visit<'a, T> = dyn Fn(usize, T) -> Result<()> + Sync + 'a;

pub trait Additive: Sync {
    type Total: Clone + Send + Sync;

    fn sample(&self) -> &Sample<'_>;

    fn empty(&self) -> Self::Total;

    fn with_rows(&self, total: Self::Total, rows: &[u32]) -> Result<Self::Total>;

    fn merged(total: Self::Total, other: &Self::Total) -> Self::Total;

    /// How many 8-byte numbers a total holds.
    fn size(&self) -> usize;

    /// Whether only a few totals may be held. Then the folds are taken in turn, and the threads share each.
    fn is_large(&self) -> bool;

    /// How many parts they are then divided into. More parts hold fewer totals, but sum the rows more often.
    fn ways(&self) -> usize {
        2
    }
}

/// How often so many folds are divided, if totals are small.
pub fn levels(folds: usize) -> usize {
    (folds - 1).max(1).ilog(FAN) as usize + 1
}

/// Visits the total of the sample without each chosen fold.
pub fn without_each<A: Additive>(
    adder: &A,
    Parts { folds, chosen }: Parts,
    visit: &Visit<A::Total>,
) -> Result<()> {
    let (parts, mut outside) = (Vec::from_iter(chosen.iter().map(|&fold| &folds[fold][..])), adder.empty());
    if chosen.len() < folds.len() {
        outside = adder.with_rows(outside, &complement(adder.sample().rows, &parts.concat()))?;
    }
    // The many short parallel steps cost less when a thread of the pool starts them.
    rayon::scope(|_| descend(adder, &parts, 0, outside, &|at, total| visit(chosen[at], total)))
}

fn descend<A: Additive>(
    adder: &A,
    folds: &[&[u32]],
    first: usize,
    outside: A::Total,
    visit: &Visit<A::Total>,
) -> Result<()> {
    if folds.len() == 1 {
        return visit(first, outside);
    }
    if adder.is_large() {
        // Rows are summed again at each division, so that one total is held for each.
        let size = folds.len().div_ceil(adder.ways());
        let outsides = std::iter::repeat_n(outside, folds.len().div_ceil(size));
        for (at, (part, outside)) in folds.chunks(size).zip(outsides).enumerate() {
            let others = [&folds[..at * size], &folds[at * size + part.len()..]].concat().concat();
            descend(adder, part, first + at * size, adder.with_rows(outside, &others)?, visit)?;
        }
        return Ok(());
    }
    let size = folds.len().div_ceil(FAN);
    let parts: Vec<A::Total> = folds
        .par_chunks(size)
        .map(|part| adder.with_rows(adder.empty(), &part.concat()))
        .collect::<Result<_>>()?;
    let one = |&(at, folds): &(usize, &[&[u32]])| {
        let others = parts[..at].iter().chain(&parts[at + 1..]);
        descend(adder, folds, first + at * size, others.fold(outside.clone(), A::merged), visit)
    };
    // A model takes about three totals more than its own.
    let numbers = adder.size() * (4 + FAN * (levels(folds.len()) - 1));
    adder.sample().room().each(numbers, &Vec::from_iter(folds.chunks(size).enumerate()), one).map(drop)
}
