//! What a job recorded beside its result: contributions, failed attempts, rounds, its report and its logs.

use axum::Json;
use axum::extract::{Path, Query, State};
use rules::Report;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use wire::frame::{Attempt, Round};

use super::Routes;
use super::types::{ContributionPage, LogPage};
use crate::app::App;
use crate::error::Result;
use crate::model::JobId;
use crate::model::Sort;
use crate::store;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(contributions))
        .routes(routes!(attempts))
        .routes(routes!(rounds))
        .routes(routes!(report))
        .routes(routes!(logs))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ContributionQuery {
    rank: Option<u32>,
    #[param(inline)]
    sort: Option<Sort>,
    descending: Option<bool>,
    /// The `next` of the page before: how many to skip.
    cursor: Option<u32>,
    /// 1000 unless given, and at most 10,000.
    limit: Option<u32>,
    /// Only those that changed after this version of the job.
    since: Option<i64>,
}

/// Each rank's contributions, in result order
#[utoipa::path(get, path = "/jobs/{id}/contributions", tag = "jobs", params(("id" = i64, Path), ContributionQuery),
    responses((status = 200, description = "A page of contributions", body = ContributionPage)))]
async fn contributions(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(query): Query<ContributionQuery>,
) -> Result<Json<ContributionPage>> {
    app.store.job(id).await?;
    let query = store::ContributionQuery {
        rank: query.rank,
        sort: query.sort,
        descending: query.descending,
        cursor: query.cursor,
        limit: query.limit,
        since: query.since,
    };
    let (contributions, next) = app.store.contributions(id, &query).await?;
    Ok(Json(ContributionPage {
        contributions,
        next,
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// The `next` of the page before: how many to skip.
    cursor: Option<u32>,
    /// 1000 unless given, and at most 10,000.
    limit: Option<u32>,
}

impl Paging {
    pub fn skip(&self) -> u32 {
        self.cursor.unwrap_or(0)
    }

    pub fn limit(&self) -> u32 {
        self.limit.unwrap_or(1000).clamp(1, 10_000)
    }

    pub fn next(&self, total: u64) -> Option<u32> {
        self.skip()
            .checked_add(self.limit())
            .filter(|&next| u64::from(next) < total)
    }
}

#[derive(Serialize, ToSchema)]
struct AttemptPage {
    attempts: Vec<Attempt>,
    /// The `cursor` of the next page.
    next: Option<u32>,
}

/// The failed attempts of a run with `retries` or `each`
///
/// Those that were not made again come first, and then they are in input order.
#[utoipa::path(get, path = "/jobs/{id}/attempts", tag = "jobs", params(("id" = i64, Path), Paging),
    responses((status = 200, description = "A page of attempts", body = AttemptPage)))]
async fn attempts(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(paging): Query<Paging>,
) -> Result<Json<AttemptPage>> {
    app.store.job(id).await?;
    let attempts = app
        .store
        .attempts(id, paging.skip(), paging.limit())
        .await?;
    let next = paging.next(app.store.attempt_counts(id).await?.all.cast_unsigned());
    Ok(Json(AttemptPage { attempts, next }))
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
    Path(id): Path<JobId>,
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
async fn report(State(app): State<App>, Path(id): Path<JobId>) -> Result<Json<Report>> {
    Ok(Json(app.store.report(id).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct LogQuery {
    rank: Option<u32>,
    /// Only what was written while this slice of a run was worked on.
    slice: Option<u32>,
    /// Only entries after the one with this id: the `next` of the page before.
    cursor: Option<i64>,
    /// 200 unless given, and at most 1000. An entry holds up to 64 KiB.
    limit: Option<u32>,
    /// The last entries, rather than the first.
    tail: Option<bool>,
}

/// Each rank's stderr, and a traced program's output
#[utoipa::path(get, path = "/jobs/{id}/logs", tag = "jobs", params(("id" = i64, Path), LogQuery),
    responses((status = 200, description = "A page of the logs", body = LogPage)))]
async fn logs(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(query): Query<LogQuery>,
) -> Result<Json<LogPage>> {
    app.store.job(id).await?;
    let query = store::LogQuery {
        rank: query.rank,
        slice: query.slice,
        cursor: query.cursor,
        limit: query.limit,
        tail: query.tail,
    };
    let logs = app.store.logs(id, &query).await?;
    let is_full = logs.len() == query.limit() as usize && query.tail != Some(true);
    let next = logs.last().filter(|_| is_full).map(|last| last.id);
    let logs = logs.into_iter().map(Into::into).collect();
    Ok(Json(LogPage { logs, next }))
}
