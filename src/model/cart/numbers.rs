//! The best split of a node on a band of numbers.

use std::borrow::Cow;
use std::ops::Range;

use super::band::Band;
use super::places::{self, LANES, Row, WORD};
use super::screen::{BLOCK, Bounds, Screen, Sets, surely_below};
use super::split::{Candidate, Cut, Parent, Sides};
use crate::base::numeric::{ones, vectorised};

/// One of the ways through a band. Of equal splits, that on the first trial wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Trial {
    lane: usize,
    missing_left: bool,
}

/// Room to screen in.
#[derive(Default)]
pub struct Screening {
    /// With the missing values on the right, and on the left.
    bounds: [Bounds; 2],
    /// The blocks that have passed, with their bounds.
    passed: Vec<(Trial, usize, f32)>,
}

pub struct Search<'a> {
    parent: &'a Parent<'a>,
    band: &'a Band<'a>,
    members: &'a [Row],
    /// The members that a split can come just before.
    cuts: Cow<'a, [Row]>,
    /// The cases without a value: in each class, unless there are none, and in all.
    missing: Vec<Row>,
    lacking: Row,
    left: &'a mut [i64],
    best: f64,
    found: Option<Candidate>,
}

impl<'a> Search<'a> {
    /// For a split that exceeds the purity `best`. `left` has room for each class.
    pub fn new(
        parent: &'a Parent,
        band: &'a Band,
        members: &'a [Row],
        best: f64,
        left: &'a mut [i64],
    ) -> Self {
        let (mut missing, mut lacking) = (Vec::new(), [0; LANES]);
        for (lane, &known) in band.known.iter().enumerate().filter(|&(_, &known)| known < band.size) {
            for place in places::within(members, lane, known..band.size) {
                missing.resize(parent.counts.len(), [0; LANES]);
                missing[usize::from(band.classes(lane)[place])][lane] += 1;
                lacking[lane] += 1;
            }
        }
        let cuts = vectorised(
            #[inline(always)]
            || places::cuts(members, &band.ties),
        );
        Self { parent, band, members, cuts, missing, lacking, left, best, found: None }
    }

    /// The feature of the split is its lane.
    pub fn best_split(mut self, room: &mut Screening) -> Option<Candidate> {
        match self.parent.screen() {
            Some(screen) => vectorised(
                #[inline(always)]
                || self.scan_promising(screen, room),
            ),
            None => self.scan_all(),
        }
        self.found
    }

    /// Tries a split before each cut among some places, which have the cases counted as `left` before them.
    #[inline(never)]
    fn scan(&mut self, Trial { lane, missing_left }: Trial, left: &[u32], places: Range<usize>) {
        let (mut sides, classes) = (Sides::new(self.parent, self.best, self.left), self.band.classes(lane));
        sides.shift_all(left, 1);
        let (saw_missing, mut found) = (self.lacking[lane] > 0, None);
        // The missing are never a side by themselves.
        let alone = if missing_left { self.lacking[lane] } else { 0 };
        for (word, bits) in places::words_of(places.start..places.end.min(self.band.known[lane])) {
            let cuts = self.cuts[word][lane];
            for bit in ones((self.members[word][lane] & bits).into()) {
                if sides.is_purer() && cuts >> bit & 1 == 1 && sides.left_size() > alone && sides.improves() {
                    found =
                        Some((word * WORD + bit, sides.missing_left(saw_missing.then_some(missing_left))));
                }
                sides.shift(classes[word * WORD + bit].into());
            }
        }
        if let Some((place, missing_left)) = found
            && let Some(previous) = places::previous(self.members, lane, place)
        {
            let cut = Cut::Between([previous as u32, place as u32]);
            self.best = sides.best;
            self.found = Some(Candidate { feature: lane, purity: self.best, cut, missing_left, saw_missing });
        }
    }

    fn scan_all(&mut self) {
        for lane in 0..self.band.known.len() {
            self.scan(Trial { lane, missing_left: false }, &[], 0..self.band.size);
            if self.lacking[lane] > 0 {
                let missing = Vec::from_iter(self.missing.iter().map(|row| row[lane]));
                self.scan(Trial { lane, missing_left: true }, &missing, 0..self.band.size);
            }
        }
    }

    #[inline(always)]
    fn sets(&self) -> Sets<'_> {
        Sets { members: self.members, cuts: &self.cuts, classes: &self.band.sets }
    }

    /// No block with a lower bound has a split as good as the best so far.
    #[inline(always)]
    fn least(&self) -> f32 {
        surely_below(self.best - self.parent.purity())
    }

    #[inline(always)]
    fn scan_block(&mut self, screen: &Screen, bounds: &[Bounds; 2], trial: Trial, block: usize) {
        let left = screen.left_of(&self.sets(), &bounds[usize::from(trial.missing_left)], trial.lane, block);
        self.scan(trial, &left, block * BLOCK..(block + 1) * BLOCK);
    }

    #[inline(always)]
    fn scan_promising(&mut self, screen: &Screen, Screening { bounds, passed }: &mut Screening) {
        let given = self.best;
        for missing_left in [false, true].into_iter().take(if self.missing.is_empty() { 1 } else { 2 }) {
            let own = usize::from(missing_left);
            screen.measure(&self.sets(), if missing_left { &self.missing } else { &[] }, &mut bounds[own]);
            // A look at the block that promises most rules out most others.
            let Some((lane, block)) = bounds[own].top(self.least()) else { continue };
            self.scan_block(screen, bounds, Trial { lane, missing_left }, block);
            bounds[own].each_above(self.least(), |lane, block, bound| {
                if !missing_left || self.lacking[lane] > 0 {
                    passed.push((Trial { lane, missing_left }, block, bound));
                }
            });
        }
        // What those looks found is forgotten, so that the first of equal splits wins.
        let mut least = self.least();
        (self.best, self.found) = (given, None);
        passed.sort_unstable_by_key(|&(trial, block, _)| (trial, block));
        for (trial, block, bound) in passed.drain(..) {
            if bound >= least {
                self.scan_block(screen, bounds, trial, block);
                least = least.max(self.least());
            }
        }
    }
}
