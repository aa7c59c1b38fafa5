//! A job's result and its tables, to download or to page through.

use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State},
    http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE},
    response::Response,
};
use futures_util::TryStreamExt;
use serde::Deserialize;
use table::{summary::Overview, write::Options};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};
use wire::spec::Kind;

use crate::model::JobId;
use crate::{
    app::App,
    error::{Problem, Result},
    model,
    results::{self, Export, Page},
    store::Job,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(results_exact))
        .routes(routes!(results_csv))
        .routes(routes!(results_jsonl))
        .routes(routes!(results_npy))
        .routes(routes!(results_parquet))
        .routes(routes!(results_rows))
        .routes(routes!(results_summary))
        .routes(routes!(contributions_csv))
        .routes(routes!(findings_csv))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Partial {
    /// Give what there is of a job that has not succeeded.
    #[serde(default)]
    partial: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Writing {
    /// Put `rank` and `index` columns first.
    #[serde(default)]
    provenance: bool,
    /// In CSV, leave text that a spreadsheet would run as a formula. In JSON Lines and Parquet, give text cells as strings.
    #[serde(default)]
    exact: bool,
}

impl From<Writing> for Options {
    fn from(Writing { provenance, exact }: Writing) -> Self {
        Self { provenance, exact }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Exact {
    /// Leave text that a spreadsheet would run as a formula.
    #[serde(default)]
    exact: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Window {
    /// The first row, from 0.
    #[serde(default)]
    from: u64,
    /// 100 unless given, and at most 1000.
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Columns {
    /// A column, from 0. The answer has the group of 32 that it is in.
    #[serde(default)]
    column: usize,
}

/// The job, if its result is whole or a part will do.
async fn with_result(app: &App, id: JobId, Partial { partial }: Partial) -> Result<Job> {
    let job = app.store.job(id).await?;
    if job.spec.store == Some(false) {
        return Err(Problem::conflict(format!(
            "Job {id} checked its result but did not keep it. Replay it with store: true."
        )));
    }
    let may_capture = job.spec.capture.is_some() && !job.state.has_ended();
    if job.kind == Kind::Trace && job.rounds == 0 && !may_capture {
        return Err(Problem::conflict(format!(
            "Job {id} is a trace that captured no gather, so it has no result. See its report and logs."
        )));
    }
    let (what, remedy) = match job.state {
        _ if partial => return Ok(job),
        model::State::Succeeded => return Ok(job),
        model::State::Failed => ("failed", "Rerun it"),
        model::State::Cancelled => ("was cancelled", "Rerun it"),
        model::State::Queued | model::State::Running => ("has not ended", "Wait for it"),
    };
    let detail = format!(
        "Job {id} {what}, so its result is not whole. {remedy}, or add ?partial=true for the rows there are."
    );
    Err(Problem {
        field: Some("partial".into()),
        ..Problem::conflict(detail)
    })
}

fn download(job: &Job, what: &str, export: Export) -> Result<Response> {
    let id = job.id;
    let partial = if what == "results" && job.state != model::State::Succeeded {
        "-partial"
    } else {
        ""
    };
    let mut response = Response::builder()
        .header(CONTENT_TYPE, export.content_type)
        .header(
            CONTENT_DISPOSITION,
            format!(
                "attachment; filename=\"job-{id}-{what}{partial}.{}\"",
                export.extension
            ),
        );
    if let Some(length) = export.length {
        response = response.header(CONTENT_LENGTH, length);
    }
    let body = export
        .body
        .inspect_err(move |problem| tracing::warn!(job = id.0, %problem, "a download was cut off"));
    response
        .body(Body::from_stream(body))
        .map_err(Problem::internal)
}

/// The exact result
///
/// The programs' stdout bytes in input order, less repeated headers and halo rows.
#[utoipa::path(get, path = "/jobs/{id}/results", tag = "results", params(("id" = i64, Path), Partial), responses(
    (status = 200, description = "The result", content(("text/csv"), ("text/plain"), ("application/octet-stream"))),
))]
async fn results_exact(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(partial): Query<Partial>,
) -> Result<Response> {
    let job = with_result(&app, id, partial).await?;
    download(&job, "results", results::exact(&app.store, &job).await?)
}

/// The result as CSV
#[utoipa::path(get, path = "/jobs/{id}/results.csv", tag = "results", params(("id" = i64, Path), Partial, Writing), responses(
    (status = 200, description = "A header, then a record for each row", content_type = "text/csv"),
))]
async fn results_csv(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(partial): Query<Partial>,
    Query(writing): Query<Writing>,
) -> Result<Response> {
    let job = with_result(&app, id, partial).await?;
    let csv = results::csv(&app.store, &job, writing.into()).await?;
    download(&job, "results", csv)
}

/// The result as JSON Lines
#[utoipa::path(get, path = "/jobs/{id}/results.jsonl", tag = "results", params(("id" = i64, Path), Partial, Writing), responses(
    (status = 200, description = "An object for each row", content_type = "application/jsonl"),
))]
async fn results_jsonl(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(partial): Query<Partial>,
    Query(writing): Query<Writing>,
) -> Result<Response> {
    let job = with_result(&app, id, partial).await?;
    let jsonl = results::jsonl(&app.store, &job, writing.into()).await?;
    download(&job, "results", jsonl)
}

/// The result as a NumPy array
#[utoipa::path(get, path = "/jobs/{id}/results.npy", tag = "results", params(("id" = i64, Path), Partial), responses(
    (status = 200, description = "A .npy file", content_type = "application/octet-stream"),
))]
async fn results_npy(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(partial): Query<Partial>,
) -> Result<Response> {
    let job = with_result(&app, id, partial).await?;
    download(&job, "results", results::npy(&app.store, &job).await?)
}

/// The result as Parquet
#[utoipa::path(get, path = "/jobs/{id}/results.parquet", tag = "results", params(("id" = i64, Path), Partial, Writing), responses(
    (status = 200, description = "A Parquet file, with one type for each column", content_type = "application/vnd.apache.parquet"),
))]
async fn results_parquet(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(partial): Query<Partial>,
    Query(writing): Query<Writing>,
) -> Result<Response> {
    let job = with_result(&app, id, partial).await?;
    let parquet = results::parquet(&app.store, &job, writing.into()).await?;
    download(&job, "results", parquet)
}

/// Some rows of the result, with the rank behind each
#[utoipa::path(get, path = "/jobs/{id}/results/rows", tag = "results", params(("id" = i64, Path), Partial, Window), responses(
    (status = 200, description = "The rows, as text for showing", body = Page),
))]
async fn results_rows(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(partial): Query<Partial>,
    Query(Window { from, limit }): Query<Window>,
) -> Result<Json<Page>> {
    let job = with_result(&app, id, partial).await?;
    Ok(Json(
        results::page(&app.store, &job, from, limit.unwrap_or(100) as usize).await?,
    ))
}

/// Figures, a plot and a histogram for each column of the result
#[utoipa::path(get, path = "/jobs/{id}/results/summary", tag = "results", params(("id" = i64, Path), Partial, Columns), responses(
    (status = 200, description = "Up to 32 columns, over every row", body = Overview),
))]
async fn results_summary(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(partial): Query<Partial>,
    Query(Columns { column }): Query<Columns>,
) -> Result<Json<Overview>> {
    let job = with_result(&app, id, partial).await?;
    app.running.hurry_digests(id);
    Ok(Json(results::summary(&app.store, &job, column).await?))
}

/// The contributions as CSV
#[utoipa::path(get, path = "/jobs/{id}/contributions.csv", tag = "results", params(("id" = i64, Path), Exact), responses(
    (status = 200, description = "A record for each contribution, in result order", content_type = "text/csv"),
))]
async fn contributions_csv(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(Exact { exact }): Query<Exact>,
) -> Result<Response> {
    let job = app.store.job(id).await?;
    download(
        &job,
        "contributions",
        results::contributions_csv(&app.store, &job, exact),
    )
}

/// The findings as CSV
#[utoipa::path(get, path = "/jobs/{id}/findings.csv", tag = "results", params(("id" = i64, Path), Exact), responses(
    (status = 200, description = "A record for each finding", content_type = "text/csv"),
))]
async fn findings_csv(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(Exact { exact }): Query<Exact>,
) -> Result<Response> {
    let job = app.store.job(id).await?;
    download(
        &job,
        "findings",
        results::findings_csv(&app.store, &job, exact).await?,
    )
}
