//! A one-sided call that reaches outside its target's window.

use crate::Finding;
use crate::model::span;
use crate::rules::Rule;
use crate::rules::type_mismatch::Misfit;
use crate::traced::{Aspect, CallBuffer, Findings, Found, TracedCall};
use crate::words::{self};
use mpi_model::function::{self};
use mpi_model::{ByteRange, Bytes};

/// A one-sided call that reaches outside its target's window.
pub struct WindowOverrun<'a> {
    pub call: &'a TracedCall,
    /// The call by which the target made the window, with the size and displacement unit that it gave.
    pub window: &'a TracedCall,
    pub bytes: Bytes,
    pub disp_unit: Bytes,
    /// What the call touches, from the window's start.
    pub reach: ByteRange,
}

impl Findings {
    /// A call whose origin buffer or datatype is wrong overruns its target for the same reason.
    pub fn add_window_overrun(&mut self, overrun: WindowOverrun) {
        let call = overrun.call;
        match call
            .buffers()
            .any(|buffer| buffer.overruns() || Misfit::find(call, buffer).is_some())
        {
            true => self.add_consequence(overrun.into(), call.site.id),
            false => self.add(overrun),
        }
    }
}

impl From<WindowOverrun<'_>> for Found {
    fn from(
        WindowOverrun {
            call,
            window,
            bytes,
            disp_unit,
            reach,
        }: WindowOverrun,
    ) -> Self {
        let message = format!(
            "{} {} {} of the window on {}, which was made at {} with {} and a displacement unit of {disp_unit}.",
            call.subject(),
            if call.send.is_some() {
                "writes"
            } else {
                "reads"
            },
            words::range("byte", reach.start, reach.end),
            words::process(window.process),
            window.site.place.text,
            words::counted(bytes.0, "byte"),
        );
        let allocation = window.receive.as_ref().and_then(CallBuffer::allocation);
        let fix = match allocation.filter(|&(_, end)| end == (i128::from(bytes.0) * i128::from(disp_unit.0)) && reach.end <= end) {
            Some((_, end)) => format!("A window's size is in bytes, not in elements: pass {end}."),
            None => "Make the window larger, or pass a smaller count or displacement. A displacement is in the window's units.".into(),
        };
        let outside = if reach.start < 0 {
            (reach.start, reach.end.min(0))
        } else {
            (reach.start.max(bytes.0.into()), reach.end)
        };
        let finding = Finding {
            bytes: Some(span(outside)),
            ..Rule::BufferOverrun.finding(message, fix)
        };
        let mut found = Self::new(&call.site, [call.process], finding)
            .about(Aspect::Buffer(function::Side::Target));
        found.relate_call("the window is made", window);
        found
    }
}
