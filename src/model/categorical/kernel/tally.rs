//! The sums from a tally of agreements, for many variables with few different numbers of levels. Cells
//! with the same counts of agreements, their signature, share one term.

use super::packed::{Packed, Room};
use super::{Cells, Query, agreement, present};
use crate::base::numeric::vectorised;
use crate::base::{Job, Result};
use crate::data::MISSING;
use crate::model::categorical::lanes::{Lanes, log_sum};
use crate::model::categorical::series::{exp, ln};

impl Cells {
    /// Each distinct number of levels, and how many values each count in a signature can take.
    pub(super) fn signature(&self) -> (Vec<usize>, Vec<usize>) {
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
        let bytes = (self.levels.iter().sum::<usize>() / 8).min(self.levels.len()) + radices.len();
        let signatures: f64 = radices.iter().map(|&radix| radix as f64).product();
        let for_each_class = 100.0 + signatures * (3.0 + 60.0 / radices[0] as f64);
        self.member_count() as f64 * (0.4 + 0.04 * bytes as f64) + self.members.len() as f64 * for_each_class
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
            let (mut room, mut bits, mut terms) = (Room::default(), packed.no_bits(), Vec::new());
            for (query, out) in queries.iter().zip(out.chunks_mut(self.members.len())) {
                packed.pack(query.codes, &self.levels, &mut bits);
                let add = |(count, own): (u32, Lanes), at: usize| (count + 1, own + of_variable[at]);
                let (present, own) = present(query.codes, &self.levels).fold((0, Lanes::ZERO), add);
                let term = |signature: u32| {
                    let digit = |rest: &mut u32, &radix: &usize| {
                        Some(std::mem::replace(rest, *rest / radix as u32) % radix as u32)
                    };
                    let (mut counts, mut sum, mut agreeing) =
                        (radices.iter().scan(signature, digit), Lanes::ZERO, 0);
                    for (&weight, count) in agree.iter().zip(&mut counts) {
                        (sum, agreeing) = (sum + weight * f64::from(count), agreeing + count);
                    }
                    sum + differ * f64::from(counts.next().unwrap_or(present).saturating_sub(agreeing))
                };
                for (class, (members, out)) in self.members.iter().zip(out).enumerate() {
                    let equal = Some(query.places[class]).filter(|&at| at != MISSING).map(|at| at as usize);
                    *out = vectorised(
                        #[inline(always)]
                        || {
                            packed.tally(class, members, &repeated[class], equal, &bits, &mut room);
                            terms.clear();
                            let mut total = Lanes::ZERO;
                            for (first, tally) in (0..).step_by(radices[0]).zip(room.tally.chunks(radices[0]))
                            {
                                let Some(most) = tally.iter().rposition(|&count| count > 0) else { continue };
                                // Horner's rule, relative to the largest term.
                                let (largest, mut sum) = (term(first + most as u32) - own, Lanes::ZERO);
                                for &count in tally[..=most].iter().skip_while(|&&count| count == 0) {
                                    sum = sum * one_fewer + f64::from(count);
                                }
                                match are_logs {
                                    true => terms.push((1.0, largest + sum.map(ln))),
                                    false => total += largest.map(exp) * sum,
                                }
                            }
                            if are_logs { log_sum(terms.iter().copied()) } else { total }
                        },
                    );
                }
            }
        })
    }
}
