//! Mahalanobis distances under a covariance that may be shrunk, and may be known only by its root.

use std::borrow::Cow;

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize, Serializer};

use crate::base::Result;
use crate::model::packed::Packed;
use crate::model::scatter::{Scatter, across, products, with_scales};
use crate::model::whitening::Whitening;

/// A linear map under which the distances are Euclidean.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Metric {
    Triangular(Whitening),
    Ridge(Ridge),
}

/// The fields of either form. The derived reader would hold each number several times over, before it knew the form.
#[derive(Deserialize)]
pub struct Saved {
    kept: Option<Vec<usize>>,
    map: Option<Packed<DMatrix<f64>>>,
    log_determinant: Option<f64>,
    scales: Option<DVector<f64>>,
    norm: Option<f64>,
    /// Format 2 has this in place of its `norm`.
    z: Option<Packed<DMatrix<f64>>>,
}

impl Saved {
    /// The metric that was made from some multiple of a `scatter`.
    pub fn restore(self, scatter: impl FnOnce() -> Scatter) -> Result<Metric, &'static str> {
        const INCOMPLETE: &str = "a covariance is incomplete";
        match self {
            Self {
                kept: Some(kept), map: Some(Packed(map)), log_determinant: Some(log_determinant), ..
            } => Ok(Metric::Triangular(Whitening { kept, map, log_determinant, closest_call: 0.0 })),
            Self { scales: Some(scales), z: Some(Packed(z)), .. } => Ok(Metric::Ridge(Ridge::new(scales, z))),
            Self { scales: Some(scales), norm: Some(norm), .. } => {
                let Scatter::Root { root } = scatter() else { return Err(INCOMPLETE) };
                let z = with_scales(root, &scales);
                let factor = if norm > 0.0 { norm / z.norm() } else { 0.0 };
                Ok(Metric::Ridge(Ridge::new(scales, z * factor)))
            }
            _ => Err(INCOMPLETE),
        }
    }
}

/// The covariance is I + Z Z' once the terms are scaled. The squared distance of y is then the least value of
/// |y - Z u|^2 + |u|^2, so y is mapped to those two parts. No matrix of terms by terms is needed.
#[derive(Serialize)]
pub struct Ridge {
    /// 0 for a term that is set aside.
    scales: DVector<f64>,
    /// It is a multiple of a scaled root that the model saves anyway.
    #[serde(rename = "norm", serialize_with = "norm")]
    z: DMatrix<f64>,
    #[serde(skip)]
    kept: Vec<usize>,
    /// Of I + Z' Z.
    #[serde(skip)]
    inner: Whitening,
}

fn norm<S: Serializer>(z: &DMatrix<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    z.norm().serialize(serializer)
}

impl Ridge {
    fn new(scales: DVector<f64>, z: DMatrix<f64>) -> Self {
        let inner = products(&z) + DMatrix::identity(z.ncols(), z.ncols());
        let kept = (0..scales.len()).filter(|&term| scales[term] > 0.0).collect();
        Self { kept, inner: Whitening::of(inner, 0..z.ncols()), scales, z }
    }
}

impl Metric {
    /// Of a `covariance` with a `ridge` added to its diagonal, on those of the ascending `candidates` that do not
    /// depend on earlier ones.
    pub fn of(covariance: Scatter, ridge: &DVector<f64>, candidates: &[usize]) -> Result<Self> {
        let variances = covariance.diagonal();
        let root = match covariance {
            Scatter::Root { root } => root,
            Scatter::Full(mut matrix) => {
                matrix.set_diagonal(&(variances + ridge));
                return Ok(Self::Triangular(Whitening::of(matrix, candidates.iter().copied())));
            }
        };
        let varying =
            Vec::from_iter(candidates.iter().copied().filter(|&term| variances[term] + ridge[term] > 0.0));
        // Under this bound on the squares of Z, the ridge alone keeps each term, and each column of Z, within tolerance.
        if varying.iter().map(|&term| variances[term] / ridge[term]).sum::<f64>() > 0.5 / Whitening::TOLERANCE
        {
            return Whitening::of_root(&root, ridge, &varying).map(Self::Triangular);
        }
        let mut scales = DVector::zeros(ridge.len());
        varying.iter().for_each(|&term| scales[term] = ridge[term].sqrt().recip());
        let z = with_scales(root, &scales);
        Ok(Self::Ridge(Ridge::new(scales, z)))
    }

    /// The terms that are not set aside, ascending.
    pub fn kept(&self) -> &[usize] {
        match self {
            Self::Triangular(Whitening { kept, .. }) | Self::Ridge(Ridge { kept, .. }) => kept,
        }
    }

    /// As [`Whitening::closest_call`].
    pub fn closest_call(&self) -> f64 {
        match self {
            Self::Triangular(whitening) | Self::Ridge(Ridge { inner: whitening, .. }) => {
                whitening.closest_call
            }
        }
    }

    pub fn log_determinant(&self) -> f64 {
        match self {
            Self::Triangular(whitening) => whitening.log_determinant,
            Self::Ridge(Ridge { scales, kept, inner, .. }) => {
                inner.log_determinant - 2.0 * kept.iter().map(|&term| scales[term].ln()).sum::<f64>()
            }
        }
    }

    /// The triangular form, if it has one or that is worth making for so many cases.
    pub fn triangular(&self, cases: usize) -> Option<Cow<'_, Whitening>> {
        let Ridge { scales, z, kept, .. } = match self {
            Self::Triangular(whitening) => return Some(Cow::Borrowed(whitening)),
            Self::Ridge(ridge) => ridge,
        };
        // For each term, about what a case then saves, and what the form costs.
        let (terms, saving) = (z.nrows(), (8 * z.ncols() + 40).saturating_sub(z.nrows()));
        (cases * saving > 2 * terms * terms).then(|| {
            let covariance = products(&z.transpose()) + DMatrix::identity(terms, terms);
            let mut whitening = Whitening::of(covariance, kept.iter().copied());
            whitening.map.column_iter_mut().zip(scales).for_each(|(mut column, &scale)| column *= scale);
            Cow::Owned(Whitening { log_determinant: self.log_determinant(), ..whitening })
        })
    }

    /// The image of each column.
    pub fn images(&self, columns: DMatrix<f64>) -> DMatrix<f64> {
        match self {
            Self::Triangular(whitening) => &whitening.map * columns,
            Self::Ridge(Ridge { scales, z, inner, .. }) => {
                let mut rest = with_scales(columns, scales);
                let slopes = across(&inner.map, &(&inner.map * across(z, &rest)));
                rest.gemm(-1.0, z, &slopes, 1.0);
                let mut images = rest.resize_vertically(z.nrows() + z.ncols(), 0.0);
                images.rows_mut(z.nrows(), z.ncols()).copy_from(&slopes);
                images
            }
        }
    }

    /// For the image of each x, a row of the weights x' S^-1.
    pub fn weights(&self, images: &DMatrix<f64>) -> DMatrix<f64> {
        match self {
            Self::Triangular(whitening) => images.tr_mul(&whitening.map),
            Self::Ridge(Ridge { scales, .. }) => {
                with_scales(images.rows(0, scales.len()).into(), scales).transpose()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::Job;

    /// With constant and repeated terms, a repeated case, no case at all, and a ridge too small for [`Ridge`].
    #[test]
    fn a_root_gives_what_its_full_matrix_gives_also_once_saved() {
        let mut random = Job::default().random("test", 0);
        for (terms, cases, amount, tolerance) in [
            (90, 7, 0.3, 1e-11),
            (200, 70, 1e-3, 1e-8),
            (90, 0, 1.0, 1e-11),
            (150, 9, 0.0, 1e-8),
            (70, 6, 1e-7, 1e-5),
        ] {
            let units = DVector::from_fn(terms, |term, _| 10f64.powi(term as i32 % 7 * 4 - 12));
            let mut draw = |columns| {
                with_scales(DMatrix::from_fn(terms, columns, |_, _| random.random::<f64>() - 0.5), &units)
            };
            let (mut root, points) = (draw(cases), draw(8));
            (1..25).for_each(|term| root.fill_row(term, 0.0));
            root.set_row(30, &(root.row(0) * units[30] / units[0]));
            if cases > 0 {
                root.set_column(1, &root.column(0).into_owned());
            }
            let ridge =
                DVector::from_fn(terms, |term, _| if term == 3 { 0.0 } else { amount * units[term].powi(2) });
            let candidates = Vec::from_iter((0..terms).filter(|&term| term != 26));
            let full = Metric::of(Scatter::Full(&root * root.transpose()), &ridge, &candidates).unwrap();
            let fresh = Metric::of(Scatter::Root { root: root.clone() }, &ridge, &candidates).unwrap();
            assert_eq!(matches!(fresh, Metric::Ridge(_)), amount > 1e-6);
            let saved: Saved = serde_json::from_value(serde_json::to_value(&fresh).unwrap()).unwrap();
            let saved = saved.restore(|| Scatter::Root { root: root * 3.0 }).unwrap();
            let results = |metric: &Metric| {
                let images = metric.images(points.clone());
                [images.tr_mul(&images), with_scales(metric.weights(&images).transpose(), &units)]
            };
            let triangular =
                fresh.triangular(1 << 20).map(|whitening| Metric::Triangular(whitening.into_owned()));
            assert_eq!(triangular.is_some(), cases > 0);
            for metric in [fresh, saved].into_iter().chain(triangular) {
                assert_eq!(metric.kept(), full.kept());
                assert!((metric.log_determinant() - full.log_determinant()).abs() < 100.0 * tolerance);
                for (found, expected) in results(&metric).iter().zip(results(&full)) {
                    assert!((found - &expected).amax() < tolerance * expected.amax());
                }
            }
        }
    }
}
