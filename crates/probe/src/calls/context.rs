//! One call while its arguments are being checked.

use std::cell::OnceCell;

use mpi_model::function::Role;
use mpi_model::{Consequence, Violation};
use trace_format::{CommSlot, Fault};

use super::callers::Caller;
use super::session::log;
use super::thread::Thread;
use crate::abi::python::buffers::{self, Array};
use crate::abi::{Handle, Invocation};
use crate::log::At;
use crate::memory::{Owner, Stack};

pub struct Context<'a> {
    pub call: &'a Invocation,
    pub thread: &'a mut Thread,
    pub at: At,
    pub caller: &'a Caller,
    stack: OnceCell<Stack>,
    /// Those that mpi4py has borrowed for it.
    pub arrays: Vec<Array>,
    /// Its communicator, once that is known.
    pub comm: Option<CommSlot>,
    /// The call would do damage.
    pub harmful: bool,
    /// Its arguments are right, and nothing was read but their own words.
    pub is_repeatable: bool,
}

impl<'a> Context<'a> {
    pub fn new(call: &'a Invocation, thread: &'a mut Thread, at: At, caller: &'a Caller) -> Self {
        let is_python = caller.owner == Owner::Python;
        Self {
            call,
            thread,
            at,
            caller,
            stack: OnceCell::new(),
            arrays: is_python.then(buffers::take).unwrap_or_default(),
            comm: None,
            harmful: false,
            is_repeatable: !is_python,
        }
    }

    pub fn stack(&self) -> &Stack {
        self.stack.get_or_init(|| self.caller.stack(self.call))
    }

    pub fn report(&mut self, violation: Violation) {
        self.harmful |= violation.consequence() == Consequence::Harmful;
        self.is_repeatable = false;
        let comm = self.comm;
        log().fault(self.at, Fault::Violation { violation, comm });
    }

    /// Reports an argument that keeps the rest from being read.
    pub fn reject<T>(&mut self, violation: Violation) -> Option<T> {
        self.report(violation);
        None
    }

    pub fn accept<T>(&mut self, checked: Result<T, Violation>) -> Option<T> {
        checked.map_err(|violation| self.report(violation)).ok()
    }

    /// Rejects a handle that is MPI's constant `null`, or a null pointer.
    pub fn not_null(&mut self, role: Role, handle: Handle, null: Handle) -> Option<Handle> {
        let role = self.call.function.own_role(role);
        match handle {
            _ if handle == null => self.reject(Violation::NullHandle(role)),
            0 => self.reject(Violation::NullPointer(role)),
            _ => Some(handle),
        }
    }
}
