//! Tests of the whole product, through its library and its program.

mod cli;
mod common;
mod docs;
mod editing;
mod figures;
mod files;
mod fuzz;
mod judging;
mod kernel;
mod language;
mod models;
mod reference;
#[cfg(unix)]
mod repl;
mod saving;
mod stress;
mod studies;
