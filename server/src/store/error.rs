//! Why the store could not do what it was asked.

use crate::model::JobId;
use crate::model::State;

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("There is no job {0}. It may have been deleted.")]
    NoSuchJob(JobId),
    #[error("This Idempotency-Key made job {0}, from another spec. Use a new key for a new job.")]
    KeyUsed(JobId),
    #[error("The queue is full with {0} jobs. Wait, cancel some, or raise --max-queued.")]
    QueueFull(i64),
    #[error("Job {id} has already {}.", state.as_str())]
    Ended { id: JobId, state: State },
    #[error("Job {0} is running. Cancel it first.")]
    Running(JobId),
    #[error("Job {0} is no longer running.")]
    NotRunning(JobId),
    #[error("Job {0} was deleted meanwhile.")]
    Deleted(JobId),
    #[error("The result of job {0} was deleted or replaced while it was read.")]
    ResultReplaced(JobId),
    #[error("The result passed the limit of {}. Write less, or raise --max-result.", crate::size::text(*.0))]
    ResultTooLarge(u64),
    #[error(
        "The job has more than {} files to keep. Give a narrower glob, or pack them into archives.",
        wire::limits::MAX_OUTPUTS
    )]
    TooManyOutputs,
    #[error("The file `{0}` lies outside the folder that its program ran in.")]
    OutputName(String),
    #[error(
        "job {id}'s file {name:?} no longer matches its checksum. Restore a backup, or run the job again."
    )]
    OutputDamaged { id: JobId, name: String },
    #[error("The batch before {0} has not come yet.")]
    BatchEarly(u64),
    #[error("A chunk of slice {0} came before its contribution.")]
    ChunkEarly(u32),
    #[error("Slice {slice} goes on at row {expected}, not {given}.")]
    ChunkOutOfOrder {
        slice: u32,
        expected: u64,
        given: u64,
    },
    #[error(
        "job {id}'s rows from {row} no longer match their checksum. Restore a backup, or run the job again."
    )]
    Damaged { id: JobId, row: u64 },
    #[error("The database's disk is full. Delete old jobs or free some space, then try again.")]
    DiskFull,
    #[error("The database is busy with a lock. Try again shortly.")]
    Locked,
    #[error("The database does not answer ({0}). Try again shortly.")]
    Unavailable(sqlx::Error),
    #[error("{0}")]
    Database(sqlx::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Protocol, Tls};
        let code = error.as_database_error().and_then(|error| error.code());
        let code = code.as_deref().unwrap_or_default();
        // By their SQLSTATE: connection faults, a server that is read-only as in a failover, an idle
        // transaction that was ended, deadlocks, too many clients and shutdowns.
        let is_transient = ["08", "25006", "25P03", "40", "53300", "57P"]
            .iter()
            .any(|class| code.starts_with(class));
        let is_cut_off = matches!(
            error,
            Io(_) | Tls(_) | Protocol(_) | PoolClosed | PoolTimedOut
        );
        match code {
            "53100" => Self::DiskFull,
            "55P03" => Self::Locked,
            _ if is_transient || is_cut_off => {
                tracing::warn!(%error, "the database does not answer");
                Self::Unavailable(error)
            }
            _ => {
                tracing::error!(%error, "a query failed");
                Self::Database(error)
            }
        }
    }
}
