//! A run as one self-contained page.

use std::path::PathBuf;

use super::VERSION;
use crate::base::{Job, Result, file};
use crate::interpreter::Failure;
use crate::output::html::{escape, fragment, preformatted, prose};
use crate::output::{Output, Screen};

const STYLE: &str = "\
:root{color-scheme:light dark}body{font:16px/1.5 system-ui,sans-serif;max-width:56rem;margin:2rem auto;padding:0 1rem}\
pre{overflow-x:auto}.source pre,.error pre{background:#8882;padding:.5rem .8rem;border-radius:4px}.error{border-left:3px solid #d55e00}\
table{border-collapse:collapse;font-size:.9rem;margin-bottom:.8rem;border-bottom:1px solid}th,td{padding:.1rem .7rem}thead{border-block:1px solid}\
figure{margin:1rem 0}svg{max-width:100%;height:auto}footer{margin-top:3rem;opacity:.7}";

pub struct Report {
    path: PathBuf,
    title: String,
    /// The seed at the end of the run.
    pub seed: u64,
    body: String,
    /// Lines that may yet be joined by more of their kind.
    paragraph: Vec<String>,
    statements: Vec<String>,
}

impl Report {
    pub fn new(path: PathBuf, title: Option<String>) -> Self {
        let title = title.unwrap_or_else(|| "dda report".into());
        Self { path, title, seed: 1, body: String::new(), paragraph: Vec::new(), statements: Vec::new() }
    }

    fn end_paragraph(&mut self) {
        if !self.paragraph.is_empty() {
            self.body += &format!("<p>{}</p>\n", prose(&std::mem::take(&mut self.paragraph).join(" ")));
        }
    }

    fn end_statements(&mut self) {
        if !self.statements.is_empty() {
            self.body += &format!(
                "<div class=\"source\">{}</div>\n",
                preformatted(&std::mem::take(&mut self.statements).join("\n"))
            );
        }
    }

    fn add(&mut self, html: &str) {
        self.end_paragraph();
        self.end_statements();
        self.body += html;
        self.body += "\n";
    }

    /// A comment is prose. One that begins `##` is a heading, and an empty one ends a paragraph.
    pub fn comment(&mut self, comment: &str) {
        self.end_statements();
        match comment.trim_start_matches('#').trim() {
            _ if comment.starts_with("#!") => {}
            "" => self.end_paragraph(),
            text if comment.starts_with("##") => self.add(&format!("<h2>{}</h2>", prose(text))),
            text => self.paragraph.push(text.into()),
        }
    }

    pub fn statement(&mut self, source: &str) {
        self.end_paragraph();
        self.statements.push(source.into());
    }

    pub fn output(&mut self, output: &Output) {
        self.add(&fragment(output));
    }

    pub fn failure(&mut self, failure: &Failure) {
        self.add(&format!("<div class=\"error\">{}</div>", preformatted(&failure.show(&Screen::default()))));
    }

    pub fn write(mut self) -> Result<PathBuf> {
        let seed = if self.seed == 1 {
            "Seed 1".into()
        } else {
            format!("Seed 1 at the start and {} at the end", self.seed)
        };
        self.add(&format!("<footer>Made by dda {VERSION}. {seed}.</footer>"));
        let (title, body) = (escape(&self.title), self.body);
        let head = format!(
            r#"<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title><style>{STYLE}</style>"#
        );
        let page = format!(
            "<!doctype html>\n<html lang=\"en\"><head>{head}</head>\n<body><h1>{title}</h1>\n{body}</body></html>\n"
        );
        file::write(&self.path, &Job::default(), |out| Ok(out.write_all(page.as_bytes())?))
            .map(|()| self.path)
    }
}
