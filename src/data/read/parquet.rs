//! Parquet: one file, or a folder of parts with or without `key=value` subfolders.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::column::reader::ColumnReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetStatisticsPolicy::SkipAll;
use parquet::file::reader::{ChunkReader, FileReader, Length, RowGroupReader, SerializedFileReader};
use parquet::file::serialized_reader::ReadOptionsBuilder;
use rayon::prelude::*;

use super::parquet_cells::{Decoded, decode};
use super::sheet::{Places, Raw, Sheet, Words};
use super::{Reading, Sink};
use crate::base::{Error, Remark, Result, Stage, bail, ensure, limits, memory, text};

/// When a file is streamed, a row group of up to so many cells is one sheet, so that only the pages in use
/// are in memory.
const WHOLE_CELLS: usize = 1 << 23;
/// The size of the sheets of a larger one.
const SHEET_CELLS: usize = 1 << 20;
const SHEET_ROWS: usize = 1 << 18;

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::new(error.to_string())
    }
}

/// The data files under `path`, in order of name.
fn parts(path: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    limits::NESTING.check(depth as f64)?;
    let mut entries: Vec<PathBuf> = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    entries.retain(|entry| !super::file_name(entry).starts_with(['.', '_']) && super::is_parquet(entry));
    entries.sort();
    Ok(entries.iter().map(|entry| parts(entry, depth + 1)).collect::<Result<Vec<_>>>()?.concat())
}

/// The columns that a part's folders stand for.
fn partition(root: &Path, part: &Path) -> Vec<(String, String)> {
    let folders = part.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
    let decode = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    folders
        .filter_map(|folder| folder.to_str()?.split_once('=').map(|(k, v)| (decode(k), decode(v))))
        .collect()
}

/// A file and a position of its own. Cloned handles share one, so they would race when columns are decoded in parallel.
struct Placed(Arc<File>, u64);

impl Read for Placed {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = cfg_select! {
            windows => std::os::windows::fs::FileExt::seek_read(&*self.0, buffer, self.1),
            _ => std::os::unix::fs::FileExt::read_at(&*self.0, buffer, self.1),
        };
        read.inspect(|&count| self.1 += count as u64)
    }
}

impl Length for Placed {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Placed {
    type T = BufReader<Self>;

    /// It is asked for the header of a page.
    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(256, Self(self.0.clone(), start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        // A damaged file can claim any length.
        if length > 1 << 16 && length as u64 > self.len().saturating_sub(start) {
            return Err(ParquetError::EOF("a page runs past the end of the file".into()));
        }
        let mut bytes = vec![0; length];
        Self(self.0.clone(), start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

type Part = SerializedFileReader<Placed>;

fn open(part: &Path) -> Result<Part> {
    let options = ReadOptionsBuilder::new().with_column_stats_policy(SkipAll).with_size_stats_policy(SkipAll);
    SerializedFileReader::new_with_options(Placed(File::open(part)?.into(), 0), options.build())
        .map_err(|error| Error::from(error).help("the file is damaged or is not Parquet; write it again"))
}

pub fn read(path: &Path, reading: &Reading, said: &mut Vec<Remark>, sink: &mut Sink) -> Result<()> {
    let parts = parts(path, 0)?;
    ensure!(!parts.is_empty(), "the folder holds no .parquet file"; "name a file, or a folder of Parquet parts");
    let (mut expected, mut cells) = (0usize, 0usize);
    let mut only = None;
    for part in &parts {
        let file = open(part)?;
        let (rows, columns) = (rows_in(&file), file.metadata().file_metadata().schema_descr().num_columns());
        (expected, cells) =
            (expected.saturating_add(rows), cells.saturating_add(rows.saturating_mul(columns)));
        only = (parts.len() == 1).then_some(file);
    }
    let stage = reading.job.stage("reading", cells);
    let mut reader = Reader { reading, stage, headings: Vec::new(), expected, done: 0, pending: None };
    for part in &parts {
        let within = |error: Error| if part == path { error } else { error.within(super::file_name(part)) };
        let file = only.take().map_or_else(|| open(part), Ok).map_err(within)?;
        reader.part(file, &partition(path, part), said, sink).map_err(within)?;
    }
    reader.pending.map_or(Ok(()), sink)
}

struct Reader<'a> {
    reading: &'a Reading<'a>,
    stage: Stage<'a>,
    headings: Vec<String>,
    expected: usize,
    done: usize,
    /// The last sheet, which is handed on while the next is decoded.
    pending: Option<Sheet>,
}

impl Reader<'_> {
    fn part(
        &mut self,
        file: Part,
        keys: &[(String, String)],
        said: &mut Vec<Remark>,
        sink: &mut Sink,
    ) -> Result<()> {
        let schema = file.metadata().file_metadata().schema_descr();
        let is_flat = |at: &usize| schema.column(*at).max_rep_level() == 0;
        let (flat, nested): (Vec<usize>, Vec<usize>) = (0..schema.num_columns()).partition(is_flat);
        let mut names: Vec<String> = flat.iter().map(|&at| schema.column(at).path().string()).collect();
        let keys: Vec<_> = keys.iter().filter(|(key, _)| !names.contains(key)).collect();
        names.extend(keys.iter().map(|(key, _)| key.clone()));
        limits::COLUMNS.check(names.len() as f64)?;
        memory::expect_cells(self.expected.saturating_mul(names.len()));
        if !self.reading.streams {
            Sheet::check_size(self.expected, names.len())?;
        }
        if self.headings.is_empty() {
            self.headings.clone_from(&names);
            let lists: Vec<&str> = nested.iter().map(|&at| schema.get_column_root(at).name()).collect();
            if !lists.is_empty() {
                said.push(Remark::Warning(format!(
                    "Left out columns that hold lists: {}.",
                    text::list(&lists)
                )));
            }
        }
        let order: Option<Vec<usize>> = match names == self.headings {
            true => Some((0..names.len()).collect()),
            false => {
                self.headings.iter().map(|heading| names.iter().position(|name| name == heading)).collect()
            }
        };
        let Some(order) = order.filter(|order| !order.is_empty() && order.len() == names.len()) else {
            bail!("its columns ({}) are not those of the first part", text::list(&names); "keep one table in the folder");
        };
        let is_text = self.reading.text_columns(&names);
        // A row group's reader takes as long to make as it has columns, so all share it.
        let groups =
            (0..file.num_row_groups()).map(|at| file.get_row_group(at)).collect::<Result<Vec<_>, _>>()?;
        let cursor = |(&column, &is_text)| Cursor {
            file: &file,
            column,
            is_text,
            groups: groups.iter(),
            current: None,
        };
        let mut cursors: Vec<Cursor> = flat.iter().zip(&is_text).map(cursor).collect();
        for rows in sheet_sizes(&file, names.len(), self.reading.streams) {
            let take = |cursor: &mut Cursor| {
                let name = schema.column(cursor.column).name().to_owned();
                let taken = cursor.take(rows, &self.stage);
                self.reading.job.check().and(taken.map_err(|error| error.within(format!("column `{name}`"))))
            };
            let pending = self.pending.take();
            let (handed_on, taken) = rayon::join(
                || pending.map_or(Ok(()), &mut *sink),
                || cursors.par_iter_mut().map(take).collect::<Vec<_>>(),
            );
            let taken: Vec<Decoded> = handed_on.and(taken.into_iter().collect())?;
            let infinite = taken.iter().any(|column| column.infinite);
            let mut raws: Vec<Raw> = taken.into_iter().map(|column| column.raw).collect();
            raws.extend(keys.iter().map(|(_, value)| constant(value, rows)));
            self.pending = Some(Sheet {
                headings: self.headings.clone(),
                columns: order.iter().map(|&at| std::mem::take(&mut raws[at])).collect(),
                rows,
                places: Places { unit: "row", starts: vec![(0, self.done + 1)] },
                typed: true,
                infinite,
                expected: self.expected,
                ..Sheet::default()
            });
            self.done += rows;
        }
        Ok(())
    }
}

fn group_sizes(file: &Part) -> impl Iterator<Item = usize> {
    file.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as usize)
}

fn rows_in(file: &Part) -> usize {
    group_sizes(file).fold(0, usize::saturating_add)
}

/// The rows in each sheet of a part.
fn sheet_sizes(file: &Part, columns: usize, streams: bool) -> impl Iterator<Item = usize> {
    let at_most = move |cells: usize| (cells / columns).clamp(256, SHEET_ROWS);
    let spans = if streams { group_sizes(file).collect() } else { vec![rows_in(file)] };
    spans.into_iter().flat_map(move |span| {
        let size = if streams && span > at_most(WHOLE_CELLS) { at_most(SHEET_CELLS) } else { span.max(1) };
        (0..span).step_by(size).map(move |start| size.min(span - start))
    })
}

/// One column of a part, read on across its row groups.
struct Cursor<'a> {
    file: &'a Part,
    column: usize,
    is_text: bool,
    /// The row groups to come; and the current one, with its rows still to read.
    groups: std::slice::Iter<'a, Box<dyn RowGroupReader + 'a>>,
    current: Option<(Box<ColumnReader>, usize)>,
}

impl Cursor<'_> {
    fn take(&mut self, rows: usize, stage: &Stage) -> Result<Decoded> {
        let about = self.file.metadata().file_metadata().schema_descr().column(self.column);
        let mut all = Decoded::new(rows, self.is_text);
        while all.left > 0 {
            let (mut reader, left) = match self.current.take() {
                Some(current) => current,
                None => {
                    let Some(group) = self.groups.next() else { bail!("it has too few rows") };
                    (
                        group.get_column_reader(self.column)?.into(),
                        group.metadata().num_rows().max(0) as usize,
                    )
                }
            };
            let count = left.min(all.batch());
            decode(&mut reader, &about, count, &mut all)?;
            self.current = (count < left).then_some((reader, left - count));
            stage.step(count)?;
        }
        Ok(all)
    }
}

fn constant(value: &str, rows: usize) -> Raw {
    match text::number(value) {
        _ if value == "__HIVE_DEFAULT_PARTITION__" => Raw::Numbers(vec![f64::NAN; rows]),
        Some(number) if text::exact(number) == value => Raw::Numbers(vec![number; rows]),
        _ => Words { codes: vec![0; rows], words: [value.as_bytes().into()].into_iter().collect() }.into(),
    }
}
