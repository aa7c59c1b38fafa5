//! Sends a request again when its answer is lost.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::Error;

/// The pauses between attempts.
const PAUSES_MS: [u64; 5] = [250, 500, 1000, 2000, 4000];

/// How one attempt failed.
pub enum Failure {
    /// The service may have done what was asked.
    Lost(Error),
    /// No connection was made.
    Unreached(Error),
    /// The service has no such thing.
    Missing(Error),
    /// Another attempt would end in the same way.
    Final(Error),
}

impl Failure {
    pub fn into_error(self) -> Error {
        match self {
            Self::Lost(error)
            | Self::Unreached(error)
            | Self::Missing(error)
            | Self::Final(error) => error,
        }
    }
}

/// Whether a connection was made, and then ended too soon.
pub fn broke_off(error: &ureq::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    matches!(error, ureq::Error::Io(error) if matches!(
        error.kind(),
        BrokenPipe | ConnectionAborted | ConnectionReset | TimedOut | UnexpectedEof
    ))
}

/// `attempt` is told whether an earlier one was lost. A service that is not there at the first
/// attempt is reported at once; one that goes away later may be restarting.
pub fn with_retries<T>(mut attempt: impl FnMut(bool) -> Result<T, Failure>) -> anyhow::Result<T> {
    let mut answer = attempt(false);
    if matches!(answer, Err(Failure::Lost(_))) {
        for pause in PAUSES_MS {
            std::thread::sleep(Duration::from_millis(pause));
            answer = attempt(true);
            if !matches!(answer, Err(Failure::Lost(_) | Failure::Unreached(_))) {
                break;
            }
        }
    }
    answer.map_err(Failure::into_error)
}
