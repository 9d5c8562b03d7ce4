//! The variables that a model was fitted to, and how other data is matched to them.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Frame, columns_at_once};
use crate::base::numeric::safe_unit;
use crate::base::text::{count, list};
use crate::base::{Error, Remark, Result, bail, limits};
use crate::data::{Categories, Column, Dataset, MISSING, Values};
use crate::model::interface::{Family, Takes};

/// The most distinct whole numbers that the categorical models take as categories.
const MOST_NUMERIC_LEVELS: usize = 12;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    /// `unit` is a power of two that keeps squares of extreme values finite.
    Numeric {
        unit: f64,
    },
    /// `least_range` stands for a range of zero where its logarithm is needed.
    Interval {
        unit: f64,
        least_range: f64,
    },
    Categorical {
        levels: Arc<Vec<String>>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub measure: Measure,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Schema {
    pub variables: Vec<Variable>,
}

type Known = foldhash::HashSet<Arc<Vec<String>>>;

impl Variable {
    pub fn levels(&self) -> Option<&[String]> {
        if let Measure::Categorical { levels } = &self.measure { Some(levels) } else { None }
    }

    /// The variable that a column is to a model, its values in that form, and how many are missing.
    /// Equal levels that are made from numbers are held once, in `known`.
    fn of(
        data: &Dataset,
        column: &Column,
        family: &Family,
        known: &mut Known,
    ) -> Result<(Self, Arc<Values>, usize)> {
        let (name, model) = (&column.name, family.name);
        let mut values = column.values.clone();
        if family.takes == Takes::Categories && values.categories().is_none() {
            let few = if let Values::Numeric(numbers) = &*values { few_whole_numbers(numbers) } else { None };
            let Some(mut categories) = few else {
                bail!("`{name}` holds measurements, and {model} needs categories";
                    "cut all such columns into categories with `bin`, or fit lda, qda, cart or knn");
            };
            known.insert(categories.levels.clone());
            categories.levels = known.get(&categories.levels).cloned().unwrap_or(categories.levels);
            values = Arc::new(Values::Categorical(categories));
        }
        let census = data.censuses.of(&column.values);
        let unit = safe_unit(census.largest);
        let measure = match &*values {
            Values::Categorical(_) if family.takes == Takes::Numbers => {
                bail!("`{name}` holds categories, and {model} needs intervals or numbers"; "`drop` it, or choose with vars=[..]")
            }
            Values::Categorical(Categories { levels, .. }) => {
                limits::LEVELS
                    .check(levels.len() as f64)
                    .map_err(|error| error.within(format!("`{name}`")).help("`drop` it"))?;
                Measure::Categorical { levels: levels.clone() }
            }
            Values::Numeric(_) => Measure::Numeric { unit },
            Values::Interval(intervals) => {
                let ranges = intervals
                    .lower
                    .iter()
                    .zip(&intervals.upper)
                    .map(|(lower, upper)| upper * unit - lower * unit);
                Measure::Interval {
                    unit,
                    least_range: ranges.filter(|&r| r > 0.0).reduce(f64::min).map_or(1.0, |r| r / 2.0),
                }
            }
        };
        Ok((Self { name: name.clone(), measure }, values, census.missing))
    }

    /// Another data set's column as this variable.
    fn matched(&self, column: &Column, said: &mut Vec<Remark>) -> Result<Arc<Values>> {
        let name = &self.name;
        let Measure::Categorical { levels } = &self.measure else {
            return match (&*column.values, &self.measure) {
                (Values::Categorical(text), _) => match text.numbers() {
                    Ok(numbers) => Ok(Arc::new(Values::Numeric(numbers))),
                    Err(level) => {
                        bail!("`{name}` holds text such as \"{level}\", but the model has it as numbers"; "correct the column")
                    }
                },
                (Values::Interval(_), Measure::Numeric { .. }) => {
                    bail!("`{name}` holds intervals, but the model has it as numbers"; "derive {name} = centre({name})")
                }
                _ => Ok(column.values.clone()),
            };
        };
        let column = column.as_categorical()?;
        let Some(own) = column.values.categories().filter(|own| own.levels != *levels) else {
            return Ok(column.values);
        };
        let (positions, counts) = (own.positions_in(levels), own.counts());
        let unseen: Vec<usize> =
            (0..counts.len()).filter(|&level| positions[level] == MISSING && counts[level] > 0).collect();
        if !unseen.is_empty() {
            let cells = count(unseen.iter().map(|&level| counts[level]).sum(), "cell");
            let unseen: Vec<&String> = unseen.iter().map(|&level| &own.levels[level]).collect();
            said.push(Remark::Warning(format!(
                "`{name}` has levels that the model's data never had ({}); took {cells} as missing.",
                list(&unseen)
            )));
        }
        Ok(Arc::new(Values::Categorical(Categories {
            codes: own.spread(&positions, MISSING),
            levels: levels.clone(),
        })))
    }
}

/// Whether the categorical models take a column as it is.
pub fn is_discrete(values: &Values) -> bool {
    match values {
        Values::Numeric(numbers) => few_whole_numbers(numbers).is_some(),
        other => other.categories().is_some(),
    }
}

fn few_whole_numbers(numbers: &[f64]) -> Option<Categories> {
    let is_whole = |number: &f64| number.is_nan() || number.fract() == 0.0;
    let categories = numbers.iter().take(100).all(is_whole).then(|| Categories::from_numbers(numbers))?;
    let whole = categories.levels.iter().all(|level| level.parse::<i64>().is_ok());
    (whole && categories.levels.len() <= MOST_NUMERIC_LEVELS).then_some(categories)
}

impl Frame {
    /// The frame of training data, with a new schema.
    pub fn of(data: &Arc<Dataset>, columns: &[&Column], family: &Family) -> Result<Self> {
        let one = |known: &mut Known, column: &&Column| {
            Variable::of(data, column, family, known).map_err(|error| error.about(&column.name))
        };
        let found: Vec<Result<_>> =
            columns.par_iter().with_min_len(columns_at_once(data)).map_init(Known::default, one).collect();
        let (variables, columns, missing): (_, _, Vec<usize>) = found.into_iter().collect::<Result<_>>()?;
        let frame = Self::new(data.clone(), Arc::new(Schema { variables }), columns);
        Ok(Self { missing: missing.into_iter().sum::<usize>().into(), ..frame })
    }

    /// The frame of other data, matched to a schema by name.
    pub fn matching(schema: &Arc<Schema>, data: Arc<Dataset>, said: &mut Vec<Remark>) -> Result<Self> {
        let mut matched = |variable: &Variable| {
            let column = data.column(&variable.name).map_err(|_| {
                let names: Vec<&str> = data.columns.iter().map(|column| &*column.name).collect();
                Error::new(format!("{} has no column `{}`, which the model needs", data.name, variable.name))
                    .help(format!("columns are matched by name; it has {}", list(&names)))
            })?;
            variable.matched(column, said)
        };
        let columns = schema.variables.iter().map(&mut matched).collect::<Result<_>>()?;
        Ok(Self::new(data, schema.clone(), columns))
    }
}

impl Schema {
    pub fn names(&self) -> Vec<&str> {
        self.variables.iter().map(|variable| variable.name.as_str()).collect()
    }

    pub fn is_categorical(&self) -> bool {
        self.variables.iter().all(|variable| variable.levels().is_some())
    }

    /// The number of levels of each categorical variable; at least one.
    pub fn level_counts(&self) -> Vec<usize> {
        let mut counts = Vec::with_capacity(self.variables.len());
        counts.extend(self.variables.iter().filter_map(Variable::levels).map(|levels| levels.len().max(1)));
        counts
    }

    /// The names of [`Frame::numbers`].
    pub fn number_names(&self) -> Vec<String> {
        let names = |Variable { name, measure }: &Variable| match measure {
            Measure::Numeric { .. } => vec![name.clone()],
            Measure::Interval { .. } => vec![format!("lower({name})"), format!("upper({name})")],
            Measure::Categorical { .. } => Vec::new(),
        };
        self.variables.iter().flat_map(names).collect()
    }
}
