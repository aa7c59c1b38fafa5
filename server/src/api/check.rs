//! Judges a layout, and gives what a replay of one observed.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use replay::Replay;
use rules::{Layout, Report};
use tokio::sync::Semaphore;
use utoipa_axum::routes;

use super::{Routes, read_body};
use crate::app::App;
use crate::error::{Problem, Result};
use crate::model::JobId;

/// A layout at the limits takes hundreds of MiB to check, so such checks take turns.
static LARGE_CHECKS: Semaphore = Semaphore::const_new(2);
const LARGE_BYTES: usize = 1 << 20;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(check)).routes(routes!(replay))
}

/// Judge a layout, without running it
#[utoipa::path(post, path = "/check", tag = "layouts",
    request_body(content = Layout, example = json!({
        "collective": "gatherv", "datatype": "MPI_INT", "counts": [1, 2, 4, 6], "displs": [0, 1, 3, 7], "buffer_len": 10})),
    responses((status = 200, description = "The findings, the checks made and a corrected layout", body = Report)))]
async fn check(body: Body) -> Result<Json<Report>> {
    let json = read_body(body, rules::limits::MAX_JSON_BYTES).await?;
    let turn = match json.len() > LARGE_BYTES {
        true => Some(LARGE_CHECKS.acquire().await.map_err(Problem::internal)?),
        false => None,
    };
    let judge = move || {
        let _turn = turn;
        rules::check(&Layout::parse(&json)?)
    };
    Ok(Json(tokio::task::spawn_blocking(judge).await??))
}

/// What a replay observed, beside what was predicted
#[utoipa::path(get, path = "/jobs/{id}/replay", tag = "layouts", params(("id" = i64, Path)),
    responses((status = 200, description = "Deliveries, guard hits and pieces", body = Replay)))]
async fn replay(State(app): State<App>, Path(id): Path<JobId>) -> Result<Json<Replay>> {
    app.store.job(id).await?;
    let missing = || {
        Problem::not_found(format!(
            "Job {id} has no outcome of a replay. It is another kind of job, or has not got that far."
        ))
    };
    app.store
        .detail(id, Replay::DETAIL, 0)
        .await?
        .map(Json)
        .ok_or_else(missing)
}
