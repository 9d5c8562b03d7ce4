//! Several numbers at once, usually one for each of eight smoothing values.
//!
//! The arithmetic is on plain arrays, so that it takes the instructions of the `vectorised` call that it is in.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

use wide::f64x8;

/// Stands for ln 0. It is finite so that differences of logs are never NaN.
pub const LOG_ZERO: f64 = -1e200;

/// Any log below this is a multiple of [`LOG_ZERO`].
pub const LEAST_LOG: f64 = LOG_ZERO / 1e30;

#[derive(Clone, Copy)]
pub struct Lanes<const N: usize = 8>(pub [f64; N]);

impl<const N: usize> Default for Lanes<N> {
    fn default() -> Self {
        Self::ZERO
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<const N: usize> $name for Lanes<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(other, f64::$method)
            }
        }

        impl<const N: usize> $name<f64> for Lanes<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(Self([other; N]))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<const N: usize> AddAssign for Lanes<N> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<const N: usize> Lanes<N> {
    pub const ZERO: Self = Self([0.0; N]);
    pub const ONE: Self = Self([1.0; N]);

    /// Each lane combined with the same lane of `other`.
    #[inline(always)]
    pub fn with(mut self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        for lane in 0..N {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }

    #[inline(always)]
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        self.with(self, |x, _| change(x))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.with(other, |a, b| if a > b { a } else { b })
    }
}

impl Lanes {
    pub const LOG_ZERO: Self = Self([LOG_ZERO; 8]);

    pub fn sum(self) -> f64 {
        self.0.iter().sum()
    }

    /// ln of each lane, with [`LOG_ZERO`] for 0.
    #[inline]
    pub fn ln(self) -> Self {
        let logs = Self(f64x8::from_array(self.max(Self([1e-300; 8])).0).ln().to_array());
        self.with(logs, |x, log| if x > 0.0 { log } else { LOG_ZERO })
    }

    /// e^x; 0 where that would underflow.
    #[inline]
    pub fn exp(self) -> Self {
        let (x, least) = (f64x8::from_array(self.0), f64x8::splat(-700.0));
        Self((x.fast_max(least).exp() & x.simd_gt(least)).to_array())
    }

    /// ln(e^self + e^other).
    #[inline]
    pub fn log_add(self, other: Self) -> Self {
        self.max(other) + ((self - other).map(|gap| -gap.abs()).exp() + 1.0).ln()
    }

    /// 1 / (1 + e^-x).
    #[inline]
    pub fn logistic(self) -> Self {
        Self::ONE / (self.map(|x| if x > -700.0 { -x } else { 700.0 }).exp() + 1.0)
    }
}

/// ln x, with [`LOG_ZERO`] for 0.
pub fn log(x: f64) -> f64 {
    x.ln().max(LOG_ZERO)
}

/// A log with -inf for [`LOG_ZERO`].
pub fn ordinary(log: f64) -> f64 {
    if log > LEAST_LOG { log } else { f64::NEG_INFINITY }
}

/// ln of the sum of weight times e^term.
#[inline]
pub fn log_sum(terms: impl Iterator<Item = (f64, Lanes)> + Clone) -> Lanes {
    let mut first = terms.clone();
    if let (Some((1.0, only)), None) = (first.next(), first.next()) {
        return only.max(Lanes::LOG_ZERO);
    }
    let top = terms.clone().fold(Lanes::LOG_ZERO, |top, (_, term)| top.max(term));
    let sum = terms.fold(Lanes([1e-300; 8]), |sum, (weight, term)| sum + (term - top).exp() * weight);
    top + sum.ln()
}
