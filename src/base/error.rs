//! Errors, and the remarks that accompany a result.

use std::fmt;

use super::text;

/// The result of anything in dda that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what to do next.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    message: String,
    help: Option<String>,
    subject: Option<String>,
}

const INTERRUPTED: &str = "interrupted";

impl Error {
    /// An error that states its cause.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, subject: None }
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do next.
    pub fn advice(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// Whether the job was cancelled, as opposed to having failed.
    pub fn is_interruption(&self) -> bool {
        self.message == INTERRUPTED
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(INTERRUPTED)
    }

    /// A name that is none of `known`; suggests the nearest, or lists them.
    pub(crate) fn unknown<S: AsRef<str>>(noun: &str, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        let known: Vec<S> = known.into_iter().collect();
        let error = Self::new(format!("unknown {noun} `{}`", text::shorten(name, 60))).about(name);
        match text::nearest(name, &known) {
            Some(near) => error.help(format!("did you mean `{near}`?")),
            None if known.is_empty() => error.help(format!("there is no {noun} to choose here")),
            None => error.help(format!("choose from {}", text::list_at_most(&known, 40))),
        }
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Names the word at fault, so that the interpreter can underline it. The first name given stays.
    pub(crate) fn about(mut self, word: impl Into<String>) -> Self {
        self.subject.get_or_insert_with(|| word.into());
        self
    }

    pub(crate) fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }

    /// Puts the place before the cause.
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        if !self.is_interruption() {
            self.message = format!("{place}: {}", self.message);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.help {
            Some(help) => write!(f, "{}; {help}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}

/// Returns an error: `bail!("cause {x}")`, or `bail!("cause"; "what to do")`.
macro_rules! bail {
    ($($message:expr),+ $(; $($help:expr),+)?) => {
        return Err($crate::base::Error::new(format!($($message),+))$(.help(format!($($help),+)))?.into())
    };
}

/// [`bail!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($rest:tt)+) => {
        match $condition {
            true => {}
            false => $crate::base::bail!($($rest)+),
        }
    };
}

pub(crate) use {bail, ensure};

/// Something that the user should know about a result.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remark {
    /// A choice made for the user, or a fact that helps to read the result.
    Note(String),
    /// A sign that the data or the result is not what the user thinks.
    Warning(String),
}
