//! The Jupyter messaging protocol, version 5.3, for any [`Language`].
//!
//! The sockets are served on one thread and the language runs on another, so the heartbeat, interrupts
//! and shutdown are answered while a cell runs. No Python or libzmq is needed.

mod history;
mod shell;
mod sockets;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::Value;
pub use shell::Cell;
pub use sockets::serve;

/// What a kernel runs. Positions in code are in bytes.
pub trait Language: Send + 'static {
    /// The language's part of `kernel_info_reply`: `implementation`, `language_info`, `banner` and so on.
    fn info(&self) -> Value;

    /// Runs a cell.
    fn execute(&mut self, code: &str, cell: &mut Cell) -> Result<(), Traceback>;

    /// Where the text to replace starts, and what could replace it.
    fn complete(&self, before_cursor: &str) -> (usize, Vec<String>);

    /// Help for the code at the cursor.
    fn inspect(&self, code: &str, cursor: usize) -> Option<String>;

    /// Whether the code could be run as it stands.
    fn completeness(&self, code: &str) -> Completeness;
}

/// The answer to `is_complete_request`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Completeness {
    /// It can run.
    Complete,
    /// It needs another line.
    Incomplete,
    /// It would fail.
    Invalid,
}

/// One output in several forms.
#[derive(Debug, Clone)]
pub struct Display {
    /// An object with a value for each MIME type.
    pub data: Value,
    /// An object with hints for each MIME type.
    pub metadata: Value,
}

/// Why a cell failed.
#[derive(Debug, Clone)]
pub struct Traceback {
    /// The kind of error.
    pub name: String,
    /// Its message.
    pub value: String,
    /// The lines that the user sees, which may have ANSI colours.
    pub lines: Vec<String>,
}

/// A request to stop the running cell. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Asks the running cell to stop; has no effect on later cells.
    pub fn raise(&self) {
        self.0.store(true, SeqCst);
    }

    fn clear(&self) {
        self.0.store(false, SeqCst);
    }

    fn is_raised(&self) -> bool {
        self.0.load(SeqCst)
    }
}
