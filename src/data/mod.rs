//! Typed columns, classes, case names and folds; reading files; editing.

mod aggregate;
mod bundled;
mod census;
mod column;
mod columns;
mod dataset;
mod describe;
mod edit;
pub(crate) mod folds;
pub(crate) mod formula;
pub(crate) mod layout;
mod read;
mod resample;

pub use aggregate::{Aggregation, Mixed};
pub(crate) use bundled::BUNDLED;
pub use bundled::bundled;
pub use column::{Categories, Column, Intervals, Values};
pub(crate) use column::{MISSING, label_order};
pub use dataset::Dataset;
pub(crate) use dataset::Roles;
pub(crate) use edit::{Edit, abridged, replay};
pub use read::{LoadOptions, load};
pub(crate) use read::{formula_like, read_text_table};
