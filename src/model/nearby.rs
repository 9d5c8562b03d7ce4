//! The distance from a class for models that have none of their own: the median distance to its five
//! nearest members, Euclidean for knn and Gower's for the rest.

use std::sync::Arc;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::frame::Frame;
use super::interface::{Family, Fitted, Learner, Names, Report, Sample};
use super::knn::{Scaling, Space};
use crate::base::numeric::{extent, median, vectorised};
use crate::base::{Job, Remark, Result};
use crate::data::MISSING;

pub const GOWER: Family = Family::new::<Nearby>("gower", "", &[], |_| Ok(Arc::new(Euclidean(false))));
pub const EUCLIDEAN: Family =
    Family { fills: true, ..Family::new::<Nearby>("euclidean", "", &[], |_| Ok(Arc::new(Euclidean(true)))) };

const NEIGHBOURS: usize = 5;
/// A larger class is represented by a sample of this size.
const MEMBERS: usize = 2000;
/// How many members are measured at once.
const LANES: usize = 32;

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
    /// The coordinates of each row, one after the other; NaN where missing.
    fn coordinates(&self, frame: &Frame, rows: &[u32]) -> Vec<f32> {
        let narrow = |x: f64| x.clamp(-1e15, 1e15) as f32;
        match self {
            Self::Euclidean(scaling) => {
                let space = Space::new(&frame.schema, scaling.clone());
                space.expand(&space.coordinates(frame, rows)).into_iter().map(narrow).collect()
            }
            Self::Gower(scales) => {
                let (numbers, categories) =
                    (&frame.numbers(), || frame.columns.iter().filter_map(|column| column.categories()));
                let of_row = |&row: &u32| {
                    let numbers = numbers
                        .iter()
                        .zip(scales)
                        .map(move |(x, (middle, half))| (x[row as usize] - middle) / half / 2.0);
                    let codes = categories().map(move |categories| categories.codes[row as usize]);
                    numbers
                        .map(narrow)
                        .chain(codes.map(|code| if code == MISSING { f32::NAN } else { code as f32 }))
                };
                rows.iter().flat_map(of_row).collect()
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Members {
    rows: Vec<u32>,
    coordinates: Vec<Option<f32>>,
}

#[derive(Serialize, Deserialize)]
struct Nearby {
    metric: Metric,
    classes: Vec<Members>,
}

impl Learner for Euclidean {
    fn fit(&self, sample: &Sample, job: &Job) -> Result<Box<dyn Fitted>> {
        let scale = |values: &[f64]| match extent(sample.rows.iter().map(|&row| values[row as usize])) {
            (low, high) if low < high => (low.midpoint(high), high / 2.0 - low / 2.0),
            _ => (0.0, f64::MAX),
        };
        let metric = match self.0 {
            true => Scaling::check(sample)
                .map(|()| Metric::Euclidean(Space::of(sample.frame, sample.rows, true).0.scaling))?,
            false => Metric::Gower(sample.frame.numbers().into_iter().map(scale).collect()),
        };
        let (mut shuffled, mut classes) = (sample.rows.to_vec(), vec![Vec::new(); sample.classes.len()]);
        shuffled.shuffle(&mut job.random("members", 0));
        for row in shuffled {
            let members: &mut Vec<u32> = &mut classes[sample.label(row)];
            members.extend((members.len() < MEMBERS).then_some(row));
        }
        let members = |rows: Vec<u32>| {
            let coordinates = metric
                .coordinates(sample.frame, &rows)
                .into_iter()
                .map(|x| (!x.is_nan()).then_some(x))
                .collect();
            Members { rows, coordinates }
        };
        let classes = classes.into_iter().map(members).collect();
        Ok(Box::new(Nearby { metric, classes }))
    }
}

impl Members {
    /// Tiles of [`LANES`] members, axis by axis.
    fn tiles(&self, width: usize) -> Vec<[f32; LANES]> {
        let value = |member: usize, axis: usize| {
            self.coordinates.get(member * width + axis).map_or(0.0, |x| x.unwrap_or(f32::NAN))
        };
        let tile =
            |first: usize| (0..width).map(move |axis| std::array::from_fn(|lane| value(first + lane, axis)));
        (0..self.rows.len()).step_by(LANES).flat_map(tile).collect()
    }

    /// The least values of `measure` over the tiles, but for the member that is `own`.
    #[inline(always)]
    fn least(
        &self,
        tiles: &[[f32; LANES]],
        width: usize,
        own: Option<u32>,
        measure: impl Fn(&[[f32; LANES]]) -> [f32; LANES],
    ) -> [f32; NEIGHBOURS] {
        let mut least = [f32::INFINITY; NEIGHBOURS];
        for (tile, rows) in tiles.chunks_exact(width).zip(self.rows.chunks(LANES)) {
            let distances = measure(tile);
            if distances.iter().fold(false, |any, &distance| any | (distance < least[NEIGHBOURS - 1])) {
                for (&distance, &row) in distances.iter().zip(rows) {
                    if distance < least[NEIGHBOURS - 1] && Some(row) != own {
                        least.iter_mut().fold(distance, |carried, held| {
                            std::mem::replace(held, held.min(carried)).max(carried)
                        });
                    }
                }
            }
        }
        least
    }
}

/// 0 for NaN. Unlike a test for NaN, this is one vector instruction.
#[inline(always)]
fn known(size: f32) -> f32 {
    if size > 0.0 { size } else { 0.0 }
}

/// For each member of a tile, the sum over the axes of `term(axis, difference)`.
#[inline(always)]
fn summed(tile: &[[f32; LANES]], query: &[f32], term: impl Fn(usize, f32) -> f32) -> [f32; LANES] {
    let mut sums = [0.0; LANES];
    for (axis, (members, &x)) in tile.iter().zip(query).enumerate().filter(|(_, (_, x))| !x.is_nan()) {
        for lane in 0..LANES {
            sums[lane] += term(axis, members[lane] - x);
        }
    }
    sums
}

impl Fitted for Nearby {
    fn distances(&self, frame: &Frame, rows: &[u32], training: bool, job: &Job) -> Result<Vec<f64>> {
        let width = self.metric.coordinates(frame, &rows[..rows.len().min(1)]).len().max(1);
        let tiles: Vec<_> = self
            .classes
            .iter()
            .map(|members| (members.tiles(width), members.coordinates.contains(&None)))
            .collect();
        let numbers = if let Metric::Gower(scales) = &self.metric { Some(scales.len()) } else { None };
        let caps: Vec<f32> =
            (0..width).map(|axis| if Some(axis) < numbers { f32::INFINITY } else { 1.0 }).collect();
        let gower = |axis: usize, difference: f32| {
            if difference.abs() > caps[axis] { caps[axis] } else { difference.abs() }
        };
        job.blocks(rows, 128, self.classes.len(), |rows, out| {
            let queries = self.metric.coordinates(frame, rows);
            for (class, (members, (tiles, incomplete))) in self.classes.iter().zip(&tiles).enumerate() {
                for ((&row, query), out) in
                    rows.iter().zip(queries.chunks(width)).zip(out.chunks_mut(self.classes.len()))
                {
                    let (own, present) =
                        (training.then_some(row), query.iter().filter(|x| !x.is_nan()).count() as f32);
                    let least = vectorised(
                        #[inline(always)]
                        || match (numbers, incomplete) {
                            (None, _) => members
                                .least(tiles, width, own, |tile| summed(tile, query, |_, d| d * d))
                                .map(f32::sqrt),
                            (_, false) => members
                                .least(tiles, width, own, |tile| summed(tile, query, gower))
                                .map(|sum| sum / present),
                            (_, true) => members.least(
                                tiles,
                                width,
                                own,
                                #[inline(always)]
                                |tile| {
                                    let mut sums = summed(tile, query, |axis, d| known(gower(axis, d)));
                                    let counts = summed(tile, query, |_, d| {
                                        known(if d.abs() + 1.0 > 1.0 { 1.0 } else { d.abs() + 1.0 })
                                    });
                                    for lane in 0..LANES {
                                        sums[lane] /= counts[lane];
                                    }
                                    sums
                                },
                            ),
                        },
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
