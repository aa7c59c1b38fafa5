//! The exported `MPI_*` and `PMPI_*` symbols. Each hands its argument words and return address to one function.

use std::arch::naked_asm;
use std::ffi::c_int;

use crate::abi::{Entry, Invocation};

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
    entry: Entry,
    registers: *const usize,
    stack: *const usize,
    return_address: usize,
) -> c_int {
    // SAFETY: `spill` stored the registers, and the caller put any further arguments on its stack.
    let call = unsafe {
        let argument = |index: usize| match index.checked_sub(IN_REGISTERS) {
            None => *registers.add(index),
            Some(beyond) => *stack.add(beyond),
        };
        Invocation::new(entry, argument, return_address, stack as usize)
    };
    crate::calls::intercept(call)
}
