//! The calling thread's stack frames, from the system's unwinder.

use std::cell::OnceCell;
use std::ffi::{c_int, c_void};
use std::ops::Range;

use mpi_model::function::{Kind, Role};

use crate::abi::{self, Invocation, Readable};

unsafe extern "C" {
    fn _Unwind_Backtrace(
        each: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetGR(context: *mut c_void, register: c_int) -> usize;
}

/// DWARF's numbers for the registers that survive a call, and for the stack pointer.
#[cfg(target_arch = "x86_64")]
const REGISTERS: ([u16; 6], u16) = ([3, 6, 12, 13, 14, 15], 7);
#[cfg(target_arch = "aarch64")]
const REGISTERS: ([u16; 11], u16) = ([19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29], 31);

/// How many frames of language bindings may lie between the program and MPI.
const BINDING_DEPTH: usize = 6;
/// How many more a profiling library may add: its own, and the probe's that led to it.
const TOOL_DEPTH: usize = 6;

/// A function's frame at the moment it made its call.
pub struct Frame {
    pub return_address: usize,
    bottom: usize,
    /// DWARF's canonical frame address; 0 if the unwinding stopped here.
    pub top: usize,
    saved: [usize; REGISTERS.0.len()],
}

impl Frame {
    /// Empty if the unwinding stopped here.
    pub fn memory(&self) -> Readable {
        // SAFETY: a frame is used only during the MPI call that it led to.
        unsafe { Readable::new(self.bottom..self.top) }
    }

    pub fn register(&self, number: u16) -> Option<usize> {
        let saved = REGISTERS
            .0
            .iter()
            .position(|&known| known == number)
            .map(|index| self.saved[index]);
        saved.or((number == REGISTERS.1).then_some(self.bottom))
    }
}

/// Visits frames outwards, until `visit` returns false.
#[inline(always)]
fn unwind(mut visit: &mut dyn FnMut(Frame) -> bool) {
    extern "C" fn each(context: *mut c_void, data: *mut c_void) -> c_int {
        // SAFETY: the unwinder's own context, which knows where every callee-saved register is; `data` is `visit`.
        let more = unsafe {
            (*data.cast::<&mut dyn FnMut(Frame) -> bool>())(Frame {
                return_address: _Unwind_GetIP(context),
                bottom: _Unwind_GetCFA(context),
                top: 0,
                saved: REGISTERS
                    .0
                    .map(|number| _Unwind_GetGR(context, number.into())),
            })
        };
        c_int::from(!more)
    }
    // SAFETY: `visit` outlives the walk.
    unsafe { _Unwind_Backtrace(each, (&raw mut visit).cast()) };
}

/// Return addresses, the innermost first. Unused ones are 0.
pub type Callers = [usize; 10];

/// The calls that are in progress, from the one that returns to `first` outwards.
pub fn callers_from(first: usize) -> Callers {
    let (mut callers, mut filled) = (Callers::default(), 0);
    unwind(&mut |frame| {
        if filled > 0 || frame.return_address == first {
            callers[filled] = frame.return_address;
            filled += 1;
        }
        filled < callers.len()
    });
    callers
}

fn thread_stack() -> Range<usize> {
    thread_local!(static BOUNDS: OnceCell<Range<usize>> = const { OnceCell::new() });
    // SAFETY: the attributes are read only once pthread_getattr_np has filled them.
    let ask = || unsafe {
        let (mut attributes, mut start, mut bytes) = (std::mem::zeroed(), std::ptr::null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut bytes);
            libc::pthread_attr_destroy(&mut attributes);
        }
        start as usize..start as usize + bytes
    };
    BOUNDS.with(|bounds| bounds.get_or_init(ask).clone())
}

/// The program's stack during one call. It is unwound only if need be, and only as far as the arguments point.
pub struct Stack {
    /// Empty on a stack that is not the thread's own, such as a coroutine's.
    pub in_use: Readable,
    caller_stack: usize,
    highest_argument: usize,
    /// How many frames may lie between MPI and the program.
    wrapper_frames: usize,
    frames: OnceCell<Vec<Frame>>,
}

impl Stack {
    /// Unwinding is most of the probe's cost, and each frame of its own adds to that. So where the frames will
    /// surely be needed they are read here, in the probe's outermost function.
    #[inline(always)]
    pub fn of(call: &Invocation, through_binding: bool) -> Self {
        let (thread, caller_stack) = (thread_stack(), call.caller_stack);
        let in_use = if thread.contains(&caller_stack) {
            caller_stack..thread.end
        } else {
            0..0
        };
        let arguments = call.words().iter().copied();
        let highest_argument = arguments
            .filter(|word| in_use.contains(word))
            .max()
            .unwrap_or(0)
            .max(caller_stack);
        let is_checked = call.function.kind == Kind::PointToPoint
            || (matches!(call.function.kind, Kind::Collective(_))
                && !call.function.is_persistent());
        let mut arguments = call.function.parameters.iter().zip(call.words());
        let checks_the_stack = is_checked
            && arguments.any(|(parameter, word)| {
                in_use.contains(word) && matches!(parameter.role, Role::Buffer(_) | Role::Counts(_))
            });
        let mut stack = Self {
            // SAFETY: this part of the thread's stack stays mapped until the thread ends.
            in_use: unsafe { Readable::new(in_use) },
            caller_stack,
            highest_argument,
            wrapper_frames: match through_binding {
                true if abi::has_tool() => BINDING_DEPTH + TOOL_DEPTH,
                true => BINDING_DEPTH,
                false => 0,
            },
            frames: OnceCell::new(),
        };
        if through_binding || checks_the_stack {
            stack.frames = stack.unwind().into();
        }
        stack
    }

    /// From MPI's caller outwards.
    pub fn frames(&self) -> &[Frame] {
        self.frames.get_or_init(|| self.unwind())
    }

    #[inline(always)]
    fn unwind(&self) -> Vec<Frame> {
        let mut frames: Vec<Frame> = Vec::with_capacity(8);
        let least = self.wrapper_frames;
        unwind(&mut |frame| {
            if frame.bottom < self.caller_stack {
                return true;
            }
            if let Some(inner) = frames.last_mut() {
                inner.top = frame.bottom;
            }
            let more_arguments = frame.bottom <= self.highest_argument;
            frames.push(frame);
            more_arguments || frames.len() <= least
        });
        frames
    }
}
