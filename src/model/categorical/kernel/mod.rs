//! Sums of the smoothing kernel over each class's training cases.
//!
//! With s = 2 (1 - lambda), and relative to the uniform distribution, a variable of m levels weighs
//! m (1 - s) + s where two cases agree, s where they differ, and 1 where either is missing. Cases equal
//! to the query are kept apart from the rest, so that leaving one out never subtracts.

mod grid;
mod products;
mod tally;

use std::sync::OnceLock;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::lanes::{LOG_ZERO, Lanes, exp, log_sum, logs};
use crate::base::{Job, Result};
use crate::data::MISSING;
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
    packed: OnceLock<tally::Packed>,
    #[serde(skip)]
    columns: OnceLock<products::Columns>,
}

/// The ways to the same sums.
#[derive(Clone, Copy)]
enum Method {
    Grid,
    Products,
    Tally,
}

struct Query<'a> {
    codes: &'a [u16],
    /// Its place among each class's members, or [`MISSING`].
    places: &'a [u32],
    /// The log of its weight with itself.
    own: Lanes,
}

/// The weight of agreeing on a variable of so many levels.
fn agreement(levels: usize, s: f64) -> f64 {
    levels as f64 * (1.0 - s) + s
}

/// The weights of agreeing, of differing and of a missing value, relative to the first.
fn relative_weights(levels: usize, s: [f64; 8]) -> [[f64; 8]; 3] {
    [[1.0; 8], s.map(|s| s / agreement(levels, s)), s.map(|s| agreement(levels, s).recip())]
}

/// For each query, the log of its kernel with itself; and for each class, how many cases equal it and
/// the kernel's sum over the others, relative to the first.
pub struct Sums {
    own: Vec<Lanes>,
    equal: Vec<u32>,
    others: Vec<Lanes>,
    classes: usize,
    /// Whether `others` are logs, because they could underflow.
    are_logs: bool,
}

impl Sums {
    pub fn equal(&self, query: usize, group: &[usize]) -> f64 {
        group.iter().map(|class| f64::from(self.equal[query * self.classes + class])).sum()
    }

    /// ln P(query | group of `size` cases), after taking `removed` cases equal to the query out of it.
    pub fn density(&self, query: usize, group: &[usize], size: f64, removed: f64) -> Lanes {
        if size <= removed {
            return Lanes::splat(LOG_ZERO);
        }
        let others = group.iter().map(|class| self.others[query * self.classes + class]);
        let (equal, share) = ((self.equal(query, group) - removed).max(0.0), (size - removed).recip());
        let mean = match self.are_logs {
            true => log_sum(
                others.map(|log| (share, log)).chain((equal > 0.0).then_some((equal * share, Lanes::ZERO))),
            ),
            false => logs(others.fold(Lanes::splat(equal), |sum, other| sum + other) * share),
        };
        mean + self.own[query]
    }
}

impl Cells {
    pub fn of(sample: &Sample) -> Self {
        let (firsts, places) = sample.frame.patterns().distinct(sample.rows);
        let mut counts: Vec<HashMap<u32, u32>> = vec![HashMap::default(); sample.classes.len()];
        sample
            .rows
            .iter()
            .zip(places)
            .for_each(|(&row, cell)| *counts[sample.label(row)].entry(cell).or_default() += 1);
        let mut members: Vec<Vec<(u32, u32)>> = counts.into_iter().map(Vec::from_iter).collect();
        members.iter_mut().for_each(|members| members.sort_unstable());
        let codes = sample.frame.codes().rows(&firsts).concat();
        Self { levels: sample.frame.schema.level_counts(), codes, members, ..Self::default() }
    }

    fn row(&self, cell: u32) -> &[u16] {
        &self.codes[cell as usize * self.levels.len()..][..self.levels.len()]
    }

    pub fn rows(&self) -> Vec<&[u16]> {
        self.codes.chunks(self.levels.len()).collect()
    }

    pub fn sizes(&self) -> Vec<f64> {
        self.members.iter().map(|members| members.iter().map(|member| f64::from(member.1)).sum()).collect()
    }

    pub fn counts(&self) -> Counts {
        let classes = self.members.iter().enumerate();
        let cases = classes
            .flat_map(|(class, members)| members.iter().map(move |&(cell, n)| (self.row(cell), class, n)));
        Counts::of(&self.levels, self.members.len(), cases)
    }

    fn member_count(&self) -> usize {
        self.members.iter().map(Vec::len).sum()
    }

    /// The variables that a row has.
    fn present(&self, row: &[u16]) -> impl Iterator<Item = usize> {
        (0..row.len()).filter(|&at| usize::from(row[at]) < self.levels[at])
    }

    fn has_missing(&self, rows: &[&[u16]]) -> bool {
        let lacks = |any: bool, (&code, &levels): (&u16, &usize)| any | (usize::from(code) == levels);
        rows.iter().any(|row| row.iter().zip(&self.levels).fold(false, lacks))
    }

    fn are_incomplete(&self) -> bool {
        *self.incomplete.get_or_init(|| self.has_missing(&self.rows()))
    }

    /// 1 if missing values need a level of their own on the grid.
    fn spare_levels(&self, queries: &[&[u16]]) -> usize {
        usize::from(self.are_incomplete() || self.has_missing(queries))
    }

    /// The sums for each query, by whichever method is cheapest.
    pub fn sums(&self, queries: &[&[u16]], lambdas: [f64; 8], job: &Job) -> Result<Sums> {
        let spare = self.spare_levels(queries);
        let states: f64 = self.levels.iter().map(|levels| (levels + spare) as f64).product();
        let sweeps = (self.levels.len() * self.members.len() * lambdas.len()) as f64;
        let (tally, products) = (self.tally_cost(), self.products_cost());
        let method = match tally.min(products) * queries.len() as f64 {
            pairwise if states <= f64::from(1 << 21) && 4.0 * states * sweeps < pairwise => Method::Grid,
            _ if tally < products => Method::Tally,
            _ => Method::Products,
        };
        self.sums_by(method, queries, lambdas, job)
    }

    fn sums_by(&self, method: Method, rows: &[&[u16]], lambdas: [f64; 8], job: &Job) -> Result<Sums> {
        let (s, classes, mut equal) =
            (lambdas.map(|lambda| 2.0 * (1.0 - lambda)), self.members.len(), self.places(rows));
        let agree: Vec<Lanes> = self
            .levels
            .iter()
            .map(|&levels| Lanes::from_array(s.map(|s| agreement(levels, s).ln())))
            .collect();
        let query = |(&codes, places)| Query {
            codes,
            places,
            own: self.present(codes).fold(Lanes::ZERO, |sum, at| sum + agree[at]),
        };
        let queries: Vec<Query> = rows.iter().zip(equal.chunks(classes)).map(query).collect();
        let are_logs = self.could_underflow(s);
        let relative = |mut logs: Vec<Lanes>| {
            logs.par_chunks_mut(classes).zip(&queries).with_min_len(1024).for_each(|(logs, query)| {
                logs.iter_mut()
                    .for_each(|log| *log = if are_logs { *log - query.own } else { exp(*log - query.own) });
            });
            logs
        };
        let others = match method {
            Method::Grid => relative(self.on_grid(self.spare_levels(rows), rows, s, job)?),
            Method::Products => self.by_products(&queries, s, are_logs, job)?,
            Method::Tally => relative(self.by_tally(&queries, s, job)?),
        };
        let uniform: Vec<f64> = self.levels.iter().map(|&levels| -(levels as f64).ln()).collect();
        let of_query =
            |query: &Query| query.own + self.present(query.codes).map(|at| uniform[at]).sum::<f64>();
        let own = queries.iter().map(of_query).collect();
        for (equal, members) in equal.iter_mut().zip(self.members.iter().cycle()) {
            *equal = members.get(*equal as usize).map_or(0, |member| member.1);
        }
        Ok(Sums { own, equal, others, classes, are_logs })
    }

    fn could_underflow(&self, s: [f64; 8]) -> bool {
        let least = |&levels: &usize| {
            relative_weights(levels, s)
                .into_iter()
                .flatten()
                .filter(|&weight| weight > 0.0)
                .fold(1.0, f64::min)
        };
        self.levels.iter().map(least).product::<f64>() < 1e-280
    }

    /// For each query and class, its place among the class's members, or [`MISSING`].
    fn places(&self, queries: &[&[u16]]) -> Vec<u32> {
        let index: HashMap<&[u16], u32> = self.rows().into_iter().zip(0..).collect();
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

    use super::super::lanes::lane;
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
            let (queries, size) = (&cells.rows()[..cases.min(cells.rows().len()).min(40)], cells.sizes()[2]);
            let methods = [Method::Tally, Method::Products, Method::Grid];
            for &method in &methods[..if cells.levels.len() > 10 { 2 } else { 3 }] {
                let sums = cells.sums_by(method, queries, lambdas, &job).unwrap();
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
                    let (found, expected) =
                        (lane(sums.density(query, &[2], size, 0.0), at), numeric::log_sum(terms) - size.ln());
                    assert!(
                        found == expected || (found - expected).abs() < 1e-10,
                        "{found} is not {expected}"
                    );
                }
            }
        }
    }
}
