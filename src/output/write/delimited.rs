//! CSV and TSV.

use std::fmt::Write as _;
use std::io::Write;

use super::in_blocks;
use crate::base::{Cell, Job, Result, Table};
use crate::data::formula_like;

/// Text that a spreadsheet would run as a formula gets an apostrophe, which `load` takes off again.
fn inert(text: &str) -> String {
    if formula_like(text) { format!("'{text}") } else { text.to_owned() }
}

pub fn write(out: &mut dyn Write, table: &Table, separator: u8, job: &Job) -> Result<()> {
    let (headings, mut format) = (table.headings(), csv::WriterBuilder::new());
    format.delimiter(separator);
    format
        .from_writer(&mut *out)
        .write_record(headings.iter().map(|heading| inert(heading)))
        .map_err(super::failure)?;
    Ok(in_blocks(out, table, job, |rows, bytes| {
        let (mut writer, mut field) = (format.from_writer(bytes), String::new());
        for row in rows {
            for at in 0..headings.len() {
                field.clear();
                match table.cell(row, at) {
                    Cell::Text(text) => field = inert(&text),
                    other => write!(field, "{other}").map_err(std::io::Error::other)?,
                }
                writer.write_field(&field)?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
        writer.flush()
    })?)
}
