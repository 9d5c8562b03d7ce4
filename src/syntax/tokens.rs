//! The flat view of a text, which exists even where the text is no valid script.

use super::{Fault, Rule, Span, parts, span_of};
use crate::base::{Error, limits};

#[derive(Debug, Clone)]
pub struct Token {
    pub rule: Rule,
    pub span: Span,
    /// Whether it is the first word of a statement.
    pub is_head: bool,
}

pub fn tokens(text: &str) -> Vec<Token> {
    let (mut depth, mut at_start) = (0usize, true);
    let token = |pair: pest::iterators::Pair<Rule>| {
        let (rule, is_head) = (pair.as_rule(), at_start && pair.as_rule() == Rule::word);
        match (rule, pair.as_str()) {
            (Rule::space | Rule::comment, _) => {}
            (Rule::end, _) | (_, "{" | "}") => at_start = depth == 0,
            (Rule::open, _) => (depth, at_start) = (depth + 1, false),
            (Rule::close, _) => (depth, at_start) = (depth.saturating_sub(1), false),
            _ => at_start = false,
        }
        Token { rule, span: span_of(&pair, 0), is_head }
    };
    parts(Rule::tokens, text, 0..text.len()).into_iter().flatten().map(token).collect()
}

/// The place of the innermost bracket left open, if quotes and brackets are otherwise in order.
pub(super) fn open_bracket(text: &str) -> Result<Option<Span>, Fault> {
    let mut open: Vec<Span> = Vec::new();
    for Token { rule, span, .. } in tokens(text) {
        let found = &text[span.clone()];
        let fault = |cause: String, help: &str| Fault::new(Error::new(cause).help(help), span.clone());
        match rule {
            Rule::unclosed => {
                return Err(fault("this quote is not closed".into(), "close it on the same line"));
            }
            Rule::open => {
                open.push(span.clone());
                limits::NESTING.check(open.len() as f64).map_err(|error| Fault::new(error, span))?;
            }
            Rule::close => match open.pop().map(|opening| &text[opening]) {
                Some(opening) if ["()", "[]", "{}"].contains(&[opening, found].concat().as_str()) => {}
                Some(opening) => {
                    return Err(fault(format!("`{found}` does not close `{opening}`"), "match the brackets"));
                }
                None => return Err(fault(format!("`{found}` closes nothing"), "remove it")),
            },
            _ => {}
        }
    }
    Ok(open.pop())
}

/// Whether another line must follow.
pub fn is_unfinished(text: &str) -> bool {
    let is_continued = || {
        let last = tokens(text).into_iter().rfind(|token| !matches!(token.rule, Rule::space | Rule::comment));
        last.is_some_and(|token| &text[token.span] == "\\")
    };
    open_bracket(text).is_ok_and(|open| open.is_some() || is_continued())
}

/// The place of the word or string `subject` within `span`; the command's own name comes last.
pub fn locate(text: &str, span: Span, subject: &str) -> Option<Span> {
    let within = &text[span.clone()];
    let mut tokens = tokens(within);
    tokens.sort_by_key(|token| token.is_head);
    let spells =
        |token: &&Token| within[token.span.clone()].trim_matches(['"', '`']).eq_ignore_ascii_case(subject);
    let part = || within.rfind(subject).map(|at| at..at + subject.len());
    let found = tokens.iter().find(spells).map(|token| token.span.clone()).or_else(part)?;
    Some(span.start + found.start..span.start + found.end)
}
