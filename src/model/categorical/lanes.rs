//! Log probabilities for eight smoothing values at once.

pub use wide::f64x8 as Lanes;

/// Stands for ln 0. It is finite so that differences of logs are never NaN.
pub const LOG_ZERO: f64 = -1e200;

/// ln x, with [`LOG_ZERO`] for 0.
pub fn log(x: f64) -> f64 {
    x.ln().max(LOG_ZERO)
}

/// One lane as an ordinary log probability.
pub fn lane(lanes: Lanes, at: usize) -> f64 {
    Some(lanes.as_array()[at]).filter(|&log| log > LOG_ZERO / 1e10).unwrap_or(f64::NEG_INFINITY)
}

/// ln of each lane, with [`LOG_ZERO`] for 0.
#[inline]
pub fn logs(x: Lanes) -> Lanes {
    x.simd_gt(Lanes::ZERO).select(x.fast_max(Lanes::splat(1e-300)).ln(), Lanes::splat(LOG_ZERO))
}

/// e^x; 0 where that would underflow.
#[inline]
pub fn exp(x: Lanes) -> Lanes {
    let least = Lanes::splat(-700.0);
    x.fast_max(least).exp() & x.simd_gt(least)
}

/// ln of the sum of weight times e^term.
#[inline]
pub fn log_sum(terms: impl Iterator<Item = (f64, Lanes)> + Clone) -> Lanes {
    let mut first = terms.clone();
    if let (Some((1.0, only)), None) = (first.next(), first.next()) {
        return only.fast_max(Lanes::splat(LOG_ZERO));
    }
    let top = terms.clone().fold(Lanes::splat(LOG_ZERO), |top, (_, term)| top.fast_max(term));
    let sum = terms.fold(Lanes::splat(1e-300), |sum, (weight, term)| sum + exp(term - top) * weight);
    top + sum.ln()
}
