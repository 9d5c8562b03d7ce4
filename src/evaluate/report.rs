//! An evaluation's indices and class rates, with their intervals, as tables.

use super::evaluation::Run;
use super::index::Formula;
use super::interval::{MOST_UNITS, Resampler, reach_of};
use super::probabilities::Probabilities;
use super::{Average, Confusion, Evaluation, Index};
use crate::base::numeric::present;
use crate::base::text::{count, list};
use crate::base::{Cell, Error, Job, Remark, Result, Table, row};
use crate::data::folds::by_key;
use crate::model::Predictions;

/// The value of an index with its 95% interval. All three are NaN where it is undefined.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimate {
    /// The index's name.
    pub index: &'static str,
    /// The value.
    pub value: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end of the interval.
    pub high: f64,
}

/// Indices, and what the user should know about them.
#[derive(Debug, Clone)]
pub struct Estimates {
    /// One for each index asked for.
    pub values: Vec<Estimate>,
    /// Why values are undefined, and which classes are never predicted.
    pub remarks: Vec<Remark>,
    title: String,
}

impl Estimates {
    /// A row for each index: `index`, `value`, `low`, `high`.
    pub fn table(&self) -> Table {
        let rows = self.values.iter().map(|e| row![e.index, e.value, e.low, e.high]).collect();
        Table::from_rows("eval", &["index", "value", "low", "high"], rows)
            .titled(&self.title)
            .spelling_undefined()
    }
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = present(values);
    values.iter().sum::<f64>() / values.len() as f64
}

fn column_means(rows: &[Vec<f64>], width: usize) -> Vec<f64> {
    (0..width).map(|at| mean(rows.iter().map(|row| row[at]))).collect()
}

/// Each index of the predictions for `rows`, or for all.
fn values_of(predictions: &Predictions, rows: Option<&[u32]>, indices: &[&Index]) -> Vec<f64> {
    let wanted = indices.iter().any(|index| index.needs_probabilities());
    let probabilities = wanted.then(|| Probabilities::of(predictions, rows)).flatten();
    let counts = Confusion::of(predictions, rows);
    indices.iter().map(|index| index.value(&counts, probabilities.as_ref())).collect()
}

/// Each index, averaged over the runs and, if asked, over their folds. Undefined parts are left out.
pub(super) fn values(runs: &[Run], indices: &[&Index], average: Average) -> Vec<f64> {
    let of_run = |Run { predictions, folds }: &Run| match average {
        Average::Folds if !folds.is_empty() => {
            let of_folds: Vec<_> =
                folds.iter().map(|fold| values_of(predictions, Some(fold), indices)).collect();
            column_means(&of_folds, indices.len())
        }
        _ => values_of(predictions, None, indices),
    };
    column_means(&runs.iter().map(of_run).collect::<Vec<_>>(), indices.len())
}

fn mean_table(runs: &[Run], rows: Option<&[u32]>) -> Confusion {
    Confusion::mean(&runs.iter().map(|run| Confusion::of(&run.predictions, rows)).collect::<Vec<_>>())
}

fn resampler<'a>(runs: &[Run], table: &'a Confusion) -> Resampler<'a> {
    let groups = runs.first().and_then(|run| {
        let (predictions, codes) = (&run.predictions, &run.predictions.data.groups()?.codes);
        let scored: Vec<u32> =
            (0..codes.len() as u32).filter(|&row| predictions.is_scored(row as usize)).collect();
        let groups = by_key(&scored, codes);
        // Neighbours in the file may be alike, so a unit takes groups from all over it.
        let unit = |first: usize| {
            groups.iter().skip(first).step_by(MOST_UNITS).flatten().copied().collect::<Vec<_>>()
        };
        let units = (0..groups.len().min(MOST_UNITS)).map(|first| mean_table(runs, Some(&unit(first))));
        Some((units.collect(), groups.len()))
    });
    Resampler { table, groups }
}

fn bounds(value: f64, [below, above]: [f64; 2], (least, most): (f64, f64)) -> (f64, f64) {
    if value.is_nan() { (value, value) } else { ((value - below).max(least), (value + above).min(most)) }
}

/// The indices of `runs` with their intervals; without runs, those of `table` alone.
pub(super) fn estimates(
    runs: &[Run],
    table: Option<&Confusion>,
    indices: &[&'static Index],
    average: Average,
    job: &Job,
) -> Result<Estimates> {
    let table = &table.cloned().unwrap_or_else(|| mean_table(runs, None));
    let of_table =
        |table: &Confusion| indices.iter().map(|index| index.value(table, None)).collect::<Vec<_>>();
    let wanted = indices.iter().any(|index| index.needs_probabilities());
    let is_plain = runs.len() <= 1 && average == Average::Pooled && !wanted;
    let values = if is_plain || runs.is_empty() { of_table(table) } else { values(runs, indices, average) };
    let is_biased = |at: usize| matches!(indices[at].formula, Formula::Association(_));
    let reaches = resampler(runs, table).reach(of_table, is_biased, job)?;
    let first = runs.first().map(|run| &run.predictions).filter(|_| wanted);
    let probabilities = first.and_then(|predictions| Probabilities::of(predictions, None));
    let mut found = Estimates {
        values: Vec::new(),
        remarks: never_predicted(table).into_iter().collect(),
        title: String::new(),
    };
    let mut undefined = indexmap::IndexMap::<&str, Vec<&str>>::new();
    for ((index, value), mut reach) in indices.iter().zip(values).zip(reaches) {
        if let (Formula::Probabilities(formula), Some(p)) = (index.formula, &probabilities) {
            let groups = first.and_then(|predictions| predictions.data.groups());
            reach = reach_of(
                &formula(p),
                groups.map(|groups| p.rows.iter().map(|&row| groups.codes[row as usize]).collect()),
            );
        }
        let (low, high) = bounds(value, reach, index.range);
        found.values.push(Estimate { index: index.name, value, low, high });
        if value.is_nan() {
            let lacking = index.needs_probabilities() && probabilities.is_none();
            let reason =
                if lacking { "there are only labels, and no probabilities" } else { index.undefined };
            undefined.entry(reason).or_default().push(index.name);
        }
    }
    let within = if average == Average::Folds { " within each fold" } else { "" };
    found.remarks.extend(
        undefined.iter().map(|(reason, names)| {
            Remark::Note(format!("Undefined: {}, since{within} {reason}.", list(names)))
        }),
    );
    Ok(found)
}

fn never_predicted(table: &Confusion) -> Option<Remark> {
    let never: Vec<&String> = table
        .occurring()
        .filter(|&class| table.predicted[class] == 0.0)
        .map(|class| &table.classes[class])
        .collect();
    (!never.is_empty()).then(|| {
        Remark::Warning(format!("Never predicted: {} ({}).", count(never.len(), "class"), list(&never)))
    })
}

impl Confusion {
    /// The named indices of this table, or the default ones.
    pub fn estimates(&self, names: &[&str], job: &Job) -> Result<Estimates> {
        let title = format!("{} in a typed table; 95% intervals", count(self.total as usize, "case"));
        Ok(Estimates { title, ..estimates(&[], Some(self), &Index::choose(names)?, Average::Pooled, job)? })
    }

    /// Given by predicted, with totals. After repeats, the counts are means.
    pub fn table(&self) -> Table {
        let (classes, whole) = (self.classes.len(), self.cells.iter().all(|cell| cell.1.fract() == 0.0));
        let cell = move |count: f64| if whole { Cell::Count(count as i64) } else { Cell::from(count) };
        let this = std::sync::Arc::new(self.clone());
        let mut table = Table::new("confusion", classes + 1)
            .with("given", self.classes.iter().map(String::as_str).chain(["total"]));
        for (column, name) in self.column_names().iter().enumerate() {
            let this = this.clone();
            table = table.lazy(name, move |row| {
                cell(if row < classes { this.count(row, column) } else { this.predicted[column] })
            });
        }
        table.marked.extend((0..classes).map(|class| (class, class + 1)));
        table.with("total", self.given[..classes].iter().copied().chain([self.total]).map(cell))
    }
}

impl Evaluation {
    /// A warning, if a mean of the folds had to leave some of them out.
    fn undefined_folds(&self, found: &[Estimate], average: Average) -> Option<Remark> {
        let defined = found.iter().filter(|found| average == Average::Folds && !found.value.is_nan());
        let indices: Vec<&Index> = defined.flat_map(|found| Index::find(found.index)).collect();
        let of_run = |run: &'_ Run| {
            run.folds.iter().map(|fold| values_of(&run.predictions, Some(fold), &indices)).collect::<Vec<_>>()
        };
        let folds: Vec<Vec<f64>> =
            self.runs.iter().filter(|_| !indices.is_empty()).flat_map(of_run).collect();
        let counts = indices
            .iter()
            .enumerate()
            .map(|(at, index)| (index.name, folds.iter().filter(|fold| fold[at].is_nan()).count()));
        let parts: Vec<String> =
            counts.filter(|part| part.1 > 0).map(|(name, left)| format!("{name} in {left}")).collect();
        let text = format!(
            "Of the {} folds, the means leave out those in which an index is undefined: {}. average=pooled uses every case.",
            folds.len(),
            list(&parts)
        );
        (!parts.is_empty()).then_some(Remark::Warning(text))
    }

    /// The named indices, or the default ones, with intervals.
    pub fn estimates(&self, names: &[&str], average: Average, job: &Job) -> Result<Estimates> {
        self.require_labels()?;
        if average == Average::Folds && self.runs[0].folds.len() >= self.predictions().data.rows() {
            return Err(Error::new("a fold of one case has no indices to average")
                .help("use average=pooled")
                .about("average"));
        }
        let mut found = estimates(&self.runs, None, &Index::choose(names)?, average, job)?;
        let averaged =
            if average == Average::Folds && self.is_cross_validated() { ", mean of the folds" } else { "" };
        found.title = format!("{}{averaged}", self.description());
        let closing = Remark::Note(
            "low and high bound a 95% interval; it leaves out the variation due to the training sample."
                .into(),
        );
        found.remarks.extend(self.undefined_folds(&found.values, average));
        found.remarks = [self.remarks(), &found.remarks, &[closing]].concat();
        Ok(found)
    }

    /// The table of given by predicted classes; the mean over any repeats.
    pub fn confusion(&self) -> Result<Confusion> {
        self.require_labels().map(|()| mean_table(&self.runs, None))
    }

    /// For each class: its count, and its recall, precision, specificity and F1 with intervals.
    pub fn class_rates(&self, job: &Job) -> Result<Table> {
        const RATES: [&str; 4] = ["recall", "precision", "specificity", "f1"];
        let table = self.confusion()?;
        let classes = table.classes.len();
        let rates = |table: &Confusion| (0..classes).flat_map(|class| table.rates(class)).collect::<Vec<_>>();
        let (values, reaches) = (rates(&table), resampler(&self.runs, &table).reach(rates, |_| false, job)?);
        let sizes = table.given.iter().map(|size| size.round() as usize);
        let mut report =
            Table::new("classes", classes).with("class", table.classes.iter()).with("count", sizes);
        for (rate, name) in RATES.iter().enumerate() {
            let of_class = |class: usize| {
                let (value, [below, above]) = (values[4 * class + rate], reaches[4 * class + rate]);
                // The pseudo-cases are shared by all classes, so a rate also needs its own Wilson interval.
                let (given, predicted) = (table.given[class], table.predicted[class]);
                let [low, high] =
                    wilson(value, [given, predicted, table.total - given, given + predicted][rate]);
                (value, bounds(value, [below.max(value - low), above.max(high - value)], (0.0, 1.0)))
            };
            let found: Vec<(f64, (f64, f64))> = (0..classes).map(of_class).collect();
            report = report
                .with(name, found.iter().map(|rate| rate.0))
                .with(&format!("{name}_low"), found.iter().map(|rate| rate.1.0))
                .with(&format!("{name}_high"), found.iter().map(|rate| rate.1.1));
        }
        Ok(report.titled("Each class against the rest, with 95% intervals"))
    }
}

fn wilson(share: f64, cases: f64) -> [f64; 2] {
    const Z: f64 = 1.959_964;
    let (centre, half) = (
        share + Z * Z / (2.0 * cases),
        Z * (share * (1.0 - share) / cases + (Z / (2.0 * cases)).powi(2)).sqrt(),
    );
    [centre - half, centre + half].map(|end| end / (1.0 + Z * Z / cases))
}
