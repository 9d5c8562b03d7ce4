//! How a study scores its models in one design.

use crate::base::text::{count, rounded};
use crate::base::{Kind, Opt, Options, Result, Value, ensure, limits};
use crate::evaluate::{Average, Folds, On, Plan};

pub struct Scoring {
    pub plan: Plan,
    pub average: Average,
    /// Score on so many fresh cases, instead of folds.
    pub test: Option<usize>,
    /// The share of training labels to switch. Scoring is against the true labels.
    pub corrupt: Option<f64>,
}

impl Scoring {
    pub const OPTIONS: &[Opt] = &[
        Opt::choice("on", &["cv", "train"], "score by cross-validation, or on the training cases"),
        Opt::new("test", Kind::Size(1, limits::ROWS), "score on so many fresh cases, in place of folds"),
        Opt::new(
            "corrupt",
            Kind::Number(0.0, 1.0),
            "the share of training labels to switch; scoring is against the true ones",
        ),
    ];

    pub fn declared() -> Vec<Opt> {
        [Self::OPTIONS, Plan::OPTIONS].concat()
    }

    pub(super) fn new(given: &[(String, Value)]) -> Result<Self> {
        let options = Options::new(&Self::declared(), given)?;
        let plan =
            Plan::of(if options.is("on", "train") { On::Training } else { On::CrossValidation }, &options)?;
        ensure!(!matches!(plan.folds, Folds::Column(_)), "simulated data has no column of folds"; "give folds= a number or loo");
        Ok(Self {
            plan,
            average: Average::of(&options),
            test: options.maybe_count("test"),
            corrupt: options.maybe_number("corrupt"),
        })
    }

    pub(super) fn scheme(&self) -> String {
        let averaged = if self.average == Average::Folds { ", mean of the folds" } else { "" };
        match (self.test, &self.plan.folds) {
            (Some(cases), _) => format!("on {}", count(cases, "fresh case")),
            _ if self.plan.on == On::Training => "on the training cases (optimistic)".into(),
            (None, Folds::Count(folds)) => format!("by {}{averaged}", self.plan.describe(*folds, false)),
            (None, _) => format!("by {}", self.plan.describe(0, false)),
        }
    }

    pub(super) fn noise(&self) -> String {
        self.corrupt
            .map(|share| format!("; {}% of training labels switched", rounded(100.0 * share)))
            .unwrap_or_default()
    }
}
