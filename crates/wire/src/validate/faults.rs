//! What is wrong with a spec: each fault names its field and the remedy.

use mpi_model::LayoutError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct SpecError {
    /// The field's path, such as `split.halo`; `body` for the whole document.
    pub field: String,
    pub message: String,
}

impl SpecError {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
        }
    }
}

impl From<LayoutError> for SpecError {
    fn from(error: LayoutError) -> Self {
        Self::new(error.field, error.message)
    }
}

pub(super) fn refuse(wrong: bool, field: &str, message: &str) -> Result<(), SpecError> {
    if wrong {
        Err(SpecError::new(field, message))
    } else {
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Faults(pub Vec<SpecError>);

impl Faults {
    pub(super) fn add(&mut self, wrong: bool, field: &str, message: &str) {
        self.0.extend(refuse(wrong, field, message).err());
    }

    /// The value, unless it is a fault.
    pub(super) fn take<T>(&mut self, result: Result<T, SpecError>) -> Option<T> {
        result.map_err(|fault| self.0.push(fault)).ok()
    }
}
