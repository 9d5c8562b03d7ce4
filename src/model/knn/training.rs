//! The training cases of a nearest-neighbour model.

use std::borrow::Cow;
use std::sync::OnceLock;

use serde::{Serialize, Serializer};

use super::points::Points;
use super::search::Index;
use super::tree::block_size;
use super::{Scaling, Space};
use crate::model::frame::{Frame, Schema, cached};
use crate::model::interface::Sample;

/// The cases are as large as the data, and of no use to a model that is only cross-validated, so they are
/// made ready when they are first used.
pub struct Training {
    source: Source,
    ready: OnceLock<Ready>,
}

enum Source {
    Rows { frame: Box<Frame>, rows: Vec<u32>, labels: Vec<u32>, standardise: bool },
    Saved(Saved<'static>),
}

#[derive(Serialize)]
pub struct Saved<'a> {
    pub scaling: Scaling,
    #[serde(flatten)]
    pub points: SavedPoints<'a>,
    pub cases: Cow<'a, [(u32, u32)]>,
}

#[derive(Serialize)]
pub enum SavedPoints<'a> {
    #[serde(rename = "coordinates")]
    Coordinates(Cow<'a, Points>),
    /// In format 1, each point has all its terms, scaled.
    #[serde(rename = "points")]
    Terms(Points),
}

pub struct Ready {
    pub index: Index,
    /// The cases as (point, class), sorted; and where each point's start.
    cases: Vec<(u32, u32)>,
    starts: Vec<usize>,
    /// The point of each row that it was made from; none if it was read from a file.
    pub places: Vec<u32>,
}

impl Ready {
    fn new(space: Space, points: Points, cases: Vec<(u32, u32)>, places: Vec<u32>) -> Self {
        let ends = cases
            .chunk_by(|a, b| a.0 == b.0)
            .scan(0, |end, run| Some(*end + run.len()).inspect(|&next| *end = next));
        Self {
            index: Index::new(space, points),
            starts: [0].into_iter().chain(ends).collect(),
            cases,
            places,
        }
    }

    pub fn cases_at(&self, point: u32) -> &[(u32, u32)] {
        &self.cases[self.starts[point as usize]..self.starts[point as usize + 1]]
    }
}

impl Training {
    pub fn of(sample: &Sample, standardise: bool) -> Self {
        let (frame, rows) = (sample.frame.without_layouts().into(), sample.rows.to_vec());
        let labels = rows.iter().map(|&row| sample.labels[row as usize]).collect();
        Self { source: Source::Rows { frame, rows, labels, standardise }, ready: OnceLock::new() }
    }

    pub fn ready(&self, schema: &Schema) -> &Ready {
        cached(&self.ready, || match &self.source {
            Source::Rows { frame, rows, labels, standardise } => {
                let space = Space::of(frame, rows, *standardise);
                let (points, places) =
                    Points::distinct(&space, space.coordinates(frame, rows), rows.len(), block_size);
                let mut cases: Vec<(u32, u32)> = places.iter().copied().zip(labels.iter().copied()).collect();
                cases.sort_unstable();
                Ready::new(space, points, cases, places)
            }
            Source::Saved(Saved { scaling, points, cases }) => {
                let space = Space::new(schema, scaling.clone());
                let points = match points {
                    SavedPoints::Coordinates(points) => Points::clone(points),
                    SavedPoints::Terms(terms) => {
                        Points { values: space.contract(&terms.values), width: space.width(), ..*terms }
                    }
                };
                Ready::new(space, points, cases.to_vec(), Vec::new())
            }
        })
    }
}

impl From<Saved<'static>> for Training {
    fn from(saved: Saved<'static>) -> Self {
        Self { source: Source::Saved(saved), ready: OnceLock::new() }
    }
}

impl Serialize for Training {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Ready { index: Index { space, points, .. }, cases, .. } = match &self.source {
            Source::Rows { frame, .. } => self.ready(&frame.schema),
            Source::Saved(saved) => return saved.serialize(serializer),
        };
        let points = SavedPoints::Coordinates(Cow::Borrowed(points));
        Saved { scaling: space.scaling.clone(), points, cases: cases.into() }.serialize(serializer)
    }
}
