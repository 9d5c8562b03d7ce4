//! Completion, hints, colours and multi-line input for the line editor.

use std::borrow::Cow;

use console::Style;
use rustyline::completion::Completer;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use super::console::standard_output;
use crate::base::text;
use crate::command::commands;
use crate::interpreter::Interpreter;
use crate::syntax::{Rule, Token, tokens};

pub struct Assistant(pub Interpreter);

/// A hint that is only read, never inserted.
pub struct Reminder(String);

impl Hint for Reminder {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Helper for Assistant {}

impl Completer for Assistant {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let completion = self.0.complete(&line[..cursor]);
        Ok((completion.start, completion.candidates))
    }
}

impl Hinter for Assistant {
    type Hint = Reminder;

    fn hint(&self, line: &str, cursor: usize, _: &Context) -> Option<Reminder> {
        let screen = standard_output();
        let room = screen.width.saturating_sub(8 + console::measure_text_width(line.lines().last()?));
        let hint =
            text::shorten(&Interpreter::hint(line).filter(|_| cursor == line.len() && room > 8)?, room);
        // Without colour, brackets tell the hint from what was typed.
        Some(Reminder(if screen.colour { hint } else { format!("‹{hint}›") }))
    }
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let painted = |token: Token| {
            let (spelt, style) = (&line[token.span.clone()], Style::new());
            let is_begun = |name: &str| {
                name == spelt.to_lowercase() || (token.span.end == line.len() && name.starts_with(spelt))
            };
            let style = match token.rule {
                _ if token.is_head && commands().any(|command| is_begun(command.name)) => {
                    style.blue().bright().bold()
                }
                _ if token.is_head => style.red(),
                Rule::comment => style.dim(),
                Rule::string | Rule::quoted | Rule::unclosed => style.green(),
                Rule::variable => style.yellow(),
                Rule::word if line[token.span.end..].starts_with('=') => style.cyan(),
                Rule::word if text::number(spelt).is_some() => style.magenta(),
                _ => style,
            };
            style.apply_to(spelt).to_string()
        };
        tokens(line).into_iter().map(painted).collect()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Style::new().dim().apply_to(hint).to_string().into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if Interpreter::is_unfinished(context.input()) {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}
