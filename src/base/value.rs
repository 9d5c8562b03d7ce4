//! The values that options and variables hold.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Result, limits, text};

/// The value of an option or a variable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Value {
    /// A bare word or a number, as it was spelt.
    Word(String),
    /// A quoted string.
    Text(String),
    /// `[a, b]`.
    List(Vec<Value>),
    /// `a/b`.
    Pair(Box<Value>, Box<Value>),
    /// `name(word, key=value)`.
    Call {
        /// The word before the bracket.
        name: String,
        /// The arguments without a key.
        words: Vec<Value>,
        /// The arguments with a key.
        options: Vec<(String, Value)>,
    },
}

impl Value {
    /// The text of a word or a string.
    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Word(text) | Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The text of a word or a string, or else the value as it would be typed.
    pub(crate) fn plain(&self) -> String {
        self.text().map_or_else(|| self.to_string(), str::to_owned)
    }

    /// A number, or the quotient of a pair.
    pub(crate) fn number(&self) -> Option<f64> {
        match self {
            Self::Pair(a, b) => Some(a.number()? / b.number()?).filter(|quotient| quotient.is_finite()),
            _ => text::number(self.text()?),
        }
    }

    /// The items of a list; any other value stands for a list of itself.
    pub(crate) fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// A number or a flat list of numbers.
    pub(crate) fn numbers(&self) -> Option<Vec<f64>> {
        self.items().iter().map(Self::number).collect()
    }

    /// A list of lists of numbers.
    pub(crate) fn matrix(&self) -> Option<Vec<Vec<f64>>> {
        self.items().iter().map(|row| row.numbers().filter(|_| matches!(row, Self::List(_)))).collect()
    }

    /// The alternatives, if this is `each(..)`. `each(1..3)` and `each($list)` spread their one list.
    pub(crate) fn alternatives(&self) -> Option<&[Value]> {
        match self {
            Self::Call { name, words, options }
                if name.eq_ignore_ascii_case("each") && options.is_empty() =>
            {
                match words.as_slice() {
                    [] => None,
                    [only] => Some(only.items()),
                    several => Some(several),
                }
            }
            _ => None,
        }
    }

    /// The number of values within this one, and how deep they nest.
    pub(crate) fn size(&self) -> (usize, usize) {
        let within = |values: &mut dyn Iterator<Item = &Value>| {
            values.map(Self::size).fold((0, 1), |sum, next| (sum.0 + next.0.max(1), sum.1.max(next.1 + 1)))
        };
        match self {
            Self::Word(text) | Self::Text(text) => (1 + text.len() / 64, 0),
            Self::List(items) => within(&mut items.iter()),
            Self::Pair(a, b) => within(&mut [&**a, &**b].into_iter()),
            Self::Call { words, options, .. } => {
                within(&mut words.iter().chain(options.iter().map(|o| &o.1)))
            }
        }
    }
}

/// Every way to choose one alternative for each `each(..)` among `options`, the last varying fastest.
pub(crate) fn combinations(options: &[(String, Value)]) -> Result<Vec<Vec<(String, Value)>>> {
    let choices = |value: &Value| value.alternatives().map_or(1, <[_]>::len) as f64;
    limits::COMBINATIONS.check(options.iter().map(|(_, value)| choices(value)).product())?;
    Ok(options.iter().fold(vec![Vec::new()], |partial, (key, value)| {
        let choices = value.alternatives().unwrap_or(std::slice::from_ref(value));
        let extend = |start: &[_], choice: &Value| [start, &[(key.clone(), choice.clone())]].concat();
        partial.iter().flat_map(|start| choices.iter().map(move |choice| extend(start, choice))).collect()
    }))
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts = |values: &[Value]| values.iter().map(Value::to_string).collect::<Vec<_>>();
        match self {
            Self::Word(word) => f.write_str(word),
            Self::Text(text) => write!(f, "\"{}\"", text.replace('"', "\"\"").replace('$', "$$")),
            Self::List(items) => write!(f, "[{}]", texts(items).join(", ")),
            Self::Pair(a, b) => write!(f, "{a}/{b}"),
            Self::Call { name, words, options } => {
                let mut arguments = texts(words);
                arguments.extend(options.iter().map(|(key, value)| format!("{key}={value}")));
                write!(f, "{name}({})", arguments.join(", "))
            }
        }
    }
}

macro_rules! words_from {
    ($($source:ty),+) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::Word(value.to_string())
            }
        }
    )+};
}
words_from!(&str, f64, i32, usize, bool);

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Self::List(items.map(Into::into).into())
    }
}
