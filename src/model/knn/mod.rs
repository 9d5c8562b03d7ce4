//! k nearest neighbours.

mod block;
pub mod lanes;
mod omission;
mod points;
mod scaling;
mod search;
mod training;
mod tree;

use std::borrow::Cow;
use std::sync::Arc;

use omission::{Omission, Sums};
use points::Points;
pub use scaling::{Scaling, Space};
use search::Wanted;
use serde::{Deserialize, Serialize};
use training::{Saved, SavedPoints, Training};

use super::frame::{Coding, Frame};
use super::interface::{Family, Fitted, Learner, Names, Report, Sample, Visit, log_votes, refit_folds};
use crate::base::{Job, Kind, Opt, Remark, Result, Style, Table};
use crate::data::folds::Parts;

pub const KNN: Family = Family {
    fills: true,
    ..Family::new::<Knn>(
        "knn",
        "k nearest neighbours",
        &[
            Opt::new(
                "k",
                Kind::Whole(1, usize::MAX),
                "how many neighbours vote; all that tie with the last do too",
            )
            .default("5"),
            Opt::flag("scale", true, "standardise the variables within the training part"),
        ],
        |options| Ok(Arc::new(Settings { k: options.count("k"), scale: options.flag("scale") })),
    )
};

/// A fold with more than this share of the cases would cost more to search past than to index without.
const SMALL_FOLD: f64 = 0.125;

#[derive(Clone, Serialize, Deserialize)]
struct Settings {
    k: usize,
    scale: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(try_from = "Flat")]
struct Knn {
    settings: Settings,
    sizes: Vec<f64>,
    #[serde(flatten)]
    training: Arc<Training>,
    /// Only a fold's model has one, and that is neither saved nor shown.
    #[serde(skip)]
    omission: Option<Omission>,
}

/// A saved [`Knn`]. serde would hold the numbers of a flattened field several times over as it read them.
#[derive(Deserialize)]
struct Flat {
    settings: Settings,
    sizes: Vec<f64>,
    scaling: Scaling,
    coordinates: Option<Points>,
    points: Option<Points>,
    cases: Vec<(u32, u32)>,
}

impl TryFrom<Flat> for Knn {
    type Error = &'static str;

    fn try_from(flat: Flat) -> Result<Self, Self::Error> {
        let Flat { settings, sizes, scaling, coordinates, points, cases } = flat;
        let coordinates = coordinates.map(Cow::Owned).map(SavedPoints::Coordinates);
        let points = coordinates.or(points.map(SavedPoints::Terms)).ok_or("it has no training cases")?;
        let training = Arc::new(Saved { scaling, points, cases: cases.into() }.into());
        Ok(Self { settings, sizes, training, omission: None })
    }
}

impl Learner for Settings {
    fn workspace(&self, sample: &Sample) -> usize {
        2 * sample.cells() + 6 * sample.rows.len()
    }

    fn fit(&self, sample: &Sample, _: &Job) -> Result<Box<dyn Fitted>> {
        Scaling::check(sample)?;
        Ok(Box::new(Knn {
            settings: self.clone(),
            sizes: sample.class_sizes(),
            training: Training::of(sample, self.scale).into(),
            omission: None,
        }))
    }

    fn fit_folds(&self, sample: &Sample, parts: Parts, job: &Job, visit: &Visit) -> Result<()> {
        let is_small =
            |&fold: &usize| parts.folds[fold].len() as f64 <= SMALL_FOLD * sample.rows.len() as f64;
        let chosen = match parts.chosen.iter().all(is_small) {
            true => &self.omit_folds(sample, parts, job, visit)?,
            false => parts.chosen,
        };
        refit_folds(self, sample, Parts { chosen, ..parts }, job, visit)
    }
}

impl Settings {
    /// Visits the chosen folds that one index can serve, and returns the others.
    fn omit_folds(&self, sample: &Sample, parts: Parts, job: &Job, visit: &Visit) -> Result<Vec<usize>> {
        Scaling::check(sample)?;
        let Parts { folds, chosen } = parts;
        let training = Arc::new(Training::of(&Sample { rows: &folds.concat(), ..*sample }, self.scale));
        let (ready, sizes) = (training.ready(&sample.frame.schema), sample.class_sizes());
        let (whole, mut places) = (Sums::of(ready, &ready.places), &ready.places[..]);
        let points = Vec::from_iter(folds.iter().filter_map(|fold| places.split_off(..fold.len())));
        let one = |&fold: &usize| {
            job.check()?;
            let classes = folds[fold].iter().map(|&row| sample.labels[row as usize]);
            let omission = Omission::of(ready, &whole, points[fold], classes.clone(), self.scale);
            if omission.is_none() {
                return Ok(Some(fold));
            }
            let mut sizes = sizes.clone();
            classes.for_each(|class| sizes[class as usize] -= 1.0);
            let model = Knn { settings: self.clone(), sizes, training: training.clone(), omission };
            visit(fold, Ok(Box::new(model))).map(|()| None)
        };
        let numbers = self.workspace(sample) / folds.len();
        Ok(sample.room().each(numbers, chosen, one)?.into_iter().flatten().collect())
    }
}

/// Adds a `vote` for each of a point's sorted `cases`.
fn add_votes(votes: &mut [f64], mut cases: &[(u32, u32)], vote: f64) {
    while let Some(first) = cases.first() {
        let count = cases.partition_point(|case| case == first);
        votes[first.1 as usize] += vote * count as f64;
        cases = &cases[count..];
    }
}

impl Fitted for Knn {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let training = self.training.ready(&frame.schema);
        let space = &training.index.space;
        let omission = match &self.omission {
            Some(omission) => omission,
            None => &Omission::none(space),
        };
        let cases = |point: u32| training.cases_at(point).len() - omission.cases_at(point).len();
        let (queries, places) =
            Points::distinct(space, space.coordinates(frame, rows), rows.len(), |_| search::QUERIES);
        let classes = self.sizes.len();
        let scores = job.blocks(
            &(0..queries.count).collect::<Vec<_>>(),
            search::QUERIES,
            classes,
            |block, out: &mut [f64]| {
                let nearest = training.index.nearest(
                    &queries,
                    block,
                    &Wanted { k: self.settings.k, cases: &cases, omission },
                );
                for (nearest, scores) in nearest.iter().zip(out.chunks_mut(classes)) {
                    for &(_, point) in nearest {
                        add_votes(scores, training.cases_at(point), 1.0);
                        add_votes(scores, omission.cases_at(point), -1.0);
                    }
                    log_votes(scores, &self.sizes);
                }
            },
        )?;
        Ok(places.iter().flat_map(|&place| &scores[place as usize * classes..][..classes]).copied().collect())
    }

    fn choices(&self, _: &Names) -> Vec<Remark> {
        let Settings { k, scale } = self.settings;
        let units = if scale { "standardised variables" } else { "the variables' own units" };
        let text = format!("k = {k}, by Euclidean distance in {units}; any categories enter as indicators.");
        vec![if (k as f64) < self.sizes.iter().sum() {
            Remark::Note(text)
        } else {
            Remark::Warning(text + " That is every case, so all predictions are alike.")
        }]
    }

    fn report(&self, names: &Names) -> Report {
        let (terms, Scaling { means, factors }) =
            (names.schema.terms(Coding::AllLevels), &self.training.ready(names.schema).index.space.scaling);
        let divisor = |(term, factor): (&super::frame::Term, &f64)| {
            if self.settings.scale { 1.0 / (factor * term.unit) } else { 1.0 }
        };
        let table = Table::new("scaling", terms.len())
            .with("variable", terms.iter().map(|term| term.name(names.schema)))
            .with("mean", terms.iter().zip(means).map(|(term, mean)| mean / term.unit))
            .with("divisor", terms.iter().zip(factors).map(divisor))
            .styled(Style::Significant, &[]);
        Report { tables: vec![table.titled("How each variable is centred and scaled")], ..Report::default() }
    }

    fn holds_rows(&self) -> bool {
        true
    }
}
