//! Tests of many products at once, written so that they compile to vector instructions.

use crate::base::numeric::ones;

/// How many products are tested together.
pub const LANES: usize = 32;
pub type Lanes = [f32; LANES];
/// The most steps that have a bit.
pub const STEPS: usize = u32::BITS as usize;

/// For each lane, a bit for each step at which its product is `wanted`.
#[inline(always)]
pub fn steps_by_lane(products: &[Lanes], wanted: impl Fn(f32) -> bool) -> [u32; LANES] {
    let mut steps = [0; LANES];
    for products in products.iter().rev() {
        for lane in 0..LANES {
            steps[lane] = steps[lane] << 1 | u32::from(wanted(products[lane]));
        }
    }
    steps
}

/// Visits the place of the product that each bit stands for.
#[inline(always)]
pub fn each_marked(steps: &[u32; LANES], mut visit: impl FnMut(usize)) {
    for lane in ones(steps.iter().rfold(0, |lanes, &steps| lanes << 1 | u64::from(steps != 0))) {
        for step in ones(steps[lane].into()) {
            visit(step * LANES + lane);
        }
    }
}

/// A product that is NaN does not count.
#[inline(always)]
pub fn least_by_lane(products: &[Lanes]) -> Lanes {
    let mut least = [f32::INFINITY; LANES];
    for products in products {
        for lane in 0..LANES {
            least[lane] = if products[lane] < least[lane] { products[lane] } else { least[lane] };
        }
    }
    least
}

/// The `k`-th least value; infinite if there are fewer.
#[inline(always)]
pub fn kth_least(values: &Lanes, k: usize) -> f32 {
    if k > LANES {
        return f32::INFINITY;
    }
    let (mut below, mut kept) = ([0; LANES], [0; LANES]);
    for &other in values {
        for lane in 0..LANES {
            below[lane] += u32::from(other < values[lane]);
        }
    }
    for lane in 0..LANES {
        kept[lane] = if below[lane] < k as u32 { below[lane] * LANES as u32 + lane as u32 } else { 0 };
    }
    values[kept.into_iter().fold(0, u32::max) as usize % LANES]
}

#[inline(always)]
pub fn any(values: &Lanes, wanted: impl Fn(f32) -> bool) -> bool {
    values.iter().fold(false, |any, &value| any | wanted(value))
}
