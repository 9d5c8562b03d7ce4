//! The top eigenpair of a positive semidefinite matrix. A proof needs tens of thousands of tiny ones,
//! for which repeated squaring is several times faster than a full decomposition.

use nalgebra::{DMatrix, DVector};

use crate::base::numeric::{argmax, eigen, vectorised};

/// The largest eigenvalue of F F' and its vector, unless the value is at most `floor`.
pub fn dominant(factor: &DMatrix<f64>, floor: f64) -> Option<(f64, DVector<f64>)> {
    if factor.nrows() > factor.ncols() {
        return dominant(&factor.transpose(), floor).map(|(value, vector)| (value, factor * vector));
    }
    let vector = vectorised(
        #[inline(always)]
        || match factor.nrows() {
            0..=4 => by_squaring::<4>(factor),
            5..=8 => by_squaring::<8>(factor),
            9..=12 => by_squaring::<12>(factor),
            _ => None,
        },
    );
    let found = match vector {
        Some(vector) => (factor.tr_mul(&vector).norm_squared() / vector.norm_squared(), vector),
        None => {
            let gram = factor * factor.transpose();
            if (DMatrix::identity(gram.nrows(), gram.nrows()) * floor - &gram).cholesky().is_some() {
                return None;
            }
            let (values, vectors) = eigen(gram);
            (values[0], vectors.column(0).into_owned())
        }
    };
    Some(found).filter(|found| found.0 > floor)
}

/// `scale` times the sum of the columns' outer products, in the first `size` rows.
#[inline(always)]
fn outer_sum<const N: usize>(columns: &[[f64; N]], size: usize, scale: f64) -> [[f64; N]; N] {
    let mut sum = [[0.0; N]; N];
    for (at, row) in sum.iter_mut().enumerate().take(size) {
        let mut total = [0.0; N];
        for column in columns {
            for other in 0..N {
                total[other] += column[at] * column[other];
            }
        }
        for other in 0..N {
            row[other] = total[other] * scale;
        }
    }
    sum
}

/// `None` if the top eigenvalue is 0, or too near the next.
#[inline(always)]
fn by_squaring<const N: usize>(factor: &DMatrix<f64>) -> Option<DVector<f64>> {
    let size = factor.nrows();
    let padded = |column: &[f64]| std::array::from_fn(|at| column.get(at).copied().unwrap_or(0.0));
    let columns: Vec<[f64; N]> = factor.as_slice().chunks_exact(size).map(padded).collect();
    let trace = |matrix: &[[f64; N]; N]| (0..N).map(|at| matrix[at][at]).sum::<f64>();
    let mut power = outer_sum(&columns, size, 1.0);
    for _ in 0..16 {
        power = outer_sum(&power[..size], size, trace(&power).powi(-2));
        // The other eigenvalues had less than 1e-8 of the trace, so they now have less than 1e-16.
        if trace(&power) > 1.0 - 1e-8 {
            return Some(DVector::from_column_slice(
                &power[argmax((0..size).map(|at| power[at][at]))][..size],
            ));
        }
    }
    None
}
