//! The jobs that this service is running, as their masters' requests find them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;
use tokio::time::Instant;
use wire::frame::Heading;
use wire::plan::Plan;
use wire::spec::Kind;

use crate::input::Input;
use crate::model::JobId;
use crate::results::Digester;
use crate::store::Ending;

pub struct Running {
    pub id: JobId,
    pub token: String,
    pub kind: Kind,
    pub plan: Plan,
    pub digester: Digester,
    /// Where the plan's files are.
    pub files: Vec<PathBuf>,
    pub input: Option<Input>,
    pub rerun_of: Option<JobId>,
    /// What is added to the numbers of this master's batches, so that they follow those of earlier launches.
    pub sequence_base: u64,
    /// The result's heading so far, which tells how to read its chunks.
    pub heading: tokio::sync::Mutex<Heading>,
    /// Whether the master has sent any frames. Until then no program has started.
    pub has_begun: AtomicBool,
    /// When the master last spoke.
    pub heard: watch::Sender<Option<Instant>>,
    /// How the master, or a fault in what it sent, ended this launch.
    pub ending: watch::Sender<Option<Result<Ending, Lost>>>,
}

/// A launch that ended before its job did. Another might finish the job.
#[derive(Clone, Debug)]
pub struct Lost {
    /// The job's summary, if there is no other launch.
    pub why: String,
    /// Those that fell silent.
    pub hosts: Vec<String>,
}

impl Lost {
    pub fn new(why: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            hosts: Vec::new(),
        }
    }
}

impl Running {
    pub fn end(&self, ending: Ending) {
        self.settle(Ok(ending));
    }

    pub fn lose(&self, lost: Lost) {
        self.settle(Err(lost));
    }

    /// The first ending stands.
    fn settle(&self, ending: Result<Ending, Lost>) {
        self.ending.send_modify(|known| {
            known.get_or_insert(ending);
        });
    }
}

#[derive(Default)]
pub struct Registry(Mutex<HashMap<JobId, Option<Arc<Running>>>>);

/// Keeps a job's lease renewed until it is dropped.
pub struct Held<'a> {
    registry: &'a Registry,
    id: JobId,
}

impl Registry {
    fn jobs(&self) -> MutexGuard<'_, HashMap<JobId, Option<Arc<Running>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn hold(&self, id: JobId) -> Held<'_> {
        self.jobs().insert(id, None);
        Held { registry: self, id }
    }

    pub fn held(&self) -> Vec<JobId> {
        self.jobs().keys().copied().collect()
    }

    pub fn get(&self, id: JobId) -> Option<Arc<Running>> {
        self.jobs().get(&id).cloned().flatten()
    }

    /// Call it before reading a job's summary, which may then be asked for again and again.
    pub fn hurry_digests(&self, id: JobId) {
        if let Some(running) = self.get(id) {
            running.digester.hurry();
        }
    }
}

impl Held<'_> {
    /// Opens the job to its master's requests.
    pub fn open(&self, running: Arc<Running>) {
        self.registry.jobs().insert(self.id, Some(running));
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.registry.jobs().remove(&self.id);
    }
}
