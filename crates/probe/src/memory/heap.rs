//! Follows the allocator, to know the heap block that holds any address.
//!
//! Nothing here may use thread-local storage: the loader calls malloc while it sets that up.

use std::alloc::{GlobalAlloc, Layout};
use std::arch::naked_asm;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use super::blocks::{self, Block};
use super::stack::{Callers, callers_from};
use crate::abi::Readable;
use crate::abi::loader::{loaded, next_symbol};
use crate::abi::process::is_forked_child;

/// The allocator that the program would have had, which need not be libc's.
struct Next {
    malloc: unsafe extern "C" fn(usize) -> usize,
    calloc: unsafe extern "C" fn(usize, usize) -> usize,
    realloc: unsafe extern "C" fn(usize, usize) -> usize,
    posix_memalign: unsafe extern "C" fn(*mut usize, usize, usize) -> c_int,
    aligned_alloc: unsafe extern "C" fn(usize, usize) -> usize,
    memalign: unsafe extern "C" fn(usize, usize) -> usize,
    free: unsafe extern "C" fn(usize),
}

/// `None` only for the allocations that dlsym makes while it finds the allocator.
#[allow(
    clippy::missing_transmute_annotations,
    reason = "the fields give the types"
)]
fn next() -> Option<&'static Next> {
    static NEXT: OnceLock<Next> = OnceLock::new();
    static LOOKING: AtomicBool = AtomicBool::new(false);
    if NEXT.get().is_none() && !LOOKING.swap(true, Relaxed) {
        use std::mem::transmute;

        // SAFETY: libc has all of these, with these signatures.
        NEXT.get_or_init(|| unsafe {
            Next {
                malloc: transmute(next_symbol(c"malloc")),
                calloc: transmute(next_symbol(c"calloc")),
                realloc: transmute(next_symbol(c"realloc")),
                posix_memalign: transmute(next_symbol(c"posix_memalign")),
                aligned_alloc: transmute(next_symbol(c"aligned_alloc")),
                memalign: transmute(next_symbol(c"memalign")),
                free: transmute(next_symbol(c"free")),
            }
        });
    }
    NEXT.get()
}

#[repr(align(16))]
/// Serves the allocations that dlsym makes while it finds the real allocator.
struct Early([AtomicU8; 4096]);
static EARLY: Early = Early([const { AtomicU8::new(0) }; _]);

fn early(bytes: usize) -> usize {
    static USED: AtomicUsize = AtomicUsize::new(0);
    let at = USED.fetch_add(bytes.next_multiple_of(16), Relaxed);
    if at + bytes <= EARLY.0.len() {
        EARLY.0.as_ptr() as usize + at
    } else {
        0
    }
}

/// The probe's own memory is not followed.
struct Unfollowed;

#[global_allocator]
static ALLOCATOR: Unfollowed = Unfollowed;

// SAFETY: it passes each request to the C allocator, with the alignment that the layout asks for.
unsafe impl GlobalAlloc for Unfollowed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: plain calls to the C allocator.
        next().map_or(0, |next| unsafe {
            if layout.align() <= 8 {
                (next.malloc)(layout.size())
            } else {
                (next.memalign)(layout.align(), layout.size())
            }
        }) as *mut u8
    }

    unsafe fn dealloc(&self, pointer: *mut u8, _: Layout) {
        if let Some(next) = next() {
            // SAFETY: the pointer came from `alloc`.
            unsafe { (next.free)(pointer as usize) }
        }
    }
}

/// Told of a watched block before it is freed, with the return address of that call.
pub static BEFORE_FREE: OnceLock<fn(Range<usize>, usize)> = OnceLock::new();
static OPERATOR_NEW: AtomicUsize = AtomicUsize::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        OPERATOR_NEW.store(next_symbol(c"_Znwm"), Relaxed);
        // SAFETY: clears the error that a failed lookup left.
        unsafe { libc::dlerror() };
    }
    on_load
};

/// Unwinding is too slow for every `new`, so it is spent on large blocks and on the first few of each size.
fn worth_unwinding(bytes: usize, caller: usize) -> bool {
    static SEEN: [AtomicU8; 1021] = [const { AtomicU8::new(0) }; _];
    let spend = |seen: u8| (seen < 16).then(|| seen + 1);
    caller.wrapping_sub(OPERATOR_NEW.load(Relaxed)) < 128
        && (bytes >= 64 << 10
            || SEEN[bytes % SEEN.len()]
                .fetch_update(Relaxed, Relaxed, spend)
                .is_ok())
}

fn remember(address: usize, bytes: usize, caller: usize) -> usize {
    if address != 0 && !is_forked_child() {
        let callers = worth_unwinding(bytes, caller).then(|| Box::new(callers_from(caller)));
        let watched = false;
        blocks::insert(
            address,
            Block {
                bytes,
                caller,
                callers,
                watched,
            },
        );
    }
    address
}

fn forget(address: usize, caller: usize) -> Option<Block> {
    if address == 0 || is_forked_child() {
        return None;
    }
    let block = blocks::remove(address)?;
    if block.watched
        && let Some(before_free) = BEFORE_FREE.get()
    {
        before_free(address..address + block.bytes, caller);
    }
    Some(block)
}

pub struct Found {
    pub memory: Readable,
    /// The calls that allocated it.
    pub callers: Callers,
}

/// glibc keeps a header before each block. Other allocators lay blocks end to end, and serve C++'s `new` themselves,
/// so the address after a block may be the start of one that the probe never saw.
fn leaves_gaps() -> bool {
    static IS_GLIBC: LazyLock<bool> = LazyLock::new(|| {
        let (malloc, in_glibc) = (next_symbol(c"malloc"), next_symbol(c"gnu_get_libc_version"));
        loaded()
            .iter()
            .any(|object| object.contains(malloc) && object.contains(in_glibc))
    });
    *IS_GLIBC
}

/// The block that holds `address` or, where no other can start there, that ends just before it.
pub fn find(address: usize) -> Option<Found> {
    search(address, false)
}

/// As [`find`], and [`BEFORE_FREE`] will be told of the block.
pub fn watch(address: usize) -> Option<Found> {
    search(address, true)
}

fn search(address: usize, watch: bool) -> Option<Found> {
    let mut slacks = 0..=usize::from(leaves_gaps());
    let (start, bytes, callers) = slacks.find_map(|slack| blocks::find(address, slack, watch))?;
    // SAFETY: the block is live. To be read after this MPI call it must be watched, and let go when it is freed.
    let memory = unsafe { Readable::new(start..start + bytes) };
    Some(Found { memory, callers })
}

/// Exports `$name`, which calls `$inner` with the return address as one more argument, in the register given.
macro_rules! with_caller {
    ($name:ident, $inner:ident, $x86:literal, $arm:literal) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            naked_asm!(concat!("mov ", $x86, ", [rsp]"), "jmp {}", sym $inner);
            #[cfg(target_arch = "aarch64")]
            naked_asm!(concat!("mov ", $arm, ", x30"), "b {}", sym $inner);
        }
    };
}

with_caller!(malloc, on_malloc, "rsi", "x1");
with_caller!(free, on_free, "rsi", "x1");
with_caller!(calloc, on_calloc, "rdx", "x2");
with_caller!(realloc, on_realloc, "rdx", "x2");
with_caller!(aligned_alloc, on_aligned_alloc, "rdx", "x2");
with_caller!(memalign, on_memalign, "rdx", "x2");
with_caller!(posix_memalign, on_posix_memalign, "rcx", "x3");

extern "C" fn on_malloc(bytes: usize, caller: usize) -> usize {
    // SAFETY: malloc takes any size.
    next().map_or_else(
        || early(bytes),
        |next| remember(unsafe { (next.malloc)(bytes) }, bytes, caller),
    )
}

extern "C" fn on_calloc(count: usize, each: usize, caller: usize) -> usize {
    let bytes = count.saturating_mul(each);
    // SAFETY: calloc takes any sizes.
    next().map_or_else(
        || early(bytes),
        |next| remember(unsafe { (next.calloc)(count, each) }, bytes, caller),
    )
}

extern "C" fn on_aligned_alloc(alignment: usize, bytes: usize, caller: usize) -> usize {
    // SAFETY: the program's own call, passed on.
    let address = next().map_or(0, |next| unsafe { (next.aligned_alloc)(alignment, bytes) });
    remember(address, bytes, caller)
}

extern "C" fn on_memalign(alignment: usize, bytes: usize, caller: usize) -> usize {
    // SAFETY: the program's own call, passed on.
    let address = next().map_or(0, |next| unsafe { (next.memalign)(alignment, bytes) });
    remember(address, bytes, caller)
}

unsafe extern "C" fn on_posix_memalign(
    out: *mut usize,
    alignment: usize,
    bytes: usize,
    caller: usize,
) -> c_int {
    // SAFETY: the program's own call, passed on; on success it has written `out`.
    next().map_or(libc::ENOMEM, |next| unsafe {
        let error = (next.posix_memalign)(out, alignment, bytes);
        if error == 0 {
            remember(*out, bytes, caller);
        }
        error
    })
}

unsafe extern "C" fn on_realloc(old: usize, bytes: usize, caller: usize) -> usize {
    let Some(next) = next() else { return 0 };
    let before = forget(old, caller);
    // SAFETY: the program's own call, passed on.
    let new = unsafe { (next.realloc)(old, bytes) };
    if let Some(block) = before.filter(|_| new == 0 && bytes != 0) {
        remember(old, block.bytes, block.caller);
    }
    remember(new, bytes, caller)
}

unsafe extern "C" fn on_free(address: usize, caller: usize) {
    if let Some(next) = next().filter(|_| !EARLY.0.as_ptr_range().contains(&(address as *const _)))
    {
        forget(address, caller);
        // SAFETY: the program's own call, passed on.
        unsafe { (next.free)(address) }
    }
}
