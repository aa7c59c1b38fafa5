//! What a job recorded beside its result: contributions, rounds, its report and its logs.

use axum::Json;
use axum::extract::{Path, Query, State};
use rules::Report;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use wire::frame::{Contribution, Round};

use super::Routes;
use crate::app::App;
use crate::error::Result;
use crate::store::{ContributionQuery, LogEntry, LogQuery};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(contributions))
        .routes(routes!(rounds))
        .routes(routes!(report))
        .routes(routes!(logs))
}

#[derive(Serialize, ToSchema)]
struct ContributionPage {
    contributions: Vec<Contribution>,
    /// The `cursor` of the next page.
    next: Option<u32>,
}

/// Each rank's contributions, in result order
#[utoipa::path(get, path = "/jobs/{id}/contributions", tag = "jobs", params(("id" = i64, Path), ContributionQuery),
    responses((status = 200, description = "A page of contributions", body = ContributionPage)))]
async fn contributions(
    State(app): State<App>,
    Path(id): Path<i64>,
    Query(query): Query<ContributionQuery>,
) -> Result<Json<ContributionPage>> {
    app.store.job(id).await?;
    let (contributions, next) = app.store.contributions(id, &query).await?;
    Ok(Json(ContributionPage {
        contributions,
        next,
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct RoundQuery {
    /// The number of the first round.
    cursor: Option<u32>,
    /// 100 unless given, and at most 1000.
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct RoundPage {
    rounds: Vec<Round>,
    /// The `cursor` of the next page.
    next: Option<u64>,
}

/// Each round's own counts and displacements
#[utoipa::path(get, path = "/jobs/{id}/rounds", tag = "jobs", params(("id" = i64, Path), RoundQuery),
    responses((status = 200, description = "A page of rounds", body = RoundPage)))]
async fn rounds(
    State(app): State<App>,
    Path(id): Path<i64>,
    Query(query): Query<RoundQuery>,
) -> Result<Json<RoundPage>> {
    let job = app.store.job(id).await?;
    let rounds = app
        .store
        .rounds(
            id,
            query.cursor.unwrap_or(0).into(),
            query.limit.unwrap_or(100).clamp(1, 1000),
        )
        .await?;
    let next = rounds
        .last()
        .map(|last| last.number + 1)
        .filter(|&next| next < job.rounds);
    Ok(Json(RoundPage { rounds, next }))
}

/// The verdict, the findings, and the checks passed, failed and not made
#[utoipa::path(get, path = "/jobs/{id}/report", tag = "jobs", params(("id" = i64, Path)),
    responses((status = 200, description = "The report", body = Report)))]
async fn report(State(app): State<App>, Path(id): Path<i64>) -> Result<Json<Report>> {
    Ok(Json(app.store.report(id).await?))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LogPage {
    pub logs: Vec<LogEntry>,
    /// The `cursor` of the next page, where this one is full.
    pub next: Option<i64>,
}

/// Each rank's stderr, and a traced program's output
#[utoipa::path(get, path = "/jobs/{id}/logs", tag = "jobs", params(("id" = i64, Path), LogQuery),
    responses((status = 200, description = "A page of the logs", body = LogPage)))]
async fn logs(
    State(app): State<App>,
    Path(id): Path<i64>,
    Query(query): Query<LogQuery>,
) -> Result<Json<LogPage>> {
    app.store.job(id).await?;
    let logs = app.store.logs(id, &query).await?;
    let is_full = logs.len() == query.limit() as usize && query.tail != Some(true);
    let next = logs.last().filter(|_| is_full).map(|last| last.id);
    Ok(Json(LogPage { logs, next }))
}
