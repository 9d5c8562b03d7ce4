//! The top eigenpair of one face. A proof needs tens of thousands, of a dozen variables each, and there
//! general matrix routines spend most of their time on setting up. So the constraints are eliminated,
//! and the denominator factored, by row operations on one tableau [W | F].

use std::array::from_fn;

use nalgebra::{DMatrix, DVector};

use super::dominant::dominant;
use super::problem::{Problem, Signs};
use crate::base::numeric::{argmax, dot, indices_where, vectorised};

/// Rows are padded to a multiple of this, so that they are worked on in whole vectors.
const LANES: usize = 4;

/// The top eigenpair of a face.
pub struct Top {
    pub bound: f64,
    pub vector: DVector<f64>,
}

/// A face's tableau is `centres` plus `ranges` times the signs of each entry's row and column.
#[derive(Clone)]
pub struct Tableau {
    centres: Vec<f64>,
    ranges: Vec<f64>,
    /// The length of a row, and where F starts in it and how long it is.
    width: usize,
    start: usize,
    factors: usize,
}

impl Tableau {
    pub fn new(between: &[DMatrix<f64>; 2], within: &[DMatrix<f64>; 2]) -> Self {
        // Only F F' matters, so F needs no more columns than rows.
        let between = between.each_ref().map(|factor| factor.transpose().qr().r().transpose());
        let (size, classes) = between[0].shape();
        let start = size.next_multiple_of(LANES);
        let width = start + (2 * classes).next_multiple_of(LANES);
        let [centres, ranges] = [0, 1].map(|side| {
            let mut columns = DMatrix::zeros(width, size);
            columns.rows_mut(0, size).copy_from(&within[side]);
            columns.rows_mut(start + side * classes, classes).tr_copy_from(&between[side]);
            columns.data.into()
        });
        Self { centres, ranges, width, start, factors: 2 * classes }
    }
}

/// Updates each entry of `row` from those beside it in `others`.
#[inline(always)]
fn update<const N: usize>(row: &mut [f64], others: [&[f64]; N], new: impl Fn(f64, [f64; N]) -> f64) {
    let row = row.as_chunks_mut::<LANES>().0;
    let others: [_; N] = from_fn(|other| &others[other].as_chunks::<LANES>().0[..row.len()]);
    for at in 0..row.len() {
        row[at] = from_fn(|lane| new(row[at][lane], from_fn(|other| others[other][at][lane])));
    }
}

#[inline(always)]
fn add_multiple(row: &mut [f64], factor: f64, other: &[f64]) {
    update(row, [other], |entry, [other]| entry + factor * other);
}

impl Problem {
    /// The top eigenpair of a face, unless the face is empty or its bound is at most `floor`.
    pub fn top(&self, signs: &Signs, floor: f64) -> Option<Top> {
        vectorised(
            #[inline(always)]
            || self.solve(signs, floor),
        )
    }

    /// Solves the constraints by elimination, and returns the pivots. Each pivot's value is its row of
    /// `combinations` times the values still free; a constraint that the others imply gives no pivot.
    #[inline(always)]
    fn eliminate(&self, signs: &[f64], combinations: &mut [f64], sizes: &mut [f64]) -> Vec<usize> {
        let (mut pivots, width) = (Vec::with_capacity(self.constraints.len()), signs.len());
        for constraint in &self.constraints {
            let (earlier, rest) = combinations.split_at_mut(pivots.len() * width);
            let row = &mut rest[..sizes.len()];
            row[..constraint.len()].copy_from_slice(constraint.as_slice());
            update(row, [signs], |entry, [sign]| entry * sign.abs());
            update(sizes, [row], |_, [entry]| entry.abs());
            for (at, &pivot) in pivots.iter().enumerate() {
                let (factor, combination) = (std::mem::take(&mut row[pivot]), &earlier[at * width..]);
                add_multiple(row, factor, combination);
                update(sizes, [combination], |size, [weight]| size + (factor * weight).abs());
            }
            // What is left of an entry after cancellation is rounding error.
            update(row, [sizes], |entry, [size]| if entry.abs() > 1e-10 * size { entry } else { 0.0 });
            let pivot = argmax(row.iter().map(|entry| entry.abs()));
            let leading = std::mem::take(&mut row[pivot]);
            if leading != 0.0 {
                update(row, [], |entry, []| entry / -leading);
                pivots.push(pivot);
            }
        }
        pivots
    }

    #[inline(always)]
    fn solve(&self, face: &Signs, floor: f64) -> Option<Top> {
        let (&Tableau { width, start, factors, .. }, size) = (&self.tableau, face.len());
        let mut space = vec![0.0; (size + 2 + self.constraints.len()) * width];
        let (rows, rest) = space.split_at_mut(size * width);
        let (signs, rest) = rest.split_at_mut(width);
        let (spare, combinations) = rest.split_at_mut(width);
        let row = |at: usize| at * width..(at + 1) * width;
        signs.fill(1.0);
        signs.iter_mut().zip(face).for_each(|(sign, &given)| *sign = given.into());
        let pivots = self.eliminate(signs, combinations, &mut spare[..start]);
        let steps = pivots.iter().enumerate().map(|(step, &pivot)| (pivot, &combinations[row(step)]));
        let mut free = indices_where(0..size, |at| face[at] != 0);
        if free.len() == pivots.len() {
            return None;
        }
        for &at in &free {
            let (Tableau { centres, ranges, .. }, own) = (&self.tableau, signs[at]);
            let parts = [&centres[row(at)], &ranges[row(at)], signs];
            update(&mut rows[row(at)], parts, |_, [centre, range, sign]| centre + own * sign * range);
        }
        for (pivot, combination) in steps.clone() {
            free.retain(|at| *at != pivot);
            spare.copy_from_slice(&rows[row(pivot)]);
            let corner = spare[pivot];
            add_multiple(spare, corner, combination);
            for &at in &free {
                let row = &mut rows[row(at)];
                let (across, down) = (row[pivot], combination[at]);
                update(row, [combination, spare], |entry, [weight, other]| {
                    entry + across * weight + down * other
                });
            }
        }
        // Cholesky's method, which leaves [U | U'^-1 F] where U'U is W.
        for (done, &pivot) in free.iter().enumerate() {
            let (above, below) = rows.split_at_mut((pivot + 1) * width);
            let (own, diagonal) = (&mut above[row(pivot)], |at: usize| at / LANES * LANES);
            // The variables have unit variance, so this is far below any accuracy that matters; it keeps
            // the rare singular face solvable.
            let root = Some(own[pivot] + 1e-12).filter(|&square| square > 0.0)?.sqrt();
            update(&mut own[diagonal(pivot)..], [], |entry, []| entry * root.recip());
            for &at in &free[done + 1..] {
                add_multiple(&mut below[row(at - pivot - 1)][diagonal(at)..], -own[at], &own[diagonal(at)..]);
            }
            spare[pivot] = root;
        }
        let factor: Vec<&[f64]> = free.iter().map(|&at| &rows[row(at)][start..][..factors]).collect();
        let (bound, mut solved) = dominant(&factor, floor)?;
        if solved.iter().all(|&value| value == 0.0) {
            solved[0] = 1.0;
        }
        let mut vector = vec![0.0; size];
        for (&at, value) in free.iter().zip(solved).rev() {
            vector[at] = (value - dot(&rows[row(at)][at + 1..], &vector[at + 1..])) / spare[at];
        }
        steps.rev().for_each(|(pivot, combination)| vector[pivot] = dot(combination, &vector));
        let largest = vector.iter().fold(0.0, |largest, value| value.abs().max(largest));
        for value in &mut vector {
            *value = if value.abs() > 1e-14 * largest { *value / largest } else { 0.0 };
        }
        Some(Top { bound, vector: vector.into() })
    }
}
