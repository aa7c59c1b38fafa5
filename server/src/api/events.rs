//! Server-sent events. They are read from the store, so a client can resume at any id.

use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use utoipa_axum::routes;

use super::Routes;
use super::types::Job;
use crate::app::App;
use crate::error::{Problem, Result};
use crate::model::JobId;
use crate::store::ContributionQuery;

/// A busy job changes far more often than anyone can read.
const PACE: Duration = Duration::from_millis(100);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(job_events))
        .routes(routes!(list_events))
}

fn event(name: &str, data: &impl Serialize) -> Event {
    Event::default()
        .event(name)
        .json_data(data)
        .expect("events have string keys")
}

fn respond(app: &App, events: impl Stream<Item = Result<Event>> + Send + 'static) -> Response {
    let events = events.take_until(app.stopping.clone().cancelled_owned());
    // The header tells nginx not to hold the events back.
    (
        [("x-accel-buffering", "no")],
        Sse::new(events).keep_alive(KeepAlive::default()),
    )
        .into_response()
}

/// Follow a job
///
/// A `contribution` event for each that changed, then a `job` event whose id is the job's version.
/// The stream ends with the job.
#[utoipa::path(get, path = "/jobs/{id}/events", tag = "jobs",
    params(("id" = i64, Path), ("Last-Event-ID" = Option<i64>, Header, description = "Resume after this version")),
    responses((status = 200, description = "Events", body = String, content_type = "text/event-stream")))]
async fn job_events(
    State(app): State<App>,
    Path(id): Path<JobId>,
    headers: HeaderMap,
) -> Result<Response> {
    let watch = app.changes.watch(Some(id));
    app.store.job(id).await?;
    let seen: i64 = headers
        .get("last-event-id")
        .and_then(|id| id.to_str().ok()?.parse().ok())
        .unwrap_or(0);
    let batches = stream::try_unfold(Some((app.clone(), watch, seen)), move |state| async move {
        let Some((app, mut watch, seen)) = state else {
            return Ok(None);
        };
        let job = loop {
            let job = app.store.job(id).await?;
            if job.version > seen || job.state.has_ended() {
                break job;
            }
            watch.changed().await;
            tokio::time::sleep(PACE).await;
        };
        let mut events = Vec::new();
        let mut query = ContributionQuery {
            since: Some(seen),
            cursor: Some(0),
            ..Default::default()
        };
        while query.cursor.is_some() {
            let (page, next) = app.store.contributions(id, &query).await?;
            events.extend(
                page.iter()
                    .map(|contribution| event("contribution", contribution)),
            );
            query.cursor = next;
        }
        let job = Job::from(job);
        events.push(event("job", &job).id(job.version.to_string()));
        let next = (!job.state.has_ended()).then_some((app, watch, job.version));
        Ok::<_, Problem>(Some((stream::iter(events).map(Ok), next)))
    });
    Ok(respond(
        &app,
        futures_util::TryStreamExt::try_flatten(batches),
    ))
}

/// Follow all jobs
///
/// A `change` event at once, and whenever any job changes.
#[utoipa::path(get, path = "/events", tag = "jobs",
    responses((status = 200, description = "Events", body = String, content_type = "text/event-stream")))]
async fn list_events(State(app): State<App>) -> Response {
    let later = stream::unfold(app.changes.watch(None), async |mut watch| {
        tokio::time::sleep(PACE).await;
        while !watch.changed().await {}
        Some(((), watch))
    });
    respond(
        &app,
        stream::iter([()])
            .chain(later)
            .map(|()| Ok(Event::default().event("change").data("{}"))),
    )
}
