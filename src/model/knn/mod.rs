//! k nearest neighbours.

mod search;

use std::sync::{Arc, OnceLock};

use search::{Index, Points};
use serde::{Deserialize, Serialize};

use super::frame::{Coding, Frame, cached};
use super::interface::{Family, Fitted, Learner, Names, Report, Sample, log_votes};
use crate::base::{Job, Kind, Opt, Remark, Result, Style, Table, limits};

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

#[derive(Clone, Serialize, Deserialize)]
struct Settings {
    k: usize,
    scale: bool,
}

/// A shift and a factor for each term, with an indicator for every level.
#[derive(Serialize, Deserialize)]
pub struct Scaling {
    means: Vec<f64>,
    factors: Vec<f64>,
}

impl Scaling {
    /// To unit variance, or else to the data's own units. A constant term gets no weight.
    /// With it come the sample's terms, not yet scaled.
    pub fn of(sample: &Sample, standardise: bool) -> Result<(Self, Vec<f64>)> {
        let terms = sample.frame.schema.terms(Coding::AllLevels);
        limits::CELLS.check(terms.len() as f64 * sample.labels.len() as f64)?;
        let cells = sample.frame.terms_of(Coding::AllLevels, sample.rows);
        let first = &cells[..terms.len()];
        let means: Vec<f64> =
            mean_about(&cells, first, |shift| shift).zip(first).map(|(shift, first)| first + shift).collect();
        let least_unit = terms.iter().map(|term| term.unit).fold(f64::INFINITY, f64::min);
        let factor = |(variance, unit): (f64, f64)| match variance > 0.0 {
            true if standardise => 1.0 / variance.sqrt(),
            true => least_unit / unit,
            false => 0.0,
        };
        let factors = mean_about(&cells, &means, |shift| shift * shift)
            .zip(terms.iter().map(|term| term.unit))
            .map(factor)
            .collect();
        Ok((Self { means, factors }, cells))
    }

    /// The scaled terms of each row, one row after the other.
    pub fn apply(&self, frame: &Frame, rows: &[u32]) -> Vec<f64> {
        self.scaled(frame.terms_of(Coding::AllLevels, rows))
    }

    fn scaled(&self, mut cells: Vec<f64>) -> Vec<f64> {
        for row in cells.chunks_mut(self.means.len().max(1)) {
            for (x, (mean, factor)) in row.iter_mut().zip(self.means.iter().zip(&self.factors)) {
                *x = ((*x - mean) * factor).clamp(-1e150, 1e150);
            }
        }
        cells
    }
}

/// For each term, the mean of `f` of its differences from `origin`.
fn mean_about(cells: &[f64], origin: &[f64], f: impl Fn(f64) -> f64) -> impl Iterator<Item = f64> {
    let (rows, mut sums) = (cells.chunks(origin.len().max(1)), vec![0.0; origin.len()]);
    for row in rows.clone() {
        sums.iter_mut().zip(row.iter().zip(origin)).for_each(|(sum, (x, origin))| *sum += f(x - origin));
    }
    sums.into_iter().map(move |sum| sum / rows.len() as f64)
}

#[derive(Serialize, Deserialize)]
struct Knn {
    settings: Settings,
    scaling: Scaling,
    sizes: Vec<f64>,
    points: Points,
    /// The training cases as (point, class), sorted.
    cases: Vec<(u32, u32)>,
    #[serde(skip)]
    index: OnceLock<(Index, Vec<usize>)>,
}

impl Learner for Settings {
    fn workspace(&self, sample: &Sample) -> usize {
        2 * sample.frame.schema.terms(Coding::AllLevels).len()
    }
    fn fit(&self, sample: &Sample, _: &Job) -> Result<Box<dyn Fitted>> {
        let (scaling, cells) = Scaling::of(sample, self.scale)?;
        let (points, places) =
            Points::distinct(scaling.scaled(cells), scaling.means.len(), sample.rows.len());
        let mut cases: Vec<(u32, u32)> =
            places.into_iter().zip(sample.rows).map(|(at, &row)| (at, sample.label(row) as u32)).collect();
        cases.sort_unstable();
        Ok(Box::new(Knn {
            settings: self.clone(),
            scaling,
            sizes: sample.class_sizes(),
            points,
            cases,
            index: OnceLock::new(),
        }))
    }
}

impl Fitted for Knn {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let (index, starts) = cached(&self.index, || {
            let runs = self
                .cases
                .chunk_by(|a, b| a.0 == b.0)
                .scan(0, |end, run| Some(*end + run.len()).inspect(|&next| *end = next));
            (Index::new(&self.points), [0].into_iter().chain(runs).collect())
        });
        let cases_at = |point: u32| &self.cases[starts[point as usize]..starts[point as usize + 1]];
        let (queries, places) =
            Points::distinct(self.scaling.apply(frame, rows), self.scaling.means.len(), rows.len());
        let classes = self.sizes.len();
        let scores = job.blocks(
            &(0..queries.count).collect::<Vec<_>>(),
            search::QUERIES,
            classes,
            |block, out: &mut [f64]| {
                let nearest = index
                    .nearest(&self.points, &queries, block, self.settings.k, &|point| cases_at(point).len());
                for (nearest, scores) in nearest.iter().zip(out.chunks_mut(classes)) {
                    let mut votes = vec![0.0; classes];
                    nearest
                        .iter()
                        .flat_map(|&(_, point)| cases_at(point))
                        .for_each(|&(_, class)| votes[class as usize] += 1.0);
                    scores
                        .iter_mut()
                        .zip(log_votes(votes.into_iter(), &self.sizes))
                        .for_each(|(score, log)| *score = log);
                }
            },
        )?;
        Ok(places.iter().flat_map(|&place| &scores[place as usize * classes..][..classes]).copied().collect())
    }

    fn choices(&self, _: &Names) -> Vec<Remark> {
        let Settings { k, scale } = self.settings;
        let units = if scale { "standardised variables" } else { "the variables' own units" };
        let text = format!("k = {k}, by Euclidean distance in {units}; any categories enter as indicators.");
        vec![if k < self.cases.len() {
            Remark::Note(text)
        } else {
            Remark::Warning(text + " That is every case, so all predictions are alike.")
        }]
    }

    fn report(&self, names: &Names) -> Report {
        let (terms, Scaling { means, factors }) = (names.schema.terms(Coding::AllLevels), &self.scaling);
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
