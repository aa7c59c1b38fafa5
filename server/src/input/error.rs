//! Why an input cannot be used.

use std::io;

use table::{clean::CleanError, npy::NpyError};
use wire::SpecError;

#[derive(Debug)]
pub enum InputError {
    /// The file does not fit the spec.
    Spec(SpecError),
    Io(io::Error),
}

impl From<io::Error> for InputError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub(super) fn refuse(field: &str, message: impl ToString) -> InputError {
    InputError::Spec(SpecError::new(field, message.to_string()))
}

impl From<CleanError> for InputError {
    fn from(error: CleanError) -> Self {
        match error {
            CleanError::Io(error) => Self::Io(error),
            CleanError::Override(bad) => refuse(&format!("input.dialect.{}", bad.field), bad),
            _ => refuse("input.file", error),
        }
    }
}

impl From<NpyError> for InputError {
    fn from(error: NpyError) -> Self {
        match error {
            NpyError::Io(error) => Self::Io(error),
            _ => refuse("input.file", error),
        }
    }
}
