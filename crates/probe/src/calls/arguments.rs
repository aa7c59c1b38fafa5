//! Reads and checks a call's arguments. Equal calls are checked, and written to the log, only once.

use super::buffers;
use super::context::Context;
use super::prepared::Prepared;
use super::session::log;
use crate::log::At;
use crate::memory::{self, Access};
use mpi_model::function::{Role, Side};
use mpi_model::memory::Memory;
use mpi_model::{Bytes, Call, Violation};
use std::sync::Arc;
use trace_format::Record;

/// `check` fills in the call, and gives `None` at the first argument that is invalid.
pub fn reuse_or_check(
    context: &mut Context,
    check: impl FnOnce(&mut Context, &mut Prepared) -> Option<()>,
) -> Arc<Prepared> {
    let call = context.call;
    let key = (context.at, call.caller_stack, call.identity());
    if let Some(prepared) = context.thread.calls.recall(&key) {
        context.comm = prepared.comm.map(|known| known.slot);
        return prepared;
    }
    let mut prepared = Prepared {
        at: context.at,
        kind: call.function.kind,
        id: None,
        comm: None,
        arguments: Call::default(),
        sides: [None, None],
        arrays: Vec::new(),
        messages: [None, None],
        bytes: Bytes(0),
    };
    prepared.arguments.complete = check(context, &mut prepared).is_some();
    if prepared.comm.is_some() || prepared.sides.iter().any(Option::is_some) {
        prepared.define(context);
    }
    let prepared = Arc::new(prepared);
    let reads_through_pointers = call.function.makes().or(call.function.frees()).is_some()
        || call.function.has(Role::CommittedType);
    if context.is_repeatable
        && prepared.arguments.complete
        && !reads_through_pointers
        && !context.stack().was_unwound()
    {
        context.thread.calls.remember(key, prepared.clone());
    }
    prepared
}

impl Prepared {
    /// Reads a side that has one count, or else one item.
    pub fn read_side(&mut self, context: &mut Context, side: Side) -> Option<()> {
        let counts = buffers::counts(context, side, 1, &mut self.arrays)?;
        let access = buffers::read(context, side, 1, counts, &mut self.arrays)?;
        self.set_side(context, access);
        Some(())
    }

    /// Reads each side that the function has.
    pub fn read_buffers(&mut self, context: &mut Context) -> Option<()> {
        let function = context.call.function;
        let mut sides = [Side::Send, Side::Receive]
            .into_iter()
            .filter(|&side| function.has(Role::Buffer(side)));
        sides.try_for_each(|side| self.read_side(context, side))
    }

    pub fn set_side(&mut self, context: &mut Context, access: Access) {
        // A receive does harm only if its message is too long for the buffer, which this rank cannot know.
        context.harmful |= access.buffer.overruns() && !access.may_be_short;
        context.is_repeatable &= access.may_be_short || !access.buffer.overruns();
        self.bytes += access.bytes;
        let side = usize::from(access.writes);
        self.sides[side] = Some(access);
    }

    /// Checks the two buffers against each other. `inter` if MPI_IN_PLACE is no remedy.
    pub fn check_alias(&self, context: &mut Context, inter: bool) {
        // A buffer that overruns into its neighbour is one fault, not two.
        if let [Some(sent), Some(received)] = &self.sides
            && !self.overruns()
            && received.clear_of(sent).is_none()
            && sent.overlaps(received)
        {
            context.report(Violation::Alias { inter });
        }
    }

    fn define(&mut self, context: &mut Context) {
        // A loop that fills a long array step by step is one call, so a pointer's offset counts only if it overruns.
        let mut offsets = [Bytes(0); 2];
        self.swap_offsets(&mut offsets);
        let buffers = self
            .sides
            .each_ref()
            .map(|side| side.as_ref().map(|access| &access.buffer));
        let (thread, is_lasting) = (&mut *context.thread, context.call.function.is_persistent());
        let (id, is_new) = thread.calls.id(
            thread.number,
            is_lasting,
            &(self.at, &self.arguments, buffers),
        );
        self.swap_offsets(&mut offsets);
        self.id = Some(id);
        if is_new {
            let [send, receive] = self.sides.each_mut().map(|side| {
                let access = side.as_mut()?;
                memory::name_pointers(context.stack(), access);
                access.buffer.map_datatypes(|datatype| Some(datatype.id))
            });
            let (At { site, stack }, call) = (
                self.at,
                Call {
                    send,
                    receive,
                    ..self.arguments.clone()
                },
            );
            log().write(&Record::Call {
                id,
                site,
                stack,
                call: call.into(),
            });
        }
    }

    fn swap_offsets(&mut self, offsets: &mut [Bytes; 2]) {
        for (access, offset) in self.sides.iter_mut().flatten().zip(offsets) {
            if let Memory::Known(region) = &mut access.buffer.memory
                && !region.overrun
            {
                std::mem::swap(&mut region.offset, offset);
            }
        }
    }
}
