//! CSV and its kin: the text is cut into blocks of whole rows, which are parsed in parallel.

use std::io::Read;

use rayon::prelude::*;

use super::dialect::{self, Dialect};
use super::sheet::{Places, Raw, Sheet, Words};
use super::{Reading, Sink, number, typing};
use crate::base::text::count;
use crate::base::{Error, Remark, Result, limits};
use crate::data::MISSING;

const BLOCK_BYTES: usize = 1 << 20;
/// So much of the file's end is always in its last block, where footers are looked for.
const TAIL_BYTES: usize = 1 << 14;
const BLOCKS_AT_ONCE: usize = 8;

/// Whole rows of text, and the number of their first line.
struct Block {
    text: Vec<u8>,
    line: usize,
}

struct Blocks<R> {
    source: R,
    /// Text that was read but not yet handed out, and the number of its first line.
    rest: Block,
    ended: bool,
    /// Whether lines end in a lone carriage return.
    classic_mac: bool,
    separator: u8,
}

fn lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

impl<R: Read> Blocks<R> {
    fn read_more(&mut self) -> Result<()> {
        let text = &mut self.rest.text;
        let (old, wanted) = (text.len(), BLOCK_BYTES.max(text.len()));
        text.reserve(wanted);
        self.ended = (&mut self.source).take(wanted as u64).read_to_end(text)? < wanted;
        self.classic_mac |=
            old == 0 && self.rest.line == 1 && lines(text) * 4 < memchr::memchr_iter(b'\r', text).count();
        if self.classic_mac {
            text[old..].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Block>> {
        loop {
            let text = &self.rest.text;
            let known = if self.ended { text.len() } else { text.len().saturating_sub(TAIL_BYTES) };
            let (end, open_quote) = last_row_end(&text[..known], self.separator);
            if let Some(quote) = open_quote.filter(|_| self.ended || text.len() > limits::RECORD_BYTES.most) {
                let line = self.rest.line + lines(&text[..quote]);
                return Err(Error::new(format!("line {line}: a quote opens and is never closed"))
                    .help("close it, or double it"));
            }
            let end = if self.ended { text.len() } else { end };
            if self.ended && end == 0 {
                return Ok(None);
            } else if end > 0 {
                let rest =
                    Block { line: self.rest.line + lines(&text[..end]), text: self.rest.text.split_off(end) };
                let block = std::mem::replace(&mut self.rest, rest);
                if !self.ended {
                    self.read_more()?;
                }
                return Ok(Some(block));
            }
            limits::RECORD_BYTES.check(text.len() as f64)?;
            self.read_more()?;
        }
    }

    /// The next blocks of a text of so many `bytes`. Threads wait less in a larger batch, which a larger text can afford.
    fn batch(&mut self, bytes: usize) -> Result<Vec<Block>> {
        let count = (2 * rayon::current_num_threads()).max(bytes / (16 * BLOCK_BYTES)).min(BLOCKS_AT_ONCE);
        std::iter::from_fn(|| self.next().transpose()).take(count).collect()
    }
}

/// The end of the last complete row, and the place of a quote that is still open at the end.
fn last_row_end(text: &[u8], separator: u8) -> (usize, Option<usize>) {
    let (mut end, mut open, mut closed_at) = (0, None, 0);
    let mut unquoted = |from: usize, to: usize| {
        end = memchr::memrchr(b'\n', &text[from..to]).map_or(end, |newline| from + newline + 1);
    };
    for quote in memchr::memchr_iter(b'"', text) {
        if open.take().is_some() {
            closed_at = quote + 1;
        } else if quote == closed_at || [separator, b'\n', b'\r'].contains(&text[quote - 1]) {
            unquoted(closed_at, quote);
            open = Some(quote);
        }
    }
    if open.is_none() {
        unquoted(closed_at, text.len());
    }
    (end, open)
}

/// Reads delimited text of about so many `bytes`; `from_workbook` says that dda wrote it from a workbook's cells.
pub fn read(
    source: impl Read + Send,
    bytes: usize,
    from_workbook: bool,
    reading: &Reading,
    said: &mut Vec<Remark>,
    sink: &mut Sink,
) -> Result<()> {
    let rest = Block { text: Vec::new(), line: 1 };
    let mut blocks = Blocks { source, rest, ended: false, classic_mac: false, separator: b',' };
    while !blocks.ended && lines(&blocks.rest.text) < 4 {
        limits::RECORD_BYTES.check((blocks.rest.text.len() / 4) as f64)?;
        blocks.read_more()?;
    }
    let start = &blocks.rest.text;
    if start.iter().take(4096).any(|&byte| byte == 0) {
        return Err(typing::not_utf8("the file"));
    }
    let whole_lines = if blocks.ended { start.len() } else { memchr::memrchr(b'\n', start).unwrap_or(0) };
    let separator = if from_workbook { Some(b',') } else { reading.options.separator };
    let mut dialect = Dialect::of(&start[..whole_lines], separator, reading, said)?;
    if from_workbook {
        // True numbers were written with points; text with commas is decided column by column.
        dialect.mark = dialect.mark.filter(|&mark| mark == b'.');
    }
    let data = dialect.start;
    blocks.rest = Block { line: 1 + lines(&start[..data]), text: start[data..].to_vec() };
    blocks.separator = dialect.separator;
    let parser =
        Parser { is_text: reading.text_columns(&dialect.headings), dialect, reading, from_workbook, bytes };
    let mut batch = blocks.batch(bytes)?;
    let mut parsed: Vec<Sheet> = Vec::new();
    while !(batch.is_empty() && parsed.is_empty()) {
        reading.job.check()?;
        if let Some(last) = batch.last_mut().filter(|_| blocks.rest.text.is_empty() && !reading.is_exact()) {
            last.text.truncate(dialect::without_footer(&last.text, &parser.dialect, said));
        }
        let ((next, taken), fresh) = rayon::join(
            || rayon::join(|| blocks.batch(bytes), || parsed.drain(..).try_for_each(&mut *sink)),
            || batch.par_iter().map(|block| parser.parse(block)).collect::<Vec<_>>(),
        );
        taken?;
        parsed = fresh.into_iter().collect::<Result<_>>()?;
        batch = next?;
    }
    Ok(())
}

struct Parser<'a> {
    dialect: Dialect,
    is_text: Vec<bool>,
    reading: &'a Reading<'a>,
    from_workbook: bool,
    bytes: usize,
}

impl Parser<'_> {
    fn parse(&self, block: &Block) -> Result<Sheet> {
        let mut is_text = self.is_text.clone();
        loop {
            if let Some(sheet) = self.attempt(block, &mut is_text)? {
                return Ok(sheet);
            }
        }
    }

    /// Parses a block, taking columns as numbers until they prove otherwise. If one does so after
    /// numbers whose spelling is lost, the attempt only updates `is_text`.
    fn attempt(&self, block: &Block, is_text: &mut [bool]) -> Result<Option<Sheet>> {
        let Dialect { separator, headings, least, mark, .. } = &self.dialect;
        let (exact, doubts_points) = (self.reading.is_exact(), *separator == b';');
        let plain_mark = mark.or((!doubts_points).then_some(b'.'));
        let capacity = (lines(&block.text) + 1).min(block.text.len() / headings.len() + 1);
        let start = |&text: &bool| {
            if text { Words::default().into() } else { Raw::Numbers(Vec::with_capacity(capacity)) }
        };
        let mut columns: Vec<Raw> = is_text.iter().map(start).collect();
        let mut places = Places { unit: if self.from_workbook { "row" } else { "line" }, starts: Vec::new() };
        let (mut parser, mut record) = (dialect::parser(&block.text, *separator), csv::ByteRecord::new());
        let (mut rows, mut complete) = (0, true);
        while parser.read_byte_record(&mut record).map_err(|error| Error::new(error.to_string()))? {
            let ended_line = block.text[..parser.position().byte() as usize].ends_with(b"\n");
            let line = block.line + parser.position().line() as usize - 1 - usize::from(ended_line);
            let is_blank = |cell: &[u8]| cell.trim_ascii().is_empty();
            let repeats_header =
                || record.iter().map(<[u8]>::trim_ascii).eq(headings.iter().map(String::as_bytes));
            if !exact && (record.iter().all(is_blank) || repeats_header()) {
                continue;
            }
            if record.len() < *least
                || record.len() > headings.len() && !record.iter().skip(headings.len()).all(is_blank)
            {
                return Err(self.uneven(&record, line - lines(record.as_slice())));
            }
            places.note(rows, line);
            let mut cells = record.iter();
            for (at, column) in columns.iter_mut().enumerate() {
                let whole = cells.next().unwrap_or_default();
                let cell = if exact { whole } else { whole.trim_ascii() };
                let missing = self.reading.is_missing(cell);
                if let Raw::Numbers(numbers) = column {
                    if let Some(number) =
                        if missing { Some(f64::NAN) } else { number::plain(cell, plain_mark) }
                    {
                        numbers.push(number);
                        continue;
                    }
                    is_text[at] = true;
                    complete &= numbers.iter().all(|number| number.is_nan());
                    *column = Words { codes: vec![MISSING; rows], ..Words::default() }.into();
                }
                if let Raw::Words(words) = column {
                    let code = if missing { MISSING } else { words.code(whole) };
                    words.codes.push(code);
                }
            }
            rows += 1;
        }
        let headings = headings.clone();
        Ok(complete.then(|| Sheet {
            headings,
            columns,
            rows,
            places,
            mark: *mark,
            doubts_points,
            likely: (1.05 * rows as f64 * self.bytes as f64 / block.text.len().max(1) as f64) as usize,
            ..Sheet::default()
        }))
    }

    fn uneven(&self, record: &csv::ByteRecord, line: usize) -> Error {
        let width = self.dialect.headings.len();
        let help = match record.len() > width {
            true => "put quotes round any cell that contains the separator, or give sep=",
            false => "give every cell, leaving it empty where the value is missing",
        };
        Error::new(format!("line {line} has {}, but the header has {width}", count(record.len(), "field")))
            .help(help)
    }
}
