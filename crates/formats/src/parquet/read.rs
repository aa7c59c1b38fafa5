//! A Parquet file as CSV. Only a page of each column is in memory at a time.

use std::{fmt::Display, fs::File, io::Write, panic::AssertUnwindSafe, path::Path};

use chrono::{DateTime, NaiveDate};
use parquet::{
    basic::{Compression, ConvertedType, LogicalType, TimeUnit},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::DataType,
    file::reader::{FileReader, SerializedFileReader},
    schema::types::ColumnDescriptor,
};
use table::{
    element::{Column, Scalar, Value},
    excerpt,
};

use crate::{CsvWriter, ReadError};

const BATCH_ROWS: usize = 256;

fn damaged(cause: impl Display) -> ReadError {
    ReadError::damaged("Parquet", cause)
}

fn unsupported(column: &ColumnDescriptor, holds: &str) -> ReadError {
    let name = column.path().parts().first().map_or("", String::as_str);
    ReadError::Unsupported(format!(
        "The column `{}` holds {holds}, which a cell of text cannot. Save the file without it, or turn it into text.",
        excerpt(name.as_bytes())
    ))
}

/// A null is an empty cell, and a struct's field is the column `struct.field`.
pub fn to_csv(path: &Path, limit: u64, out: impl Write) -> Result<(), ReadError> {
    let file = File::open(path)?;
    // The library panics on some damaged pages.
    std::panic::catch_unwind(AssertUnwindSafe(|| convert(file, limit, out)))
        .unwrap_or_else(|_| Err(damaged("a page cannot be decoded")))
}

fn convert(file: File, limit: u64, out: impl Write) -> Result<(), ReadError> {
    let reader = SerializedFileReader::new(file).map_err(damaged)?;
    let columns = reader.metadata().file_metadata().schema_descr().columns();
    if let Some(column) = columns.iter().find(|column| column.max_rep_level() > 0) {
        return Err(unsupported(column, "lists or maps"));
    }
    let groups = reader.metadata().row_groups().iter();
    let mut unpacked = 0u64;
    for chunk in groups.flat_map(|group| group.columns()) {
        if matches!(
            chunk.compression(),
            Compression::BROTLI(_) | Compression::LZO
        ) {
            return Err(ReadError::Unsupported(
                "The Parquet file is compressed with Brotli or LZO. Save it with Snappy, zstd, gzip or LZ4.".into(),
            ));
        }
        unpacked = unpacked.saturating_add(chunk.uncompressed_size().unsigned_abs());
    }
    if unpacked > limit {
        return Err(ReadError::TooLarge);
    }

    let mut csv = CsvWriter {
        keeps_blank_rows: true,
        ..CsvWriter::new(out, limit)
    };
    let names = columns.iter().map(|column| column.path().string());
    let mut texts: Vec<Vec<u8>> = names.map(String::into_bytes).collect();
    csv.write(&texts)?;
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group).map_err(damaged)?;
        let mut readers = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let values = group.get_column_reader(index).map_err(damaged)?;
            readers.push(cell_reader(column, values));
        }
        for _ in 0..group.metadata().num_rows() {
            for (next_cell, text) in readers.iter_mut().zip(&mut texts) {
                text.clear();
                next_cell(text)?;
            }
            csv.write(&texts)?;
        }
    }
    Ok(())
}

/// Each call appends the text of a column's next cell.
type CellReader<'a> = Box<dyn FnMut(&mut Vec<u8>) -> Result<(), ReadError> + 'a>;

fn cell_reader(column: &ColumnDescriptor, values: ColumnReader) -> CellReader<'_> {
    let meaning = Meaning::of(column);
    let number = |value: Value<'_>, out: &mut Vec<u8>| {
        value.write(out);
        Ok(())
    };
    match values {
        ColumnReader::BoolColumnReader(values) => {
            cells(column, values, move |&v, out| number(Value::Bool(v), out))
        }
        ColumnReader::FloatColumnReader(values) => {
            cells(column, values, move |&v, out| number(Value::Single(v), out))
        }
        ColumnReader::DoubleColumnReader(values) => {
            cells(column, values, move |&v, out| number(Value::Double(v), out))
        }
        ColumnReader::Int32ColumnReader(values) => cells(column, values, move |&v, out| {
            meaning.spell_integer(v.into(), v.cast_unsigned().into(), out)
        }),
        ColumnReader::Int64ColumnReader(values) => cells(column, values, move |&v, out| {
            meaning.spell_integer(v, v.cast_unsigned(), out)
        }),
        // Spark's and Impala's timestamps. Nanoseconds since 1970 wrap after the year 2262.
        ColumnReader::Int96ColumnReader(values) => cells(column, values, |v, out| {
            let below_micro = v.to_nanos().wrapping_sub(v.to_micros().wrapping_mul(1000));
            let nanos = i128::from(v.to_micros()) * 1000 + i128::from(below_micro);
            Ok(write!(out, "{}", moment(nanos)?)?)
        }),
        ColumnReader::ByteArrayColumnReader(values) => cells(column, values, move |v, out| {
            meaning.spell_bytes(column, v.data(), out)
        }),
        ColumnReader::FixedLenByteArrayColumnReader(values) => {
            cells(column, values, move |v, out| {
                meaning.spell_bytes(column, v.data(), out)
            })
        }
    }
}

fn cells<'a, T: DataType>(
    column: &ColumnDescriptor,
    mut reader: ColumnReaderImpl<T>,
    spell: impl Fn(&T::T, &mut Vec<u8>) -> Result<(), ReadError> + 'a,
) -> CellReader<'a> {
    // A cell has a value if its definition level is the highest. A required column has no levels.
    let highest = column.max_def_level();
    let (mut values, mut levels) = (Vec::new(), Vec::new());
    let (mut rows, mut next_value) = (0..0, 0);
    Box::new(move |out| {
        if rows.is_empty() {
            values.clear();
            levels.clear();
            let read = reader.read_records(BATCH_ROWS, Some(&mut levels), None, &mut values);
            (rows, next_value) = (0..read.map_err(damaged)?.0, 0);
        }
        let too_short = || damaged("a column has too few rows");
        let row: usize = rows.next().ok_or_else(too_short)?;
        if levels.get(row).is_some_and(|&level| level < highest) {
            return Ok(());
        }
        next_value += 1;
        spell(values.get(next_value - 1).ok_or_else(too_short)?, out)
    })
}

/// What a column's integers or bytes stand for. Times count units of so many nanoseconds.
#[derive(Clone, Copy)]
enum Meaning {
    Plain,
    Unsigned,
    Decimal { scale: usize },
    Date,
    Time { unit: i128 },
    Timestamp { unit: i128, is_utc: bool },
    Half,
    Uuid,
    Interval,
}

impl Meaning {
    /// Older writers give only the converted type, which the library fills in for newer ones.
    fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType as Converted;
        let nanos = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        let in_utc = |unit| Self::Timestamp { unit, is_utc: true };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) => Self::Timestamp {
                unit: nanos(&time.unit),
                is_utc: time.is_adjusted_to_u_t_c,
            },
            (Some(LogicalType::Time(time)), _) => Self::Time {
                unit: nanos(&time.unit),
            },
            (Some(LogicalType::Float16), _) => Self::Half,
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (_, Converted::TIMESTAMP_MILLIS) => in_utc(1_000_000),
            (_, Converted::TIMESTAMP_MICROS) => in_utc(1000),
            (_, Converted::TIME_MILLIS) => Self::Time { unit: 1_000_000 },
            (_, Converted::TIME_MICROS) => Self::Time { unit: 1000 },
            (_, Converted::DATE) => Self::Date,
            (_, Converted::UINT_32 | Converted::UINT_64) => Self::Unsigned,
            (_, Converted::DECIMAL) => Self::Decimal {
                scale: column.type_scale().clamp(0, 76) as usize,
            },
            (_, Converted::INTERVAL) => Self::Interval,
            _ => Self::Plain,
        }
    }

    /// `signed` and `unsigned` are two readings of the same bits.
    fn spell_integer(self, signed: i64, unsigned: u64, out: &mut Vec<u8>) -> Result<(), ReadError> {
        let value = i128::from(signed);
        match self {
            Self::Unsigned => Value::Unsigned(unsigned).write(out),
            Self::Decimal { scale } => spell_decimal(value, scale, out)?,
            Self::Date => {
                let date = i32::try_from(signed).ok();
                let date = date.and_then(NaiveDate::from_epoch_days);
                write!(out, "{}", date.ok_or_else(out_of_range)?)?;
            }
            Self::Time { unit } => write!(out, "{}", moment(value * unit)?.time())?,
            Self::Timestamp { unit, is_utc } => {
                let zone = if is_utc { "+00:00" } else { "" };
                write!(out, "{}{zone}", moment(value * unit)?)?;
            }
            _ => Value::Signed(signed).write(out),
        }
        Ok(())
    }

    fn spell_bytes(
        self,
        column: &ColumnDescriptor,
        bytes: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), ReadError> {
        match (self, bytes.len()) {
            (Self::Decimal { scale }, 1..=16) => {
                let sign = i128::from(bytes[0].cast_signed() >> 7);
                let digits = bytes
                    .iter()
                    .fold(sign, |all, &byte| all << 8 | i128::from(byte));
                spell_decimal(digits, scale, out)?;
            }
            (Self::Decimal { .. }, _) => {
                return Err(unsupported(column, "decimals of more than 38 digits"));
            }
            (Self::Half, 2) => {
                let half = Column {
                    name: String::new(),
                    offset: 0,
                    size: 2,
                    scalar: Scalar::Float,
                };
                half.value(bytes).write(out);
            }
            (Self::Uuid, 16) => {
                let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|at| hex::encode(&bytes[at]));
                out.extend_from_slice(groups.join("-").as_bytes());
            }
            (Self::Interval, _) => return Err(unsupported(column, "intervals")),
            _ if str::from_utf8(bytes).is_ok() => out.extend_from_slice(bytes),
            _ => return Err(unsupported(column, "bytes that are not UTF-8")),
        }
        Ok(())
    }
}

fn out_of_range() -> ReadError {
    ReadError::Unsupported(
        "The file has a date that is infinite, or more than 260,000 years away. Make it a null."
            .into(),
    )
}

/// From nanoseconds since 1970.
fn moment(nanos: i128) -> Result<chrono::NaiveDateTime, ReadError> {
    const SECOND: i128 = 1_000_000_000;
    let seconds = i64::try_from(nanos.div_euclid(SECOND)).map_err(|_| out_of_range())?;
    let time = DateTime::from_timestamp(seconds, nanos.rem_euclid(SECOND) as u32);
    Ok(time.ok_or_else(out_of_range)?.naive_utc())
}

/// `digits` with the last `scale` of them after the point.
fn spell_decimal(digits: i128, scale: usize, out: &mut Vec<u8>) -> std::io::Result<()> {
    out.extend((digits < 0).then_some(b'-'));
    write!(out, "{:01$}", digits.unsigned_abs(), scale + 1)?;
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
    Ok(())
}
