//! Some cases in the order of each of a few numbers. A case is known by its slot, and has a place in each order.

use std::borrow::Cow;

use super::places::{self, LANES, Row, WORD};
use super::screen;
use crate::base::numeric::ones;

/// The slot of a case, and its class.
pub type Case = (u32, u16);

/// Each of up to [`LANES`] numbers has a lane.
pub struct Band<'a> {
    /// Lane by lane, the place of each slot, and the class at each place.
    places: Cow<'a, [u32]>,
    classes: Vec<u16>,
    /// The places in a lane.
    pub size: usize,
    /// For each lane, how many of the first places have a value.
    pub known: Vec<usize>,
    /// The places whose value is no greater than the one before; empty if there are none.
    pub ties: Vec<Row>,
    /// Word by word, the places of each class that is `screened`, which is all or none.
    pub sets: Vec<Row>,
    screened: usize,
}

impl<'a> Band<'a> {
    #[inline(always)]
    pub fn new(
        places: Cow<'a, [u32]>,
        known: Vec<usize>,
        mut ties: Vec<Row>,
        cases: &[Case],
        classes: usize,
    ) -> Self {
        let (size, screened) =
            (places.len() / known.len(), if classes <= screen::CLASSES { classes } else { 0 });
        let (mut classes, mut sets) =
            (vec![0; places.len()], vec![[0; LANES]; size.div_ceil(WORD) * screened]);
        for (lane, (places, classes)) in (0..LANES).zip(places.chunks(size).zip(classes.chunks_mut(size))) {
            for &(slot, class) in cases {
                let place = places[slot as usize] as usize;
                classes[place] = class;
                if screened > 0 {
                    sets[place / WORD * screened + usize::from(class)][lane] |= 1 << (place % WORD);
                }
            }
        }
        if ties.iter().all(|&ties| ties == [0; LANES]) {
            ties = Vec::new();
        }
        Self { places, classes, size, known, ties, sets, screened }
    }

    #[inline(always)]
    pub fn places(&self, lane: usize) -> &[u32] {
        &self.places[lane * self.size..][..self.size]
    }

    #[inline(always)]
    pub fn classes(&self, lane: usize) -> &[u16] {
        &self.classes[lane * self.size..][..self.size]
    }

    /// Adds the places of some slots to a set.
    #[inline(always)]
    pub fn insert(&self, set: &mut [Row], slots: &[u32]) {
        for lane in 0..self.known.len().min(LANES) {
            let places = self.places(lane);
            slots.iter().for_each(|&slot| places::insert(set, lane, places[slot as usize] as usize));
        }
    }

    /// The orders of some `slots` alone, whose places are the `members`. They become the `cases`.
    #[inline(always)]
    pub fn only(&self, members: &[Row], slots: &[u32], cases: &[Case]) -> Self {
        let (mut places, mut known) = (vec![0; slots.len() * self.known.len()], self.known.clone());
        let (earlier, cuts) = (places::earlier(members), places::cuts(members, &self.ties));
        let mut ties = vec![[0; LANES]; slots.len().div_ceil(WORD)];
        for (lane, (places, known)) in (0..LANES).zip(places.chunks_mut(slots.len()).zip(&mut known)) {
            let old = self.places(lane);
            let rank = |place: usize| {
                let word = place / WORD;
                earlier[word][lane] + (members[word][lane] & !(u32::MAX << (place % WORD))).count_ones()
            };
            for (place, &slot) in places.iter_mut().zip(slots) {
                *place = rank(old[slot as usize] as usize);
            }
            *known = if *known < self.size { rank(*known) as usize } else { slots.len() };
            for word in 0..self.ties.len() {
                for bit in ones((members[word][lane] & !cuts[word][lane]).into()) {
                    places::insert(&mut ties, lane, rank(word * WORD + bit) as usize);
                }
            }
        }
        Self::new(places.into(), known, ties, cases, self.screened)
    }
}
