//! Exact nearest neighbours. Points lie in compact blocks, so in few dimensions most blocks are passed
//! over. For the rest, a single-precision matrix product gives lower bounds on the distances, and only
//! the few points that pass them are measured exactly.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::points::Points;
use crate::base::numeric::vectorised;

/// How many queries are handled together.
pub const QUERIES: usize = 64;
/// How many products are tested together.
const LANES: usize = 32;
/// Squared distances within this share of each other are tied.
const TIE: f64 = 1e-9;
/// Past this squared norm, products could overflow.
const HUGE: f64 = 1e30;

/// So few points are not worth dividing into blocks.
const FEW: usize = 1024;

/// The size of a block among so many points.
pub fn block_size(points: usize) -> usize {
    if points <= FEW { FEW } else { 256 }
}

/// More than single precision can be wrong by, as a share of the squared norms.
fn rounding(points: &Points) -> f64 {
    4.0 * (points.width + 4) as f64 * f64::from(f32::EPSILON)
}

/// A point's squared norm, less that.
fn low_norm(points: &Points, point: usize) -> f64 {
    points.at(point).iter().map(|x| x * x).sum::<f64>() * (1.0 - rounding(points))
}

struct Block {
    points: std::ops::Range<usize>,
    /// A row for each point: -2 x, then its squared norm. Rows that nothing passes fill up the last lanes.
    terms: DMatrix<f32>,
    bounds: Vec<(f64, f64)>,
}

impl Block {
    fn new(all: &Points, points: std::ops::Range<usize>) -> Self {
        let (width, rows) = (all.width, points.len().next_multiple_of(LANES));
        let mut terms = DMatrix::zeros(rows, width + 1);
        let (coordinates, norms) = terms.as_mut_slice().split_at_mut(rows * width);
        norms.fill(f32::MAX);
        for (row, point) in points.clone().enumerate() {
            // A huge point passes every test.
            let norm = low_norm(all, point);
            norms[row] = if norm < HUGE { norm as f32 } else { f32::MIN };
            if norm < HUGE {
                all.at(point)
                    .iter()
                    .enumerate()
                    .for_each(|(axis, &x)| coordinates[axis * rows + row] = -2.0 * x as f32);
            }
        }
        let bounds = if points.len() < all.count { all.bounds(points.clone()) } else { Vec::new() };
        Self { points, terms, bounds }
    }
}

pub struct Index(Vec<Block>);

/// A query's nearest points so far, with their squared distances.
struct Nearest<'a> {
    query: &'a [f64],
    norm: f64,
    found: Vec<(f64, u32)>,
    /// No point further than this can matter.
    reach: f64,
}

impl Nearest<'_> {
    /// No point with a product above this is within reach.
    #[inline(always)]
    fn limit(&self) -> f32 {
        let limit = self.reach - self.norm;
        if limit.abs() < HUGE && self.norm < HUGE { (limit as f32).next_up() + 1e-30 } else { f32::INFINITY }
    }

    /// Keeps the points that hold the `k` nearest cases, and any that tie.
    fn settle(&mut self, k: usize, cases: &dyn Fn(u32) -> usize) {
        self.found.sort_unstable_by_key(|found| found.0.to_bits());
        let mut seen = 0;
        let last = self.found.iter().find(|other| {
            seen += cases(other.1);
            seen >= k
        });
        self.reach = last.map_or(f64::INFINITY, |last| last.0 * (1.0 + TIE));
        while self.found.pop_if(|other| other.0 > self.reach).is_some() {}
    }

    /// Takes in a block, given the query's `products` with it.
    #[inline(always)]
    fn visit(
        &mut self,
        all: &Points,
        block: &Block,
        products: &[f32],
        k: usize,
        cases: &dyn Fn(u32) -> usize,
    ) {
        let (products, limit) = (products.as_chunks::<LANES>().0, self.limit());
        let least = least_by_lane(products);
        if !any(&least, |product| product <= limit) {
            return;
        }
        // The points that seem nearest go first, and usually leave no other within reach.
        let guess = kth_least(&least, k);
        let guess = guess + (8.0 * rounding(all) * (2.0 * self.norm + f64::from(guess.abs()))) as f32;
        let (mut done, mut limit) = (f32::NEG_INFINITY, limit.min(guess));
        while limit > done {
            let mut lanes = [0; LANES];
            let count = pick(&mut lanes, least.into_iter(), |least| least <= limit);
            for &lane in &lanes[..count] {
                let mut steps = [0; FEW / LANES];
                let of_lane = products.iter().map(|products| products[usize::from(lane) % LANES]);
                let count = pick(&mut steps, of_lane, |product| (done < product) & (product <= limit));
                let points = steps[..count]
                    .iter()
                    .map(|&step| block.points.start + usize::from(step) * LANES + usize::from(lane));
                for point in points.filter(|point| block.points.contains(point)) {
                    let squares = all.at(point).iter().zip(self.query).map(|(x, y)| (x - y) * (x - y));
                    self.found.push((squares.fold(0.0, |sum, square| sum + square), point as u32));
                }
            }
            self.settle(k, cases);
            (done, limit) = (limit, self.limit());
        }
    }
}

/// Writes the positions of the values that are `wanted`, without a branch, and returns how many they are.
#[inline(always)]
fn pick<const N: usize>(
    picked: &mut [u8; N],
    values: impl Iterator<Item = f32>,
    wanted: impl Fn(f32) -> bool,
) -> usize {
    let mut count = 0;
    for (at, value) in values.enumerate() {
        picked[count % N] = at as u8;
        count += usize::from(wanted(value));
    }
    count
}

#[inline(always)]
fn least_by_lane(products: &[[f32; LANES]]) -> [f32; LANES] {
    let mut least = [f32::INFINITY; LANES];
    for products in products {
        for lane in 0..LANES {
            least[lane] = if least[lane] < products[lane] { least[lane] } else { products[lane] };
        }
    }
    least
}

/// About the `k`-th least value; infinite if there are fewer.
#[inline(always)]
fn kth_least(values: &[f32; LANES], k: usize) -> f32 {
    if k > LANES {
        return f32::INFINITY;
    }
    // This turns a number's bits into a key that sorts as the number does, and back.
    let flip = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
    let (mut keys, mut kth) = ([0; LANES], i32::MIN);
    for lane in 0..LANES {
        keys[lane] = flip(values[lane].to_bits() as i32);
    }
    for _ in 0..k {
        let next = keys.iter().fold(i32::MAX, |next, &key| next.min(if key > kth { key } else { i32::MAX }));
        kth = if next < i32::MAX { next } else { kth };
    }
    f32::from_bits(flip(kth) as u32)
}

#[inline(always)]
fn any(values: &[f32; LANES], wanted: impl Fn(f32) -> bool) -> bool {
    values.iter().fold(false, |any, &value| any | wanted(value))
}

impl Index {
    pub fn new(points: &Points) -> Self {
        let size = block_size(points.count);
        let block = |start: usize| Block::new(points, start..points.count.min(start + size));
        Self((0..points.count).into_par_iter().step_by(size).map(block).collect())
    }

    /// For each of `chosen` queries, the points that hold its `k` nearest cases, and any that tie.
    pub fn nearest(
        &self,
        points: &Points,
        queries: &Points,
        chosen: &[usize],
        k: usize,
        cases: &dyn Fn(u32) -> usize,
    ) -> Vec<Vec<(f64, u32)>> {
        let own = queries.bounds(chosen.iter().copied());
        let gap = |block: &Block| {
            let gaps = block.bounds.iter().zip(&own).map(|(a, b)| (a.0 - b.1).max(b.0 - a.1).max(0.0));
            gaps.map(|gap| gap * gap).sum::<f64>()
        };
        let mut order: Vec<(f64, &Block)> = self.0.iter().map(gap).zip(&self.0).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let start = |&query: &usize| Nearest {
            query: queries.at(query),
            norm: low_norm(queries, query),
            found: Vec::with_capacity(12),
            reach: f64::INFINITY,
        };
        let mut nearest: Vec<Nearest> = chosen.iter().map(start).collect();
        let columns = DMatrix::from_fn(points.width + 1, chosen.len(), |axis, at| {
            let Nearest { query, norm, .. } = nearest[at];
            query.get(axis).map_or(1.0, |&x| if norm < HUGE { x as f32 } else { 0.0 })
        });
        let height = self.0.first().map_or(LANES, |block| block.terms.nrows());
        let mut products = DMatrix::zeros(height, chosen.len());
        for (gap, block) in order {
            if nearest.iter().all(|nearest| gap > nearest.reach) {
                break;
            }
            let rows = block.terms.nrows();
            products.rows_mut(0, rows).gemm(1.0, &block.terms, &columns, 0.0);
            vectorised(
                #[inline(always)]
                || {
                    for (nearest, products) in nearest.iter_mut().zip(products.as_slice().chunks(height)) {
                        nearest.visit(points, block, &products[..rows], k, cases);
                    }
                },
            );
        }
        nearest.into_iter().map(|nearest| nearest.found).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::Job;

    #[test]
    fn finds_what_measuring_every_pair_finds() {
        let mut random = Job::default().random("test", 0);
        let shapes = [(2, 1000, 0.0), (3, 6, 0.0), (12, 1000, 1e4), (5, 50, 1e25), (4, 50, 5e14)];
        let sizes = [(1500, 5), (700, 1), (700, 40), (9, 5)];
        for ((width, steps, offset), (size, k)) in
            shapes.into_iter().flat_map(|shape| sizes.map(|size| (shape, size)))
        {
            let mut draw = |count: usize| {
                let values = (0..count * width).map(|_| {
                    offset + f64::from(random.random_range(-steps / 2..steps / 2)) * (1.0 + offset * 1e-8)
                });
                Points::distinct(values.collect(), width, count, block_size).0
            };
            let (points, queries) = (draw(size), draw(40));
            let found = Index::new(&points).nearest(
                &points,
                &queries,
                &(0..queries.count).collect::<Vec<_>>(),
                k,
                &|_| 1,
            );
            for (query, found) in found.iter().enumerate() {
                let distance = |point| {
                    points.at(point).iter().zip(queries.at(query)).map(|(x, y)| (x - y) * (x - y)).sum()
                };
                let mut all: Vec<f64> = (0..points.count).map(distance).collect();
                all.sort_by(f64::total_cmp);
                all.truncate(all.partition_point(|&distance| distance <= all[k - 1] * (1.0 + TIE)));
                assert_eq!(found.iter().map(|found| found.0).collect::<Vec<_>>(), all);
            }
        }
    }
}
