//! The link from a master or a collector to the service. Frames go up in batches on threads of their own, and whoever sends
//! more than that can take is made to wait: this is where back-pressure starts.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::frame::{self, Frame};
use crate::plan::{self, JOB_TOKEN, JOB_URL, Plan};
use anyhow::{Context, Result, bail, ensure};
use ureq::http::Response;
use ureq::{Body, BodyReader};

const BATCH_BYTES: usize = 4 << 20;
/// While the store takes one batch, the next is on its way and being checked.
const IN_FLIGHT: usize = 2;
/// A batch that is not full, and that nobody waits for, follows the one before no sooner than this.
/// Each is a transaction, which costs the store more than many small slices do.
const PACE: Duration = Duration::from_millis(100);
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long the service may be out of reach, or without its database.
const OUTAGE: Duration = Duration::from_secs(120);
/// A request is sent again after this long without an answer.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Http {
    agent: ureq::Agent,
    url: String,
    authorization: String,
}

impl Http {
    /// Every request is safe to repeat.
    fn ask(&self, path: &str, body: Option<&[u8]>) -> Result<Response<Body>> {
        let url = format!("{}/{path}", self.url);
        let (mut failing_since, mut pause) = (None, Duration::from_millis(50));
        loop {
            let answer = match body {
                Some(body) => self
                    .agent
                    .post(&url)
                    .header("authorization", &self.authorization)
                    .send(body),
                None => self
                    .agent
                    .get(&url)
                    .header("authorization", &self.authorization)
                    .call(),
            };
            let fault = match answer {
                Ok(response) if response.status().is_success() => return Ok(response),
                // The store is busy, or has yet to take the batch before.
                Ok(response) if response.status() == 429 => continue,
                Ok(mut response) if [400, 502, 503, 504].contains(&response.status().as_u16()) => {
                    crate::http::refusal(&mut response)
                }
                Ok(mut response) => bail!(
                    "The service refused the master: {}",
                    crate::http::refusal(&mut response)
                ),
                // The store is slow, not gone. If the link is gone, connecting fails next.
                Err(ureq::Error::Timeout(ureq::Timeout::RecvResponse)) => continue,
                Err(error)
                    if crate::http::is_tls_fault(&error)
                        || matches!(error, ureq::Error::BadUri(_)) =>
                {
                    bail!("The master cannot use {}: {error}", self.url)
                }
                Err(error) => error.to_string(),
            };
            if failing_since.get_or_insert_with(Instant::now).elapsed() > OUTAGE {
                bail!(
                    "The master could not reach the service at {} for {} s: {fault}",
                    self.url,
                    OUTAGE.as_secs()
                );
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }
}

#[derive(Default)]
struct Outbox {
    /// The batch being filled; empty if it has no frames.
    batch: Vec<u8>,
    begun: u64,
    stored: u64,
    /// The last batch that a flush waits for, and when the last one left.
    awaited: u64,
    posted_at: Option<Instant>,
    is_closed: bool,
}

#[derive(Default)]
struct Shared {
    outbox: Mutex<Outbox>,
    changed: Condvar,
}

impl Shared {
    fn when(&self, ready: impl Fn(&Outbox) -> bool, timeout: Duration) -> MutexGuard<'_, Outbox> {
        let outbox = self.outbox.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self
            .changed
            .wait_timeout_while(outbox, timeout, |outbox| !ready(outbox));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

pub struct Uplink {
    http: Http,
    shared: Arc<Shared>,
}

impl Uplink {
    /// Finds the job by the environment.
    pub fn connect() -> Result<Self> {
        let variable = |name| std::env::var(name).with_context(|| format!("{name} is not set"));
        Ok(Self::to(variable(JOB_URL)?, &variable(JOB_TOKEN)?))
    }

    /// If the service is lost for good before this is dropped, the process exits.
    pub fn to(url: String, token: &str) -> Self {
        let http = Http {
            agent: crate::http::agent(&url, Some(TIMEOUT)),
            authorization: format!("Bearer {token}"),
            url,
        };
        let uplink = Self {
            http: http.clone(),
            shared: Arc::default(),
        };
        for _ in 0..IN_FLIGHT {
            let (http, shared) = (http.clone(), uplink.shared.clone());
            std::thread::spawn(move || {
                if let Err(error) = post_batches(&http, &shared)
                    && !shared.when(|_| true, Duration::ZERO).is_closed
                {
                    eprintln!("{error:#}");
                    std::process::exit(1);
                }
            });
        }
        uplink
    }

    pub fn plan(&self) -> Result<Plan> {
        let reader = io::BufReader::new(self.download("plan".into()));
        serde_json::from_reader(reader).context(
            "The plan cannot be read. Are gatherboard and gatherboard-worker of one release?",
        )
    }

    /// Waits while the service is behind.
    pub fn send(&self, frame: &Frame, data: &[u8]) {
        let mut outbox = self
            .shared
            .when(|outbox| outbox.batch.len() < BATCH_BYTES, Duration::MAX);
        if outbox.batch.is_empty() {
            outbox.begun += 1;
            let start = frame::begin(outbox.begun);
            // Growing step by step would leave the smaller copies behind in the heap.
            outbox.batch.reserve(2 * BATCH_BYTES);
            outbox.batch.extend(start);
        }
        frame::append(&mut outbox.batch, frame, data);
        drop(outbox);
        self.shared.changed.notify_all();
        // The service reads each chunk by the heading, so no later batch may overtake it.
        // It applies a retry last, so the next attempt's rows must come in another batch.
        if matches!(frame, Frame::Heading(_) | Frame::Retry { .. }) {
            self.flush();
        }
    }

    /// Waits until all that was sent is committed.
    pub fn flush(&self) {
        let mut outbox = self.shared.when(|_| true, Duration::ZERO);
        outbox.awaited = outbox.begun;
        drop(outbox);
        self.shared.changed.notify_all();
        drop(
            self.shared
                .when(|outbox| outbox.stored == outbox.begun, Duration::MAX),
        );
    }

    /// Ends the job. `summary` is one sentence for a person.
    pub fn end(&self, succeeded: bool, summary: &str) {
        self.send(
            &Frame::End {
                succeeded,
                summary: summary.into(),
            },
            &[],
        );
        self.flush();
    }

    /// `path` is under the job's address. Nothing is asked until the first read.
    pub fn download(&self, path: String) -> Download {
        Download {
            http: self.http.clone(),
            path,
            offset: 0,
            body: None,
        }
    }

    /// Writes the job's files into `dir`.
    pub fn fetch_files(&self, files: &[plan::File], dir: &Path) -> Result<()> {
        for (index, file) in files.iter().enumerate() {
            io::copy(
                &mut self.download(format!("files/{index}")),
                &mut create_file(dir, &file.name)?,
            )?;
        }
        Ok(())
    }
}

impl Drop for Uplink {
    fn drop(&mut self) {
        self.shared.when(|_| true, Duration::ZERO).is_closed = true;
        self.shared.changed.notify_all();
    }
}

/// Creates one of a job's files. It is executable, since an upload may be the program itself.
pub fn create_file(dir: &Path, name: &str) -> Result<File> {
    ensure!(
        Path::new(name).file_name().is_some_and(|only| only == name),
        "`{name}` is not a plain file name."
    );
    let file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o700)
        .open(dir.join(name));
    file.with_context(|| format!("Cannot write {name} in {}", dir.display()))
}

fn post_batches(http: &Http, shared: &Shared) -> Result<()> {
    let mut batch = Vec::new();
    loop {
        // A second batch goes only when full: rows that trickle then share transactions.
        let is_due = |outbox: &Outbox| {
            let is_next = !outbox.batch.is_empty() && outbox.stored + 1 == outbox.begun;
            is_next || outbox.batch.len() >= BATCH_BYTES
        };
        let mut outbox = shared.when(|outbox| outbox.is_closed || is_due(outbox), HEARTBEAT);
        if outbox.is_closed {
            return Ok(());
        }
        if !is_due(&outbox) {
            drop(outbox);
            http.ask("frames", Some(&frame::begin(0)))?;
            continue;
        }
        let is_urgent =
            |outbox: &Outbox| outbox.awaited >= outbox.begun || outbox.batch.len() >= BATCH_BYTES;
        let pause = outbox
            .posted_at
            .and_then(|at| PACE.checked_sub(at.elapsed()));
        if let Some(pause) = pause.filter(|_| !is_urgent(&outbox)) {
            drop(outbox);
            drop(shared.when(is_urgent, pause));
            continue;
        }
        outbox.posted_at = Some(Instant::now());
        std::mem::swap(&mut outbox.batch, &mut batch);
        drop(outbox);
        shared.changed.notify_all();
        http.ask("frames", Some(&batch))?;
        batch.clear();
        shared.when(|_| true, Duration::ZERO).stored += 1;
        shared.changed.notify_all();
    }
}

/// An answer's body, which goes on where it was if its connection is cut.
pub struct Download {
    http: Http,
    path: String,
    offset: u64,
    body: Option<BodyReader<'static>>,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let started = Instant::now();
        loop {
            let mut body = match self.body.take() {
                Some(body) => body,
                None => {
                    let response = self
                        .http
                        .ask(&format!("{}?offset={}", self.path, self.offset), None);
                    response
                        .map_err(io::Error::other)?
                        .into_body()
                        .into_reader()
                }
            };
            match body.read(buffer) {
                Ok(len) => {
                    self.offset += len as u64;
                    self.body = Some(body);
                    return Ok(len);
                }
                Err(error) if started.elapsed() > OUTAGE => return Err(error),
                Err(_) => std::thread::sleep(Duration::from_millis(100)),
            }
        }
    }
}
