//! The form M = W - B / floor, which is negative just where J is above the floor.

use nalgebra::{DMatrix, DVector};

use super::problem::Problem;
use crate::base::numeric::indices_where;

/// The parts for a and for |a|.
pub type Form = [DMatrix<f64>; 2];

impl Problem {
    pub fn form(&self, floor: f64) -> Form {
        [0, 1].map(|side| &self.within[side] - &self.between[side] * self.between[side].transpose() / floor)
    }

    /// A form that is nowhere above `form`, and whose proof is usually much shorter; `None` if `best` has no zero,
    /// or under many constraints, where other faces come close and it seldom helps.
    ///
    /// At a zero of the maximum, M has a kink and rises both ways. Beyond the kink each face's quadratic would fall, so
    /// no face around the maximum is definite and the proof must visit them all. The kinks are taken off as multiples
    /// of |a_i a_j| ± a_i a_j, which are never negative.
    pub fn lowered(&self, form: &Form, best: &DVector<f64>) -> Option<Form> {
        let (zeros, others): (Vec<usize>, Vec<usize>) = self.signed.iter().partition(|&&at| best[at] == 0.0);
        if zeros.is_empty() || others.is_empty() || 4 * self.constraints.len() > self.signed.len() {
            return None;
        }
        let (mut slopes, kinks) = (&form[0] * best, &form[1] * best.abs());
        if !self.constraints.is_empty() {
            // Lagrange's multipliers leave no slope along the variables in use.
            let used = indices_where(0..best.len(), |at| best[at] != 0.0);
            let gradient = DVector::from_fn(best.len(), |at, _| slopes[at] + best[at].signum() * kinks[at]);
            let constraints = DMatrix::from_columns(&self.constraints);
            let on_used = constraints.select_rows(&used);
            let multipliers =
                on_used.tr_mul(&on_used).cholesky()?.solve(&on_used.tr_mul(&gradient.select_rows(&used)));
            slopes -= constraints * multipliers;
        }
        let (mut lower, norm) = (form.clone(), others.iter().map(|&at| best[at].powi(2)).sum::<f64>());
        for &zero in zeros.iter().filter(|&&zero| kinks[zero] > 0.0) {
            let (kink, slope) = (kinks[zero], slopes[zero].clamp(-kinks[zero], kinks[zero]));
            for &other in &others {
                for (lower, part) in lower.iter_mut().zip([slope * best[other], kink * best[other].abs()]) {
                    lower[(zero, other)] -= part / norm;
                    lower[(other, zero)] -= part / norm;
                }
            }
        }
        Some(lower)
    }
}
