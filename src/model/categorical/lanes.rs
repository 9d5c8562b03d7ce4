//! Several numbers at once, usually one for each of eight smoothing values.
//!
//! The arithmetic is on plain arrays, so that it takes the instructions of the `vectorised` call that it is in.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

use super::series::{LOG_ZERO, exp, ln};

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
}

/// ln of the sum of weight times e^term.
#[inline]
pub fn log_sum(terms: impl Iterator<Item = (f64, Lanes)> + Clone) -> Lanes {
    let mut first = terms.clone();
    if let (Some((1.0, only)), None) = (first.next(), first.next()) {
        return only.max(Lanes::LOG_ZERO);
    }
    let top = terms.clone().fold(Lanes::LOG_ZERO, |top, (_, term)| top.max(term));
    let sum = terms.fold(Lanes([1e-300; 8]), |sum, (weight, term)| sum + (term - top).map(exp) * weight);
    top + sum.map(ln)
}
