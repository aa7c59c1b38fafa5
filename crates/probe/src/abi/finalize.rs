//! Finds the moment inside MPI_Finalize when the program's callbacks have run.
//!
//! MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the latest first, and libraries do their last work in
//! those callbacks. The probe sets an attribute straight after MPI_Init, so its callback is the last.

use std::cell::Cell;
use std::ffi::c_int;

use super::{Invocation, abi};

thread_local! {
    /// The address of a `&mut dyn FnMut()`, from the start of MPI_Finalize until it is called; otherwise 0.
    static AFTER_CALLBACKS: Cell<usize> = const { Cell::new(0) };
}

pub fn add_last_callback() {
    extern "C" fn copy_nothing(
        _: usize,
        _: c_int,
        _: usize,
        _: usize,
        _: usize,
        copied: &mut c_int,
    ) -> c_int {
        *copied = 0;
        0
    }
    extern "C" fn on_delete() -> c_int {
        // SAFETY: `forward` set the address on this thread, and clears it before the closure goes.
        if let Some(work) = unsafe { (AFTER_CALLBACKS.take() as *mut &mut dyn FnMut()).as_mut() } {
            work();
        }
        0
    }
    let (mut key, copy, delete) = (0, copy_nothing as *const (), on_delete as *const ());
    // SAFETY: MPI writes one int. A C function may ignore its arguments, as `on_delete` does.
    let _ = unsafe {
        pmpi!(c"PMPI_Comm_create_keyval", [copy, delete, &raw mut key, 0])
            && pmpi!(c"PMPI_Comm_set_attr", [abi().MPI_COMM_SELF, key, 0])
    };
}

/// Whether this thread is in MPI_Finalize, and the program's callbacks are still running.
pub fn is_in_callbacks() -> bool {
    AFTER_CALLBACKS.get() != 0
}

/// Makes the real call of MPI_Finalize, and runs `work` once the program's callbacks have returned.
pub fn forward(call: &Invocation, work: impl FnOnce()) -> c_int {
    let mut work = Some(work);
    let mut once: &mut dyn FnMut() = &mut || work.take().into_iter().for_each(|work| work());
    AFTER_CALLBACKS.set(&raw mut once as usize);
    let code = call.forward();
    // If a callback of the program's fails, MPI may skip the rest.
    AFTER_CALLBACKS.set(0);
    once();
    code
}
