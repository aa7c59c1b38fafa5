//! The files that a run kept: listed, and downloaded singly or as one archive.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use utoipa_axum::routes;

use super::Routes;
use super::records::Paging;
use super::types::{KeptFile, OutputPage};
use crate::app::App;
use crate::error::{Problem, Result};
use crate::model;
use crate::model::JobId;
use crate::results::outputs;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_outputs))
        .routes(routes!(outputs_tar))
        .routes(routes!(download_output))
}

/// The files that `keep` stored, in input order
#[utoipa::path(get, path = "/jobs/{id}/outputs", tag = "results", params(("id" = i64, Path), Paging),
    responses((status = 200, description = "A page of files", body = OutputPage)))]
async fn list_outputs(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(paging): Query<Paging>,
) -> Result<Json<OutputPage>> {
    let total = app.store.output_totals(id).await?.files.cast_unsigned();
    let page = app
        .store
        .outputs(id, None, paging.skip(), paging.limit())
        .await?;
    let outputs = page.into_iter().map(|output| KeptFile {
        name: output.key.name,
        slice: output.key.slice,
        row: output.key.row,
        rank: output.rank,
        bytes: output.bytes,
        checksum: output.checksum,
        url: format!(
            "{}/api/v1/jobs/{id}/outputs/{}",
            app.config.prefix(),
            output.id
        ),
    });
    Ok(Json(OutputPage {
        outputs: outputs.collect(),
        total,
        next: paging.next(total),
    }))
}

/// One kept file
#[utoipa::path(get, path = "/jobs/{id}/outputs/{output}", tag = "results",
    params(("id" = i64, Path), ("output" = i64, Path, description = "As in the file's `url`")),
    responses((status = 200, description = "The file", content_type = "application/octet-stream")))]
async fn download_output(
    State(app): State<App>,
    Path((id, output)): Path<(JobId, i64)>,
) -> Result<Response> {
    let output = app.store.output(id, output).await?;
    let output = output.ok_or_else(|| {
        Problem::not_found(format!(
            "Job {id} has no such file. Take a url from its list of outputs."
        ))
    })?;
    let name = output.key.name.rsplit('/').next().unwrap_or_default();
    let name = utf8_percent_encode(name, NON_ALPHANUMERIC);
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".into()),
        (CONTENT_LENGTH, output.bytes.to_string()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{name}"),
        ),
    ];
    Ok((
        headers,
        Body::from_stream(outputs::file(&app.store, id, output)),
    )
        .into_response())
}

/// All the kept files, as a tar archive
///
/// If two have one name, those of each row or slice are in a folder of their own.
#[utoipa::path(get, path = "/jobs/{id}/outputs.tar", tag = "results", params(("id" = i64, Path)),
    responses((status = 200, description = "The archive", content_type = "application/x-tar")))]
async fn outputs_tar(State(app): State<App>, Path(id): Path<JobId>) -> Result<Response> {
    let job = app.store.job(id).await?;
    let partial = if job.state == model::State::Succeeded {
        ""
    } else {
        "-partial"
    };
    let headers = [
        (CONTENT_TYPE, "application/x-tar".into()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"job-{id}-outputs{partial}.tar\""),
        ),
    ];
    Ok((
        headers,
        Body::from_stream(outputs::archive(&app.store, &job).await?),
    )
        .into_response())
}
