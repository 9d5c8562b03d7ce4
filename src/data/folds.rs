//! Dealing cases to folds, stratified and with groups kept whole.

use std::hash::Hash;

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use rand::seq::SliceRandom;

use super::MISSING;
use crate::base::numeric::{argmax, indices_where};
use crate::base::{Random, Result, ensure};

/// The cases to deal, with what must stay balanced and what must stay together.
#[derive(Clone, Copy)]
pub struct Deck<'a> {
    /// Ascending.
    pub rows: &'a [u32],
    /// The class of every row of the data, to stratify by.
    pub strata: Option<&'a [u32]>,
    /// The group of every row of the data.
    pub groups: Option<&'a [u32]>,
}

/// Folds that partition some rows, and those of them that are to be left out in turn, ascending.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub folds: &'a [Vec<u32>],
    pub chosen: &'a [usize],
}

/// The rows that share a key, in order of first appearance, so that the keys' names cannot matter.
pub fn by_key(rows: &[u32], keys: &[u32]) -> Vec<Vec<u32>> {
    let mut sets: Vec<Vec<u32>> = Vec::new();
    let mut set_of: Vec<u32> = Vec::new();
    for run in rows.chunk_by(|&a, &b| keys[a as usize] == keys[b as usize]) {
        // A missing key wraps round to slot 0.
        let slot = keys[run[0] as usize].wrapping_add(1) as usize;
        if slot >= set_of.len() {
            set_of.resize(slot + 1, MISSING);
        }
        if set_of[slot] == MISSING {
            set_of[slot] = sets.len() as u32;
            sets.push(Vec::new());
        }
        sets[set_of[slot] as usize].extend(run);
    }
    sets
}

/// Divides each set of folds by a `key`.
pub fn divided<K: Hash + Eq>(sets: Vec<Vec<usize>>, key: impl Fn(usize) -> K) -> Vec<Vec<usize>> {
    let mut parts = IndexMap::<_, Vec<usize>, FixedState>::default();
    for (at, set) in sets.into_iter().enumerate() {
        set.into_iter().for_each(|fold| parts.entry((at, key(fold))).or_default().push(fold));
    }
    parts.into_values().collect()
}

impl Deck<'_> {
    /// A fold for each case, or each group.
    pub fn one_each(&self) -> Vec<Vec<u32>> {
        match self.groups {
            Some(groups) => by_key(self.rows, groups),
            None => self.rows.iter().map(|&row| vec![row]).collect(),
        }
    }

    /// `count` folds of ascending rows; fewer if there are fewer cases or groups.
    pub fn folds(&self, count: usize, random: &mut Random) -> Result<Vec<Vec<u32>>> {
        let count = count.min(self.rows.len()).max(1);
        let mut folds = match self.groups {
            Some(_) => self.deal_groups(&vec![1.0; count], random),
            None => self.deal_cases(count, (0..count).cycle(), random),
        };
        folds.retain(|fold| !fold.is_empty());
        let unit = if self.groups.is_some() { "groups" } else { "labelled cases" };
        ensure!(folds.len() > 1, "cross-validation needs at least two {unit}"; "add cases, or use on=train");
        Ok(folds)
    }

    /// Two parts of ascending rows, the second with about `share` of the cases.
    pub fn split(&self, share: f64, random: &mut Random) -> Vec<Vec<u32>> {
        let quota = |place: usize| (place as f64 * share).round() as usize;
        match self.groups {
            Some(_) => self.deal_groups(&[1.0 - share, share], random),
            None => self.deal_cases(2, (0..).map(|place| quota(place + 1) - quota(place)), random),
        }
    }

    fn strata(&self) -> Vec<Vec<u32>> {
        self.strata.map_or_else(|| vec![self.rows.to_vec()], |strata| by_key(self.rows, strata))
    }

    fn span(&self) -> usize {
        self.rows.last().map_or(0, |&last| last as usize + 1)
    }

    /// Lines the cases up class by class, shuffled within each, and deals them to the parts `in_turn`.
    fn deal_cases(
        &self,
        parts: usize,
        mut in_turn: impl Iterator<Item = usize>,
        random: &mut Random,
    ) -> Vec<Vec<u32>> {
        let mut part_of = vec![0; self.span()];
        for mut stratum in self.strata() {
            stratum.shuffle(random);
            stratum.into_iter().zip(&mut in_turn).for_each(|(row, part)| part_of[row as usize] = part as u32);
        }
        // For two parts a pass each is faster.
        if parts == 2 {
            return [0, 1]
                .map(|part| indices_where(self.rows.iter().copied(), |row| part_of[row as usize] == part))
                .into();
        }
        let mut dealt: Vec<Vec<u32>> =
            (0..parts).map(|_| Vec::with_capacity(self.rows.len() / parts + 1)).collect();
        for &row in self.rows {
            dealt[part_of[row as usize] as usize].push(row);
        }
        dealt
    }

    /// Gives each group, largest first, to the part that has least of its classes for its share.
    fn deal_groups(&self, shares: &[f64], random: &mut Random) -> Vec<Vec<u32>> {
        let mut groups = self.one_each();
        if groups.len() <= shares.len() {
            groups.resize(shares.len(), Vec::new());
            return groups;
        }
        groups.shuffle(random);
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let strata = self.strata();
        let mut stratum_of = vec![0; self.span()];
        for (stratum, rows) in strata.iter().enumerate() {
            rows.iter().for_each(|&row| stratum_of[row as usize] = stratum);
        }
        let mut held = vec![vec![0.0; strata.len()]; shares.len()];
        let mut dealt = vec![Vec::new(); shares.len()];
        for group in groups {
            let crowding = |part: usize| {
                let of_class = |&row: &u32| {
                    let stratum = stratum_of[row as usize];
                    (held[part][stratum] + 0.5 * group.len() as f64) / strata[stratum].len() as f64
                };
                let overall = dealt[part].len() as f64 / self.rows.len() as f64;
                (group.iter().map(of_class).sum::<f64>() + 1e-3 * overall) / shares[part]
            };
            let part = argmax((0..shares.len()).map(|part| -crowding(part)));
            group.iter().for_each(|&row| held[part][stratum_of[row as usize]] += 1.0);
            dealt[part].extend(group);
        }
        dealt.iter_mut().for_each(|part: &mut Vec<u32>| part.sort_unstable());
        dealt
    }
}

/// The ascending `rows` without those of `fold`.
pub fn complement(rows: &[u32], fold: &[u32]) -> Vec<u32> {
    let mut stays = vec![true; rows.last().map_or(0, |&last| last as usize + 1)];
    fold.iter().for_each(|&row| stays[row as usize] = false);
    indices_where(rows.iter().copied(), |row| stays[row as usize])
}

/// The rows that have a label.
pub fn labelled(labels: &[u32]) -> Vec<u32> {
    let rows = 0..labels.len() as u32;
    if labels.contains(&MISSING) {
        indices_where(rows, |row| labels[row as usize] != MISSING)
    } else {
        rows.collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::Job;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn folds_differ_by_one_case_at_most(labels in prop::collection::vec(0..4u32, 12..80), count in 2..12usize) {
            let rows: Vec<u32> = (0..labels.len() as u32).collect();
            let deck = Deck { rows: &rows, strata: Some(&labels), groups: None };
            let folds = deck.folds(count, &mut Job::default().random("test", 0)).unwrap();
            for class in [None, Some(0), Some(1), Some(2), Some(3)] {
                let of_class = |row: &&u32| class.is_none_or(|class| labels[**row as usize] == class);
                let sizes = folds.iter().map(|fold| fold.iter().filter(of_class).count());
                prop_assert!(sizes.clone().max().unwrap() - sizes.min().unwrap() <= 1);
            }
        }

        #[test]
        fn groups_stay_whole(cases in prop::collection::vec((0..3u32, 0..15u32), 30..80)) {
            let (labels, groups): (Vec<u32>, Vec<u32>) = cases.into_iter().unzip();
            let rows: Vec<u32> = (0..labels.len() as u32).collect();
            let deck = Deck { rows: &rows, strata: Some(&labels), groups: Some(&groups) };
            let mut random = Job::default().random("test", 0);
            for parts in [deck.folds(5, &mut random).unwrap(), deck.split(0.3, &mut random)] {
                let pieces: usize = parts.iter().map(|part| by_key(part, &groups).len()).sum();
                prop_assert_eq!(pieces, by_key(&rows, &groups).len());
                prop_assert_eq!(parts.concat().len(), rows.len());
            }
        }
    }
}
