//! What a statement gives back, and its forms for the terminal, notebooks, programs and files.

pub(crate) mod chart;
mod evcxr;
pub(crate) mod figure;
pub(crate) mod html;
pub(crate) mod json;
mod terminal;
pub(crate) mod write;

pub use figure::Figure;
pub use terminal::Screen;
pub(crate) use terminal::printable;

use crate::base::{Cell, Remark, Style, Table, text};

/// One part of a statement's result.
#[derive(Clone)]
pub enum Output {
    /// A table.
    Table(Table),
    /// A table for programs and for `save`; people are shown another form of it.
    Data(Table),
    /// A figure and the data behind it.
    Figure(Figure),
    /// A note or a warning.
    Remark(Remark),
    /// Lines whose layout matters, such as a tree or a help page.
    Text(String),
}

impl Output {
    /// The table, or the data behind the figure.
    pub fn table(&self) -> Option<&Table> {
        match self {
            Self::Table(table) | Self::Data(table) => Some(table),
            Self::Figure(figure) => Some(figure.table()),
            Self::Remark(_) | Self::Text(_) => None,
        }
    }
}

/// A cell as people read it: rounded by its column's style, or to `digits` decimals.
fn rounded_cell(table: &Table, row: usize, column: usize, digits: Option<usize>) -> String {
    let number = match table.cell(row, column) {
        Cell::Number(number) => number,
        Cell::Missing if table.spells_undefined => return "undefined".into(),
        Cell::Missing => return "–".into(),
        other => return other.to_string(),
    };
    match (table.style(column), digits) {
        (Style::Exact, None) => text::exact(format!("{number:.9e}").parse().unwrap_or(number)),
        (Style::Significant, None) => text::rounded(number),
        (Style::PValue, None) if number < 0.001 => "<0.001".into(),
        _ if number.abs() >= 1e9 => text::rounded(number),
        (_, digits) => {
            let fixed = format!("{number:.*}", digits.unwrap_or(3));
            if fixed.bytes().all(|byte| b"-0.".contains(&byte)) { fixed.replace('-', "") } else { fixed }
        }
    }
}

/// Whether a column holds numbers, judged by its first rows.
fn is_numeric(table: &Table, column: usize) -> bool {
    let mut cells = (0..table.rows().min(100)).map(|row| table.cell(row, column));
    cells.all(|cell| !matches!(cell, Cell::Text(_) | Cell::Flag(_)))
}

/// How many rows of a table people are shown.
fn rows_shown(table: &Table) -> usize {
    crate::base::text::lines_shown(table.rows(), table.shows)
}

/// The line under a table that was cut.
fn left_out(rows: usize, columns: usize) -> Option<String> {
    let parts = [(rows, "more row"), (columns, "more column")].into_iter().filter(|part| part.0 > 0);
    let parts: Vec<String> = parts.map(|(number, noun)| text::count(number, noun)).collect();
    (!parts.is_empty()).then(|| format!("… {}; `save` writes the whole table", parts.join(" and ")))
}
