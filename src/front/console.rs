//! Results on standard output, and progress and errors on standard error.

use std::io::{BufWriter, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use indicatif::{ProgressBar, ProgressStyle};

use super::report::Report;
use crate::base::{Error, Progress, Remark, Result};
use crate::interpreter::{Failure, Host, Interpreter, Script};
use crate::output::{Output, Screen, json};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Tables and figures for people
    #[default]
    Text,
    /// One object a line, with all rows and full precision
    Json,
}

pub struct Console {
    format: Format,
    report: Option<Report>,
    bar: Option<ProgressBar>,
    /// Whether the last thing printed was a remark; `None` if nothing was.
    last_was_remark: Option<bool>,
    /// Why standard output takes no more.
    broken: Option<std::io::Error>,
}

fn screen(terminal: &::console::Term, colour: bool) -> Screen {
    let asked = || std::env::var("COLUMNS").ok()?.parse().ok();
    let width = terminal
        .size_checked()
        .map(|size| usize::from(size.1))
        .or_else(asked)
        .unwrap_or(Screen::default().width);
    Screen { width, colour }
}

pub fn standard_output() -> Screen {
    screen(&::console::Term::stdout(), ::console::colors_enabled())
}

impl Console {
    pub fn new(format: Format, report: Option<Report>) -> Self {
        Self { format, report, bar: None, last_was_remark: None, broken: None }
    }

    /// Runs a script, during which Ctrl-C stops the statement and not the program.
    pub fn run(&mut self, interpreter: &mut Interpreter, script: &Script) -> Result<(), Failure> {
        // Only the first call installs the handler.
        let _ = ctrlc::set_handler(|| INTERRUPTED.store(true, Relaxed));
        INTERRUPTED.store(false, Relaxed);
        self.last_was_remark = None;
        let result = interpreter.run(script, self);
        self.report.iter_mut().for_each(|report| report.seed = interpreter.seed());
        result
    }

    fn print(&mut self, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) {
        if self.broken.is_none() {
            let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
            self.broken = write(&mut out).and_then(|()| out.flush()).err();
        }
    }

    /// Whether the reader of standard output has gone, as `head` does.
    fn is_closed(&self) -> bool {
        self.broken.as_ref().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    }

    pub fn fail(&mut self, failure: &Failure) {
        self.report.iter_mut().for_each(|report| report.failure(failure));
        if self.format == Format::Json && self.broken.is_none() {
            let (line, column) = failure.place().unzip();
            let file = Some(failure.file()).filter(|file| !file.is_empty());
            let object = serde_json::json!({"kind": "error", "text": failure.error().to_string(), "line": line, "column": column, "file": file});
            return self.print(|out| writeln!(out, "{object}"));
        }
        let shown = failure.show(&screen(&::console::Term::stderr(), ::console::colors_enabled_stderr()));
        let _ = writeln!(std::io::stderr(), "{shown}");
    }

    /// Writes the report, and fails if output was lost.
    pub fn finish(&mut self) -> Result<()> {
        if let Some(report) = self.report.take() {
            let path = report.write()?;
            self.output(Output::Remark(Remark::Note(format!("Saved the report to {}.", path.display()))));
        }
        match &self.broken {
            Some(error) if !self.is_closed() => {
                Err(Error::new(format!("cannot write to standard output: {error}")))
            }
            _ => Ok(()),
        }
    }
}

impl Host for Console {
    fn output(&mut self, output: Output) {
        self.report.iter_mut().for_each(|report| report.output(&output));
        if self.format == Format::Json {
            return self.print(|out| json::line(out, &output));
        }
        let (shown, is_remark) = (standard_output().show(&output), matches!(output, Output::Remark(_)));
        if !shown.is_empty() {
            let gap =
                self.last_was_remark.replace(is_remark).is_some_and(|was_remark| !(was_remark && is_remark));
            self.print(|out| writeln!(out, "{}{shown}", if gap { "\n" } else { "" }));
        }
    }

    fn statement(&mut self, source: &str) {
        self.report.iter_mut().for_each(|report| report.statement(source));
    }

    fn comment(&mut self, text: &str) {
        self.report.iter_mut().for_each(|report| report.comment(text));
    }

    fn progress(&mut self, progress: Option<Progress>) {
        let Some(Progress { label, done, total }) = progress.filter(|_| std::io::stderr().is_terminal())
        else {
            return self.bar.take().iter().for_each(ProgressBar::finish_and_clear);
        };
        let template = if total == 0 {
            "{spinner} {msg} {elapsed}"
        } else {
            "{spinner} {msg} {bar:30} {percent}% {elapsed}"
        };
        let bar = self.bar.get_or_insert_with(ProgressBar::no_length);
        bar.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()),
        );
        bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        bar.set_message(label);
        bar.tick();
    }

    /// A reader that has gone does not stop the script: its later statements may save files.
    fn is_interrupted(&self) -> bool {
        INTERRUPTED.load(Relaxed)
    }
}
