//! The arrays that mpi4py has borrowed for a call. MPI gets only an address, so the probe takes the place of the two
//! functions through which mpi4py borrows and returns a buffer, and notes its ends and dtype.

use std::ffi::{CStr, c_char, c_int};
use std::sync::{Mutex, MutexGuard};

use mpi_model::memory::ArrayOrder;

use crate::abi::loader::{Loaded, symbol};
use crate::lock;

/// A call borrows two arrays at most. The rest are the program's own `MPI.buffer` objects.
const MAX_LOANS: usize = 16;

const WRITABLE: usize = 0x1;
/// `PyBUF_RECORDS_RO`: with the format, the shape and the strides.
const DESCRIBED: usize = 0x1c;

/// `Py_buffer`, which is part of Python's stable interface.
#[repr(C)]
#[derive(Default)]
struct View {
    start: usize,
    exporter: usize,
    bytes: isize,
    item_bytes: isize,
    read_only: c_int,
    axes: c_int,
    format: usize,
    shape: usize,
    rest: [usize; 3],
}

pub struct Array {
    pub start: usize,
    pub bytes: usize,
    /// mpi4py borrowed it to receive into.
    pub writes: bool,
    /// The name of its Python type.
    pub class: String,
    /// As the `struct` module spells it. Empty if the array has none, as for dates.
    pub format: String,
    pub item_bytes: i64,
    pub order: ArrayOrder,
}

struct Loan {
    view: usize,
    thread: libc::pthread_t,
    array: Array,
}

fn loans() -> MutexGuard<'static, Vec<Loan>> {
    static LOANS: Mutex<Vec<Loan>> = Mutex::new(Vec::new());
    lock(&LOANS)
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no precondition.
    unsafe { libc::pthread_self() }
}

/// The arrays that this thread has borrowed since its last MPI call and still holds, the oldest first.
pub fn take() -> Vec<Array> {
    let mut loans = loans();
    let own = loans.extract_if(.., |loan| loan.thread == this_thread());
    own.map(|loan| loan.array).collect()
}

/// Redirects mpi4py's calls of the two. Exporting them would not do, as the interpreter's own come first.
pub fn follow(mpi4py: &Loaded) -> Option<()> {
    let replacements = [
        (c"PyBuffer_Release", release as *const () as usize),
        (c"PyObject_GetBuffer", borrow as *const () as usize),
    ];
    replacements
        .into_iter()
        .try_for_each(|(name, replacement)| {
            (symbol(libc::RTLD_DEFAULT, name) != 0).then_some(())?;
            // SAFETY: each replacement has the signature of the function that it replaces.
            unsafe { mpi4py.redirect(name.to_str().ok()?, replacement) }
        })
}

unsafe extern "C" fn borrow(exporter: usize, view: *mut View, flags: c_int) -> c_int {
    // SAFETY: mpi4py's own arguments, under the interpreter's lock. On success the view has been filled.
    unsafe {
        let flags = flags as usize;
        let code = python!(c"PyObject_GetBuffer", exporter, view as usize, flags);
        let code = code.map_or(-1, |code| code as c_int);
        if code == 0 && python!(c"PyErr_Occurred") == Some(0) {
            let mut array = Array {
                start: (*view).start,
                bytes: (*view).bytes as usize,
                writes: flags & WRITABLE != 0,
                class: class_of(exporter).unwrap_or_default(),
                format: String::new(),
                item_bytes: 0,
                order: ArrayOrder::Flat { items: 0 },
            };
            describe(exporter, &mut array);
            python!(c"PyErr_Clear");
            let mut loans = loans();
            if loans.len() == MAX_LOANS {
                loans.remove(0);
            }
            loans.push(Loan {
                view: view as usize,
                thread: this_thread(),
                array,
            });
        }
        code
    }
}

unsafe extern "C" fn release(view: usize) {
    loans().retain(|loan| loan.view != view);
    // SAFETY: mpi4py's own argument, under the interpreter's lock.
    unsafe { python!(c"PyBuffer_Release", view) };
}

/// # Safety
/// The interpreter's lock must be held.
unsafe fn class_of(object: usize) -> Option<String> {
    // SAFETY: the new reference is released once.
    unsafe {
        let class = python!(c"PyObject_Type", object)?;
        let name = super::text_of(class, c"__name__");
        python!(c"Py_DecRef", class);
        name
    }
}

/// Borrows the array once more, since mpi4py asks for no format when it is given a datatype.
///
/// # Safety
/// The interpreter's lock must be held.
unsafe fn describe(exporter: usize, array: &mut Array) -> Option<()> {
    let mut view = View::default();
    let address = &raw mut view as usize;
    // SAFETY: the view is read only after it has been filled, and is given back once.
    unsafe {
        (python!(c"PyObject_GetBuffer", exporter, address, DESCRIBED)? as c_int == 0)
            .then_some(())?;
        if view.format != 0 {
            let format = CStr::from_ptr(view.format as *const c_char);
            array.format = format.to_string_lossy().into_owned();
            array.item_bytes = view.item_bytes as i64;
        }
        let is = |order: u8| {
            python!(c"PyBuffer_IsContiguous", address, order.into())
                .is_some_and(|answer| answer as c_int != 0)
        };
        array.order = if view.axes > 1 && view.shape != 0 && is(b'C') != is(b'F') {
            let shape = std::slice::from_raw_parts(view.shape as *const i64, view.axes as usize);
            let (first_axis, last_axis) = (shape[0], shape[shape.len() - 1]);
            match is(b'C') {
                true => ArrayOrder::Rows {
                    first_axis,
                    last_axis,
                },
                false => ArrayOrder::Columns {
                    first_axis,
                    last_axis,
                },
            }
        } else {
            ArrayOrder::Flat {
                items: (view.bytes / view.item_bytes.max(1)) as i64,
            }
        };
        python!(c"PyBuffer_Release", address);
    }
    Some(())
}
