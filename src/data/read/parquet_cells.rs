//! From the values of a Parquet column, of any type, to numbers or text.

use chrono::DateTime;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType};
use parquet::schema::types::ColumnDescriptor;
use rayon::prelude::*;

use super::sheet::{Raw, Words};
use crate::base::numeric::vectorised;
use crate::base::{Result, bail, ensure};
use crate::data::MISSING;

/// The cells of a column so far. Each batch joins them while it is in the cache.
pub struct Decoded {
    pub raw: Raw,
    pub infinite: bool,
    is_text: bool,
    /// The rows still to come.
    pub left: usize,
}

impl Decoded {
    pub fn new(rows: usize, is_text: bool) -> Self {
        Self { raw: Raw::default(), infinite: false, is_text, left: rows }
    }

    /// The most rows to decode at a time. Numbers are to stay in the cache, and words to repeat in their batch.
    pub fn batch(&self) -> usize {
        self.left.min(if matches!(self.raw, Raw::Numbers(_)) { 1 << 13 } else { 1 << 18 })
    }

    fn add_words(&mut self, codes: impl FnOnce(&mut Words) -> Vec<u32>) {
        let mut words = std::mem::take(&mut self.raw).into_words(None);
        let codes = codes(&mut words);
        words.codes.extend(codes);
        self.raw = words.into();
    }

    fn add_numbers(&mut self, numbers: Vec<f64>) {
        self.infinite |= !self.is_text
            && vectorised(|| numbers.iter().fold(false, |any, number| any | number.is_infinite()));
        let raw = Raw::Numbers(numbers);
        self.raw.append(if self.is_text { raw.into_words(None).into() } else { raw }, None);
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

    fn numbers(self, all: &mut Decoded, convert: impl FnMut(T) -> f64) {
        all.add_numbers(self.spread(f64::NAN, convert));
    }

    fn words(self, all: &mut Decoded, text: impl Fn(&T) -> &[u8]) {
        all.add_words(|words| self.spread(MISSING, |value| words.code(text(&value))));
    }

    /// The cells as text; each distinct value is spelt once.
    fn spelt(self, all: &mut Decoded, spell: impl Fn(&T) -> String + Sync)
    where
        T: AsBytes + Sync,
    {
        let (mut seen, mut distinct) = (Words::default(), Vec::new());
        let places = self.spread(MISSING, |value| {
            let place = seen.code(value.as_bytes());
            distinct.extend((place as usize == distinct.len()).then_some(value));
            place
        });
        let spellings: Vec<String> = distinct.par_iter().with_min_len(1024).map(&spell).collect();
        all.add_words(|words| {
            let codes: Vec<u32> = spellings.iter().map(|spelling| words.code(spelling.as_bytes())).collect();
            places.into_iter().map(|place| codes.get(place as usize).copied().unwrap_or(MISSING)).collect()
        });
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

/// Adds the next rows of a column to `all`.
pub fn decode(
    reader: &mut ColumnReader,
    about: &ColumnDescriptor,
    rows: usize,
    all: &mut Decoded,
) -> Result<()> {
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
    match reader {
        ColumnReader::BoolColumnReader(r) => {
            Batch::read(r, about, rows)?.spelt(all, |truth| truth.to_string().to_uppercase())
        }
        ColumnReader::FloatColumnReader(r) => Batch::read(r, about, rows)?.numbers(all, widened),
        ColumnReader::DoubleColumnReader(r) => Batch::read(r, about, rows)?.numbers(all, |number| number),
        ColumnReader::Int32ColumnReader(r) => match (Batch::read(r, about, rows)?, tick) {
            (batch, Some(tick)) => batch.spelt(all, |&ticks| moment(i128::from(ticks) * tick)),
            (batch, _) if converted == ConvertedType::UINT_32 => batch.numbers(all, |n| f64::from(n as u32)),
            (batch, _) if divisor == 1.0 => batch.numbers(all, f64::from),
            (batch, _) => batch.numbers(all, |n| f64::from(n) / divisor),
        },
        ColumnReader::Int64ColumnReader(r) => match (Batch::read(r, about, rows)?, tick) {
            (batch, Some(tick)) => batch.spelt(all, |&ticks| moment(i128::from(ticks) * tick)),
            // Whole numbers too long for a float are keys, which rounding would merge.
            (batch, _) if divisor == 1.0 && batch.values.iter().any(|n| n.unsigned_abs() > 1 << 53) => batch
                .spelt(all, |&n| {
                    if converted == ConvertedType::UINT_64 { (n as u64).to_string() } else { n.to_string() }
                }),
            (batch, _) if divisor == 1.0 => batch.numbers(all, |n| n as f64),
            (batch, _) => batch.numbers(all, |n| n as f64 / divisor),
        },
        ColumnReader::Int96ColumnReader(r) => {
            Batch::read(r, about, rows)?.spelt(all, |stamp| moment(i128::from(stamp.to_micros()) * 1000))
        }
        ColumnReader::ByteArrayColumnReader(r) => match Batch::read(r, about, rows)? {
            batch if converted == ConvertedType::DECIMAL => batch.numbers(all, |bytes| decimal(bytes.data())),
            batch => batch.words(all, |bytes| bytes.data()),
        },
        ColumnReader::FixedLenByteArrayColumnReader(r) => match Batch::read(r, about, rows)? {
            batch if converted == ConvertedType::DECIMAL => batch.numbers(all, |bytes| decimal(bytes.data())),
            _ if about.logical_type_ref() == Some(&LogicalType::Float16) => {
                bail!("it holds 16-bit floats"; "write them as 32 or 64 bits")
            }
            batch => {
                batch.spelt(all, |bytes| bytes.data().iter().map(|byte| format!("{byte:02x}")).collect())
            }
        },
    }
    all.left -= rows;
    all.raw.reserve(all.left);
    Ok(())
}
