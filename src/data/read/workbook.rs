//! Spreadsheets. A sheet is turned into CSV in memory, so that one set of rules reads both.

use std::path::Path;

use calamine::{Data, Reader};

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
        let range = workbook.worksheet_range(&names[at]).map_err(unreadable)?;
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
        let rows_above = range.start().map_or(0, |(row, _)| row as usize);
        let mut csv = csv::Writer::from_writer(vec![b'\n'; rows_above]);
        for row in range.rows() {
            reading.job.check()?;
            csv.write_record(row.iter().map(spelt)).map_err(|error| Error::new(error.to_string()))?;
        }
        drop(range);
        let csv = csv.into_inner().map_err(|error| Error::new(error.to_string()))?;
        return delimited::read(&csv[..], true, reading, said, sink);
    }
    bail!("the workbook has no visible sheet"; "name one with sheet=")
}

fn spelt(cell: &Data) -> String {
    match cell {
        Data::Float(number) => text::exact(*number),
        Data::Bool(truth) => truth.to_string().to_uppercase(),
        // The reader takes the apostrophe off again, so that text is kept exactly.
        Data::String(text) if super::formula_like(text) => format!("'{text}"),
        Data::DateTime(moment) if moment.is_datetime() => match moment.as_datetime() {
            Some(moment) => moment.to_string().trim_end_matches(" 00:00:00").to_owned(),
            None => cell.to_string(),
        },
        other => other.to_string(),
    }
}
