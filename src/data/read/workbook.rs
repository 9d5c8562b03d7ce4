//! Spreadsheets. A sheet is turned into CSV in memory, so that one set of rules reads both.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{Data, DataType, Range, Reader, Sheets};

use super::number::{self, Readings};
use super::{Reading, Sink, delimited};
use crate::base::{Error, Remark, Result, bail, text};

pub fn read(path: &Path, reading: &Reading, said: &mut Vec<Remark>, sink: &mut Sink) -> Result<()> {
    let unreadable = |error: calamine::Error| {
        Error::new(format!("this is not a readable workbook: {error}"))
            .help("save it again as .xlsx, without a password")
    };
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
        let mut range = workbook.worksheet_range(&names[at]).map_err(unreadable)?;
        // A cover sheet of notes is no table.
        if candidates.last() != Some(&at) && (range.height() < 2 || range.width() < 2) {
            continue;
        }
        if candidates.len() > 1 {
            said.push(Remark::Note(format!(
                "Read the sheet \"{}\" of {}; sheet= chooses another.",
                names[at],
                text::list(&names)
            )));
        }
        if range.cells().any(|cell| *cell.2 == Data::Empty) {
            fill_gaps(&mut workbook, &names[at], &mut range, said)?;
        }
        if reading.options.decimal != Some(b'.') {
            settle_points(&mut range, reading.options.decimal, said);
        }
        let rows_above = range.start().map_or(0, |(row, _)| row as usize);
        let mut csv = csv::Writer::from_writer(vec![b'\n'; rows_above]);
        for row in range.rows() {
            reading.job.check()?;
            csv.write_record(row.iter().map(spelt)).map_err(|error| Error::new(error.to_string()))?;
        }
        drop(range);
        let csv = csv.into_inner().map_err(|error| Error::new(error.to_string()))?;
        return delimited::read(&csv[..], csv.len(), true, reading, said, sink);
    }
    bail!("the workbook has no visible sheet"; "name one with sheet=")
}

/// A cell merged down a column holds for each of its rows. A formula without a stored value is an error.
fn fill_gaps(
    workbook: &mut Sheets<BufReader<File>>,
    sheet: &str,
    range: &mut Range<Data>,
    said: &mut Vec<Remark>,
) -> Result<()> {
    let Sheets::Xlsx(book) = workbook else { return Ok(()) };
    let formulas = book.worksheet_formula(sheet).unwrap_or_default();
    let (top, left) = formulas.start().unwrap_or_default();
    let mut places = formulas.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32));
    if !formulas.is_empty()
        && places.all(|place| range.get_value(place).is_none_or(|value| *value == Data::Empty))
    {
        bail!("the formulas from row {} on have no stored values", top + 1; "open the workbook in a spreadsheet program, and save it");
    }
    let (mut merged, last) =
        (book.merge_cells_by_sheet_name(sheet).unwrap_or_default(), range.end().unwrap_or_default().0);
    merged.retain(|area| {
        area.start.1 == area.end.1 && range.start().is_some_and(|start| area.start.0 > start.0)
    });
    for area in &merged {
        let Some(value) = range.get_value(area.start).cloned() else { continue };
        (area.start.0..=area.end.0.min(last))
            .for_each(|row| range.set_value((row, area.start.1), value.clone()));
    }
    said.extend(
        (!merged.is_empty()).then(|| Remark::Note("A merged cell holds for each of its rows.".into())),
    );
    Ok(())
}

/// Once it is CSV, the text 1.200 looks like a true number. Beside texts such as 2,5 it is 1200.
fn settle_points(range: &mut Range<Data>, decimal: Option<u8>, said: &mut Vec<Remark>) {
    let readings = || {
        range
            .used_cells()
            .filter_map(|(row, column, cell)| Some((row, column, cell.get_string()?)))
            .map(|(row, column, text)| (row, column, text, Readings::of(text)))
    };
    if decimal.or_else(|| number::agreed(readings().filter_map(|cell| cell.3.proves()))) != Some(b',') {
        return;
    }
    let doubtful: Vec<_> = readings()
        .filter(|cell| cell.2.contains('.') && cell.3.is_ambiguous())
        .map(|(row, column, text, readings)| {
            (row, column, text.to_owned(), readings.comma.unwrap_or_default())
        })
        .collect();
    said.extend(doubtful.first().filter(|_| decimal.is_none()).map(|(_, _, text, number)| {
        Remark::Warning(format!("Took the text {text} as {number}, to agree with the decimal commas; decimal=\".\" gives the other reading."))
    }));
    doubtful.into_iter().for_each(|(row, column, _, number)| range[(row, column)] = Data::Float(number));
}

fn spelt(cell: &Data) -> String {
    match cell {
        Data::Float(number) => text::exact(*number),
        Data::Bool(truth) => truth.to_string().to_uppercase(),
        // The reader takes the apostrophe off again, so that text is kept exactly.
        Data::String(text) if super::formula_like(text) => format!("'{text}"),
        Data::DateTime(moment) if moment.is_datetime() => match moment.as_datetime() {
            Some(moment) => {
                moment.to_string().trim_start_matches("1899-12-31 ").trim_end_matches(" 00:00:00").to_owned()
            }
            None => cell.to_string(),
        },
        other => other.to_string(),
    }
}
