//! An error with its place in a script.

use std::fmt;
use std::sync::Arc;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError, MietteSpanContents,
    SourceCode, SourceSpan, SpanContents,
};

use super::Script;
use crate::base::Error;
use crate::output::{Screen, printable};
use crate::syntax::{Fault, Span};

/// The most characters of a long line that are shown before the fault, within it and after it.
const AROUND: usize = 100;

/// Why a script stopped, and where.
#[derive(Clone)]
pub struct Failure {
    error: Box<Error>,
    script: Arc<Script>,
    span: Option<Span>,
}

/// The part of one line that is shown, with its true place in the script.
struct Excerpt {
    name: String,
    text: String,
    place: (usize, usize),
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (bytes, whole, (line, column)) = (self.text.as_bytes(), (0, self.text.len()).into(), self.place);
        Ok(Box::new(match self.name.as_str() {
            "" => MietteSpanContents::new(bytes, whole, line - 1, column - 1, 1),
            name => MietteSpanContents::new_named(name.into(), bytes, whole, line - 1, column - 1, 1),
        }))
    }
}

impl Failure {
    pub(super) fn new(error: Error, script: &Arc<Script>, span: Option<Span>) -> Self {
        Self { error: error.into(), script: script.clone(), span }
    }

    pub(super) fn of(fault: Fault, script: &Arc<Script>) -> Self {
        Self::new(fault.error, script, Some(fault.span))
    }

    /// The cause, and what to do next.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The script's file; empty if it came from none.
    pub fn file(&self) -> &str {
        &self.script.name
    }

    /// The start of the line, up to the fault.
    fn before(&self, span: &Span) -> &str {
        self.script.text[..span.start].rsplit(['\n', '\r']).next().unwrap_or_default()
    }

    /// The line and the column, both from 1.
    pub fn place(&self) -> Option<(usize, usize)> {
        let span = self.span.as_ref()?;
        let earlier = &self.script.text[..span.start];
        let breaks = earlier.matches(['\n', '\r']).count() - earlier.matches("\r\n").count();
        Some((breaks + 1, self.before(span).chars().count() + 1))
    }

    /// The message, with the source underlined.
    pub fn show(&self, screen: &Screen) -> String {
        let mut diagnostic = MietteDiagnostic::new(printable(self.error.message()));
        diagnostic.help = self.error.advice().map(printable);
        let report = match self.span.as_ref().zip(self.place()) {
            None => miette::Report::new(diagnostic),
            Some((span, place)) => {
                let start = |text: &str| {
                    printable(
                        &text
                            .chars()
                            .take_while(|c| !matches!(c, '\n' | '\r'))
                            .take(AROUND)
                            .collect::<String>(),
                    )
                };
                let before = self.before(span);
                let before =
                    printable(&before[before.char_indices().rev().nth(AROUND).map_or(0, |(at, _)| at)..]);
                let (fault, rest) =
                    (start(&self.script.text[span.clone()]), start(&self.script.text[span.start..]));
                let label = LabeledSpan::underline(before.len()..before.len() + fault.len().max(1));
                let excerpt =
                    Excerpt { name: printable(self.file()), text: format!("{before}{rest} \n"), place };
                miette::Report::new(diagnostic.with_label(label)).with_source_code(excerpt)
            }
        };
        let theme = if screen.colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let handler = GraphicalReportHandler::new_themed(theme)
            .with_width(screen.width.max(20))
            .with_break_words(false);
        let handler = handler
            .with_word_separator(textwrap::WordSeparator::AsciiSpace)
            .with_word_splitter(textwrap::WordSplitter::NoHyphenation);
        let mut shown = String::new();
        match handler.render_report(&mut shown, report.as_ref()) {
            Ok(()) => {
                shown.lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim_matches('\n').to_owned()
            }
            Err(_) => printable(&self.to_string()),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error, &Arc::new(Script::new("")), None)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Some((line, column)) => write!(f, "line {line}, column {column}: {}", self.error),
            None => self.error.fmt(f),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{}", self.show(&Screen::default()))
    }
}

impl std::error::Error for Failure {}
