//! The sums of squares and products of a block of cases. The result is symmetric, which a general matrix
//! product does not know, so that takes three times as long.

use nalgebra::{DMatrix, DVector};
use pulp::{Simd, WithSimd};

use super::frame::Matrix;

/// The terms in a panel, and those of them that meet another panel at once.
const PANEL: usize = 8;
const BAND: usize = 4;

/// Adds the scatter of `rows` about their mean to the upper triangle, and returns the mean. The `next` rows are fetched meanwhile.
pub fn add_scatter(matrix: &Matrix, rows: &[u32], next: &[u32], scatter: &mut DMatrix<f64>) -> DVector<f64> {
    pulp::Arch::new().dispatch(Block { matrix, rows, next, scatter })
}

struct Block<'a> {
    matrix: &'a Matrix,
    rows: &'a [u32],
    next: &'a [u32],
    scatter: &'a mut DMatrix<f64>,
}

impl WithSimd for Block<'_> {
    type Output = DVector<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { matrix, rows, next, scatter } = self;
        let (cases, width, origin) = (rows.len(), matrix.width, matrix.row(rows[0]));
        // Panel by panel, each case's terms.
        let mut panels = vec![[0.0; PANEL]; width.div_ceil(PANEL) * cases];
        for (case, &row) in rows.iter().enumerate() {
            let (whole, rest) = matrix.row(row).as_chunks::<PANEL>();
            for (panel, terms) in whole.iter().enumerate() {
                panels[panel * cases + case] = *terms;
            }
            if let Some(last) = panels.get_mut(whole.len() * cases + case) {
                last[..rest.len()].copy_from_slice(rest);
            }
        }
        let mut mean = DVector::from_column_slice(origin);
        for (panel, mean) in panels.chunks_exact_mut(cases).zip(mean.as_mut_slice().chunks_mut(PANEL)) {
            mean.iter_mut().zip(centre(panel)).for_each(|(mean, shift)| *mean += shift);
        }
        let mut next = next.chunks(1 + cases / (width.div_ceil(PANEL).pow(2) + 1));
        for (first, panel) in (0..).step_by(PANEL).zip(panels.chunks_exact(cases)) {
            for band in (first..width).step_by(BAND) {
                matrix.prefetch(next.next().unwrap_or_default());
                let sums = products(simd, panel, &panels[band / PANEL * cases..], band % PANEL / BAND);
                for (term, sums) in (band..width).zip(sums) {
                    let column = &mut scatter.as_mut_slice()[term * width..][first..=term];
                    column.iter_mut().zip(sums).for_each(|(entry, sum)| *entry += sum);
                }
            }
        }
        mean
    }
}

/// Subtracts the mean, and returns it as measured from the first case. That keeps a large offset from
/// costing digits, and gives a constant exactly no variance.
#[inline(always)]
fn centre(panel: &mut [[f64; PANEL]]) -> [f64; PANEL] {
    let (origin, mut mean) = (panel[0], [0.0; PANEL]);
    for case in &*panel {
        for term in 0..PANEL {
            mean[term] += case[term] - origin[term];
        }
    }
    mean.iter_mut().for_each(|sum| *sum /= panel.len() as f64);
    for case in panel {
        for term in 0..PANEL {
            case[term] = case[term] - origin[term] - mean[term];
        }
    }
    mean
}

/// The sums of the products of one band of `other` with the whole of `panel`.
#[inline(always)]
fn products<S: Simd>(
    simd: S,
    panel: &[[f64; PANEL]],
    other: &[[f64; PANEL]],
    band: usize,
) -> [[f64; PANEL]; BAND] {
    let mut sums = [[0.0; PANEL]; BAND];
    for (terms, other) in panel.iter().zip(other) {
        let (terms, other) = (S::as_simd_f64s(terms).0, &other.as_chunks::<BAND>().0[band]);
        for at in 0..BAND {
            let factor = simd.splat_f64s(other[at]);
            for (sum, &term) in S::as_mut_simd_f64s(&mut sums[at]).0.iter_mut().zip(terms) {
                *sum = simd.mul_add_e_f64s(factor, term, *sum);
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::RngExt;

    use super::*;
    use crate::base::Job;
    use crate::data::{Column, Dataset};
    use crate::model::frame::{Coding, Frame};
    use crate::model::gaussian::LDA;

    #[test]
    fn equals_the_product_of_the_centred_cases_at_any_width() {
        let (mut random, rows) = (Job::default().random("test", 0), [0, 2, 3, 7, 8]);
        for width in 1..20 {
            let x = DMatrix::<f64>::from_fn(9, width, |_, _| random.random());
            let column = |at: usize| Column::numeric(format!("x{at}"), x.column(at).as_slice());
            let data = Arc::new(Dataset::new("test", (0..width).map(column).collect()).unwrap());
            let frame = Frame::of(&data, &Vec::from_iter(data.columns()), &LDA).unwrap();
            let mut scatter = DMatrix::zeros(width, width);
            let mean = add_scatter(frame.matrix(Coding::Bounds), &rows, &[1], &mut scatter);
            let chosen = x.select_rows(&rows.map(|row| row as usize));
            let centred = &chosen - DVector::repeat(rows.len(), 1.0) * chosen.row_mean();
            assert!((mean.transpose() - chosen.row_mean()).amax() < 1e-14);
            assert!((scatter - centred.tr_mul(&centred).upper_triangle()).amax() < 1e-14);
        }
    }
}
