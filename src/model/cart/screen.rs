//! Passing over the places in a sorted list that cannot be its best split.
//!
//! Let d be the left side's class counts, less what the node's shares would give a side of that size. A split
//! gains |d|^2 n / (left size times right size). With few classes, that is found for many places at once in
//! single precision, and only those near the top are left to be measured exactly.

use std::array::from_fn;
use std::ops::Range;

use super::order::{Entry, Packing};
use crate::base::numeric::vectorised;

/// How many classes are counted together, in the bytes of a word.
const BAND: usize = 4;
/// With more classes than this, screening costs more than it saves.
pub const CLASSES: usize = BANDS * BAND;
const BANDS: usize = 4;
/// How many places are screened at a time. Their counts fit in a byte.
const RUN: usize = 128;
const LANES: usize = 8;

/// For each band, what each class adds to its word.
const UNITS: [[u32; CLASSES]; BANDS] = {
    let (mut units, mut class) = ([[0; CLASSES]; BANDS], 0);
    while class < CLASSES {
        (units[class / BAND][class], class) = (1 << (8 * (class % BAND)), class + 1);
    }
    units
};

/// How many of a run's cases are on the left at each place.
const TAKEN: [f32; RUN] = {
    let (mut taken, mut at) = ([0.0; RUN], 0);
    while at < RUN {
        (taken[at], at) = (at as f32 + 1.0, at + 1);
    }
    taken
};

/// The gain of a split that is not allowed.
const REFUSED: f32 = -1.0;

/// Room to work in.
pub struct Run {
    /// For each band, the run's class counts up to each place.
    words: [[u32; RUN]; BANDS],
    gains: [f32; RUN],
}

impl Default for Run {
    fn default() -> Self {
        Self { words: [[0; RUN]; BANDS], gains: [0.0; RUN] }
    }
}

/// What a node's lists have in common.
pub struct Screen {
    packing: Packing,
    classes: usize,
    shares: [f64; CLASSES],
    size: u32,
    minbucket: f32,
}

/// No place that is screened as less than this gains as much as `gain`.
#[inline(always)]
fn surely_below(gain: f32) -> f32 {
    gain * (1.0 - 1e-5) - 2e-3 * gain.abs().sqrt() - 1e-4
}

impl Screen {
    /// `None` if the classes are too many.
    pub fn new(counts: &[u32], packing: Packing, minbucket: usize) -> Option<Self> {
        let size = counts.iter().sum::<u32>();
        (counts.len() <= CLASSES).then(|| Self {
            packing,
            classes: counts.len(),
            shares: from_fn(|class| {
                counts.get(class).map_or(0.0, |&count| f64::from(count) / f64::from(size))
            }),
            size,
            minbucket: minbucket.max(1) as f32,
        })
    }

    /// Writes the gain of a split after each of `entries`, which join the cases counted as `left`. Returns the largest.
    #[inline(always)]
    fn measure(&self, entries: &[Entry], left: &[u32; CLASSES], run: &mut Run) -> f32 {
        let (size, count) = (left.iter().sum::<u32>(), entries.len() as f32);
        let gains = &mut run.gains[..entries.len().next_multiple_of(LANES)];
        for (band, words) in run.words.iter_mut().enumerate().take(self.classes.div_ceil(BAND)) {
            let mut word = 0;
            for (&entry, out) in entries.iter().zip(&mut *words) {
                word += UNITS[band][self.packing.class(entry) % CLASSES];
                *out = word;
            }
            let (mut start, mut shares) = ([0.0; BAND], [0.0; BAND]);
            for at in 0..BAND {
                let (count, share) = (left[band * BAND + at], self.shares[band * BAND + at]);
                (start[at], shares[at]) = ((f64::from(count) - f64::from(size) * share) as f32, share as f32);
            }
            let square = |at: usize, word: u32, taken: f32| {
                ((word >> (8 * at) & 0xff) as i32 as f32 + start[at] - taken * shares[at]).powi(2)
            };
            let places = gains.iter_mut().zip(&*words).zip(&TAKEN);
            if self.classes == 2 {
                // The two entries of d are opposite.
                places.for_each(|((gain, &word), &taken)| *gain = 2.0 * square(0, word, taken));
                break;
            }
            for ((gain, &word), &taken) in places {
                *gain = (0..BAND).fold(if band == 0 { 0.0 } else { *gain }, |squares, at| {
                    squares + square(at, word, taken)
                });
            }
        }
        let (on_left, on_right, all) = (size as f32, (self.size - size) as f32, self.size as f32);
        // Gains are not negative, so their bits have the same order, and those are compared faster.
        let (mut top, minbucket) = (REFUSED.to_bits() as i32, self.minbucket);
        for (gain, &taken) in gains.iter_mut().zip(&TAKEN) {
            let (left, right) = (on_left + taken, on_right - taken);
            let is_allowed = (taken <= count) & (left >= minbucket) & (right >= minbucket);
            *gain = if is_allowed { *gain * all / (left * right) } else { REFUSED };
            top = top.max(gain.to_bits() as i32);
        }
        f32::from_bits(top as u32)
    }

    /// Calls `visit` for each place that may be the best split of `entries` and gain more than `best`, with the
    /// class counts up to and with that entry. `start` are on the left throughout. `has_cut` says whether a
    /// split can follow any of some entries.
    pub fn each_promising(
        &self,
        (start, entries): (&[Entry], &[Entry]),
        best: f64,
        run: &mut Run,
        has_cut: impl Fn(Range<usize>) -> bool,
        mut visit: impl FnMut(usize, &[u32]),
    ) {
        let (mut left, mut least) = ([0; CLASSES], surely_below(best as f32));
        start.iter().for_each(|&entry| left[self.packing.class(entry)] += 1);
        for (first, entries) in (0..).step_by(RUN).zip(entries.chunks(RUN)) {
            let top = vectorised(
                #[inline(always)]
                || self.measure(entries, &left, run),
            );
            let counts = |at: usize| {
                from_fn(|class| left[class] + (run.words[class / BAND][at] >> (8 * (class % BAND)) & 0xff))
            };
            if top >= least && has_cut(first..first + entries.len()) {
                let gains = &run.gains[..entries.len()];
                let is_cut = |&at: &usize| has_cut(first + at..first + at + 1);
                if gains.iter().position(|&gain| gain == top).is_some_and(|at| is_cut(&at)) {
                    least = least.max(surely_below(surely_below(top)));
                }
                for at in (0..gains.len()).filter(|&at| gains[at] >= least).filter(is_cut) {
                    visit(first + at, &counts(at));
                }
            }
            left = counts(entries.len() - 1);
        }
    }
}
