//! The programs and libraries in this process, and what their symbols and DWARF say of an address.
#![allow(non_upper_case_globals, reason = "DWARF's constants are spelt so")]

mod formula;
mod holders;
mod types;
mod variables;

use std::cell::{OnceCell, RefCell};
use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use record::image::{Image, Symbol};
use record::{Address, Storage, Unknown, Variable};
use rustc_hash::FxHashMap;

use crate::access::Span;
use crate::memory::Home;
use crate::stack::{Frame, Stack};
use variables::{Debug, Scope};

/// What a piece of code is to the program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Program,
    /// MPI's own use of its functions, which is none of the program's doing.
    Mpi,
    /// Fortran or C++ wrappers: the program is further out.
    Binding,
    Python,
}

/// The mangled names of C++ wrappers that are compiled into the program from headers.
const WRAPPERS: [&str; 4] = ["_ZN3MPI", "_ZNK3MPI", "_ZN5boost3mpi", "_ZNK5boost3mpi"];

#[derive(Default)]
pub struct Object {
    pub path: String,
    bias: usize,
    segments: Vec<Range<usize>>,
    image: OnceCell<Option<Image>>,
    symbols: OnceCell<Vec<Symbol>>,
    wrappers: OnceCell<Vec<Symbol>>,
    debug: OnceCell<Option<Debug>>,
    scopes: RefCell<FxHashMap<usize, Option<Arc<Scope>>>>,
}

pub fn loaded() -> Vec<Object> {
    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: the loader's own description of one object; `data` is the vector below.
        unsafe {
            let (info, objects) = (&*info, &mut *data.cast::<Vec<Object>>());
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let bias = info.dlpi_addr as usize;
            let readable = headers.iter().filter(|header| {
                header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_R != 0
            });
            let segments = readable.map(|header| {
                let start = bias.wrapping_add(header.p_vaddr as usize);
                start..start + header.p_memsz as usize
            });
            let path = CStr::from_ptr(info.dlpi_name)
                .to_string_lossy()
                .into_owned();
            objects.push(Object {
                path,
                bias,
                segments: segments.collect(),
                ..Object::default()
            });
        }
        0
    }
    let mut objects: Vec<Object> = Vec::new();
    // SAFETY: `each` only appends to the vector.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut objects).cast()) };
    objects
}

/// Changes whenever a library is loaded or unloaded.
fn loader_generation() -> u64 {
    unsafe extern "C" fn first(
        info: *mut libc::dl_phdr_info,
        _: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader's own description; `data` is the number below.
        unsafe { *data.cast::<u64>() = (*info).dlpi_adds + (*info).dlpi_subs };
        1
    }
    let mut generation = 0u64;
    // SAFETY: `first` only writes the number.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut generation).cast()) };
    generation
}

impl Object {
    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    fn contains(&self, address: usize) -> bool {
        self.segments
            .iter()
            .any(|segment| segment.contains(&address))
    }

    /// The loader gives the main program no name.
    fn file(&self) -> &str {
        if self.path.is_empty() {
            "/proc/self/exe"
        } else {
            &self.path
        }
    }

    fn image(&self) -> Option<&Image> {
        self.image
            .get_or_init(|| Image::open(self.file().as_ref()))
            .as_ref()
    }

    /// Makes this object call `stand_in` wherever it would call `function`.
    ///
    /// # Safety
    /// The two must have the same signature.
    pub unsafe fn redirect(&self, function: &str, stand_in: usize) -> Option<()> {
        let slots = self.image()?.slots_of(function)?;
        (!slots.is_empty()).then_some(())?;
        slots.into_iter().try_for_each(|slot| {
            let slot = self.bias + slot as usize;
            self.contains(slot).then_some(())?;
            // SAFETY: the slot is an aligned word among the object's data, which the loader may have made read-only.
            unsafe {
                let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
                let access = libc::PROT_READ | libc::PROT_WRITE;
                (libc::mprotect((slot & !(page - 1)) as *mut c_void, page, access) == 0)
                    .then(|| AtomicUsize::from_ptr(slot as *mut usize).store(stand_in, Relaxed))
            }
        })
    }

    fn debug(&self) -> Option<&Debug> {
        self.debug
            .get_or_init(|| Debug::read(self.image()?, self.bias))
            .as_ref()
    }

    fn scope(&self, frame: &Frame) -> Option<Arc<Scope>> {
        // The return address may already belong to the next block.
        let call = frame.return_address - 1 - self.bias;
        self.scopes
            .borrow_mut()
            .entry(call)
            .or_insert_with(|| self.debug()?.scope(call as u64).map(Arc::new))
            .clone()
    }

    fn role(&self, address: usize) -> Role {
        let is = |prefixes: &[&str]| {
            prefixes
                .iter()
                .any(|prefix| self.file_name().starts_with(prefix))
        };
        let wrappers = || {
            let mut functions = self.image().map(Image::functions).unwrap_or_default();
            functions.retain(|function| {
                WRAPPERS
                    .iter()
                    .any(|prefix| function.name.starts_with(prefix))
            });
            functions
        };
        if self.contains(crate::mpi::function(c"PMPI_Init"))
            || self.contains(loaded as *const () as usize)
            || is(&["mca_", "libmca_"])
        {
            Role::Mpi
        } else if is(&[
            "libmpi_",
            "libmpifort",
            "libmpichfort",
            "libmpicxx",
            "libmpichcxx",
            "libboost_mpi",
        ]) {
            Role::Binding
        } else if self.path.contains("/mpi4py/") {
            Role::Python
        } else if symbol_at(self.wrappers.get_or_init(wrappers), address - self.bias).is_some() {
            Role::Binding
        } else {
            Role::Program
        }
    }
}

fn symbol_at(symbols: &[Symbol], address: usize) -> Option<&Symbol> {
    let before = symbols.partition_point(|symbol| symbol.address <= address as u64);
    symbols[..before]
        .last()
        .filter(|symbol| (address as u64) < symbol.address + symbol.bytes)
}

#[derive(Default)]
pub struct Objects {
    objects: Vec<Object>,
    generation: u64,
    roles: FxHashMap<usize, Role>,
    follows_arrays: bool,
}

impl Objects {
    fn at(&mut self, address: usize) -> Option<&Object> {
        let generation = loader_generation();
        if generation != self.generation {
            let mut known = std::mem::replace(&mut self.objects, loaded());
            for object in &mut self.objects {
                if let Some(same) = known
                    .iter_mut()
                    .find(|old| old.bias == object.bias && old.path == object.path)
                {
                    std::mem::swap(object, same);
                }
            }
            self.generation = generation;
        }
        self.objects.iter().find(|object| object.contains(address))
    }

    fn role(&mut self, address: usize) -> Role {
        if let Some(&role) = self.roles.get(&address) {
            return role;
        }
        let role = self
            .at(address)
            .map_or(Role::Program, |object| object.role(address));
        self.roles.insert(address, role);
        role
    }

    /// The role of an MPI function's caller. From mpi4py's first call on, its arrays are followed.
    pub fn meet(&mut self, caller: usize) -> Role {
        let role = self.role(caller);
        if role == Role::Python && !std::mem::replace(&mut self.follows_arrays, true) {
            self.at(caller).and_then(crate::python::lent::follow);
        }
        role
    }

    /// A code address in a form that means something outside this process.
    pub fn address(&mut self, address: usize) -> Option<Address> {
        let object = self.at(address)?;
        let path = std::fs::canonicalize(object.file()).unwrap_or_else(|_| object.file().into());
        Some(Address {
            object: path.to_string_lossy().into_owned(),
            offset: (address - object.bias) as u64,
        })
    }

    pub fn is_mapped(&mut self, range: Range<usize>) -> bool {
        let holds =
            |segment: &Range<usize>| segment.start <= range.start && range.end <= segment.end;
        self.at(range.start)
            .is_some_and(|object| object.segments.iter().any(holds))
    }

    /// The innermost frame that is the program's own.
    pub fn program_frame(&mut self, stack: &Stack) -> Option<Frame> {
        stack
            .frames()
            .iter()
            .copied()
            .find(|frame| self.role(frame.return_address) != Role::Binding)
    }

    pub fn on_stack(
        &mut self,
        stack: &Stack,
        address: usize,
        span: &Span,
    ) -> Result<Home, Unknown> {
        let frame = stack
            .frames()
            .iter()
            .find(|frame| (frame.bottom..frame.top).contains(&address));
        let frame = frame.ok_or(Unknown::UnnamedStack)?;
        let scope = self
            .at(frame.return_address)
            .and_then(|object| object.scope(frame));
        let scope = scope.ok_or(Unknown::StackWithoutDebugInfo)?;
        scope
            .variable_at(frame, address, span)
            .ok_or(Unknown::UnnamedStack)
    }

    /// The variables of the program's innermost frame that point to `block`.
    pub fn pointers_to(&mut self, stack: &Stack, block: usize) -> Vec<holders::Pointing> {
        let Some(frame) = self.program_frame(stack) else {
            return Vec::new();
        };
        let Some(object) = self.at(frame.return_address) else {
            return Vec::new();
        };
        let readable: Vec<_> = object
            .segments
            .iter()
            .chain([&stack.in_use])
            .cloned()
            .collect();
        object
            .scope(&frame)
            .zip(object.debug())
            .map(|(scope, debug)| scope.pointers_to(debug, &frame, &readable, block))
            .unwrap_or_default()
    }

    /// The symbol gives the bounds, as it does for a whole Fortran common block; DWARF gives the name and type.
    pub fn static_at(&mut self, address: usize, span: &Span) -> Result<Home, Unknown> {
        let object = self.at(address).ok_or(Unknown::Elsewhere)?;
        let symbols = object
            .symbols
            .get_or_init(|| object.image().map(Image::variables).unwrap_or_default());
        let symbol = symbol_at(symbols, address - object.bias).ok_or(Unknown::NoSymbol)?;
        let variable = Arc::new(Variable {
            name: symbol.name.to_owned(),
            element: None,
        });
        let whole = Home::named(
            Storage::Static,
            symbol.address as usize + object.bias,
            symbol.bytes as usize,
            variable,
        );
        let named = object
            .debug()
            .map(|debug| debug.statics_within(&whole.span))
            .unwrap_or_default();
        let element = |home: &Home| {
            home.variable
                .as_ref()
                .and_then(|variable| variable.element.clone())
        };
        let mut here = named
            .iter()
            .filter(|home| home.span.contains(&(address as i128)));
        let Some(first) = here
            .clone()
            .find(|home| home.holds(span) || home.span == whole.span)
        else {
            // A common block that is filled with one type is as good as an array of it.
            let bytes = |home: &Home| home.span.end - home.span.start;
            let element = named.first().and_then(element).filter(|first| {
                named.iter().map(bytes).sum::<i128>() >= bytes(&whole)
                    && named
                        .iter()
                        .all(|home| element(home).as_ref() == Some(first))
            });
            let name = symbol.name.to_owned();
            let variable = Some(Arc::new(Variable { name, element }));
            return Ok(Home { variable, ..whole });
        };
        let agreed =
            here.all(|other| std::ptr::eq(other, first) || element(other) == element(first));
        Ok(if agreed {
            first.clone()
        } else {
            first.clone().untyped()
        })
    }
}
