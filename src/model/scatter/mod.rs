//! Sums of squares and products. With fewer cases than terms, a root of the matrix is far smaller than the matrix.

mod panels;

use std::ops::Range;

use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut, DVector};
pub use panels::{Panels, SHARE};
use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_untagged::UntaggedEnumVisitor;

use super::frame::Matrix;
use super::packed::{self, Packed};

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Scatter {
    /// Empty without cases. Until it is mirrored, only the upper triangle counts.
    Full(#[serde(with = "packed")] DMatrix<f64>),
    /// F, of F F'.
    Root {
        #[serde(serialize_with = "without_cases")]
        root: DMatrix<f64>,
    },
}

/// The derived reader would hold each number several times over, before it knew the form.
impl<'de> Deserialize<'de> for Scatter {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Root {
            root: Packed<DMatrix<f64>>,
        }
        UntaggedEnumVisitor::new()
            .seq(|matrix| matrix.deserialize().map(|Packed(matrix)| Self::Full(matrix)))
            .map(|fields| fields.deserialize().map(|Root { root: Packed(root) }| Self::Root { root }))
            .deserialize(reader)
    }
}

/// A root's columns would give every training case away. So a file gets the triangular root, which tells no more than
/// the full matrix.
fn without_cases<S: Serializer>(root: &DMatrix<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    let factors = root.transpose().col_piv_qr();
    let (order, mut triangle) = (factors.p().clone(), factors.unpack_r());
    order.inv_permute_columns(&mut triangle);
    triangle = triangle.transpose();
    packed::serialize(&triangle, serializer)
}

/// The products of each of `many` columns with each of a `few`. nalgebra blocks only a plain product of six or more.
pub fn across<'a>(
    many: impl Into<DMatrixView<'a, f64>>,
    few: impl Into<DMatrixView<'a, f64>>,
) -> DMatrix<f64> {
    let (many, few) = (many.into(), few.into());
    if few.ncols() < 6 {
        return many.tr_mul(&few);
    }
    let of_band = |rows: Range<usize>| few.rows_range(rows.clone()).transpose() * many.rows_range(rows);
    by_bands(0..few.nrows(), many.ncols(), &of_band).transpose()
}

/// The sum of `part` over bands of the `rows` of so many `columns`. A band's copy is small, and its part smaller still.
pub fn by_bands(
    rows: Range<usize>,
    columns: usize,
    part: &(impl Fn(Range<usize>) -> DMatrix<f64> + Sync),
) -> DMatrix<f64> {
    if rows.len() <= (8 * columns).max(1024) {
        return part(rows);
    }
    let middle = rows.start.midpoint(rows.end);
    let (first, second) = rayon::join(
        || by_bands(rows.start..middle, columns, part),
        || by_bands(middle..rows.end, columns, part),
    );
    first + second
}

/// The products of each pair of columns. Threads share the upper triangle.
pub fn products(matrix: &DMatrix<f64>) -> DMatrix<f64> {
    let size = matrix.ncols();
    let mut products = DMatrix::zeros(size, size);
    let shares = products.as_mut_slice().par_chunks_mut(SHARE * size.max(1)).enumerate().with_max_len(1);
    shares.for_each(|(at, share)| {
        let (start, columns) = (at * SHARE, share.len() / size);
        let found = across(matrix.columns(0, start + columns), matrix.columns(start, columns));
        DMatrixViewMut::from_slice(share, size, columns).rows_mut(0, start + columns).copy_from(&found);
    });
    products.fill_lower_triangle_with_upper_triangle();
    products
}

/// A factor with the same F F', and no more columns than rows.
pub fn narrowed(factor: &DMatrix<f64>) -> DMatrix<f64> {
    factor.transpose().qr().r().transpose()
}

/// The matrix, made on first use.
fn sized(matrix: &mut DMatrix<f64>, terms: usize) -> &mut DMatrix<f64> {
    if matrix.nrows() != terms {
        *matrix = DMatrix::zeros(terms, terms);
    }
    matrix
}

impl Scatter {
    /// Adds the scatter of `rows` about their mean, and returns the mean. The `next` rows are fetched meanwhile.
    pub fn add_block(
        &mut self,
        matrix: &Matrix,
        rows: &[u32],
        next: &[u32],
        room: &mut Panels,
    ) -> DVector<f64> {
        if let Self::Full(scatter) = self {
            return room.add_scatter(matrix, rows, next, sized(scatter, matrix.width));
        }
        // Each case after the first adds its distance from the mean of the earlier ones, all measured from the first.
        let (origin, mut totals, mut shift) =
            (matrix.row(rows[0]), vec![0.0; matrix.width], vec![0.0; matrix.width]);
        for (&row, earlier) in rows[1..].iter().zip((1..).map(f64::from)) {
            for ((shift, total), (value, origin)) in
                shift.iter_mut().zip(&mut totals).zip(matrix.row(row).iter().zip(origin))
            {
                (*shift, *total) = (value - origin - *total / earlier, *total + (value - origin));
            }
            self.add_products(&shift, earlier / (earlier + 1.0));
        }
        DVector::from_fn(matrix.width, |term, _| origin[term] + totals[term] / rows.len() as f64)
    }

    pub fn in_full(self) -> Self {
        if let Self::Root { root } = self { Self::Full(products(&root.transpose())) } else { self }
    }

    pub fn root_columns(&self) -> usize {
        if let Self::Root { root } = self { root.ncols() } else { 0 }
    }

    /// Makes room in a root for so many more columns.
    pub fn reserve(&mut self, columns: usize) {
        if let Self::Root { root } = self {
            let ((terms, held), mut cells) = (root.shape(), Vec::from(std::mem::take(root).data));
            cells.reserve_exact(terms * columns);
            *root = DMatrix::from_vec(terms, held, cells);
        }
    }

    /// Adds `weight` times the products of the entries of `shift`.
    pub fn add_products(&mut self, shift: &[f64], weight: f64) {
        match self {
            Self::Full(matrix) => {
                let columns = sized(matrix, shift.len()).as_mut_slice().chunks_exact_mut(shift.len().max(1));
                for (term, (column, own)) in columns.zip(shift).enumerate() {
                    let entries = column[..=term].iter_mut().zip(shift);
                    entries.for_each(|(entry, other)| *entry += weight * own * other);
                }
            }
            Self::Root { root } => root.extend(shift.iter().map(|shift| shift * weight.sqrt())),
        }
    }

    /// Adds another of the same form.
    pub fn add(&mut self, other: &Self) {
        match (self, other) {
            (Self::Full(sum), Self::Full(other)) if !other.is_empty() => *sized(sum, other.nrows()) += other,
            (Self::Root { root }, Self::Root { root: other }) => {
                root.extend(other.as_slice().iter().copied())
            }
            _ => {}
        }
    }

    pub fn mirror(&mut self) {
        if let Self::Full(matrix) = self {
            matrix.fill_lower_triangle_with_upper_triangle();
        }
    }

    pub fn scale(&mut self, factor: f64) {
        match self {
            Self::Full(matrix) => *matrix *= factor,
            Self::Root { root } => *root *= factor.sqrt(),
        }
    }

    /// The covariance with so many degrees of `freedom`.
    pub fn over(mut self, freedom: f64) -> Self {
        self.scale(freedom.max(1.0).recip());
        self
    }

    /// Makes a term constant.
    pub fn clear(&mut self, term: usize) {
        match self {
            Self::Full(matrix) if matrix.is_empty() => {}
            Self::Full(matrix) => {
                matrix.fill_row(term, 0.0);
                matrix.fill_column(term, 0.0);
            }
            Self::Root { root } => root.fill_row(term, 0.0),
        }
    }

    pub fn diagonal(&self) -> DVector<f64> {
        match self {
            Self::Full(matrix) => matrix.diagonal(),
            Self::Root { root } => {
                let mut sums = vec![0.0; root.nrows()];
                for column in root.as_slice().chunks_exact(root.nrows().max(1)) {
                    sums.iter_mut().zip(column).for_each(|(sum, entry)| *sum += entry * entry);
                }
                sums.into()
            }
        }
    }

    /// The sum of the squared entries, with the terms multiplied by `scales`.
    pub fn squared_norm(&self, scales: &DVector<f64>) -> f64 {
        match self {
            Self::Full(matrix) => {
                let columns = matrix.column_iter().zip(scales);
                columns.map(|(column, &own)| (column.component_mul(scales) * own).norm_squared()).sum()
            }
            Self::Root { root } => {
                let of_band = |rows: Range<usize>| {
                    let (mut cells, scales) =
                        (Vec::with_capacity(rows.len() * root.ncols()), &scales.as_slice()[rows.clone()]);
                    for column in root.as_slice().chunks_exact(root.nrows().max(1)) {
                        cells.extend(
                            column[rows.clone()].iter().zip(scales).map(|(entry, scale)| entry * scale),
                        );
                    }
                    products(&DMatrix::from_vec(rows.len(), root.ncols(), cells))
                };
                by_bands(0..root.nrows(), root.ncols(), &of_band).norm_squared()
            }
        }
    }

    /// `rows` times the matrix.
    pub fn after(&self, rows: &DMatrix<f64>) -> DMatrix<f64> {
        match self {
            Self::Full(matrix) => rows * matrix,
            Self::Root { root } => (root * across(root, &rows.transpose())).transpose(),
        }
    }

    /// The scatter of some consecutive terms.
    pub fn part(&self, start: usize, terms: usize) -> Self {
        match self {
            Self::Full(matrix) => Self::Full(matrix.view((start, start), (terms, terms)).into()),
            Self::Root { root } => Self::Root { root: root.rows(start, terms).into() },
        }
    }

    /// The full matrix of some terms, each divided by its `sd`.
    pub fn standardised(&self, terms: &[usize], sd: &DVector<f64>) -> DMatrix<f64> {
        let size = terms.len();
        match self {
            Self::Full(matrix) => {
                DMatrix::from_fn(size, size, |i, j| matrix[(terms[i], terms[j])] / sd[i] / sd[j])
            }
            Self::Root { root } => {
                products(&DMatrix::from_fn(root.ncols(), size, |at, i| root[(terms[i], at)] / sd[i]))
            }
        }
    }
}

/// Each row multiplied by its scale.
pub fn with_scales(mut matrix: DMatrix<f64>, scales: &DVector<f64>) -> DMatrix<f64> {
    for column in matrix.as_mut_slice().chunks_exact_mut(scales.len().max(1)) {
        column.iter_mut().zip(scales.as_slice()).for_each(|(entry, scale)| *entry *= scale);
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_of_several_bands_has_the_products_of_its_full_matrix() {
        let root = DMatrix::from_fn(2100, 7, |term, case| ((term * (case + 2)) as f64).sin());
        let scales = DVector::from_fn(2100, |term, _| 1.0 + term as f64 / 1000.0);
        let scaled = with_scales(root.clone(), &scales);
        assert!((products(&root) - root.tr_mul(&root)).amax() < 1e-10);
        let norm = Scatter::Root { root }.squared_norm(&scales);
        assert!((norm / scaled.tr_mul(&scaled).norm_squared() - 1.0).abs() < 1e-12);
    }

    /// Turning a root's columns changes the cases that they stand for, but not the scatter.
    #[test]
    fn a_saved_root_has_the_scatter_and_not_the_cases() {
        let root =
            DMatrix::from_fn(
                12,
                4,
                |term, case| if term < 5 { 0.0 } else { ((term * term * (case + 2)) as f64).sin() },
            );
        let saved = serde_json::to_value(Scatter::Root { root: root.clone() }).unwrap();
        let Ok(Scatter::Root { root: read }) = serde_json::from_value(saved) else { panic!("no root") };
        assert!((&read * read.transpose() - &root * root.transpose()).amax() < 1e-14);
        let zeros = |column: usize| read.column(column).iter().filter(|&&entry| entry == 0.0).count();
        assert_eq!([0, 1, 2, 3].map(zeros), [5, 6, 7, 8]);
    }
}
