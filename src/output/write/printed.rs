//! Markdown and LaTeX: rounded tables for a paper.

use std::io::Write;

use super::in_blocks;
use crate::base::{Cell, Job, Result, Table};
use crate::output::{is_numeric, printable, rounded_cell};

pub fn escape_markdown(text: &str) -> String {
    let escaped = |c: char| "\\`*_[]<>|&#~$!@^".contains(c).then_some('\\').into_iter().chain([c]);
    printable(text).chars().flat_map(escaped).collect()
}

fn escape_latex(text: &str) -> String {
    let escaped = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '[' | ']' | '*' => format!("{{{c}}}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        '≤' => "$\\leq$".into(),
        '–' => "--".into(),
        _ => c.into(),
    };
    printable(text).chars().map(escaped).collect()
}

/// Writes every row through `line`, given its finished cells.
fn body(
    out: &mut dyn Write,
    table: &Table,
    job: &Job,
    cell: impl Fn(usize, usize) -> String + Sync,
    line: fn(&[String]) -> String,
) -> Result<()> {
    let columns = table.headings().len();
    let row = |row: usize| line(&(0..columns).map(|at| cell(row, at)).collect::<Vec<_>>());
    Ok(in_blocks(out, table, job, |mut rows, bytes| rows.try_for_each(|at| writeln!(bytes, "{}", row(at))))?)
}

pub fn markdown(out: &mut dyn Write, table: &Table, digits: Option<usize>, job: &Job) -> Result<()> {
    let line = |cells: &[String]| format!("| {} |", cells.join(" | "));
    let headings: Vec<String> = table.headings().into_iter().map(escape_markdown).collect();
    let rules: Vec<String> =
        (0..headings.len()).map(|at| if is_numeric(table, at) { "---:" } else { "---" }.into()).collect();
    if !table.title().is_empty() {
        writeln!(out, "{}\n", escape_markdown(table.title()))?;
    }
    writeln!(out, "{}\n{}", line(&headings), line(&rules))?;
    let cell = |row: usize, at: usize| {
        let text = escape_markdown(&rounded_cell(table, row, at, digits));
        if table.marked.contains(&(row, at)) { format!("**{text}**") } else { text }
    };
    body(out, table, job, cell, line)
}

pub fn latex(out: &mut dyn Write, table: &Table, digits: Option<usize>, job: &Job) -> Result<()> {
    let line = |cells: &[String]| format!("{} \\\\", cells.join(" & "));
    let headings: Vec<String> = table.headings().into_iter().map(escape_latex).collect();
    let sides: String = (0..headings.len()).map(|at| if is_numeric(table, at) { 'r' } else { 'l' }).collect();
    writeln!(out, "% {}\n% Needs \\usepackage{{booktabs}}.", printable(table.title()))?;
    writeln!(out, "\\begin{{tabular}}{{{sides}}}\n\\toprule\n{}\n\\midrule", line(&headings))?;
    let cell = |row: usize, at: usize| {
        let text = escape_latex(&rounded_cell(table, row, at, digits));
        let text = match (table.cell(row, at), text.strip_prefix('-')) {
            (Cell::Number(_) | Cell::Count(_), Some(size)) => format!("$-${size}"),
            _ => text,
        };
        if table.marked.contains(&(row, at)) { format!("\\textbf{{{text}}}") } else { text }
    };
    body(out, table, job, cell, line)?;
    Ok(writeln!(out, "\\bottomrule\n\\end{{tabular}}")?)
}
