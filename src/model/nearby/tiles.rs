//! A class's members, and the nearest of them to a case.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use crate::model::knn::lanes::{LANES, Lanes, STEPS, each_marked, kth_least, least_by_lane, steps_by_lane};
use crate::model::packed;

const NEIGHBOURS: usize = 5;

/// How the differences on the axes make a distance.
#[derive(Clone, Copy)]
pub enum Rule {
    Euclidean,
    Weighted,
    Gower,
}

/// The members that do not count: the case itself by its row, and others by their places.
pub struct Omitted<'a> {
    pub own: Option<u32>,
    pub places: &'a [usize],
}

/// [`Tiles`] as they are saved.
#[derive(Serialize, Deserialize)]
struct Members {
    rows: Vec<u32>,
    #[serde(with = "packed")]
    coordinates: Vec<f32>,
}

/// An axis, a case's value on it, and the weight of a difference there; under Gower's rule, the most that one counts.
pub type Known = (usize, f32, f32);

/// A class's members in tiles of [`LANES`], axis by axis.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Members", into = "Members")]
pub struct Tiles {
    pub rows: Vec<u32>,
    axes: Vec<Lanes>,
    width: usize,
    is_complete: bool,
}

/// 0 for NaN. Unlike a test for NaN, this is one vector instruction.
#[inline(always)]
fn known(size: f32) -> f32 {
    if size > 0.0 { size } else { 0.0 }
}

/// The size of a difference up to a `cap`; NaN stays NaN.
#[inline(always)]
fn capped(difference: f32, cap: f32) -> f32 {
    if difference.abs() > cap { cap } else { difference.abs() }
}

impl From<Members> for Tiles {
    fn from(Members { rows, coordinates }: Members) -> Self {
        let mut tiles = Self::with_room(rows.len(), (coordinates.len() / rows.len().max(1)).max(1));
        tiles.extend(&rows, &coordinates);
        tiles
    }
}

impl From<Tiles> for Members {
    fn from(Tiles { rows, axes, width, .. }: Tiles) -> Self {
        let of_member = |member: usize| {
            axes[member / LANES * width..][..width].iter().map(move |axis| axis[member % LANES])
        };
        let coordinates = (0..rows.len()).flat_map(of_member).collect();
        Self { rows, coordinates }
    }
}

impl Tiles {
    pub fn with_room(members: usize, width: usize) -> Self {
        let axes = Vec::with_capacity(members.div_ceil(LANES) * width);
        Self { rows: Vec::with_capacity(members), axes, width, is_complete: true }
    }

    /// Adds some members and their coordinates, after whole tiles.
    pub fn extend(&mut self, rows: &[u32], coordinates: &[f32]) {
        let width = self.width;
        let value =
            |member: usize, axis: usize| coordinates.get(member * width + axis).copied().unwrap_or_default();
        for first in (0..rows.len()).step_by(LANES) {
            self.axes.extend((0..width).map(|axis| from_fn(|lane| value(first + lane, axis))));
        }
        self.rows.extend(rows);
        self.is_complete &= !coordinates.iter().any(|x| x.is_nan());
    }

    /// For each member, the sum over a case's axes of `term(difference, cap)`.
    #[inline(always)]
    fn sum(&self, case: &[Known], term: impl Fn(f32, f32) -> f32, out: &mut Vec<Lanes>) {
        out.resize(self.rows.len().div_ceil(LANES), [0.0; LANES]);
        for (tile, out) in self.axes.chunks_exact(self.width).zip(out) {
            let mut sums = [0.0; LANES];
            for &(axis, x, cap) in case {
                let members = tile[axis];
                for lane in 0..LANES {
                    sums[lane] += term(members[lane] - x, cap);
                }
            }
            *out = sums;
        }
    }

    /// The least of the members' `distances`, but for those `omitted`.
    #[inline(always)]
    fn least(&self, distances: &mut [Lanes], Omitted { own, places }: Omitted) -> [f32; NEIGHBOURS] {
        places.iter().for_each(|&place| distances.as_flattened_mut()[place] = f32::INFINITY);
        distances.as_flattened_mut()[self.rows.len()..].fill(f32::INFINITY);
        // Enough members are within this bound, even without one of them.
        let bound = kth_least(&least_by_lane(distances), NEIGHBOURS + 1);
        let mut least = [bound; NEIGHBOURS];
        for (distances, rows) in distances.chunks(STEPS).zip(self.rows.chunks(STEPS * LANES)) {
            each_marked(&steps_by_lane(distances, |distance| distance < bound), |at| {
                let distance = if Some(rows[at]) == own { bound } else { distances.as_flattened()[at] };
                least
                    .iter_mut()
                    .fold(distance, |carried, held| std::mem::replace(held, held.min(carried)).max(carried));
            });
        }
        least
    }

    /// The distances of a case's nearest members.
    #[inline(always)]
    pub fn nearest(
        &self,
        rule: Rule,
        case: &[Known],
        omitted: Omitted,
        room: &mut [Vec<Lanes>; 2],
    ) -> [f32; NEIGHBOURS] {
        let [sums, counts] = room;
        match rule {
            Rule::Euclidean => self.sum(case, |difference, _| difference * difference, sums),
            Rule::Weighted => self.sum(case, |difference, weight| difference * difference * weight, sums),
            Rule::Gower if self.is_complete => self.sum(case, capped, sums),
            Rule::Gower => {
                self.sum(case, |difference, cap| known(capped(difference, cap)), sums);
                self.sum(case, |difference, _| known(capped(difference.abs() + 1.0, 1.0)), counts);
                sums.as_flattened_mut()
                    .iter_mut()
                    .zip(counts.as_flattened())
                    .for_each(|(sum, count)| *sum /= count);
            }
        }
        let least = self.least(sums, omitted);
        match rule {
            Rule::Euclidean | Rule::Weighted => least.map(f32::sqrt),
            Rule::Gower if self.is_complete => least.map(|sum| sum / case.len() as f32),
            Rule::Gower => least,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::Job;

    /// With ties, missing values, classes smaller than the neighbours, and one with more steps than bits.
    #[test]
    fn the_nearest_members_are_those_that_sorting_finds() {
        let mut random = Job::default().random("test", 0);
        let mut room = Default::default();
        for (size, steps, gaps) in
            [(1, 9, 0.0), (5, 9, 0.3), (6, 99, 0.0), (40, 2, 0.0), (70, 99, 0.3), (1500, 99, 0.0)]
        {
            let value = |_| (!random.random_bool(gaps)).then(|| random.random_range(0..steps) as f32 / 64.0);
            let coordinates = Vec::from_fn(2 * size, value);
            let cells = coordinates.iter().map(|x| x.unwrap_or(f32::NAN)).collect();
            let tiles = Tiles::from(Members { rows: (0..size as u32).collect(), coordinates: cells });
            let saved = Members::from(tiles.clone()).coordinates.into_iter();
            assert_eq!(Vec::from_iter(saved.map(|x| (!x.is_nan()).then_some(x))), coordinates);
            let all = coordinates.as_chunks::<2>().0;
            for (row, own) in all.iter().enumerate().step_by(1 + size / 50) {
                let case = Vec::from_iter((0..2).filter_map(|axis| Some((axis, own[axis]?, 1.0))));
                let distance = |other: &[Option<f32>; 2]| {
                    let terms =
                        case.iter().filter_map(|&(axis, x, cap)| Some((other[axis]? - x).abs().min(cap)));
                    terms.clone().sum::<f32>() / terms.count() as f32
                };
                let mut expected = Vec::from_iter(
                    (0..size).filter(|&other| other != row).map(|other| distance(&all[other])),
                );
                expected.retain(|distance| distance.is_finite());
                expected.sort_by(f32::total_cmp);
                let found = tiles.nearest(
                    Rule::Gower,
                    &case,
                    Omitted { own: Some(row as u32), places: &[] },
                    &mut room,
                );
                assert!(
                    found.iter().take_while(|found| found.is_finite()).eq(expected.iter().take(NEIGHBOURS))
                );
            }
        }
    }
}
