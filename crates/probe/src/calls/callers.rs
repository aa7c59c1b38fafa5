//! Finds who made a call: the program's own line, past any language binding, and the calls that led there.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use trace_format::{Place, PlaceId, SiteId, StackId};

use super::session::log;
use super::thread;
use crate::abi::{Entry, Invocation, python};
use crate::log::At;
use crate::memory::{Owner, Stack, Unwound, objects};

/// A thread forgets its stacks after this many, which bounds its memory. So many are told apart at one depth.
const MAX_PATHS: usize = 1 << 12;
const MAX_ALIKE: usize = 32;

/// One way in which compiled code reaches an MPI function.
struct Path {
    unwound: Arc<Unwound>,
    /// The index of the program's innermost frame.
    program: usize,
    /// From that frame outwards, as far as Python's interpreter.
    places: Vec<PlaceId>,
    is_under_python: bool,
    stack: StackId,
    site: OnceLock<SiteId>,
}

impl Path {
    fn of(call: &Invocation) -> Self {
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
    fn current(&mut self, call: &Invocation) -> Arc<Path> {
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

pub struct Caller {
    pub owner: Owner,
    pub place: PlaceId,
    stack: StackId,
    /// `None` for a call from mpi4py.
    path: Option<Arc<Path>>,
    pub python_threads: Option<usize>,
}

impl Caller {
    /// This may take Python's lock, so it must come before any of the probe's: other threads take them in that order.
    pub fn of(call: &Invocation, owner: Owner) -> Option<Self> {
        let mut script = (owner == Owner::Python).then(python::position).flatten();
        let path = match script {
            Some(_) => None,
            None => Some(thread::with(|thread| thread.paths.current(call))?),
        };
        let python_threads = script.as_ref().map(|position| position.threads);
        // A library that Python called may hold locks of its own, so the probe does not wait for Python's.
        if path.as_ref().is_some_and(|path| path.is_under_python) && python::holds_lock() {
            script = python::position();
        }
        let (place, stack) = match (&path, script) {
            (Some(path), None) => (path.places[0], path.stack),
            (_, script) => thread::unless_nested(|| {
                let compiled = path.iter().flat_map(|path| path.places.iter().copied());
                let lines = script.into_iter().flat_map(|position| position.frames);
                let places = Vec::from_iter(compiled.chain(lines.map(|line| log().place(line))));
                (places[0], log().stack(places))
            })?,
        };
        Some(Self {
            owner,
            place,
            stack,
            path,
            python_threads,
        })
    }

    pub fn at(&self, call: &Invocation) -> At {
        let define = || log().site(call.function, self.place);
        At {
            site: self
                .path
                .as_ref()
                .map_or_else(define, |path| *path.site.get_or_init(define)),
            stack: self.stack,
        }
    }

    pub fn stack(&self, call: &Invocation) -> Stack {
        match &self.path {
            Some(path) => Stack::new(call, Some(path.unwound.clone()), path.program),
            None => Stack::new(call, None, 0),
        }
    }
}
