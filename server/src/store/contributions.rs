//! Reading and writing a job's contributions.

use std::ops::Range;

use rules::Outcome;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection, QueryBuilder, Row};
use utoipa::{IntoParams, ToSchema};
use wire::frame::{Contribution, SliceState};

use super::{Store, json, named, text};
use crate::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    /// Result order.
    #[default]
    Slice,
    /// Failed checks, then failed programs, then stopped ones, then the slowest.
    Worst,
    Rank,
    Host,
    Count,
    Displacement,
    Bytes,
    Time,
    Memory,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ContributionQuery {
    pub rank: Option<u32>,
    #[param(inline)]
    pub sort: Option<Sort>,
    pub descending: Option<bool>,
    /// The `next` of the page before: how many to skip.
    pub cursor: Option<u32>,
    /// 1000 unless given, and at most 10,000.
    pub limit: Option<u32>,
    /// Only those that changed after this version of the job.
    pub since: Option<i64>,
}

/// The sums over one rank's or one host's contributions.
#[derive(Clone, Debug, FromRow, Serialize, ToSchema)]
pub struct Totals {
    /// The lowest, for a host.
    pub rank: i32,
    pub host: String,
    pub ranks: i64,
    pub slices: i64,
    pub failed: i64,
    pub count: i64,
    pub bytes: i64,
    /// From start to end of the slices that have ended, `waited_ms` included.
    pub busy_ms: i64,
    pub waited_ms: i64,
    /// Of the slices that ran in this job and were not kept from another: the first start, if
    /// there are any, and the time spent computing.
    pub started_ms: Option<i64>,
    pub computed_ms: i64,
    pub ended_ms: Option<i64>,
    pub peak_memory_bytes: Option<i64>,
}

struct Stored(Contribution);

impl FromRow<'_, PgRow> for Stored {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self(Contribution {
            state: named(row.try_get("state")?)?,
            displacement: row.try_get("displacement")?,
            ended_ms: row
                .try_get::<Option<i64>, _>("ended_ms")?
                .map(i64::cast_unsigned),
            kept_from: row.try_get("kept_from")?,
            ..row.try_get::<Json<Contribution>, _>("body")?.0
        }))
    }
}

fn unwrapped(rows: Vec<Stored>) -> Vec<Contribution> {
    rows.into_iter().map(|stored| stored.0).collect()
}

impl Store {
    /// A page of contributions, and the cursor of the next.
    pub async fn contributions(
        &self,
        id: i64,
        wanted: &ContributionQuery,
    ) -> Result<(Vec<Contribution>, Option<u32>)> {
        let (skip, limit) = (
            wanted.cursor.unwrap_or(0),
            wanted.limit.unwrap_or(1000).clamp(1, 10_000),
        );
        let mut query = QueryBuilder::new("SELECT * FROM contributions WHERE job_id = ");
        query.push_bind(id);
        if let Some(rank) = wanted.rank {
            query.push(" AND rank = ").push_bind(i64::from(rank));
        }
        if let Some(version) = wanted.since {
            query.push(" AND version > ").push_bind(version);
        }
        let key = match wanted.sort.unwrap_or_default() {
            Sort::Slice => "slice",
            Sort::Worst => "(-trouble, started_ms - ended_ms)",
            Sort::Rank => "rank",
            Sort::Host => "host",
            Sort::Count => "count",
            Sort::Displacement => "displacement",
            Sort::Bytes => "bytes",
            Sort::Time => "ended_ms - started_ms",
            Sort::Memory => "peak_memory_bytes",
        };
        let direction = if wanted.descending == Some(true) {
            "DESC NULLS LAST"
        } else {
            "ASC"
        };
        query
            .push(format!(" ORDER BY {key} {direction}, slice OFFSET "))
            .push_bind(i64::from(skip));
        query.push(" LIMIT ").push_bind(i64::from(limit) + 1);
        let mut page = unwrapped(query.build_query_as().fetch_all(&self.pool).await?);
        let next = (page.len() > limit as usize).then(|| skip + limit);
        page.truncate(limit as usize);
        Ok((page, next))
    }

    /// The contributions that hold any of `rows`. Where there are more than `most`, an even
    /// sample of them and every one in trouble.
    pub async fn contributions_within(
        &self,
        id: i64,
        rows: Range<i64>,
        most: u32,
    ) -> Result<Vec<Contribution>> {
        let query = sqlx::query_as(
            "SELECT * FROM (
                 SELECT *, row_number() OVER (ORDER BY slice) - 1 AS n, count(*) OVER () AS total FROM contributions
                 WHERE job_id = $1 AND displacement < $3 AND displacement + count > $2) seen
             WHERE n % ((total + $4 - 1) / $4) = 0 OR trouble > 1 ORDER BY slice LIMIT 2 * $4",
        );
        let query = query
            .bind(id)
            .bind(rows.start)
            .bind(rows.end)
            .bind(i64::from(most.max(1)));
        Ok(unwrapped(query.fetch_all(&self.pool).await?))
    }

    /// Totals for each rank, or for each host.
    pub async fn totals(&self, id: i64, by_host: bool) -> Result<Vec<Totals>> {
        let query = sqlx::query_as(
            "SELECT min(rank) AS rank, min(host) AS host, count(DISTINCT rank) AS ranks, count(*) AS slices,
                    count(*) FILTER (WHERE trouble > 1) AS failed, sum(count)::bigint AS count, sum(bytes)::bigint AS bytes,
                    coalesce(sum(ended_ms - started_ms), 0)::bigint AS busy_ms, sum(waited_ms)::bigint AS waited_ms,
                    min(started_ms) FILTER (WHERE kept_from IS NULL) AS started_ms,
                    coalesce(sum(ended_ms - started_ms - waited_ms) FILTER (WHERE kept_from IS NULL), 0)::bigint AS computed_ms,
                    coalesce(max(ended_ms) FILTER (WHERE kept_from IS NULL), max(0) FILTER (WHERE kept_from IS NOT NULL)) AS ended_ms,
                    max(peak_memory_bytes) AS peak_memory_bytes
             FROM contributions WHERE job_id = $1 GROUP BY CASE WHEN $2 THEN host ELSE rank::text END ORDER BY 1",
        );
        Ok(query.bind(id).bind(by_host).fetch_all(&self.pool).await?)
    }

    /// The slices that a job holds before it starts, with their ranks.
    pub async fn kept_slices(&self, id: i64) -> Result<Vec<(i32, i32)>> {
        let query = sqlx::query_as(
            "SELECT slice, rank FROM contributions WHERE job_id = $1 AND kept_from IS NOT NULL",
        );
        Ok(query.bind(id).fetch_all(&self.pool).await?)
    }

    /// Each job whose slices a rerun kept, and how many of them, oldest first.
    pub async fn kept_from(&self, id: i64) -> Result<Vec<(i64, i64)>> {
        let query = sqlx::query_as(
            "SELECT kept_from, count(*) FROM contributions WHERE job_id = $1 AND kept_from IS NOT NULL GROUP BY 1 ORDER BY 1",
        );
        Ok(query.bind(id).fetch_all(&self.pool).await?)
    }
}

pub(super) async fn load(
    tx: &mut PgConnection,
    id: i64,
    slices: &[i32],
) -> Result<Vec<Contribution>> {
    let query = sqlx::query_as("SELECT * FROM contributions WHERE job_id = $1 AND slice = ANY($2)");
    Ok(unwrapped(query.bind(id).bind(slices).fetch_all(tx).await?))
}

fn trouble(contribution: &Contribution) -> i16 {
    match contribution.state {
        _ if contribution
            .checks
            .iter()
            .any(|check| check.outcome == Outcome::Failed) =>
        {
            3
        }
        SliceState::Failed => 2,
        SliceState::Stopped => 1,
        SliceState::Running | SliceState::Succeeded => 0,
    }
}

pub(super) async fn save(
    tx: &mut PgConnection,
    id: i64,
    version: i64,
    all: &[Contribution],
) -> Result<()> {
    // A statement takes at most 65,535 values.
    for some in all.chunks(2000) {
        let mut query = QueryBuilder::new(
            "INSERT INTO contributions (job_id, slice, version, rank, host, state, trouble, count, displacement, bytes,
                 started_ms, ended_ms, waited_ms, peak_memory_bytes, body) ",
        );
        query.push_values(some, |mut row, one| {
            row.push_bind(id)
                .push_bind(one.slice.cast_signed())
                .push_bind(version)
                .push_bind(one.rank.cast_signed())
                .push_bind(text(&one.host))
                .push_bind(one.state.as_str())
                .push_bind(trouble(one))
                .push_bind(one.count.cast_signed())
                .push_bind(one.displacement)
                .push_bind(one.bytes.cast_signed())
                .push_bind(one.started_ms.cast_signed())
                .push_bind(one.ended_ms.map(u64::cast_signed))
                .push_bind(one.waited_ms.cast_signed())
                .push_bind(one.peak_memory_bytes.map(u64::cast_signed))
                .push_bind(json(one))
                .push_unseparated("::json");
        });
        query.push(
            " ON CONFLICT (job_id, slice) DO UPDATE SET
                (version, rank, host, state, trouble, count, displacement, bytes, started_ms, ended_ms, waited_ms, peak_memory_bytes, body) =
                (excluded.version, excluded.rank, excluded.host, excluded.state, excluded.trouble, excluded.count, excluded.displacement,
                 excluded.bytes, excluded.started_ms, excluded.ended_ms, excluded.waited_ms, excluded.peak_memory_bytes, excluded.body)",
        );
        query.build().execute(&mut *tx).await?;
    }
    Ok(())
}
