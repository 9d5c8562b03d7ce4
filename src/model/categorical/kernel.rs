//! Sums of the smoothing kernel over each class's training cases.
//!
//! With s = 2 (1 - lambda), and relative to the uniform distribution, a variable of m levels weighs
//! m (1 - s) + s where two cases agree, s where they differ, and 1 where either is missing. Cases equal
//! to the query are kept apart from the rest, so that leaving one out never subtracts.

use std::sync::OnceLock;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::lanes::{LOG_ZERO, Lanes, log, log_sum};
use crate::base::numeric::vectorised;
use crate::base::{Job, Result};
use crate::data::MISSING;
use crate::model::interface::Sample;

/// The distinct training rows, and how often each class has each.
#[derive(Serialize, Deserialize)]
pub struct Cells {
    pub levels: Vec<usize>,
    codes: Vec<u16>,
    /// For each class, its cells and their counts.
    pub members: Vec<Vec<(u32, u32)>>,
    #[serde(skip)]
    packed: OnceLock<Packed>,
}

/// For each query, the log of its kernel with itself; and for each class, how many cases equal it and
/// the log of the kernel's sum over the others.
pub struct Sums {
    own: Vec<Lanes>,
    equal: Vec<u32>,
    others: Vec<Lanes>,
    classes: usize,
}

impl Sums {
    pub fn equal(&self, query: usize, group: &[usize]) -> f64 {
        group.iter().map(|class| f64::from(self.equal[query * self.classes + class])).sum()
    }

    /// ln P(query | group of `size` cases), after taking `removed` cases equal to the query out of it.
    pub fn density(&self, query: usize, group: &[usize], size: f64, removed: f64) -> Lanes {
        let others = group.iter().map(|class| (1.0, self.others[query * self.classes + class]));
        let equal = Some((self.equal(query, group) - removed, self.own[query])).filter(|equal| equal.0 > 0.0);
        if size > removed {
            log_sum(others.chain(equal)) - (size - removed).ln()
        } else {
            Lanes::splat(LOG_ZERO)
        }
    }
}

/// Rows as bits, one for each level, so that counting agreements is counting common bits.
struct Packed {
    /// Each distinct number of levels, and the words of its variables. If any training value is
    /// missing, a last range of words has a bit for each variable that is present.
    sizes: Vec<usize>,
    words: Vec<std::ops::Range<usize>>,
    first_bits: Vec<usize>,
    /// For each class, word by word, its cells.
    classes: Vec<Vec<u64>>,
}

impl Packed {
    fn new(cells: &Cells) -> Self {
        let mut sizes = cells.levels.clone();
        sizes.sort_unstable();
        sizes.dedup();
        let (mut words, mut first_bits, mut bit) = (Vec::new(), vec![0; cells.levels.len()], 0usize);
        for &size in &sizes {
            let start = bit / 64;
            for (first, _) in first_bits.iter_mut().zip(&cells.levels).filter(|(_, levels)| **levels == size)
            {
                *first = bit;
                bit += size;
            }
            bit = bit.next_multiple_of(64);
            words.push(start..bit / 64);
        }
        if cells.has_missing(&cells.rows()) {
            words.push(bit / 64..bit / 64 + cells.levels.len().div_ceil(64));
        }
        let mut packed = Self { sizes, words, first_bits, classes: Vec::new() };
        let by_word = |members: &Vec<(u32, u32)>| {
            let rows: Vec<Vec<u64>> =
                members.iter().map(|&(cell, _)| packed.pack(cells.row(cell), &cells.levels)).collect();
            (0..packed.width()).flat_map(|word| rows.iter().map(move |row| row[word])).collect()
        };
        packed.classes = cells.members.iter().map(by_word).collect();
        packed
    }

    fn width(&self) -> usize {
        self.words.last().map_or(0, |words| words.end)
    }

    fn pack(&self, codes: &[u16], levels: &[usize]) -> Vec<u64> {
        let mut bits = vec![0; self.width()];
        for (at, &code) in codes.iter().enumerate().filter(|&(at, &code)| usize::from(code) < levels[at]) {
            let presence = self.words.get(self.sizes.len()).map(|words| 64 * words.start + at);
            presence
                .into_iter()
                .chain([self.first_bits[at] + usize::from(code)])
                .for_each(|bit| bits[bit / 64] |= 1 << (bit % 64));
        }
        bits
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
        let codes = firsts.iter().flat_map(|&row| sample.frame.codes().row(row)).copied().collect();
        Self { levels: sample.frame.schema.level_counts(), codes, members, packed: OnceLock::new() }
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

    fn has_missing(&self, rows: &[&[u16]]) -> bool {
        rows.iter()
            .any(|row| row.iter().zip(&self.levels).any(|(&code, &levels)| usize::from(code) == levels))
    }

    /// The sums for each query, by whichever method is cheaper.
    pub fn sums(&self, queries: &[&[u16]], lambdas: [f64; 8], job: &Job) -> Result<Sums> {
        let spare = usize::from(self.has_missing(queries) || self.has_missing(&self.rows()));
        let states: f64 = self.levels.iter().map(|levels| (levels + spare) as f64).product();
        let pairs = queries.len() as f64 * self.members.iter().map(Vec::len).sum::<usize>() as f64;
        let sweeps = (self.levels.len() * self.members.len() * lambdas.len()) as f64;
        let on_grid = states <= f64::from(1 << 21) && 3.0 * states * sweeps < pairs;
        self.sums_by(on_grid.then_some(spare), queries, lambdas, job)
    }

    fn sums_by(&self, grid: Option<usize>, queries: &[&[u16]], lambdas: [f64; 8], job: &Job) -> Result<Sums> {
        let s = lambdas.map(|lambda| 2.0 * (1.0 - lambda));
        let agree = |levels: usize| Lanes::from_array(s.map(|s| (levels as f64 * (1.0 - s) + s).ln()));
        let (classes, mut equal) = (self.members.len(), self.places(queries));
        let mut others = match grid {
            Some(spare) => self.on_grid(spare, queries, s, job)?,
            None => self.pairwise(queries, &equal, &agree, Lanes::from_array(s.map(log)), job)?,
        };
        for (equal, members) in equal.iter_mut().zip(self.members.iter().cycle()) {
            *equal = members.get(*equal as usize).map_or(0, |member| member.1);
        }
        let by_variable: Vec<(f64, Lanes)> =
            self.levels.iter().map(|&levels| (-(levels as f64).ln(), agree(levels))).collect();
        let mut own = Vec::with_capacity(queries.len());
        for (query, others) in queries.iter().zip(others.chunks_mut(classes)) {
            let present = by_variable
                .iter()
                .zip(query.iter().zip(&self.levels))
                .filter(|(_, (code, levels))| usize::from(**code) < **levels);
            let (uniform, agreeing) =
                present.fold((0.0, Lanes::ZERO), |sum, (next, _)| (sum.0 + next.0, sum.1 + next.1));
            others.iter_mut().for_each(|sum| *sum += Lanes::splat(uniform));
            own.push(agreeing + uniform);
        }
        Ok(Sums { own, equal, others, classes })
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

    /// Compares each query with each cell. Cells with the same numbers of agreements share one term.
    fn pairwise(
        &self,
        queries: &[&[u16]],
        places: &[u32],
        agree: &dyn Fn(usize) -> Lanes,
        differ: Lanes,
        job: &Job,
    ) -> Result<Vec<Lanes>> {
        let packed = self.packed.get_or_init(|| Packed::new(self));
        let agree: Vec<Lanes> = packed.sizes.iter().map(|&size| agree(size)).collect();
        let groups =
            packed.sizes.iter().map(|size| self.levels.iter().filter(|levels| *levels == size).count());
        let radices: Vec<usize> =
            groups.chain([self.levels.len()]).take(packed.words.len()).map(|most| most + 1).collect();
        let signatures = radices.iter().fold(1usize, |product, &radix| product.saturating_mul(radix));
        // What a term is multiplied by for one agreement fewer among the first group of variables.
        let one_fewer = Lanes::from_array((differ - agree[0]).to_array().map(f64::exp));
        let repeats =
            |members: &Vec<(u32, u32)>| (0..members.len()).filter(|&at| members[at].1 > 1).collect();
        let repeated: Vec<Vec<usize>> = self.members.iter().map(repeats).collect();
        let queries: Vec<_> = queries.iter().zip(places.chunks(self.members.len())).collect();
        job.blocks(&queries, 64, self.members.len(), |queries, out: &mut [Lanes]| {
            let (mut common, mut tally, mut terms) = (Vec::new(), Vec::new(), Vec::new());
            for (&(query, places), out) in queries.iter().zip(out.chunks_mut(self.members.len())) {
                let bits = packed.pack(query, &self.levels);
                let present = query
                    .iter()
                    .zip(&self.levels)
                    .filter(|(code, levels)| usize::from(**code) < **levels)
                    .count();
                let term = |common: &mut dyn Iterator<Item = u32>| {
                    let (mut sum, mut agreeing) = (Lanes::ZERO, 0);
                    for (&weight, count) in agree.iter().zip(&mut *common) {
                        (sum, agreeing) = (sum + weight * f64::from(count), agreeing + count);
                    }
                    sum + differ * f64::from(common.next().unwrap_or(present as u32).saturating_sub(agreeing))
                };
                for (((members, words), repeated), (out, &place)) in
                    self.members.iter().zip(&packed.classes).zip(&repeated).zip(out.iter_mut().zip(places))
                {
                    let (size, equal) = (members.len(), (place != MISSING).then_some(place as usize));
                    count_common(&packed.words, words, &bits, size, &mut common);
                    terms.clear();
                    if signatures <= 4 * size {
                        tally_signatures(&radices, members, repeated, equal, &mut common, &mut tally);
                        for (first, tally) in (0..).step_by(radices[0]).zip(tally.chunks(radices[0])) {
                            let Some(most) = tally.iter().rposition(|&count| count > 0) else { continue };
                            // Horner's rule, relative to the largest term.
                            let sum = tally[..=most]
                                .iter()
                                .fold(Lanes::ZERO, |sum, &count| sum * one_fewer + f64::from(count));
                            let digit = |rest: &mut u32, &radix: &usize| {
                                Some(std::mem::replace(rest, *rest / radix as u32) % radix as u32)
                            };
                            terms.push((
                                1.0,
                                term(&mut radices.iter().scan(first + most as u32, digit)) + sum.ln(),
                            ));
                        }
                    } else {
                        for at in (0..size).filter(|&at| Some(at) != equal) {
                            terms.push((
                                f64::from(members[at].1),
                                term(&mut common[at..].iter().step_by(size).copied()),
                            ));
                        }
                    }
                    *out = log_sum(terms.iter().copied());
                }
            }
        })
    }

    /// Smooths each class's counts over the whole state space, one variable at a time. `spare` is 1 if
    /// missing values need a level of their own.
    fn on_grid(&self, spare: usize, queries: &[&[u16]], s: [f64; 8], job: &Job) -> Result<Vec<Lanes>> {
        let state = |codes: &[u16]| {
            codes
                .iter()
                .zip(&self.levels)
                .rev()
                .fold(0, |at, (&code, m)| at * (m + spare) + usize::from(code))
        };
        let states: Vec<usize> = queries.iter().map(|query| state(query)).collect();
        let mut found = vec![Lanes::ZERO; queries.len() * self.members.len()];
        for (class, members) in self.members.iter().enumerate() {
            let mut counts = vec![0.0; self.levels.iter().map(|levels| levels + spare).product()];
            members.iter().for_each(|&(cell, count)| counts[state(self.row(cell))] = f64::from(count));
            let lane = |at: usize| {
                let smoothed = if s[..at].contains(&s[at]) {
                    return Ok(Vec::new());
                } else {
                    self.smooth(counts.clone(), spare, s[at])
                };
                job.check().map(|()| states.iter().map(|&state| log(smoothed[state])).collect())
            };
            let lanes: Vec<Vec<f64>> = (0..s.len()).into_par_iter().map(lane).collect::<Result<_>>()?;
            let source = s.map(|value| s.iter().position(|&first| first == value).unwrap_or_default());
            for (query, found) in found.iter_mut().skip(class).step_by(self.members.len()).enumerate() {
                *found = Lanes::from_array(source.map(|at| lanes[at][query]));
            }
        }
        Ok(found)
    }

    /// For each state, the kernel's sum over the cases in all other states.
    fn smooth(&self, mut own: Vec<f64>, spare: usize, s: f64) -> Vec<f64> {
        let (mut others, mut stride) = (vec![0.0; own.len()], 1);
        let (mut totals, mut after) = (Vec::new(), Vec::new());
        for &levels in &self.levels {
            let agree = levels as f64 * (1.0 - s) + s;
            let span = stride * (levels + spare);
            for (own, others) in own.chunks_exact_mut(span).zip(others.chunks_exact_mut(span)) {
                for at in 0..stride {
                    totals.clear();
                    totals.extend(
                        (0..levels).map(|level| own[at + level * stride] + others[at + level * stride]),
                    );
                    after.clear();
                    after.extend(
                        totals
                            .iter()
                            .rev()
                            .scan(0.0, |sum, total| Some(std::mem::replace(sum, *sum + total))),
                    );
                    let missing = at + levels * stride;
                    let (mut before, unknown) =
                        (0.0, if spare == 1 { own[missing] + others[missing] } else { 0.0 });
                    for (level, (total, after)) in totals.iter().zip(after.iter().rev()).enumerate() {
                        let place = at + level * stride;
                        others[place] = agree * others[place] + s * (before + after) + unknown;
                        own[place] *= agree;
                        before += total;
                    }
                    if spare == 1 {
                        others[missing] += before;
                    }
                }
            }
            stride = span;
        }
        others
    }
}

/// For each range of words, then each of `size` cells, the number of bits shared with the query.
fn count_common(
    ranges: &[std::ops::Range<usize>],
    words: &[u64],
    query: &[u64],
    size: usize,
    common: &mut Vec<u32>,
) {
    common.clear();
    common.resize(ranges.len() * size, 0);
    vectorised(|| {
        for (range, common) in ranges.iter().zip(common.chunks_mut(size.max(1))) {
            for word in range.clone().filter(|&word| query[word] != 0) {
                let bits = query[word];
                common
                    .iter_mut()
                    .zip(&words[word * size..])
                    .for_each(|(count, cell)| *count += (cell & bits).count_ones());
            }
        }
    });
}

const FEW_SIGNATURES: usize = 128;

/// How many cases, but for those of the cell `skip`, have each combination of counts. `repeated` are the
/// members with more than one case.
fn tally_signatures(
    radices: &[usize],
    members: &[(u32, u32)],
    repeated: &[usize],
    skip: Option<usize>,
    common: &mut [u32],
    tally: &mut Vec<u32>,
) {
    let (keys, rest) = common.split_at_mut(members.len());
    let mut stride = radices[0];
    for (counts, radix) in rest.chunks(members.len()).zip(&radices[1..]) {
        keys.iter_mut().zip(counts).for_each(|(key, count)| *key += count * stride as u32);
        stride *= radix;
    }
    tally.clear();
    tally.resize(stride, 0);
    if stride <= FEW_SIGNATURES {
        // Counting each value's bytes with vector instructions beats one increment for each cell.
        let bytes: Vec<u8> = vectorised(|| keys.iter().map(|&key| key as u8).collect());
        let (low, high) =
            bytes.iter().fold((u8::MAX, 0), |(low, high), &byte| (low.min(byte), high.max(byte)));
        (low..=high).for_each(|key| tally[usize::from(key)] = bytecount::count(&bytes, key) as u32);
    } else {
        keys.iter().for_each(|&key| tally[key as usize] += 1);
    }
    repeated.iter().for_each(|&at| tally[keys[at] as usize] += members[at].1 - 1);
    if let Some(at) = skip {
        tally[keys[at] as usize] -= members[at].1;
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::super::lanes::lane;
    use super::*;

    /// Both methods against the definition, with mixed numbers of levels and missing values.
    #[test]
    fn sums_equal_the_definition() {
        let (job, lambdas) = (Job::default(), super::super::smoothing::GRID);
        let mut random = job.random("test", 0);
        for (levels, spare) in
            [(vec![2, 2, 2, 2], 0), (vec![2, 3, 4, 2], 1), (vec![3, 3, 1], 1), (vec![2, 5, 3, 4, 6], 0)]
        {
            let mut draw =
                || levels.iter().map(|&m| random.random_range(0..m + spare) as u16).collect::<Vec<u16>>();
            let rows: std::collections::BTreeSet<Vec<u16>> = (0..90).map(|_| draw()).collect();
            let members = [2, 3]
                .map(|step| (0..rows.len() as u32).step_by(step).map(|cell| (cell, 1 + cell % 3)).collect());
            let cells = Cells {
                levels,
                codes: rows.into_iter().flatten().collect(),
                members: members.into(),
                packed: OnceLock::new(),
            };
            let (queries, size) = (cells.rows(), cells.sizes()[0]);
            for sums in [None, Some(spare)].map(|grid| cells.sums_by(grid, &queries, lambdas, &job).unwrap())
            {
                for ((query, x), (at, lambda)) in
                    queries.iter().enumerate().zip(lambdas.iter().enumerate().cycle())
                {
                    let s = 2.0 * (1.0 - lambda);
                    let weight = |((&x, &y), &m): ((&u16, &u16), &usize)| match m as f64 {
                        _ if usize::from(x) == m => 1.0,
                        levels if usize::from(y) == m => 1.0 / levels,
                        levels => f64::from(x == y) * (1.0 - s) + s / levels,
                    };
                    let kernel = |y: &[u16]| x.iter().zip(y).zip(&cells.levels).map(weight).product::<f64>();
                    let sum: f64 = cells.members[0]
                        .iter()
                        .map(|&(cell, n)| f64::from(n) * kernel(cells.row(cell)))
                        .sum();
                    assert!(
                        (lane(sums.density(query, &[0], size, 0.0), at).exp() - sum / size).abs() < 1e-13
                    );
                }
            }
        }
    }
}
