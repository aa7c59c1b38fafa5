//! The Python line and arrays behind a call from mpi4py, through the interpreter's stable C interface.

use std::ffi::{CStr, c_char};

use trace_format::Place;

/// Frames kept of one stack.
const MAX_FRAMES: usize = 16;

pub struct Position {
    /// The innermost first. It is not empty.
    pub frames: Vec<Place>,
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

/// An address in the interpreter's code, or 0.
pub fn address_in_interpreter() -> usize {
    crate::abi::loader::symbol(libc::RTLD_DEFAULT, c"Py_IsInitialized")
}

/// Whether the calling thread has the interpreter's lock, and so can take it again without waiting.
pub fn holds_lock() -> bool {
    // SAFETY: it may be called from any thread at any time.
    unsafe { python!(c"PyGILState_Check") }.is_some_and(|holds| holds as i32 != 0)
}

/// The lines that the calling thread is at. Takes the interpreter's lock.
pub fn position() -> Option<Position> {
    // SAFETY: these two may be called from any thread, and the rest runs under the interpreter's lock.
    unsafe {
        if python!(c"Py_IsInitialized")? as i32 == 0 {
            return None;
        }
        let state = python!(c"PyGILState_Ensure")?;
        let position = frames()
            .filter(|frames| !frames.is_empty())
            .map(|frames| Position {
                frames,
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

/// The lines outside mpi4py's own modules and Python's frozen ones.
///
/// # Safety
/// The interpreter's lock must be held.
unsafe fn frames() -> Option<Vec<Place>> {
    // SAFETY: each new reference is released once. A running frame is kept alive by the interpreter.
    unsafe {
        // A call made while an exception is on its way must leave it alone.
        if python!(c"PyErr_Occurred")? != 0 {
            return None;
        }
        let (mut frames, mut frame) = (Vec::new(), python!(c"PyEval_GetFrame")?);
        while frame != 0 && frames.len() < MAX_FRAMES {
            let code = python!(c"PyFrame_GetCode", frame)?;
            let names = text_of(code, c"co_filename")
                .and_then(|file| Some((file, text_of(code, c"co_name")?)));
            python!(c"Py_DecRef", code);
            let Some((file, function)) = names else {
                python!(c"PyErr_Clear");
                break;
            };
            if !file.contains("/mpi4py/") && !file.starts_with("<frozen") {
                let line = python!(c"PyFrame_GetLineNumber", frame)? as u32;
                frames.push(Place::Script {
                    file,
                    line,
                    function,
                });
            }
            frame = python!(c"PyFrame_GetBack", frame)?;
            python!(c"Py_DecRef", frame);
        }
        Some(frames)
    }
}
