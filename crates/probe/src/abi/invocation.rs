//! One call by the program, and its arguments by role. An argument that is a pointer is read only here.

use std::collections::HashSet;
use std::ffi::{CStr, CString, c_int};
use std::sync::{LazyLock, OnceLock};

use mpi_model::Elements;
use mpi_model::function::{FUNCTIONS, Function, Resource, Role};

use super::library::{self, MAX_ARGUMENTS};
use super::{Handle, abi, handle_at, loader};

const _: () = {
    let mut row = 0;
    while row < FUNCTIONS.len() {
        assert!(FUNCTIONS[row].parameters.len() <= MAX_ARGUMENTS);
        row += 1;
    }
};

/// Which export was called: four times the function's row in the table, plus 2 for its large-count form, plus 1 for
/// its `PMPI_` name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Entry(usize);

const ENTRIES: usize = 4 * FUNCTIONS.len();

impl Entry {
    fn function(self) -> &'static Function {
        &FUNCTIONS[self.0 / 4]
    }

    fn is_large_count(self) -> bool {
        self.0 & 2 != 0
    }

    pub fn is_pmpi(self) -> bool {
        self.0 & 1 != 0
    }

    fn name(self, prefix: &str) -> CString {
        let large = self
            .function()
            .large_count_name()
            .filter(|_| self.is_large_count());
        let name = large.as_deref().unwrap_or(self.function().name);
        CString::new(format!("{prefix}{name}")).unwrap_or_default()
    }
}

/// For each entry: the function that a library on MPI's profiling interface has for it, or 0.
pub fn tool_functions() -> &'static [usize] {
    static FOUND: LazyLock<Vec<usize>> = LazyLock::new(|| {
        let (loaded, in_mpi) = (loader::loaded(), library::address_in_mpi());
        let mpi = loaded.iter().find(|object| object.contains(in_mpi));
        let find = |entry: Entry| {
            let next = (!entry.is_pmpi()).then(|| loader::next_symbol(&entry.name("")));
            next.filter(|&address| mpi.is_some_and(|mpi| !mpi.contains(address)))
                .unwrap_or(0)
        };
        (0..ENTRIES).map(Entry).map(find).collect()
    });
    &FOUND
}

pub fn has_tool() -> bool {
    static HAS: LazyLock<bool> =
        LazyLock::new(|| tool_functions().iter().any(|&address| address != 0));
    *HAS
}

/// Takes back the exports that the program's MPI lacks. A program that looks for a function before it calls it,
/// as mpi4py does, then finds what it would without the probe.
pub(super) fn withdraw_missing() {
    let entries = (0..ENTRIES).step_by(2).map(Entry);
    let missing = entries.filter(|entry| library::function(&entry.name("P")) == 0);
    let names = missing.flat_map(|entry| ["", "P"].map(|prefix| entry.name(prefix).into_bytes()));
    let names: HashSet<Vec<u8>> = names.collect();
    for object in loader::loaded() {
        // SAFETY: the functions could only fail, and a reference that is weak is tested before it is used.
        unsafe {
            object.withdraw(&|name| name.contains("MPI_") && names.contains(name.as_bytes()))
        };
    }
}

/// A call's arguments, each in one machine word.
pub type Words = [usize; MAX_ARGUMENTS];

/// Each accessor gives `None` if the function has no such parameter.
pub struct Invocation {
    pub entry: Entry,
    pub function: &'static Function,
    pub return_address: usize,
    /// The caller's stack pointer.
    pub caller_stack: usize,
    pub(super) words: Words,
}

fn handle_bytes(role: Role) -> usize {
    match role {
        Role::File | Role::New(Resource::File) | Role::Freed(Resource::File) => size_of::<usize>(),
        _ => abi().handle_bytes,
    }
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
        let function = entry.function();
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

    /// All that decides how its arguments are judged, but for what they point to. A target's displacement is
    /// judged by the collector.
    pub fn identity(&self) -> Words {
        let mut words = self.words;
        if let Some(index) = self.function.position(Role::TargetDisp) {
            words[index] = 0;
        }
        words
    }

    pub fn word(&self, role: Role) -> Option<usize> {
        Some(self.words[self.function.position(role)?])
    }

    /// The upper half of a word that holds an `int` is arbitrary.
    pub fn int(&self, role: Role) -> Option<i32> {
        Some(self.word(role)? as i32)
    }

    pub fn handle(&self, role: Role) -> Option<Handle> {
        Some(self.word(role)? & (usize::MAX >> (64 - 8 * handle_bytes(role))))
    }

    fn is_large_count(&self) -> bool {
        self.entry.is_large_count()
    }

    /// The size of an entry of this array.
    pub fn entry_bytes(&self, role: Role) -> usize {
        match role {
            Role::AddressDispls(_) | Role::BlockOffsets => 8,
            Role::Datatypes(_) | Role::OldTypes | Role::Requests => abi().handle_bytes,
            _ if self.is_large_count() => 8,
            _ => 4,
        }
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
        let (array, is_large) = (self.pointer(role)?, self.entry_bytes(role) == 8);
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
        Some(unsafe { handle_at(self.pointer(role)?, index, handle_bytes(role)) })
    }

    /// After the call: one of the ints that MPI wrote through this argument.
    pub fn int_at(&self, role: Role, index: usize) -> Option<i32> {
        // SAFETY: as for `numbers`.
        Some(unsafe {
            (self.pointer(role)? as *const c_int)
                .add(index)
                .read_unaligned()
        })
    }

    /// After the call: whether MPI set its flag.
    pub fn flag(&self) -> Option<bool> {
        Some(self.int_at(Role::Flag, 0)? != 0)
    }

    pub fn text(&self, role: Role) -> Option<&CStr> {
        // SAFETY: MPI reads the same string.
        Some(unsafe { CStr::from_ptr(self.pointer(role)? as *const _) })
    }

    /// Passes the call to a profiling library, if one wraps this function. That then calls the `PMPI_` name.
    #[inline(always)]
    pub fn forward_to_tool(&self) -> Option<c_int> {
        let address = tool_functions()[self.entry.0];
        // SAFETY: these are the program's own arguments to this very function.
        (address != 0).then(|| unsafe { library::invoke(address, &self.words) })
    }

    /// Makes the real call.
    pub fn forward(&self) -> c_int {
        static REAL: [OnceLock<usize>; ENTRIES] = [const { OnceLock::new() }; _];
        let address = REAL[self.entry.0].get_or_init(|| library::function(&self.entry.name("P")));
        // SAFETY: these are the program's own arguments to this very function.
        unsafe { library::invoke(*address, &self.words) }
    }
}
