//! The Python line and arrays behind a call from mpi4py, through the interpreter's stable C interface.

use std::ffi::{CStr, c_char};

pub struct Position {
    pub file: String,
    pub line: u32,
    /// Python's own threads. A numerical library's workers call no MPI.
    pub threads: usize,
}

/// Calls a function of the interpreter with up to three words, or returns `None` if it has none of that name.
macro_rules! python {
    ($name:literal $(, $argument:expr)*) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let address = *ADDRESS.get_or_init(|| crate::abi::loader::symbol(libc::RTLD_DEFAULT, $name));
        let words: &[usize] = &[$($argument,)* 0, 0, 0];
        (address != 0).then(|| std::mem::transmute::<usize, extern "C" fn(usize, usize, usize) -> usize>(address)(words[0], words[1], words[2]))
    }};
}

pub mod buffers;

/// The line that the calling thread is at. Takes the interpreter's lock.
pub fn position() -> Option<Position> {
    // SAFETY: these two may be called from any thread, and the rest runs under the interpreter's lock.
    unsafe {
        if python!(c"Py_IsInitialized")? as i32 == 0 {
            return None;
        }
        let state = python!(c"PyGILState_Ensure")?;
        let position = innermost_line().map(|(file, line)| Position {
            file,
            line,
            threads: threads().unwrap_or(usize::MAX),
        });
        python!(c"PyGILState_Release", state);
        position
    }
}

/// # Safety
/// The interpreter's lock must be held.
unsafe fn threads() -> Option<usize> {
    // SAFETY: walks the interpreter's list of threads, under its lock.
    unsafe {
        let mut thread = python!(
            c"PyInterpreterState_ThreadHead",
            python!(c"PyInterpreterState_Get")?
        )?;
        let mut count = 0;
        while thread != 0 {
            thread = python!(c"PyThreadState_Next", thread)?;
            count += 1;
        }
        Some(count)
    }
}

/// An attribute that is a string. On `None`, an exception may be set.
///
/// # Safety
/// The interpreter's lock must be held.
unsafe fn text_of(object: usize, attribute: &CStr) -> Option<String> {
    // SAFETY: the text is copied before the new reference that holds it is released.
    unsafe {
        let value = python!(
            c"PyObject_GetAttrString",
            object,
            attribute.as_ptr() as usize
        )
        .filter(|&value| value != 0)?;
        let text = python!(c"PyUnicode_AsUTF8", value).filter(|&text| text != 0);
        let text = text.map(|text| {
            CStr::from_ptr(text as *const c_char)
                .to_string_lossy()
                .into_owned()
        });
        python!(c"Py_DecRef", value);
        text
    }
}

/// The innermost line outside mpi4py's own modules.
///
/// # Safety
/// The interpreter's lock must be held.
unsafe fn innermost_line() -> Option<(String, u32)> {
    // SAFETY: each new reference is released once. A running frame is kept alive by the interpreter.
    unsafe {
        // A call made while an exception is on its way must leave it alone.
        if python!(c"PyErr_Occurred")? != 0 {
            return None;
        }
        let mut frame = python!(c"PyEval_GetFrame")?;
        while frame != 0 {
            let code = python!(c"PyFrame_GetCode", frame)?;
            let file = text_of(code, c"co_filename");
            python!(c"Py_DecRef", code);
            let Some(file) = file else {
                python!(c"PyErr_Clear");
                return None;
            };
            if !file.contains("/mpi4py/") {
                return Some((file, python!(c"PyFrame_GetLineNumber", frame)? as u32));
            }
            frame = python!(c"PyFrame_GetBack", frame)?;
            python!(c"Py_DecRef", frame);
        }
        None
    }
}
