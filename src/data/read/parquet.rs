//! Parquet: one file, or a folder of parts with or without `key=value` subfolders.

use std::fs::File;
use std::path::{Path, PathBuf};

use chrono::DateTime;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use rayon::prelude::*;

use super::sheet::{Places, Raw, Sheet, Words};
use super::{Reading, Sink};
use crate::base::{Error, Remark, Result, bail, ensure, limits, memory, text};
use crate::data::MISSING;

/// A row group of up to so many cells is decoded at once, so that only the pages in use are in memory.
const WHOLE_CELLS: usize = 1 << 23;
/// About how many cells of a larger one are decoded at a time.
const BATCH_CELLS: usize = 1 << 20;
const BATCH_ROWS: usize = 1 << 18;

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

/// A file that is opened anew for each read. Cloned handles share one position, so they would race
/// when columns are decoded in parallel.
struct Reopened(PathBuf);

impl Length for Reopened {
    fn len(&self) -> u64 {
        self.0.metadata().map_or(0, |metadata| metadata.len())
    }
}

impl ChunkReader for Reopened {
    type T = <File as ChunkReader>::T;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        File::open(&self.0)?.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        File::open(&self.0)?.get_bytes(start, length)
    }
}

fn open(part: &Path) -> Result<SerializedFileReader<Reopened>> {
    SerializedFileReader::new(Reopened(part.to_owned()))
        .map_err(|error| Error::from(error).help("the file is damaged or is not Parquet; write it again"))
}

pub fn read(path: &Path, reading: &Reading, said: &mut Vec<Remark>, sink: &mut Sink) -> Result<()> {
    let parts = parts(path, 0)?;
    ensure!(!parts.is_empty(), "the folder holds no .parquet file"; "name a file, or a folder of Parquet parts");
    let sizes =
        parts.iter().map(|part| Ok(open(part)?.metadata().file_metadata().num_rows().max(0) as usize));
    let expected = sizes.collect::<Result<Vec<usize>>>()?.into_iter().fold(0, usize::saturating_add);
    let mut reader = Reader { reading, headings: Vec::new(), expected, done: 0, pending: None };
    let stage = reading.job.stage("reading", expected);
    for part in &parts {
        let within = |error: Error| if part == path { error } else { error.within(super::file_name(part)) };
        let mut take = |sheet: Sheet| stage.step(sheet.rows).and_then(|()| sink(sheet));
        reader.part(part, &partition(path, part), said, &mut take).map_err(within)?;
    }
    reader.pending.map_or(Ok(()), sink)
}

struct Reader<'a> {
    reading: &'a Reading<'a>,
    headings: Vec<String>,
    expected: usize,
    done: usize,
    /// The last batch, which is handed on while the next is decoded.
    pending: Option<Sheet>,
}

impl Reader<'_> {
    fn part(
        &mut self,
        part: &Path,
        keys: &[(String, String)],
        said: &mut Vec<Remark>,
        sink: &mut Sink,
    ) -> Result<()> {
        let file = open(part)?;
        let schema = file.metadata().file_metadata().schema_descr();
        let is_flat = |at: &usize| schema.column(*at).max_rep_level() == 0;
        let (flat, nested): (Vec<usize>, Vec<usize>) = (0..schema.num_columns()).partition(is_flat);
        let mut names: Vec<String> = flat.iter().map(|&at| schema.column(at).path().string()).collect();
        let keys: Vec<_> = keys.iter().filter(|(key, _)| !names.contains(key)).collect();
        names.extend(keys.iter().map(|(key, _)| key.clone()));
        limits::COLUMNS.check(names.len() as f64)?;
        memory::expect_cells(self.expected.saturating_mul(names.len()));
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
        for group in 0..file.num_row_groups() {
            let mut columns = Vec::new();
            for &at in &flat {
                columns.push((file.get_row_group(group)?.get_column_reader(at)?, schema.column(at)));
            }
            let mut left = file.metadata().row_group(group).num_rows().max(0) as usize;
            let at_most = |cells: usize| (cells / names.len()).clamp(256, BATCH_ROWS);
            let batch = if left <= at_most(WHOLE_CELLS) { left } else { at_most(BATCH_CELLS) };
            while left > 0 {
                let rows = left.min(batch);
                let decode = |((mut reader, about), &text): ((ColumnReader, ColumnDescPtr), &bool)| {
                    let raw = cells(&mut reader, &about, rows)
                        .map_err(|error| error.within(format!("column `{}`", about.name())))?;
                    let raw = if text { Raw::Words(raw.into_words(None)) } else { raw };
                    Ok(((rows < left).then_some((reader, about)), raw.has_infinite(), raw))
                };
                let pending = self.pending.take();
                let (taken, raws) = rayon::join(
                    || pending.map_or(Ok(()), &mut *sink),
                    || columns.par_drain(..).zip(&is_text).map(decode).collect::<Result<Vec<_>>>(),
                );
                let (unfinished, infinite, mut raws): (Vec<_>, Vec<bool>, Vec<Raw>) =
                    taken.and(raws)?.into_iter().collect();
                columns.extend(unfinished.into_iter().flatten());
                raws.extend(keys.iter().map(|(_, value)| constant(value, rows)));
                self.pending = Some(Sheet {
                    headings: self.headings.clone(),
                    columns: order.iter().map(|&at| std::mem::take(&mut raws[at])).collect(),
                    rows,
                    places: Places { unit: "row", starts: vec![(0, self.done + 1)] },
                    typed: true,
                    infinite: infinite.contains(&true),
                    expected: self.expected,
                    ..Sheet::default()
                });
                (left, self.done) = (left - rows, self.done + rows);
            }
        }
        Ok(())
    }
}

fn constant(value: &str, rows: usize) -> Raw {
    match text::number(value) {
        _ if value == "__HIVE_DEFAULT_PARTITION__" => Raw::Numbers(vec![f64::NAN; rows]),
        Some(number) if text::exact(number) == value => Raw::Numbers(vec![number; rows]),
        _ => {
            Raw::Words(Words { codes: vec![0; rows], words: [value.as_bytes().into()].into_iter().collect() })
        }
    }
}

/// The values present in the next rows of a column, and which rows hold them.
struct Batch<T> {
    values: Vec<T>,
    levels: Vec<i16>,
    present: i16,
}

impl<T> Batch<T> {
    fn read<D: DataType<T = T>>(
        reader: &mut ColumnReaderImpl<D>,
        about: &ColumnDescriptor,
        rows: usize,
    ) -> Result<Self> {
        let (mut values, mut levels) = (Vec::with_capacity(rows), Vec::new());
        let read = reader.read_records(rows, Some(&mut levels), None, &mut values)?.0;
        ensure!(read == rows, "it ends early"; "the file is damaged; write it again");
        if values.len() == rows {
            levels.clear();
        }
        Ok(Self { values, levels, present: about.max_def_level() })
    }

    fn spread<U: Copy>(self, missing: U, convert: impl FnMut(T) -> U) -> Vec<U> {
        let mut values = self.values.into_iter().map(convert);
        if self.levels.is_empty() {
            return values.collect();
        }
        self.levels
            .iter()
            .map(|&level| if level == self.present { values.next().unwrap_or(missing) } else { missing })
            .collect()
    }

    fn numbers(self, convert: impl FnMut(T) -> f64) -> Raw {
        Raw::Numbers(self.spread(f64::NAN, convert))
    }

    fn words(self, mut code: impl FnMut(&mut Words, T) -> u32) -> Raw {
        let mut words = Words::default();
        words.codes = self.spread(MISSING, |value| code(&mut words, value));
        Raw::Words(words)
    }

    /// The cells as text; each distinct value is spelt once.
    fn spelt(self, spell: impl Fn(&T) -> String) -> Raw
    where
        T: AsBytes,
    {
        let (mut seen, mut codes) = (Words::default(), Vec::new());
        self.words(|words, value| {
            let at = seen.code(value.as_bytes()) as usize;
            if at == codes.len() {
                codes.push(words.code(spell(&value).as_bytes()));
            }
            codes[at]
        })
    }
}

/// A short decimal as it was meant: 0.1, and not 0.10000000149.
fn widened(number: f32) -> f64 {
    let mut decimals = [1e1, 1e2, 1e3, 1e4, 1e5, 1e6]
        .into_iter()
        .map(|scale| (f64::from(number) * scale + 0.5f64.copysign(number.into())) as i64 as f64 / scale);
    decimals.find(|&decimal| decimal as f32 == number).unwrap_or(number.into())
}

fn moment(nanoseconds: i128) -> String {
    let (seconds, rest) = (nanoseconds.div_euclid(1_000_000_000), nanoseconds.rem_euclid(1_000_000_000));
    let moment =
        i64::try_from(seconds).ok().and_then(|seconds| DateTime::from_timestamp(seconds, rest as u32));
    moment.map_or_else(
        || seconds.to_string(),
        |m| m.naive_utc().to_string().trim_end_matches(" 00:00:00").into(),
    )
}

fn cells(reader: &mut ColumnReader, about: &ColumnDescriptor, rows: usize) -> Result<Raw> {
    const DAY: i128 = 86_400_000_000_000;
    let converted = about.converted_type();
    let divisor = if converted == ConvertedType::DECIMAL { 10f64.powi(about.type_scale()) } else { 1.0 };
    let tick: Option<i128> = match (about.logical_type_ref(), converted) {
        (_, ConvertedType::DATE) => Some(DAY),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Some(1_000_000),
        (_, ConvertedType::TIMESTAMP_MICROS) => Some(1_000),
        (Some(LogicalType::Timestamp(stamp)), _) => Some(match stamp.unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        }),
        _ => None,
    };
    let decimal = |bytes: &[u8]| {
        let negative = bytes.first().is_some_and(|&first| first >= 128);
        bytes.iter().fold(-i128::from(negative), |sum, &byte| sum << 8 | i128::from(byte)) as f64 / divisor
    };
    Ok(match reader {
        ColumnReader::BoolColumnReader(r) => {
            Batch::read(r, about, rows)?.spelt(|truth| truth.to_string().to_uppercase())
        }
        ColumnReader::FloatColumnReader(r) => Batch::read(r, about, rows)?.numbers(widened),
        ColumnReader::DoubleColumnReader(r) => Batch::read(r, about, rows)?.numbers(|number| number),
        ColumnReader::Int32ColumnReader(r) => match (Batch::read(r, about, rows)?, tick) {
            (batch, Some(tick)) => batch.spelt(|&ticks| moment(i128::from(ticks) * tick)),
            (batch, _) if converted == ConvertedType::UINT_32 => batch.numbers(|n| f64::from(n as u32)),
            (batch, _) if divisor == 1.0 => batch.numbers(f64::from),
            (batch, _) => batch.numbers(|n| f64::from(n) / divisor),
        },
        ColumnReader::Int64ColumnReader(r) => match (Batch::read(r, about, rows)?, tick) {
            (batch, Some(tick)) => batch.spelt(|&ticks| moment(i128::from(ticks) * tick)),
            // Whole numbers too long for a float are keys, which rounding would merge.
            (batch, _) if divisor == 1.0 && batch.values.iter().any(|n| n.unsigned_abs() > 1 << 53) => batch
                .spelt(|&n| {
                    if converted == ConvertedType::UINT_64 { (n as u64).to_string() } else { n.to_string() }
                }),
            (batch, _) if divisor == 1.0 => batch.numbers(|n| n as f64),
            (batch, _) => batch.numbers(|n| n as f64 / divisor),
        },
        ColumnReader::Int96ColumnReader(r) => {
            Batch::read(r, about, rows)?.spelt(|stamp| moment(i128::from(stamp.to_micros()) * 1000))
        }
        ColumnReader::ByteArrayColumnReader(r) => match Batch::read(r, about, rows)? {
            batch if converted == ConvertedType::DECIMAL => batch.numbers(|bytes| decimal(bytes.data())),
            batch => batch.words(|words, bytes| words.code(bytes.data())),
        },
        ColumnReader::FixedLenByteArrayColumnReader(r) => match Batch::read(r, about, rows)? {
            batch if converted == ConvertedType::DECIMAL => batch.numbers(|bytes| decimal(bytes.data())),
            _ if about.logical_type_ref() == Some(&LogicalType::Float16) => {
                bail!("it holds 16-bit floats"; "write them as 32 or 64 bits")
            }
            batch => batch.spelt(|bytes| bytes.data().iter().map(|byte| format!("{byte:02x}")).collect()),
        },
    })
}
