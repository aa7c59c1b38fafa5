//! Two jobs side by side.

use axum::Json;
use axum::extract::{Path, Query, State};
use utoipa_axum::routes;

use super::Routes;
use crate::app::App;
use crate::diff::{self, Diff, Tolerance};
use crate::error::Result;
use crate::model::JobId;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(diff_jobs))
}

/// What differs between two jobs that have ended
#[utoipa::path(get, path = "/jobs/{id}/diff/{other}", tag = "results",
    params(("id" = i64, Path), ("other" = i64, Path), Tolerance),
    responses((status = 200, description = "The differences. Each pair has the first job's value first", body = Diff)))]
async fn diff_jobs(
    State(app): State<App>,
    Path((id, other)): Path<(JobId, JobId)>,
    Query(tolerance): Query<Tolerance>,
) -> Result<Json<Diff>> {
    let jobs = [app.store.job(id).await?, app.store.job(other).await?];
    Ok(Json(
        diff::compare(&app.store, jobs.each_ref(), tolerance).await?,
    ))
}
