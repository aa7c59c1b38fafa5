//! Finds the program's own MPI library, and calls into it.
//!
//! Every argument of the functions that the probe uses is an integer or a pointer, so a call is a list of machine
//! words whatever the MPI's handles are.

use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::OnceLock;

use super::loader::{self, symbol};

/// No function of MPI's has more than MPI_Rget_accumulate. A longer row in the table fails to compile.
pub const MAX_ARGUMENTS: usize = 13;

/// The loader's handle for the program's MPI. Python loads it privately, out of RTLD_NEXT's sight.
fn library() -> *mut c_void {
    static FOUND: OnceLock<usize> = OnceLock::new();
    *FOUND.get_or_init(|| {
        let has_mpi = |library| symbol(library, c"PMPI_Init") != 0;
        if has_mpi(libc::RTLD_NEXT) {
            return libc::RTLD_NEXT as usize;
        }
        let loaded = loader::loaded().into_iter();
        let candidates = loaded.filter(|object| object.file_name().starts_with("libmpi"));
        let mut handles = candidates.filter_map(|object| {
            let path = CString::new(object.path).ok()?;
            // SAFETY: with RTLD_NOLOAD this only looks up a library that is already there.
            Some(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })
        });
        let found = handles.find(|&handle| !handle.is_null() && has_mpi(handle));
        found.unwrap_or(libc::RTLD_NEXT) as usize
    }) as *mut c_void
}

/// The address of one of MPI's own functions, or 0.
pub fn function(name: &CStr) -> usize {
    symbol(library(), name)
}

pub fn address_in_mpi() -> usize {
    function(c"PMPI_Init")
}

/// The address of one of MPI's globals. A program that names it holds the copy that everyone uses.
pub fn global(name: &CStr) -> usize {
    match symbol(libc::RTLD_DEFAULT, name) {
        0 => symbol(library(), name),
        copy => copy,
    }
}

/// Returns MPI's error code, or -1 if `address` is 0.
///
/// # Safety
/// `words` must be valid arguments for the MPI function at `address`.
pub unsafe fn invoke(address: usize, words: &[usize]) -> c_int {
    type W = usize;
    // A C++ error handler may throw through the call.
    type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W) -> c_int;
    if address == 0 {
        return -1;
    }
    let mut padded = [0; MAX_ARGUMENTS];
    padded[..words.len()].copy_from_slice(words);
    let [a, b, c, d, e, f, g, h, i, j, k, l, m] = padded;
    // SAFETY: the caller vouches for the arguments, and a C function ignores surplus ones.
    unsafe {
        std::mem::transmute::<usize, Function>(address)(a, b, c, d, e, f, g, h, i, j, k, l, m)
    }
}

/// Calls one of MPI's functions and tells whether it succeeded. Unsafe as [`invoke`] is.
macro_rules! pmpi {
    ($name:literal, [$($argument:expr),* $(,)?]) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let address = *ADDRESS.get_or_init(|| crate::abi::library::function($name));
        matches!(crate::abi::library::invoke(address, &[$($argument as usize),*]), 0)
    }};
}

/// The string that MPI wrote into `buffer`.
pub fn text(buffer: &[u8]) -> String {
    let written = CStr::from_bytes_until_nul(buffer).unwrap_or_default();
    written.to_string_lossy().into_owned()
}
