//! Maximising J(a) = (a' B_C a + δ |a|' B_R |a|) / (a' W_C a + δ |a|' W_R |a|) under linear constraints.
//!
//! On the vectors with one pattern of signs, a face, J is a Rayleigh quotient. Its top eigenvalue there
//! bounds J on that face and on every face made from it by zeroing signs.

use nalgebra::{DMatrix, DVector};

use super::tableau::Tableau;
use crate::base::numeric::indices_where;
use crate::model::scatter::narrowed;
use crate::model::whitening::Whitening;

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
    pub tableau: Tableau,
}

/// A feasible vector and its J.
#[derive(Clone)]
pub struct Point {
    pub ratio: f64,
    pub vector: DVector<f64>,
}

impl Point {
    pub fn beats(&self, other: &Self) -> bool {
        self.ratio > other.ratio * (1.0 + 1e-13)
    }

    /// The better of two; the first unless the second is clearly better.
    pub fn or_better(self, other: Self) -> Self {
        if other.beats(&self) { other } else { self }
    }
}

impl Problem {
    pub fn new(between: [DMatrix<f64>; 2], within: [DMatrix<f64>; 2], signed: Vec<usize>) -> Self {
        let narrow = between.each_ref().map(narrowed);
        Self { tableau: Tableau::new(&within, &narrow), between, within, signed, constraints: Vec::new() }
    }

    pub fn size(&self) -> usize {
        self.within[0].nrows()
    }

    /// The numerator's and the denominator's parts: of the centres, and of the ranges.
    pub fn parts(&self, a: &DVector<f64>) -> ([f64; 2], [f64; 2]) {
        let sides = [a, &a.abs()];
        let between = [0, 1].map(|side| self.between[side].tr_mul(sides[side]).norm_squared());
        (between, [0, 1].map(|side| (&self.within[side] * sides[side]).dot(sides[side])))
    }

    /// W a, for the W of a face.
    pub fn within_on(&self, signs: &Signs, a: &DVector<f64>) -> DVector<f64> {
        let signed = |a: &DVector<f64>| DVector::from_fn(a.len(), |at, _| a[at] * f64::from(signs[at]));
        &self.within[0] * a + signed(&(&self.within[1] * signed(a)))
    }

    pub fn point(&self, vector: DVector<f64>) -> Point {
        let (between, within) = self.parts(&vector);
        Point {
            ratio: (between[0] + between[1]) / (within[0] + within[1]).max(1e-12 * vector.norm_squared()),
            vector,
        }
    }

    /// For each variable, whether J surely falls as it leaves 0 downward, and upward. That is known only at a point where J is
    /// level on its face, and the constraints have full rank there.
    pub fn descents(&self, Point { ratio, vector }: &Point) -> Option<Vec<[bool; 2]>> {
        let (signs, sides) = (self.signs_of(vector), [vector, &vector.abs()]);
        let pulls = [0, 1].map(|side| &self.between[side] * self.between[side].tr_mul(sides[side]));
        let [mut centres, ranges] =
            [0, 1].map(|side| &pulls[side] - &self.within[side] * sides[side] * *ratio);
        let face = indices_where(0..signs.len(), |at| signs[at] != 0);
        let on_face = |centres: &DVector<f64>| {
            DVector::from_iterator(
                face.len(),
                face.iter().map(|&at| centres[at] + f64::from(signs[at]) * ranges[at]),
            )
        };
        if !self.constraints.is_empty() {
            let all = DMatrix::from_columns(&self.constraints);
            let own = all.select_rows(&face);
            let whitening = Whitening::of(own.tr_mul(&own), 0..all.ncols());
            let map = Some(&whitening.map).filter(|map| map.is_square())?;
            centres -= all * map.tr_mul(&(map * own.tr_mul(&on_face(&centres))));
        }
        let small = 1e-7 * (pulls[0].amax() + pulls[1].amax());
        let falls = |at: usize| [-1.0, 1.0].map(|sign| sign * centres[at] + ranges[at] < -100.0 * small);
        (on_face(&centres).amax() < small).then(|| Vec::from_fn(signs.len(), falls))
    }

    /// The face on which every signed variable is 0.
    pub fn unsigned_face(&self) -> Signs {
        self.signs_of(&DVector::zeros(self.size()))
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
}
