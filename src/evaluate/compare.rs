//! Several models on the same folds and the same cases, with a paired test against the best.

use std::sync::Arc;

use statrs::distribution::{Binomial, DiscreteCDF};

use super::evaluation::Run;
use super::report::estimates;
use super::{Average, Estimate, Evaluation, Index, On, Plan};
use crate::base::numeric::{argmax, normal_cdf};
use crate::base::text::count;
use crate::base::{Error, Job, Remark, Result, Room, Style, Table, ensure};
use crate::data::folds::by_key;
use crate::data::{Dataset, MISSING};
use crate::model::{FAMILIES, Model, Predictions, Spec, Task};
use crate::simulate::Population;

pub struct Entrant {
    pub name: String,
    pub spec: Spec,
    /// A fit that the user kept. It is judged with the columns that it was fitted to.
    pub fitted: Option<Arc<Model>>,
}

impl From<Spec> for Entrant {
    fn from(spec: Spec) -> Self {
        Self { name: spec.to_string(), spec, fitted: None }
    }
}

pub struct Comparison {
    pub title: String,
    pub indices: Vec<&'static Index>,
    /// Each model's name, and its indices or the reason why it has none.
    pub rows: Vec<(String, Result<Vec<Estimate>>)>,
    /// How many of the rows compete; any other is the true rule, for reference.
    contestants: usize,
    cases: usize,
    p: Vec<f64>,
    pub remarks: Vec<Remark>,
}

/// The models, with default options, that can take the predictors of `data`.
pub fn suitable_models(data: &Arc<Dataset>) -> Result<Vec<Spec>> {
    // A tree takes any predictors, so what stops it stops them all.
    Task::new(&Spec::new("cart")?, data, &[], &mut Vec::new())?;
    let has_intervals = data.predictors().any(|column| column.values.type_name() == "interval");
    let is_candidate =
        |name: &&str| !["bayes", "lsr1", "lsr2"].contains(name) && (*name != "ifda" || has_intervals);
    let specs = FAMILIES.iter().map(|family| family.name).filter(is_candidate).flat_map(Spec::new);
    Ok(specs.filter(|spec| Task::new(spec, data, &[], &mut Vec::new()).is_ok()).collect())
}

impl Comparison {
    pub fn new(
        mut entrants: Vec<Entrant>,
        data: &Arc<Dataset>,
        plan: &Plan,
        indices: Vec<&'static Index>,
        average: Average,
        job: &Job,
    ) -> Result<Self> {
        let contestants = entrants.len();
        let has_truth = entrants.iter().any(|entrant| entrant.spec.family.name == "bayes");
        if !has_truth && Population::of(data).is_some() {
            entrants.push(Spec::new("bayes")?.into());
        }
        let mut evaluations = evaluate(&entrants, data, plan, job)?;
        if evaluations.len() > contestants && evaluations[contestants].is_err() {
            evaluations.pop();
        }
        let done: Vec<&Judged> = evaluations.iter().flatten().collect();
        let Some(first) = done.iter().find(|done| !done.is_external).or(done.first()) else {
            return Err(evaluations
                .into_iter()
                .find_map(Result::err)
                .unwrap_or_else(|| Error::new("no model suits this data")));
        };
        let judged = &first.predictions().data;
        ensure!(done.iter().all(|done| done.predictions().data.rows() == judged.rows()), "the models were judged on different cases"; "name the cases with on=");
        let common: Vec<bool> =
            (0..judged.rows()).map(|row| done.iter().all(|done| done.predictions().is_scored(row))).collect();
        let cases = common.iter().filter(|&&scored| scored).count();
        ensure!(cases > 0, "no case has a label and a prediction from every model"; "leave out missing=drop");
        let (mut rows, mut hits, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
        for (entrant, evaluation) in entrants.iter().zip(&evaluations) {
            let runs: Result<Vec<Run>> = evaluation
                .as_ref()
                .map_err(Error::clone)
                .map(|done| done.runs.iter().map(|run| run.only(&common)).collect());
            let found = runs
                .as_ref()
                .map_err(Error::clone)
                .and_then(|runs| estimates(runs, None, &indices, average, job));
            job.check()?;
            hits.push(runs.ok().map(|runs| {
                (
                    super::report::values(&runs, &[&super::INDICES[0]], average)[0],
                    correct(&runs[0].predictions),
                )
            }));
            rows.push((entrant.name.clone(), found.map(|found| found.values)));
        }
        for remark in
            done.iter().flat_map(|done| &done.remarks).filter(|remark| matches!(remark, Remark::Warning(_)))
        {
            remarks.extend(Some(remark.clone()).filter(|remark| !remarks.contains(remark)));
        }
        let best =
            argmax(hits[..contestants].iter().map(|hits| hits.as_ref().map_or(f64::NAN, |hits| hits.0)));
        let test = |(at, other): (usize, &Option<(f64, Vec<bool>)>)| match (&hits[best], other) {
            (Some(winner), Some(other)) if at != best => paired_test(&winner.1, &other.1, judged),
            _ => f64::NAN,
        };
        let p = holm(hits[..contestants].iter().enumerate().map(test).collect());
        if p.iter().any(|p| !p.is_nan()) {
            let test = if judged.groups().is_some() {
                "a sign-flip test of whole groups"
            } else {
                "an exact McNemar test"
            };
            let repeat = if first.runs.len() > 1 { " in the first repeat" } else { "" };
            let winner = &entrants[best].name;
            remarks.push(Remark::Note(format!(
                "p is from {test}{repeat} against {winner}, the model of best agreement, Holm-corrected. The winner's score is optimistic for having been picked."
            )));
        }
        if done.iter().any(|done| done.is_external) {
            remarks.push(Remark::Note(
                "external is scored as given: dda cannot know whether its results were held out.".into(),
            ));
        }
        if rows.len() > contestants {
            remarks.push(Remark::Note("bayes is the population's true rule, shown for reference.".into()));
        }
        let title = format!("{}; {} predicted {}", data.name, count(cases, "case"), first.scheme);
        Ok(Self { title, indices, rows, contestants, cases, p, remarks })
    }

    /// One index of every model.
    pub fn values(&self, index: usize) -> Vec<f64> {
        self.rows
            .iter()
            .map(|(_, found)| found.as_ref().map_or(f64::NAN, |found| found[index].value))
            .collect()
    }

    pub fn table(&self) -> Table {
        let sizes = self.rows.iter().map(|(_, found)| found.is_ok().then_some(self.cases));
        let mut table = Table::new("compare", self.rows.len())
            .with("model", self.rows.iter().map(|row| &row.0))
            .with("n", sizes);
        for (at, index) in self.indices.iter().enumerate() {
            let values = self.values(at);
            table.marked.extend(index.best_among(&values[..self.contestants]).map(|row| (row, at + 2)));
            table = table.with(index.name, values);
        }
        table = table.with("p", self.p.clone()).styled(Style::PValue, &["p"]);
        if self.rows.iter().any(|(_, found)| found.is_err()) {
            table = table
                .with("why", self.rows.iter().map(|(_, found)| found.as_ref().err().map(Error::to_string)));
        }
        table.titled(&self.title)
    }
}

/// What a comparison needs of an evaluation. The model and its layouts are let go.
struct Judged {
    runs: Vec<Run>,
    remarks: Vec<Remark>,
    scheme: String,
    is_external: bool,
}

impl Judged {
    fn predictions(&self) -> &Predictions {
        &self.runs[0].predictions
    }
}

fn evaluate(
    entrants: &[Entrant],
    data: &Arc<Dataset>,
    plan: &Plan,
    job: &Job,
) -> Result<Vec<Result<Judged>>> {
    // One tool's results must not be another model's predictors.
    let mut shared = Dataset::clone(data);
    shared
        .roles
        .aside
        .extend(entrants.iter().flat_map(|entrant| entrant.spec.result_columns(data)).flatten());

    let (shared, stage) = (Arc::new(shared), job.stage("comparing models", entrants.len()));
    let one = |entrant: &Entrant| {
        let model = match &entrant.fitted {
            Some(model) if matches!(plan.on, On::Data(_)) => model.clone(),
            Some(model) => {
                ensure!(model.data().is_some_and(|own| own.has_the_cases_of(data)), "it was fitted to other cases or labels than the current ones";
                    "fit the models to one loaded data set or its edits, or name the cases to score with on=");
                model.clone()
            }
            None => Arc::new(Model::fit(&entrant.spec, shared.clone(), job)?),
        };
        let evaluation = Evaluation::new(&model, plan, job)?;
        stage.step(1).and(evaluation.require_labels())?;
        let (remarks, scheme) = (evaluation.remarks().into(), evaluation.scheme().into());
        Ok(Judged { runs: evaluation.runs, remarks, scheme, is_external: model.spec.is_external() })
    };
    // Each model's folds may fill the room by themselves, unless the data is small.
    let cells = data.rows() * data.columns.len();
    let evaluations = Room::beside(cells).each(20 * cells, entrants, |entrant| Ok(one(entrant)))?;
    job.check().map(|()| evaluations)
}

impl Run {
    /// The same run with only some cases scored.
    fn only(&self, kept: &[bool]) -> Self {
        let mut predictions = self.predictions.clone();
        for row in (0..kept.len()).filter(|&row| !kept[row] && self.predictions.is_scored(row)) {
            Arc::make_mut(&mut predictions).predicted[row] = MISSING;
        }
        Self { predictions, folds: self.folds.clone() }
    }
}

fn correct(predictions: &Predictions) -> Vec<bool> {
    (0..predictions.given.len())
        .map(|row| predictions.is_scored(row) && predictions.given[row] == predictions.predicted[row])
        .collect()
}

fn paired_test(a: &[bool], b: &[bool], data: &Dataset) -> f64 {
    let differing: Vec<u32> = (0..a.len() as u32).filter(|&row| a[row as usize] != b[row as usize]).collect();
    let gain = |row: &u32| if a[*row as usize] { 1 } else { -1 };
    sign_flips(&match data.groups() {
        Some(groups) => by_key(&differing, &groups.codes)
            .iter()
            .map(|group| group.iter().map(gain).sum())
            .collect::<Vec<_>>(),
        None => differing.iter().map(gain).collect(),
    })
}

/// The two-sided chance that the sum of the differences, each with a random sign, is as far from 0 as
/// it is. With differences of ±1 this is McNemar's exact test.
fn sign_flips(differences: &[i64]) -> f64 {
    let sizes: Vec<usize> =
        differences.iter().map(|d| d.unsigned_abs() as usize).filter(|&size| size > 0).collect();
    let (total, observed) =
        (sizes.iter().sum::<usize>(), differences.iter().sum::<i64>().unsigned_abs() as usize);
    let minority = (total - observed) / 2;
    let tail = if total == sizes.len() {
        Binomial::new(0.5, total as u64).map_or(1.0, |law| law.cdf(minority as u64))
    } else if sizes.len().saturating_mul(minority) > 200_000_000 {
        normal_cdf(-(observed as f64) / sizes.iter().map(|&size| (size as f64).powi(2)).sum::<f64>().sqrt())
    } else {
        let mut chances = vec![0.0; minority + 1];
        chances[0] = 1.0;
        for size in sizes {
            (0..=minority).rev().for_each(|sum| {
                chances[sum] = 0.5 * (chances[sum] + sum.checked_sub(size).map_or(0.0, |rest| chances[rest]))
            });
        }
        chances.iter().sum()
    };
    (2.0 * tail).min(1.0)
}

/// Holm's correction; NaN stands for no test.
fn holm(mut p: Vec<f64>) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p.len()).filter(|&at| !p[at].is_nan()).collect();
    order.sort_by(|&a, &b| p[a].total_cmp(&p[b]));
    let mut floor = 0f64;
    for (rank, &at) in order.iter().enumerate() {
        floor = floor.max((order.len() - rank) as f64 * p[at]).min(1.0);
        p[at] = floor;
    }
    p
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_match_r() {
        // binom.test(2, 12); all 32 sign patterns; p.adjust(c(0.01, 0.04, 0.03), "holm").
        assert!((sign_flips(&[[1; 10].as_slice(), &[-1, -1]].concat()) - 0.038_574_218_75).abs() < 1e-12);
        assert_eq!(sign_flips(&[3, 2, 2, 1, -1, 0]), 6.0 / 32.0);
        assert_eq!(sign_flips(&[]), 1.0);
        assert_eq!(holm(vec![0.01, 0.04, 0.03]), [0.03, 0.06, 0.06]);
    }
}
