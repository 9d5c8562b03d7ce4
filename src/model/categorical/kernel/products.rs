//! The sums cell by cell, for any mix of levels. How a cell compares with the query on a run of variables
//! is a small number, so its weight is a product of a few table entries.

use std::ops::Deref;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::{Cells, Query, relative_weights};
use crate::base::numeric::vectorised;
use crate::base::{Job, Result};
use crate::data::MISSING;
use crate::model::categorical::lanes::{Lanes, log_sum};
use crate::model::categorical::series::ln;

/// A weight for each key, each in one cache line.
#[repr(align(64))]
struct Table([Lanes; 256]);

/// How many members are compared at a time.
const BLOCK: usize = 512;

/// The members of all classes in turn.
pub struct Columns {
    /// Variable by variable, their codes.
    codes: Vec<u16>,
    cases: Vec<f64>,
    /// Where each class's members start, and where the last one's end.
    starts: Vec<usize>,
}

impl Columns {
    fn new(cells: &Cells) -> Self {
        let members = || cells.members.iter().flatten();
        let mut codes = Vec::with_capacity(cells.member_count() * cells.levels.len());
        (0..cells.levels.len())
            .for_each(|variable| members().for_each(|member| codes.push(cells.row(member.0)[variable])));
        let ends = cells.members.iter().scan(0, |end, members| {
            *end += members.len();
            Some(*end)
        });
        Self {
            codes,
            cases: members().map(|member| member.1.into()).collect(),
            starts: [0].into_iter().chain(ends).collect(),
        }
    }
}

/// For each run of variables and each way to compare on it, the weight relative to agreeing on all.
struct Tables {
    run: usize,
    /// A variable agrees, differs or, as a third digit if need be, is missing from the cell.
    base: u16,
    /// Runs with the same numbers of levels share a table.
    weights: Vec<Arc<Table>>,
}

impl Tables {
    fn new(cells: &Cells, s: Lanes, are_logs: bool) -> Self {
        let (run, base) = cells.runs();
        let table = |levels: &[usize]| {
            let (mut table, mut size, base) = ([Lanes::ONE; 256], 1, usize::from(base));
            for digits in levels.iter().map(|&levels| relative_weights(levels, s)) {
                size *= base;
                for key in (0..size).rev() {
                    table[key] = table[key / base] * digits[key % base];
                }
            }
            table
                .iter_mut()
                .take(if are_logs { size } else { 0 })
                .for_each(|weights| *weights = weights.map(ln));
            Arc::new(Table(table))
        };
        let mut made = HashMap::new();
        let shared = |levels| made.entry(levels).or_insert_with(|| table(levels)).clone();
        Self { run, base, weights: cells.levels.chunks(run).map(shared).collect() }
    }
}

impl Table {
    /// The entry for one member of a block.
    #[inline(always)]
    fn entry(&self, keys: &[u16; BLOCK], member: usize) -> Lanes {
        self.0[usize::from(keys[member % BLOCK] as u8)]
    }
}

impl Cells {
    /// The variables in a run, for tables of at most 256 entries, and the digits of one.
    fn runs(&self) -> (usize, u16) {
        let (longest, base) = if self.are_incomplete() { (5, 3) } else { (8, 2) };
        (self.levels.len().div_ceil(self.levels.len().div_ceil(longest)), base)
    }

    /// About how many nanoseconds one query takes.
    pub(super) fn products_cost(&self) -> f64 {
        let (variables, runs) = (self.levels.len(), self.levels.len().div_ceil(self.runs().0));
        // So many variables are likely to need logs.
        let logs = if variables > 100 { 20.0 } else { 0.0 };
        self.member_count() as f64 * (0.5 + 0.6 * runs as f64 + 0.06 * variables as f64 + logs)
    }

    /// The sums relative to each query's own weight, or the logs of those.
    pub(super) fn by_products(
        &self,
        queries: &[Query],
        s: Lanes,
        are_logs: bool,
        job: &Job,
    ) -> Result<Vec<Lanes>> {
        let (columns, tables) =
            (self.columns.get_or_init(|| Columns::new(self)), Tables::new(self, s, are_logs));
        job.blocks(queries, 64, self.members.len(), |queries, out: &mut [Lanes]| {
            let (mut keys, mut terms) = (vec![[0; BLOCK]; tables.weights.len()], Vec::new());
            for (query, out) in queries.iter().zip(out.chunks_mut(self.members.len())) {
                let mut compared = 0;
                for ((class, out), &place) in columns.starts.windows(2).zip(out).zip(query.places) {
                    let equal = if place == MISSING { usize::MAX } else { class[0] + place as usize };
                    let (mut sum, mut next) = (Lanes::ZERO, class[0]);
                    while next < class[1] {
                        if next == compared {
                            compared = self.compare(columns, &tables, query.codes, next, &mut keys);
                        }
                        let end = compared.min(class[1]).min(if next <= equal { equal } else { usize::MAX });
                        let members = (next..end).zip(&columns.cases[next..end]);
                        if are_logs {
                            let known = terms.len();
                            terms.extend(members.map(|(_, &cases)| (cases, Lanes::ZERO)));
                            add_logs(&mut terms[known..], &tables.weights, &keys, next);
                        } else {
                            sum = add_products(sum, &tables.weights, &keys, members);
                        }
                        next = end.max(next + 1);
                    }
                    *out = if are_logs { log_sum(terms.iter().copied()) } else { sum };
                    terms.clear();
                }
            }
        })
    }

    /// Writes the keys of the block of members from `start` on, and returns its end.
    fn compare(
        &self,
        columns: &Columns,
        tables: &Tables,
        query: &[u16],
        start: usize,
        keys: &mut [[u16; BLOCK]],
    ) -> usize {
        let end = columns.cases.len().min(start + BLOCK);
        vectorised(
            #[inline(always)]
            || {
                for (variable, (codes, &levels)) in
                    columns.codes.chunks_exact(columns.cases.len()).zip(&self.levels).enumerate()
                {
                    let (own, missing) = (query[variable], levels as u16);
                    let (shift, counts) =
                        (tables.base * u16::from(variable % tables.run > 0), u16::from(own != missing));
                    for (key, &code) in keys[variable / tables.run].iter_mut().zip(&codes[start..end]) {
                        *key = *key * shift + counts * (u16::from(code != own) + u16::from(code == missing));
                    }
                }
            },
        );
        end
    }
}

/// Adds their log weights to the terms of the members from the `first` on. Logs go with many runs, so each run is read once.
fn add_logs(terms: &mut [(f64, Lanes)], tables: &[Arc<Table>], keys: &[[u16; BLOCK]], first: usize) {
    vectorised(
        #[inline(always)]
        move || {
            for (table, keys) in tables.iter().zip(keys) {
                for ((_, log), member) in terms.iter_mut().zip(first..) {
                    *log += table.entry(keys, member);
                }
            }
        },
    );
}

fn add_products<'a>(
    start: Lanes,
    tables: &[Arc<Table>],
    keys: &[[u16; BLOCK]],
    members: impl Iterator<Item = (usize, &'a f64)>,
) -> Lanes {
    vectorised(
        #[inline(always)]
        move || match tables {
            // A number of runs that the compiler knows keeps the tables in registers.
            [a] => sum_of_products(start, &[&**a], keys, members),
            [a, b] => sum_of_products(start, &[&**a, b], keys, members),
            [a, b, c] => sum_of_products(start, &[&**a, b, c], keys, members),
            _ => sum_of_products(start, tables, keys, members),
        },
    )
}

#[inline(always)]
fn sum_of_products<'a>(
    mut sum: Lanes,
    tables: &[impl Deref<Target = Table>],
    keys: &[[u16; BLOCK]],
    members: impl Iterator<Item = (usize, &'a f64)>,
) -> Lanes {
    let keys = &keys[..tables.len()];
    for (member, &cases) in members {
        let mut product = Lanes([cases; 8]);
        for (table, keys) in tables.iter().zip(keys) {
            product = product * table.entry(keys, member);
        }
        sum += product;
    }
    sum
}
