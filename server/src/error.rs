//! The one error type behind every problem+json answer and error page.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::input::InputError;
use crate::store::StoreError;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// What went wrong, and the remedy (RFC 9457). A copy rides in the response's extensions, so that
/// a page can be drawn from it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    pub status: u16,
    pub title: &'static str,
    pub detail: String,
    /// The field of the request that is at fault, such as `split.halo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or("Error"),
            detail: detail.into(),
            field: None,
        }
    }

    pub fn invalid(field: impl Into<String>, remedy: impl AsRef<str>) -> Self {
        let field = field.into();
        let detail = format!("{field}: {}", remedy.as_ref());
        Self {
            field: Some(field),
            ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
        }
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn conflict(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn too_large(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, "internal error");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            format!("The service failed: {cause}"),
        )
    }

    /// Whether the same request may succeed in a moment.
    pub fn is_passing(&self) -> bool {
        self.status == StatusCode::SERVICE_UNAVAILABLE
            || self.status == StatusCode::TOO_MANY_REQUESTS
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, axum::Json(&self)).into_response();
        let mut set = |name, value| {
            response
                .headers_mut()
                .insert(name, HeaderValue::from_static(value))
        };
        set(header::CONTENT_TYPE, "application/problem+json");
        match status {
            StatusCode::UNAUTHORIZED => set(header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                set(header::RETRY_AFTER, "2")
            }
            _ => None,
        };
        response.extensions_mut().insert(self);
        response
    }
}

impl From<wire::SpecError> for Problem {
    fn from(error: wire::SpecError) -> Self {
        Self::invalid(error.field, error.message)
    }
}

impl From<mpi_model::LayoutError> for Problem {
    fn from(error: mpi_model::LayoutError) -> Self {
        let field = if error.field.is_empty() {
            "body"
        } else {
            &error.field
        };
        let invalid = Self::invalid(field, &error.message);
        match error.too_large {
            true => Self {
                field: invalid.field,
                ..Self::too_large(invalid.detail)
            },
            false => invalid,
        }
    }
}

impl From<InputError> for Problem {
    fn from(error: InputError) -> Self {
        match error {
            InputError::Spec(error) => error.into(),
            InputError::Io(error) => error.into(),
        }
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded => Self::new(
                StatusCode::INSUFFICIENT_STORAGE,
                "The data folder's disk is full. Delete old jobs or free some space, then try again.",
            ),
            _ => Self::internal(error),
        }
    }
}

impl From<tokio::task::JoinError> for Problem {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        use StoreError::*;
        let status = match error {
            NoSuchJob(_) => StatusCode::NOT_FOUND,
            KeyUsed(_)
            | Ended { .. }
            | Running(_)
            | NotRunning(_)
            | Deleted(_)
            | ResultReplaced(_) => StatusCode::CONFLICT,
            QueueFull(_) | BatchEarly(_) | Locked => StatusCode::TOO_MANY_REQUESTS,
            ResultTooLarge(_) | TooManyOutputs => StatusCode::PAYLOAD_TOO_LARGE,
            OutputName(_) | ChunkEarly(_) | ChunkOutOfOrder { .. } => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            DiskFull => StatusCode::INSUFFICIENT_STORAGE,
            Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Damaged { .. } | OutputDamaged { .. } | Database(_) => return Self::internal(error),
        };
        Self::new(status, error.to_string())
    }
}
