//! Models: options, to a fitted model, to log scores and distances.
//!
//! A model is a [`Family`] in [`FAMILIES`]. It gives log scores under equal priors; priors, labels,
//! ties, missing values and cross-validation are shared code.

mod additive;
mod bayes;
mod bundle;
mod cart;
mod categorical;
mod constancy;
mod external;
mod fitted;
mod frame;
mod gaussian;
mod ifda;
mod interface;
mod knn;
mod moments;
mod nearby;
mod packed;
mod predictions;
mod scatter;
mod screening;
mod spec;
mod task;
mod validation;
mod whitening;

pub use fitted::Model;
pub(crate) use fitted::{Cases, Stored};

pub(crate) use frame::is_discrete;
pub(crate) use interface::Family;
pub use predictions::Predictions;
pub(crate) use predictions::TIE;
pub use spec::Spec;
pub(crate) use task::Task;

/// Every model that `fit` knows.
pub(crate) const FAMILIES: &[&Family] = &[
    &categorical::FOIM,
    &categorical::FMM,
    &categorical::HIERM,
    &categorical::LSR1,
    &categorical::LSR2,
    &cart::CART,
    &gaussian::LDA,
    &gaussian::QDA,
    &knn::KNN,
    &ifda::IFDA,
    &bayes::BAYES,
    &external::EXTERNAL,
];
