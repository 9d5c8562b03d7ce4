//! Source text, to statements and their values, each with its place in the text.

mod expression;
mod script;
mod tail;
mod tokens;

use std::ops::Range;

use pest::Parser;
use pest::error::InputLocation;
use pest::iterators::{Pair, Pairs};
pub use script::{Item, Statement, parse};
pub use tail::{Arguments, Reader, Variables};
pub use tokens::{Token, is_unfinished, locate, tokens};

use crate::base::{Error, text};

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/dda.pest"]
struct Grammar;

/// Byte positions in the source text.
pub type Span = Range<usize>;

/// An error and the text that caused it.
#[derive(Debug)]
pub struct Fault {
    pub error: Error,
    pub span: Span,
}

impl Fault {
    pub fn new(error: Error, span: Span) -> Self {
        Self { error, span }
    }
}

fn span_of(pair: &Pair<Rule>, offset: usize) -> Span {
    offset + pair.as_span().start()..offset + pair.as_span().end()
}

/// The parts of `text[span]` under `rule`.
fn parts(rule: Rule, text: &str, span: Span) -> Result<Pairs<'_, Rule>, Fault> {
    let mut whole = Grammar::parse(rule, &text[span.clone()]).map_err(|error| {
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        unexpected(rule, text, span.start + at..span.end)
    })?;
    Ok(whole.next().map_or(whole, Pair::into_inner))
}

/// The fault at the start of `rest`, where the grammar could not go on.
fn unexpected(rule: Rule, text: &str, rest: Span) -> Fault {
    let usual = match rule {
        Rule::script => "a statement starts with a command; `help` lists them",
        Rule::definition => "write let NAME = VALUE; a value is not calculated",
        Rule::iteration => "write for NAME in LIST { ... }",
        Rule::assignment => "write COLUMN = EXPRESSION; see `help expressions`",
        Rule::condition => "see `help expressions`",
        _ => "write words and key=value; text with spaces or signs needs double quotes",
    };
    let line = text[rest.clone()].lines().next().unwrap_or_default();
    let Some(token) = tokens(line).into_iter().find(|token| token.rule != Rule::space) else {
        return Fault::new(Error::new("the statement ends too soon").help(usual), rest.start..rest.start);
    };
    let (found, calculates) = (&line[token.span.clone()], matches!(rule, Rule::assignment | Rule::condition));
    let help = match found {
        "'" | "‘" | "’" | "“" | "”" | "„" => "text goes in straight double quotes, as in \"a b\"",
        "=" if calculates => "compare with ==",
        "&" | "|" | "!" if calculates => "write `and`, `or` and `not`",
        "~" => "name the class with `class COLUMN`, and the predictors with vars=[..]",
        _ if token.rule == Rule::quoted && !calculates => {
            "outside an expression, a column goes in double quotes"
        }
        _ if token.rule == Rule::word && calculates => {
            "an operator is missing; a column with spaces goes in `back quotes`"
        }
        _ => usual,
    };
    let error = Error::new(format!("unexpected `{}`", text::shorten(found, 40))).help(help);
    Fault::new(error, rest.start + token.span.start..rest.start + token.span.end)
}

/// The text between quotes, in which a doubled quote stands for one.
pub fn unquoted(quoted: &str) -> String {
    let quote = &quoted[..1];
    quoted[1..quoted.len() - 1].replace(&quote.repeat(2), quote)
}

/// Whether `text` can be typed without quotes.
pub fn is_word(text: &str) -> bool {
    matches!(&tokens(text)[..], [only] if only.rule == Rule::word)
}
