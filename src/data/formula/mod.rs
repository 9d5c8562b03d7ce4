//! Expressions over the columns of a data set.
//!
//! A formula is kept in postfix order, so neither evaluating nor saving it recurses. While it is
//! evaluated, NaN is a missing value and infinity an undefined one, such as log(0). An undefined value
//! is an error only if it reaches the result, which lets `if` guard against it.

mod comparison;
mod functions;
mod operand;

use serde::{Deserialize, Serialize};

pub use functions::{FUNCTIONS, check_call};
use operand::Operand;

use super::{Dataset, Values};
use crate::base::{Error, Remark, Result, bail, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Number(f64),
    Text(String),
    Truth(bool),
    Column(String),
    /// A function or an operator, and the number of its arguments.
    Call(String, usize),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Formula {
    /// The expression as it was typed.
    pub source: String,
    pub steps: Vec<Step>,
}

/// Formulas are equal if they compute the same, however they were spaced or capitalised.
impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        let same = |pair: (&Step, &Step)| match pair {
            (Step::Column(a), Step::Column(b)) => a.to_lowercase() == b.to_lowercase(),
            (a, b) => a == b,
        };
        self.steps.len() == other.steps.len() && self.steps.iter().zip(&other.steps).all(same)
    }
}

impl Formula {
    pub fn columns(&self) -> impl Iterator<Item = &String> {
        self.steps.iter().filter_map(|step| if let Step::Column(name) = step { Some(name) } else { None })
    }

    /// A warning for each text that a column is tested to equal, but never holds.
    pub fn unheld_texts(&self, data: &Dataset) -> Vec<Remark> {
        let of_test = |(at, step): (usize, &Step)| {
            let Step::Call(operator, count) = step else { return None };
            let operands = self
                .steps
                .get(at.checked_sub(*count)?..at)
                .filter(|_| ["==", "!=", "in"].contains(&operator.as_str()))?;
            let (Step::Column(name), others) = operands.split_first()? else { return None };
            let levels =
                data.column(name).ok()?.values.categories().filter(|held| held.numbers().is_err())?.levels();
            let held = foldhash::HashSet::from_iter(levels);
            let unheld = others.iter().find_map(|other| {
                if let Step::Text(text) = other
                    && !held.contains(text)
                {
                    Some(text)
                } else {
                    None
                }
            })?;
            let near = text::nearest(unheld, levels).map(|near| format!(" Did you mean \"{near}\"?"));
            Some(Remark::Warning(format!(
                "No case has \"{unheld}\" in `{name}`.{}",
                near.unwrap_or_default()
            )))
        };
        self.steps.iter().enumerate().filter_map(of_test).collect()
    }

    fn evaluate(&self, data: &Dataset) -> Result<Operand> {
        let mut stack: Vec<Operand> = Vec::new();
        for step in &self.steps {
            let next = match step {
                Step::Number(number) => Operand::Numbers(vec![*number]),
                Step::Truth(truth) => Operand::Truths(vec![f64::from(*truth)]),
                Step::Text(text) => Operand::text(text),
                Step::Column(name) => Operand::from(&*column(data, name)?.values),
                Step::Call(name, count) => {
                    let arguments = stack.split_off(stack.len().saturating_sub(*count));
                    functions::call(name, arguments).map_err(|error| error.about(name))?
                }
            };
            stack.push(next);
        }
        let Some(result) = stack.pop() else { bail!("the expression is empty") };
        match result.first_undefined() {
            None => Ok(result),
            Some(row) => Err(self.undefined_at(data, row)),
        }
    }

    fn undefined_at(&self, data: &Dataset, row: usize) -> Error {
        let value = |name: &String| Some(format!(", {name} = {}", data.column(name).ok()?.values.cell(row)));
        let mut values: Vec<String> = self.columns().filter_map(value).take(6).collect();
        values.dedup();
        Error::new(format!(
            "`{}` has no finite value for case {}{}",
            self.source,
            data.case_name(row),
            values.concat()
        ))
        .help("guard it, as in if(x > 0, log(x), NA), or `filter` such cases out")
    }

    /// The formula's value for every case.
    pub fn values(&self, data: &Dataset) -> Result<Values> {
        Ok(self.evaluate(data)?.into_values(data.rows()))
    }

    /// Whether the formula holds of each case; `None` where a missing value leaves it open.
    pub fn truths(&self, data: &Dataset) -> Result<Vec<Option<bool>>> {
        let truths = self.evaluate(data)?.truths()?;
        Ok((0..data.rows())
            .map(|row| operand::at(&truths, row))
            .map(|t| (!t.is_nan()).then_some(t == 1.0))
            .collect())
    }
}

/// A column, or an error that knows a level written without its quotes.
fn column<'a>(data: &'a Dataset, name: &str) -> Result<&'a super::Column> {
    data.column(name).map_err(|error| {
        let mut levels = data.columns.iter().filter_map(|c| c.values.categories()).flat_map(|c| c.levels());
        if levels.any(|level| level == name) {
            error.help(format!("text needs quotes: \"{name}\""))
        } else {
            error
        }
    })
}
