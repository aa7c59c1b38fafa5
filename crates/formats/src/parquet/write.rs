//! A result as Parquet. Rows are held until they fill a row group, which is then handed on.

use std::sync::Arc;

use parquet::{
    basic::{Compression, LogicalType, Repetition, Type as Physical},
    column::writer::ColumnWriter,
    data_type::ByteArray,
    errors::{ParquetError, Result},
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
    schema::types::Type,
};
use table::{
    element::{Column, Scalar, Value},
    schema::Schema,
    write::{
        Options, Run,
        typed::{CellType, text_cells},
    },
};

/// A row group ends at about this many bytes in memory.
const GROUP_BYTES: usize = 8 << 20;
/// But not before this many rows, unless they are far larger: the footer, which stays in memory,
/// has an entry for each column of each group.
const GROUP_ROWS: usize = 1000;

enum Values {
    Bool(Vec<bool>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Text(Vec<ByteArray>),
}

/// One column's cells in the row group that is being filled.
struct Chunk {
    values: Values,
    /// For each row, 1 if it has a value and 0 for a null.
    levels: Vec<i16>,
    logical: Option<LogicalType>,
}

impl Chunk {
    fn new(values: Values, logical: Option<LogicalType>) -> Self {
        let levels = Vec::new();
        Self {
            values,
            levels,
            logical,
        }
    }

    fn of_text(cell_type: CellType) -> Self {
        match cell_type {
            CellType::Bool => Self::new(Values::Bool(Vec::new()), None),
            CellType::Whole => Self::new(Values::Int64(Vec::new()), None),
            CellType::Real => Self::new(Values::Double(Vec::new()), None),
            CellType::Text => Self::new(Values::Text(Vec::new()), Some(LogicalType::String)),
        }
    }

    /// Parquet has no numbers wider than 64 bits, so those are text, with all their digits.
    fn of_binary(column: &Column) -> Self {
        let integer = |values| {
            let is_signed = column.scalar == Scalar::Signed;
            Self::new(
                values,
                Some(LogicalType::integer(8 * column.size as i8, is_signed)),
            )
        };
        match (column.scalar, column.size) {
            (Scalar::Signed | Scalar::Unsigned, ..=4) => integer(Values::Int32(Vec::new())),
            (Scalar::Signed | Scalar::Unsigned, 8) => integer(Values::Int64(Vec::new())),
            (Scalar::Float, ..=4) => Self::new(Values::Float(Vec::new()), None),
            (Scalar::Float, 8) => Self::of_text(CellType::Real),
            (Scalar::Bool, _) => Self::of_text(CellType::Bool),
            _ => Self::of_text(CellType::Text),
        }
    }

    fn field(&self, name: &str) -> Result<Arc<Type>> {
        let physical = match self.values {
            Values::Bool(_) => Physical::BOOLEAN,
            Values::Int32(_) => Physical::INT32,
            Values::Int64(_) => Physical::INT64,
            Values::Float(_) => Physical::FLOAT,
            Values::Double(_) => Physical::DOUBLE,
            Values::Text(_) => Physical::BYTE_ARRAY,
        };
        let field = Type::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(self.logical.clone());
        field.build().map(Arc::new)
    }

    /// Gives about how many bytes of memory the cell takes. An unsigned number keeps its bits.
    fn push(&mut self, value: Option<Value<'_>>) -> Result<usize> {
        self.levels.push(value.is_some().into());
        let Some(value) = value else { return Ok(2) };
        match (&mut self.values, value) {
            (Values::Bool(all), Value::Bool(value)) => all.push(value),
            (Values::Int32(all), Value::Signed(value)) => all.push(value as i32),
            (Values::Int32(all), Value::Unsigned(value)) => all.push(value as i32),
            (Values::Int64(all), Value::Signed(value)) => all.push(value),
            (Values::Int64(all), Value::Unsigned(value)) => all.push(value.cast_signed()),
            (Values::Float(all), Value::Single(value)) => all.push(value),
            (Values::Double(all), Value::Double(value)) => all.push(value),
            (Values::Text(all), value) => {
                let mut text = Vec::new();
                value.write(&mut text);
                let bytes = 64 + text.len();
                all.push(text.into());
                return Ok(bytes);
            }
            _ => return Err(mismatch()),
        }
        Ok(10)
    }

    fn drain_into(&mut self, writer: &mut ColumnWriter<'_>) -> Result<()> {
        use std::mem::take;
        let levels = take(&mut self.levels);
        let levels = Some(&levels[..]);
        match (&mut self.values, writer) {
            (Values::Bool(all), ColumnWriter::BoolColumnWriter(writer)) => {
                writer.write_batch(&take(all), levels, None)
            }
            (Values::Int32(all), ColumnWriter::Int32ColumnWriter(writer)) => {
                writer.write_batch(&take(all), levels, None)
            }
            (Values::Int64(all), ColumnWriter::Int64ColumnWriter(writer)) => {
                writer.write_batch(&take(all), levels, None)
            }
            (Values::Float(all), ColumnWriter::FloatColumnWriter(writer)) => {
                writer.write_batch(&take(all), levels, None)
            }
            (Values::Double(all), ColumnWriter::DoubleColumnWriter(writer)) => {
                writer.write_batch(&take(all), levels, None)
            }
            (Values::Text(all), ColumnWriter::ByteArrayColumnWriter(writer)) => {
                writer.write_batch(&take(all), levels, None)
            }
            _ => Err(mismatch()),
        }
        .map(drop)
    }
}

fn mismatch() -> ParquetError {
    ParquetError::General("a value does not have its column's type".into())
}

pub struct Writer {
    file: SerializedFileWriter<Vec<u8>>,
    schema: Schema,
    cell_types: Vec<CellType>,
    provenance: bool,
    chunks: Vec<Chunk>,
    held_rows: usize,
    held_bytes: usize,
}

impl Writer {
    /// `cell_types` are those of a text result's columns. A binary result's come with its schema.
    pub fn new(schema: Schema, cell_types: Vec<CellType>, options: Options) -> Result<Self> {
        let mut chunks = Vec::new();
        if options.provenance {
            chunks.push(Chunk::new(Values::Int32(Vec::new()), None));
            chunks.push(Chunk::of_text(CellType::Whole));
        }
        match &schema {
            Schema::Binary(element) => chunks.extend(element.columns.iter().map(Chunk::of_binary)),
            _ => chunks.extend(cell_types.iter().copied().map(Chunk::of_text)),
        }
        let names = options.distinct_names(&schema);
        let fields = chunks.iter().zip(&names);
        let fields = fields.map(|(chunk, name)| chunk.field(name));
        let root = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_>>()?);
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            // Past this a column goes on without a dictionary, which measured values gain nothing from.
            .set_dictionary_page_size_limit(64 << 10)
            .build();
        Ok(Self {
            file: SerializedFileWriter::new(Vec::new(), root.build()?.into(), properties.into())?,
            schema,
            cell_types,
            provenance: options.provenance,
            chunks,
            held_rows: 0,
            held_bytes: 0,
        })
    }

    pub fn add(&mut self, run: Run<'_>) -> Result<()> {
        let rows: Vec<&[u8]> = self.schema.rows(run.bytes).collect();
        for (row, index) in rows.into_iter().zip(run.index..) {
            self.add_row(row, run.rank, index)?;
            let is_full = self.held_bytes >= GROUP_BYTES && self.held_rows >= GROUP_ROWS;
            if is_full || self.held_bytes >= 16 * GROUP_BYTES {
                self.write_group()?;
            }
        }
        Ok(())
    }

    fn add_row(&mut self, row: &[u8], rank: Option<u32>, index: u64) -> Result<()> {
        let (first, chunks) = self.chunks.split_at_mut(2 * usize::from(self.provenance));
        let origin = [rank.map(u64::from), Some(index)];
        for (chunk, value) in first.iter_mut().zip(origin) {
            self.held_bytes += chunk.push(value.map(Value::Unsigned))?;
        }
        if let Schema::Binary(element) = &self.schema {
            for (chunk, column) in chunks.iter_mut().zip(&element.columns) {
                self.held_bytes += chunk.push(Some(column.value(row)))?;
            }
        } else {
            let mut cells = text_cells(&self.schema, row);
            for (chunk, cell_type) in chunks.iter_mut().zip(&self.cell_types) {
                let cell = cells.next().unwrap_or_default();
                // A blank line is a line, where an empty cell is a gap.
                let is_null = cell.is_empty() && self.schema != Schema::Lines;
                self.held_bytes += chunk.push(cell_type.read(&cell).filter(|_| !is_null))?;
            }
        }
        self.held_rows += 1;
        Ok(())
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for chunk in &mut self.chunks {
            let mut column = group.next_column()?.ok_or_else(mismatch)?;
            chunk.drain_into(column.untyped())?;
            column.close()?;
        }
        group.close()?;
        (self.held_rows, self.held_bytes) = (0, 0);
        Ok(())
    }

    /// The bytes of the file that are ready, and were not taken before.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(self.file.inner_mut())
    }

    /// The rest of the file.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        if self.held_rows > 0 {
            self.write_group()?;
        }
        self.file.into_inner()
    }
}
