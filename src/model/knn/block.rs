//! A block of training points in single precision, and its products with queries. A product is a squared distance
//! less the query's squared norm, and never more than the exact one.

use std::array::from_fn;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::Space;
use super::lanes::{LANES, Lanes};
use super::points::Points;

/// Past this squared norm, products could overflow.
pub const HUGE: f64 = 1e30;
/// How many queries meet a block at once.
pub const GROUP: usize = 4;

/// More than single precision can be wrong by, as a share of the squared norms.
pub fn rounding(space: &Space) -> f64 {
    4.0 * (space.width() + 4) as f64 * f64::from(f32::EPSILON)
}

/// A point's squared norm, less that.
#[inline(always)]
pub fn low_norm(space: &Space, point: &[f64]) -> f64 {
    space.norm(point) * (1.0 - rounding(space))
}

pub struct Block {
    pub points: Range<usize>,
    /// The points' squared norms. NaN, which passes no test, fills up the last lanes.
    pub norms: Vec<Lanes>,
    /// For each of those lanes' points, their scaled numbers and their codes, axis by axis.
    coordinates: Vec<Lanes>,
}

impl Block {
    pub fn new(space: &Space, all: &Points, points: Range<usize>) -> Self {
        let steps = points.len().div_ceil(LANES);
        let (mut norms, mut coordinates) =
            (vec![[f32::NAN; LANES]; steps], vec![[0.0; LANES]; steps * all.width]);
        for (at, point) in points.clone().map(|point| all.at(point)).enumerate() {
            let (step, lane, low) = (at / LANES, at % LANES, low_norm(space, point));
            // A huge point passes every test.
            norms[step][lane] = if low < HUGE { low as f32 } else { f32::MIN };
            if low < HUGE {
                let (numbers, codes) = coordinates[step * all.width..].split_at_mut(space.numbers());
                numbers
                    .iter_mut()
                    .zip(space.scaled(point))
                    .for_each(|(axis, value)| axis[lane] = value as f32);
                codes
                    .iter_mut()
                    .zip(&point[numbers.len()..])
                    .for_each(|(axis, &code)| axis[lane] = code as f32);
            }
        }
        Self { points, norms, coordinates }
    }
}

/// What a query brings to each axis: a scaled number times -2; or a code, and what that level adds to two norms that share it.
pub fn factors(space: &Space, query: &[f64], norm: f64) -> impl Iterator<Item = [f32; 2]> {
    let numbers =
        space.scaled(query).map(move |value| [if norm < HUGE { -2.0 * value as f32 } else { 0.0 }, 0.0]);
    let level = |axis: usize| [query[axis] as f32, 2.0 * space.weight(axis, query[axis]) as f32];
    numbers.chain((space.numbers()..query.len()).map(level))
}

/// The products of a block with a group of queries, which go to `out` one query after the other.
pub struct Products<'a> {
    pub block: &'a Block,
    /// The block's, but for any points that are left out.
    pub norms: &'a [Lanes],
    pub numbers: usize,
    pub factors: [&'a [[f32; 2]]; GROUP],
    pub out: &'a mut [Lanes],
}

impl WithSimd for Products<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { block, norms, numbers, factors, out } = self;
        let width = factors[0].len();
        let factors: [_; GROUP] = from_fn(|query| &factors[query][..width]);
        for (step, own) in norms.iter().enumerate() {
            let axes = &block.coordinates[step * width..][..width];
            for (pair, &own) in S::as_simd_f32s(own).0.as_chunks::<2>().0.iter().enumerate() {
                let mut sums = [own; GROUP];
                for axis in 0..numbers.min(width) {
                    let values = &S::as_simd_f32s(&axes[axis]).0[2 * pair..][..2];
                    for (sums, factors) in sums.iter_mut().zip(factors) {
                        let factor = simd.splat_f32s(factors[axis][0]);
                        for (sum, &value) in sums.iter_mut().zip(values) {
                            *sum = simd.mul_add_e_f32s(factor, value, *sum);
                        }
                    }
                }
                for axis in numbers..width {
                    let codes = &S::as_simd_f32s(&axes[axis]).0[2 * pair..][..2];
                    for (sums, factors) in sums.iter_mut().zip(factors) {
                        let (own, shared) =
                            (simd.splat_f32s(factors[axis][0]), simd.splat_f32s(factors[axis][1]));
                        for (sum, &code) in sums.iter_mut().zip(codes) {
                            let part =
                                simd.select_f32s(simd.equal_f32s(code, own), shared, simd.splat_f32s(0.0));
                            *sum = simd.sub_f32s(*sum, part);
                        }
                    }
                }
                for (query, sums) in sums.iter().enumerate() {
                    S::as_mut_simd_f32s(&mut out[query * norms.len() + step]).0[2 * pair..][..2]
                        .copy_from_slice(sums);
                }
            }
        }
    }
}
