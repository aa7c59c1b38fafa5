//! The program's own MPI library: its constants, and calls into it.
//!
//! The probe links to no MPI. Every argument of the functions it uses is an integer or a pointer, so a call is a
//! list of machine words whatever the ABI's handles are.

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

include!(concat!(env!("OUT_DIR"), "/abi.rs"));

pub type Handle = usize;
/// MPI_Sendrecv has the most arguments.
pub type Words = [usize; 12];

pub struct Constant {
    symbol: Option<&'static CStr>,
    value: AtomicUsize,
}

impl Constant {
    #[allow(dead_code, reason = "MPICH's handles are all numbers")]
    pub const fn symbol(name: &'static CStr) -> Self {
        Self {
            symbol: Some(name),
            value: AtomicUsize::new(0),
        }
    }

    const fn number(value: usize) -> Self {
        Self {
            symbol: None,
            value: AtomicUsize::new(value),
        }
    }

    pub fn get(&self) -> Handle {
        if let (0, Some(name)) = (self.value.load(Relaxed), self.symbol) {
            // A program that names the global holds the copy that everyone uses.
            let copy = symbol(libc::RTLD_DEFAULT, name);
            self.value
                .store(if copy != 0 { copy } else { function(name) }, Relaxed);
        }
        self.value.load(Relaxed)
    }
}

pub fn symbol(library: *mut c_void, name: &CStr) -> usize {
    // SAFETY: `library` is a pseudo-handle or came from dlopen, and the name is terminated.
    unsafe { libc::dlsym(library, name.as_ptr()) as usize }
}

/// The loader's handle for the program's MPI. Python loads it privately, out of RTLD_NEXT's sight.
fn library() -> *mut c_void {
    static FOUND: OnceLock<usize> = OnceLock::new();
    *FOUND.get_or_init(|| {
        let has_mpi = |library| symbol(library, c"PMPI_Init") != 0;
        if has_mpi(libc::RTLD_NEXT) {
            return libc::RTLD_NEXT as usize;
        }
        let loaded = crate::debug::loaded()
            .into_iter()
            .filter(|object| object.file_name().starts_with("libmpi"));
        let mut handles = loaded.filter_map(|object| {
            let path = std::ffi::CString::new(object.path).ok()?;
            // SAFETY: with RTLD_NOLOAD this only looks up a library that is already there.
            Some(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })
        });
        handles
            .find(|&handle| !handle.is_null() && has_mpi(handle))
            .unwrap_or(libc::RTLD_NEXT) as usize
    }) as *mut c_void
}

/// The address of one of MPI's own functions, or 0.
pub fn function(name: &CStr) -> usize {
    symbol(library(), name)
}

/// Returns MPI's error code, or -1 if `address` is 0.
///
/// # Safety
/// `words` must be valid arguments for the MPI function at `address`.
pub unsafe fn invoke(address: usize, words: &[usize]) -> c_int {
    type W = usize;
    // A C++ error handler may throw through the call.
    type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> c_int;
    if address == 0 {
        return -1;
    }
    let mut w = Words::default();
    w[..words.len()].copy_from_slice(words);
    // SAFETY: the caller vouches for the arguments, and a C function ignores surplus ones.
    unsafe {
        let function = std::mem::transmute::<usize, Function>(address);
        function(
            w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11],
        )
    }
}

/// Calls `PMPI_<name>` and tells whether it succeeded. Unsafe as [`invoke`] is.
macro_rules! pmpi {
    ($name:ident $(, $argument:expr)*) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let name = concat!("PMPI_", stringify!($name), "\0").as_bytes();
        let find = || $crate::mpi::function(std::ffi::CStr::from_bytes_until_nul(name).unwrap_or_default());
        $crate::mpi::invoke(*ADDRESS.get_or_init(find), &[$($argument as usize),*]) == 0
    }};
}

/// A handle passed by value; the upper half of a word that holds an `int` is arbitrary.
pub fn handle(word: usize) -> Handle {
    word & (usize::MAX >> (64 - 8 * HANDLE_BYTES))
}

/// # Safety
/// `array` must hold more than `index` handles.
pub unsafe fn handle_at(array: usize, index: usize) -> Handle {
    let mut bytes = [0; 8];
    // SAFETY: the caller vouches for the array.
    unsafe {
        bytes
            .as_mut_ptr()
            .copy_from((array + index * HANDLE_BYTES) as *const u8, HANDLE_BYTES)
    };
    usize::from_le_bytes(bytes)
}

pub fn text(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// How the program's MPI describes itself, if that is not the make and major version that the probe was built for.
pub fn stranger() -> Option<String> {
    let (mut buffer, mut length) = (vec![0u8; 1 << 16], 0);
    // SAFETY: no MPI's version string is as long as the buffer, and the call is allowed before MPI_Init.
    if !unsafe { pmpi!(Get_library_version, buffer.as_mut_ptr(), &raw mut length) } {
        return Some("an MPI that does not give its version".into());
    }
    let found = text(&buffer)
        .split([',', '\n'])
        .next()
        .unwrap_or_default()
        .to_owned();
    (found.split('.').next() != LIBRARY.split('.').next()).then_some(found)
}

pub fn error_text(code: c_int) -> String {
    let (mut buffer, mut length) = ([0u8; 4096], 0);
    // SAFETY: the buffer is longer than any MPI's MPI_MAX_ERROR_STRING.
    let _ = unsafe { pmpi!(Error_string, code, buffer.as_mut_ptr(), &raw mut length) };
    text(&buffer).lines().next().unwrap_or_default().to_owned()
}
