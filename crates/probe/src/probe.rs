//! The probe's state from MPI_Init to MPI_Finalize, and the folding of repeats into numbered definitions.

use std::cell::Cell;
use std::ffi::c_int;
use std::hash::Hash;
use std::mem::{Discriminant, discriminant};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use record::{Datatype, Fault, Place, Record, Rule, Variable, env, status};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::comms::Comms;
use crate::datatypes::Datatypes;
use crate::debug::Objects;
use crate::entry::Invocation;
use crate::log::Log;
use crate::mpi;
use crate::requests::Requests;
use crate::waiting::{self, Waiting};

/// How long a halted process gives the collector to end the job, before it does so itself.
const HALT: Duration = Duration::from_secs(60);

pub static ACTIVE: AtomicBool = AtomicBool::new(false);
static PROBE: Mutex<Option<Probe>> = Mutex::new(None);

/// Who made a call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Caller {
    Code(usize),
    Script { file: String, line: u32 },
}

/// Numbers values in the order in which they are first seen.
pub struct Numbers<T>(FxHashMap<T, u32>);

impl<T> Default for Numbers<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Hash + Eq + Clone> Numbers<T> {
    /// The value's number, and whether it is new.
    pub fn of(&mut self, value: &T) -> (u32, bool) {
        if let Some(&number) = self.0.get(value) {
            return (number, false);
        }
        let number = self.0.len() as u32;
        self.0.insert(value.clone(), number);
        (number, true)
    }
}

#[derive(Default)]
pub struct Known {
    sites: Numbers<(usize, Caller)>,
    places: Numbers<Vec<Caller>>,
    variables: Numbers<Arc<Variable>>,
    pub datatypes: Numbers<Arc<Datatype>>,
    pub calls: Numbers<Vec<u8>>,
    faults: FxHashSet<(u32, Discriminant<Fault>, Option<Rule>)>,
}

pub struct Probe {
    pub log: Log,
    pub known: Known,
    pub comms: Comms,
    pub datatypes: Datatypes,
    pub objects: Objects,
    pub requests: Requests,
    pub waiting: Waiting,
    started: Instant,
    /// The call at hand would do damage.
    pub harmful: bool,
}

/// Runs `work` on the probe, then halts if that found a harmful call. Gives `None` outside a traced run, and when
/// the probe itself led to this call.
pub fn with<T>(work: impl FnOnce(&mut Probe) -> T) -> Option<T> {
    thread_local!(static BUSY: Cell<bool> = const { Cell::new(false) });
    if !ACTIVE.load(Relaxed) || BUSY.replace(true) {
        return None;
    }
    let mut guard = PROBE.lock().unwrap_or_else(PoisonError::into_inner);
    let result = guard.as_mut().map(work);
    let halt = guard.as_mut().is_some_and(Probe::must_halt);
    drop(guard);
    BUSY.set(false);
    if halt {
        // Dying now would end the other ranks before they reach this call and give their side of it.
        leave(HALT);
    }
    result
}

fn leave(after: Duration) -> ! {
    // SAFETY: flushes the program's C streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    std::thread::sleep(after);
    // SAFETY: ends the process without running exit handlers, which might call MPI.
    unsafe { libc::_exit(1) }
}

fn open_log() -> Option<Log> {
    let folder = std::env::var_os(env::FOLDER)?;
    let remote = std::env::var(env::HOST).is_ok_and(|host| host != record::host_name());
    let log = Log::create(folder.as_ref(), remote);
    if log.is_none() {
        eprintln!(
            "gatherboard: cannot write to {}, so this rank is not traced.",
            folder.display()
        );
    }
    log
}

/// Stands in for MPI_Init and MPI_Init_thread.
pub fn start(call: &Invocation) -> c_int {
    static STARTING: AtomicBool = AtomicBool::new(false);
    if STARTING.swap(true, Relaxed) {
        return call.forward();
    }
    if let Some(found) = mpi::stranger() {
        if let Some(mut log) = open_log() {
            log.write(&Record::Refused {
                found,
                expected: mpi::LIBRARY.into(),
            });
        }
        leave(Duration::ZERO);
    }
    let threads_before = waiting::threads();
    let code = call.forward();
    let world = std::env::var(env::WORLD)
        .ok()
        .and_then(|world| world.parse().ok())
        .unwrap_or(0);
    // A process spawned behind the probe's back would pose as a launched rank.
    if code != 0 || (world == 0 && crate::comms::parent().is_some()) {
        return code;
    }
    let Some(log) = open_log() else { return code };
    let mut probe = Probe {
        log,
        known: Known::default(),
        comms: Comms::default(),
        datatypes: Datatypes::default(),
        objects: Objects::default(),
        requests: Requests::default(),
        waiting: Waiting::start(threads_before),
        started: Instant::now(),
        harmful: false,
    };
    probe.introduce(world);
    probe.objects.meet(call.caller);
    *PROBE.lock().unwrap_or_else(PoisonError::into_inner) = Some(probe);
    ACTIVE.store(true, Relaxed);
    watch_for_exit();
    code
}

/// Tells a rank that ends by itself from one that crashes, or that the launcher kills.
fn watch_for_exit() {
    static RANK_PID: AtomicU32 = AtomicU32::new(0);
    extern "C" fn note() {
        // A forked child shares the status file, but is no rank.
        if RANK_PID.load(Relaxed) == std::process::id() {
            with(|probe| {
                probe.log.set(status::EXITED, 1);
                probe.log.flush();
            });
        }
    }
    RANK_PID.store(std::process::id(), Relaxed);
    // SAFETY: a preloaded library is never unloaded, so the handler outlives the program.
    unsafe { libc::atexit(note) };
}

impl Probe {
    pub fn now(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    fn must_halt(&mut self) -> bool {
        let halt = std::mem::take(&mut self.harmful)
            && std::env::var(env::KEEP_GOING).as_deref() != Ok("1");
        if halt {
            self.log.set(status::HALTED, 1);
            self.log.flush();
        }
        halt
    }

    /// Called once MPI_Finalize has returned.
    pub fn finish(&mut self) {
        self.log.write(&Record::Finalized);
        self.log.set(status::CLOCK, self.now());
        self.log.flush();
        ACTIVE.store(false, Relaxed);
    }

    pub fn place(&mut self, callers: Vec<Caller>) -> u32 {
        let (number, new) = self.known.places.of(&callers);
        if new {
            let mut frames = Vec::new();
            let mut script = None;
            for caller in callers {
                match caller {
                    Caller::Code(address) => frames.extend(self.objects.address(address)),
                    Caller::Script { file, line } => script = Some(Place::Script { file, line }),
                }
            }
            self.log.write(&Record::Place {
                place: script.unwrap_or(Place::Code { frames }),
            });
        }
        number
    }

    pub fn site(&mut self, call: &Invocation, caller: Caller) -> u32 {
        let key = (call.id, caller);
        let (number, new) = self.known.sites.of(&key);
        if new {
            let place = self.place(vec![key.1]);
            self.log.write(&Record::Site {
                function: call.name(),
                place,
            });
        }
        number
    }

    pub fn variable(&mut self, variable: &Arc<Variable>) -> u32 {
        let (number, new) = self.known.variables.of(variable);
        if new {
            self.log.write(&Record::Variable {
                variable: variable.clone(),
            });
        }
        number
    }

    /// Starts the numbering of calls afresh once there are very many, to bound the probe's memory.
    pub fn limit_calls(&mut self) {
        if self.known.calls.0.len() >= 1 << 14 {
            self.known.calls.0.clear();
        }
    }

    /// Records a fault, once for each site and kind.
    pub fn fault(&mut self, site: u32, fault: Fault) {
        let rule = match fault {
            Fault::Broke { rule, .. } => Some(rule),
            _ => None,
        };
        if self.known.faults.insert((site, discriminant(&fault), rule)) {
            self.log.write(&Record::Fault { site, fault });
            self.log.flush();
        }
    }

    /// Records an argument that the call must not be made with. `message` goes on from "Rank 3".
    pub fn reject<T>(&mut self, site: u32, rule: Rule, message: impl Into<String>) -> Option<T> {
        self.fault(
            site,
            Fault::Broke {
                rule,
                message: message.into(),
            },
        );
        self.harmful = true;
        None
    }
}
