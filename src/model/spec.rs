//! A model's name and checked options.

use std::fmt;
use std::sync::Arc;

use super::FAMILIES;
use super::interface::{Family, Learner, Takes};
use crate::base::{Error, Kind, Opt, Options, Result, Value, ensure};

/// The options that every model takes.
const COMMON: &[Opt] = &[
    Opt::new("vars", Kind::Columns, "the predictors; by default all"),
    Opt::new(
        "prior",
        Kind::Numbers,
        "the training shares (the default, but for ifda), equal, or one for each class in order",
    )
    .or(&["sample", "equal"]),
    Opt::choice("missing", &["impute", "drop"], "keep cases with missing predictors, or leave them out"),
    Opt::choice("ties", &["prior", "none"], "give a tie to the larger prior, or leave it unclassified"),
];

/// A model with checked options, not yet fitted.
#[derive(Clone)]
pub struct Spec {
    pub(crate) family: &'static Family,
    pub(crate) options: Arc<Options>,
    pub(super) learner: Arc<dyn Learner>,
}

impl Family {
    pub(crate) fn find(name: &str) -> Result<&'static Self> {
        let found = FAMILIES.iter().find(|family| family.name.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| Error::unknown("model", name, FAMILIES.iter().map(|family| family.name)))
    }

    pub(crate) fn common_options() -> &'static [Opt] {
        COMMON
    }

    pub(crate) fn declared(&self) -> Vec<Opt> {
        [self.options, COMMON].concat()
    }
}

impl Spec {
    /// The model of this name, such as `"lda"`, with default options.
    pub fn new(name: &str) -> Result<Self> {
        Self::build(Family::find(name)?, &[])
    }

    /// The same model with one option set, as in `spec.with("shrink", 0.1)`.
    pub fn with(&self, key: &str, value: impl Into<Value>) -> Result<Self> {
        let mut given = self.options.given().to_vec();
        given.retain(|(other, _)| !other.eq_ignore_ascii_case(key));
        given.push((key.into(), value.into()));
        Self::build(self.family, &given)
    }

    pub(crate) fn build(family: &'static Family, given: &[(String, Value)]) -> Result<Self> {
        let options = Options::new(&family.declared(), given)?;
        if let Some(prior) =
            options.get("prior").filter(|prior| !matches!(prior.text(), Some("sample" | "equal")))
        {
            let positive = prior
                .numbers()
                .is_some_and(|prior| prior.len() > 1 && prior.iter().all(|&share| share > 0.0));
            if !positive {
                return Err(Error::new("`prior` takes sample, equal, or a positive number for each class")
                    .about("prior"));
            }
        }
        Ok(Self { family, learner: (family.learner)(&options)?, options: options.into() })
    }

    /// Whether this stands for another tool's results, which are never refitted.
    pub(crate) fn is_external(&self) -> bool {
        self.family.takes == Takes::Results
    }

    /// The columns of `data` that hold this model's results.
    pub(crate) fn result_columns(&self, data: &crate::data::Dataset) -> Result<Vec<String>> {
        self.learner.result_columns(data)
    }

    /// The priors, given each class's share of the training cases. A class without any gets none.
    pub(super) fn prior(&self, shares: &[f64]) -> Result<Vec<f64>> {
        let listed = self.options.get("prior").and_then(Value::numbers);
        let equal = self.options.text("prior").map_or(self.family.equal_priors, |word| word == "equal");
        let weights = listed.unwrap_or_else(|| if equal { vec![1.0; shares.len()] } else { shares.to_vec() });
        ensure!(weights.len() == shares.len(), "`prior` lists {} numbers for {} classes", weights.len(), shares.len();
            "give one for each class, in the order that `load` shows");
        let largest = weights.iter().copied().fold(0.0, f64::max);
        let weights: Vec<f64> = weights
            .iter()
            .zip(shares)
            .map(|(w, &share)| if share > 0.0 { w / largest } else { 0.0 })
            .collect();
        let total: f64 = weights.iter().sum();
        Ok(weights.iter().map(|weight| weight / total).collect())
    }
}

/// As it is typed in `compare`: `lda`, or `fmm(lambda=1)`.
impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.options.given() {
            [] => f.write_str(self.family.name),
            given => {
                Value::Call { name: self.family.name.into(), words: Vec::new(), options: given.to_vec() }
                    .fmt(f)
            }
        }
    }
}

impl fmt::Debug for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Spec({self})")
    }
}
