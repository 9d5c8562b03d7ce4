//! Models for categorical predictors.

mod counts;
mod coupling;
mod fmm;
mod foim;
mod hierm;
mod kernel;
mod lanes;
mod mixture;
mod series;
mod smoothing;

pub use fmm::FMM;
pub use foim::FOIM;
pub use hierm::{HIERM, LSR1, LSR2};
