//! The web pages.

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;

use crate::app::App;

pub fn router() -> Router<App> {
    Router::new()
}

/// Redraws a refusal as a page, where a page was asked for.
pub async fn draw_problems(State(_app): State<App>, request: Request, next: Next) -> Response {
    next.run(request).await
}
