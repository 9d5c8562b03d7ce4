//! Outputs as HTML that takes its colours from the page.

use std::fmt::Write;

use super::{Output, is_numeric, left_out, printable, rounded_cell, rows_shown};
use crate::base::{Remark, Table};

const COLUMNS: usize = 60;

/// Text that stays text, within an element or an attribute.
pub fn escape(text: &str) -> String {
    html_escape::encode_quoted_attribute(&printable(text)).into_owned()
}

/// A sentence, with what it has in `back quotes` as code.
pub fn prose(text: &str) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    let part = |(at, part): (usize, &&str)| {
        if at % 2 == 1 { format!("<code>{}</code>", escape(part)) } else { escape(part) }
    };
    if parts.len() % 2 == 1 { parts.iter().enumerate().map(part).collect() } else { escape(text) }
}

pub fn preformatted(text: &str) -> String {
    format!("<pre>{}</pre>", text.lines().map(escape).collect::<Vec<_>>().join("\n"))
}

/// The classes keep MathJax from typesetting labels such as `$5 to $10`.
fn block(style: &str, content: &str) -> String {
    format!(r#"<div class="tex2jax_ignore mathjax_ignore" style="{style}">{content}</div>"#)
}

pub fn table(table: &Table) -> String {
    let (rows, headings) = (rows_shown(table), table.headings());
    let columns = 0..headings.len().min(COLUMNS);
    let sides: Vec<&str> =
        columns.clone().map(|at| if is_numeric(table, at) { "right" } else { "left" }).collect();
    let mut html = block("font-weight:600;margin:.4em 0", &prose(table.title()));
    html += r#"<table style="font-variant-numeric:tabular-nums;margin-left:0"><thead><tr>"#;
    for at in columns.clone() {
        let _ = write!(html, r#"<th style="text-align:{}">{}</th>"#, sides[at], escape(headings[at]));
    }
    html += "</tr></thead><tbody>";
    for row in 0..rows {
        html += "<tr>";
        for at in columns.clone() {
            let weight = if table.marked.contains(&(row, at)) { ";font-weight:700" } else { "" };
            let cell = escape(&rounded_cell(table, row, at, None));
            let _ = write!(html, r#"<td style="text-align:{}{weight}">{cell}</td>"#, sides[at]);
        }
        html += "</tr>";
    }
    html += "</tbody></table>";
    html.extend(
        left_out(table.rows() - rows, headings.len() - columns.len())
            .map(|rest| block("opacity:.7", &prose(&rest))),
    );
    block("overflow-x:auto", &html)
}

/// An output as an HTML fragment; empty if it is not meant for people.
pub fn fragment(output: &Output) -> String {
    match output {
        Output::Table(shown) => table(shown),
        Output::Data(_) => String::new(),
        Output::Figure(figure) => format!("<figure>{}</figure>", figure.svg()),
        Output::Remark(Remark::Note(note)) => block("opacity:.8", &prose(note)),
        Output::Remark(Remark::Warning(warning)) => block(
            "border-left:3px solid #e69f00;padding-left:.6em",
            &format!("<b>Warning.</b> {}", prose(warning)),
        ),
        Output::Text(text) => block("", &preformatted(text)),
    }
}
