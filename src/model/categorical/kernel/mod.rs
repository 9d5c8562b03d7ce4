//! Sums of the smoothing kernel over each class's training cases.
//!
//! With s = 2 (1 - lambda), and relative to the uniform distribution, a variable of m levels weighs
//! m (1 - s) + s where two cases agree, s where they differ, and 1 where either is missing. Cases equal
//! to the query are kept apart from the rest, so that leaving one out never subtracts.

mod folds;
mod grid;
mod packed;
mod products;
mod spread;
mod sums;
mod tally;

use std::sync::OnceLock;

use foldhash::{HashMap, HashMapExt};
pub use folds::Folds;
use grid::Grid;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
pub use sums::{Group, Sums};

use super::counts::Counts;
use super::lanes::Lanes;
use crate::base::numeric::indices_where;
use crate::base::{Job, Result};
use crate::data::MISSING;
use crate::model::frame::Frame;
use crate::model::interface::Sample;

/// The distinct training rows, and how often each class has each.
#[derive(Default, Serialize, Deserialize)]
pub struct Cells {
    pub levels: Vec<usize>,
    codes: Vec<u16>,
    /// For each class, its cells and their counts.
    pub members: Vec<Vec<(u32, u32)>>,
    #[serde(skip)]
    incomplete: OnceLock<bool>,
    #[serde(skip)]
    counts: OnceLock<Counts>,
    #[serde(skip)]
    smoothed: OnceLock<grid::Smoothed>,
    #[serde(skip)]
    packed: OnceLock<packed::Packed>,
    #[serde(skip)]
    columns: OnceLock<products::Columns>,
}

/// The ways to the same sums.
enum Method<'a> {
    Grid(Grid<'a>),
    Products,
    Tally,
}

struct Query<'a> {
    codes: &'a [u16],
    /// Its place among each class's members, or [`MISSING`].
    places: &'a [u32],
}

/// The variables that a row has, among those with these numbers of `levels`.
fn present(row: &[u16], levels: &[usize]) -> impl Iterator<Item = usize> {
    (0..row.len()).filter(|&at| usize::from(row[at]) < levels[at])
}

/// The weight of agreeing on a variable of so many levels.
fn agreement(levels: usize, s: f64) -> f64 {
    levels as f64 * (1.0 - s) + s
}

/// The weights of agreeing, of differing and of a missing value, relative to the first.
fn relative_weights(levels: usize, s: Lanes) -> [Lanes; 3] {
    let agree = s.map(|s| agreement(levels, s));
    [Lanes::ONE, s / agree, Lanes::ONE / agree]
}

impl Cells {
    pub fn of(sample: &Sample) -> Self {
        Self::with(sample, sample.frame.patterns().distinct(sample.rows))
    }

    /// From a row for each cell, and the cell of each of the sample's rows. A cell without cases may repeat another.
    fn with(sample: &Sample, (firsts, places): (Vec<u32>, Vec<u32>)) -> Self {
        let frame = sample.frame;
        let with_room = |size: f64| Vec::with_capacity(size as usize);
        let mut cases: Vec<Vec<u32>> = sample.class_sizes().into_iter().map(with_room).collect();
        sample.rows.iter().zip(places).for_each(|(&row, cell)| cases[sample.label(row)].push(cell));
        let mut counts = vec![0; firsts.len()];
        let of_class = |cases: Vec<u32>| {
            cases.iter().for_each(|&cell| counts[cell as usize] += 1);
            let occupied = indices_where(0..counts.len() as u32, |cell| counts[cell as usize] > 0);
            occupied.iter().map(|&cell| (cell, std::mem::take(&mut counts[cell as usize]))).collect()
        };
        Self {
            levels: frame.schema.level_counts(),
            codes: frame.codes().rows(&firsts).concat(),
            members: cases.into_iter().map(of_class).collect(),
            incomplete: if frame.missing() == 0 { false.into() } else { OnceLock::new() },
            ..Self::default()
        }
    }

    #[inline]
    pub fn row(&self, cell: u32) -> &[u16] {
        &self.codes[cell as usize * self.levels.len()..][..self.levels.len()]
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u16]> {
        self.codes.chunks_exact(self.levels.len())
    }

    pub fn sizes(&self) -> Vec<f64> {
        self.members.iter().map(|members| members.iter().map(|member| member.1).sum::<u32>().into()).collect()
    }

    pub fn counts(&self) -> &Counts {
        self.counts.get_or_init(|| {
            let classes = self.members.iter().enumerate();
            let cases = classes.flat_map(|(class, members)| {
                members.iter().map(move |&(cell, n)| (self.row(cell), class, n))
            });
            Counts::of(&self.levels, self.members.len(), cases)
        })
    }

    fn member_count(&self) -> usize {
        self.members.iter().map(Vec::len).sum()
    }

    fn has_missing<'a>(&self, mut rows: impl Iterator<Item = &'a [u16]>) -> bool {
        let lacks = |any: bool, (&code, &levels): (&u16, &usize)| any | (usize::from(code) == levels);
        rows.any(|row| row.iter().zip(&self.levels).fold(false, lacks))
    }

    fn are_incomplete(&self) -> bool {
        *self.incomplete.get_or_init(|| self.has_missing(self.rows()))
    }

    /// The sums for some rows of a frame.
    pub fn sums_of_rows(&self, frame: &Frame, rows: &[u32], lambdas: [f64; 8], job: &Job) -> Result<Sums> {
        let queries = frame.codes().rows(rows);
        self.sums(&queries, frame.missing() > 0 && self.has_missing(queries.iter().copied()), lambdas, job)
    }

    /// The sums for each of the `other` cells.
    pub fn sums_of_cells(&self, other: &Self, lambdas: [f64; 8], job: &Job) -> Result<Sums> {
        self.sums(&Vec::from_iter(other.rows()), other.are_incomplete(), lambdas, job)
    }

    /// The sums for each query, by whichever method is cheapest.
    fn sums(&self, queries: &[&[u16]], incomplete: bool, lambdas: [f64; 8], job: &Job) -> Result<Sums> {
        self.sums_by(&self.cheapest(queries.len(), incomplete).0, queries, lambdas, job)
    }

    /// The cheapest method for so many queries, and about how many nanoseconds it takes.
    fn cheapest(&self, queries: usize, incomplete: bool) -> (Method<'_>, f64) {
        let (grid, tally, products) = (
            Grid::cheapest(self, incomplete || self.are_incomplete(), queries),
            self.tally_cost(),
            self.products_cost(),
        );
        match (grid.cost(queries), tally.min(products) * queries as f64) {
            (cost, pairwise) if cost < pairwise => (Method::Grid(grid), cost),
            (_, pairwise) if tally < products => (Method::Tally, pairwise),
            (_, pairwise) => (Method::Products, pairwise),
        }
    }

    fn sums_by(&self, method: &Method, rows: &[&[u16]], lambdas: [f64; 8], job: &Job) -> Result<Sums> {
        let (s, classes) = (Lanes(lambdas).map(|lambda| 2.0 * (1.0 - lambda)), self.members.len());
        let are_logs = self.could_underflow(s);
        let pairwise = |sums: &dyn Fn(&[Query]) -> Result<Vec<Lanes>>| {
            let mut equal = self.places(rows);
            let queries =
                rows.iter().zip(equal.chunks(classes)).map(|(codes, places)| Query { codes, places });
            let others = sums(&queries.collect::<Vec<_>>())?;
            for (equal, members) in equal.iter_mut().zip(self.members.iter().cycle()) {
                *equal = members.get(*equal as usize).map_or(0, |member| member.1);
            }
            Ok((equal, others))
        };
        let (equal, others) = match method {
            Method::Grid(grid) => grid.sums(rows, s, are_logs, job),
            Method::Products => pairwise(&|queries| self.by_products(queries, s, are_logs, job)),
            Method::Tally => pairwise(&|queries| self.by_tally(queries, s, are_logs, job)),
        }?;
        Ok(Sums { equal, others, classes, are_logs, levels: self.levels.clone(), s })
    }

    fn could_underflow(&self, s: Lanes) -> bool {
        let least = |&levels: &usize| {
            let weights = relative_weights(levels, s).into_iter().flat_map(|weights| weights.0);
            weights.filter(|&weight| weight > 0.0).fold(1.0, f64::min)
        };
        self.levels.iter().map(least).product::<f64>() < 1e-280
    }

    /// For each query and class, its place among the class's members, or [`MISSING`].
    fn places(&self, queries: &[&[u16]]) -> Vec<u32> {
        let cells = self.members.iter().flatten().map(|member| member.0);
        let mut index = HashMap::with_capacity(self.rows().len());
        index.extend(cells.map(|cell| (self.row(cell), cell)));
        let of_query = |query: &&[u16]| {
            let cell = index.get(*query);
            self.members.iter().map(move |members| {
                let found = cell.and_then(|cell| members.binary_search_by_key(cell, |member| member.0).ok());
                found.map_or(MISSING, |at| at as u32)
            })
        };
        queries.par_iter().with_min_len(1024).flat_map_iter(of_query).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::numeric;

    /// Every method against the definition, with mixed numbers of levels, missing values, an empty class,
    /// and more variables than a product can hold.
    #[test]
    fn sums_equal_the_definition() {
        let (job, lambdas) = (Job::default(), super::super::smoothing::GRID);
        let mut random = job.random("test", 0);
        for (levels, spare, cases) in [
            (vec![2, 2, 2, 2], 0, 90),
            (vec![2, 3, 4, 2], 1, 90),
            (vec![3, 3, 1], 1, 90),
            (vec![2; 10], 0, 300),
            (vec![2; 16], 0, 300),
            (vec![2, 5, 3, 4, 6, 2, 2, 3, 2], 0, 1300),
            (vec![2, 5, 3, 4, 6, 2, 2], 1, 90),
            ([2, 9].repeat(150), 0, 20),
        ] {
            let mut draw =
                || levels.iter().map(|&m| random.random_range(0..m + spare) as u16).collect::<Vec<u16>>();
            let rows: std::collections::BTreeSet<Vec<u16>> = (0..cases).map(|_| draw()).collect();
            let every =
                |step| (0..rows.len() as u32).step_by(step).map(|cell| (cell, 1 + cell % 3)).collect();
            let members = vec![every(3), Vec::new(), every(2)];
            let cells =
                Cells { levels, codes: rows.into_iter().flatten().collect(), members, ..Cells::default() };
            let (queries, sizes) = (&Vec::from_iter(cells.rows().take(40)), cells.sizes());
            let grids = [1 << 15, 100].into_iter().filter(|_| cells.levels.len() <= 20);
            let grids = grids.map(|most| Method::Grid(Grid::new(&cells, spare == 1, most)));
            for method in [Method::Tally, Method::Products].into_iter().chain(grids) {
                let sums = cells.sums_by(&method, queries, lambdas, &job).unwrap();
                for ((query, x), (at, lambda)) in
                    queries.iter().enumerate().zip(lambdas.iter().enumerate().cycle())
                {
                    let s = 2.0 * (1.0 - lambda);
                    let weight = |((&x, &y), &m): ((&u16, &u16), &usize)| match m as f64 {
                        _ if usize::from(x) == m => 1.0,
                        levels if usize::from(y) == m => 1.0 / levels,
                        levels => f64::from(x == y) * (1.0 - s) + s / levels,
                    };
                    let kernel =
                        |y: &[u16]| x.iter().zip(y).zip(&cells.levels).map(|at| weight(at).ln()).sum::<f64>();
                    let terms =
                        cells.members[2].iter().map(|&(cell, n)| f64::from(n).ln() + kernel(cells.row(cell)));
                    let density = sums.density(query, &Group::new(&[2], &sizes, 0.0));
                    let found = sums.log(density.0[at]) + sums.log_factor(x, at);
                    let expected = numeric::log_sum(terms) - sizes[2].ln();
                    assert!(
                        found == expected || (found - expected).abs() < 1e-10,
                        "{found} is not {expected}"
                    );
                }
            }
        }
    }
}
