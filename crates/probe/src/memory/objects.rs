//! The programs and libraries in this process, and what their symbols and DWARF say of an address.

use std::cell::OnceCell;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use mpi_model::ByteRange;
use mpi_model::memory::{Pointer, Unknown, Variable};
use rustc_hash::FxHashMap;
use trace_format::elf::{ElfFile, Symbol};
use trace_format::{Address, ObjectFile};

use super::allocation::{Allocation, Kind};
use super::dwarf::Variables;
use super::stack::Stack;
use crate::abi::loader::{self, Loaded};
use crate::abi::{self, Readable};
use crate::lock;

/// Whose code an address is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Program,
    /// MPI's own use of its functions is none of the program's doing.
    Mpi,
    /// Fortran or C++ wrappers, or a profiling library: the program is further out.
    Binding,
    Python,
    Probe,
}

const BINDING_LIBRARIES: [&str; 6] = [
    "libmpi_",
    "libmpifort",
    "libmpichfort",
    "libmpicxx",
    "libmpichcxx",
    "libboost_mpi",
];
/// The mangled names of C++ wrappers that are compiled into the program from headers.
const BINDING_FUNCTIONS: [&str; 4] = ["_ZN3MPI", "_ZNK3MPI", "_ZN5boost3mpi", "_ZNK5boost3mpi"];

fn has_prefix(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// Each part is read when it is first needed.
#[derive(Default)]
struct Object {
    loaded: Loaded,
    elf: OnceCell<Option<ElfFile>>,
    file: OnceCell<ObjectFile>,
    statics: OnceCell<Vec<Symbol>>,
    bindings: OnceCell<Vec<Symbol>>,
    variables: OnceCell<Option<Variables>>,
}

impl Object {
    fn elf(&self) -> Option<&ElfFile> {
        let open = || {
            let path = std::fs::canonicalize(self.loaded.file()).unwrap_or_default();
            Some(ElfFile::open(self.loaded.file().as_ref())?.with_debug_info(&path))
        };
        self.elf.get_or_init(open).as_ref()
    }

    fn file(&self) -> &ObjectFile {
        self.file.get_or_init(|| {
            let path =
                std::fs::canonicalize(self.loaded.file()).unwrap_or(self.loaded.file().into());
            ObjectFile {
                path: path.to_string_lossy().into_owned(),
                build_id: self.elf().and_then(ElfFile::build_id).map(Vec::from),
            }
        })
    }

    fn variables(&self) -> Option<&Variables> {
        self.variables
            .get_or_init(|| Variables::read(self.elf()?, self.loaded.bias))
            .as_ref()
    }

    fn symbol_at<'a>(&self, symbols: &'a [Symbol], address: usize) -> Option<&'a Symbol> {
        let address = (address - self.loaded.bias) as u64;
        let before = symbols.partition_point(|symbol| symbol.address <= address);
        symbols[..before]
            .last()
            .filter(|symbol| address < symbol.address + symbol.bytes)
    }

    fn owner(&self, address: usize) -> Owner {
        let bindings = || {
            let mut functions = self.elf().map(ElfFile::functions).unwrap_or_default();
            functions.retain(|function| has_prefix(function.name, &BINDING_FUNCTIONS));
            functions
        };
        if self.loaded.contains(address_in_probe()) {
            Owner::Probe
        } else if self.loaded.contains(abi::address_in_mpi())
            || has_prefix(self.loaded.file_name(), &["mca_", "libmca_"])
        {
            Owner::Mpi
        } else if has_prefix(self.loaded.file_name(), &BINDING_LIBRARIES)
            || abi::tool_functions()
                .iter()
                .any(|&function| self.loaded.contains(function))
        {
            Owner::Binding
        } else if self.loaded.path.contains("/mpi4py/") {
            Owner::Python
        } else if self
            .symbol_at(self.bindings.get_or_init(bindings), address)
            .is_some()
        {
            Owner::Binding
        } else {
            Owner::Program
        }
    }
}

fn address_in_probe() -> usize {
    objects as *const () as usize
}

#[derive(Default)]
pub struct Objects {
    /// The main program comes first.
    objects: Vec<Object>,
    generation: u64,
    owners: FxHashMap<usize, Owner>,
    follows_arrays: bool,
}

pub fn objects() -> MutexGuard<'static, Objects> {
    static OBJECTS: LazyLock<Mutex<Objects>> = LazyLock::new(Mutex::default);
    lock(&OBJECTS)
}

impl Objects {
    fn at(&mut self, address: usize) -> Option<&Object> {
        let generation = loader::generation();
        if std::mem::replace(&mut self.generation, generation) != generation {
            let mut known = std::mem::take(&mut self.objects);
            self.objects
                .extend(loader::loaded().into_iter().map(|loaded| {
                    let is_same = |old: &Object| {
                        old.loaded.bias == loaded.bias && old.loaded.path == loaded.path
                    };
                    match known.iter().position(is_same) {
                        Some(index) => known.swap_remove(index),
                        None => Object {
                            loaded,
                            ..Object::default()
                        },
                    }
                }));
        }
        self.objects
            .iter()
            .find(|object| object.loaded.contains(address))
    }

    /// The files of the program, of its MPI and of the probe.
    pub fn main_files(&mut self) -> [ObjectFile; 3] {
        let [mpi, probe] = [abi::address_in_mpi(), address_in_probe()]
            .map(|address| self.at(address).map(|object| object.file().clone()));
        let program = self.objects.first().map(|object| object.file().clone());
        [program, mpi, probe].map(Option::unwrap_or_default)
    }

    /// Once it has met code of mpi4py's, the arrays that mpi4py borrows are followed.
    pub fn owner(&mut self, address: usize) -> Owner {
        if let Some(&owner) = self.owners.get(&address) {
            return owner;
        }
        let owner = self
            .at(address)
            .map_or(Owner::Program, |object| object.owner(address));
        if owner == Owner::Python && !std::mem::replace(&mut self.follows_arrays, true) {
            self.at(address)
                .and_then(|mpi4py| abi::python::buffers::follow(&mpi4py.loaded));
        }
        self.owners.insert(address, owner);
        owner
    }

    /// A code address in a form that means something outside this process.
    pub fn address(&mut self, address: usize) -> Option<Address> {
        let object = self.at(address)?;
        Some(Address {
            object: object.file().clone(),
            offset: (address - object.loaded.bias) as u64,
        })
    }

    pub(super) fn segment_at(&mut self, address: usize) -> Option<Readable> {
        let mut segments = self.at(address)?.loaded.segments.iter();
        segments.find(|segment| segment.contains(address)).cloned()
    }

    pub fn is_in_interpreter(&mut self, address: usize) -> bool {
        let interpreter = abi::python::address_in_interpreter();
        self.at(address)
            .is_some_and(|object| object.loaded.contains(interpreter))
    }

    pub(super) fn local_at(
        &mut self,
        stack: &Stack,
        address: usize,
        span: &ByteRange,
    ) -> Result<Allocation, Unknown> {
        let fresh = || stack.frame_at(address).ok_or(Unknown::UnnamedStack);
        let frame = stack.remembered_frame_at(address).map_or_else(fresh, Ok)?;
        let scope = self
            .at(frame.return_address)
            .and_then(|object| object.variables()?.scope(frame));
        let scope = scope.ok_or(Unknown::StackWithoutDebugInfo)?;
        let frame = if scope.has_fixed_places {
            frame
        } else {
            fresh()?
        };
        scope
            .variable_at(frame, address, span)
            .ok_or(Unknown::UnnamedStack)
    }

    /// The variables of the program's innermost frame that point to `block`.
    pub(super) fn pointers_to(&mut self, stack: &Stack, block: usize) -> Option<Vec<Pointer>> {
        // Unwinding is slow, and of no use without debug information.
        let caller = stack.program_address()?;
        self.at(caller)?.variables()?;
        let frame = stack.program_frame()?;
        let object = self.at(frame.return_address)?;
        let readable = Vec::from_iter(
            object
                .loaded
                .segments
                .iter()
                .chain([&stack.in_use])
                .cloned(),
        );
        object.variables()?.pointers_to(frame, &readable, block)
    }

    /// The symbol gives the bounds, as it does for a whole Fortran common block; DWARF gives the name and type.
    pub(super) fn static_at(
        &mut self,
        address: usize,
        span: &ByteRange,
    ) -> Result<Allocation, Unknown> {
        let object = self.at(address).ok_or(Unknown::Elsewhere)?;
        let symbols = object
            .statics
            .get_or_init(|| object.elf().map(ElfFile::variables).unwrap_or_default());
        let symbol = object
            .symbol_at(symbols, address)
            .ok_or(Unknown::NoSymbol)?;
        let start = i128::from(symbol.address) + object.loaded.bias as i128;
        let whole = start..start + i128::from(symbol.bytes);
        let named = object
            .variables()
            .map(|all| all.statics_within(&whole))
            .unwrap_or_default();
        let here = named
            .iter()
            .filter(|own| own.span.contains(&(address as i128)));
        if let Some(first) = here
            .clone()
            .find(|own| own.holds(span) || own.span == whole)
        {
            return Ok(first.shared_with(here));
        }
        // A common block that is filled with one type is as good as an array of it.
        let element = named
            .first()
            .and_then(Allocation::element)
            .filter(|&first| {
                named.iter().map(Allocation::bytes).sum::<i128>() >= symbol.bytes.into()
                    && named.iter().all(|own| own.element() == Some(first))
            });
        let variable = Variable {
            name: symbol.name.to_owned(),
            element: element.cloned(),
            is_shared: false,
        };
        Ok(Allocation {
            span: whole,
            kind: Kind::Static(Arc::new(variable)),
        })
    }
}
