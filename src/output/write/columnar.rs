//! Parquet.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::{ColumnPath, Type};
use rayon::prelude::*;

use super::failure;
use crate::base::{Cell, Job, Result, Table};

const ROW_GROUP: usize = 1 << 17;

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
    writer: &mut SerializedColumnWriter,
    cells: impl Iterator<Item = Cell>,
    value: fn(Cell) -> T::T,
) -> parquet::errors::Result<usize> {
    let mut levels = Vec::new();
    let present = cells
        .inspect(|cell| levels.push(i16::from(*cell != Cell::Missing)))
        .filter(|cell| *cell != Cell::Missing);
    let values: Vec<T::T> = present.map(value).collect();
    writer.typed::<T>().write_batch(&values, Some(&levels), None)
}

fn write_group<W: Write + Send>(
    file: &mut SerializedFileWriter<W>,
    table: &Table,
    types: &[Physical],
    rows: Range<usize>,
) -> parquet::errors::Result<()> {
    let mut group = file.next_row_group()?;
    for (at, physical) in types.iter().enumerate() {
        let Some(mut writer) = group.next_column()? else { break };
        let cells = rows.clone().map(|row| table.cell(row, at));
        match physical {
            Physical::BOOLEAN => fill::<BoolType>(&mut writer, cells, |cell| cell == Cell::Flag(true)),
            Physical::INT64 => {
                fill::<Int64Type>(
                    &mut writer,
                    cells,
                    |cell| if let Cell::Count(count) = cell { count } else { 0 },
                )
            }
            Physical::DOUBLE => {
                fill::<DoubleType>(&mut writer, cells, |cell| cell.number().unwrap_or_default())
            }
            _ => fill::<ByteArrayType>(&mut writer, cells, |cell| {
                ByteArray::from(cell.to_string().into_bytes())
            }),
        }?;
        writer.close()?;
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
        write_group(&mut file, table, &types, start..table.rows().min(start + ROW_GROUP)).map_err(failure)?;
        stage.step(ROW_GROUP)?;
    }
    file.close().map(drop).map_err(failure)
}
