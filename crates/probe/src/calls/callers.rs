//! Finds who made a call: the program's own line, past any language binding, and the calls that led there.

use std::sync::Arc;

use trace_format::{PlaceId, StackId};

use super::paths::Path;
use super::session::log;
use super::thread;
use crate::abi::{Invocation, python};
use crate::log::At;
use crate::memory::{Owner, Stack};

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
