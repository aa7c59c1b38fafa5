//! Reading and writing a job's contributions.

use std::ops::Range;

use rules::Outcome;
use sqlx::PgConnection;
use sqlx::types::Json;
use wire::frame::{Contribution, SliceState};

use super::error::Result;
use super::{Store, json, named, text};
use crate::model::JobId;
use crate::model::Sort;

#[derive(Clone, Debug, Default)]
pub struct ContributionQuery {
    pub rank: Option<u32>,
    pub sort: Option<Sort>,
    pub descending: Option<bool>,
    /// How many to skip.
    pub cursor: Option<u32>,
    /// 1000 unless given, and at most 10,000.
    pub limit: Option<u32>,
    /// Only those that changed after this version of the job.
    pub since: Option<i64>,
}

/// The sums over one rank's or one host's contributions.
#[derive(Clone, Debug)]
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

/// Reads the [`Contribution`]s that the rest of a `SELECT`, from its `FROM`, chooses.
macro_rules! select_contributions {
    ($rest:tt, $($argument:expr),*) => {
        sqlx::query!(
            r#"SELECT state, displacement, ended_ms, kept_from, body AS "body: Json<Contribution>" "# + $rest,
            $($argument),*
        )
        .try_map(|row| {
            Ok(Contribution {
                state: named(row.state)?,
                displacement: row.displacement,
                ended_ms: row.ended_ms.map(i64::cast_unsigned),
                kept_from: row.kept_from,
                ..row.body.0
            })
        })
    };
}

impl Store {
    /// A page of contributions, and the cursor of the next.
    pub async fn contributions(
        &self,
        id: JobId,
        wanted: &ContributionQuery,
    ) -> Result<(Vec<Contribution>, Option<u32>)> {
        let (skip, limit) = (
            wanted.cursor.unwrap_or(0),
            wanted.limit.unwrap_or(1000).clamp(1, 10_000),
        );
        let sort = serde_json::json!(wanted.sort.unwrap_or_default());
        let query = select_contributions!(
            "FROM contributions WHERE job_id = $1 AND ($2::bigint IS NULL OR rank = $2) AND version > $3
             ORDER BY
                 CASE $4::text
                     WHEN 'slice' THEN CASE WHEN $5 THEN slice END
                     WHEN 'worst' THEN -trouble
                     WHEN 'rank' THEN rank
                     WHEN 'count' THEN count
                     WHEN 'displacement' THEN displacement
                     WHEN 'bytes' THEN bytes
                     WHEN 'time' THEN ended_ms - started_ms
                     WHEN 'memory' THEN peak_memory_bytes
                 END * CASE WHEN $5 THEN -1 ELSE 1 END,
                 CASE WHEN $4 = 'worst' THEN (started_ms - ended_ms) * CASE WHEN $5 THEN -1 ELSE 1 END END,
                 CASE WHEN $4 = 'host' AND NOT $5 THEN host END,
                 CASE WHEN $4 = 'host' AND $5 THEN host END DESC,
                 slice
             OFFSET $6 LIMIT $7",
            id.0,
            wanted.rank.map(i64::from),
            wanted.since.unwrap_or(i64::MIN),
            sort.as_str(),
            wanted.descending == Some(true),
            i64::from(skip),
            i64::from(limit) + 1
        );
        let mut page = query
            .fetch_all(&mut *self.without_kept_plans().await?)
            .await?;
        let next = (page.len() > limit as usize).then(|| skip + limit);
        page.truncate(limit as usize);
        Ok((page, next))
    }

    /// The contributions that hold any of `rows`. Where there are more than `most`, an even
    /// sample of them and every one in trouble.
    pub async fn contributions_within(
        &self,
        id: JobId,
        rows: Range<i64>,
        most: u32,
    ) -> Result<Vec<Contribution>> {
        let query = select_contributions!(
            "FROM (
                 SELECT *, row_number() OVER (ORDER BY slice) - 1 AS n, count(*) OVER () AS total FROM contributions
                 WHERE job_id = $1 AND displacement < $3 AND displacement + count > $2) seen
             WHERE n % ((total + $4 - 1) / $4) = 0 OR trouble > 1 ORDER BY slice LIMIT 2 * $4",
            id.0, rows.start, rows.end, i64::from(most.max(1))
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Totals for each rank, or for each host.
    pub async fn totals(&self, id: JobId, by_host: bool) -> Result<Vec<Totals>> {
        let query = sqlx::query_as!(
            Totals,
            r#"SELECT min(rank) AS "rank!", min(host) AS "host!", count(DISTINCT rank) AS "ranks!", count(*) AS "slices!",
                    count(*) FILTER (WHERE trouble > 1) AS "failed!", sum(count)::bigint AS "count!", sum(bytes)::bigint AS "bytes!",
                    coalesce(sum(ended_ms - started_ms), 0)::bigint AS "busy_ms!", sum(waited_ms)::bigint AS "waited_ms!",
                    min(started_ms) FILTER (WHERE kept_from IS NULL) AS started_ms,
                    coalesce(sum(ended_ms - started_ms - waited_ms) FILTER (WHERE kept_from IS NULL), 0)::bigint AS "computed_ms!",
                    coalesce(max(ended_ms) FILTER (WHERE kept_from IS NULL), max(0) FILTER (WHERE kept_from IS NOT NULL)) AS ended_ms,
                    max(peak_memory_bytes) AS peak_memory_bytes
             FROM contributions WHERE job_id = $1 GROUP BY CASE WHEN $2 THEN host ELSE rank::text END ORDER BY 1"#,
            id.0,
            by_host
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// The slices that have succeeded before a job's master starts, with their ranks.
    pub async fn kept_slices(&self, id: JobId) -> Result<Vec<(i32, i32)>> {
        let query = sqlx::query!(
            "SELECT slice, rank FROM contributions WHERE job_id = $1 AND state = 'succeeded'",
            id.0
        );
        Ok(query
            .map(|row| (row.slice, row.rank))
            .fetch_all(&self.pool)
            .await?)
    }

    /// Each job whose slices a rerun kept, and how many of them, oldest first.
    pub async fn kept_from(&self, id: JobId) -> Result<Vec<(JobId, i64)>> {
        let query = sqlx::query!(
            r#"SELECT kept_from AS "job!", count(*) AS "slices!" FROM contributions
               WHERE job_id = $1 AND kept_from IS NOT NULL GROUP BY 1 ORDER BY 1"#,
            id.0
        );
        Ok(query
            .map(|row| (JobId(row.job), row.slices))
            .fetch_all(&self.pool)
            .await?)
    }
}

pub(super) async fn load(
    tx: &mut PgConnection,
    id: JobId,
    slices: &[i32],
) -> Result<Vec<Contribution>> {
    let query = select_contributions!(
        "FROM contributions WHERE job_id = $1 AND slice = ANY($2)",
        id.0,
        slices
    );
    Ok(query.fetch_all(tx).await?)
}

pub(super) async fn in_state(
    tx: &mut PgConnection,
    id: JobId,
    state: SliceState,
) -> Result<Vec<Contribution>> {
    let query = select_contributions!(
        "FROM contributions WHERE job_id = $1 AND state = $2 ORDER BY slice",
        id.0,
        state.as_str()
    );
    Ok(query.fetch_all(tx).await?)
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
    id: JobId,
    version: i64,
    all: &[Contribution],
) -> Result<()> {
    fn column<T>(all: &[Contribution], value: impl Fn(&Contribution) -> T) -> Vec<T> {
        all.iter().map(value).collect()
    }
    if all.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "INSERT INTO contributions (job_id, version, slice, rank, host, state, trouble, count, displacement, bytes,
             started_ms, ended_ms, waited_ms, peak_memory_bytes, body)
         SELECT $1, $2, * FROM unnest($3::int[], $4::int[], $5::text[], $6::text[], $7::smallint[], $8::bigint[],
             $9::bigint[], $10::bigint[], $11::bigint[], $12::bigint[], $13::bigint[], $14::bigint[], $15::text[]::json[])
         ON CONFLICT (job_id, slice) DO UPDATE SET
             (version, rank, host, state, trouble, count, displacement, bytes, started_ms, ended_ms, waited_ms, peak_memory_bytes, body) =
             (excluded.version, excluded.rank, excluded.host, excluded.state, excluded.trouble, excluded.count, excluded.displacement,
              excluded.bytes, excluded.started_ms, excluded.ended_ms, excluded.waited_ms, excluded.peak_memory_bytes, excluded.body)",
        id.0,
        version,
        &column(all, |one| one.slice.cast_signed()),
        &column(all, |one| one.rank.cast_signed()),
        &column(all, |one| text(&one.host)),
        &column(all, |one| one.state.as_str().to_owned()),
        &column(all, trouble),
        &column(all, |one| one.count.cast_signed()),
        &column(all, |one| one.displacement) as &[Option<i64>],
        &column(all, |one| one.bytes.cast_signed()),
        &column(all, |one| one.started_ms.cast_signed()),
        &column(all, |one| one.ended_ms.map(u64::cast_signed)) as &[Option<i64>],
        &column(all, |one| one.waited_ms.cast_signed()),
        &column(all, |one| one.peak_memory_bytes.map(u64::cast_signed)) as &[Option<i64>],
        &column(all, json)
    )
    .execute(tx)
    .await?;
    Ok(())
}
