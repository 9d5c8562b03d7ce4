//! Column edits, which data remembers and models replay.

use std::collections::{HashSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::formula::Formula;
use super::{Categories, Column, Dataset, Intervals, MISSING, Values};
use crate::base::numeric::{extent, present, quantiles};
use crate::base::{Error, Remark, Result, bail, ensure, limits, text};

/// A step that makes one column from others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Edit {
    Derive {
        column: String,
        formula: Formula,
    },
    Bin {
        column: String,
        cuts: Vec<f64>,
    },
    /// From the lower and upper bound, or if `centred` from the centre and the range.
    Interval {
        column: String,
        from: [String; 2],
        centred: bool,
    },
    /// Marks where readings became intervals: earlier edits cannot be replayed on the result.
    Aggregate {
        trim: f64,
    },
}

impl Edit {
    /// Cuts a column at its quantiles.
    pub fn bin(data: &Dataset, name: &str, bins: usize) -> Result<Self> {
        let column = data.column(name)?;
        let mut values = present(points(column)?);
        let top = extent(values.iter().copied()).1;
        let mut cuts = quantiles(&mut values, &Vec::from_iter((1..bins).map(|at| at as f64 / bins as f64)));
        // A cut at the maximum would leave an empty bin: put it just below the values that tie there.
        let below = extent(values.iter().copied().filter(|&value| value < top)).1;
        cuts.iter_mut().filter(|cut| **cut >= top).for_each(|cut| *cut = below);
        cuts.retain(|cut| cut.is_finite());
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
        Ok(Self::Bin { column: column.name.clone(), cuts })
    }

    fn output(&self) -> Option<&String> {
        match self {
            Self::Derive { column, .. } | Self::Bin { column, .. } | Self::Interval { column, .. } => {
                Some(column)
            }
            Self::Aggregate { .. } => None,
        }
    }

    fn inputs(&self) -> Vec<&String> {
        match self {
            Self::Derive { formula, .. } => formula.columns().collect(),
            Self::Bin { column, .. } => vec![column],
            Self::Interval { from, .. } => from.iter().collect(),
            Self::Aggregate { .. } => Vec::new(),
        }
    }

    fn values(&self, data: &Dataset) -> Result<Values> {
        match self {
            Self::Derive { formula, .. } => formula.values(data),
            Self::Bin { column, cuts } => {
                let code =
                    |x: f64| if x.is_nan() { MISSING } else { cuts.partition_point(|&cut| cut < x) as u32 };
                let codes = points(data.column(column)?)?.into_iter().map(code).collect();
                Ok(Values::Categorical(Categories { codes, levels: Arc::new(bin_names(cuts)) }))
            }
            Self::Interval { column, from, centred } => {
                let (mut lower, mut upper) =
                    (points(data.column(&from[0])?)?, points(data.column(&from[1])?)?);
                if *centred {
                    for (centre, range) in lower.iter_mut().zip(&mut upper) {
                        (*centre, *range) = (*centre - *range / 2.0, *centre + *range / 2.0);
                    }
                }
                Intervals::new(lower, upper).map(Values::Interval).map_err(|row| {
                    let (case, [a, b]) = (data.case_name(row), from);
                    Error::new(format!("row {case}: `{a}` and `{b}` give `{column}` reversed bounds"))
                        .help("correct the row, or `filter` it out")
                })
            }
            Self::Aggregate { .. } => bail!("aggregation cannot be replayed"),
        }
    }
}

fn points(column: &Column) -> Result<Vec<f64>> {
    match &*column.values {
        Values::Categorical(categories) => categories.numbers().map_err(|level| {
            Error::new(format!("`{}` holds categories such as \"{level}\", not numbers", column.name))
                .help("choose a numeric column")
                .about(&column.name)
        }),
        values => Ok((0..values.len()).map(|row| values.point(row)).collect()),
    }
}

/// `1 (≤5.4)`, `2 (5.4–6.3)`, `3 (>6.3)`: numbered so that they sort as text.
fn bin_names(cuts: &[f64]) -> Vec<String> {
    let digits = (cuts.len() + 1).to_string().len();
    let cut = |at: Option<usize>| cuts.get(at?).map(|&cut| text::rounded(cut));
    let span = |at: usize| match (cut(at.checked_sub(1)), cut(Some(at))) {
        (None, Some(high)) => format!("≤{high}"),
        (Some(low), Some(high)) => format!("{low} to {high}"),
        (Some(low), None) => format!(">{low}"),
        (None, None) => "all".into(),
    };
    (0..=cuts.len()).map(|at| format!("{:0digits$} ({})", at + 1, span(at))).collect()
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Derive { column, formula } => write!(f, "derive {column} = {}", formula.source),
            Self::Bin { column, cuts } => {
                write!(
                    f,
                    "bin {column} at=[{}]",
                    text::list(&cuts.iter().map(|&c| text::rounded(c)).collect::<Vec<_>>())
                )
            }
            Self::Interval { column, from: [a, b], centred: true } => {
                write!(f, "interval {column} centre={a} range={b}")
            }
            Self::Interval { column, from: [a, b], .. } => write!(f, "interval {column} lower={a} upper={b}"),
            Self::Aggregate { trim } => write!(f, "aggregate trim={trim}"),
        }
    }
}

impl Dataset {
    /// Applies an edit to this part alone, and remembers it.
    pub(crate) fn edited(mut self, edit: &Edit) -> Result<Self> {
        let mut column = Column::new(edit.output().cloned().unwrap_or_default(), edit.values(&self)?);
        match self.columns.position(&column.name) {
            Some(at) => {
                column.name.clone_from(&self.columns[at].name);
                *self.columns.values_mut(at) = column.values.clone();
            }
            None => {
                limits::CELLS.check((self.columns.len() + 1) as f64 * self.rows() as f64)?;
                self.columns.change(|columns| columns.push(column.clone()));
            }
        }
        if let Edit::Interval { from, .. } = edit {
            let used: Vec<String> =
                from.iter().flat_map(|name| self.column(name)).map(|c| c.name.clone()).collect();
            self =
                self.retain_columns(|name| name == column.name || !used.iter().any(|used| used == name))?;
        }
        self.edits.push(edit.clone().into());
        let name = Some(&column.name);
        if self.roles.class.as_ref() == name {
            (self.true_labels, self.population) = (None, None);
            self = self.with_class(&column.name)?;
        } else if self.roles.group.as_ref() == name {
            self = self.with_group(&column.name)?;
        } else if self.roles.id.as_ref() == name {
            self.categorise(&column.name)?;
        }
        Ok(self)
    }
}

/// A note on each of some edits, or on the first few of many.
pub(crate) fn abridged(notes: impl ExactSizeIterator<Item = String>) -> Vec<Remark> {
    let shown = text::lines_shown(notes.len(), 0);
    let rest = (shown < notes.len())
        .then(|| format!("And so on, for {}.", text::count(notes.len() - shown, "more edit")));
    notes.take(shown).chain(rest).map(Remark::Note).collect()
}

/// Brings `data` to the state of a model's data: applies those of the model's `edits` that `data` lacks
/// and that the columns `needed` depend on.
pub(crate) fn replay(
    edits: &[Arc<Edit>],
    needed: &[&str],
    mut data: Dataset,
    said: &mut Vec<Remark>,
) -> Result<Dataset> {
    let mut own = VecDeque::from_iter(&data.edits);
    let mut lacking = Vec::new();
    for (at, edit) in edits.iter().enumerate() {
        match own.iter().position(|&other| other == edit) {
            Some(same) => drop(own.remove(same)),
            None => lacking.push((at, edit)),
        }
    }
    let mut needed: HashSet<String> = needed.iter().map(|name| name.to_lowercase()).collect();
    let is_needed =
        |edit: &Edit, needed: &HashSet<_>| edit.output().is_some_and(|o| needed.contains(&o.to_lowercase()));
    let is_aggregate = |edit: &Arc<Edit>| matches!(**edit, Edit::Aggregate { .. });
    let (mut plan, aggregated) = (Vec::new(), edits.iter().rposition(is_aggregate));
    for &(at, edit) in lacking.iter().rev() {
        let made_earlier = |name: &String| edits[..at].iter().any(|earlier| earlier.output() == Some(name));
        let has_inputs =
            edit.inputs().into_iter().all(|name| data.columns.position(name).is_some() || made_earlier(name));
        let supplied = !has_inputs && edit.output().is_some_and(|name| data.columns.position(name).is_some());
        if is_needed(edit, &needed) && !supplied {
            ensure!(aggregated < Some(at), "{} lacks the model's edit `{edit}`", data.name;
                "apply it to the new readings before `aggregate`");
            needed.extend(edit.inputs().iter().map(|name| name.to_lowercase()));
            plan.push(edit);
        }
    }
    for edit in
        own.iter().filter(|edit| is_needed(edit, &needed) || (is_aggregate(edit) && aggregated.is_some()))
    {
        said.push(Remark::Warning(format!(
            "{} had `{edit}`, which the model's data did not have.",
            data.name
        )));
    }
    said.extend(abridged(plan.iter().rev().map(|edit| format!("Replayed on {}: {edit}.", data.name))));
    for edit in plan.into_iter().rev() {
        data = data.edited(edit).map_err(|error| error.within(format!("replaying `{edit}`")))?;
    }
    Ok(data)
}
