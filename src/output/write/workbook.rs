//! Excel workbooks.

use std::io::Write;

use rust_xlsxwriter::{Format, Workbook};

use super::failure;
use crate::base::{Cell, Job, Result, Table, ensure};

pub fn write(out: &mut (dyn Write + Send), table: &Table, job: &Job) -> Result<()> {
    let headings = table.headings();
    ensure!(table.rows() < 1 << 20 && headings.len() <= 1 << 14, "the table is past Excel's limit of 1,048,575 rows and 16,384 columns";
        "save it as .csv or .parquet");
    let (mut book, bold) = (Workbook::new(), Format::new().set_bold());
    // In memory a cell takes over 100 bytes, so the rows of a large table wait in a temporary file, if one can be made.
    let is_large = table.rows() * headings.len() >= 100_000;
    let sheet = match is_large && book.set_tempdir(std::env::temp_dir()).is_ok() {
        true => book.add_worksheet_with_low_memory(),
        false => Ok(book.add_worksheet()),
    };
    let sheet = sheet
        .and_then(|sheet| sheet.set_name(table.name()))
        .and_then(|sheet| sheet.set_freeze_panes(1, 0))
        .map_err(failure)?;
    for (at, heading) in (0..).zip(&headings) {
        sheet.write_string_with_format(0, at, *heading, &bold).map_err(failure)?;
        sheet.set_column_width(at, heading.chars().count().clamp(10, 40) as f64 + 2.0).map_err(failure)?;
    }
    let stage = job.stage("writing rows", table.rows());
    for row in 0..table.rows() {
        for (at, heading) in headings.iter().enumerate() {
            let (line, column) = (row as u32 + 1, at as u16);
            let written = match table.cell(row, at) {
                Cell::Missing => continue,
                Cell::Text(text) => sheet.write_string(line, column, text),
                Cell::Flag(flag) => sheet.write_boolean(line, column, flag),
                number => sheet.write_number(line, column, number.number().unwrap_or_default()),
            };
            written.map_err(|error| failure(error).within(format!("row {line}, column `{heading}`")))?;
        }
        stage.step(1)?;
    }
    Ok(out.write_all(&book.save_to_buffer().map_err(failure)?)?)
}
