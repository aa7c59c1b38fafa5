//! Names the functions and lines at a code address, from a file's debug information or its symbol table.

use std::sync::Arc;

use crate::ObjectFile;
use crate::elf::{DwarfReader, ElfFile, Symbol};
use crate::tail_calls::Calls;

/// Where the system's libraries have debug information, their lines are still not the user's.
const SYSTEM_LIBRARIES: [&str; 6] = [
    "libc.",
    "libpthread",
    "libstdc++",
    "libc++",
    "libgfortran",
    "libgomp",
];

pub struct Symbols {
    lines: addr2line::Context<DwarfReader>,
    functions: Vec<Symbol>,
    pub calls: Calls,
}

pub struct Line {
    pub function: Option<String>,
    pub file: String,
    pub line: u32,
}

/// Names a place that has no line. `inside` is what [`Symbols::function`] gives for it.
pub fn address_text(object: &ObjectFile, offset: u64, inside: Option<&(String, u64)>) -> String {
    match inside {
        Some((function, offset)) => format!("{function}+{offset:#x} in {}", file_name(object)),
        None => format!("{}+{offset:#x}", file_name(object)),
    }
}

pub fn file_name(object: &ObjectFile) -> &str {
    object.path.rsplit('/').next().unwrap_or_default()
}

pub fn is_system_library(object: &ObjectFile) -> bool {
    SYSTEM_LIBRARIES
        .iter()
        .any(|library| file_name(object).starts_with(library))
}

/// Code inlined from these is the library's, and the user's line is the one that called it.
fn is_library_header(path: &str) -> bool {
    path.starts_with("/usr/include/")
        || ["/include/c++/", "/ompi/mpi/cxx/", "/boost/mpi/"]
            .iter()
            .any(|part| path.contains(part))
}

/// As the source spells it, less a C++ function's parameters.
fn demangle(name: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new()
        .no_params()
        .no_return_type();
    let symbol = name
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(name).ok());
    let demangled = symbol
        .flatten()
        .and_then(|symbol| symbol.demangle(&options).ok());
    demangled.unwrap_or_else(|| name.rsplit("_MOD_").next().unwrap_or(name).into())
}

impl Symbols {
    /// `None` if the file is gone, or is no longer the one that was recorded.
    pub fn read(object: &ObjectFile) -> Option<Self> {
        let file = ElfFile::open_recorded(object)?.with_debug_info(object.path.as_ref());
        let dwarf = Arc::new(file.dwarf());
        Some(Self {
            lines: addr2line::Context::from_arc_dwarf(dwarf.clone()).ok()?,
            functions: file.functions(),
            calls: Calls::new(dwarf),
        })
    }

    /// The function that a call returns to at `offset`, and how far into it that is.
    pub fn function(&self, offset: u64) -> Option<(String, u64)> {
        let before = self
            .functions
            .partition_point(|function| function.address < offset);
        let function = self.functions[..before].last()?;
        (offset - function.address <= function.bytes)
            .then(|| (demangle(function.name), offset - function.address))
    }

    /// The line of the call that returns to `offset`, then those that it is inlined into. Empty if none is known.
    pub fn lines(&self, offset: u64) -> Vec<Line> {
        // A return address may already belong to the next line.
        let mut inlined = self
            .lines
            .find_frames(offset.saturating_sub(1))
            .skip_all_loads()
            .ok();
        let frames = std::iter::from_fn(|| inlined.as_mut()?.next().ok()?).filter_map(|frame| {
            let (file, line) = frame.location.and_then(|at| at.file.zip(at.line))?;
            let function = frame
                .function
                .and_then(|name| Some(demangle(&name.raw_name().ok()?)));
            (!is_library_header(file)).then(|| Line {
                function: function.or_else(|| Some(self.function(offset)?.0)),
                file: file.into(),
                line,
            })
        });
        frames.collect()
    }
}
