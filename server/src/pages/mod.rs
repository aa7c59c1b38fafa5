//! The dashboard: pages rendered on the server, which read the same store as the API.

mod actions;
mod address;
mod api_docs;
mod assets;
mod chart;
mod check;
mod check_form;
mod check_link;
mod curl;
mod diff;
mod figure;
mod findings;
mod fix;
mod form;
mod frame;
mod grid;
mod import;
mod job;
mod job_list;
mod layout_map;
mod new_job;
mod page;
mod panel;
mod rules;
mod sign_in;

use askama::Template;
use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};

use self::frame::Frame;
pub use self::job::saved_trace;
use self::page::{Page, no_page, render};
use crate::app::App;
use crate::error::Problem;
use crate::words;

pub fn router() -> Router<App> {
    // Uploads are streamed, and have the service's own limit.
    let submit = post(new_job::submit).layer(DefaultBodyLimit::disable());
    Router::new()
        .route("/", get(job_list::show))
        .route("/jobs/new", get(new_job::show).merge(submit))
        .route(
            "/jobs/import",
            post(import::submit).layer(DefaultBodyLimit::disable()),
        )
        .route("/jobs/replay", post(actions::replay))
        .route("/jobs/diff", get(diff::pick))
        .route("/jobs/{id}/diff/{other}", get(diff::show))
        .route("/jobs/{id}", get(job::overview))
        .route("/jobs/{id}/results", get(job::results))
        .route("/jobs/{id}/logs", get(job::log_page))
        .route("/jobs/{id}/log.txt", get(job::logs::whole))
        .route("/jobs/{id}/report.html", get(job::report))
        .route("/jobs/{id}/ranks/{rank}", get(job::rank))
        .route("/jobs/{id}/rounds/{round}", get(job::round::show))
        .route("/jobs/{id}/sites", get(job::call_sites))
        .route("/jobs/{id}/sites/{site}", get(job::site))
        .route("/jobs/{id}/cancel", post(actions::cancel))
        .route("/jobs/{id}/rerun", post(actions::rerun))
        .route("/jobs/{id}/capture", post(actions::capture))
        .route("/jobs/{id}/delete", post(actions::delete))
        .route("/check", get(check::show).post(check::posted))
        .route("/rules", get(rules::list))
        .route("/rules/{rule}", get(rules::show))
        .route("/docs", get(api_docs::show))
        .route("/sign-in", get(sign_in::by_link).post(sign_in::by_form))
        .route("/share", get(sign_in::share))
        .route("/sign-out", post(sign_in::out))
        .route("/static/{version}/{*name}", get(assets::serve))
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage {
    frame: Frame,
    problem: Problem,
}

/// Shows a problem as a page, except to callers of the API.
pub async fn draw_problems(State(app): State<App>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    if ["/api/", "/master/", "/metrics", "/healthz"]
        .iter()
        .any(|start| path.starts_with(start))
    {
        return next.run(request).await;
    }
    let (head, body) = request.into_parts();
    let frame = Frame::of(&head, &app);
    let target = head
        .uri
        .path_and_query()
        .filter(|_| head.method == Method::GET);
    let target = target.map_or("/".into(), ToString::to_string);
    let mut response = next.run(Request::from_parts(head, body)).await;
    let Some(problem) = response.extensions().get::<Problem>().cloned() else {
        return response;
    };
    let page = match response.status() {
        StatusCode::UNAUTHORIZED => sign_in::page(frame, target, ""),
        _ => render(ErrorPage { frame, problem }),
    };
    if let Ok(Html(page)) = page {
        let html = header::HeaderValue::from_static("text/html; charset=utf-8");
        response.headers_mut().insert(header::CONTENT_TYPE, html);
        response.headers_mut().remove(header::CONTENT_LENGTH);
        *response.body_mut() = Body::from(page);
    }
    response.into_response()
}
