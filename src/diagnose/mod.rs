//! Which cases are mislabelled or atypical: PAC, farness, suspects and their explanation.

mod checksum;
mod classmap;
mod explain;
mod farness;
mod model_file;
mod plane;
mod suspects;
mod yeo_johnson;

pub use classmap::ClassMap;
pub(crate) use classmap::require_pac;
pub(crate) use explain::explain;
pub(crate) use plane::Projection;
pub use suspects::{Suspects, Verdict};
