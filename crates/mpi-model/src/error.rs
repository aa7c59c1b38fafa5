//! Why a description cannot be judged at all.

use std::fmt;

/// A malformed or oversized description. A well-formed but wrong layout gets findings instead.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct LayoutError {
    /// The path of the field, such as `datatype.vector.count`; empty for the whole document.
    pub field: String,
    /// What is wrong, and the remedy.
    pub message: String,
    /// Past a stated limit (HTTP 413) rather than invalid (422).
    pub too_large: bool,
}

impl LayoutError {
    pub fn invalid(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
            too_large: false,
        }
    }

    pub fn too_large(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            too_large: true,
            ..Self::invalid(field, message)
        }
    }

    /// The same error, seen from the object that holds it under `parent`.
    pub fn within(mut self, parent: &str) -> Self {
        self.field = match self.field.as_str() {
            "" => parent.to_owned(),
            field => format!("{parent}.{field}"),
        };
        self
    }
}

impl std::error::Error for LayoutError {}

impl fmt::Display for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field.as_str() {
            "" => f.write_str(&self.message),
            field => write!(f, "{field}: {}", self.message),
        }
    }
}

/// Users' text as a message quotes it: short, and without control characters.
pub fn quoted(text: &str) -> String {
    let mut shown: String = text
        .chars()
        .take(40)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    if text.chars().nth(40).is_some() {
        shown.push('…');
    }
    format!("`{shown}`")
}
