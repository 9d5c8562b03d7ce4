//! Parquet.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::{
    ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer, get_typed_column_writer,
};
use parquet::data_type::{ByteArrayType, DataType};
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, ColumnPath, Type};
use rayon::prelude::*;

use super::failure;
use crate::base::{Cell, Job, Result, Table};

const ROW_GROUP: usize = 1 << 17;
/// So many full columns are encoded in parallel, or more that are short.
const COLUMNS_AT_ONCE: usize = 8;

/// The narrowest type that holds every cell of a column.
fn type_of(table: &Table, column: usize) -> Physical {
    let of_cell = |row: usize| match table.cell(row, column) {
        Cell::Missing => None,
        Cell::Flag(_) => Some(Physical::BOOLEAN),
        Cell::Count(_) => Some(Physical::INT64),
        Cell::Number(_) => Some(Physical::DOUBLE),
        Cell::Text(_) => Some(Physical::BYTE_ARRAY),
    };
    let widest = (0..table.rows()).filter_map(of_cell).try_fold(None, |so_far, next| match (so_far, next) {
        (_, Physical::BYTE_ARRAY) => None,
        (Some(Physical::DOUBLE), _) => Some(so_far),
        _ => Some(Some(next)),
    });
    widest.map_or(Physical::BYTE_ARRAY, |widest| widest.unwrap_or(Physical::DOUBLE))
}

fn fill<T: DataType>(
    mut writer: ColumnWriterImpl<T>,
    cell: impl Fn(usize) -> Cell,
    rows: Range<usize>,
    value: impl Fn(Cell) -> T::T,
) -> parquet::errors::Result<ColumnCloseResult> {
    let (mut levels, mut values) = (vec![0; rows.len()], Vec::with_capacity(rows.len()));
    for (level, cell) in levels.iter_mut().zip(rows.map(cell)) {
        if !matches!(cell, Cell::Missing) {
            *level = 1;
            values.push(value(cell));
        }
    }
    writer.write_batch(&values, Some(&levels), None)?;
    writer.close()
}

/// Some rows of one column, encoded in memory.
fn chunk(
    column: ColumnDescPtr,
    properties: WriterPropertiesPtr,
    cell: impl Fn(usize) -> Cell,
    rows: Range<usize>,
) -> parquet::errors::Result<(Bytes, ColumnCloseResult)> {
    let mut bytes = TrackedWrite::new(Vec::new());
    let closed = match get_column_writer(column, properties, Box::new(SerializedPageWriter::new(&mut bytes)))
    {
        ColumnWriter::BoolColumnWriter(writer) => fill(writer, cell, rows, |cell| cell == Cell::Flag(true)),
        ColumnWriter::Int64ColumnWriter(writer) => {
            fill(writer, cell, rows, |cell| if let Cell::Count(count) = cell { count } else { 0 })
        }
        ColumnWriter::DoubleColumnWriter(writer) => {
            fill(writer, cell, rows, |cell| cell.number().unwrap_or_default())
        }
        text => fill(get_typed_column_writer::<ByteArrayType>(text), cell, rows, |cell| {
            cell.to_string().into_bytes().into()
        }),
    }?;
    Ok((bytes.into_inner()?.into(), closed))
}

fn write_group<W: Write + Send>(
    file: &mut SerializedFileWriter<W>,
    table: &Table,
    rows: Range<usize>,
) -> parquet::errors::Result<()> {
    let columns = Vec::from_iter(file.schema_descr().columns().iter().cloned().enumerate());
    let (properties, mut group) = (file.properties().clone(), file.next_row_group()?);
    let encode = |(at, column): &(usize, ColumnDescPtr)| {
        chunk(column.clone(), properties.clone(), |row| table.cell(row, *at), rows.clone())
    };
    for columns in columns.chunks((COLUMNS_AT_ONCE * ROW_GROUP / rows.len()).min(256)) {
        for (bytes, closed) in columns.par_iter().map(encode).collect::<Result<Vec<_>, _>>()? {
            group.append_column(&bytes, closed)?;
        }
    }
    group.close().map(drop)
}

pub fn write(out: &mut (dyn Write + Send), table: &Table, job: &Job) -> Result<()> {
    let headings = table.headings();
    let types: Vec<Physical> = (0..headings.len()).into_par_iter().map(|at| type_of(table, at)).collect();
    let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let mut fields = Vec::new();
    for (name, &physical) in headings.iter().zip(&types) {
        properties =
            properties.set_column_dictionary_enabled(ColumnPath::from(*name), physical != Physical::DOUBLE);
        let field = Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
        let field =
            field.with_logical_type((physical == Physical::BYTE_ARRAY).then_some(LogicalType::String));
        fields.push(Arc::new(field.build().map_err(failure)?));
    }
    let schema = Type::group_type_builder("schema").with_fields(fields).build().map_err(failure)?;
    let mut file =
        SerializedFileWriter::new(out, schema.into(), properties.build().into()).map_err(failure)?;
    let stage = job.stage("writing rows", table.rows());
    for start in (0..table.rows()).step_by(ROW_GROUP) {
        write_group(&mut file, table, start..table.rows().min(start + ROW_GROUP)).map_err(failure)?;
        stage.step(ROW_GROUP)?;
    }
    file.close().map(drop).map_err(failure)
}
