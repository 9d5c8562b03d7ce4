//! Expressions over the columns of a data set.
//!
//! A formula is kept in postfix order, so neither evaluating nor saving it recurses. While it is
//! evaluated, NaN is a missing value and infinity an undefined one, such as log(0). An undefined value
//! is an error only if it reaches the result, which lets `if` guard against it.

mod functions;
mod operand;

use serde::{Deserialize, Serialize};

pub use functions::{FUNCTIONS, check_call};
use operand::Operand;

use super::{Dataset, Values};
use crate::base::{Error, Result, bail};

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
