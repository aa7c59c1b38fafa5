//! One process's call, with what the program's source says of its buffers.

use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use mpi_model::function::Side;
use mpi_model::memory::{
    DeclaredType, Memory, PlaceId, Pointer, PythonArray, PythonClass, Storage,
};
use mpi_model::{Buffer, Bytes, Call, Elements, ProcessId, Rank};

use super::{Place, Site};
use crate::geometry::Range;

/// One distinct call by one process. Its repeats share this.
pub struct TracedCall {
    pub process: ProcessId,
    pub site: Rc<Site>,
    /// All but the buffers, which are in `send`, `receive` and `remote`.
    pub arguments: Call,
    pub send: Option<CallBuffer>,
    pub receive: Option<CallBuffer>,
    pub remote: Option<CallBuffer>,
}

impl TracedCall {
    /// `places` tells where the process's heap blocks were allocated.
    pub fn new(
        process: ProcessId,
        site: Rc<Site>,
        mut arguments: Call,
        places: impl Fn(PlaceId) -> Option<Rc<Place>>,
    ) -> Self {
        let name =
            |buffer: Option<Buffer>, side| Some(CallBuffer::new(buffer?, side, &site, &places));
        Self {
            send: name(arguments.send.take(), Side::Send),
            receive: name(arguments.receive.take(), Side::Receive),
            remote: name(arguments.remote.take(), Side::Target),
            process,
            site,
            arguments,
        }
    }

    pub fn buffers(&self) -> impl Iterator<Item = &CallBuffer> {
        self.send.iter().chain(&self.receive)
    }

    pub(crate) fn moves_data(&self) -> bool {
        self.buffers()
            .any(|buffer| buffer.filled().next().is_some())
    }

    /// Whether both receive the same count of the same datatype.
    pub(crate) fn receives_like(&self, other: &Self) -> bool {
        let both = self.receive.as_ref().zip(other.receive.as_ref());
        both.is_some_and(|(a, b)| {
            a.count(0) == b.count(0) && Arc::ptr_eq(a.datatype(0), b.datatype(0))
        })
    }

    /// How well it stands for its site: a call that overruns is best, and one that moves nothing worst.
    pub fn interest(&self) -> u8 {
        u8::from(self.moves_data()) + u8::from(self.buffers().any(|buffer| buffer.overruns()))
    }

    /// The rank that one block of its buffer is for, or from.
    pub(crate) fn peer_of(&self, buffer: &CallBuffer, block: usize) -> Rank {
        let neighbor = self.arguments.neighbors[usize::from(buffer.is_written())].get(block);
        neighbor
            .and_then(|neighbor| Some(neighbor.as_ref()?.rank))
            .unwrap_or(Rank::at(block))
    }

    /// Such as `Rank 3`, for the start of a sentence.
    pub(crate) fn subject(&self) -> String {
        crate::words::capital(crate::words::process(self.process))
    }
}

/// One side of one process's call.
pub struct CallBuffer {
    buffer: Buffer,
    pub(crate) side: Side,
    /// Such as ``the stack variable `sums` ``.
    pub description: String,
    pub(crate) declared: Option<DeclaredType>,
    /// The struct that its allocation seems to be an array of, even where that is too unsure for `declared`.
    pub(crate) record: Option<DeclaredType>,
    /// The variable's name, if the buffer is a pointer variable itself and not what that points to.
    pub(crate) pointer: Option<String>,
    /// Where a `std::vector`'s elements or a Python view end, from the start of the allocation.
    pub(crate) used: Option<Bytes>,
}

impl Deref for CallBuffer {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.buffer
    }
}

impl CallBuffer {
    fn new(
        buffer: Buffer,
        side: Side,
        site: &Site,
        places: &impl Fn(PlaceId) -> Option<Rc<Place>>,
    ) -> Self {
        let (mut pointer, mut used, mut pointee) = (None, None, None);
        let (description, declared) = match &buffer.memory {
            Memory::Untouched => ("not used".into(), None),
            Memory::Unknown(_) => ("memory of unknown size".into(), None),
            Memory::Known(region) => match &region.storage {
                Storage::Python(array) => {
                    used = array.view_end;
                    let description = match &array.class {
                        PythonClass::NumPy => "a NumPy array".into(),
                        PythonClass::Other(class) => format!("a Python `{class}`"),
                    };
                    (description, array.element.clone())
                }
                storage @ (Storage::Stack(variable) | Storage::Static(variable)) => {
                    let is_pointer = variable.element.as_ref().is_some_and(|of| of.is_pointer);
                    pointer =
                        (is_pointer && region.offset == Bytes(0)).then(|| variable.name.clone());
                    let storage = match storage {
                        Storage::Stack(_) => "stack",
                        _ => "static",
                    };
                    let description = format!("the {storage} variable `{}`", variable.name);
                    // Of the variables that share these bytes, the one that the call names is believed.
                    let is_meant = !variable.is_shared || site.mentions(&variable.name);
                    (description, variable.element.clone().filter(|_| is_meant))
                }
                Storage::Heap {
                    allocated,
                    pointers,
                } => {
                    // A stale pointer may hold the same address, so only one that the call names is believed.
                    let named = |pointer: &&Pointer| site.mentions(&pointer.variable.name);
                    let pointers: Vec<&Pointer> = pointers.iter().filter(named).collect();
                    used = pointers.iter().filter_map(|pointer| pointer.used).max();
                    pointee = pointers
                        .first()
                        .and_then(|pointer| pointer.variable.element.clone());
                    pointee.take_if(|element| region.bytes.0 % element.bytes.0.max(1) != 0);
                    let description = heap_block(pointers.first().copied(), places(*allocated));
                    (description, heap_type(&pointers, &buffer, site))
                }
            },
        };
        Self {
            buffer,
            side,
            description,
            record: declared
                .clone()
                .or(pointee)
                .filter(|element| element.is_struct),
            declared,
            pointer,
            used,
        }
    }

    pub(crate) fn is_written(&self) -> bool {
        self.side == Side::Receive
    }

    /// What a process does with it.
    pub(crate) fn verb(&self) -> &'static str {
        if self.is_written() {
            "receives into"
        } else {
            "sends"
        }
    }

    /// From a block's first byte to just after its last, counted from the pointer.
    pub(crate) fn reach(&self, block: usize) -> Range {
        let span = self.block(block).span();
        (span.start, span.end)
    }

    /// The allocation, counted from the pointer.
    pub(crate) fn allocation(&self) -> Option<Range> {
        let region = self.region()?;
        let start = -i128::from(region.offset.0);
        Some((start, start + i128::from(region.bytes.0)))
    }

    /// Such as `3 × MPI_INT`.
    pub(crate) fn amount(&self, block: usize) -> String {
        format!("{} × {}", self.count(block), self.datatype(block))
    }

    pub(crate) fn python_array(&self) -> Option<&PythonArray> {
        match &self.region()?.storage {
            Storage::Python(array) => Some(array),
            _ => None,
        }
    }

    /// Whether a Python program passed an array of which only the address is seen, such as a DLPack
    /// tensor. Pickled objects are left out: they travel as bytes, in mpi4py's own memory.
    pub(crate) fn is_bare_address(&self, site: &Site) -> bool {
        let is_pickled = self.datatype(0).is_byte();
        site.is_python() && self.region().is_some() && self.python_array().is_none() && !is_pickled
    }
}

fn heap_block(pointer: Option<&Pointer>, allocated: Option<Rc<Place>>) -> String {
    let name = pointer.map_or(String::new(), |pointer| {
        format!(" `{}`", pointer.variable.name)
    });
    match allocated.filter(|place| place.location.is_some()) {
        Some(place) => format!("the heap block{name} allocated at {}", place.text),
        None if pointer.is_none() => "a heap block".into(),
        None => format!("the heap block{name}"),
    }
}

/// Heap memory has no declared type of its own, so this takes that of the pointers to it. It gives
/// none where a cast changes the type, or where other data may follow a struct or row pointers.
fn heap_type(pointers: &[&Pointer], buffer: &Buffer, site: &Site) -> Option<DeclaredType> {
    let region = buffer.region()?;
    let element = pointers.first()?.variable.element.as_ref()?;
    let statement = site.place.statement.replace(' ', "").replace("void*", "");
    let is_cast = statement.contains("*)") || statement.contains("*>(");
    // One item that is larger than a struct is that struct as a header, with data after it.
    let is_one_item = buffer.blocks == 1 && buffer.count(0) == Elements(1);
    let has_header = is_one_item && Bytes(buffer.datatype(0).measure.extent) > element.bytes;
    let is_mixed =
        (buffer.datatype(0).description.as_ref()).is_some_and(|of| of.element().is_none());
    let is_array = match element.scalar {
        Some(_) if !element.is_struct => !(has_header && is_mixed),
        _ => region.offset == Bytes(0) && !has_header,
    };
    let fills_block = region.bytes.0 % element.bytes.0.max(1) == 0;
    let all_agree = (pointers.iter()).all(|other| other.variable.element.as_ref() == Some(element));
    (!is_cast && is_array && fills_block && all_agree).then(|| element.clone())
}

pub(super) fn numbers(values: &[Elements]) -> Vec<i64> {
    values.iter().map(|value| value.0).collect()
}
