//! The options that judging commands share, and the predictions that they share through them.

use std::sync::{Arc, Mutex, PoisonError};

use super::state::Named;
use super::{Call, Context};
use crate::base::{Error, Kind, Opt, Options, Result};
use crate::data::Dataset;
use crate::diagnose::ClassMap;
use crate::evaluate::{Evaluation, On, Plan};
use crate::model::Model;

pub const ON: &[Opt] = &[Opt::new("on", Kind::Name, "the cases: cross-validated, the training cases, the current data or a named set; by default the test part of a split, else cv").or(&["cv", "train", "data"])];
pub const MODEL: &[Opt] = &[Opt::new("model", Kind::Name, "a named model, in place of the current one")];
pub const FONT: &[Opt] =
    &[Opt::new("font", Kind::Path, "a font file for scripts other than Latin, Greek and Cyrillic")];
pub const CUTOFF: &[Opt] =
    &[Opt::new("cutoff", Kind::Number(0.0, 1.0), "the farness past which a case is far").default("0.99")];

/// The options that every command on one model's predictions takes.
pub const SHARED: &[&[Opt]] = &[ON, Plan::OPTIONS, MODEL];

/// A model, and what was last computed from it.
pub struct Kept {
    pub model: Arc<Model>,
    last: Mutex<Option<Computed>>,
}

#[derive(Clone)]
struct Computed {
    key: (Plan, u64),
    evaluation: Arc<Evaluation>,
    map: Option<ClassMap>,
}

impl Kept {
    pub fn new(model: Model) -> Arc<Self> {
        Arc::new(Self { model: Arc::new(model), last: Mutex::default() })
    }

    fn last(&self) -> std::sync::MutexGuard<'_, Option<Computed>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Context {
    /// The plan that a call asks for, for a model of the data `own`.
    pub(super) fn plan(&self, call: &Call, own: Option<&Arc<Dataset>>) -> Result<Plan> {
        let options = self.settled(call)?;
        let folding = ["folds", "repeats", "stratify"].into_iter().find(|key| call.options.has(key));
        let on = match (call.options.text("on"), options.text("on")) {
            (None, Some(_)) if folding.is_some() => On::CrossValidation,
            (_, Some(name)) => self.cases(name, own)?,
            (_, None) => self
                .require_own_data(own)
                .map(|()| if folding.is_some() { On::CrossValidation } else { On::HeldOut })?,
        };
        if let Some(key) = folding.filter(|_| on != On::CrossValidation) {
            return Err(Error::new(format!("`{key}` is for cross-validation, and on= names other cases"))
                .help("remove one of them")
                .about(key));
        }
        Plan::of(on, &options)
    }

    fn cases(&self, name: &str, own: Option<&Arc<Dataset>>) -> Result<On> {
        let own_test = own.and_then(|own| own.test.clone());
        Ok(match (name, self.state.named.get(name), own_test) {
            ("cv", ..) => On::CrossValidation,
            ("train", named, _) if own.is_some() || named.is_none() => On::Training,
            // By now the name may be that of a later split, or of columns edited since the fit.
            ("test", Some(Named::Data(data)), Some(test)) if self.state.split_of(data).is_some() => {
                let is_part_of_it = data.edits == test.edits
                    && data.rows() < test.rows()
                    && data.shared_cases(&test) == data.rows();
                On::Data(if is_part_of_it { data.clone() } else { test })
            }
            (_, Some(Named::Data(data)), _) => On::Data(data.clone()),
            ("data", ..) => On::Data(self.state.data()?),
            _ => {
                let sets = self
                    .state
                    .named
                    .iter()
                    .filter(|entry| matches!(entry.1, Named::Data(_)))
                    .map(|entry| entry.0.as_str());
                let error = Error::unknown("data set", name, ON[0].words.iter().copied().chain(sets));
                return Err(if name == "test" {
                    error.help("`split` makes it; fit the model after that")
                } else {
                    error
                });
            }
        })
    }

    fn require_own_data(&self, own: Option<&Arc<Dataset>>) -> Result<()> {
        let Some(own) = own else {
            return Err(Error::new("a model from a file has no cases of its own to judge")
                .help("load data, and say on=data or on=NAME"));
        };
        let current = self.state.data()?;
        if std::iter::once(own).chain(&own.test).any(|part| Arc::ptr_eq(part, &current)) {
            return Ok(());
        }
        let own_cases = if own.test.is_some() { "test" } else { "cv" };
        Err(Error::new(format!("the current data ({}) is not what the model was fitted to", current.name))
            .help(format!("say which cases: on=data for the current data, on={own_cases} for the model's own; or `fit` again")))
    }

    /// The model that a call means, and its plan.
    pub(super) fn subject(&self, call: &Call) -> Result<(Arc<Kept>, Plan)> {
        let kept = self.state.model(self.settled(call)?.text("model"))?;
        let plan = self.plan(call, kept.model.data())?;
        Ok((kept, plan))
    }

    fn computed(&self, call: &Call) -> Result<(Arc<Kept>, Computed)> {
        let (kept, plan) = self.subject(call)?;
        let key = (plan, self.job.seed());
        let known = kept.last().clone().filter(|last| last.key == key);
        let computed = match known {
            Some(computed) => computed,
            None => Computed {
                evaluation: Arc::new(Evaluation::new(&kept.model, &key.0, &self.job)?),
                key,
                map: None,
            },
        };
        *kept.last() = Some(computed.clone());
        Ok((kept, computed))
    }

    pub(super) fn evaluation(&self, call: &Call) -> Result<Arc<Evaluation>> {
        Ok(self.computed(call)?.1.evaluation)
    }

    pub(super) fn class_map(&self, call: &Call, options: &Options) -> Result<ClassMap> {
        let (kept, computed) = self.computed(call)?;
        let mut map =
            computed.map.clone().map_or_else(|| ClassMap::new(&computed.evaluation, &self.job), Ok)?;
        *kept.last() = Some(Computed { map: Some(map.clone()), ..computed });
        map.cutoff = options.number("cutoff");
        Ok(map)
    }
}
