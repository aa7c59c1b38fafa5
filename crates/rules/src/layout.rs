//! The description of one collective call: its operation, datatypes, counts and buffers.

use std::fmt;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytes;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::limits::MAX_JSON_BYTES;
use mpi_model::{Collective, Datatype, LayoutError, ReduceOp};

/// One number per rank or, for `alltoallv`, one array per rank.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Counts {
    Flat(Vec<i64>),
    PerRank(Vec<Vec<i64>>),
}

impl Counts {
    pub fn flat(&self) -> Option<&[i64]> {
        match self {
            Self::Flat(values) => Some(values),
            Self::PerRank(_) => None,
        }
    }

    pub fn rows(&self) -> &[Vec<i64>] {
        match self {
            Self::Flat(values) => std::slice::from_ref(values),
            Self::PerRank(rows) => rows,
        }
    }

    pub(crate) fn rows_mut(&mut self) -> &mut [Vec<i64>] {
        match self {
            Self::Flat(values) => std::slice::from_mut(values),
            Self::PerRank(rows) => rows,
        }
    }
}

impl From<Vec<i64>> for Counts {
    fn from(values: Vec<i64>) -> Self {
        Self::Flat(values)
    }
}

impl From<Vec<Vec<i64>>> for Counts {
    fn from(rows: Vec<Vec<i64>>) -> Self {
        Self::PerRank(rows)
    }
}

impl FromIterator<i64> for Counts {
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        Self::Flat(values.into_iter().collect())
    }
}

/// Read by hand, because an untagged enum buffers the whole array and names no entry in its errors.
enum Entry {
    Number(i64),
    Row(Vec<i64>),
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NumberOrRow;
        impl<'de> Visitor<'de> for NumberOrRow {
            type Value = Entry;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a whole number that fits 64 bits")
            }
            fn visit_i64<E: Error>(self, value: i64) -> Result<Entry, E> {
                Ok(Entry::Number(value))
            }
            fn visit_u64<E: Error>(self, value: u64) -> Result<Entry, E> {
                let unexpected =
                    |_| E::invalid_value(serde::de::Unexpected::Unsigned(value), &self);
                value.try_into().map(Entry::Number).map_err(unexpected)
            }
            fn visit_seq<A: SeqAccess<'de>>(self, row: A) -> Result<Entry, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(row)).map(Entry::Row)
            }
        }
        deserializer.deserialize_any(NumberOrRow)
    }
}

impl<'de> Deserialize<'de> for Counts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;
        impl<'de> Visitor<'de> for Entries {
            type Value = Counts;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an array such as [1, 2, 3]")
            }
            fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Counts, A::Error> {
                let (mut numbers, mut rows) = (Vec::new(), Vec::new());
                while let Some(entry) = entries.next_element()? {
                    match entry {
                        Entry::Number(number) if rows.is_empty() => numbers.push(number),
                        Entry::Row(row) if numbers.is_empty() => rows.push(row),
                        _ => return Err(Error::custom("Give numbers or arrays, not both.")),
                    }
                }
                Ok(if rows.is_empty() {
                    numbers.into()
                } else {
                    rows.into()
                })
            }
        }
        deserializer.deserialize_seq(Entries)
    }
}

/// One collective call. `datatype`, `counts`, `displs` and the buffer describe the root's side
/// (the receiving side where there is no root); the `rank_` fields each rank's own side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub collective: Collective,
    pub datatype: Datatype,
    /// Items per rank, for operations without a `v`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<i64>,
    /// How many ranks take part; with `inter`, how many are in the other group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
    /// Items per rank, for operations with a `v`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// Where each block starts, in extents of `datatype`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub displs: Option<Counts>,
    /// The allocation's size in base elements of `datatype`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer_len: Option<u64>,
    /// The allocation's size in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer_bytes: Option<u64>,
    /// For `alltoallv`: each rank's receive buffer, where they differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer_lens: Option<Vec<u64>>,
    /// The count that each rank passes for its own side. By default, what the root expects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_counts: Option<Counts>,
    /// For `alltoallv`: each rank's send displacements.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_displs: Option<Counts>,
    /// The datatype of every rank's own side. By default, `datatype`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_datatype: Option<Datatype>,
    /// A datatype per rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_datatypes: Option<Vec<Datatype>>,
    /// Each rank's own buffer, in base elements of its datatype.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_buffer_lens: Option<Vec<u64>>,
    /// Each rank's own buffer, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_buffer_bytes: Option<Vec<u64>>,
    /// With `inter`, the root's rank in its own group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub root: u32,
    /// The call is made on an intercommunicator.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inter: bool,
    /// `MPI_IN_PLACE` stands for the root's own side; where there is no root, for every rank's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_place: bool,
    /// The call is a `_c` form, whose counts and displacements have 64 bits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub large_count: bool,
    /// How far into its allocation the root's pointer is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub buffer_offset_bytes: u64,
    /// By default, `MPI_SUM`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reduce_op: Option<ReduceOp>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Layout {
    pub fn new(collective: Collective, datatype: Datatype) -> Self {
        Self {
            collective,
            datatype,
            count: None,
            ranks: None,
            counts: None,
            displs: None,
            buffer_len: None,
            buffer_bytes: None,
            buffer_lens: None,
            rank_counts: None,
            rank_displs: None,
            rank_datatype: None,
            rank_datatypes: None,
            rank_buffer_lens: None,
            rank_buffer_bytes: None,
            root: 0,
            inter: false,
            in_place: false,
            large_count: false,
            buffer_offset_bytes: 0,
            reduce_op: None,
        }
    }

    /// Reads a layout from JSON in UTF-8, or in UTF-16 with a byte-order mark.
    pub fn parse(json: &[u8]) -> Result<Self, LayoutError> {
        if json.len() > MAX_JSON_BYTES {
            let message = format!(
                "A layout may be {} MiB of JSON. Try fewer ranks.",
                MAX_JSON_BYTES >> 20
            );
            return Err(LayoutError::too_large("", message));
        }
        let mut text = Vec::with_capacity(json.len());
        DecodeReaderBytes::new(json)
            .read_to_end(&mut text)
            .map_err(|error| LayoutError::invalid("", error.to_string()))?;
        if !text.trim_ascii_start().starts_with(b"{") {
            let example =
                r#"{"collective": "gather", "datatype": "MPI_INT", "count": 1, "ranks": 4}"#;
            return Err(LayoutError::invalid(
                "",
                format!(
                    "It does not start with `{{`. A layout is a JSON object alone, such as {example}."
                ),
            ));
        }
        crate::json::from_json(&text)
    }
}
