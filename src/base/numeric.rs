//! Small numerical routines that several layers need.

use std::ops::Range;

use nalgebra::DMatrix;
use statrs::distribution::{ContinuousCDF, Normal};

/// The factor that makes a median absolute deviation estimate a normal standard deviation.
pub const MAD_FACTOR: f64 = 1.4826;

/// The largest term, and the sum of the exponentials relative to its own.
pub fn top_and_total(terms: impl Iterator<Item = f64> + Clone) -> [f64; 2] {
    let top = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    [top, terms.map(|term| (term - top).exp()).sum()]
}

/// ln of the sum of the exponentials, without overflow.
pub fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let [top, total] = top_and_total(terms);
    if top.is_finite() { top + total.ln() } else { top }
}

/// 1 / (1 + e^-x).
pub fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// The values that are not missing.
pub fn present(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.retain(|value| !value.is_nan());
    values
}

/// The quantile by linear interpolation (R's type 7); reorders `values`. NaN if there are none.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    if values.is_empty() {
        return f64::NAN;
    }
    let place = share * (values.len() - 1) as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    between(low, above, place.fract())
}

/// The [`quantile`] at each of some ascending `shares`, in time that grows with the logarithm of their number.
pub fn quantiles(values: &mut [f64], shares: &[f64]) -> Vec<f64> {
    /// Puts the values of some ascending `ranks` in their places. The first of `values` has the rank `start`.
    fn settle(values: &mut [f64], start: usize, ranks: &[usize]) {
        if let (lower, [rank, higher @ ..]) = ranks.split_at(ranks.len() / 2) {
            let (below, _, above) = values.select_nth_unstable_by(rank - start, f64::total_cmp);
            settle(below, start, lower);
            settle(above, rank + 1, higher);
        }
    }
    let Some(last) = values.len().checked_sub(1) else { return vec![f64::NAN; shares.len()] };
    let places = shares.iter().map(|share| share * last as f64);
    let mut ranks = Vec::from_iter(places.clone().map(|place| place as usize));
    ranks.dedup();
    settle(values, 0, &ranks);
    let of_place = |place: f64| {
        // The next value is the least of those up to the next that was settled.
        let end = ranks.get(ranks.partition_point(|&rank| rank <= place as usize)).copied().unwrap_or(last);
        between(values[place as usize], &values[place as usize + 1..=end], place.fract())
    };
    places.map(of_place).collect()
}

/// A `share` of the way from `low` to the least value `above` it.
fn between(low: f64, above: &[f64], share: f64) -> f64 {
    let high = if share > 0.0 { above.iter().copied().fold(f64::INFINITY, f64::min) } else { low };
    if high == low { low } else { low * (1.0 - share) + high * share }
}

/// The median; reorders `values`.
pub fn median(values: &mut [f64]) -> f64 {
    quantile(values, 0.5)
}

/// Between the first entries of `a` and `b`, with each difference multiplied by one of the `factors`.
#[inline(always)]
pub fn squared_distance(a: &[f64], b: &[f64], factors: &[f64]) -> f64 {
    let [x, y, factor] = [a, b, factors].map(|values| values[..factors.len()].as_chunks::<4>());
    let (mut sums, square) = ([0.0; 4], |x: f64, y: f64, factor: f64| ((x - y) * factor).powi(2));
    for ((x, y), factor) in x.0.iter().zip(y.0).zip(factor.0) {
        sums = std::array::from_fn(|at| sums[at] + square(x[at], y[at], factor[at]));
    }
    let mut sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for ((&x, &y), &factor) in x.1.iter().zip(y.1).zip(factor.1) {
        sum += square(x, y, factor);
    }
    sum
}

/// The median and the scaled median absolute deviation.
pub fn median_and_mad(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let mut values = present(values);
    let centre = median(&mut values);
    values.iter_mut().for_each(|value| *value = (*value - centre).abs());
    (centre, MAD_FACTOR * median(&mut values))
}

/// The least and the greatest value that is not missing; (+inf, -inf) if there is none.
pub fn extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
        (if value < low { value } else { low }, if value > high { value } else { high })
    })
}

/// A power of two that brings values as large as `size` to where their squares neither overflow nor
/// vanish; 1 for ordinary sizes. Multiplying by it is exact.
pub fn safe_unit(size: f64) -> f64 {
    match size {
        1e-60..1e60 => 1.0,
        _ if size > 0.0 && size.is_finite() => (-size.log2().round()).clamp(-1000.0, 1000.0).exp2(),
        _ => 1.0,
    }
}

/// The mean and the sample standard deviation; NaN where undefined.
pub fn mean_and_sd(values: &[f64]) -> (f64, f64) {
    let unit = safe_unit(extent(values.iter().map(|value| value.abs())).1);
    let (n, first) = (values.len() as f64, values.first().map_or(f64::NAN, |first| first * unit));
    let mean = first + values.iter().map(|value| value * unit - first).sum::<f64>() / n;
    let squares: f64 = values.iter().map(|value| (value * unit - mean).powi(2)).sum();
    (mean / unit, if n > 1.0 { (squares / (n - 1.0)).sqrt() / unit } else { f64::NAN })
}

/// The standard normal distribution function.
pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / std::f64::consts::SQRT_2)
}

/// The standard normal quantile function.
pub fn normal_quantile(probability: f64) -> f64 {
    Normal::standard().inverse_cdf(probability.clamp(0.0, 1.0))
}

/// The sum of the products of the values that both have.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The indices that are `wanted`, picked without a branch that the processor would have to guess.
#[inline]
pub fn indices_where<T: Copy + Default>(
    indices: impl ExactSizeIterator<Item = T>,
    wanted: impl Fn(T) -> bool,
) -> Vec<T> {
    let (mut picked, mut count) = (vec![T::default(); indices.len()], 0);
    for index in indices {
        picked[count] = index;
        count += usize::from(wanted(index));
    }
    picked.truncate(count);
    picked
}

/// The positions of the bits that are set.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = bits.lowest_one()? as usize;
        bits &= bits - 1;
        Some(lowest)
    })
}

/// How often each number below `bins` occurs among the `values` of some `places`. Many places are shared among threads.
pub fn histogram<I: Iterator<Item = usize>>(
    bins: usize,
    places: Range<usize>,
    values: &(impl Fn(Range<usize>) -> I + Sync),
) -> Vec<u32> {
    if places.len() > (1 << 18).max(16 * bins) {
        let middle = places.start.midpoint(places.end);
        let (first, second) = rayon::join(
            || histogram(bins, places.start..middle, values),
            || histogram(bins, middle..places.end, values),
        );
        return first.into_iter().zip(second).map(|(first, second)| first + second).collect();
    }
    // Neighbours are often equal, so they take turns among four counters and need not wait for each other.
    let mut counts = vec![[0u32; 4]; bins];
    values(places).enumerate().for_each(|(turn, value)| counts[value][turn % 4] += 1);
    counts.iter().map(|counts| counts.iter().sum()).collect()
}

/// The position of the first largest value.
pub fn argmax(values: impl IntoIterator<Item = f64>) -> usize {
    let first_best = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().fold((0, f64::NEG_INFINITY), first_best).0
}

/// The eigenvalues of a symmetric matrix, largest first, with their vectors as columns.
pub fn eigen(matrix: DMatrix<f64>) -> (Vec<f64>, DMatrix<f64>) {
    let size = matrix.nrows();
    let Some(found) = matrix.try_symmetric_eigen(f64::EPSILON, 1000 * size.max(1)) else {
        return (vec![0.0; size], DMatrix::identity(size, size));
    };
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| found.eigenvalues[b].total_cmp(&found.eigenvalues[a]));
    (order.iter().map(|&at| found.eigenvalues[at]).collect(), found.eigenvectors.select_columns(&order))
}

/// Runs `work` with the widest vector instructions that this processor has.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_histogram_counts_every_place_once() {
        assert_eq!(
            histogram(4, 1..1_000_003, &|places| places.map(|at| at % 3)),
            [333_334, 333_334, 333_334, 0]
        );
    }

    #[test]
    fn many_quantiles_are_those_found_one_by_one() {
        for (count, parts) in [(0, 3), (1, 4), (2, 9), (7, 3), (50, 7), (50, 200), (1000, 33)] {
            let mut values = Vec::from_fn(count, |at| (at * at % 101) as f64);
            let shares = Vec::from_fn(parts + 1, |at| at as f64 / parts as f64);
            let each = Vec::from_iter(shares.iter().map(|&share| quantile(&mut values.clone(), share)));
            assert_eq!(format!("{:?}", quantiles(&mut values, &shares)), format!("{each:?}"));
        }
    }

    #[test]
    fn summaries_match_r() {
        let mut values = [7.0, 1.0, 3.0, 10.0];
        assert_eq!(quantile(&mut values, 0.25), 2.5);
        assert_eq!(median_and_mad(values), (5.0, 3.0 * MAD_FACTOR));
        assert!((mean_and_sd(&values.map(|value| value * 1e300)).1 / 4.031_128_874e300 - 1.0).abs() < 1e-9);
    }
}
