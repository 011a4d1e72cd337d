//! Parquet files, a column at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use rayon::prelude::*;

use crate::builder::ColumnBuilder;
use crate::cell::{Style, trimmed};
use crate::column::{Form, Values};
use crate::dates::DAY;
use crate::error::{TableError, list};
use crate::layout::named;
use crate::limits;
use crate::options::Options;
use crate::table::Table;

const BATCH_ROWS: usize = 8192;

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
    let most = limits::unpacked(bytes.len() as u64);
    let reader = guarded(|| SerializedFileReader::new(Bytes::from(bytes))).map_err(damaged)?;
    let (metadata, schema) = (reader.metadata(), reader.metadata().file_metadata().schema_descr());
    let (flat, nested): (Vec<usize>, Vec<usize>) =
        (0..schema.num_columns()).partition(|&column| schema.column(column).max_rep_level() == 0);
    let names = |columns: &[usize]| {
        Vec::from_iter(columns.iter().map(|&column| schema.column(column).path().string()))
    };
    let total =
        |sizes: &mut dyn Iterator<Item = i64>| sizes.fold(0_u64, |sum, size| sum.saturating_add(size as u64));
    let rows = total(&mut metadata.row_groups().iter().map(|group| group.num_rows()));
    let unpacked = total(
        &mut metadata
            .row_groups()
            .iter()
            .flat_map(|group| group.columns())
            .map(|chunk| chunk.uncompressed_size()),
    );
    if flat.len() > limits::COLUMNS {
        return Err(TableError::of(file, "has more than the limit of 100,000 columns"));
    } else if unpacked.max(rows.saturating_mul(flat.len() as u64)) > most {
        return Err(TableError::of(file, format!("{}; save it as CSV", limits::UNPACKS)));
    } else if rows == 0 || flat.is_empty() {
        return Err(TableError::of(file, "has no rows, or no column of single values"));
    }
    let (lists, names) =
        (names(&nested), named(&names(&flat)).map_err(|fault| TableError(format!("{file}: {fault}")))?);
    table.notes.extend(
        (!lists.is_empty()).then(|| format!("left out the lists {}", list(lists.iter().map(String::as_str)))),
    );
    let style = |is_labelled| Style {
        marks: options.decimal.unwrap_or_default(),
        order: options.dates,
        symbol: None,
        is_text: is_labelled,
        is_labelled,
    };
    let styles: Vec<Style> = options.labelled(&names, file)?.into_iter().map(style).collect();
    let column = |(&column, &style): (&usize, &Style)| {
        let mut sink = Sink {
            built: ColumnBuilder::default(),
            row: 0,
            style,
            missing: &options.missing,
            of: &schema.column(column),
        };
        sink.built.reserve(rows as usize);
        for (at, group) in metadata.row_groups().iter().enumerate() {
            guarded(|| {
                sink.take(reader.get_row_group(at)?.get_column_reader(column)?, group.num_rows() as usize)
            })?;
        }
        Ok(sink.built)
    };
    let built: Vec<Result<_>> = flat.par_iter().zip(&styles).map(column).collect();
    table.rows = rows as usize;
    table.facts.push(("format", "parquet".to_owned()));
    table.finish(
        built.into_iter().collect::<Result<_>>().map_err(damaged)?,
        names,
        &styles,
        options,
        |row| format!("row {row}"),
    );
    for (column, &at) in
        table.columns.iter_mut().zip(&flat).filter(|(column, _)| matches!(column.values, Values::Numbers(_)))
    {
        column.form = column.form.or(measure(&schema.column(at)).0);
    }
    Ok(())
}

/// The library panics on some damaged files.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(ParquetError::General("it is damaged".to_owned())))
}

/// What a column's whole numbers count, and how many of them make a day, a second or a unit.
fn measure(column: &ColumnDescriptor) -> (Option<Form>, f64) {
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1e3,
        TimeUnit::MICROS => 1e6,
        TimeUnit::NANOS => 1e9,
    };
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(stamp)), _) => (Some(Form::Date), per_second(&stamp.unit) * DAY),
        (Some(LogicalType::Time(time)), _) => (Some(Form::Time), per_second(&time.unit)),
        (_, ConvertedType::DATE) => (Some(Form::Date), 1.0),
        (_, ConvertedType::TIMESTAMP_MILLIS) => (Some(Form::Date), 1e3 * DAY),
        (_, ConvertedType::TIMESTAMP_MICROS) => (Some(Form::Date), 1e6 * DAY),
        (_, ConvertedType::TIME_MILLIS) => (Some(Form::Time), 1e3),
        (_, ConvertedType::TIME_MICROS) => (Some(Form::Time), 1e6),
        (_, ConvertedType::DECIMAL) => (None, 10_f64.powi(column.type_scale())),
        _ if column.physical_type() == parquet::basic::Type::INT96 => (Some(Form::Date), 1e6 * DAY),
        _ => (None, 1.0),
    }
}

/// Takes the values of one column.
struct Sink<'a> {
    built: ColumnBuilder,
    /// The rows so far.
    row: u64,
    style: Style,
    missing: &'a [String],
    of: &'a ColumnDescriptor,
}

impl Sink<'_> {
    fn take(&mut self, reader: ColumnReader, rows: usize) -> Result<()> {
        use ConvertedType::{UINT_8, UINT_16, UINT_32, UINT_64};
        let (scale, unsigned) =
            (measure(self.of).1, matches!(self.of.converted_type(), UINT_8 | UINT_16 | UINT_32 | UINT_64));
        match reader {
            ColumnReader::BoolColumnReader(reader) => {
                self.each(reader, rows, |sink, &truth| sink.text(if truth { "true" } else { "false" }))
            }
            ColumnReader::Int32ColumnReader(reader) => self.each(reader, rows, |sink, &whole| {
                sink.number(if unsigned { f64::from(whole as u32) } else { f64::from(whole) } / scale)
            }),
            ColumnReader::Int64ColumnReader(reader) => self.each(reader, rows, |sink, &whole| {
                sink.number(if unsigned { whole as u64 as f64 } else { whole as f64 } / scale)
            }),
            ColumnReader::Int96ColumnReader(reader) => {
                self.each(reader, rows, |sink, stamp| sink.number(stamp.to_micros() as f64 / scale))
            }
            ColumnReader::FloatColumnReader(reader) => {
                self.each(reader, rows, |sink, &value| sink.number(value.into()))
            }
            ColumnReader::DoubleColumnReader(reader) => {
                self.each(reader, rows, |sink, &value| sink.number(value))
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.each(reader, rows, |sink, bytes| sink.bytes(bytes.data(), scale))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.each(reader, rows, |sink, bytes| sink.bytes(bytes.data(), scale))
            }
        }
    }

    fn each<T: DataType>(
        &mut self,
        mut reader: ColumnReaderImpl<T>,
        mut rows: usize,
        take: impl Fn(&mut Self, &T::T),
    ) -> Result<()> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        while rows > 0 {
            levels.clear();
            values.clear();
            let (read, ..) =
                reader.read_records(rows.min(BATCH_ROWS), Some(&mut levels), None, &mut values)?;
            rows = rows
                .checked_sub(read)
                .filter(|_| read > 0)
                .ok_or_else(|| ParquetError::General("a column is cut short".to_owned()))?;
            let mut values = values.iter();
            for row in 0..read {
                self.row += 1;
                match levels
                    .get(row)
                    .is_none_or(|&level| level == self.of.max_def_level())
                    .then(|| values.next())
                    .flatten()
                {
                    Some(value) => take(self, value),
                    None => self.built.push_missing(),
                }
            }
        }
        Ok(())
    }

    fn number(&mut self, value: f64) {
        if self.style.is_labelled && !value.is_nan() {
            self.text(&measure(self.of).0.map_or_else(|| value.to_string(), |form| form.spell(value)));
        } else {
            self.built.push_value(value, self.row);
        }
    }

    fn bytes(&mut self, bytes: &[u8], scale: f64) {
        match (self.of.logical_type_ref(), self.of.converted_type(), bytes) {
            (Some(LogicalType::Float16), _, &[low, high]) => {
                self.number(half::f16::from_le_bytes([low, high]).into())
            }
            (_, ConvertedType::DECIMAL, [first, rest @ ..]) => self.number(
                rest.iter().fold(f64::from(*first as i8), |high, &byte| 256.0 * high + f64::from(byte))
                    / scale,
            ),
            _ => self.text(trimmed(&String::from_utf8_lossy(&bytes[..bytes.len().min(limits::CELL)]))),
        }
    }

    fn text(&mut self, text: &str) {
        self.built.push_text(text, self.row, self.style, self.missing);
    }
}
