//! The buttons that start, cancel and delete jobs. Sent twice, each does what it does when sent once.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Redirect;
use sha2::{Digest, Sha256};
use wire::spec::{JobSpec, Kind};

use super::address::Address;
use super::check;
use super::frame::Frame;
use crate::app::App;
use crate::error::{Problem, Result};
use crate::jobs;
use crate::model::JobId;

fn to_job(frame: &Frame, id: JobId) -> Redirect {
    Redirect::to(&frame.url(&format!("/jobs/{id}")))
}

/// The idempotency key for a form's `key`. A form that is changed and sent again asks for another job.
fn key_for(key: &str, spec: &JobSpec) -> Option<String> {
    let both = serde_json::json!([key, spec]).to_string();
    (!key.is_empty()).then(|| hex::encode(Sha256::digest(both)))
}

/// Submits what a form describes, once for each `key`, and leads to the job.
pub async fn submit(app: &App, frame: &Frame, spec: JobSpec, key: &str) -> Result<Redirect> {
    let key = key_for(key, &spec);
    let job = jobs::submit(app, spec, key.as_deref()).await?;
    Ok(to_job(frame, job.id))
}

/// Replays the layout in the form of `/check`.
pub async fn replay(State(app): State<App>, frame: Frame, body: Body) -> Result<Redirect> {
    let sent = check::read_form(body).await?;
    let key = sent.text("key").to_owned();
    let layout = tokio::task::spawn_blocking(move || check::layout_of(&sent)).await??;
    let spec = JobSpec {
        kind: Kind::Replay,
        layout: Some(layout),
        ..JobSpec::default()
    };
    submit(&app, &frame, spec, &key).await
}

pub async fn rerun(
    State(app): State<App>,
    Path(id): Path<JobId>,
    frame: Frame,
    body: String,
) -> Result<Redirect> {
    let only_failed = frame.address.get("failed").unwrap_or(false);
    let form = Address::of_form(&body);
    let ranks = form.get("ranks");
    if ranks.is_none() && !form.text("ranks").is_empty() {
        return Err(Problem::invalid("ranks", "Give a whole number, from 1."));
    }
    let changes = JobSpec {
        ranks,
        ..JobSpec::default()
    };
    let key = key_for(form.text("key"), &changes);
    let job = jobs::rerun(&app, id, only_failed, ranks, key.as_deref()).await?;
    Ok(to_job(&frame, job.id))
}

/// Runs a trace again, and captures the site that the form names.
pub async fn capture(
    State(app): State<App>,
    Path(id): Path<JobId>,
    frame: Frame,
    body: String,
) -> Result<Redirect> {
    let (form, earlier) = (Address::of_form(&body), app.store.job(id).await?);
    let spec = JobSpec {
        capture: Some(form.text("site").into()),
        ..app.store.secret_spec(&earlier).await?
    };
    submit(&app, &frame, spec, form.text("key")).await
}

pub async fn cancel(
    State(app): State<App>,
    Path(id): Path<JobId>,
    frame: Frame,
) -> Result<Redirect> {
    match jobs::cancel(&app, id).await {
        // A conflict means that the job has ended by itself, which its page will now say.
        Err(problem) if problem.status != StatusCode::CONFLICT => Err(problem),
        _ => Ok(to_job(&frame, id)),
    }
}

pub async fn delete(
    State(app): State<App>,
    Path(id): Path<JobId>,
    frame: Frame,
) -> Result<Redirect> {
    match jobs::delete(&app, id).await {
        Err(problem) if problem.status != StatusCode::NOT_FOUND => Err(problem),
        _ => Ok(Redirect::to(&frame.url("/"))),
    }
}
