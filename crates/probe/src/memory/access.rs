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

pub struct Access {
    pub pointer: usize,
    pub writes: bool,
    pub buffer: Buffer<ProgramType>,
    /// The addresses from the first byte touched to just after the last.
    pub span: ByteRange,
    pub bytes: Bytes,
    /// It is the room for a message, which may be shorter.
    pub may_be_short: bool,
    /// The memory around its start, if the probe may read that. It must not be read once it is freed.
    pub memory: Option<Readable>,
}

impl Access {
    pub fn new(pointer: usize, writes: bool, buffer: Buffer<ProgramType>) -> Self {
        Self {
            pointer,
            writes,
            span: buffer.span_at(pointer),
            bytes: buffer.bytes(),
            buffer,
            may_be_short: false,
            memory: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == Bytes(0)
    }

    /// It touches every byte of its span.
    pub fn is_contiguous(&self) -> bool {
        self.span.end - self.span.start == self.bytes.0.into()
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

    /// For a receive that overlaps `other`: the length that its message must exceed to do so for certain.
    /// `None` if any message does.
    pub fn clear_of(&self, other: &Self) -> Option<Bytes> {
        let distance = other.span.start - self.span.start;
        let clear = match self.is_contiguous() || distance == 0 {
            true => distance as i64,
            false => self.bytes.0 - 1,
        };
        (self.may_be_short && clear > 0).then_some(Bytes(clear))
    }

    /// Of what it holds now. `None` if it leaves its `memory`, or if its datatype's pieces are not known.
    pub fn checksum(&self) -> Option<u64> {
        let mix = |sum: u64, word: u64| {
            (sum ^ word)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29)
        };
        let (memory, mut lanes) = (self.memory.as_ref()?, [0u64; 4]);
        let mut add = |piece: &ByteRange| {
            let (words, tail) = memory.bytes(piece)?.as_chunks::<8>();
            let (rows, odd) = words.as_chunks::<4>();
            lanes = rows.iter().fold(lanes, |lanes, row| {
                std::array::from_fn(|lane| mix(lanes[lane], u64::from_ne_bytes(row[lane])))
            });
            lanes[0] = odd
                .iter()
                .map(|word| u64::from_ne_bytes(*word))
                .fold(lanes[0], mix);
            lanes[1] = tail.iter().map(|&byte| byte.into()).fold(lanes[1], mix);
            Some(())
        };
        match self.is_contiguous() {
            true => add(&self.span)?,
            false => self
                .items()
                .try_for_each(|items| items.pieces()?.try_for_each(|piece| add(&piece)))?,
        }
        Some(lanes.into_iter().fold(0, mix))
    }
}

/// The first bytes of a buffer that is being received into. MPI writes each of them once, so one that changes
/// twice was stored to by the program as well.
pub struct Sample {
    bytes: [u8; Self::BYTES],
    length: usize,
    /// A bit for each byte that has changed.
    changed: u64,
}

impl Sample {
    const BYTES: usize = 64;

    pub fn new(access: &Access) -> Option<Self> {
        let mut sample = Self {
            bytes: [0; _],
            length: (access.bytes.0 as usize).min(Self::BYTES),
            changed: 0,
        };
        access.is_contiguous().then(|| sample.changes(access))??;
        Some(sample)
    }

    /// The bytes that differ from the last look.
    fn changes(&mut self, access: &Access) -> Option<u64> {
        let start = access.span.start;
        let mut now = [0; Self::BYTES];
        now[..self.length].copy_from_slice(
            access
                .memory
                .as_ref()?
                .bytes(&(start..start + self.length as i128))?,
        );
        let before = std::mem::replace(&mut self.bytes, now);
        let differing =
            || (0..Self::BYTES).fold(0, |bits, at| bits | u64::from(before[at] != now[at]) << at);
        Some(if before == now { 0 } else { differing() })
    }

    /// Looks at the bytes again, and tells whether one has changed for the second time.
    pub fn was_stored_to(&mut self, access: &Access) -> bool {
        let changes = self.changes(access).unwrap_or(0);
        let twice = self.changed & changes != 0;
        self.changed |= changes;
        twice
    }
}
