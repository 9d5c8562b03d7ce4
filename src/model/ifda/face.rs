//! What one face can give: its top eigenpair, and a proof that none of its points beats a known ratio.

use nalgebra::{DMatrix, DVector};

use super::dominant::dominant;
use super::problem::{Problem, Signs};
use super::tableau::{LANES, RIDGE, Tableau, add_multiple};
use crate::base::numeric::{argmax, vectorised};

/// The top eigenpair of a face. The vector's largest entry is 1 or -1.
pub struct Top {
    pub bound: f64,
    pub vector: DVector<f64>,
}

/// A coordinate that has the wrong sign by less than this may owe that to rounding.
const SLACK: f64 = 1e-9;

/// The search for a proof takes so many steps for each variable, and stops at one that closes less than this
/// share of the gap. Giving up costs only time: the face's neighbours are then examined.
const STEPS: usize = 3;
const LEAST_GAIN: f64 = 1e-3;

impl Problem {
    /// The top eigenpair of a face, unless the face is empty or its bound is at most `floor`.
    pub fn top(&self, signs: &Signs, floor: f64) -> Option<Top> {
        vectorised(
            #[inline(always)]
            || {
                let factored = self.tableau.factored(signs, self.constraints.iter())?;
                let rows: Vec<&[f64]> = factored.whitened().map(|row| &row[..self.tableau.factors]).collect();
                let (bound, mut image) = dominant(&rows, floor)?;
                if image.iter().all(|&value| value == 0.0) {
                    image[0] = 1.0;
                }
                let mut vector = factored.solve(&image);
                let largest = vector.iter().fold(0.0, |largest, value| value.abs().max(largest));
                for value in &mut vector {
                    *value = if value.abs() > 1e-14 * largest { *value / largest } else { 0.0 };
                }
                Some(Top { bound, vector: vector.into() })
            },
        )
    }
}

/// A ratio to beat. On a face, J(a) is above it just where a'Ma < 0, for M = W - B / floor.
pub struct Floor<'a> {
    problem: &'a Problem,
    pub ratio: f64,
    /// [M | the signs as a diagonal matrix].
    tableau: Tableau,
}

impl<'a> Floor<'a> {
    /// With a `ratio` of 0, M is not finite and cannot be factored, so no face is closed.
    pub fn new(problem: &'a Problem, ratio: f64) -> Self {
        let (Problem { between, within, .. }, size) = (problem, problem.size());
        let form = [0, 1].map(|side| &within[side] - &between[side] * between[side].transpose() / ratio);
        Self {
            problem,
            ratio,
            tableau: Tableau::new(&form, &[DMatrix::zeros(size, 0), DMatrix::identity(size, size)]),
        }
    }

    /// Whether it is proved that no point with these signs beats the floor, though the face's bound does.
    ///
    /// Up to its scale, a point is v + u, where v is the top eigenvector and u is W-orthogonal to it, so that
    /// a'Ma = u'Mu + v'Mv. If no other eigenvalue is above the floor, M is positive definite for u. Then the
    /// least u'Mu that mends the wrong signs of v, or those of -v, is a convex problem.
    pub fn closes(&self, signs: &Signs, top: &Top) -> bool {
        let (problem, size) = (self.problem, signs.len());
        let image = problem.within_on(signs, &top.vector) + &top.vector * RIDGE;
        let excess = image.dot(&top.vector) * (top.bound / self.ratio - 1.0);
        vectorised(
            #[inline(always)]
            || {
                let constraints = problem.constraints.iter().chain([&image]);
                let Some(factored) = self.tableau.factored(signs, constraints) else { return false };
                let width = size.next_multiple_of(LANES);
                let mut inverse = vec![0.0; size * width];
                for row in factored.whitened() {
                    for (sums, &factor) in inverse.chunks_exact_mut(width).zip(row) {
                        add_multiple(sums, factor, row);
                    }
                }
                [1.0, -1.0].into_iter().all(|side| {
                    // A variable of any sign has no lower limit. This one is finite, so that 0 times it is 0.
                    let mut shortfall = vec![-1e300; width];
                    for &at in &problem.signed {
                        shortfall[at] = side * f64::from(signs[at]) * top.vector[at] - SLACK;
                    }
                    costs_more(&inverse, shortfall, excess)
                })
            },
        )
    }
}

/// Whether u'Mu > `excess` for every u with u >= `shortfall`, given the rows of Q, the inverse of M. By duality
/// that holds if 2 y'shortfall - y'Qy > `excess` for some y >= 0, which is sought a coordinate at a time.
#[inline(always)]
fn costs_more(inverse: &[f64], mut shortfall: Vec<f64>, excess: f64) -> bool {
    let width = shortfall.len();
    let diagonal: Vec<f64> = inverse.iter().step_by(width + 1).map(|entry| entry + RIDGE).collect();
    let (mut weights, mut cost) = (vec![0.0f64; diagonal.len()], 0.0);
    for _ in 0..STEPS * width {
        let step = |at: usize| (shortfall[at] / diagonal[at]).max(-weights[at]);
        let gain = |at: usize| step(at) * (2.0 * shortfall[at] - step(at) * diagonal[at]);
        let at = argmax((0..diagonal.len()).map(gain));
        let (step, gain) = (step(at), gain(at));
        cost += gain;
        if cost > excess || gain < LEAST_GAIN * (excess - cost) {
            break;
        }
        weights[at] += step;
        add_multiple(&mut shortfall, -step, &inverse[at * width..]);
    }
    cost > excess
}
