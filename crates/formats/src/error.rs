//! Why a file cannot be unpacked or converted.

use std::{fmt::Display, io};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("The file unpacks to more than the limit.")]
    TooLarge,
    #[error(
        "The file starts as {kind}, but is cut off or damaged ({cause}). Copy or save it again."
    )]
    Damaged { kind: &'static str, cause: String },
    /// The file is sound, but holds something that is not a table. Whole sentences.
    #[error("{0}")]
    Unsupported(String),
    /// Which sheet to read is not settled. Whole sentences.
    #[error("{0}")]
    Sheet(String),
    /// A fault of the service's own disk, not of the file.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl ReadError {
    pub(crate) fn damaged(kind: &'static str, cause: impl Display) -> Self {
        let cause = table::excerpt(cause.to_string().as_bytes());
        Self::Damaged { kind, cause }
    }
}
