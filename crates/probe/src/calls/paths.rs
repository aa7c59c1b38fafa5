//! The chains of calls by which compiled code has reached MPI, each unwound only once.

use super::session::log;
use crate::abi::{Entry, Invocation};
use crate::memory::{Owner, Unwound, objects};
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};
use trace_format::{Place, PlaceId, SiteId, StackId};

/// A thread forgets its stacks after this many, which bounds its memory. So many are told apart at one depth.
pub const MAX_PATHS: usize = 1 << 12;

pub const MAX_ALIKE: usize = 32;

/// One way in which compiled code reaches an MPI function.
pub struct Path {
    pub unwound: Arc<Unwound>,
    /// The index of the program's innermost frame.
    pub program: usize,
    /// From that frame outwards, as far as Python's interpreter.
    pub places: Vec<PlaceId>,
    pub is_under_python: bool,
    pub stack: StackId,
    pub site: OnceLock<SiteId>,
}

impl Path {
    pub fn of(call: &Invocation) -> Self {
        let unwound = Arc::new(Unwound::of(call));
        let mut addresses = Vec::from_iter(unwound.frames.iter().map(|frame| frame.return_address));
        // The probe's own frames lie between the program and a profiling library.
        let is_wrapper =
            |&address: &usize| matches!(objects().owner(address), Owner::Binding | Owner::Probe);
        let program = addresses
            .iter()
            .position(|address| !is_wrapper(address))
            .unwrap_or(0);
        addresses.drain(..program);
        addresses.extend(addresses.is_empty().then_some(call.return_address));
        let interpreter = addresses
            .iter()
            .position(|&address| objects().is_in_interpreter(address));
        addresses.truncate(interpreter.unwrap_or(usize::MAX).max(1));
        let places = Vec::from_iter(addresses.iter().map(|&address| code_place(&[address])));
        Self {
            stack: log().stack(places.clone()),
            unwound,
            program,
            places,
            is_under_python: interpreter.is_some(),
            site: OnceLock::new(),
        }
    }
}

/// The paths that one thread has taken, by return address, stack pointer and function.
#[derive(Default)]
pub struct Paths(FxHashMap<(usize, usize, Entry), Vec<Arc<Path>>>);

impl Paths {
    pub fn current(&mut self, call: &Invocation) -> Arc<Path> {
        if self.0.len() >= MAX_PATHS {
            self.0.clear();
        }
        let alike = self
            .0
            .entry((call.return_address, call.caller_stack, call.entry))
            .or_default();
        let known = alike
            .iter()
            .find(|path| path.unwound.is_current(call))
            .cloned();
        known.unwrap_or_else(|| {
            alike.truncate(MAX_ALIKE - 1);
            alike.insert_mut(0, Arc::new(Path::of(call))).clone()
        })
    }
}

/// `return_addresses` ends at the first 0.
pub fn code_place(return_addresses: &[usize]) -> PlaceId {
    let addresses = return_addresses.iter().take_while(|&&address| address != 0);
    let frames = addresses.filter_map(|&address| objects().address(address));
    log().place(Place::Code(frames.collect()))
}
