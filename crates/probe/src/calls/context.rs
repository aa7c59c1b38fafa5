//! One call while its arguments are being checked.

use mpi_model::function::Role;
use mpi_model::{Consequence, Violation};
use trace_format::{CommSlot, Fault, SiteId};

use super::session::log;
use super::thread::Thread;
use crate::abi::python::buffers::Array;
use crate::abi::{Handle, Invocation};
use crate::memory::Stack;

pub struct Context<'a> {
    pub call: &'a Invocation,
    pub thread: &'a mut Thread,
    pub site: SiteId,
    pub stack: Stack,
    /// Those that mpi4py has borrowed for it.
    pub arrays: Vec<Array>,
    /// Its communicator, once that is known.
    pub comm: Option<CommSlot>,
    /// The call would do damage.
    pub harmful: bool,
}

impl Context<'_> {
    pub fn report(&mut self, violation: Violation) {
        self.harmful |= violation.consequence() == Consequence::Harmful;
        log().fault(
            self.site,
            Fault::Violation {
                violation,
                comm: self.comm,
            },
        );
    }

    /// Reports an argument that keeps the rest from being read.
    pub fn reject<T>(&mut self, violation: Violation) -> Option<T> {
        self.report(violation);
        None
    }

    pub fn accept<T>(&mut self, checked: Result<T, Violation>) -> Option<T> {
        checked.map_err(|violation| self.report(violation)).ok()
    }

    /// Rejects a handle that is a null pointer, or MPI's constant `null`.
    pub fn not_null(&mut self, role: Role, handle: Handle, null: Handle) -> Option<Handle> {
        match handle {
            0 => self.reject(Violation::NullPointer(self.call.function.own_role(role))),
            _ if handle == null => {
                self.reject(Violation::NullHandle(self.call.function.own_role(role)))
            }
            _ => Some(handle),
        }
    }
}
