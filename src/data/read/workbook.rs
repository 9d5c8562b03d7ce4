//! Spreadsheets. A sheet is read as CSV, so that one set of rules reads both.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{Data, Dimensions, Reader, Sheets, Xlsx, XlsxError};

use super::grid::{Grid, Value};
use super::{Reading, Sink, delimited};
use crate::base::{Error, Remark, Result, bail, file, text};

pub fn read(path: &Path, reading: &Reading, said: &mut Vec<Remark>, sink: &mut Sink) -> Result<()> {
    let mut workbook = calamine::open_workbook_auto(path).map_err(unreadable)?;
    let names = workbook.sheet_names();
    let candidates = match &reading.options.sheet {
        Some(wanted) => {
            let by_number =
                || wanted.parse::<usize>().ok().filter(|n| (1..=names.len()).contains(n)).map(|n| n - 1);
            let at = text::position(wanted, names.iter().map(String::as_str)).or_else(by_number);
            vec![at.ok_or_else(|| Error::unknown("sheet", wanted, &names))?]
        }
        None => {
            let sheets = workbook.sheets_metadata().iter().enumerate();
            sheets
                .filter(|(_, sheet)| sheet.visible == calamine::SheetVisible::Visible)
                .map(|(at, _)| at)
                .collect()
        }
    };
    for &at in &candidates {
        let (cells, merged) =
            rayon::join(|| cells(&mut workbook, &names[at], reading), || merged(path, &names[at]));
        let Cells { mut grid, uncomputed } = cells?;
        // A cover sheet of notes is no table.
        if candidates.last() != Some(&at) && !grid.is_table() {
            continue;
        }
        // Without a gap among the values, nothing in the table is left to a formula or a merged cell.
        let has_gaps = grid.has_gaps();
        if let Some(row) = uncomputed.filter(|_| has_gaps) {
            bail!("the formulas from row {} on have no stored values", row + 1; "open the workbook in a spreadsheet program, and save it");
        }
        if candidates.len() > 1 {
            said.push(Remark::Note(format!(
                "Read the sheet \"{}\" of {}; sheet= chooses another.",
                names[at],
                text::list(&names)
            )));
        }
        let mut repeated = false;
        for Dimensions { start, end } in
            merged.into_iter().filter(|area| has_gaps && area.start.1 == area.end.1)
        {
            repeated |= grid.repeat_down(place(start), end.0 as usize)?;
        }
        said.extend(repeated.then(|| Remark::Note("A merged cell holds for each of its rows.".into())));
        if reading.options.decimal != Some(b'.') {
            grid.settle_points(reading.options.decimal, said);
        }
        drop(workbook);
        let bytes = grid.bytes();
        return delimited::read(grid.into_csv(), bytes, true, reading, said, sink);
    }
    bail!("the workbook has no visible sheet"; "name one with sheet=")
}

fn unreadable(error: impl Into<calamine::Error>) -> Error {
    Error::new(format!("this is not a readable workbook: {}", error.into()))
        .help("save it again as .xlsx, without a password")
}

fn place((row, column): (u32, u32)) -> (usize, usize) {
    (row as usize, column as usize)
}

/// The merged areas of an xlsx sheet. They come after its cells, so finding them takes a pass of its own.
fn merged(path: &Path, sheet: &str) -> Vec<Dimensions> {
    let book =
        file::ending(path).starts_with("xls").then(|| calamine::open_workbook::<Xlsx<_>, _>(path).ok());
    book.flatten().and_then(|mut book| book.merge_cells_by_sheet_name(sheet).ok()).unwrap_or_default()
}

#[derive(Default)]
struct Cells {
    grid: Grid,
    /// The first row with a formula, if no formula has a stored value.
    uncomputed: Option<u32>,
}

fn cells(workbook: &mut Sheets<BufReader<File>>, sheet: &str, reading: &Reading) -> Result<Cells> {
    let mut grid = Grid::default();
    let Sheets::Xlsx(book) = workbook else {
        let range = workbook.worksheet_range(sheet).map_err(unreadable)?;
        let (top, left) = place(range.start().unwrap_or_default());
        for (row, column, cell) in range.used_cells() {
            put(&mut grid, (top + row, left + column), cell)?;
        }
        return Ok(Cells { grid, uncomputed: None });
    };
    let mut reader = match book.worksheet_cells_reader(sheet) {
        Err(XlsxError::NotAWorksheet(_)) => return Ok(Cells::default()),
        reader => reader.map_err(unreadable)?,
    };
    let (mut first_formula, mut computed) = (None, false);
    while let Some(cell) = reader.next_cell_with_formula().map_err(unreadable)? {
        reading.job.check()?;
        let value = Data::from(cell.value);
        if cell.formula.is_some_and(|formula| !formula.is_empty()) {
            (first_formula, computed) =
                (first_formula.or(Some(cell.pos.0)), computed || value != Data::Empty);
        }
        put(&mut grid, place(cell.pos), &value)?;
    }
    Ok(Cells { grid, uncomputed: first_formula.filter(|_| !computed) })
}

fn put(grid: &mut Grid, place: (usize, usize), cell: &Data) -> Result<()> {
    let value = match cell {
        Data::Empty => Value::Empty,
        Data::Float(number) => Value::Number(*number),
        Data::String(text) => grid.text(text),
        Data::Bool(truth) => grid.text(&truth.to_string().to_uppercase()),
        Data::DateTime(moment) => match moment.as_datetime().filter(|_| moment.is_datetime()) {
            Some(moment) => {
                grid.text(moment.to_string().trim_start_matches("1899-12-31 ").trim_end_matches(" 00:00:00"))
            }
            None => Value::Number(moment.as_f64()),
        },
        other => grid.text(&other.to_string()),
    };
    grid.set(place, value)
}
