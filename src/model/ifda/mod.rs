//! Interval Fisher discriminant analysis, under the Mallows distance and Moore's arithmetic.

mod dominant;
mod face;
mod fitted;
mod form;
mod growth;
mod problem;
mod proof;
mod search;
mod slots;
mod tableau;

use std::sync::{Arc, Mutex, PoisonError};

use fitted::{Direction, Ifda};
use nalgebra::{DMatrix, DVector};
use problem::Problem;
use serde::{Deserialize, Serialize};

use super::frame::Coding;
use super::interface::{Family, Fitted, Learner, Sample, Takes, Visit, boxed, refit_folds};
use super::moments::{Moments, Scatters, Summariser};
use super::whitening::Whitening;
use crate::base::numeric::{argmax, log_sum};
use crate::base::{Error, Job, Kind, Opt, Options, Result, ensure};
use crate::data::Intervals;
use crate::data::folds::Parts;

pub const IFDA: Family = Family {
    takes: Takes::Numbers,
    fills: true,
    equal_priors: true,
    own_distances: true,
    ..Family::new::<Ifda>(
        "ifda",
        "Interval Fisher discriminant analysis, with a certified optimum",
        &[
            Opt::new(
                "delta",
                Kind::Number(0.0, 0.25),
                "the weight of ranges: 1/12, 1/24, from `aggregate`, or by inner cross-validation",
            )
            .or(&["uniform", "triangular", "micro", "auto"])
            .default("uniform"),
            Opt::new("dims", Kind::Whole(1, usize::MAX), "how many directions classify")
                .or(&["all", "auto"])
                .default("all"),
            Opt::choice(
                "orthogonal",
                &["centres", "plain"],
                "directions are uncorrelated in the centres, or at right angles",
            ),
            Opt::choice(
                "distance",
                &["full", "projected"],
                "farness from all variables, or from the directions alone",
            ),
        ],
        |options| Ok(Arc::new(Settings::new(options))),
    )
};

/// The most interval variables for which the optimum is proved.
const MOST_CERTIFIED: usize = 14;
/// The values that `delta=auto` tries, in order of preference.
const DELTAS: [f64; 4] = [1.0 / 12.0, 1.0 / 24.0, 0.25, 0.0];
const CODING: Coding = Coding::CentresAndRanges;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Delta {
    Fixed(f64),
    Micro,
    Auto,
}

#[derive(Clone, Serialize, Deserialize)]
struct Settings {
    delta: Delta,
    dims: Option<usize>,
    auto_dims: bool,
    plain: bool,
    projected: bool,
}

impl Settings {
    fn new(options: &Options) -> Self {
        let delta = match options.text("delta") {
            Some("uniform") => Delta::Fixed(1.0 / 12.0),
            Some("triangular") => Delta::Fixed(1.0 / 24.0),
            Some("micro") => Delta::Micro,
            Some("auto") => Delta::Auto,
            _ => Delta::Fixed(options.number("delta")),
        };
        let (plain, projected) = (options.is("orthogonal", "plain"), options.is("distance", "projected"));
        Self {
            delta,
            dims: options.maybe_count("dims"),
            auto_dims: options.is("dims", "auto"),
            plain,
            projected,
        }
    }

    /// The one constructor, for whole samples and for folds. A `quick` fit is not certified.
    fn model(
        &self,
        moments: &Moments,
        sample: &Sample,
        delta: f64,
        dims: Option<usize>,
        quick: bool,
        job: &Job,
    ) -> Result<Ifda> {
        ensure!(moments.freedom() > 0.0, "no class has two cases, so no variance can be estimated"; "add cases, or fit knn");
        let (factor, size) = (moments.between_factor(), moments.means.nrows() / 2);
        // Of the centres or of the ranges. Each may be half as large as the data, so it is not kept.
        let within = |side: usize| {
            let mut within = moments.scatters[0].part(side * size, size).over(moments.freedom());
            within.scale([1.0, delta][side]);
            within
        };
        let mut mallows = within(0);
        mallows.reserve(mallows.root_columns());
        mallows.add(&within(1));
        let (spreads, rank) = (mallows.diagonal().map(f64::sqrt), moments.freedom() as usize);
        let whitening =
            Whitening::of_scatter(mallows)?.within_rank(if delta > 0.0 { 2 * rank } else { rank });
        let kept = &whitening.kept;
        ensure!(!kept.is_empty(), "no predictor varies within the classes"; "fit cart or knn");
        // The search works on variables of unit variance.
        let sd = spreads.select_rows(kept);
        let between = [(0, 1.0), (size, delta.sqrt())].map(|(at, weight)| {
            DMatrix::from_fn(kept.len(), factor.ncols(), |i, class| {
                factor[(at + kept[i], class)] * weight / sd[i]
            })
        });
        let within = [0, 1].map(|side| within(side).standardised(kept, &sd));
        let signed: Vec<usize> = (0..kept.len())
            .filter(|&at| within[1][(at, at)] > 0.0 || between[1].row(at).amax() > 0.0)
            .collect();
        let terms = sample.frame.schema.terms(CODING);
        let metric = if self.plain {
            DMatrix::from_diagonal(&DVector::from_fn(kept.len(), |at, _| {
                (terms[kept[at]].unit / sd[at]).powi(2)
            }))
        } else if kept.len() <= rank
            && Whitening::of(within[0].clone(), 0..kept.len()).kept.len() == kept.len()
        {
            within[0].clone()
        } else {
            &within[0] + &within[1]
        };
        let certified = signed.len() <= MOST_CERTIFIED && !quick;
        let mut problem = Problem::new(between, within, signed);
        let count = (moments.present().count() - 1).clamp(1, kept.len()).min(dims.unwrap_or(usize::MAX));
        let mut directions = Vec::new();
        while directions.len() < count {
            // The many short parallel steps cost less when a thread of the pool starts them.
            let best = rayon::scope(|_| match problem.search(quick || certified, job)? {
                Some(best) if certified => problem.prove(best, job).map(Some),
                found => Ok(found),
            });
            let Some(best) = best? else { break };
            let a = &best.vector
                / ((&metric * &best.vector).dot(&best.vector).sqrt()
                    * best.vector[best.vector.iamax()].signum());
            ensure!(a.iter().all(|weight| weight.is_finite()), "the variables' units are too extreme for orthogonal=plain"; "rescale them with `derive`");
            let (between, within) = problem.parts(&a);
            let mut weights = vec![0.0; size];
            kept.iter().enumerate().for_each(|(at, &variable)| weights[variable] = a[at] / sd[at]);
            directions.push(Direction { ratio: best.ratio, between, within: within[0] + within[1], weights });
            let sizes = metric.abs() * a.abs();
            problem.constraints.push(
                (&metric * a)
                    .zip_map(&sizes, |entry, size| if entry.abs() > 1e-11 * size { entry } else { 0.0 }),
            );
        }
        let (origin, means, counts) =
            (moments.grand_mean().as_slice().into(), moments.centred_means(), moments.counts.clone());
        let sd = spreads.as_slice().into();
        Ok(Ifda {
            settings: self.clone(),
            delta,
            certified,
            directions,
            whitening,
            origin,
            means,
            counts,
            sd,
        })
    }

    /// The delta and the number of directions with the fewest inner errors, each class counting
    /// equally; then the least Brier score.
    fn choose(&self, deltas: &[f64], sample: &Sample, job: &Job) -> Result<(f64, Option<usize>)> {
        let most = (sample.classes.len() - 1).min(sample.frame.columns.len());
        let dims: Vec<Option<usize>> =
            if self.auto_dims { (1..=most).map(Some).collect() } else { vec![self.dims] };
        let candidates: Vec<(f64, Option<usize>)> =
            deltas.iter().flat_map(|&delta| dims.iter().map(move |&dims| (delta, dims))).collect();
        let folds = (candidates.len() > 1).then(|| sample.inner_folds(5, job)).flatten();
        let Some(folds) = folds else { return Ok((deltas[0], self.dims)) };
        let (sizes, losses) = (sample.class_sizes(), Mutex::new(vec![Vec::new(); folds.len()]));
        let loss = |model: &Ifda, rows: &[u32]| -> Result<f64> {
            let scores = model.scores(sample.frame, rows, job)?;
            let of_case = |(&row, scores): (&u32, &[f64])| {
                let (class, total) = (sample.label(row), log_sum(scores.iter().copied()));
                let brier: f64 = scores
                    .iter()
                    .enumerate()
                    .map(|(k, score)| ((score - total).exp() - f64::from(k == class)).powi(2))
                    .sum();
                (f64::from(argmax(scores.iter().copied()) != class) + 1e-6 * brier.min(2.0)) / sizes[class]
            };
            Ok(rows.iter().zip(scores.chunks(sizes.len())).map(of_case).sum())
        };
        let parts = Parts { folds: &folds, chosen: &Vec::from_iter(0..folds.len()) };
        Summariser::new(sample, CODING, Scatters::Pooled, job)?.without_each(parts, &|fold, moments| {
            let mut found = Vec::new();
            for &delta in deltas {
                // A delta that cannot be fitted, such as 0 with constant centres, is never chosen.
                let model = self.model(&moments, sample, delta, self.dims, true, job).ok();
                for dims in &dims {
                    found.push(
                        model
                            .as_ref()
                            .map_or(Ok(f64::INFINITY), |model| loss(&model.truncated(*dims), &folds[fold]))?,
                    );
                }
            }
            losses.lock().unwrap_or_else(PoisonError::into_inner)[fold] = found;
            job.check()
        })?;
        let losses = losses.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(candidates
            [argmax((0..candidates.len()).map(|at| -losses.iter().map(|fold| fold[at]).sum::<f64>()))])
    }
}

impl Learner for Settings {
    /// The scatter of centres and ranges, that of their sum, and a whitening.
    fn workspace(&self, sample: &Sample) -> usize {
        let terms = 2 * sample.frame.columns.len();
        3 * terms * terms.min(sample.rows.len()) + sample.cells()
    }

    fn fit(&self, sample: &Sample, job: &Job) -> Result<Box<dyn Fitted>> {
        let deltas = match self.delta {
            Delta::Fixed(delta) => vec![delta],
            Delta::Auto => DELTAS.into(),
            Delta::Micro => vec![Intervals::latent_delta(sample.frame.columns.iter().map(|column| &**column), sample.rows).ok_or_else(|| {
                let error = Error::new("delta=micro needs intervals that `aggregate` made and that were not edited since");
                error.help("give delta=uniform, auto or a number").about("delta")
            })?],
        };
        let (delta, dims) = self.choose(&deltas, sample, job)?;
        let moments = Summariser::new(sample, CODING, Scatters::Pooled, job)?.of(sample.rows)?;
        Ok(Box::new(self.model(&moments, sample, delta, dims, false, job)?))
    }

    fn fit_folds(&self, sample: &Sample, parts: Parts, job: &Job, visit: &Visit) -> Result<()> {
        // Roots are no quicker to merge than to make.
        let by_roots = Scatters::Pooled.are_roots(2 * sample.frame.columns.len(), sample);
        let (Delta::Fixed(delta), false) = (self.delta, self.auto_dims || by_roots) else {
            return refit_folds(self, sample, parts, job, visit);
        };
        Summariser::new(sample, CODING, Scatters::Pooled, job)?.without_each(parts, &|fold, moments| {
            visit(fold, self.model(&moments, sample, delta, self.dims, false, job).map(boxed))
        })
    }
}
