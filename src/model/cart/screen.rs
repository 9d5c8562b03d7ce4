//! Passing over the runs of a sorted list that cannot hold the best split.
//!
//! Let d be the left side's class counts, less what the node's shares would give a side of that size. A split
//! gains |d|^2 n / (left size times right size). Each case moves d by a known length, so the counts at the two
//! ends of a run bound |d| all along it.

use std::ops::Range;

use super::order::{Entry, Packing};

/// A run's class counts are the bytes of a few words.
const LONGEST: usize = u8::MAX as usize;
const SHORTEST: usize = 8;

/// What a node's lists have in common.
pub struct Screen {
    packing: Packing,
    /// For each class, its share, and how far one of its cases moves d.
    classes: Vec<(f64, f64)>,
    size: f64,
    least: f64,
    /// The length of a run; `None` if the cases are too few to be worth screening.
    run: Option<usize>,
}

/// One list in runs.
#[derive(Default)]
pub struct Runs {
    length: usize,
    /// For each run, the left side's class counts before it.
    counts: Vec<u32>,
    /// For each run, the most that a split in it or at its end can gain.
    bounds: Vec<f64>,
    /// The best gain of a split at the end of a run.
    attained: f64,
}

impl Screen {
    pub fn new(counts: &[u32], packing: Packing, minbucket: usize) -> Self {
        let size = f64::from(counts.iter().sum::<u32>());
        let shares = counts.iter().map(|&count| f64::from(count) / size);
        let squares: f64 = shares.clone().map(|share| share * share).sum();
        let classes = shares.map(|share| (share, (1.0 - 2.0 * share + squares).max(0.0).sqrt())).collect();
        let run = (size.sqrt() as usize).min(LONGEST) / 4 * 4;
        let run = (run >= 4 && run >= counts.len() / 2).then_some(run.max(SHORTEST));
        Self { packing, classes, size, least: (minbucket as f64).clamp(1.0, (size / 2.0).max(1.0)), run }
    }

    /// Measures the runs of `entries`, which join the `start` entries on the left. `is_cut` says whether
    /// a split may fall before a position.
    pub fn measure(
        &self,
        runs: &mut Runs,
        start: &[Entry],
        entries: &[Entry],
        is_cut: impl Fn(usize) -> bool,
    ) {
        let (classes, length) = (self.classes.len(), self.run.unwrap_or(entries.len().max(1)));
        let count = entries.len().div_ceil(length);
        runs.counts.resize((count + 1) * classes, 0);
        runs.counts[..classes].fill(0);
        start.iter().for_each(|&entry| runs.counts[self.packing.class(entry)] += 1);
        runs.bounds.clear();
        runs.bounds.resize(count, f64::INFINITY);
        (runs.length, runs.attained) = (length, 0.0);
        match classes.div_ceil(8) {
            _ if self.run.is_none() => {}
            // A size that the compiler knows keeps the word in a register.
            1 => self.bound(runs, start.len(), entries, is_cut, &mut [0]),
            words => self.bound(runs, start.len(), entries, is_cut, &mut vec![0; words]),
        }
    }

    #[inline(always)]
    fn bound(
        &self,
        runs: &mut Runs,
        start: usize,
        entries: &[Entry],
        is_cut: impl Fn(usize) -> bool,
        words: &mut [u64],
    ) {
        let Runs { length, counts, bounds, attained } = runs;
        let (&Self { packing, size, least, .. }, classes) = (self, &self.classes[..]);
        let word = |class: usize, words: &[u64]| if words.len() == 1 { 0 } else { class / 8 };
        let weight = |left: f64| {
            let left = if left < least {
                least
            } else if left > size - least {
                size - least
            } else {
                left
            };
            size / (left * (size - left))
        };
        let (mut before, mut later) = counts.split_at_mut(classes.len());
        let (mut end, mut left) = (0, start as f64);
        let deviations = before.iter().zip(classes).map(|(&count, class)| f64::from(count) - left * class.0);
        let mut last = (deviations.map(|d| d * d).sum::<f64>().sqrt(), weight(left));
        for (run, bound) in entries.chunks(*length).zip(bounds) {
            words.fill(0);
            for &entry in run {
                let class = packing.class(entry);
                words[word(class, words)] += 1 << (8 * (class % 8));
            }
            (end, left) = (end + run.len(), left + f64::from(run.len() as u32));
            let (mut squares, mut path, after);
            (squares, path, (after, later)) = (0.0, 0.0, later.split_at_mut(classes.len()));
            for (class, ((before, after), (share, step))) in
                before.iter().zip(&mut *after).zip(classes).enumerate()
            {
                let cases = (words[word(class, words)] >> (8 * (class % 8))) as u8;
                *after = before + u32::from(cases);
                squares += (f64::from(*after) - left * share).powi(2);
                path += f64::from(cases) * step;
            }
            let now = (squares.sqrt(), weight(left));
            *bound = ((last.0 + now.0 + path) / 2.0).powi(2) * if now.1 > last.1 { now.1 } else { last.1 };
            if squares * now.1 > *attained && (least..=size - least).contains(&left) && is_cut(end) {
                *attained = squares * now.1;
            }
            (before, last) = (after, now);
        }
    }
}

impl Runs {
    /// The runs that may hold the list's best split, if that gains more than `best`, each with the left
    /// side's counts before it. `margin` allows for rounding.
    pub fn promising(&self, best: f64, margin: f64) -> impl Iterator<Item = (Range<usize>, &[u32])> {
        let (least, classes) =
            (best.max(self.attained) - margin, self.counts.len() / (self.bounds.len() + 1));
        let runs = self.bounds.iter().enumerate().filter(move |(_, bound)| **bound >= least);
        runs.map(move |(at, _)| {
            (at * self.length..(at + 1) * self.length, &self.counts[at * classes..][..classes])
        })
    }
}
