//! What the handlers of all routes share.

use crate::app::App;
use crate::error::{Problem, Result};
use axum::body::{Body, Bytes};
use utoipa_axum::router::OpenApiRouter;

pub type Routes = OpenApiRouter<App>;

/// Reads a whole body, whatever its content type: `curl -d` calls JSON a form.
pub async fn read_body(body: Body, limit: usize) -> Result<Bytes> {
    use axum::body::HttpBody;
    let refusal = || {
        Problem::too_large(format!(
            "This body may be {}.",
            crate::size::text(limit as u64)
        ))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(refusal());
    }
    let mut whole = Vec::with_capacity(body.size_hint().lower() as usize);
    let mut parts = body.into_data_stream();
    while let Some(part) = futures_util::StreamExt::next(&mut parts).await {
        let part = part.map_err(|error| {
            Problem::new(
                axum::http::StatusCode::BAD_REQUEST,
                format!("The body broke off ({error})."),
            )
        })?;
        if whole.len() + part.len() > limit {
            return Err(refusal());
        }
        whole.extend_from_slice(&part);
    }
    Ok(whole.into())
}
