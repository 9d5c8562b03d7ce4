//! The full multinomial model: each class's cell frequencies, smoothed by a kernel.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::kernel::{Cells, Group};
use super::smoothing::{self, GRID, LAMBDA, Source, Trial, Tried};
use crate::base::text::count;
use crate::base::{Job, Remark, Result, Table};
use crate::data::folds::Parts;
use crate::model::frame::Frame;
use crate::model::interface::{Family, Fitted, Learner, Names, Report, Sample, Takes, Visit, refit_folds};

pub const FMM: Family = Family {
    takes: Takes::Categories,
    scores_slowly: true,
    ..Family::new::<Fmm>(
        "fmm",
        "The full multinomial model, smoothed, for categories",
        &[LAMBDA],
        |options| Ok(Arc::new(Lambda(options.maybe_number("lambda")))),
    )
};

struct Lambda(Option<f64>);

#[derive(Serialize, Deserialize)]
struct Fmm {
    lambda: f64,
    /// The mean Brier score of each value tried, if lambda was chosen.
    brier: Option<[f64; 8]>,
    cells: Cells,
}

impl Learner for Lambda {
    fn workspace(&self, sample: &Sample) -> usize {
        if self.0.is_some() { sample.cells() } else { smoothing::workspace(sample) }
    }

    fn fit(&self, sample: &Sample, job: &Job) -> Result<Box<dyn Fitted>> {
        self.model(Cells::of(sample), Source::Sample(sample), job)
    }

    fn fit_folds(&self, sample: &Sample, parts: Parts, job: &Job, visit: &Visit) -> Result<()> {
        match self.0 {
            Some(_) => refit_folds(self, sample, parts, job, visit),
            None => self.try_folds(GRID, sample, parts, job, visit),
        }
    }

    fn shares_twins(&self) -> bool {
        true
    }
}

impl Tried for Lambda {
    fn model(&self, cells: Cells, source: Source, job: &Job) -> Result<Box<dyn Fitted>> {
        if let Some(lambda) = self.0 {
            return Ok(Box::new(Fmm { lambda, brier: None, cells }));
        }
        let sizes = cells.sizes();
        let classes: Vec<Vec<usize>> = (0..sizes.len()).map(|class| vec![class]).collect();
        let brier = smoothing::brier(&Trial::all(source, &cells, GRID, job)?, &classes, &sizes);
        let mean = brier.map(|sum| sum / sizes.iter().sum::<f64>());
        Ok(Box::new(Fmm { lambda: GRID[smoothing::best_lane(&brier)], brier: Some(mean), cells }))
    }
}

impl Fitted for Fmm {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let sizes = self.cells.sizes();
        let sums = self.cells.sums_of_rows(frame, rows, [self.lambda; 8], job)?;
        let classes = Vec::from_iter(0..sizes.len());
        let groups: Vec<Group> = classes.chunks(1).map(|class| Group::new(class, &sizes, 0.0)).collect();
        let mut scores = Vec::with_capacity(rows.len() * groups.len());
        for query in 0..rows.len() {
            scores.extend(groups.iter().map(|group| sums.log(sums.density_in(0, query, group))));
        }
        Ok(scores)
    }

    fn choices(&self, _: &Names) -> Vec<Remark> {
        let how = if self.brier.is_some() { ", chosen by the Brier score of left-out cases" } else { "" };
        vec![Remark::Note(format!("Smoothing: lambda = {}{how}.", self.lambda))]
    }

    fn report(&self, names: &Names) -> Report {
        let Cells { members, .. } = &self.cells;
        let once = |members: &Vec<(u32, u32)>| members.iter().filter(|member| member.1 == 1).count();
        let cells = Table::new("cells", members.len())
            .with("class", names.classes)
            .with("cases", self.cells.sizes().into_iter().map(|size| size as usize))
            .with("cells", members.iter().map(Vec::len))
            .with("seen_once", members.iter().map(once))
            .titled(format!(
                "Occupied cells by class, of {} seen in all",
                count(self.cells.rows().len(), "cell")
            ));
        let tried = self.brier.map(|brier| {
            let table = Table::new("lambda", GRID.len()).with("lambda", GRID).with("brier", brier);
            table.titled("Each lambda's mean Brier score on left-out cases")
        });
        Report { tables: [cells].into_iter().chain(tried).collect(), ..Report::default() }
    }

    fn holds_rows(&self) -> bool {
        true
    }
}
