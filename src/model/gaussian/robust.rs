//! The deterministic minimum covariance determinant of Hubert, Rousseeuw and Verdonck (2012), with
//! three quarters of the cases in the subset and one step of reweighting.

use std::cmp::Ordering;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::base::numeric::{eigen, indices_where, mean_and_sd, median, median_and_mad, normal_quantile};
use crate::base::{Job, Result};
use crate::model::frame::Coding;
use crate::model::interface::Sample;
use crate::model::scatter::by_bands;
use crate::model::whitening::Whitening;

const SUBSET_SHARE: f64 = 0.75;
/// Cases within this chi-squared quantile are regular.
const CUTOFF: f64 = 0.975;
/// The starts are compared on at most this many cases; the best is then refined on all.
const START_CASES: usize = 1500;
/// How many cases one thread takes at a time.
const BLOCK: usize = 1024;

/// The rows that are not outlying, and for each scatter matrix the factor that makes up for the cut
/// tails. Outliers are sought in each class, or in the residuals from the class medians pooled.
pub fn regular_cases(
    sample: &Sample,
    coding: Coding,
    by_class: bool,
    job: &Job,
) -> Result<(Vec<u32>, Vec<f64>)> {
    let mut terms = sample.frame.schema.terms(coding);
    terms.retain(|term| !term.is_indicator());
    let mut classes = vec![Vec::new(); sample.classes.len()];
    sample.rows.iter().for_each(|&row| classes[sample.label(row)].push(row));
    let middle = |rows: &Vec<u32>| {
        terms.par_chunks(1).map(|term| median(&mut sample.frame.terms_of(term, rows))).collect()
    };
    let medians: Vec<Vec<f64>> = classes.par_iter().map(middle).collect();
    let sets = if by_class { classes.clone() } else { vec![sample.rows.to_vec()] };
    let search = |rows: &Vec<u32>| {
        let mut residuals = DMatrix::from_vec(terms.len(), rows.len(), sample.frame.terms_of(&terms, rows));
        for (case, &row) in residuals.as_mut_slice().chunks_mut(terms.len().max(1)).zip(rows) {
            case.iter_mut().zip(&medians[sample.label(row)]).for_each(|(x, median)| *x -= median);
        }
        let (regular, correction) = regular(residuals, job)?;
        Ok((regular.into_iter().map(|at| rows[at]).collect::<Vec<u32>>(), correction))
    };
    let (kept, corrections): (Vec<_>, _) =
        sets.par_iter().map(search).collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let mut kept = kept.concat();
    kept.sort_unstable();
    // A small class may lie wholly outside the pooled ellipsoid; it still needs a mean.
    let lost: Vec<u32> = classes
        .into_iter()
        .filter(|rows| rows.iter().all(|row| kept.binary_search(row).is_err()))
        .flatten()
        .collect();
    kept.extend(lost);
    kept.sort_unstable();
    Ok((kept, corrections))
}

/// The median and a scale that is positive unless the values are constant.
fn robust_scale(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let (centre, mad) = median_and_mad(values.clone());
    (centre, if mad > 0.0 { mad } else { mean_and_sd(&values.collect::<Vec<_>>()).1 })
}

/// The positions of the regular columns of `cases`, and the consistency factor.
fn regular(mut cases: DMatrix<f64>, job: &Job) -> Result<(Vec<usize>, f64)> {
    let (width, count) = cases.shape();
    let scale = |term: usize| robust_scale(cases.as_slice().iter().skip(term).step_by(width).copied());
    let scales: Vec<(f64, f64)> = (0..width).into_par_iter().map(scale).collect();
    cases.as_mut_slice().par_chunks_mut(width.max(1)).with_min_len(BLOCK).for_each(|case| {
        case.iter_mut()
            .zip(&scales)
            .for_each(|(x, (centre, scale))| *x = ((*x - centre) / scale).clamp(-1e8, 1e8));
    });
    let varying = indices_where(0..width, |term| scales[term].1 > 0.0);
    let z = if varying.len() < width { { cases }.select_rows(&varying) } else { cases };
    let everything = Ok(((0..count).collect(), 1.0));
    if z.is_empty() || count < z.nrows() + 3 {
        return everything;
    }
    let few = z.select_columns(
        &(0..count).step_by(count.div_ceil(START_CASES.max(10 * z.nrows()))).collect::<Vec<_>>(),
    );
    let refined = starts(&few)
        .into_par_iter()
        .map(|scatter| Ellipsoid::from_start(&few, scatter).concentrated(&few, job));
    let refined: Vec<Ellipsoid> = refined.collect::<Result<_>>()?;
    let best = refined
        .into_iter()
        .min_by(|a, b| b.map.nrows().cmp(&a.map.nrows()).then(a.log_volume.total_cmp(&b.log_volume)));
    let Some(best) = best else { return everything };
    let best = if few.ncols() < count {
        Ellipsoid { log_volume: f64::INFINITY, ..best }.concentrated(&z, job)?
    } else {
        best
    };
    let (distances, terms) = (best.squared_distances(&z), best.map.nrows() as f64);
    let (Ok(chi), Ok(wider)) = (ChiSquared::new(terms), ChiSquared::new(terms + 2.0)) else {
        return everything;
    };
    let limit = chi.inverse_cdf(CUTOFF) * median(&mut distances.clone()) / chi.inverse_cdf(0.5);
    let core = nearest(&distances, subset_size(&z));
    let limit = core.iter().map(|&case| distances[case]).fold(limit, f64::max);
    Ok((
        (0..count).filter(|&case| distances[case] <= limit).collect(),
        CUTOFF / wider.cdf(chi.inverse_cdf(CUTOFF)),
    ))
}

fn subset_size(z: &DMatrix<f64>) -> usize {
    ((SUBSET_SHARE * z.ncols() as f64).ceil() as usize)
        .max((z.ncols() + z.nrows()).div_ceil(2))
        .min(z.ncols())
}

/// The positions of the `count` least distances, ascending.
fn nearest(distances: &[f64], count: usize) -> Vec<usize> {
    let mut sorted = distances.to_vec();
    let (less, &mut last, _) = sorted.select_nth_unstable_by(count - 1, f64::total_cmp);
    let mut ties = 1 + less.iter().filter(|distance| distance.total_cmp(&last).is_eq()).count();
    let is_near = |&case: &usize| match distances[case].total_cmp(&last) {
        Ordering::Equal if ties > 0 => {
            ties -= 1;
            true
        }
        order => order.is_lt(),
    };
    (0..distances.len()).filter(is_near).collect()
}

/// Of the `chosen` columns.
fn mean_and_covariance(cases: &DMatrix<f64>, chosen: &[usize]) -> (DVector<f64>, DMatrix<f64>) {
    let (width, count) = (cases.nrows(), chosen.len() as f64);
    let case = |at: usize| &cases.as_slice()[at * width..][..width];
    let mut mean = vec![0.0; width];
    chosen.iter().for_each(|&at| mean.iter_mut().zip(case(at)).for_each(|(sum, x)| *sum += x));
    mean.iter_mut().for_each(|sum| *sum /= count);
    let scatter = |places: Range<usize>| {
        let chosen = &chosen[places];
        let mut cells = Vec::with_capacity(chosen.len() * width);
        chosen.iter().for_each(|&at| cells.extend(case(at).iter().zip(&mean).map(|(x, mean)| x - mean)));
        let centred = DMatrix::from_vec(width, chosen.len(), cells);
        &centred * centred.transpose()
    };
    let scatter = by_bands(0..chosen.len(), width, &scatter);
    (mean.into(), scatter / count)
}

/// Rough but robust scatter matrices: of the hyperbolic tangents, the ranks, the normal scores, the
/// spatial signs, and the half of the cases nearest the medians.
fn starts(z: &DMatrix<f64>) -> Vec<DMatrix<f64>> {
    let count = z.ncols();
    let mut ranks = z.clone();
    for mut term in ranks.row_iter_mut() {
        let mut sorted: Vec<f64> = term.iter().copied().collect();
        sorted.sort_by(f64::total_cmp);
        term.apply(|x| {
            *x = (sorted.partition_point(|y| y < x) + sorted.partition_point(|y| y <= x)) as f64
                / (2 * count) as f64
        });
    }
    let norms: Vec<f64> = z.column_iter().map(|case| case.norm()).collect();
    let signs = DMatrix::from_fn(z.nrows(), count, |term, case| z[(term, case)] / norms[case].max(1e-12));
    let inner = z.select_columns(&nearest(&norms, count.div_ceil(2)));
    [z.map(f64::tanh), ranks.map(normal_quantile), ranks, signs, inner]
        .map(|cases| mean_and_covariance(&cases, &Vec::from_iter(0..cases.ncols())).1)
        .into()
}

struct Ellipsoid {
    centre: DVector<f64>,
    map: DMatrix<f64>,
    log_volume: f64,
}

impl Ellipsoid {
    /// Keeps a start's axes, and takes robust centres and scales along them.
    fn from_start(z: &DMatrix<f64>, scatter: DMatrix<f64>) -> Self {
        let axes = eigen(scatter).1;
        let along: Vec<(f64, f64)> =
            (axes.transpose() * z).row_iter().map(|axis| robust_scale(axis.iter().copied())).collect();
        let map = DMatrix::from_fn(along.len(), along.len(), |axis, term| {
            axes[(term, axis)] / along[axis].1.max(1e-6)
        });
        Self {
            centre: &axes * DVector::from_iterator(along.len(), along.iter().map(|axis| axis.0)),
            map,
            log_volume: f64::INFINITY,
        }
    }

    fn squared_distances(&self, z: &DMatrix<f64>) -> Vec<f64> {
        let centre = &self.map * &self.centre;
        let mut distances = vec![0.0; z.ncols()];
        distances.par_chunks_mut(BLOCK).enumerate().for_each(|(block, out)| {
            let whitened = &self.map * z.columns(BLOCK * block, out.len());
            crate::model::whitening::add_squared_distances(&whitened, centre.as_slice(), 1.0, 0, out);
        });
        distances
    }

    /// Repeatedly refits to the nearest cases, while the volume falls and no dimension is lost.
    fn concentrated(mut self, z: &DMatrix<f64>, job: &Job) -> Result<Self> {
        for _ in 0..100 {
            job.check()?;
            let (centre, covariance) =
                mean_and_covariance(z, &nearest(&self.squared_distances(z), subset_size(z)));
            let Whitening { map, log_determinant, .. } = Whitening::of(covariance, 0..z.nrows());
            let gain = self.log_volume - log_determinant;
            if map.is_empty() || (gain.is_finite() && (map.nrows() < self.map.nrows() || gain <= 0.0)) {
                break;
            }
            self = Self { centre, map, log_volume: log_determinant };
            if gain < 1e-3 {
                break;
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_equally_near_cases_the_first_are_taken() {
        let distances = [2.0, 1.0, 9.0, 2.0, 0.0, 2.0];
        assert_eq!(nearest(&distances, 2), [1, 4]);
        assert_eq!(nearest(&distances, 4), [0, 1, 3, 4]);
        assert_eq!(nearest(&distances, 6), [0, 1, 2, 3, 4, 5]);
    }
}
