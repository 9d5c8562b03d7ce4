//! The distance from a class for models that have none of their own: the median distance to its five
//! nearest members, Euclidean for knn and Gower's for the rest.

mod omission;
mod tiles;

use std::sync::Arc;

use omission::{Omission, Whole};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use tiles::{Known, Omitted, Rule, Tiles};

use super::frame::{Coding, Frame, Schema};
use super::interface::{Family, Fitted, Learner, Names, Report, Sample, Visit, boxed, refit_folds};
use super::knn::lanes::LANES;
use super::knn::{Scaling, Space};
use crate::base::numeric::{extent, median, present, vectorised};
use crate::base::{Job, Remark, Result};
use crate::data::MISSING;
use crate::data::folds::Parts;

pub const GOWER: Family = Family::new::<Nearby>("gower", "", &[], |_| Ok(Arc::new(Euclidean(false))));
pub const EUCLIDEAN: Family =
    Family { fills: true, ..Family::new::<Nearby>("euclidean", "", &[], |_| Ok(Arc::new(Euclidean(true)))) };

/// A larger class is represented by a sample of this size.
const MEMBERS: usize = 2000;
/// The origin is the median of up to so many cases.
const TYPICAL: usize = 15;
/// About so many coordinates are made at a time.
const BLOCK_CELLS: usize = 1 << 15;

/// Whether a model's distances are measured here.
pub fn serves(family: &Family, schema: &Schema) -> bool {
    !family.own_distances && !schema.is_categorical()
}

struct Euclidean(bool);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Metric {
    Euclidean(Scaling),
    /// An origin and half the range of each number. Levels are whole numbers, so they differ by at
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
                    for (axis, (x, (origin, half))) in numbers.iter().zip(scales).enumerate() {
                        let value = |row: usize| narrow((x[row] / 2.0 - origin / 2.0) / half);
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

#[derive(Serialize, Deserialize)]
struct Nearby {
    metric: Arc<Metric>,
    classes: Arc<Vec<Tiles>>,
    /// Only a fold's model has one, and that is not saved.
    #[serde(skip)]
    omission: Omission,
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
        self.model(sample, job).map(boxed)
    }

    fn fit_folds(&self, sample: &Sample, parts: Parts, job: &Job, visit: &Visit) -> Result<()> {
        if !parts.chosen.iter().all(|&fold| omission::is_small(&parts.folds[fold], sample)) {
            return refit_folds(self, sample, parts, job, visit);
        }
        let model = self.model(sample, job)?;
        let whole = Whole::new(&model, sample);
        let one = |&fold: &usize| match whole.without(&parts.folds[fold]) {
            Some(model) => job.check().and_then(|()| visit(fold, Ok(boxed(model)))).map(|()| None),
            None => Ok(Some(fold)),
        };
        let others = sample.room().each(0, parts.chosen, one)?.into_iter().flatten();
        refit_folds(self, sample, Parts { chosen: &Vec::from_iter(others), ..parts }, job, visit)
    }
}

impl Euclidean {
    fn model(&self, sample: &Sample, job: &Job) -> Result<Nearby> {
        // Coordinates are in single precision, so their origin must not follow a far code such as 999999999.
        let few = Vec::from_iter(sample.rows.iter().copied().step_by(1 + sample.rows.len() / TYPICAL));
        let origin =
            |values: &[f64], low: f64| match &mut present(few.iter().map(|&row| values[row as usize]))[..] {
                [] => low,
                known => median(known),
            };
        let scale = |values: &[f64]| match extent(sample.rows.iter().map(|&row| values[row as usize])) {
            (low, high) if low < high => (origin(values, low), high / 2.0 - low / 2.0),
            _ => (0.0, f64::MAX),
        };
        let metric = match self.0 {
            true => Scaling::check(sample).map(|()| {
                Metric::Euclidean(
                    Space::of(sample.frame, sample.rows, true).about_medians(sample.frame, &few),
                )
            })?,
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
        Ok(Nearby { metric: metric.into(), classes: Arc::new(classes), omission: Omission::default() })
    }
}

impl Fitted for Nearby {
    fn distances(&self, frame: &Frame, rows: &[u32], training: bool, job: &Job) -> Result<Vec<f64>> {
        let (width, classes) = (self.metric.width(frame), &self.classes);
        let (rule, by_axis) = match (&*self.metric, &self.omission.weights[..]) {
            (Metric::Gower(scales), _) => (
                Rule::Gower,
                Vec::from_fn(width, |axis| if axis < scales.len() { f32::INFINITY } else { 1.0 }),
            ),
            (_, []) => (Rule::Euclidean, vec![1.0; width]),
            (_, weights) => (Rule::Weighted, weights.into()),
        };
        let axes_of = |case: &[f32]| -> Vec<Known> {
            let axes = case.iter().enumerate().filter(|(_, x)| !x.is_nan());
            axes.map(|(axis, &x)| (axis, x, by_axis[axis])).collect()
        };
        job.blocks(rows, (BLOCK_CELLS / width).clamp(4, 128), classes.len(), |rows, out| {
            let cases = Vec::from_iter(self.metric.coordinates(frame, rows).chunks(width).map(axes_of));
            let mut room = Default::default();
            for (class, tiles) in classes.iter().enumerate() {
                let places = self.omission.places.get(class).map_or_default(Vec::as_slice);
                for ((&row, case), out) in rows.iter().zip(&cases).zip(out.chunks_mut(classes.len())) {
                    let least = vectorised(
                        #[inline(always)]
                        || {
                            tiles.nearest(
                                rule,
                                case,
                                Omitted { own: training.then_some(row), places },
                                &mut room,
                            )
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
