//! The exported `MPI_*` and `PMPI_*` symbols. Each hands its argument words and return address to one function.

use std::arch::naked_asm;
use std::ffi::{CString, c_int};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use record::functions::{FUNCTIONS, Function, form};

use crate::mpi::{self, Handle, Words};

/// How many arguments travel in registers.
const IN_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };

macro_rules! export {
    ($id:literal, $name:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            naked_asm!("mov r11d, {id}", "jmp {spill}", id = const $id, spill = sym spill);
            #[cfg(target_arch = "aarch64")]
            naked_asm!("mov x9, #{id}", "b {spill}", id = const $id, spill = sym spill);
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

/// Stores the argument registers and calls `enter`. Stable Rust has no other cheap way to a return address.
#[unsafe(naked)]
unsafe extern "C" fn spill() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov edi, r11d",
        "mov rsi, rsp",
        "lea rdx, [rsp + 64]",
        "mov rcx, [rsp + 56]",
        "call {enter}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        enter = sym enter,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-80]!",
        ".cfi_def_cfa_offset 80",
        ".cfi_offset x29, -80",
        ".cfi_offset x30, -72",
        "stp x0, x1, [sp, #16]",
        "stp x2, x3, [sp, #32]",
        "stp x4, x5, [sp, #48]",
        "stp x6, x7, [sp, #64]",
        "mov x0, x9",
        "add x1, sp, #16",
        "add x2, sp, #80",
        "mov x3, x30",
        "bl {enter}",
        "ldp x29, x30, [sp], #80",
        "ret",
        ".cfi_endproc",
        enter = sym enter,
    );
}

unsafe extern "C-unwind" fn enter(
    id: usize,
    registers: *const usize,
    stack: *const usize,
    caller: usize,
) -> c_int {
    // SAFETY: `spill` stored the registers. Words beyond the function's own arguments are the caller's stack.
    let words = std::array::from_fn(|index| unsafe {
        if index < IN_REGISTERS {
            registers.add(index)
        } else {
            stack.add(index - IN_REGISTERS)
        }
        .read_volatile()
    });
    let function = &FUNCTIONS[id / form::COUNT];
    crate::intercept::intercept(Invocation {
        id,
        function,
        words,
        caller,
        caller_stack: stack as usize,
    })
}

/// One call by the program. Arguments are named by the letters of [`Function::arguments`].
pub struct Invocation {
    pub id: usize,
    pub function: &'static Function,
    pub words: Words,
    pub caller: usize,
    pub caller_stack: usize,
}

impl Invocation {
    pub fn is(&self, bit: usize) -> bool {
        (self.id % form::COUNT) & bit != 0
    }

    /// The form's name, less any `_c`.
    pub fn name(&self) -> String {
        self.function.name_in(self.id % form::COUNT)
    }

    pub fn word(&self, letter: u8) -> Option<usize> {
        self.function
            .arguments
            .bytes()
            .position(|known| known == letter)
            .map(|index| self.words[index])
    }

    pub fn handle(&self, letter: u8) -> Option<Handle> {
        self.word(letter).map(mpi::handle)
    }

    pub fn int(&self, letter: u8) -> Option<i32> {
        self.word(letter).map(|word| word as i32)
    }

    pub fn count(&self, letter: u8) -> Option<i64> {
        self.word(letter).map(|word| {
            if self.is(form::LARGE) {
                word as i64
            } else {
                i64::from(word as i32)
            }
        })
    }

    /// The handle that argument `w` points to.
    pub fn pointed_handle(&self) -> Option<Handle> {
        // SAFETY: MPI itself reads or writes one handle there.
        self.word(b'w')
            .filter(|&at| at != 0)
            .map(|at| unsafe { mpi::handle_at(at, 0) })
    }

    /// Where a nonblocking call puts its request.
    pub fn request_pointer(&self) -> Option<usize> {
        self.is(form::NONBLOCKING)
            .then(|| self.words[self.function.arguments.len()])
    }

    /// Makes the real call.
    pub fn forward(&self) -> c_int {
        static REAL: [AtomicUsize; 128 * form::COUNT] = [const { AtomicUsize::new(0) }; _];
        if REAL[self.id].load(Relaxed) == 0 {
            let name = format!(
                "P{}{}",
                self.name(),
                if self.is(form::LARGE) { "_c" } else { "" }
            );
            REAL[self.id].store(
                mpi::function(&CString::new(name).unwrap_or_default()),
                Relaxed,
            );
        }
        // SAFETY: these are the program's own arguments to this very function.
        unsafe { mpi::invoke(REAL[self.id].load(Relaxed), &self.words) }
    }
}
