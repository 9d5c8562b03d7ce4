//! The sums from a tally of agreements, for many variables with few different numbers of levels. Cells
//! with the same counts of agreements, their signature, share one term.

use super::{Cells, Query, agreement};
use crate::base::numeric::vectorised;
use crate::base::{Job, Result};
use crate::data::MISSING;
use crate::model::categorical::lanes::{Lanes, log_sum};
use crate::model::categorical::series::{exp, ln};

/// Rows as bits, one for each level, so that counting agreements is counting common bits.
pub struct Packed {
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
        let sizes = cells.signature().0;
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
        if cells.are_incomplete() {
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
        let (mut bits, presence) = (vec![0; self.width()], self.words.get(self.sizes.len()));
        let mut set = |bit: usize| bits[bit / 64] |= 1 << (bit % 64);
        for (at, ((&code, &levels), first)) in codes.iter().zip(levels).zip(&self.first_bits).enumerate() {
            if usize::from(code) < levels {
                set(first + usize::from(code));
                presence.inspect(|words| set(64 * words.start + at));
            }
        }
        bits
    }
}

impl Cells {
    /// Each distinct number of levels, and how many values each count in a signature can take.
    fn signature(&self) -> (Vec<usize>, Vec<usize>) {
        let mut levels = self.levels.clone();
        levels.sort_unstable();
        let groups = levels.chunk_by(usize::eq).map(|group| (group[0], group.len() + 1));
        let (sizes, mut radices): (_, Vec<usize>) = groups.unzip();
        radices.extend(self.are_incomplete().then_some(levels.len() + 1));
        (sizes, radices)
    }

    /// About how many nanoseconds one query takes.
    pub(super) fn tally_cost(&self) -> f64 {
        let radices = self.signature().1;
        let words = (self.levels.iter().sum::<usize>() / 64).min(self.levels.len()) + radices.len();
        let signatures: f64 = radices.iter().map(|&radix| radix as f64).product();
        let for_each_class = 100.0 + signatures * (3.0 + 60.0 / radices[0] as f64);
        self.member_count() as f64 * (0.3 + 0.3 * words as f64) + self.members.len() as f64 * for_each_class
    }

    /// The sums relative to each query's own weight, or the logs of those.
    pub(super) fn by_tally(
        &self,
        queries: &[Query],
        s: Lanes,
        are_logs: bool,
        job: &Job,
    ) -> Result<Vec<Lanes>> {
        let (packed, (sizes, radices)) = (self.packed.get_or_init(|| Packed::new(self)), self.signature());
        let log_agreement = |&levels: &usize| s.map(|s| agreement(levels, s).ln());
        let [agree, of_variable] =
            [&sizes, &self.levels].map(|levels| levels.iter().map(log_agreement).collect::<Vec<_>>());
        let differ = s.map(ln);
        // What a term is multiplied by for one agreement fewer among the first group of variables.
        let one_fewer = (differ - agree[0]).map(f64::exp);
        let repeats =
            |members: &Vec<(u32, u32)>| (0..members.len()).filter(|&at| members[at].1 > 1).collect();
        let repeated: Vec<Vec<usize>> = self.members.iter().map(repeats).collect();
        job.blocks(queries, 64, self.members.len(), |queries, out: &mut [Lanes]| {
            let (mut common, mut tally, mut terms) = (Vec::new(), Vec::new(), Vec::new());
            for (query, out) in queries.iter().zip(out.chunks_mut(self.members.len())) {
                let (bits, present) =
                    (packed.pack(query.codes, &self.levels), self.present(query.codes).count());
                let own = self.present(query.codes).fold(Lanes::ZERO, |sum, at| sum + of_variable[at]);
                let term = |signature: u32| {
                    let digit = |rest: &mut u32, &radix: &usize| {
                        Some(std::mem::replace(rest, *rest / radix as u32) % radix as u32)
                    };
                    let (mut counts, mut sum, mut agreeing) =
                        (radices.iter().scan(signature, digit), Lanes::ZERO, 0);
                    for (&weight, count) in agree.iter().zip(&mut counts) {
                        (sum, agreeing) = (sum + weight * f64::from(count), agreeing + count);
                    }
                    sum + differ * f64::from(counts.next().unwrap_or(present as u32).saturating_sub(agreeing))
                };
                for (class, (members, out)) in self.members.iter().zip(out).enumerate() {
                    let equal = Some(query.places[class]).filter(|&at| at != MISSING).map(|at| at as usize);
                    count_common(&packed.words, &packed.classes[class], &bits, members.len(), &mut common);
                    tally_signatures(&radices, members, &repeated[class], equal, &mut common, &mut tally);
                    terms.clear();
                    for (first, tally) in (0..).step_by(radices[0]).zip(tally.chunks(radices[0])) {
                        let Some(most) = tally.iter().rposition(|&count| count > 0) else { continue };
                        // Horner's rule, relative to the largest term.
                        let sum = tally[..=most]
                            .iter()
                            .fold(Lanes::ZERO, |sum, &count| sum * one_fewer + f64::from(count));
                        terms.push((1.0, term(first + most as u32) + sum.map(ln)));
                    }
                    let log = log_sum(terms.iter().copied()) - own;
                    *out = if are_logs { log } else { log.map(exp) };
                }
            }
        })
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
    for (counts, radix) in rest.chunks(members.len().max(1)).zip(&radices[1..]) {
        keys.iter_mut().zip(counts).for_each(|(key, count)| *key += count * stride as u32);
        stride *= radix;
    }
    tally.clear();
    tally.resize(stride, 0);
    if stride <= FEW_SIGNATURES {
        // Counting each value's bytes with vector instructions beats one increment for each cell.
        let bytes: Vec<u8> = vectorised(|| keys.iter().map(|&key| key as u8).collect());
        let (low, high) = vectorised(|| {
            bytes.iter().fold((u8::MAX, 0), |(low, high), &byte| (low.min(byte), high.max(byte)))
        });
        (low..=high).for_each(|key| tally[usize::from(key)] = bytecount::count(&bytes, key) as u32);
    } else {
        keys.iter().for_each(|&key| tally[key as usize] += 1);
    }
    repeated.iter().for_each(|&at| tally[keys[at] as usize] += members[at].1 - 1);
    if let Some(at) = skip {
        tally[keys[at] as usize] -= members[at].1;
    }
}
