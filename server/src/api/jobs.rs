//! Submitting, listing, cancelling, rerunning and deleting jobs.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use rules::Verdict;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use wire::spec::{JobSpec, Kind};

use super::types::{Job, JobPage};
use super::{Routes, read_body};
use crate::app::App;
use crate::error::{Problem, Result};
use crate::model::JobId;
use crate::{jobs, model, store};

const MAX_SPEC_BYTES: usize = 8 << 20;
const MAX_WAIT_S: f64 = 3600.0;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(submit_job, list_jobs))
        .routes(routes!(show_job, delete_job))
        .routes(routes!(cancel_job))
        .routes(routes!(rerun_job))
}

pub(super) fn created(app: &App, job: store::Job) -> Response {
    let location = format!("{}/api/v1/jobs/{}", app.config.prefix(), job.id);
    (
        StatusCode::CREATED,
        [(header::LOCATION, location)],
        Json(Job::from(job)),
    )
        .into_response()
}

pub(super) fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>> {
    let key = headers.get("idempotency-key").map(|key| {
        let key = key
            .to_str()
            .ok()
            .filter(|key| (1..=255).contains(&key.len()));
        key.ok_or_else(|| {
            Problem::invalid("Idempotency-Key", "Give from 1 to 255 ASCII characters.")
        })
    });
    key.transpose()
}

/// Submit a job
#[utoipa::path(post, path = "/jobs", tag = "jobs",
    request_body(content = JobSpec, example = json!({"kind": "run", "ranks": 2, "command": ["hostname"]})),
    params(("Idempotency-Key" = Option<String>, Header, description = "The same key and spec give the same job")),
    responses((status = 201, description = "The job", body = Job)))]
async fn submit_job(State(app): State<App>, headers: HeaderMap, body: Body) -> Result<Response> {
    let spec = JobSpec::read(&read_body(body, MAX_SPEC_BYTES).await?)?;
    Ok(created(
        &app,
        jobs::submit(&app, spec, idempotency_key(&headers)?).await?,
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct JobFilter {
    /// Text in the job's name, or its id.
    q: Option<String>,
    state: Option<model::State>,
    verdict: Option<Verdict>,
    kind: Option<Kind>,
    /// The `next` of the page before.
    #[param(value_type = Option<i64>)]
    cursor: Option<JobId>,
    /// 50 unless given, and at most 500.
    limit: Option<u32>,
}

/// List jobs, newest first
#[utoipa::path(get, path = "/jobs", tag = "jobs", params(JobFilter),
    responses((status = 200, description = "A page of jobs", body = JobPage)))]
async fn list_jobs(
    State(app): State<App>,
    Query(filter): Query<JobFilter>,
) -> Result<Json<JobPage>> {
    let wanted = store::JobFilter {
        words: filter.q.as_deref().unwrap_or_default(),
        state: filter.state,
        verdict: filter.verdict,
        kind: filter.kind,
        before: filter.cursor,
    };
    let limit = filter.limit.unwrap_or(50).clamp(1, 500);
    let (jobs, next) = app.store.jobs(&wanted, limit).await?;
    let jobs = jobs.into_iter().map(Job::from).collect();
    Ok(Json(JobPage { jobs, next }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// Seconds to wait for the job to end, up to an hour.
    wait: Option<f64>,
}

/// Show a job
#[utoipa::path(get, path = "/jobs/{id}", tag = "jobs", params(("id" = i64, Path), Wait),
    responses((status = 200, description = "The job", body = Job)))]
async fn show_job(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(query): Query<Wait>,
) -> Result<Json<Job>> {
    let seconds = query.wait.unwrap_or(0.0).clamp(f64::MIN, MAX_WAIT_S);
    let timeout = Duration::try_from_secs_f64(seconds)
        .map_err(|_| Problem::invalid("wait", "Give a number of seconds, from 0."))?;
    Ok(Json(jobs::wait(&app, id, timeout).await?.into()))
}

/// Delete a job and all that it stored
#[utoipa::path(delete, path = "/jobs/{id}", tag = "jobs", params(("id" = i64, Path)),
    responses((status = 204, description = "Deleted")))]
async fn delete_job(State(app): State<App>, Path(id): Path<JobId>) -> Result<StatusCode> {
    jobs::delete(&app, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Cancel a job
///
/// Answers once its processes are gone.
#[utoipa::path(post, path = "/jobs/{id}/cancel", tag = "jobs", params(("id" = i64, Path)),
    responses((status = 200, description = "The job", body = Job)))]
async fn cancel_job(State(app): State<App>, Path(id): Path<JobId>) -> Result<Json<Job>> {
    Ok(Json(jobs::cancel(&app, id).await?.into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Only {
    Failed,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Rerun {
    /// `failed` keeps the slices that succeeded, and runs the rest.
    #[param(inline)]
    only: Option<Only>,
    /// Another number of ranks.
    ranks: Option<u32>,
}

/// Run a job again, as a new job
#[utoipa::path(post, path = "/jobs/{id}/rerun", tag = "jobs", params(("id" = i64, Path), Rerun,
        ("Idempotency-Key" = Option<String>, Header, description = "The same key and rerun give the same job")),
    responses((status = 201, description = "The new job", body = Job)))]
async fn rerun_job(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(query): Query<Rerun>,
    headers: HeaderMap,
) -> Result<Response> {
    Ok(created(
        &app,
        jobs::rerun(
            &app,
            id,
            query.only.is_some(),
            query.ranks,
            idempotency_key(&headers)?,
        )
        .await?,
    ))
}
