//! A call's arguments once they are read. Equal ones are written to the log only once.

use mpi_model::memory::Memory;
use mpi_model::{Bytes, Call, Violation};
use trace_format::{CallId, DatatypeId, Record};

use super::context::Context;
use super::requests;
use super::session::log;
use crate::memory::{self, Accesses};

/// The arguments read so far.
#[derive(Default)]
pub struct Arguments {
    /// Its buffers are filled in from `accesses` only if the call has to be written out.
    pub call: Call<DatatypeId>,

    pub accesses: Accesses,
}

impl Arguments {
    /// Their number in the log.
    pub fn define(&mut self, context: &mut Context) -> CallId {
        let Self { call, accesses } = self;
        // A loop that fills a long array step by step is one call, so a pointer's offset counts only if it overruns.
        let mut offsets = [Bytes(0); 2];
        swap_offsets(accesses, &mut offsets);
        let buffers = accesses
            .each_ref()
            .map(|side| side.as_ref().map(|access| &access.buffer));
        let (id, is_new) = context.thread.call_id(&(context.site, &*call, buffers));
        swap_offsets(accesses, &mut offsets);
        if is_new {
            let [send, receive] = accesses.each_mut().map(|side| {
                let access = side.as_mut()?;
                memory::name_pointers(&context.stack, access);
                access.buffer.map_datatypes(|datatype| Some(datatype.id))
            });
            let call = Call {
                send,
                receive,
                ..std::mem::take(call)
            };
            log().write(&Record::Call {
                id,
                site: context.site,
                call,
            });
        }
        id
    }

    /// Checks the two buffers against each other, and against those of pending requests.
    pub fn check_overlaps(&self, context: &mut Context, inter: bool) {
        // A buffer that overruns into its neighbour is one fault, not two.
        if self
            .accesses
            .iter()
            .flatten()
            .any(|access| access.buffer.overruns())
        {
            return;
        }
        if let [Some(sent), Some(received)] = &self.accesses
            && sent.overlaps(received)
        {
            context.report(Violation::Alias { inter });
        }
        requests::check_reuse(context, &self.accesses);
    }
}

fn swap_offsets(accesses: &mut Accesses, offsets: &mut [Bytes; 2]) {
    for (access, offset) in accesses.iter_mut().flatten().zip(offsets) {
        if let Memory::Known(region) = &mut access.buffer.memory
            && !region.overrun
        {
            std::mem::swap(&mut region.offset, offset);
        }
    }
}
