//! The cases in the order of each number. Each is sorted once. A node is a set of places in each order, so
//! a split touches only its smaller side. When a node's places lie far apart, it gets orders of its own.

use rayon::prelude::*;

use super::PARALLEL_CELLS;
use super::band::Band;
use super::places::{self, LANES, Row, WORD};
use crate::base::numeric::vectorised;
use crate::data::folds::complement;
use crate::model::bundle::Bundle;
use crate::model::interface::Sample;

/// A node gets its own orders once it has only one place in so many. Making them costs as much as so many more cases.
const SPARSEST: usize = 16;
const SETUP: usize = 64;

/// A case's slot is that of its bundle.
pub struct Orders<'a> {
    pub bands: Vec<Band<'a>>,
}

/// Band by band, a node's places.
#[derive(Default)]
pub struct Members(Vec<Row>);

/// How many bands of so many cases are worth a thread.
fn bands_at_once(cases: usize) -> usize {
    PARALLEL_CELLS.div_ceil(LANES * cases.max(1))
}

impl<'a> Orders<'a> {
    /// They serve any part of the sample.
    pub fn of(sample: &Sample<'a>) -> Self {
        let (ranks, size) = (sample.frame.ranks(), sample.labels.len());
        if ranks.known.is_empty() {
            return Self { bands: Vec::new() };
        }
        let cases = Vec::from_iter(sample.rows.iter().map(|&row| (row, sample.label(row) as u16)));
        let band = |(at, known): (usize, &[usize])| {
            let (places, ties) =
                (&ranks.places[at * LANES * size..][..known.len() * size], &ranks.ties[at * LANES..]);
            let row = |word: usize| std::array::from_fn(|lane| ties.get(lane).map_or(0, |ties| ties[word]));
            let ties = Vec::from_fn(size.div_ceil(WORD), row);
            vectorised(
                #[inline(always)]
                || Band::new(places.into(), known.into(), ties, &cases, sample.classes.len()),
            )
        };
        Self {
            bands: ranks
                .known
                .par_chunks(LANES)
                .enumerate()
                .with_min_len(bands_at_once(size))
                .map(band)
                .collect(),
        }
    }

    pub fn numbers(&self) -> usize {
        self.bands.iter().map(|band| band.known.len()).sum()
    }

    /// The places in each order.
    fn size(&self) -> usize {
        self.bands.first().map_or(0, |band| band.size)
    }

    fn words(&self) -> usize {
        self.size().div_ceil(WORD)
    }

    fn everyone(&self) -> Members {
        let mut rows = Vec::with_capacity(self.bands.len() * self.words());
        for band in &self.bands {
            let lanes: Row = std::array::from_fn(|lane| if lane < band.known.len() { u32::MAX } else { 0 });
            rows.extend(places::words_of(0..band.size).map(|(_, bits)| lanes.map(|lane| lane & bits)));
        }
        Members(rows)
    }

    /// The places of some rows of the sample.
    pub fn members(&self, rows: &[u32]) -> Members {
        let mut members = self.everyone();
        self.take(&mut members, || complement(&Vec::from_iter(0..self.size() as u32), rows));
        members
    }

    /// Takes some `slots` out of a node, and returns their places.
    pub fn take(&self, from: &mut Members, slots: impl FnOnce() -> Vec<u32>) -> Members {
        if self.bands.is_empty() {
            return Members::default();
        }
        let (slots, mut taken) = (slots(), vec![[0; LANES]; from.0.len()]);
        let parts = taken.par_chunks_mut(self.words()).zip(&self.bands);
        parts.with_min_len(bands_at_once(slots.len())).for_each(|(set, band)| {
            vectorised(
                #[inline(always)]
                || band.insert(set, &slots),
            );
        });
        let words = from.0.as_flattened_mut().iter_mut().zip(taken.as_flattened());
        words.for_each(|(from, taken)| *from ^= taken);
        Members(taken)
    }

    /// A node's places in one band.
    pub fn part<'b>(&self, members: &'b Members, band: usize) -> &'b [Row] {
        &members.0[band * self.words()..][..self.words()]
    }

    /// Orders of a node's cases alone, if they are worth making. Its bundles and members then refer to those.
    pub fn narrowed(&self, bundles: &mut [Bundle], members: &mut Members) -> Option<Self> {
        // A search pays for empty lanes too. Besides the numbers, each has about two lanes' worth of other work.
        let (searched, made) = (LANES * self.bands.len() + 2, self.numbers() + 2);
        let is_sparse = |band: &&Band| searched * band.size >= made * SPARSEST * (bundles.len() + SETUP);
        let first = self.bands.first().filter(is_sparse)?;
        let renamed = |(case, slot): (&mut Bundle, u32)| std::mem::replace(&mut case.slot, slot);
        let slots = Vec::from_iter(bundles.iter_mut().zip(0..).map(renamed));
        let (places, classes) = (first.places(0), first.classes(0));
        let cases =
            Vec::from_iter((0..).zip(slots.iter().map(|&slot| classes[places[slot as usize] as usize])));
        let only = |(band, members): (&Band<'a>, &[Row])| {
            vectorised(
                #[inline(always)]
                || band.only(members, &slots, &cases),
            )
        };
        let parts = self.bands.par_iter().zip(members.0.par_chunks(self.words()));
        let orders = Self { bands: parts.with_min_len(bands_at_once(slots.len())).map(only).collect() };
        *members = orders.everyone();
        Some(orders)
    }
}
