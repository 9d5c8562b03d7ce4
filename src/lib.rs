//! Discriminant analysis, and judging its results.

pub mod base;
pub mod data;
pub mod diagnose;
pub mod evaluate;
pub mod model;
pub mod simulate;
