//! Held-out predictions, indices with intervals, comparisons and studies.

mod compare;
mod confusion;
mod correlate;
mod evaluation;
mod index;
mod interval;
mod plan;
mod probabilities;
mod report;
pub(crate) mod study;

pub(crate) use compare::{Comparison, Entrant, suitable_models};
pub use confusion::Confusion;
pub(crate) use correlate::correlations;
pub use evaluation::Evaluation;
pub(crate) use index::{INDICES, Index};
pub use plan::{Average, Folds, On, Plan};
pub use report::{Estimate, Estimates};
