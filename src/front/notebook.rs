//! The interpreter as the language of a Jupyter kernel.

use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use dda_kernel::{Cell, Completeness, Display, Interrupt, Language, Traceback};
use serde_json::{Value, json};

use super::{FIRST_LINE, VERSION};
use crate::base::{Error, Progress, Result};
use crate::interpreter::{Host, Interpreter, Script};
use crate::output::{Output, Screen, html};

const REDRAW: Duration = Duration::from_millis(200);

pub fn serve(connection_file: &Path) -> Result<()> {
    let interrupt = Interrupt::default();
    let on_signal = interrupt.clone();
    ctrlc::set_handler(move || on_signal.raise()).map_err(|error| Error::new(error.to_string()))?;
    let served = dda_kernel::serve(connection_file, Notebook(Interpreter::new()), interrupt);
    served.map_err(|error| Error::from(error).within(format!("cannot serve {}", connection_file.display())))
}

struct Notebook(Interpreter);

struct Frontend<'a, 'b> {
    cell: &'a mut Cell<'b>,
    /// The progress bar's display, and when it was last drawn.
    bar: Option<(String, Instant)>,
}

fn display(output: &Output) -> Option<Display> {
    let plain = Some(Screen::default().show(output)).filter(|plain| !plain.is_empty())?;
    let Output::Figure(figure) = output else {
        return Some(Display {
            data: json!({"text/plain": plain, "text/html": html::fragment(output)}),
            metadata: json!({}),
        });
    };
    let svg = figure.svg();
    let mut data = json!({"text/plain": plain, "image/svg+xml": svg});
    if let Ok(png) = figure.fonts.png(&svg, 96.0) {
        data["image/png"] = BASE64_STANDARD.encode(png).into();
    }
    Some(Display { data, metadata: json!({}) })
}

fn bar(progress: Option<Progress>) -> Display {
    let (plain, html) = match progress {
        None => Default::default(),
        Some(Progress { label, total: 0, .. }) => {
            (format!("{label}…"), format!("<progress></progress> {label}"))
        }
        Some(Progress { label, done, total }) => {
            let plain = format!("{label}: {}%", 100 * done.min(total) / total);
            (plain.clone(), format!(r#"<progress value="{done}" max="{total}"></progress> {plain}"#))
        }
    };
    Display { data: json!({"text/plain": plain, "text/html": html}), metadata: json!({}) }
}

impl Host for Frontend<'_, '_> {
    fn output(&mut self, output: Output) {
        display(&output).into_iter().for_each(|display| self.cell.display(display));
    }

    fn progress(&mut self, progress: Option<Progress>) {
        match (&mut self.bar, progress) {
            (None, None) => {}
            (None, Some(_)) => self.bar = Some((self.cell.display_updatable(bar(progress)), Instant::now())),
            (Some((_, drawn)), Some(_)) if drawn.elapsed() < REDRAW => {}
            (Some((id, drawn)), _) => {
                self.cell.update(id, bar(progress));
                *drawn = Instant::now();
                self.bar.take_if(|_| progress.is_none());
            }
        }
    }

    fn is_interrupted(&self) -> bool {
        self.cell.is_interrupted()
    }
}

impl Language for Notebook {
    fn info(&self) -> Value {
        json!({
            "implementation": "dda",
            "implementation_version": VERSION,
            "banner": format!("dda {VERSION}. `help` lists the commands. Try:\n  {FIRST_LINE}"),
            "language_info": {
                "name": "dda",
                "version": VERSION,
                "mimetype": "text/x-rsrc",
                "file_extension": ".dda",
                "codemirror_mode": "r",
                "pygments_lexer": "r",
            },
        })
    }

    fn execute(&mut self, code: &str, cell: &mut Cell) -> Result<(), Traceback> {
        self.0.run(&Script::new(code), &mut Frontend { cell, bar: None }).map_err(|failure| Traceback {
            name: if failure.error().is_interruption() { "Interrupted" } else { "Error" }.into(),
            value: crate::output::printable(&failure.error().to_string()),
            lines: failure
                .show(&Screen { colour: true, ..Screen::default() })
                .lines()
                .map(String::from)
                .collect(),
        })
    }

    fn complete(&self, before_cursor: &str) -> (usize, Vec<String>) {
        let completion = self.0.complete(before_cursor);
        (completion.start, completion.candidates)
    }

    fn inspect(&self, code: &str, cursor: usize) -> Option<String> {
        Interpreter::inspect(code, cursor)
    }

    fn completeness(&self, code: &str) -> Completeness {
        match Interpreter::is_unfinished(code) {
            true => Completeness::Incomplete,
            false if self.0.check(&Script::new(code)).is_ok() => Completeness::Complete,
            false => Completeness::Invalid,
        }
    }
}
