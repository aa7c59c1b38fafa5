//! Reads and checks one side of a collective: its counts, displacements, datatypes and buffer.

use std::sync::Arc;

use record::functions::form;
use record::{Call, Datatype, Memory, Rule, Side};

use crate::access::{Access, Items};
use crate::intercept::Context;
use crate::mpi;
use crate::probe::Probe;
use crate::python::arrays;

/// No allocation lies in the first page, so a datatype of absolute addresses (MPI_BOTTOM) is not taken for null.
const FIRST_PAGE: i128 = 4096;

/// Which arguments describe one side of a call.
#[derive(Clone, Copy)]
pub struct Letters {
    /// How messages name it.
    side: &'static str,
    pub buffer: u8,
    count: u8,
    counts: u8,
    displs: u8,
    datatype: u8,
    datatypes: u8,
}

pub const SEND: Letters = Letters {
    side: "send ",
    buffer: b's',
    count: b'c',
    counts: b'C',
    displs: b'd',
    datatype: b't',
    datatypes: b'T',
};
pub const RECEIVE: Letters = Letters {
    side: "receive ",
    buffer: b'r',
    count: b'n',
    counts: b'N',
    displs: b'e',
    datatype: b'u',
    datatypes: b'U',
};
pub const BROADCAST: Letters = Letters { side: "", ..SEND };
pub const REDUCED: Letters = Letters {
    side: "receive ",
    buffer: b'r',
    ..SEND
};

/// One side that this rank takes part in.
#[derive(Clone, Copy)]
pub struct Part {
    pub letters: Letters,
    pub blocks: u32,
    /// Set where no one argument gives it.
    pub count: Option<i64>,
}

/// The arguments read so far.
pub struct Reading {
    pub call: Call,
    pub accesses: Vec<Access>,
    pub datatype: Option<Arc<Datatype>>,
}

impl Probe {
    /// One count for all blocks, or one each.
    pub fn counts(&mut self, context: &Context, letters: Letters, blocks: u32) -> Option<Vec<i64>> {
        let side = letters.side;
        let counts = match context.call.count(letters.count) {
            Some(count) => vec![count],
            None => self.numbers(context, letters.counts, blocks, side, "counts")?,
        };
        let Some(block) = counts.iter().position(|&count| count < 0) else {
            return Some(counts);
        };
        let whose = if counts.len() > 1 {
            format!(" for rank {block}")
        } else {
            String::new()
        };
        let message = format!(
            "passes {} as the {side}count{whose}. Counts are 0 or more; look for an overflow or an unset variable.",
            counts[block]
        );
        self.reject(context.site, Rule::NegativeCount, message)
    }

    fn numbers(
        &mut self,
        context: &Context,
        letter: u8,
        length: u32,
        side: &str,
        what: &str,
    ) -> Option<Vec<i64>> {
        let large = context.call.is(form::LARGE);
        let array = self.array(
            context,
            letter,
            length,
            if large { 8 } else { 4 },
            [side, what],
        )?;
        // SAFETY: MPI is about to read as many entries, and the array is not known to be shorter.
        let entry = |index| unsafe {
            if large {
                (array as *const i64).add(index).read_unaligned()
            } else {
                (array as *const i32).add(index).read_unaligned().into()
            }
        };
        Some((0..length as usize).map(entry).collect())
    }

    /// The address of an argument that must hold one entry for each rank.
    fn array(
        &mut self,
        context: &Context,
        letter: u8,
        length: u32,
        width: usize,
        [side, what]: [&str; 2],
    ) -> Option<usize> {
        let array = context.call.word(letter)?;
        if array == 0 {
            let message = format!(
                "passes a null pointer for the {side}{what}. Pass an array with an entry for each rank."
            );
            return self.reject(context.site, Rule::InvalidArgument, message);
        }
        let span = array as i128..(array + length as usize * width) as i128;
        let Ok(home) = self.find(context, array, &span) else {
            return Some(array);
        };
        let element = home
            .variable
            .as_ref()
            .and_then(|variable| variable.element.as_ref());
        let name = home
            .variable
            .as_ref()
            .map_or(String::new(), |variable| format!(" `{}`", variable.name));
        if let Some(element) = element
            && matches!(element.fields[..], [only] if only.width == 8 && ![record::Class::Raw, record::Class::Pointer].contains(&only.class))
            && width == 4
        {
            let message = format!(
                "passes the array{name} of {} as the {side}{what}, but MPI reads 4-byte integers there. Declare it so.",
                element.name
            );
            return self.reject(context.site, Rule::WideArray, message);
        }
        if !home.holds(&span) {
            let entries = (home.span.end - span.start) / width as i128;
            let message = format!(
                "passes an array{name} with room for {entries} as the {side}{what}, but MPI reads {length} entries, one for each rank."
            );
            return self.reject(context.site, Rule::ArrayLength, message);
        }
        Some(array)
    }

    pub fn side(
        &mut self,
        context: &Context,
        part: Part,
        writes: bool,
        reading: &mut Reading,
    ) -> Option<Side> {
        let (
            call,
            site,
            Part {
                letters, blocks, ..
            },
        ) = (context.call, context.site, part);
        let counts = match part.count {
            Some(count) => vec![count],
            None => self.counts(context, letters, blocks)?,
        };
        let displs = match call.word(letters.displs) {
            Some(_) => self.numbers(
                context,
                letters.displs,
                blocks,
                letters.side,
                "displacements",
            )?,
            None => Vec::new(),
        };
        let per_peer = call.word(letters.datatypes).is_some();
        let decoded = if per_peer {
            let array = self.array(
                context,
                letters.datatypes,
                blocks,
                mpi::HANDLE_BYTES,
                [letters.side, "datatypes"],
            )?;
            let handles = counts.iter().enumerate().map(|(block, &count)| {
                // MPICH lets the datatype of an empty block be anything.
                if count == 0 {
                    mpi::BYTE.get()
                } else {
                    // SAFETY: as for the counts.
                    unsafe { mpi::handle_at(array, block) }
                }
            });
            handles
                .map(|handle| self.datatype(site, handle, letters.side))
                .collect::<Option<_>>()?
        } else {
            let handle = call.handle(letters.datatype)?;
            let unused =
                counts.iter().all(|&count| count == 0) && handle == mpi::DATATYPE_NULL.get();
            vec![self.datatype(
                site,
                if unused { mpi::BYTE.get() } else { handle },
                letters.side,
            )?]
        };
        let datatypes = decoded.iter().map(|decoded| decoded.id).collect();
        let mut side = Side {
            blocks,
            counts,
            displs,
            datatypes,
            memory: Memory::Untouched,
        };

        let pointer = call.word(letters.buffer)?;
        let items = |offset: i128, count, block: usize| Items {
            address: pointer as i128 + offset,
            count,
            datatype: decoded[block.min(decoded.len() - 1)].datatype.clone(),
        };
        let access = if side.displs.is_empty() {
            Access::new(
                pointer,
                writes,
                [items(0, side.count(0).saturating_mul(blocks.into()), 0)],
            )
        } else {
            let unit = i128::from(if per_peer {
                1
            } else {
                decoded[0].datatype.extent
            });
            let placed = side.displs.iter().enumerate();
            Access::new(
                pointer,
                writes,
                placed.map(|(block, &displ)| {
                    items(i128::from(displ) * unit, side.count(block), block)
                }),
            )
        };
        if access.bytes > 0 {
            if pointer == 0
                && (access.span.start < FIRST_PAGE
                    || !per_peer && decoded[0].datatype.name().is_some())
            {
                let (side, verb) = (letters.side, if writes { "write" } else { "read" });
                let message = format!(
                    "passes a null pointer as the {side}buffer, where MPI will {verb} {} bytes. Allocate it on this rank.",
                    access.bytes
                );
                return self.reject(site, Rule::InvalidArgument, message);
            }
            side.memory = self.locate(context, &access, per_peer);
            if let Some(array) = arrays::behind(&context.arrays, &access) {
                side.memory = self.within(array, &access, side.memory);
            }
            self.harmful |= side.region().is_some_and(|region| region.overrun);
        }
        reading.accesses.push(access);
        reading.datatype = Some(decoded[0].datatype.clone());
        Some(side)
    }
}
