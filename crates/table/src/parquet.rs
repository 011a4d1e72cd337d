//! Parquet files, a column at a time. Only their strings are parsed.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use rayon::prelude::*;

use crate::builder::ColumnBuilder;
use crate::cell::{Kind, Stored, Style, trimmed};
use crate::dates::DAY;
use crate::error::{TableError, list};
use crate::frame::{self, Index};
use crate::layout::named;
use crate::limits;
use crate::options::Options;
use crate::styles::{self, SAMPLED_CELLS};
use crate::table::Table;

const BATCH_ROWS: usize = 8192;

type File = SerializedFileReader<Bytes>;

pub(crate) fn read(
    bytes: Vec<u8>,
    options: &Options,
    table: &mut Table,
) -> std::result::Result<(), TableError> {
    let file = &table.name.clone();
    options.forbid(
        &["--sheet", "--separator", "--encoding", "--header", "--skip", "--footer"],
        file,
        "Parquet",
    )?;
    let damaged = |cause: ParquetError| TableError::of(file, format!("cannot be read as Parquet: {cause}"));
    let size = bytes.len() as u64;
    let reader = guarded(|| File::new(Bytes::from(bytes))).map_err(damaged)?;
    let (names, sources): (Vec<String>, Vec<Source>) =
        guarded(|| sources(reader.metadata())).map_err(damaged)?.into_iter().unzip();
    let rows =
        count_rows(reader.metadata(), sources.len(), size).map_err(|fault| TableError::of(file, fault))?;
    let names = named(&names).map_err(|fault| TableError(format!("{file}: {fault}")))?;
    let leaves = reader.metadata().file_metadata().schema_descr().columns().iter();
    let lists =
        Vec::from_iter(leaves.filter(|leaf| leaf.max_rep_level() > 0).map(|leaf| leaf.path().string()));
    if !lists.is_empty() {
        table.notes.push(format!("left out the lists {}", list(lists.iter().map(String::as_str))));
    }

    let sampled_rows = (SAMPLED_CELLS / sources.len()).max(6).min(rows);
    let mut strings = Vec::new();
    for (column, source) in sources.iter().enumerate().filter(|(_, source)| source.may_be_text()) {
        let keep = |cell: Option<Stored<'_>>| {
            if let Some(Stored::Text(text)) = cell {
                strings.push((column, text.to_owned()));
            }
        };
        guarded(|| source.each(&reader, sampled_rows, keep)).map_err(damaged)?;
    }
    let sample = strings.iter().map(|(column, text)| (*column, Stored::Text(text)));
    let styles = styles::guess(sample, &names, None, options, file)?;

    let build = |(source, style): (&Source, &Style)| {
        let (mut built, mut row) = (ColumnBuilder::default(), 0);
        built.reserve(rows);
        let push = |cell: Option<Stored<'_>>| {
            match cell {
                Some(cell) => built.push(cell, row, style, &options.missing),
                None => built.push_missing(),
            }
            row += 1;
        };
        guarded(|| source.each(&reader, rows, push))?;
        Ok(built)
    };
    let built: Vec<Result<_>> = sources.par_iter().zip(&styles.columns).map(build).collect();
    table.rows = rows;
    table.facts.push(("format", "parquet".to_owned()));
    table.finish(built.into_iter().collect::<Result<_>>().map_err(damaged)?, names, styles, &[], options);
    for column in &mut table.columns {
        column.is_unnamed = column.name.starts_with("__index_level_");
    }
    Ok(())
}

/// The library panics on some damaged files.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(ParquetError::General("it is damaged".to_owned())))
}

/// The rows of a file of this `size` with so many `columns`, if it is within the limits.
fn count_rows(metadata: &ParquetMetaData, columns: usize, size: u64) -> std::result::Result<usize, String> {
    let add = |sum: u64, size: i64| sum.saturating_add(size as u64);
    let rows = metadata.row_groups().iter().map(|group| group.num_rows()).fold(0, add);
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    let unpacked = chunks.map(|chunk| chunk.uncompressed_size()).fold(0, add);
    if columns > limits::COLUMNS {
        Err("has more than the limit of 100,000 columns".to_owned())
    } else if unpacked.max(rows.saturating_mul(8 * columns as u64)) > limits::unpacked_parquet(size) {
        Err(format!("{}; save it as CSV", limits::PARQUET_UNPACKS))
    } else if rows == 0 || columns == 0 {
        Err("has no rows, or no column of single values".to_owned())
    } else {
        Ok(rows as usize)
    }
}

/// Where the values of one of the table's columns come from.
enum Source {
    Stored {
        /// Its place among the file's columns.
        leaf: usize,
        of: ColumnDescPtr,
        kind: Kind,
        /// How many of its whole numbers make a day, a second or 1.
        scale: f64,
    },
    /// An index that pandas describes and does not store.
    Counted { start: i64, step: i64 },
}

/// The columns of single values, with their names. A frame's index comes first, as it does in CSV.
fn sources(metadata: &ParquetMetaData) -> Result<Vec<(String, Source)>> {
    let metadata = metadata.file_metadata();
    let durations = frame::durations(metadata)
        .ok_or_else(|| ParquetError::General("its Arrow schema is damaged".to_owned()))?;
    let mut columns = Vec::new();
    for (leaf, of) in
        metadata.schema_descr().columns().iter().enumerate().filter(|(_, of)| of.max_rep_level() == 0)
    {
        let name = of.path().string();
        let (kind, scale) =
            durations.get(&name).map_or_else(|| measure(of), |per_second| (Kind::Time, *per_second));
        columns.push((name, Source::Stored { leaf, of: of.clone(), kind, scale }));
    }
    let mut first = Vec::new();
    for level in frame::index(metadata) {
        let position = |name: &str| columns.iter().position(|(own, _)| own == name);
        match level {
            Index::Column(name) => first.extend(position(&name).map(|at| columns.remove(at))),
            Index::Range { name: serde_json::Value::String(name), start, step }
                if position(&name).is_none() =>
            {
                first.push((name, Source::Counted { start, step }));
            }
            Index::Range { .. } => {}
        }
    }
    first.append(&mut columns);
    Ok(first)
}

/// What a column's whole numbers count, and how many of them make a day, a second or 1.
fn measure(column: &ColumnDescriptor) -> (Kind, f64) {
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1e3,
        TimeUnit::MICROS => 1e6,
        TimeUnit::NANOS => 1e9,
    };
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(stamp)), _) => (Kind::Date, per_second(&stamp.unit) * DAY),
        (Some(LogicalType::Time(time)), _) => (Kind::Time, per_second(&time.unit)),
        (_, ConvertedType::DATE) => (Kind::Date, 1.0),
        (_, ConvertedType::TIMESTAMP_MILLIS) => (Kind::Date, 1e3 * DAY),
        (_, ConvertedType::TIMESTAMP_MICROS) => (Kind::Date, 1e6 * DAY),
        (_, ConvertedType::TIME_MILLIS) => (Kind::Time, 1e3),
        (_, ConvertedType::TIME_MICROS) => (Kind::Time, 1e6),
        (_, ConvertedType::DECIMAL) => {
            (Kind::Number, format!("1e{}", column.type_scale()).parse().unwrap_or(1.0))
        }
        _ if column.physical_type() == Type::INT96 => (Kind::Date, 1e6 * DAY),
        _ => (Kind::Number, 1.0),
    }
}

impl Source {
    fn may_be_text(&self) -> bool {
        matches!(self, Self::Stored { of, .. } if matches!(of.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY))
    }

    /// Gives `take` the cell on each of the first `rows`, or nothing for a null.
    fn each(&self, file: &File, mut rows: usize, mut take: impl FnMut(Option<Stored<'_>>)) -> Result<()> {
        use ConvertedType::{UINT_8, UINT_16, UINT_32, UINT_64};
        let (leaf, of, kind, scale) = match *self {
            Self::Stored { leaf, ref of, kind, scale } => (leaf, &**of, kind, scale),
            Self::Counted { start, step } => {
                (0..rows).for_each(|row| {
                    take(Some(Stored::Value(start as f64 + row as f64 * step as f64, Kind::Number)))
                });
                return Ok(());
            }
        };
        let is_unsigned = matches!(of.converted_type(), UINT_8 | UINT_16 | UINT_32 | UINT_64);
        let value = |count: f64| Stored::Value(count / scale, kind);
        for (at, group) in file.metadata().row_groups().iter().enumerate() {
            let count = rows.min(group.num_rows() as usize);
            rows -= count;
            if count == 0 {
                continue;
            }
            match file.get_row_group(at)?.get_column_reader(leaf)? {
                ColumnReader::BoolColumnReader(reader) => each(reader, of, count, |truth| {
                    take(truth.map(|&truth| Stored::Text(if truth { "true" } else { "false" })))
                }),
                ColumnReader::Int32ColumnReader(reader) => each(reader, of, count, |whole| {
                    take(whole.map(|&whole| {
                        value(if is_unsigned { f64::from(whole as u32) } else { f64::from(whole) })
                    }))
                }),
                ColumnReader::Int64ColumnReader(reader) => {
                    each(reader, of, count, |whole| {
                        take(whole.map(|&whole| {
                            value(if is_unsigned { whole as u64 as f64 } else { whole as f64 })
                        }))
                    })
                }
                ColumnReader::Int96ColumnReader(reader) => {
                    each(reader, of, count, |stamp| take(stamp.map(|stamp| value(stamp.to_micros() as f64))))
                }
                ColumnReader::FloatColumnReader(reader) => {
                    each(reader, of, count, |number| take(number.map(|&number| value(number.into()))))
                }
                ColumnReader::DoubleColumnReader(reader) => {
                    each(reader, of, count, |number| take(number.map(|&number| value(number))))
                }
                ColumnReader::ByteArrayColumnReader(reader) => each(reader, of, count, |bytes| {
                    take_bytes(bytes.map(|bytes| bytes.data()), of, scale, &mut take)
                }),
                ColumnReader::FixedLenByteArrayColumnReader(reader) => each(reader, of, count, |bytes| {
                    take_bytes(bytes.map(|bytes| bytes.data()), of, scale, &mut take)
                }),
            }?;
        }
        Ok(())
    }
}

/// Gives `take` the value on each of the first `rows` of one group, or nothing for a null.
fn each<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    of: &ColumnDescriptor,
    mut rows: usize,
    mut take: impl FnMut(Option<&T::T>),
) -> Result<()> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    while rows > 0 {
        levels.clear();
        values.clear();
        let (read, ..) = reader.read_records(rows.min(BATCH_ROWS), Some(&mut levels), None, &mut values)?;
        if read == 0 || read > rows {
            return Err(ParquetError::General("a column is cut short".to_owned()));
        }
        rows -= read;
        let mut values = values.iter();
        for row in 0..read {
            let is_present = levels.get(row).is_none_or(|&level| level == of.max_def_level());
            take(if is_present { values.next() } else { None });
        }
    }
    Ok(())
}

fn take_bytes(
    bytes: Option<&[u8]>,
    of: &ColumnDescriptor,
    scale: f64,
    take: &mut impl FnMut(Option<Stored<'_>>),
) {
    let Some(bytes) = bytes else { return take(None) };
    take(Some(match (of.logical_type_ref(), of.converted_type(), bytes) {
        (Some(LogicalType::Float16), _, &[low, high]) => {
            Stored::Value(half::f16::from_le_bytes([low, high]).into(), Kind::Number)
        }
        (_, ConvertedType::DECIMAL, [first, rest @ ..]) => {
            let whole =
                rest.iter().fold(f64::from(*first as i8), |high, &byte| 256.0 * high + f64::from(byte));
            Stored::Value(whole / scale, Kind::Number)
        }
        // An interval counts months, days and milliseconds, and a month has no length in seconds.
        (_, ConvertedType::INTERVAL, _) => match bytes.as_chunks().0 {
            &[[0, 0, 0, 0], days, milliseconds] => {
                let [days, milliseconds] =
                    [days, milliseconds].map(|count| f64::from(u32::from_le_bytes(count)));
                Stored::Value(days * DAY + milliseconds / 1e3, Kind::Time)
            }
            _ => Stored::Text("an interval of months"),
        },
        _ => {
            let text = String::from_utf8_lossy(&bytes[..bytes.len().min(limits::CELL)]);
            return take(Some(Stored::Text(trimmed(&text))));
        }
    }))
}
