//! The cases whose label or values deserve a second look.

use std::sync::Arc;

use super::{ClassMap, require_pac};
use crate::base::text::{count, grouped};
use crate::base::{Job, Remark, Result, Table, Value};
use crate::data::Values;
use crate::evaluate::{Evaluation, Plan};
use crate::model::{Model, TIE};

// Shares of counts often fall on these limits exactly, and rounding must not decide their side.
/// From this PAC in the first pass, a case is left out of the training parts of the second.
const DOUBTED: f64 = 0.9 - TIE;
/// Above this PAC a label is called switched.
const SWITCHED: f64 = 0.95 + TIE;

/// Why a case is a suspect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It fits another class much better than its own.
    Switch,
    /// It is far from every class.
    Outlier,
    /// It is far from its own class.
    Atypical,
}

impl Verdict {
    const ALL: [Self; 3] = [Self::Switch, Self::Outlier, Self::Atypical];

    /// `switch`, `outlier` or `atypical`.
    pub fn name(self) -> &'static str {
        ["switch", "outlier", "atypical"][self as usize]
    }

    fn of(map: &ClassMap, row: usize) -> Option<Self> {
        if map.is_outlier(row) == Some(true) {
            Some(Self::Outlier)
        } else if map.predictions().pac(row).is_some_and(|pac| pac > SWITCHED) {
            Some(Self::Switch)
        } else {
            map.farness(row).filter(|&farness| farness > map.cutoff).map(|_| Self::Atypical)
        }
    }
}

/// Cases that may be mislabelled or atypical.
pub struct Suspects {
    map: Arc<ClassMap>,
    /// Each suspect's row and verdict, worst first.
    pub cases: Vec<(usize, Verdict)>,
    /// How they were found, and how to read them.
    pub remarks: Vec<Remark>,
}

/// The training rows that the first pass doubts, short of leaving a class with fewer than two cases.
fn doubted(first: &Evaluation) -> Vec<u32> {
    let predictions = first.predictions();
    let (mut rows, mut trusted) = (Vec::new(), vec![0; predictions.classes.len()]);
    for row in 0..predictions.given.len() {
        match predictions.pac(row) {
            Some(DOUBTED..) => rows.push(row as u32),
            Some(_) => trusted[predictions.given[row] as usize] += 1,
            None => {}
        }
    }
    rows.retain(|&row| trusted[predictions.given[row as usize] as usize] > 1);
    rows
}

impl Suspects {
    /// Finds suspects under `prior`, which is `equal` unless most of a small class may be mislabelled.
    /// Wrong labels distort the model that should expose them, so a second pass trains without the
    /// cases that the first doubts.
    pub fn new(model: &Model, plan: &Plan, prior: impl Into<Value>, cutoff: f64, job: &Job) -> Result<Self> {
        let mut evaluation = Evaluation::new(&Arc::new(model.with_prior(prior.into())?), plan, job)?;
        require_pac(&evaluation)?;
        let refits = evaluation.is_on_own_data() && !model.spec.is_external();
        let (left_out, mut remarks) = (if refits { doubted(&evaluation) } else { Vec::new() }, Vec::new());
        if !left_out.is_empty() {
            let second = Model::of(evaluation.model.task()?.without(&left_out), job)
                .and_then(|model| Evaluation::new(&Arc::new(model), plan, job));
            job.check()?;
            let cases = count(left_out.len(), "doubted case");
            remarks.push(Remark::Note(match second {
                Ok(second) => {
                    evaluation = second;
                    format!("PAC and farness are from a second pass that did not train on the {cases}.")
                }
                Err(error) => format!(
                    "PAC is from one pass, since the model cannot be fitted without the {cases}: {}.",
                    error.message()
                ),
            }));
        }
        let mut map = ClassMap::new(&Arc::new(evaluation), job)?;
        map.cutoff = cutoff;
        let predictions = map.predictions();
        let mut cases: Vec<(usize, Verdict)> =
            (0..predictions.given.len()).filter_map(|row| Some((row, Verdict::of(&map, row)?))).collect();
        let severity = |&(row, verdict): &(usize, Verdict)| match verdict {
            Verdict::Switch => {
                (predictions.pac(row), predictions.alternative(row).map(|alternative| alternative.1))
            }
            Verdict::Outlier => (map.overall(row), predictions.pac(row)),
            Verdict::Atypical => (map.farness(row), predictions.pac(row)),
        };
        cases.sort_by(|a, b| {
            a.1.cmp(&b.1).then(severity(b).partial_cmp(&severity(a)).unwrap_or(std::cmp::Ordering::Equal))
        });
        if map.evaluation.require_labels().is_err() {
            remarks
                .push(Remark::Warning("These cases have no labels, so only outliers could be found.".into()));
        }
        remarks.extend(map.remarks().iter().cloned());
        remarks.push(Remark::Note(
            "These are leads to check, not findings. `explain CASE` shows why a case stands out.".into(),
        ));
        Ok(Self { map: Arc::new(map), cases, remarks })
    }

    /// A row for each suspect: switches, then outliers, then atypical cases, the worst of each first.
    pub fn table(&self) -> Table {
        let suggested = |map: &ClassMap, row: usize| match map.predictions().pac(row) {
            Some(pac) if pac > 0.5 + TIE => map.predictions().alternative_name(row).cloned(),
            _ => map.predictions().label(row).cloned(),
        };
        let table = self
            .map
            .predictions()
            .case_table("suspects")
            .of(&self.map, "suggested", suggested)
            .of(&self.map, "pac", |map, row| map.predictions().pac(row))
            .of(&self.map, "farness", ClassMap::farness)
            .of(&self.map, "verdict", |map, row| Verdict::of(map, row).map(Verdict::name));
        // Values that were filled in can make a case look odd, so the reader must see where that may be.
        let predictors = Arc::new(self.map.evaluation.predictors());
        let missing = |predictors: &Vec<Arc<Values>>, row: usize| {
            predictors.iter().filter(|values| values.is_missing(row)).count()
        };
        let has_gaps = self.cases.iter().any(|case| missing(&predictors, case.0) > 0);
        (if has_gaps { table.of(&predictors, "missing", missing) } else { table })
            .select(Some(Arc::new(self.cases.iter().map(|case| case.0 as u32).collect())))
            .titled(format!("{}: {}", count(self.cases.len(), "suspect"), self.map.evaluation.description()))
    }

    /// How many cases of each class got each verdict.
    pub fn counts(&self) -> Table {
        let predictions = self.map.predictions();
        let mut counts = vec![[0usize; 4]; predictions.classes.len()];
        let all = (0..predictions.given.len()).map(|row| (row, 3));
        for (row, column) in all.chain(self.cases.iter().map(|&(row, verdict)| (row, verdict as usize))) {
            counts
                .get_mut(predictions.given[row] as usize)
                .into_iter()
                .for_each(|counts| counts[column] += 1);
        }
        let table = Table::new("verdicts", counts.len())
            .with("class", predictions.classes())
            .with("cases", counts.iter().map(|counts| counts[3]));
        let with = |table: Table, verdict: Verdict| {
            table.with(verdict.name(), counts.iter().map(|counts| counts[verdict as usize]))
        };
        Verdict::ALL.into_iter().fold(table, with).titled("Suspects by given class")
    }

    /// After `corrupt`, the precision and recall of the verdict `switch`.
    pub fn recovery(&self) -> Option<Table> {
        let switched = self.map.predictions().data.switched()?;
        let called: Vec<usize> =
            self.cases.iter().filter(|case| case.1 == Verdict::Switch).map(|case| case.0).collect();
        let (truly, found) =
            (switched.iter().filter(|&&is| is).count(), called.iter().filter(|&&row| switched[row]).count());
        let share = |part: usize, whole: usize| part as f64 / whole as f64;
        let row = crate::base::row![
            truly,
            called.len(),
            found,
            share(found, called.len()),
            share(found, truly),
            share(2 * found, truly + called.len())
        ];
        let table = Table::from_rows(
            "recovery",
            &["switched", "called", "found", "precision", "recall", "f1"],
            vec![row],
        );
        Some(
            table
                .titled(format!(
                    "The verdict `switch` against the {} that `corrupt` switched",
                    grouped(truly)
                ))
                .spelling_undefined(),
        )
    }
}
