//! Simulation studies: designs by models by indices, over many replicates.

mod results;
mod scoring;
mod shard;
mod sums;

use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;
use rayon::prelude::*;
pub use results::Results;
pub use scoring::Scoring;
pub use shard::merge;
use sums::Sums;

use super::evaluation::Run;
use super::{Index, On, report};
use crate::base::text::count;
use crate::base::{Error, Job, Options, Remark, Result, Value, combinations, limits, stable_hash};
use crate::data::Dataset;
use crate::model::{Model, Spec, Task};
use crate::simulate::{Generator, Population};

pub struct Study {
    pub generator: &'static Generator,
    /// The generator's options; each `each(..)` is an axis.
    pub options: Vec<(String, Value)>,
    pub models: Vec<Spec>,
    pub indices: Vec<&'static Index>,
    pub reps: usize,
    /// The options of [`Scoring`]; each `each(..)` is an axis too.
    pub scoring: Vec<(String, Value)>,
    /// Whether to keep every replicate's values.
    pub keeps_replicates: bool,
    /// This run's place, from 1, and the number of shards.
    pub shard: Option<(usize, usize)>,
}

/// What some replicates of one design gave: sums for each model and index, and each model's first failure.
#[derive(Default)]
struct Part {
    sums: Vec<Sums>,
    failures: Vec<Option<Error>>,
}

impl Part {
    fn join(mut self, later: Self) -> Self {
        if self.sums.is_empty() {
            return later;
        }
        self.sums.iter_mut().zip(later.sums).for_each(|(sums, later)| sums.join(later));
        self.failures
            .iter_mut()
            .zip(later.failures)
            .for_each(|(first, later)| *first = first.take().or(later));
        self
    }
}

/// The replicates that fall to a shard.
fn share(reps: usize, (place, shards): (usize, usize)) -> Range<usize> {
    let end = |place: usize| (reps as u128 * place as u128 / shards as u128) as usize;
    end(place - 1)..end(place)
}

impl Study {
    pub fn run(&self, job: &Job) -> Result<(Results, Vec<Remark>)> {
        let (varied, fixed): (Vec<_>, Vec<_>) =
            self.scoring.iter().cloned().partition(|option| option.1.alternatives().is_some());
        let (designs, reps) = (
            combinations(&[&self.options[..], &varied].concat())?,
            share(self.reps, self.shard.unwrap_or((1, 1))),
        );
        let rows = (designs.len() * self.models.len() * self.indices.len()) as f64;
        limits::RESULT_ROWS.check(rows * if self.keeps_replicates { self.reps as f64 } else { 1.0 })?;
        let scoring = |design: &Vec<_>| Scoring::new(&[&fixed, &design[self.options.len()..]].concat());
        let scorings: Vec<Scoring> = designs.iter().map(scoring).collect::<Result<_>>()?;
        let build = |design: &Vec<_>| {
            let options = Options::new(&self.generator.declared(), &design[..self.options.len()])?;
            Population::build(self.generator, &options, job).map_err(|error| error.within(self.name(design)))
        };
        // A design that cannot be built must fail before any other has cost time.
        designs.iter().skip(1).try_for_each(|design| build(design).map(drop))?;
        let (mut results, mut said) = (self.outline(&designs, &scorings, job), Vec::new());
        let stage = job.stage("running replicates", designs.len() * reps.len());
        let mut failures = vec![None; self.models.len()];
        for (design, scoring) in designs.iter().zip(&scorings) {
            let (population, name) = (build(design)?, self.name(design));
            let replicate = |rep: usize| {
                let part = self.replicate(
                    &population,
                    scoring,
                    &job.with_seed(job.random(&name, rep as u64).random()),
                )?;
                stage.step(1).map(|()| part)
            };
            let mut part = reps
                .clone()
                .into_par_iter()
                .map(replicate)
                .try_reduce(Part::default, |a, b| Ok(a.join(b)))?;
            part.sums.resize(self.models.len() * self.indices.len(), Sums::default());
            results.sums.extend(part.sums);
            results.limits.push(population.bayes_agreement(job)?.0);
            for (first, failure) in failures.iter_mut().zip(part.failures) {
                *first = first.take().or(failure.map(|failure: Error| failure.within(&name)));
            }
        }
        if results.sums.iter().all(|sums| sums.count == 0)
            && let Some(failure) = failures.iter().flatten().next()
        {
            return Err(failure.clone());
        }
        for (model, failure) in self.models.iter().zip(failures) {
            said.extend(failure.map(|why| {
                Remark::Warning(format!(
                    "{model} failed in some replicates, which count as undefined. First in {why}."
                ))
            }));
        }
        Ok((results, said))
    }

    /// The name of a design's population. It also picks the random streams, so neither the order of the
    /// options nor the other designs matter, and every way of scoring sees the same samples.
    fn name(&self, design: &[(String, Value)]) -> String {
        let mut options: Vec<String> =
            design[..self.options.len()].iter().map(|(key, value)| format!(" {key}={value}")).collect();
        options.sort();
        format!("{}{}", self.generator.name, options.concat())
    }

    fn outline(&self, designs: &[Vec<(String, Value)>], scorings: &[Scoring], job: &Job) -> Results {
        let ways = |part: fn(&Scoring) -> String| {
            Vec::from_iter(scorings.iter().map(part).collect::<indexmap::IndexSet<_>>())
        };
        let (schemes, noise) = (
            ways(Scoring::scheme).join(" or "),
            Some(ways(Scoring::noise)).filter(|ways| ways.len() == 1).unwrap_or_default().concat(),
        );
        let title = format!(
            "{}: {} scored {schemes}{noise}; seed {}",
            self.generator.name,
            count(self.reps, "replicate"),
            job.seed()
        );
        let mut results = Results {
            title,
            axes: designs[0].iter().map(|option| option.0.clone()).collect(),
            designs: designs
                .iter()
                .map(|design| design.iter().map(|option| option.1.plain()).collect())
                .collect(),
            models: self.models.iter().map(Spec::to_string).collect(),
            indices: self.indices.clone(),
            reps: self.reps,
            keeps_replicates: self.keeps_replicates,
            shard: self.shard,
            ..Results::default()
        };
        let names: Vec<&str> = self.indices.iter().map(|index| index.name).collect();
        let whole = serde_json::json!([
            env!("CARGO_PKG_VERSION"),
            results.title,
            results.axes,
            results.designs,
            results.models,
            names,
            self.keeps_replicates
        ]);
        results.identity = stable_hash(whole.to_string().as_bytes());
        results
    }

    fn replicate(&self, population: &Arc<Population>, scoring: &Scoring, job: &Job) -> Result<Part> {
        let clean = population.sample(0, job)?;
        let truth = scoring
            .corrupt
            .map(|_| clean.require_labels().map(|labels| Arc::new(labels.codes.clone())))
            .transpose()?;
        let data =
            Arc::new(if let Some(share) = scoring.corrupt { clean.corrupt(share, job)? } else { clean });
        let fresh =
            scoring.test.map(|cases| population.draw(cases, &mut job.random("test", 0), job)).transpose()?;
        let repeats = if fresh.is_some() || scoring.plan.on == On::Training {
            0
        } else {
            scoring.plan.distinct_repeats()
        };
        let deals: Vec<_> = (0..repeats)
            .map(|repeat| scoring.plan.deal(&data, repeat, job).map(Arc::new))
            .collect::<Result<_>>()?;
        let (mut part, mut last) = (Part::default(), None);
        for spec in &self.models {
            let runs = Task::new(spec, &data, &[], &mut Vec::new()).and_then(|mut task| {
                task.share_frame(last.as_ref());
                runs(last.insert(task), fresh.as_ref(), &deals, job)
            });
            let values = runs.map(|mut runs| {
                for run in runs.iter_mut().filter(|_| fresh.is_none()) {
                    truth.iter().for_each(|truth| Arc::make_mut(&mut run.predictions).given = truth.clone());
                }
                report::values(&runs, &self.indices, scoring.average)
            });
            let value = |at: usize| values.as_ref().map_or(f64::NAN, |values| values[at]);
            part.sums.extend((0..self.indices.len()).map(|at| Sums::of(value(at), self.keeps_replicates)));
            part.failures.push(values.err());
        }
        Ok(part)
    }
}

/// A model's predictions of each deal's folds; without any, of the fresh cases or else the training cases.
fn runs(task: &Task, fresh: Option<&Dataset>, deals: &[Arc<Vec<Vec<u32>>>], job: &Job) -> Result<Vec<Run>> {
    if deals.is_empty() {
        let predictions = Model::of(task.clone(), job)?.predict(fresh.unwrap_or(&task.frame.data), job)?.0;
        return Ok(vec![Run { predictions, folds: Arc::default() }]);
    }
    deals
        .iter()
        .map(|folds| {
            Ok(Run { predictions: Arc::new(task.cross_validate(folds, job)?), folds: folds.clone() })
        })
        .collect()
}
