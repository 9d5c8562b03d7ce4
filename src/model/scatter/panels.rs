//! The sums of squares and products of a block of cases. The result is symmetric, which a general matrix
//! product does not know, so that takes three times as long.

use std::array::from_fn;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::base::numeric::vectorised;
use crate::model::frame::Matrix;

/// The terms in a panel, and those of them that meet another panel at once.
const PANEL: usize = 8;
const BAND: usize = 4;
/// The columns that one thread takes.
pub const SHARE: usize = 64;

/// Room for one block: panel by panel, each case's terms.
#[derive(Default)]
pub struct Panels(Vec<[f64; PANEL]>);

impl Panels {
    /// Adds the scatter of `rows` about their mean to the upper triangle, and returns the mean. The `next`
    /// rows are fetched meanwhile.
    pub fn add_scatter(
        &mut self,
        matrix: &Matrix,
        rows: &[u32],
        next: &[u32],
        scatter: &mut DMatrix<f64>,
    ) -> DVector<f64> {
        let (cases, width, origin) = (rows.len(), matrix.width, matrix.row(rows[0]));
        let totals = &vectorised(
            #[inline(always)]
            || self.pack(matrix, rows),
        )[..];
        let (panels, totals) = (&self.0[..], &totals.as_flattened()[..width]);
        let add = |(at, columns): (usize, &mut [f64])| {
            let next = if at == 0 { next } else { &[] };
            pulp::Arch::new().dispatch(Share { matrix, next, panels, totals, start: at * SHARE, columns });
        };
        match width {
            0 => {}
            1..=SHARE => add((0, scatter.as_mut_slice())),
            _ => {
                scatter.as_mut_slice().par_chunks_mut(SHARE * width).enumerate().with_max_len(1).for_each(add)
            }
        }
        DVector::from_fn(width, |term, _| origin[term] + totals[term] / cases as f64)
    }

    /// Fills the panels, and returns each term's total. The cases are measured from the first. That keeps a large
    /// offset from costing digits, and gives a constant exactly no variance.
    #[inline(always)]
    fn pack(&mut self, matrix: &Matrix, rows: &[u32]) -> Vec<[f64; PANEL]> {
        let (cases, origin) = (rows.len(), matrix.row(rows[0]));
        let mut totals = vec![[0.0; PANEL]; matrix.width.div_ceil(PANEL)];
        self.0.resize(totals.len() * cases, [0.0; PANEL]);
        let panels = &mut self.0[..];
        for (case, &row) in rows.iter().enumerate() {
            let ((whole, rest), (origin, rest_origin)) =
                (matrix.row(row).as_chunks(), origin.as_chunks::<PANEL>());
            for (panel, ((terms, origin), total)) in whole.iter().zip(origin).zip(&mut totals).enumerate() {
                panels[panel * cases + case] = shifted(terms, origin, total);
            }
            if let Some(total) = totals.get_mut(whole.len()) {
                let padded = |terms: &[f64]| from_fn(|term| terms.get(term).copied().unwrap_or_default());
                panels[whole.len() * cases + case] = shifted(&padded(rest), &padded(rest_origin), total);
            }
        }
        totals
    }
}

/// Some columns of the scatter, from `start` on, and what they are made from.
struct Share<'a> {
    matrix: &'a Matrix,
    next: &'a [u32],
    panels: &'a [[f64; PANEL]],
    totals: &'a [f64],
    start: usize,
    columns: &'a mut [f64],
}

impl WithSimd for Share<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { matrix, next, panels, totals, start, columns } = self;
        let (width, cases) = (totals.len(), panels.len() / totals.len().div_ceil(PANEL));
        let end = start + columns.len() / width;
        // The processor drops requests that come in a burst. So each band's products are cut into runs of
        // fewer cases than there are bands, and each run asks for one row.
        let bands: usize = (0..width).step_by(PANEL).map(|first| (width - first).div_ceil(BAND)).sum();
        let (mut next, run) = (next.chunks(1), bands.max(5) - 1);
        let other = |band: usize| (&panels[band / PANEL * cases..][..cases], band % PANEL / BAND);
        // Indicators are mostly 0. Past the first share, it pays to find the runs of cases in which a band is not.
        let sparse: Vec<_> =
            (start..end).step_by(BAND).filter(|_| start > 0).map(|band| nonzero_runs(other(band))).collect();
        for (first, panel) in (0..).step_by(PANEL).zip(panels.chunks_exact(cases)).take(end.div_ceil(PANEL)) {
            for band in (first.max(start)..end).step_by(BAND) {
                let (mut sums, (other, half)) = ([[0.0; PANEL]; BAND], other(band));
                if let Some(runs) = sparse.get((band - start) / BAND) {
                    for run in runs {
                        sums = add_products(simd, sums, &panel[run.clone()], &other[run.start..], half);
                    }
                } else {
                    for (own, other) in panel.chunks(run).zip(other.chunks(run)) {
                        matrix.prefetch(next.next().unwrap_or_default());
                        sums = add_products(simd, sums, own, other, half);
                    }
                }
                for (term, sums) in (band..width).zip(sums) {
                    let (column, shift) =
                        (&mut columns[(term - start) * width..][first..=term], totals[term] / cases as f64);
                    for ((entry, sum), total) in column.iter_mut().zip(sums).zip(&totals[first..]) {
                        *entry += sum - total * shift;
                    }
                }
            }
        }
    }
}

fn nonzero_runs((panel, band): (&[[f64; PANEL]], usize)) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for case in (0..panel.len()).filter(|&case| panel[case].as_chunks().0[band] != [0.0; BAND]) {
        match runs.last_mut() {
            Some(run) if run.end == case => run.end += 1,
            _ => runs.push(case..case + 1),
        }
    }
    runs
}

/// `terms` less `origin`, which is also added to `total`.
#[inline(always)]
fn shifted(terms: &[f64; PANEL], origin: &[f64; PANEL], total: &mut [f64; PANEL]) -> [f64; PANEL] {
    let shifted: [f64; PANEL] = from_fn(|term| terms[term] - origin[term]);
    *total = from_fn(|term| total[term] + shifted[term]);
    shifted
}

/// Adds the products of one band of `other` with the whole of `panel`.
#[inline(always)]
fn add_products<S: Simd>(
    simd: S,
    mut sums: [[f64; PANEL]; BAND],
    panel: &[[f64; PANEL]],
    other: &[[f64; PANEL]],
    band: usize,
) -> [[f64; PANEL]; BAND] {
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
        for width in (1..20).chain([SHARE, SHARE + 1, 2 * SHARE + 13]) {
            let x = DMatrix::<f64>::from_fn(9, width, |_, _| {
                if random.random_bool(0.3) { random.random() } else { 0.0 }
            });
            let column = |at: usize| Column::numeric(format!("x{at}"), x.column(at).as_slice());
            let data = Arc::new(Dataset::new("test", (0..width).map(column).collect()).unwrap());
            let frame = Frame::of(&data, &Vec::from_iter(data.columns()), &LDA).unwrap();
            let mut scatter = DMatrix::zeros(width, width);
            let mean = frame
                .terms(Coding::Bounds)
                .with(&rows, |matrix, rows| Panels::default().add_scatter(matrix, rows, &[1], &mut scatter));
            let chosen = x.select_rows(&rows.map(|row| row as usize));
            let centred = &chosen - DVector::repeat(rows.len(), 1.0) * chosen.row_mean();
            assert!((mean.transpose() - chosen.row_mean()).amax() < 1e-14);
            assert!((scatter - centred.tr_mul(&centred).upper_triangle()).amax() < 1e-14);
        }
    }
}
