//! Maximising J(a) = (a' B_C a + δ |a|' B_R |a|) / (a' W_C a + δ |a|' W_R |a|) under linear constraints.
//!
//! On the vectors with one pattern of signs, a face, J is a Rayleigh quotient. Its top eigenvalue there
//! bounds J on that face and on every face made from it by zeroing signs.

use nalgebra::{DMatrix, DVector};

use super::dominant::dominant;

/// -1, 0 or 1 for each variable. A variable whose ranges do not vary always has 1.
pub type Signs = Vec<i8>;

#[derive(Clone)]
pub struct Problem {
    /// F for the centres and √δ F for the ranges, where F F' is the between-class matrix.
    pub between: [DMatrix<f64>; 2],
    /// W_C and δ W_R.
    pub within: [DMatrix<f64>; 2],
    /// The variables whose sign matters.
    pub signed: Vec<usize>,
    /// a must be orthogonal to these.
    pub constraints: Vec<DVector<f64>>,
}

/// A feasible vector and its J.
#[derive(Clone)]
pub struct Point {
    pub ratio: f64,
    pub vector: DVector<f64>,
}

impl Point {
    /// The better of two; the first unless the second is clearly better.
    pub fn or_better(self, other: Self) -> Self {
        if other.ratio > self.ratio * (1.0 + 1e-13) { other } else { self }
    }
}

/// The top eigenpair of a face.
pub struct Top {
    pub bound: f64,
    pub vector: DVector<f64>,
}

impl Problem {
    pub fn size(&self) -> usize {
        self.within[0].nrows()
    }

    /// The numerator's and the denominator's parts: of the centres, and of the ranges.
    pub fn parts(&self, a: &DVector<f64>) -> ([f64; 2], [f64; 2]) {
        let sides = [a, &a.abs()];
        let between = [0, 1].map(|side| self.between[side].tr_mul(sides[side]).norm_squared());
        (between, [0, 1].map(|side| (&self.within[side] * sides[side]).dot(sides[side])))
    }

    pub fn point(&self, vector: DVector<f64>) -> Point {
        let (between, within) = self.parts(&vector);
        Point {
            ratio: (between[0] + between[1]) / (within[0] + within[1]).max(1e-12 * vector.norm_squared()),
            vector,
        }
    }

    pub fn signs_of(&self, a: &DVector<f64>) -> Signs {
        let mut signs = vec![1; a.len()];
        self.signed.iter().for_each(|&at| signs[at] = i8::from(a[at] > 0.0) - i8::from(a[at] < 0.0));
        signs
    }

    /// Whether a vector lies on a face or on its mirror image.
    pub fn lies_on(&self, a: &DVector<f64>, signs: &Signs) -> bool {
        let along = || self.signed.iter().map(|&at| a[at] * f64::from(signs[at]));
        along().all(|value| value >= 0.0) || along().all(|value| value <= 0.0)
    }

    /// Solves the constraints on `support` by elimination. Each step is a position whose value is a
    /// combination of those still free; a constraint that the others imply gives no step.
    fn eliminations(&self, support: &[usize]) -> Vec<(usize, DVector<f64>)> {
        let mut steps: Vec<(usize, DVector<f64>)> = Vec::new();
        for constraint in &self.constraints {
            let mut row = constraint.select_rows(support);
            let mut sizes = row.abs();
            for (pivot, combination) in &steps {
                let factor = std::mem::take(&mut row[*pivot]);
                row.axpy(factor, combination, 1.0);
                sizes.zip_apply(combination, |size, weight| *size += (factor * weight).abs());
            }
            // What is left of an entry after cancellation is rounding error.
            row.zip_apply(&sizes, |entry, size| {
                *entry = if entry.abs() > 1e-10 * size { *entry } else { 0.0 }
            });
            let pivot = row.iamax();
            let leading = std::mem::take(&mut row[pivot]);
            if leading != 0.0 {
                steps.push((pivot, row / -leading));
            }
        }
        steps
    }

    /// The top eigenpair of a face, unless the face is empty or its bound is at most `floor`.
    pub fn top(&self, signs: &Signs, floor: f64) -> Option<Top> {
        let support: Vec<usize> = (0..signs.len()).filter(|&at| signs[at] != 0).collect();
        if support.is_empty() {
            return None;
        }
        let (size, sign) = (support.len(), |at: usize| f64::from(signs[support[at]]));
        let entry = |side: usize, i: usize, j: usize| self.within[side][(support[i], support[j])];
        let mut within =
            DMatrix::from_fn(size, size, |i, j| entry(0, i, j) + sign(i) * sign(j) * entry(1, i, j));
        let classes = self.between[0].ncols();
        let mut factor =
            DMatrix::from_fn(size, classes + self.between[1].ncols(), |i, k| match k.checked_sub(classes) {
                None => self.between[0][(support[i], k)],
                Some(k) => sign(i) * self.between[1][(support[i], k)],
            });
        let steps = self.eliminations(&support);
        for (pivot, combination) in &steps {
            let mixed = within.column(*pivot) + combination * (within[(*pivot, *pivot)] / 2.0);
            within.ger(1.0, combination, &mixed, 1.0);
            within.ger(1.0, &mixed, combination, 1.0);
            factor.ger(1.0, combination, &factor.row(*pivot).transpose(), 1.0);
        }
        let free: Vec<usize> = (0..size).filter(|at| steps.iter().all(|step| step.0 != *at)).collect();
        if free.is_empty() {
            return None;
        } else if free.len() < size {
            within = DMatrix::from_fn(free.len(), free.len(), |i, j| within[(free[i], free[j])]);
            factor = factor.select_rows(&free);
        }
        // The variables have unit variance, so this is far below any accuracy that matters; it keeps
        // the rare singular face solvable.
        (0..free.len()).for_each(|at| within[(at, at)] += 1e-12);
        let lower = within.cholesky()?.unpack_dirty();
        lower.solve_lower_triangular_mut(&mut factor);
        let (bound, mut solved) = dominant(&factor, floor)?;
        if solved.amax() == 0.0 {
            solved[0] = 1.0;
        }
        lower.tr_solve_lower_triangular_mut(&mut solved);
        let mut on_support = DVector::zeros(size);
        free.iter().zip(&solved).for_each(|(&at, &value)| on_support[at] = value);
        steps.iter().rev().for_each(|(pivot, combination)| on_support[*pivot] = combination.dot(&on_support));
        let (mut vector, largest) = (DVector::zeros(signs.len()), on_support.amax());
        let scaled = on_support.iter().map(|value| value / largest);
        support
            .iter()
            .zip(scaled)
            .for_each(|(&at, value)| vector[at] = if value.abs() > 1e-14 { value } else { 0.0 });
        Some(Top { bound, vector })
    }
}
