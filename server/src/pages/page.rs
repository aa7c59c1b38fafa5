//! What a page's handler gives back.

use crate::error::{Problem, Result};
use askama::Template;
use axum::response::Html;

pub(super) type Page = Result<Html<String>>;

pub(super) fn render(page: impl Template) -> Page {
    page.render().map(Html).map_err(Problem::internal)
}

pub(super) fn no_page() -> Problem {
    Problem::not_found("Nothing is at this address.")
}
