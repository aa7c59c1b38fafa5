//! One call by the program, and its arguments by role. An argument that is a pointer is read only here.

use std::ffi::{CString, c_int};
use std::sync::OnceLock;

use mpi_model::Elements;
use mpi_model::function::{FUNCTIONS, Function, Role};

use super::library::{self, MAX_ARGUMENTS};
use super::{Handle, abi};

const _: () = {
    let mut row = 0;
    while row < FUNCTIONS.len() {
        assert!(FUNCTIONS[row].parameters.len() <= MAX_ARGUMENTS);
        row += 1;
    }
};

/// Which export was called: twice the function's row in the table, plus 1 for its large-count form.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Entry(usize);

/// Each accessor gives `None` if the function has no such parameter.
pub struct Invocation {
    pub entry: Entry,
    pub function: &'static Function,
    pub return_address: usize,
    /// The caller's stack pointer.
    pub caller_stack: usize,
    pub(super) words: [usize; MAX_ARGUMENTS],
}

impl Invocation {
    /// # Safety
    /// `argument` must give the words that the program passed to this export, in a call that has not returned.
    pub unsafe fn new(
        entry: Entry,
        argument: impl Fn(usize) -> usize,
        return_address: usize,
        caller_stack: usize,
    ) -> Self {
        let function = &FUNCTIONS[entry.0 / 2];
        let given = |index| (index < function.parameters.len()).then(|| argument(index));
        Self {
            entry,
            function,
            return_address,
            caller_stack,
            words: std::array::from_fn(|index| given(index).unwrap_or(0)),
        }
    }

    pub fn words(&self) -> &[usize] {
        &self.words[..self.function.parameters.len()]
    }

    pub fn word(&self, role: Role) -> Option<usize> {
        Some(self.words[self.function.position(role)?])
    }

    /// The upper half of a word that holds an `int` is arbitrary.
    pub fn int(&self, role: Role) -> Option<i32> {
        Some(self.word(role)? as i32)
    }

    pub fn handle(&self, role: Role) -> Option<Handle> {
        Some(self.word(role)? & (usize::MAX >> (64 - 8 * abi().handle_bytes)))
    }

    fn is_large_count(&self) -> bool {
        self.entry.0 % 2 == 1
    }

    /// The size of a count or a displacement.
    pub fn count_bytes(&self) -> usize {
        if self.is_large_count() { 8 } else { 4 }
    }

    pub fn count(&self, role: Role) -> Option<Elements> {
        Some(Elements(match self.is_large_count() {
            true => self.word(role)? as i64,
            false => self.int(role)?.into(),
        }))
    }

    fn pointer(&self, role: Role) -> Option<usize> {
        self.word(role).filter(|&pointer| pointer != 0)
    }

    /// An array of counts or displacements, of which MPI is about to read `length`.
    pub fn numbers(&self, role: Role, length: u32) -> Option<impl Iterator<Item = i64> + use<>> {
        let (array, is_large) = (self.pointer(role)?, self.is_large_count());
        // SAFETY: MPI reads the same entries, so a wild pointer faults here as it would there.
        Some((0..length as usize).map(move |index| unsafe {
            match is_large {
                true => (array as *const i64).add(index).read_unaligned(),
                false => (array as *const i32).add(index).read_unaligned().into(),
            }
        }))
    }

    /// One of the handles that MPI reads or writes through this argument.
    pub fn handle_at(&self, role: Role, index: usize) -> Option<Handle> {
        // SAFETY: as for `numbers`.
        Some(unsafe { abi().handle_at(self.pointer(role)?, index) })
    }

    /// After the call: whether MPI set its flag.
    pub fn flag(&self) -> Option<bool> {
        // SAFETY: as for `numbers`.
        Some(unsafe { *(self.pointer(Role::Flag)? as *const c_int) } != 0)
    }

    /// Makes the real call.
    pub fn forward(&self) -> c_int {
        static REAL: [OnceLock<usize>; 2 * FUNCTIONS.len()] = [const { OnceLock::new() }; _];
        let address = REAL[self.entry.0].get_or_init(|| {
            let large = self
                .function
                .large_count_name()
                .filter(|_| self.is_large_count());
            let name = format!("P{}", large.as_deref().unwrap_or(self.function.name));
            library::function(&CString::new(name).unwrap_or_default())
        });
        // SAFETY: these are the program's own arguments to this very function.
        unsafe { library::invoke(*address, &self.words) }
    }
}
