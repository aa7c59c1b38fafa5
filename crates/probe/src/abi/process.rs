//! The traced process itself: its threads, its forks and its end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

static FORKED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn in_child() {
        FORKED.store(true, Relaxed);
    }
    extern "C" fn on_load() {
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
    on_load
};

/// The probe does nothing in a forked child. It is no rank, and another thread may have held a lock at the fork.
pub fn is_forked_child() -> bool {
    FORKED.load(Relaxed)
}

pub fn thread_count() -> usize {
    std::fs::read_dir("/proc/self/task").map_or(0, Iterator::count)
}

/// Starts a thread that takes none of the program's signals.
pub fn spawn_thread(work: fn()) -> std::io::Result<()> {
    // SAFETY: signals are blocked only while the thread starts, which inherits that.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let started = std::thread::Builder::new()
            .name("gatherboard".into())
            .spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        started.map(drop)
    }
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: a preloaded library is never unloaded, so the handler outlives the program.
    unsafe { libc::atexit(handler) };
}

pub fn flush_streams() {
    // SAFETY: flushes the program's C streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Flushes the program's output, waits, and ends the process.
pub fn exit_after(delay: Duration) -> ! {
    flush_streams();
    std::thread::sleep(delay);
    // SAFETY: ends the process without running exit handlers, which might call MPI.
    unsafe { libc::_exit(1) }
}

/// Whether the process has no memory at all there. A GPU's may lie outside the kernel's address space.
pub fn is_unmapped(address: i128) -> bool {
    // SAFETY: with MS_ASYNC this changes nothing, and only tells whether the page is mapped.
    (0..1 << 56).contains(&address)
        && unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::msync(
                (address as usize & !(page - 1)) as *mut _,
                1,
                libc::MS_ASYNC,
            ) != 0
                && *libc::__errno_location() == libc::ENOMEM
        }
}
