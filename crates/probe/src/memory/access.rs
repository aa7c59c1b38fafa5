//! A buffer at its address: the bytes that one call reads or writes.

use std::sync::Arc;

use mpi_model::{Buffer, ByteRange, Bytes, DecodedType, Items, intersect};
use serde::{Serialize, Serializer};
use trace_format::DatatypeId;

use crate::abi::Readable;

/// One of the program's datatypes. It is encoded as its number in the log.
#[derive(Clone)]
pub struct ProgramType {
    pub id: DatatypeId,
    pub decoded: Arc<DecodedType>,
}

impl AsRef<DecodedType> for ProgramType {
    fn as_ref(&self) -> &DecodedType {
        &self.decoded
    }
}

impl Serialize for ProgramType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.id.serialize(serializer)
    }
}

/// A call's send side and its receive side.
pub type Accesses = [Option<Box<Access>>; 2];

pub struct Access {
    pub pointer: usize,
    pub writes: bool,
    pub buffer: Buffer<ProgramType>,
    /// The addresses from the first byte touched to just after the last.
    pub span: ByteRange,
    pub bytes: Bytes,
}

impl Access {
    /// It is boxed because it is large, and is moved several times in each call.
    pub fn new(pointer: usize, writes: bool, buffer: Buffer<ProgramType>) -> Box<Self> {
        Box::new(Self {
            pointer,
            writes,
            span: buffer.span_at(pointer),
            bytes: buffer.bytes(),
            buffer,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == Bytes(0)
    }

    pub fn items(&self) -> impl Iterator<Item = Items<'_>> {
        self.buffer.items_at(self.pointer)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        intersect(&self.span, &other.span)
            && self
                .buffer
                .shares_bytes(self.pointer, &other.buffer, other.pointer)
    }
}

/// What a send buffer held at one time. It must be dropped before that memory is freed.
pub struct Checksum {
    memory: Readable,
    sum: u64,
}

impl Checksum {
    /// `None` if the access leaves `memory`, or if its datatype's pieces are not known.
    pub fn new(access: &Access, memory: Readable) -> Option<Self> {
        Some(Self {
            sum: sum(access, &memory)?,
            memory,
        })
    }

    pub fn still_matches(&self, access: &Access) -> bool {
        sum(access, &self.memory) == Some(self.sum)
    }
}

fn sum(access: &Access, memory: &Readable) -> Option<u64> {
    let mix = |sum: u64, word: u64| {
        (sum ^ word)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(29)
    };
    let mut lanes = [0u64; 4];
    for items in access.items() {
        for piece in items.pieces()? {
            let (words, tail) = memory.bytes(&piece)?.as_chunks::<8>();
            let (rows, odd) = words.as_chunks::<4>();
            for row in rows {
                lanes = std::array::from_fn(|lane| mix(lanes[lane], u64::from_ne_bytes(row[lane])));
            }
            lanes[0] = odd
                .iter()
                .map(|word| u64::from_ne_bytes(*word))
                .fold(lanes[0], mix);
            lanes[1] = tail.iter().map(|&byte| byte.into()).fold(lanes[1], mix);
        }
    }
    Some(lanes.into_iter().fold(0, mix))
}
