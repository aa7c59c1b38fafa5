//! The calling thread's stack frames, from the system's unwinder.

use std::cell::OnceCell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::Arc;

use crate::abi::{Invocation, Readable};

unsafe extern "C" {
    fn _Unwind_Backtrace(
        each: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetGR(context: *mut c_void, register: c_int) -> usize;
}

/// DWARF's numbers for the registers that survive a call.
#[cfg(target_arch = "x86_64")]
const SAVED: [u16; 6] = [3, 6, 12, 13, 14, 15];
#[cfg(target_arch = "aarch64")]
const SAVED: [u16; 11] = [19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29];
pub const STACK_POINTER: u16 = if cfg!(target_arch = "x86_64") { 7 } else { 31 };
pub const FRAME_POINTER: u16 = if cfg!(target_arch = "x86_64") { 6 } else { 29 };

const WORD: usize = size_of::<usize>();
/// Frames remembered of one stack.
const MAX_FRAMES: usize = 48;

/// A function's frame at the moment it made its call.
pub struct Frame {
    pub return_address: usize,
    bottom: usize,
    /// DWARF's canonical frame address; 0 if the unwinding stopped here.
    pub top: usize,
    saved: [usize; SAVED.len()],
}

impl Frame {
    /// Empty if the unwinding stopped here.
    pub fn memory(&self) -> Readable {
        // SAFETY: a frame is used only during an MPI call that it led to.
        unsafe { Readable::new(self.bottom..self.top) }
    }

    pub fn register(&self, number: u16) -> Option<usize> {
        let saved = SAVED.iter().position(|&known| known == number);
        (saved.map(|index| self.saved[index])).or((number == STACK_POINTER).then_some(self.bottom))
    }
}

/// Visits frames outwards, until `visit` returns false.
fn unwind(mut visit: &mut dyn FnMut(Frame) -> bool) {
    extern "C" fn each(context: *mut c_void, data: *mut c_void) -> c_int {
        // SAFETY: the unwinder's own context, which knows where every callee-saved register is; `data` is `visit`.
        let more = unsafe {
            (*data.cast::<&mut dyn FnMut(Frame) -> bool>())(Frame {
                return_address: _Unwind_GetIP(context),
                bottom: _Unwind_GetCFA(context),
                top: 0,
                saved: SAVED.map(|number| _Unwind_GetGR(context, number.into())),
            })
        };
        c_int::from(!more)
    }
    // SAFETY: `visit` outlives the walk.
    unsafe { _Unwind_Backtrace(each, (&raw mut visit).cast()) };
}

/// From MPI's caller outwards, for as long as `wants_more` says so of those found.
fn frames_above(caller_stack: usize, wants_more: impl Fn(&[Frame]) -> bool) -> Vec<Frame> {
    let mut frames: Vec<Frame> = Vec::with_capacity(8);
    unwind(&mut |frame| {
        if frames.is_empty() && frame.bottom < caller_stack {
            return true;
        }
        if let Some(inner) = frames.last_mut() {
            inner.top = frame.bottom;
        }
        let is_end = frame.return_address == 0;
        frames.extend((!is_end).then_some(frame));
        !is_end && wants_more(&frames)
    });
    frames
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

/// The part of the thread's stack that the call's callers use. Empty on another stack, such as a coroutine's.
pub fn stack_in_use(call: &Invocation) -> Readable {
    let thread = thread_stack();
    let in_use = match thread.contains(&call.caller_stack) {
        true => call.caller_stack..thread.end,
        false => 0..0,
    };
    // SAFETY: this part of the thread's stack stays mapped until the thread ends.
    unsafe { Readable::new(in_use) }
}

/// A stack as it was once unwound. Unwinding is slow, but to tell that the stack is the same again takes one
/// look at each return address.
#[derive(Default)]
pub struct Unwound {
    pub frames: Vec<Frame>,
    /// Where each return address is stored, and its value. `None` if one was not found.
    slots: Option<Vec<(usize, usize)>>,
}

impl Unwound {
    pub fn of(call: &Invocation) -> Self {
        let frames = frames_above(call.caller_stack, |frames| frames.len() < MAX_FRAMES);
        let in_use = stack_in_use(call);
        let slots = frames.array_windows().map(|[inner, outer]| {
            let holds = |&at: &usize| in_use.word(at) == Some(outer.return_address);
            let at = (inner.bottom..outer.bottom)
                .step_by(WORD)
                .rev()
                .find(holds)?;
            Some((at, outer.return_address))
        });
        let slots = slots.collect();
        Self { frames, slots }
    }

    /// `call` must have the return address and stack pointer of the one that this was made for.
    pub fn is_current(&self, call: &Invocation) -> bool {
        let in_use = stack_in_use(call);
        let holds = |&(at, value): &(usize, usize)| in_use.word(at) == Some(value);
        self.slots
            .as_ref()
            .is_some_and(|slots| slots.iter().all(holds))
    }
}

/// The program's stack during one call.
pub struct Stack {
    pub in_use: Readable,
    caller_stack: usize,
    highest_argument: usize,
    /// Its frames lie where they do now, but their registers are those of an earlier call.
    remembered: Option<Arc<Unwound>>,
    /// The index of the program's innermost frame.
    program: usize,
    fresh: OnceCell<Vec<Frame>>,
}

impl Stack {
    pub fn new(call: &Invocation, remembered: Option<Arc<Unwound>>, program: usize) -> Self {
        let in_use = stack_in_use(call);
        let arguments = call.words().iter().copied();
        Self {
            highest_argument: arguments
                .filter(|&word| in_use.contains(word))
                .max()
                .unwrap_or(0),
            in_use,
            caller_stack: call.caller_stack,
            remembered,
            program,
            fresh: OnceCell::new(),
        }
    }

    /// The frame that holds `address`. Of its registers, only the stack and frame pointers can be relied on.
    pub fn remembered_frame_at(&self, address: usize) -> Option<&Frame> {
        let mut frames = self.remembered.as_ref()?.frames.iter();
        frames.find(|frame| frame.memory().contains(address))
    }

    pub fn frame_at(&self, address: usize) -> Option<&Frame> {
        self.frames()
            .iter()
            .find(|frame| frame.memory().contains(address))
    }

    /// The return address in the program's innermost frame.
    pub fn program_address(&self) -> Option<usize> {
        Some(
            self.remembered
                .as_ref()?
                .frames
                .get(self.program)?
                .return_address,
        )
    }

    pub fn program_frame(&self) -> Option<&Frame> {
        self.frames().get(self.program)
    }

    /// Whether the registers were needed, so that what was learnt may not hold for the next such call.
    pub fn was_unwound(&self) -> bool {
        self.fresh.get().is_some()
    }

    fn frames(&self) -> &[Frame] {
        let wants_more = |frames: &[Frame]| {
            frames.len() <= self.program + 1
                || frames
                    .last()
                    .is_some_and(|last| last.bottom <= self.highest_argument)
        };
        self.fresh
            .get_or_init(|| frames_above(self.caller_stack, wants_more))
    }
}
