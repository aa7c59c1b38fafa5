//! The JSON that the API answers with, and that the command line reads. It is public: a field may be
//! added, but none removed or changed.

use chrono::{DateTime, Utc};
use rules::Verdict;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wire::Checksum;
use wire::frame::{Contribution, Stream};
use wire::spec::{JobSpec, Kind};

use crate::input::About;
use crate::model::JobId;
use crate::model::{Launch, State};
use crate::store;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    #[schema(value_type = i64)]
    pub id: JobId,
    pub kind: Kind,
    pub name: String,
    pub state: State,
    pub verdict: Verdict,
    /// One sentence for a person.
    pub summary: String,
    pub spec: JobSpec,
    pub ranks: u32,
    pub created_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
    /// Goes up with every change.
    pub version: i64,
    pub cancel_requested: bool,
    pub slices: u32,
    pub slices_done: u32,
    /// The input rows of the slices that have ended.
    pub input_rows_done: u64,
    /// Rows or elements stored so far.
    pub result_rows: u64,
    /// Their bytes, without any header.
    pub result_bytes: u64,
    pub rounds: u64,
    /// What was found in the input file.
    pub input: Option<About>,
    pub launch: Option<Launch>,
    #[schema(value_type = Option<i64>)]
    pub rerun_of: Option<JobId>,
    /// The job whose `verify` this one is the second run of.
    #[schema(value_type = Option<i64>)]
    pub verifies: Option<JobId>,
}

impl From<store::Job> for Job {
    fn from(job: store::Job) -> Self {
        Self {
            id: job.id,
            kind: job.kind,
            name: job.name,
            state: job.state,
            verdict: job.verdict,
            summary: job.summary,
            spec: job.spec,
            ranks: job.ranks,
            created_at: job.created_at,
            started_at: job.started_at,
            finished_at: job.finished_at,
            version: job.version,
            cancel_requested: job.cancel_requested,
            slices: job.slices,
            slices_done: job.slices_done,
            input_rows_done: job.input_rows_done,
            result_rows: job.result_rows,
            result_bytes: job.result_bytes,
            rounds: job.rounds,
            input: job.input,
            launch: job.launch,
            rerun_of: job.rerun_of,
            verifies: job.verifies,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobPage {
    pub jobs: Vec<Job>,
    /// The `cursor` of the next page.
    #[schema(value_type = Option<i64>)]
    pub next: Option<JobId>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ContributionPage {
    pub contributions: Vec<Contribution>,
    /// The `cursor` of the next page.
    pub next: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogEntry {
    pub id: i64,
    /// Null for the launcher, and for a traced program's ranks together.
    pub rank: Option<u32>,
    pub stream: Stream,
    pub text: String,
}

impl From<store::LogEntry> for LogEntry {
    fn from(
        store::LogEntry {
            id,
            rank,
            stream,
            text,
        }: store::LogEntry,
    ) -> Self {
        Self {
            id,
            rank,
            stream,
            text,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LogPage {
    pub logs: Vec<LogEntry>,
    /// The `cursor` of the next page, where this one is full.
    pub next: Option<i64>,
}

/// A file that a run's program wrote, and that its job keeps.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct KeptFile {
    /// Its path within the folder that the program ran in.
    pub name: String,
    pub slice: u32,
    /// The input row, from 0, where the command ran for each row.
    pub row: Option<u64>,
    pub rank: u32,
    pub bytes: u64,
    /// CRC-32 of the bytes, taken by the worker.
    pub checksum: Checksum,
    /// The path on this service from which it is downloaded.
    pub url: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct OutputPage {
    pub outputs: Vec<KeptFile>,
    /// How many files the job keeps in all.
    pub total: u64,
    /// The `cursor` of the next page.
    pub next: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Upload {
    pub id: String,
    pub name: String,
    pub bytes: i64,
    /// SHA-256 of the content.
    pub hash: String,
}

impl From<store::File> for Upload {
    fn from(
        store::File {
            id,
            name,
            bytes,
            hash,
        }: store::File,
    ) -> Self {
        Self {
            id,
            name,
            bytes,
            hash,
        }
    }
}
