//! Exact nearest neighbours. Points lie in compact blocks, so in few dimensions most blocks are passed
//! over. For the rest, a single-precision matrix product gives lower bounds on the distances, and only
//! the few points that pass them are measured exactly.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::base::numeric::{argmax, extent, vectorised};

/// The number of points in a block, and of queries handled together.
const BLOCK: usize = 256;
pub const QUERIES: usize = 64;
/// Squared distances within this share of each other are tied.
const TIE: f64 = 1e-9;

/// Distinct points, in an order in which neighbours tend to be close.
#[derive(Serialize, Deserialize)]
pub struct Points {
    values: Vec<f64>,
    width: usize,
    pub count: usize,
}

#[derive(PartialEq)]
struct Row<'a>(&'a [f64]);

impl Eq for Row<'_> {}

impl Hash for Row<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Adding 0 turns -0 into the 0 that it equals.
        self.0.iter().for_each(|value| state.write_u64((value + 0.0).to_bits()));
    }
}

impl Points {
    fn at(&self, point: usize) -> &[f64] {
        &self.values[point * self.width..][..self.width]
    }

    /// The distinct rows among `count`, and where each row went.
    pub fn distinct(values: Vec<f64>, width: usize, count: usize) -> (Self, Vec<u32>) {
        let all = Self { values, width, count };
        let mut first_of = HashMap::default();
        let firsts: Vec<u32> =
            (0..count).map(|row| *first_of.entry(Row(all.at(row))).or_insert(row as u32)).collect();
        let mut points: Vec<u32> = first_of.into_values().collect();
        points.par_sort_unstable_by(|&a, &b| {
            let mut orders = all
                .at(a as usize)
                .iter()
                .zip(all.at(b as usize))
                .map(|(x, y)| (x + 0.0).total_cmp(&(y + 0.0)));
            orders.find(|order| order.is_ne()).unwrap_or(a.cmp(&b))
        });
        all.arrange(&mut points);
        let mut places = vec![0; count];
        points.iter().zip(0..).for_each(|(&first, place)| places[first as usize] = place);
        (all.only(&points), firsts.into_iter().map(|first| places[first as usize]).collect())
    }

    /// Some of the points, in the order given. They are moved in place, so that no second copy is held.
    fn only(mut self, points: &[u32]) -> Self {
        // Where each point now is, and which point each place holds.
        let mut place_of: Vec<u32> = (0..self.count as u32).collect();
        let mut held = place_of.clone();
        for (to, &point) in points.iter().enumerate() {
            let from = place_of[point as usize] as usize;
            let rows = [to, from].map(|place| place * self.width..(place + 1) * self.width);
            if let Ok([here, there]) = self.values.get_disjoint_mut(rows) {
                here.swap_with_slice(there);
            }
            (place_of[held[to] as usize], held[from]) = (from as u32, held[to]);
        }
        self.values.truncate(points.len() * self.width);
        self.values.shrink_to_fit();
        Self { count: points.len(), ..self }
    }

    /// Halves the points again and again along their widest axis, as a k-d tree does.
    fn arrange(&self, points: &mut [u32]) {
        if points.len() <= QUERIES || self.width == 0 {
            return;
        }
        let value = |&point: &u32, axis: usize| self.at(point as usize)[axis];
        let spread = |axis| extent(points.iter().step_by(points.len() / 32).map(|point| value(point, axis)));
        let axis = argmax((0..self.width).map(spread).map(|(low, high)| high - low));
        let half = (points.len() / 2).next_multiple_of(if points.len() > BLOCK { BLOCK } else { QUERIES });
        points.select_nth_unstable_by(half, |a, b| value(a, axis).total_cmp(&value(b, axis)));
        let (first, second) = points.split_at_mut(half);
        rayon::join(|| self.arrange(first), || self.arrange(second));
    }

    /// The least and the greatest value on each axis.
    fn bounds(&self, points: impl Iterator<Item = usize> + Clone) -> Vec<(f64, f64)> {
        (0..self.width).map(|axis| extent(points.clone().map(|point| self.at(point)[axis]))).collect()
    }

    /// A squared norm, less more than single precision can be wrong by.
    fn low_norm(&self, point: usize) -> f64 {
        self.at(point).iter().map(|x| x * x).sum::<f64>()
            * (1.0 - 4.0 * (self.width + 4) as f64 * f64::from(f32::EPSILON))
    }
}

struct Block {
    /// A row for each point: -2 x, then its squared norm.
    terms: DMatrix<f32>,
    bounds: Vec<(f64, f64)>,
}

pub struct Index(Vec<Block>);

/// A query's nearest points so far, with their squared distances, ascending.
#[derive(Clone)]
struct Nearest {
    found: Vec<(f64, u32)>,
    /// No point further than this can matter.
    reach: f64,
}

impl Nearest {
    fn offer(&mut self, distance: f64, point: u32, k: usize, cases: &dyn Fn(u32) -> usize) {
        self.found.insert(self.found.partition_point(|other| other.0 <= distance), (distance, point));
        let mut seen = 0;
        let last = self.found.iter().find(|other| {
            seen += cases(other.1);
            seen >= k
        });
        self.reach = last.map_or(f64::INFINITY, |last| last.0 * (1.0 + TIE));
        self.found.truncate(self.found.partition_point(|other| other.0 <= self.reach));
    }
}

impl Index {
    pub fn new(points: &Points) -> Self {
        let block = |start: usize| {
            let rows = BLOCK.min(points.count - start);
            let term = |row: usize, axis: usize| {
                points.at(start + row).get(axis).map_or_else(|| points.low_norm(start + row), |x| -2.0 * x)
            };
            Block {
                terms: DMatrix::from_fn(rows, points.width + 1, |row, axis| term(row, axis) as f32),
                bounds: points.bounds(start..start + rows),
            }
        };
        Self((0..points.count).into_par_iter().step_by(BLOCK).map(block).collect())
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
            block
                .bounds
                .iter()
                .zip(&own)
                .map(|(a, b)| (a.0 - b.1).max(b.0 - a.1).max(0.0).powi(2))
                .sum::<f64>()
        };
        let mut order: Vec<(f64, usize)> = self.0.iter().map(gap).zip(0..).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let columns = DMatrix::from_fn(points.width + 1, chosen.len(), |axis, at| {
            queries.at(chosen[at]).get(axis).map_or(1.0, |&x| x as f32)
        });
        let norms: Vec<f64> = chosen.iter().map(|&query| queries.low_norm(query)).collect();
        let mut nearest = vec![Nearest { found: Vec::new(), reach: f64::INFINITY }; chosen.len()];
        let (mut products, mut passed) = (DMatrix::zeros(BLOCK, chosen.len()), Vec::new());
        for (gap, number) in order {
            if nearest.iter().all(|nearest| gap > nearest.reach) {
                break;
            }
            let terms = &self.0[number].terms;
            products.rows_mut(0, terms.nrows()).gemm(1.0, terms, &columns, 0.0);
            for (at, (nearest, products)) in
                nearest.iter_mut().zip(products.as_slice().chunks(BLOCK)).enumerate()
            {
                let mut limit = screen(nearest.reach - norms[at]);
                within(products, limit, &mut passed);
                for &row in passed.iter().filter(|&&row| row < terms.nrows()) {
                    if products[row] > limit && products[row].is_finite() {
                        continue;
                    }
                    let point = number * BLOCK + row;
                    let distance = points
                        .at(point)
                        .iter()
                        .zip(queries.at(chosen[at]))
                        .map(|(x, y)| (x - y) * (x - y))
                        .sum();
                    if distance <= nearest.reach {
                        nearest.offer(distance, point as u32, k, cases);
                        limit = screen(nearest.reach - norms[at]);
                    }
                }
            }
        }
        nearest.into_iter().map(|nearest| nearest.found).collect()
    }
}

/// A single-precision number that is surely not below `limit`; infinite where products may overflow.
fn screen(limit: f64) -> f32 {
    if limit.abs() < 1e30 { (limit as f32).next_up() + 1e-30 } else { f32::INFINITY }
}

/// The positions of the products that are not above `limit`, and of some near them.
fn within(products: &[f32], limit: f32, passed: &mut Vec<usize>) {
    const LANES: usize = 32;
    passed.clear();
    vectorised(|| {
        for (chunk, products) in products.as_chunks::<LANES>().0.iter().enumerate() {
            if !products
                .iter()
                .fold(true, |all, &product| all & (product > limit) & (product < f32::INFINITY))
            {
                passed.extend(chunk * LANES..(chunk + 1) * LANES);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::Job;

    #[test]
    fn finds_what_measuring_every_pair_finds() {
        let mut random = Job::default().random("test", 0);
        for (width, steps, offset) in [(2, 1000, 0.0), (3, 6, 0.0), (12, 1000, 1e4), (5, 50, 1e25)] {
            let mut draw = |count: usize| {
                let values = (0..count * width)
                    .map(|_| offset + f64::from(random.random_range(0..steps)) * (1.0 + offset * 1e-8));
                Points::distinct(values.collect(), width, count).0
            };
            let (points, queries) = (draw(1500), draw(40));
            let found = Index::new(&points).nearest(
                &points,
                &queries,
                &(0..queries.count).collect::<Vec<_>>(),
                5,
                &|_| 1,
            );
            for (query, found) in found.iter().enumerate() {
                let distance = |point| {
                    points.at(point).iter().zip(queries.at(query)).map(|(x, y)| (x - y) * (x - y)).sum()
                };
                let mut all: Vec<f64> = (0..points.count).map(distance).collect();
                all.sort_by(f64::total_cmp);
                all.truncate(all.partition_point(|&distance| distance <= all[4] * (1.0 + TIE)));
                assert_eq!(found.iter().map(|found| found.0).collect::<Vec<_>>(), all);
            }
        }
    }
}
