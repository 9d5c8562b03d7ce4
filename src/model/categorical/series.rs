//! e^x and ln x by their series, without a branch or a table, so that the compiler can vectorise them for the
//! processor that is found at run time. Libraries of vector functions fix their instructions when they are built.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Stands for ln 0. It is finite so that differences of logs are never NaN.
pub const LOG_ZERO: f64 = -1e200;
/// Any log below this is a multiple of [`LOG_ZERO`].
pub const LEAST_LOG: f64 = LOG_ZERO / 1e30;
/// Past e to this power, or its inverse, numbers are near the ends of their range.
const LARGEST: f64 = 700.0;

/// ln 2 in two parts. The first is so short that its multiples are exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() >> 32 << 32);
const LN_2_LOW: f64 = LN_2 - LN_2_HIGH + 2.319_046_813_846_3e-17;
/// Added to a small number, this rounds it and leaves it in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const BIAS: u64 = 1023;

/// 1 / i!
const EXP_TERMS: [f64; 14] = {
    let (mut terms, mut at) = ([1.0; 14], 1);
    while at < terms.len() {
        (terms[at], at) = (terms[at - 1] / at as f64, at + 1);
    }
    terms
};

/// 2 / (2 i + 1)
const LN_TERMS: [f64; 10] = {
    let (mut terms, mut at) = ([2.0; 10], 1);
    while at < terms.len() {
        (terms[at], at) = (2.0 / (2 * at + 1) as f64, at + 1);
    }
    terms
};

/// The even and the odd powers are summed apart, which halves the wait for each product.
#[inline(always)]
fn polynomial<const N: usize>(terms: [f64; N], x: f64) -> f64 {
    let (mut even, mut odd) = (terms[N - 2], terms[N - 1]);
    for pair in (0..N / 2 - 1).rev() {
        (even, odd) = (even * (x * x) + terms[2 * pair], odd * (x * x) + terms[2 * pair + 1]);
    }
    even + odd * x
}

/// For x up to 700; 0 where it would underflow.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let rounded = x * LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let power = f64::from_bits(rounded.to_bits().wrapping_add(BIAS) << FRACTION_BITS);
    let power = power * polynomial(EXP_TERMS, x - twos * LN_2_HIGH - twos * LN_2_LOW);
    if x > -LARGEST { power } else { 0.0 }
}

/// [`LOG_ZERO`] for NaN, and for what is 0 or has underflowed.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // x is a power of two times a number from the root of 1/2 to that of 2.
    let bits = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let twos = f64::from_bits(ROUNDER.to_bits() | bits >> FRACTION_BITS) - (ROUNDER + BIAS as f64);
    let rest = f64::from_bits(bits % (1 << FRACTION_BITS) + FRAC_1_SQRT_2.to_bits());
    let ratio = (rest - 1.0) / (rest + 1.0);
    let log = twos * LN_2_HIGH + (twos * LN_2_LOW + ratio * polynomial(LN_TERMS, ratio * ratio));
    let log = if x >= f64::MIN_POSITIVE { log } else { LOG_ZERO };
    if x == f64::INFINITY { -LOG_ZERO } else { log }
}

/// ln(e^a + e^b).
#[inline(always)]
pub fn log_add(a: f64, b: f64) -> f64 {
    (if a > b { a } else { b }) + ln(1.0 + exp(-(a - b).abs()))
}

/// 1 / (1 + e^-x).
#[inline(always)]
pub fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + exp(if x > -LARGEST { -x } else { LARGEST }))
}

/// A log with -inf for [`LOG_ZERO`].
pub fn ordinary(log: f64) -> f64 {
    if log > LEAST_LOG { log } else { f64::NEG_INFINITY }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn they_match_the_standard_library() {
        assert_eq!([0.0, -800.0, LOG_ZERO].map(exp), [1.0, 0.0, 0.0]);
        assert_eq!([1.0, 0.0, f64::NAN, f64::INFINITY].map(ln), [0.0, LOG_ZERO, LOG_ZERO, -LOG_ZERO]);
        let mut random = crate::base::Job::default().random("test", 0);
        for size in [1e-12, 1e-3, 1.0, 30.0, 700.0].repeat(20_000) {
            let x: f64 = random.random_range(-size..size);
            assert!((exp(x) / x.exp() - 1.0).abs() < 4.0 * f64::EPSILON, "exp {x}");
            let (y, log) = (x.exp(), x.exp().ln());
            assert!((ln(y) - log).abs() <= 4.0 * f64::EPSILON * log.abs(), "ln {y}");
        }
    }
}
