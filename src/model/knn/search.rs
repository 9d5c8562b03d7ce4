//! Exact nearest neighbours. A batch of queries goes down the tree together, and each passes over the branches
//! beyond its reach. In a block, single-precision products give lower bounds on the distances, and only
//! the few points that pass them are measured exactly.

use std::array::from_fn;

use super::Space;
use super::block::{Block, GROUP, HUGE, Products, factors, low_norm, rounding};
use super::lanes::{LANES, Lanes, any, each_marked, kth_least, least_by_lane, steps_by_lane};
use super::omission::Omission;
use super::points::Points;
use super::tree::{Content, Node};
use crate::base::numeric::{ones, vectorised};

/// How many queries are handled together.
pub const QUERIES: usize = u64::BITS as usize;
/// Squared distances within this share of each other are tied.
const TIE: f64 = 1e-9;
/// So few points are sorted. More are only divided about the one that matters.
const SORTED: usize = 24;

pub struct Index {
    pub space: Space,
    pub points: Points,
    root: Node,
}

/// What a search is for: the points that hold a query's `k` nearest cases, and any that tie.
pub struct Wanted<'a> {
    pub k: usize,
    /// How many cases a point has left.
    pub cases: &'a dyn Fn(u32) -> usize,
    pub omission: &'a Omission,
}

/// A query's nearest points so far, with their squared distances.
struct Nearest<'a> {
    query: &'a [f64],
    norm: f64,
    found: Vec<(f64, u32)>,
    /// No point further than this, in the index's units, can matter.
    reach: f64,
    /// How many of those found are left from the last settling.
    settled: usize,
}

/// The squared distance of the `k`-th case at the points that were `found`, if they have so many.
#[inline(always)]
fn kth_distance(mut found: &mut [(f64, u32)], mut k: usize, cases: &dyn Fn(u32) -> usize) -> Option<f64> {
    let key = |found: &(f64, u32)| found.0.to_bits();
    while found.len() > SORTED {
        // The first guess is right if no point has several cases.
        let at = if k <= found.len() { k - 1 } else { found.len() / 2 };
        let (nearer, &mut (distance, point), further) = found.select_nth_unstable_by_key(at, key);
        let before: usize = nearer.iter().map(|other| cases(other.1)).sum();
        (found, k) = match k.checked_sub(before + cases(point)) {
            _ if before >= k => (nearer, k),
            Some(rest @ 1..) => (further, rest),
            _ => return Some(distance),
        };
    }
    found.sort_unstable_by_key(key);
    let mut seen = 0;
    let last = found.iter().find(|other| {
        seen += cases(other.1);
        seen >= k
    });
    last.map(|last| last.0)
}

impl Nearest<'_> {
    /// No point with a product above this is within reach.
    #[inline(always)]
    fn limit(&self) -> f32 {
        let limit = self.reach - self.norm;
        if limit.abs() < HUGE && self.norm < HUGE { (limit as f32).next_up() + 1e-30 } else { f32::INFINITY }
    }

    /// Keeps only the points that are wanted.
    fn settle(&mut self, Wanted { k, cases, omission }: &Wanted) {
        let furthest =
            kth_distance(&mut self.found, *k, cases).map_or(f64::INFINITY, |last| last * (1.0 + TIE));
        if self.found.len() > SORTED {
            self.found.retain(|other| other.0 <= furthest);
        }
        while self.found.pop_if(|other| other.0 > furthest).is_some() {}
        (self.reach, self.settled) = (furthest * omission.slack, self.found.len());
    }

    /// Takes in a block, given the query's `products` with it.
    #[inline(always)]
    fn visit(
        &mut self,
        Index { space, points: all, .. }: &Index,
        block: &Block,
        products: &[Lanes],
        wanted: &Wanted,
    ) {
        let (least, limit) = (least_by_lane(products), self.limit());
        if !any(&least, |product| product <= limit) {
            return;
        }
        // The points that seem nearest go first, and usually leave no other within reach.
        let (guess, slack) = (f64::from(kth_least(&least, wanted.k)), wanted.omission.slack);
        let margin = ((guess + self.norm) * (slack - 1.0)).abs()
            + 8.0 * rounding(space) * (2.0 * self.norm + guess.abs());
        let (mut seen, mut done, mut limit) =
            ([0; LANES], f32::NEG_INFINITY, limit.min((guess + margin) as f32));
        while limit > done {
            let within = steps_by_lane(products, |product| product <= limit);
            each_marked(
                &from_fn(|lane| within[lane] & !seen[lane]),
                #[inline(always)]
                |at| {
                    let point = block.points.start + at;
                    let distance =
                        space.squared_distance(all.at(point), self.query, &wanted.omission.factors);
                    if distance * wanted.omission.slack <= self.reach {
                        self.found.push((distance, point as u32));
                    }
                },
            );
            // Among many, a few more would barely shorten the reach.
            if self.settled <= SORTED || 2 * self.found.len() > 3 * self.settled {
                self.settle(wanted);
            }
            (seen, done, limit) = (within, limit, self.limit());
        }
    }
}

/// Queries that are near each other, on their way through the tree.
struct Batch<'a> {
    index: &'a Index,
    wanted: &'a Wanted<'a>,
    nearest: Vec<Nearest<'a>>,
    /// For each axis, the queries' coordinates; and for each axis of categories, the weights of their levels.
    axes: Vec<[f64; QUERIES]>,
    weights: Vec<[f64; QUERIES]>,
    /// Each query's factors, one query after the other.
    factors: Vec<[f32; 2]>,
    /// Room for a block's norms, and for a group's products.
    norms: Vec<Lanes>,
    products: Vec<Lanes>,
}

impl Batch<'_> {
    /// For each query, the least squared distance that a point under `node` can have.
    #[inline(always)]
    fn gaps(&self, node: &Node) -> [f64; QUERIES] {
        let (mut gaps, numbers) = ([0.0; QUERIES], self.index.space.numbers());
        let queries = self.nearest.len().min(QUERIES);
        for (axis, (bounds, own)) in node.bounds[..numbers].iter().zip(&self.axes).enumerate() {
            let factor = self.index.space.factor(axis);
            for at in 0..queries {
                gaps[at] += (bounds.gap(own[at]) * factor).powi(2);
            }
        }
        for ((bounds, own), weights) in node.bounds.iter().zip(&self.axes).skip(numbers).zip(&self.weights) {
            for at in 0..queries {
                gaps[at] += if bounds.gap(own[at]) > 0.0 { weights[at] + bounds.weight } else { 0.0 };
            }
        }
        gaps
    }

    /// Searches under `node` for the queries whose `gaps` to it are within their reach.
    fn descend(&mut self, node: &Node, gaps: &[f64; QUERIES]) {
        let within = self.nearest.iter().zip(gaps).map(|(nearest, &gap)| gap <= nearest.reach);
        let active = within.rfold(0, |active, within| active << 1 | u64::from(within));
        match &node.content {
            _ if active == 0 => {}
            Content::Block(block) => self.visit(block, active),
            Content::Halves(halves) => {
                let gaps = vectorised(
                    #[inline(always)]
                    || [self.gaps(&halves[0]), self.gaps(&halves[1])],
                );
                let nearer = usize::from(ones(active).map(|at| gaps[0][at] - gaps[1][at]).sum::<f64>() > 0.0);
                for half in [nearer, 1 - nearer] {
                    self.descend(&halves[half], &gaps[half]);
                }
            }
        }
    }

    /// Shows a block to the queries whose bits are set in `active`.
    fn visit(&mut self, block: &Block, active: u64) {
        let Self { index, wanted, nearest, factors, norms, products, .. } = self;
        let (numbers, width, mut active) = (index.space.numbers(), index.space.width(), ones(active));
        norms.clone_from(&block.norms);
        for &point in wanted.omission.emptied(&block.points) {
            norms.as_flattened_mut()[point as usize - block.points.start] = f32::NAN;
        }
        products.resize(GROUP * norms.len(), [0.0; LANES]);
        while let group @ [Some(first), ..] = from_fn::<_, GROUP, _>(|_| active.next()) {
            let factors = group.map(|at| &factors[at.unwrap_or(first) * width..][..width]);
            pulp::Arch::new().dispatch(Products { block, norms, numbers, factors, out: products });
            vectorised(
                #[inline(always)]
                || {
                    for (&at, products) in group.iter().flatten().zip(products.chunks(norms.len())) {
                        nearest[at].visit(index, block, products, wanted);
                    }
                },
            );
        }
    }
}

impl Index {
    pub fn new(space: Space, points: Points) -> Self {
        Self { root: Node::new(&space, &points, 0..points.count), space, points }
    }

    /// For each of up to [`QUERIES`] `chosen` queries, the `wanted` points.
    pub fn nearest(&self, queries: &Points, chosen: &[usize], wanted: &Wanted) -> Vec<Vec<(f64, u32)>> {
        let space = &self.space;
        let start = |&query: &usize| Nearest {
            query: queries.at(query),
            norm: low_norm(space, queries.at(query)),
            found: Vec::with_capacity(12),
            reach: f64::INFINITY,
            settled: 0,
        };
        let nearest: Vec<Nearest> = chosen.iter().map(start).collect();
        let mut all = Vec::with_capacity(chosen.len() * space.width());
        nearest.iter().for_each(|nearest| all.extend(factors(space, nearest.query, nearest.norm)));
        let on_axis = |axis: usize| from_fn(|at| nearest.get(at).map_or(0.0, |nearest| nearest.query[axis]));
        let axes: Vec<[f64; QUERIES]> = (0..self.root.bounds.len()).map(on_axis).collect();
        let weights = axes.iter().enumerate().skip(space.numbers());
        let weights = weights.map(|(axis, codes)| codes.map(|code| space.weight(axis, code))).collect();
        let (norms, products) = (Vec::new(), Vec::new());
        let mut batch = Batch { index: self, wanted, nearest, axes, weights, factors: all, norms, products };
        batch.descend(&self.root, &[0.0; QUERIES]);
        let unsettled = batch.nearest.iter_mut().filter(|nearest| nearest.found.len() > nearest.settled);
        unsettled.for_each(|nearest| nearest.settle(wanted));
        batch.nearest.into_iter().map(|nearest| nearest.found).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::RngExt;

    use super::*;
    use crate::base::Job;
    use crate::data::{Column, Dataset};
    use crate::model::frame::Frame;
    use crate::model::knn::KNN;
    use crate::model::knn::tree::block_size;

    #[test]
    fn finds_what_measuring_every_pair_of_terms_finds() {
        let mut random = Job::default().random("test", 0);
        // The numbers, their steps, the size of one, and how far off the odd steps lie; and the levels of each category.
        let shapes: [(usize, i32, f64, f64, &[i32]); 9] = [
            (2, 1000, 1.0, 0.0, &[]),
            (3, 6, 1.0, 0.0, &[]),
            (12, 1000, 1e-3, 0.0, &[]),
            (12, 1000, 1.0, 1e4, &[]),
            (3, 1000, 1e-3, 1e4, &[]),
            (5, 50, 1e25, 0.0, &[]),
            (4, 50, 5e13, 0.0, &[3]),
            (1, 900, 0.01, 0.0, &[2, 40, 1]),
            (0, 0, 0.0, 0.0, &[2, 3, 4, 5, 9, 9]),
        ];
        for (numbers, steps, step, offset, levels) in shapes {
            for (size, k, standardise) in
                [(2500, 5, true), (2500, 3, false), (700, 1, true), (700, 40, false), (9, 5, true)]
            {
                let mut draw =
                    |steps: i32| Vec::from_iter((0..size + 40).map(|_| random.random_range(0..steps)));
                let number = |at: usize| {
                    Column::numeric(
                        format!("x{at}"),
                        Vec::from_iter(
                            draw(steps)
                                .iter()
                                .map(|&x| step * (0.5 + f64::from(x)) + offset * f64::from(x % 2)),
                        ),
                    )
                };
                let mut columns: Vec<Column> = (0..numbers).map(number).collect();
                let category = |(at, &levels)| {
                    Column::categorical(format!("c{at}"), draw(levels).iter().map(|code| format!("v{code}")))
                };
                columns.extend(levels.iter().enumerate().map(category));
                let data = Arc::new(Dataset::new("test", columns).unwrap());
                let frame = Frame::of(&data, &Vec::from_iter(data.columns()), &KNN).unwrap();
                let rows = Vec::from_iter(0..size);
                let space = Space::of(&frame, &rows, standardise);
                let values = space.coordinates(&frame, &rows);
                let points = Points::distinct(&space, values, size as usize, block_size).0;
                let asked = space.coordinates(&frame, &Vec::from_iter(size..size + 40));
                let queries = Points::distinct(&space, asked, 40, block_size).0;
                let terms = space.expand(&points.values);
                let is_near = |(a, b): (&f64, &f64)| {
                    (a - b).abs() <= 1e-15 * (a.abs() + step * f64::from(steps) + offset)
                };
                assert!(space.contract(&terms).iter().zip(&points.values).all(is_near));
                let index = Index::new(space, points);
                let wanted = Wanted { k, cases: &|_| 1, omission: &Omission::none(&index.space) };
                let together = index.nearest(&queries, &Vec::from_iter(0..queries.count), &wanted);
                for (query, together) in together.into_iter().enumerate() {
                    let own = index.space.expand(queries.at(query));
                    let distance = |(point, terms): (usize, &[f64])| {
                        let (a, b) = (queries.at(query), index.points.at(point));
                        let difference = |at: usize| match at < numbers {
                            true => (a[at] - b[at]) * index.space.factor(at),
                            false => own[at] - terms[at],
                        };
                        (0..own.len()).map(|at| difference(at).powi(2)).sum()
                    };
                    let all: Vec<f64> = terms.chunks(own.len()).enumerate().map(distance).collect();
                    let last = *all.clone().select_nth_unstable_by(k - 1, f64::total_cmp).1;
                    let expected =
                        Vec::from_iter((0..).zip(all).filter(|point| point.1 <= last * (1.0 + TIE)));
                    for mut found in [together, index.nearest(&queries, &[query], &wanted).concat()] {
                        found.sort_by_key(|found| found.1);
                        assert!(found.iter().map(|found| found.1).eq(expected.iter().map(|point| point.0)));
                        assert!(found.iter().zip(&expected).all(|(a, b)| (a.0 - b.1).abs() <= 1e-13 * b.1));
                    }
                }
            }
        }
    }
}
