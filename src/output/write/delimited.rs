//! CSV and TSV.

use std::io::Write;

use super::in_blocks;
use crate::base::text::exact_in;
use crate::base::{Cell, Job, Result, Table};
use crate::data::formula_like;

/// Text that a spreadsheet would run as a formula gets an apostrophe, which `load` takes off again.
fn inert(text: String) -> String {
    if formula_like(&text) { format!("'{text}") } else { text }
}

pub fn write(out: &mut dyn Write, table: &Table, separator: u8, job: &Job) -> Result<()> {
    let (headings, mut format) = (table.headings(), csv::WriterBuilder::new());
    format.delimiter(separator);
    format
        .from_writer(&mut *out)
        .write_record(headings.iter().map(|&heading| inert(heading.into())))
        .map_err(super::failure)?;
    Ok(in_blocks(out, table, job, |rows, bytes| {
        let (mut writer, mut room) = (format.from_writer(bytes), zmij::Buffer::new());
        for row in rows {
            for at in 0..headings.len() {
                match table.cell(row, at) {
                    Cell::Number(number) => writer.write_field(exact_in(number, &mut room).as_bytes()),
                    Cell::Text(text) => writer.write_field(inert(text)),
                    other => writer.write_field(other.to_string()),
                }?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
        writer.flush()
    })?)
}
