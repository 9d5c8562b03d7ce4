//! What every layer shares: errors, plain tables, option declarations and the handle of a running job.

mod error;
pub(crate) mod file;
mod job;
pub mod limits;
pub(crate) mod memory;
pub(crate) mod numeric;
pub(crate) mod options;
mod room;
mod table;
pub(crate) mod text;
mod value;

pub use error::{Error, Remark, Result};
pub(crate) use error::{bail, ensure};
pub use job::{Job, Progress};
pub(crate) use job::{Random, Stage, stable_hash};
pub(crate) use options::{Kind, Opt, Options};
pub(crate) use room::Room;
pub use table::{Cell, Table};
pub(crate) use table::{Style, row};
pub use value::Value;
pub(crate) use value::combinations;
