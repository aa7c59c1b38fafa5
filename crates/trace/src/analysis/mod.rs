//! Follows the records in a trace folder as they are written, and judges them.

mod arrays;
mod buffers;
mod declared;
mod findings;
mod layouts;
mod matching;
mod meeting;
mod model;
mod order;
mod outcome;
mod process;

mod source;
mod stall;
mod summary;
mod tail_calls;
mod violations;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use findings::Findings;
use matching::Groups;
use model::{Site, Who};
use mpi_model::{Contents, DecodedType};
use process::Process;
use source::Sources;
use trace_format::{Reader, STATUS_EXTENSION, Unreadable, WorldKey};

/// Once one rank is halted, how long the others get to reach the same call and give their side of it.
const HALT_GRACE: Duration = Duration::from_secs(2);

/// How a traced run stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Running,
    /// The launcher's exit code; `None` if a signal killed it.
    Exited(Option<i32>),
    /// The probe held a rank back from a harmful call, or refused the program.
    Halted,
    Stalled,
    TimedOut(Duration),
    Interrupted,
}

/// Why a program is not traced, and what to do.
pub fn refusal(found: &str, expected: &str) -> String {
    let tidy = |name: &str| name.split_whitespace().collect::<Vec<_>>().join(" ");
    format!(
        "The program is linked to a different MPI ({}) than Gatherboard's probe ({}). Rebuild the program with that MPI, \
         or reinstall Gatherboard with MPICC set to the program's mpicc.",
        tidy(found),
        tidy(expected)
    )
}

/// What the processes have in common.
struct Shared {
    sources: Sources,
    sites: Vec<Rc<Site>>,
    site_ids: HashMap<(&'static str, String), usize>,
    /// Datatypes that processes made alike are one. An inner type is named by its address.
    types: HashMap<Contents<*const DecodedType>, Arc<DecodedType>>,
    /// The probe's key for each world, and its number from 0.
    worlds: HashMap<WorldKey, u32>,
    introduced: HashSet<Who>,
    serial: u64,
    findings: Findings,
    refusal: Option<String>,
}

pub struct Analysis {
    folder: PathBuf,
    /// How long processes must have been stuck before it is called a stall.
    patience: Duration,
    files: HashSet<OsString>,
    processes: Vec<Process>,
    groups: Groups,
    shared: Shared,
    watch: stall::Watch,
    first_halt: Option<Instant>,
}

impl Analysis {
    /// `base` is the program's working folder.
    pub fn new(folder: PathBuf, base: PathBuf, patience: Duration) -> Self {
        let shared = Shared {
            sources: Sources::new(base),
            sites: Vec::new(),
            site_ids: HashMap::new(),
            types: HashMap::new(),
            worlds: HashMap::from([(WorldKey::LAUNCHED, 0)]),
            introduced: HashSet::new(),
            serial: 0,
            findings: Findings::default(),
            refusal: None,
        };
        Self {
            folder,
            patience,
            files: HashSet::new(),
            processes: Vec::new(),
            groups: Groups::default(),
            shared,
            watch: stall::Watch::default(),
            first_halt: None,
        }
    }

    /// Records that the program cannot be traced at all.
    pub fn refuse(&mut self, reason: String) {
        self.shared.refusal = Some(reason);
    }

    /// How many findings are certain so far.
    pub fn found(&self) -> usize {
        self.shared.findings.len()
    }

    /// Takes in what has been written since the last call.
    pub fn read(&mut self) {
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            if path
                .extension()
                .is_some_and(|extension| extension == STATUS_EXTENSION)
                && self.files.insert(entry.file_name())
            {
                self.processes.push(Process::new(Reader::new(path)));
            }
        }
        self.processes
            .iter_mut()
            .for_each(|process| process.reader.refresh());
        // A stretch from each in turn, so that few calls wait in memory for their counterparts.
        let mut more = true;
        while std::mem::take(&mut more) {
            for index in 0..self.processes.len() {
                let Some(records) = self.processes[index].reader.read() else {
                    continue;
                };
                more = true;
                if records
                    .into_iter()
                    .try_for_each(|record| self.absorb(index, record))
                    .is_none()
                {
                    self.processes[index].reader.unreadable = Some(Unreadable::Damaged);
                }
            }
        }
    }

    pub fn is_halted(&self) -> bool {
        self.shared.refusal.is_some() || self.processes.iter().any(Process::is_halted)
    }

    /// Whether the run should now be ended, and why. Call it after each `read`.
    pub fn ending(&mut self) -> Ending {
        if !self.is_halted() {
            return if self.is_stalled() {
                Ending::Stalled
            } else {
                Ending::Running
            };
        }
        let waited = self.first_halt.get_or_insert_with(Instant::now).elapsed();
        let at_rest = |process: &Process| {
            let is_blocked = process.waiting().is_some() && waited >= HALT_GRACE / 5;
            process.is_halted() || process.finalized || process.is_finalizing() || is_blocked
        };
        let expected = self
            .processes
            .iter()
            .filter_map(|process| process.identity.as_ref())
            .map(|identity| identity.world_size)
            .max();
        let all_at_rest = self.processes.len() >= expected.unwrap_or(0) as usize
            && self.processes.iter().all(at_rest);
        if all_at_rest || waited >= HALT_GRACE {
            Ending::Halted
        } else {
            Ending::Running
        }
    }
}
