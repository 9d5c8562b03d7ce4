//! Discriminant analysis, and judging its results: which classifier, how good is it really, and which
//! cases are mislabelled or atypical?
//!
//! Data flows one way: a [`Dataset`] and a [`Spec`] give a [`Model`]; a [`Plan`] gives its
//! [`Evaluation`], on held-out cases by default; indices and diagnostics start from there.
//!
//! ```
//! use std::sync::Arc;
//! use dda::{Average, ClassMap, Evaluation, Job, Model, Plan, Spec};
//!
//! let job = Job::new(1);
//! let model = Arc::new(Model::fit(&Spec::new("lda")?, dda::bundled("iris")?, &job)?);
//! let held_out = Arc::new(Evaluation::new(&model, &Plan::default(), &job)?);
//!
//! let kappa = &held_out.estimates(&["kappa"], Average::Pooled, &job)?.values[0];
//! assert!(kappa.low > 0.9);
//!
//! let map = ClassMap::new(&held_out, &job)?;
//! assert!(map.figure().svg().contains("versicolor"));
//! # Ok::<(), dda::Error>(())
//! ```
//!
//! An [`Interpreter`] does the same from source in the dda language:
//!
//! ```
//! let outputs = dda::Interpreter::new().eval("use iris; fit lda; eval agree")?;
//! assert_eq!(outputs.table("eval").map(|table| table.numbers("value")), Some(vec![0.98]));
//! # Ok::<(), dda::Failure>(())
//! ```
//!
//! In an evcxr notebook, these values display as tables and figures.

mod base;
mod command;
mod data;
mod diagnose;
mod evaluate;
mod front;
mod interpreter;
mod model;
mod output;
mod simulate;
mod syntax;

pub use base::{Cell, Error, Job, Progress, Remark, Result, Table, Value};
pub use data::{
    Aggregation, Categories, Column, Dataset, Intervals, LoadOptions, Mixed, Values, bundled, load,
};
pub use diagnose::{ClassMap, Suspects, Verdict};
pub use evaluate::{Average, Confusion, Estimate, Estimates, Evaluation, Folds, On, Plan};
pub use front::main;
pub use interpreter::{Completion, Failure, Host, Interpreter, Outputs, Script};
pub use model::{Model, Predictions, Spec};
pub use output::{Figure, Output, Screen};
pub use simulate::Population;
