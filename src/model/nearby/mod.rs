//! The distance from a class for models that have none of their own: the median distance to its five
//! nearest members, Euclidean for knn and Gower's for the rest.

use std::array::from_fn;
use std::sync::Arc;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::frame::{Coding, Frame};
use super::interface::{Family, Fitted, Learner, Names, Report, Sample};
use super::knn::lanes::{LANES, Lanes, STEPS, each_marked, kth_least, least_by_lane, steps_by_lane};
use super::knn::{Scaling, Space};
use super::packed;
use crate::base::numeric::{extent, median, vectorised};
use crate::base::{Job, Remark, Result};
use crate::data::MISSING;

pub const GOWER: Family = Family::new::<Nearby>("gower", "", &[], |_| Ok(Arc::new(Euclidean(false))));
pub const EUCLIDEAN: Family =
    Family { fills: true, ..Family::new::<Nearby>("euclidean", "", &[], |_| Ok(Arc::new(Euclidean(true)))) };

const NEIGHBOURS: usize = 5;
/// A larger class is represented by a sample of this size.
const MEMBERS: usize = 2000;
/// About so many coordinates are made at a time.
const BLOCK_CELLS: usize = 1 << 15;

struct Euclidean(bool);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Metric {
    Euclidean(Scaling),
    /// The middle and half the range of each number. Levels are whole numbers, so they differ by at
    /// least 1, which is where their differences are capped.
    Gower(Vec<(f64, f64)>),
}

impl Metric {
    /// The coordinates of a case; at least one.
    fn width(&self, frame: &Frame) -> usize {
        match self {
            Self::Euclidean(scaling) => scaling.means.len(),
            Self::Gower(scales) => scales.len() + frame.schema.level_counts().len(),
        }
        .max(1)
    }

    /// The coordinates of each row, one after the other; NaN where missing.
    fn coordinates(&self, frame: &Frame, rows: &[u32]) -> Vec<f32> {
        let narrow = |x: f64| x.clamp(-1e15, 1e15) as f32;
        match self {
            Self::Euclidean(scaling) => {
                let space = Space::new(&frame.schema, scaling.clone());
                space.expand(&space.coordinates(frame, rows)).into_iter().map(narrow).collect()
            }
            Self::Gower(scales) => {
                let categories =
                    Vec::from_iter(frame.columns.iter().filter_map(|column| column.categories()));
                let (numbers, width) = (frame.numbers(), scales.len() + categories.len());
                let mut cells = vec![0.0; rows.len() * width];
                // Axis by axis, so that wide data is read a column at a time.
                for (rows, cells) in rows.chunks(LANES).zip(cells.chunks_mut(LANES * width.max(1))) {
                    for (axis, (x, (middle, half))) in numbers.iter().zip(scales).enumerate() {
                        let value = |row: usize| narrow((x[row] - middle) / half / 2.0);
                        cells
                            .chunks_mut(width)
                            .zip(rows)
                            .for_each(|(case, &row)| case[axis] = value(row as usize));
                    }
                    for (axis, categories) in (scales.len()..).zip(&categories) {
                        let value = |code: u32| if code == MISSING { f32::NAN } else { code as f32 };
                        cells
                            .chunks_mut(width)
                            .zip(rows)
                            .for_each(|(case, &row)| case[axis] = value(categories.codes[row as usize]));
                    }
                }
                cells
            }
        }
    }
}

/// [`Tiles`] as they are saved.
#[derive(Serialize, Deserialize)]
struct Members {
    rows: Vec<u32>,
    #[serde(with = "packed")]
    coordinates: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
struct Nearby {
    metric: Metric,
    classes: Vec<Tiles>,
}

impl Learner for Euclidean {
    fn workspace(&self, sample: &Sample) -> usize {
        let members =
            sample.class_sizes().into_iter().map(|size| MEMBERS.min(size as usize).next_multiple_of(LANES));
        let width = if self.0 {
            sample.frame.schema.terms(Coding::AllLevels).len()
        } else {
            sample.frame.columns.len()
        };
        members.sum::<usize>() * width / 2 + sample.rows.len() + BLOCK_CELLS * 3
    }

    fn fit(&self, sample: &Sample, job: &Job) -> Result<Box<dyn Fitted>> {
        let scale = |values: &[f64]| match extent(sample.rows.iter().map(|&row| values[row as usize])) {
            (low, high) if low < high => (low.midpoint(high), high / 2.0 - low / 2.0),
            _ => (0.0, f64::MAX),
        };
        let metric = match self.0 {
            true => Scaling::check(sample)
                .map(|()| Metric::Euclidean(Space::of(sample.frame, sample.rows, true).scaling))?,
            false => Metric::Gower(sample.frame.numbers().into_iter().map(scale).collect()),
        };
        let (mut shuffled, mut classes) = (sample.rows.to_vec(), vec![Vec::new(); sample.classes.len()]);
        shuffled.shuffle(&mut job.random("members", 0));
        for row in shuffled {
            let members: &mut Vec<u32> = &mut classes[sample.label(row)];
            members.extend((members.len() < MEMBERS).then_some(row));
        }
        let width = metric.width(sample.frame);
        let members = |rows: Vec<u32>| {
            let mut tiles = Tiles::with_room(rows.len(), width);
            for rows in rows.chunks((BLOCK_CELLS / width).max(1).next_multiple_of(LANES)) {
                tiles.extend(rows, &metric.coordinates(sample.frame, rows));
            }
            tiles
        };
        let classes = classes.into_iter().map(members).collect();
        Ok(Box::new(Nearby { metric, classes }))
    }
}

/// A value that a case has, its axis, and the most that a difference on that axis counts.
type Known = (usize, f32, f32);

/// A class's members in tiles of [`LANES`], axis by axis.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Members", into = "Members")]
struct Tiles {
    rows: Vec<u32>,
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
    fn with_room(members: usize, width: usize) -> Self {
        let axes = Vec::with_capacity(members.div_ceil(LANES) * width);
        Self { rows: Vec::with_capacity(members), axes, width, is_complete: true }
    }

    /// Adds some members and their coordinates, after whole tiles.
    fn extend(&mut self, rows: &[u32], coordinates: &[f32]) {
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

    /// The least of the members' `distances`, but for the member that is `own`.
    #[inline(always)]
    fn least(&self, distances: &mut [Lanes], own: Option<u32>) -> [f32; NEIGHBOURS] {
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
    fn nearest(
        &self,
        metric: &Metric,
        case: &[Known],
        own: Option<u32>,
        room: &mut [Vec<Lanes>; 2],
    ) -> [f32; NEIGHBOURS] {
        let [sums, counts] = room;
        if let Metric::Euclidean(_) = metric {
            self.sum(case, |difference, _| difference * difference, sums);
            return self.least(sums, own).map(f32::sqrt);
        } else if self.is_complete {
            self.sum(case, capped, sums);
            return self.least(sums, own).map(|sum| sum / case.len() as f32);
        }
        self.sum(case, |difference, cap| known(capped(difference, cap)), sums);
        self.sum(case, |difference, _| known(capped(difference.abs() + 1.0, 1.0)), counts);
        sums.as_flattened_mut().iter_mut().zip(counts.as_flattened()).for_each(|(sum, count)| *sum /= count);
        self.least(sums, own)
    }
}

impl Fitted for Nearby {
    fn distances(&self, frame: &Frame, rows: &[u32], training: bool, job: &Job) -> Result<Vec<f64>> {
        let (width, classes) = (self.metric.width(frame), &self.classes);
        let numbers = if let Metric::Gower(scales) = &self.metric { scales.len() } else { width };
        let axes_of = |case: &[f32]| -> Vec<Known> {
            let axes = case.iter().enumerate().filter(|(_, x)| !x.is_nan());
            axes.map(|(axis, &x)| (axis, x, if axis < numbers { f32::INFINITY } else { 1.0 })).collect()
        };
        job.blocks(rows, (BLOCK_CELLS / width).clamp(4, 128), classes.len(), |rows, out| {
            let cases = Vec::from_iter(self.metric.coordinates(frame, rows).chunks(width).map(axes_of));
            let mut room = Default::default();
            for (class, tiles) in classes.iter().enumerate() {
                for ((&row, case), out) in rows.iter().zip(&cases).zip(out.chunks_mut(classes.len())) {
                    let least = vectorised(
                        #[inline(always)]
                        || tiles.nearest(&self.metric, case, training.then_some(row), &mut room),
                    );
                    let found = least.iter().take_while(|distance| distance.is_finite()).count();
                    out[class] = median(&mut least.map(f64::from)[..found]);
                }
            }
        })
    }

    fn scores(&self, _: &Frame, _: &[u32], _: &Job) -> Result<Vec<f64>> {
        Ok(Vec::new())
    }

    fn choices(&self, _: &Names) -> Vec<Remark> {
        Vec::new()
    }

    fn report(&self, _: &Names) -> Report {
        Report::default()
    }

    fn holds_rows(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    /// With ties, missing values, classes smaller than the neighbours, and one with more steps than bits.
    #[test]
    fn the_nearest_members_are_those_that_sorting_finds() {
        let mut random = Job::default().random("test", 0);
        let (metric, mut room) = (Metric::Gower(Vec::new()), Default::default());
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
                let found = tiles.nearest(&metric, &case, Some(row as u32), &mut room);
                assert!(
                    found.iter().take_while(|found| found.is_finite()).eq(expected.iter().take(NEIGHBOURS))
                );
            }
        }
    }
}
