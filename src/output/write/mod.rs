//! Tables, data and figures as files, in the format that the file's ending names.

mod columnar;
mod delimited;
mod printed;
mod workbook;

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use super::{Figure, json};
use crate::base::file::{self, Draft};
use crate::base::{Cell, Error, Job, Result, Table, bail};
use crate::data::Dataset;
use crate::data::layout::{Layout, path_beside};

/// The formats that `load` reads back.
pub const DATA: &[&str] = &["csv", "tsv", "xlsx", "parquet"];
/// The formats that are for reading, and so are rounded.
pub const PRINTED: &[&str] = &["md", "tex"];
pub const FIGURES: &[&str] = &["svg", "png", "pdf"];

/// Checks that `path` has one of `endings`.
pub fn check_ending(path: &Path, endings: &[&str]) -> Result<()> {
    if endings.contains(&file::ending(path).as_str()) {
        return Ok(());
    }
    let error = Error::new(format!("cannot save this as {}", path.display()));
    Err(error.help(format!("end the name in .{}", endings.join(", ."))).about(path.to_string_lossy()))
}

/// Formats blocks of rows in parallel, and writes them in order.
pub(super) fn in_blocks(
    out: &mut dyn Write,
    table: &Table,
    job: &Job,
    format: impl Fn(Range<usize>, &mut Vec<u8>) -> std::io::Result<()> + Sync,
) -> std::io::Result<()> {
    let size = (50_000 / table.headings().len().max(1)).max(1);
    let starts: Vec<usize> = (0..table.rows()).step_by(size).collect();
    let stage = job.stage("writing rows", starts.len());
    for starts in starts.chunks(2 * rayon::current_num_threads()) {
        let block = |&start: &usize| {
            let mut bytes = Vec::new();
            format(start..table.rows().min(start + size), &mut bytes).map(|()| bytes)
        };
        let blocks: Vec<_> = starts.par_iter().map(block).collect();
        blocks.into_iter().try_for_each(|block| out.write_all(&block?))?;
        stage.step(starts.len()).map_err(|error| std::io::Error::other(error.to_string()))?;
    }
    Ok(())
}

/// Errors of the file libraries, as ours.
fn failure(error: impl std::fmt::Display) -> Error {
    Error::new(error.to_string())
}

/// The table with its numbers rounded to so many decimals.
fn to_digits(table: &Table, digits: usize) -> Table {
    let rounded = move |cell: Cell| match cell {
        Cell::Number(number) => format!("{number:.digits$}").parse().map_or(cell, Cell::Number),
        other => other,
    };
    let source = std::sync::Arc::new(table.clone());
    let empty = Table::new(table.name(), table.rows()).titled(table.title());
    let with = |new: Table, (at, name): (usize, &&str)| {
        new.of(&source, name, move |old, row| rounded(old.cell(row, at)))
    };
    table.headings().iter().enumerate().fold(empty, with)
}

fn draft(table: &Table, path: &Path, digits: Option<usize>, job: &Job) -> Result<Draft> {
    let rounded = digits.map_or_else(|| table.clone(), |digits| to_digits(table, digits));
    Draft::new(path, |out| match file::ending(path).as_str() {
        "csv" => delimited::write(out, &rounded, b',', job),
        "tsv" => delimited::write(out, &rounded, b'\t', job),
        "json" => Ok(json::table(out, "table", &rounded, job)?),
        "xlsx" => workbook::write(out, &rounded, job),
        "parquet" => columnar::write(out, &rounded, job),
        "md" => printed::markdown(out, table, digits, job),
        "tex" => printed::latex(out, table, digits, job),
        _ => bail!("a table is saved as .csv, .tsv, .json, .xlsx, .parquet, .md or .tex"),
    })
}

impl Table {
    /// Writes the whole table, atomically, in the format of the file's ending.
    pub fn save(&self, path: impl AsRef<Path>, digits: Option<usize>, job: &Job) -> Result<()> {
        draft(self, path.as_ref(), digits, job)?.commit(job)
    }
}

impl Figure {
    /// Writes the figure, atomically, as SVG, PDF, or PNG with so many dots an inch.
    pub fn save(&self, path: impl AsRef<Path>, dots_per_inch: f32, job: &Job) -> Result<()> {
        check_ending(path.as_ref(), FIGURES)?;
        let bytes = match file::ending(path.as_ref()).as_str() {
            "png" => self.png(dots_per_inch)?,
            "pdf" => self.pdf()?,
            _ => self.svg().into_bytes(),
        };
        file::write(path.as_ref(), job, |out| Ok(out.write_all(&bytes)?))
    }
}

impl Dataset {
    /// Writes the data so that `load` gives it back. Returns whether that took a second, small file.
    pub fn save(&self, path: impl AsRef<Path>, job: &Job) -> Result<bool> {
        let path = path.as_ref();
        check_ending(path, DATA)?;
        let ((table, layout), beside) = (Layout::flatten(self), path_beside(path));
        let data = draft(&table, path, None, job)?;
        if layout.is_implied(self, &table) {
            data.commit(job)?;
            return if beside.exists() {
                Ok(std::fs::remove_file(beside).map(|()| false)?)
            } else {
                Ok(false)
            };
        }
        let json = layout.to_json(data.path())?;
        let layout = Draft::new(&beside, |out| Ok(out.write_all(json.as_bytes())?))?;
        data.commit(job)?;
        layout.commit(&Job::default()).map(|()| true)
    }
}
