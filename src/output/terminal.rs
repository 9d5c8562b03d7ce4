//! Outputs as plain or coloured text of a given width.

use comfy_table::{CellAlignment, ContentArrangement, LineStyle, TableStyle};
use console::{Style, measure_text_width};

use super::{Output, is_numeric, left_out, rounded_cell, rows_shown};
use crate::base::{Remark, Table, text};

/// The most times that a wide table is continued below itself.
const BLOCKS: usize = 4;
/// Longer cells are wrapped to fit.
const WIDE_CELL: usize = 30;

/// Where text is shown.
#[derive(Debug, Clone, Copy)]
pub struct Screen {
    /// The width in characters.
    pub width: usize,
    /// Whether ANSI colours may be used.
    pub colour: bool,
}

impl Default for Screen {
    fn default() -> Self {
        Self { width: 100, colour: false }
    }
}

/// Text on one line, with no character that a terminal or an XML parser would act on.
pub fn printable(text: &str) -> String {
    let safe = |c: char| match c {
        '\n' | '\r' | '\t' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => '�',
        _ if c.is_control() => '�',
        _ => c,
    };
    text.chars().map(safe).collect()
}

impl Screen {
    /// An output as lines of text, without a final line break. Empty if it is not meant for people.
    pub fn show(&self, output: &Output) -> String {
        match output {
            Output::Table(table) => self.table(table),
            Output::Data(_) => String::new(),
            Output::Figure(figure) => figure.chart().text(self),
            Output::Remark(Remark::Note(note)) => self.prose(note, &Style::new()),
            Output::Remark(Remark::Warning(warning)) => {
                self.prose(&format!("warning: {warning}"), &Style::new().yellow())
            }
            Output::Text(text) => text.lines().map(printable).collect::<Vec<_>>().join("\n"),
        }
    }

    pub(crate) fn paint(&self, text: &str, style: &Style) -> String {
        style.clone().force_styling(self.colour).apply_to(text).to_string()
    }

    pub(crate) fn prose(&self, text: &str, style: &Style) -> String {
        let options =
            textwrap::Options::new(self.width.max(20)).word_splitter(textwrap::WordSplitter::NoHyphenation);
        let options = options.word_separator(textwrap::WordSeparator::AsciiSpace);
        self.paint(&textwrap::fill(&printable(text), options), style)
    }

    fn table(&self, table: &Table) -> String {
        let (rows, headings) = (rows_shown(table), table.headings());
        let width = |cells: &[String]| {
            cells.iter().map(|cell| measure_text_width(cell)).max().unwrap_or(0).min(WIDE_CELL) + 2
        };
        let mut blocks: Vec<Vec<(usize, Vec<String>)>> = Vec::new();
        let (mut room, mut columns) = (0usize, 0);
        for (at, heading) in headings.iter().enumerate() {
            // A star follows an emphasised cell, and a space the others of its column.
            let is_marked = |row: usize| table.marked.contains(&(row, at));
            let unmarked = if (0..rows).any(is_marked) { " " } else { "" };
            let cell =
                |row: usize| rounded_cell(table, row, at, None) + if is_marked(row) { "*" } else { unmarked };
            let cells = std::iter::once((*heading).to_owned()).chain((0..rows).map(cell));
            let cells: Vec<String> = cells.map(|cell| printable(&text::shorten(&cell, 400))).collect();
            if at == 0 || (at > 1 && width(&cells) > room) {
                if blocks.len() == BLOCKS {
                    break;
                }
                let first: Vec<_> = blocks.first().map(|block| block[0].clone()).into_iter().collect();
                room = self.width.saturating_sub(first.first().map_or(0, |first| width(&first.1)));
                blocks.push(first);
            }
            (room, columns) = (room.saturating_sub(width(&cells)), at + 1);
            blocks.last_mut().into_iter().for_each(|block| block.push((at, cells.clone())));
        }
        let title = Some(table.title())
            .filter(|title| !title.is_empty())
            .map(|title| self.prose(title, &Style::new().bold()));
        let blocks: Vec<String> = blocks.iter().map(|block| self.block(table, block)).collect();
        let rest = left_out(table.rows() - rows, headings.len() - columns)
            .map(|rest| self.prose(&rest, &Style::new().dim()));
        title.into_iter().chain([blocks.join("\n\n")]).chain(rest).collect::<Vec<_>>().join("\n")
    }

    fn block(&self, table: &Table, columns: &[(usize, Vec<String>)]) -> String {
        let mut drawn = comfy_table::Table::new();
        drawn.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─')));
        drawn
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(self.width.clamp(20, 10_000) as u16);
        drawn.set_header(columns.iter().map(|column| &column.1[0]));
        for row in 1..columns[0].1.len() {
            drawn.add_row(columns.iter().map(|column| &column.1[row]));
        }
        for (column, (at, _)) in drawn.column_iter_mut().zip(columns) {
            column.set_cell_alignment(if is_numeric(table, *at) {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        drawn.trim_fmt()
    }
}
