//! The first-order independence model: P(x_p = v | k) = (n_kpv + alpha) / (n_kp + alpha m_p).

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::counts::{Counts, Logs};
use crate::base::{Cell, Job, Kind, Opt, Remark, Result, Table, row};
use crate::data::folds::Parts;
use crate::model::frame::Frame;
use crate::model::interface::{Family, Fitted, Learner, Names, Report, Sample, Takes, Visit};

pub const FOIM: Family = Family {
    takes: Takes::Categories,
    ..Family::new::<Foim>(
        "foim",
        "First-order independence (naive Bayes) for categories",
        &[Opt::new("alpha", Kind::Number(0.0, 1e9), "the count added to every level").default("1")],
        |options| Ok(Arc::new(Alpha(options.number("alpha")))),
    )
};

struct Alpha(f64);

impl Alpha {
    fn model(&self, counts: Counts) -> Box<dyn Fitted> {
        Box::new(Foim { alpha: self.0, counts, logs: OnceLock::new() })
    }
}

impl Learner for Alpha {
    fn fit(&self, sample: &Sample, _: &Job) -> Result<Box<dyn Fitted>> {
        Ok(self.model(Counts::of_rows(sample, sample.rows)?))
    }

    fn fit_folds(&self, sample: &Sample, parts: Parts, _: &Job, visit: &Visit) -> Result<()> {
        let Parts { folds, chosen } = parts;
        let count = |rows: &[u32]| Counts::of_rows(sample, rows);
        // Folds are counted once and kept if there is room, and else counted again.
        let (room, size) = (sample.room(), Counts::size(sample));
        let few = if folds.len() <= 20 && room.holds(2 * folds.len() * size) { folds } else { &[] };
        let kept: Vec<Counts> = few.par_iter().map(|rows| count(rows)).collect::<Result<_>>()?;
        let all = kept.iter().cloned().reduce(Counts::plus).map_or_else(|| count(sample.rows), Ok)?;
        let one = |&fold: &usize| {
            let own = kept.get(fold).cloned().map_or_else(|| count(&folds[fold]), Ok);
            visit(fold, own.map(|own| self.model(all.clone().minus(&own))))
        };
        room.each(5 * size + sample.results(folds.len()), chosen, one).map(drop)
    }
}

#[derive(Serialize, Deserialize)]
struct Foim {
    alpha: f64,
    counts: Counts,
    #[serde(skip)]
    logs: OnceLock<Logs>,
}

impl Foim {
    fn logs(&self) -> &Logs {
        self.logs.get_or_init(|| self.counts.logs(self.alpha, &[]))
    }
}

impl Fitted for Foim {
    fn scores(&self, frame: &Frame, rows: &[u32], job: &Job) -> Result<Vec<f64>> {
        let (codes, logs) = (frame.codes(), self.logs());
        let start: Vec<f64> = self
            .counts
            .sizes()
            .iter()
            .map(|&size| if size > 0.0 { 0.0 } else { f64::NEG_INFINITY })
            .collect();
        job.blocks(rows, 4096, start.len(), |rows, out| {
            for ((_, codes), scores) in codes.each(rows, |&row| row).zip(out.chunks_exact_mut(start.len())) {
                logs.write(codes, &start, scores);
            }
        })
    }

    /// sqrt(-ln P(x | k) P / number present).
    fn distances(&self, frame: &Frame, rows: &[u32], _: bool, job: &Job) -> Result<Vec<f64>> {
        let (mut distances, levels) = (self.scores(frame, rows, job)?, &self.counts.levels);
        distances.par_chunks_mut(self.counts.classes).zip(rows).with_min_len(4096).for_each(
            |(distances, &row)| {
                let present = frame
                    .codes()
                    .row(row)
                    .iter()
                    .zip(levels.iter())
                    .filter(|(code, levels)| usize::from(**code) < **levels)
                    .count();
                for distance in distances {
                    let defined = distance.is_finite() && present > 0;
                    *distance = if defined {
                        (distance.abs() * levels.len() as f64 / present as f64).sqrt()
                    } else {
                        f64::NAN
                    };
                }
            },
        );
        Ok(distances)
    }

    fn choices(&self, _: &Names) -> Vec<Remark> {
        vec![Remark::Note(format!("Smoothing: alpha = {} is added to every count.", self.alpha))]
    }

    fn report(&self, names: &Names) -> Report {
        let (logs, classes) = (self.logs(), self.counts.classes);
        let mut rows = Vec::new();
        for (variable, start) in names.schema.variables.iter().zip(&logs.starts) {
            for (level, logs) in
                variable.levels().unwrap_or_default().iter().zip(logs.table[*start..].chunks(classes))
            {
                rows.push(
                    [row![&variable.name, level], logs.iter().map(|log| Cell::from(log.exp())).collect()]
                        .concat(),
                );
            }
        }
        let headings = [&["variable".to_owned(), "level".to_owned()], names.classes].concat();
        let table = Table::from_rows("probabilities", &headings, rows)
            .titled("The probability of each level in each class");
        Report { tables: vec![table], ..Report::default() }
    }
}
