//! The values that an expression computes with. One of length 1 stands for every case.

use std::sync::Arc;

use crate::base::{Error, Result, bail};
use crate::data::{Categories, Intervals, MISSING, Values};

pub const UNDEFINED: f64 = f64::INFINITY;

#[derive(Clone)]
pub enum Operand {
    Numbers(Vec<f64>),
    /// 1, 0, missing or undefined.
    Truths(Vec<f64>),
    Texts(Categories),
    Intervals(Vec<[f64; 2]>),
}

pub fn at<T: Copy>(values: &[T], row: usize) -> T {
    values[row.min(values.len() - 1)]
}

/// Applies `f` to each pair of values.
pub fn pairwise<A: Copy, B: Copy, T>(a: &[A], b: &[B], f: impl Fn(A, B) -> T) -> Vec<T> {
    (0..a.len().max(b.len())).map(|row| f(at(a, row), at(b, row))).collect()
}

/// `result`, unless an input is undefined or missing; a result that is not finite is undefined.
pub fn guarded(inputs: &[f64], result: f64) -> f64 {
    if inputs.iter().any(|input| input.is_infinite()) {
        UNDEFINED
    } else if inputs.iter().any(|input| input.is_nan()) {
        f64::NAN
    } else if result.is_finite() {
        result
    } else {
        UNDEFINED
    }
}

impl From<&Values> for Operand {
    fn from(values: &Values) -> Self {
        match values {
            Values::Numeric(numbers) => Self::Numbers(numbers.clone()),
            Values::Categorical(categories) => Self::Texts(categories.clone()),
            Values::Interval(Intervals { lower, upper, .. }) => {
                Self::Intervals(pairwise(lower, upper, |a, b| [a, b]))
            }
        }
    }
}

impl Operand {
    pub fn text(text: &str) -> Self {
        Self::Texts(Categories::from_texts([text]))
    }

    /// As numbers: truths are 1 and 0, and categories must spell numbers or truths.
    pub fn numbers(self) -> Result<Vec<f64>> {
        match self {
            Self::Numbers(numbers) | Self::Truths(numbers) => Ok(numbers),
            Self::Texts(texts) => texts.numbers().or_else(|level| {
                let error = Error::new(format!("\"{level}\" is text, not a number"));
                Self::Texts(texts.clone()).truths().map_err(|_| error.help("compare text with ==, != or in"))
            }),
            Self::Intervals(_) => {
                bail!("an interval is not a number"; "take its lower(), upper(), centre() or range()")
            }
        }
    }

    pub fn truths(self) -> Result<Vec<f64>> {
        let truth = |level: &String| level.to_lowercase().parse::<bool>().ok().map(f64::from);
        match self {
            Self::Truths(truths) => Ok(truths),
            Self::Numbers(missing) if missing.iter().all(|number| number.is_nan()) => Ok(missing),
            Self::Texts(texts)
                if let Some(truths) = texts.levels.iter().map(truth).collect::<Option<Vec<_>>>() =>
            {
                Ok(texts.spread(&truths, f64::NAN))
            }
            _ => bail!("a condition must be true or false"; "compare the value, as in x > 0"),
        }
    }

    pub fn intervals(self) -> Result<Vec<[f64; 2]>> {
        match self {
            Self::Intervals(intervals) => Ok(intervals),
            other => Ok(other.numbers()?.into_iter().map(|number| [number; 2]).collect()),
        }
    }

    pub fn texts(self) -> Result<Categories> {
        match self {
            Self::Texts(texts) => Ok(texts),
            other => Ok(Categories::from_numbers(&other.numbers()?)),
        }
    }

    pub fn first_undefined(&self) -> Option<usize> {
        match self {
            Self::Numbers(values) | Self::Truths(values) => {
                values.iter().position(|value| value.is_infinite())
            }
            Self::Intervals(intervals) => {
                intervals.iter().position(|ends| ends.iter().any(|end| end.is_infinite()))
            }
            Self::Texts(_) => None,
        }
    }

    pub fn into_values(self, rows: usize) -> Values {
        fn spread<T: Copy, U>(values: &[T], rows: usize, f: impl Fn(T) -> U) -> Vec<U> {
            (0..rows).map(|row| f(at(values, row))).collect()
        }
        match self {
            Self::Numbers(numbers) => Values::Numeric(spread(&numbers, rows, |number| number)),
            Self::Texts(Categories { codes, levels }) => {
                Values::Categorical(Categories { codes: spread(&codes, rows, |code| code), levels })
            }
            Self::Truths(truths) => Values::Categorical(Categories {
                codes: spread(&truths, rows, |truth| if truth.is_nan() { MISSING } else { truth as u32 }),
                levels: Arc::new(vec!["FALSE".into(), "TRUE".into()]),
            }),
            Self::Intervals(intervals) => Values::Interval(Intervals {
                lower: spread(&intervals, rows, |ends| ends[0]),
                upper: spread(&intervals, rows, |ends| ends[1]),
                latent: None,
            }),
        }
    }
}
