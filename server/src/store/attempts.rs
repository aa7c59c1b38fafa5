//! A run's failed attempts, and taking back what they stored so that they can be made again.

use std::collections::BTreeMap;

use sqlx::PgConnection;
use sqlx::types::Json;
use wire::frame::{Attempt, PROGRAM_FILES, REMAINDER, Remainder, SliceState};
use wire::plan::EarlierLaunches;

use super::error::Result;
use super::{Store, changes, contributions, json, outputs, text};
use crate::model::JobId;

/// The key of the detail that keeps the program's files as a job's first launch found them.
pub const FIRST_LAUNCH: i64 = 1;
/// A new master's batches are numbered this far past the last one stored, so that any which the
/// old master still had on their way count as stored already.
const SEQUENCE_GAP: i64 = 1000;

/// A launch that ended before its job did.
pub struct Loss<'a> {
    pub why: &'a str,
    /// How long it ran, if that is known.
    pub ran_ms: u64,
    pub retries: u32,
    /// Whether the job goes back in the queue, or stays with this service.
    pub requeue: bool,
    /// Leaves the job alone if some service holds its lease.
    pub unless_leased: bool,
}

/// How many attempts are listed, and how many of them were the last at their slice or row.
#[derive(Clone, Copy)]
pub struct AttemptCounts {
    pub all: i64,
    pub last: i64,
}

impl Store {
    /// Those that were not made again come first, and then by slice and row.
    pub async fn attempts(&self, id: JobId, skip: u32, limit: u32) -> Result<Vec<Attempt>> {
        let query = sqlx::query_scalar!(
            r#"SELECT body AS "body: Json<Attempt>" FROM attempts WHERE job_id = $1
               ORDER BY retried, slice, input_row, id OFFSET $2 LIMIT $3"#,
            id.0,
            i64::from(skip),
            i64::from(limit)
        );
        let found = query.fetch_all(&self.pool).await?;
        Ok(found.into_iter().map(|attempt| attempt.0).collect())
    }

    pub async fn attempt_counts(&self, id: JobId) -> Result<AttemptCounts> {
        let query = sqlx::query_as!(
            AttemptCounts,
            r#"SELECT count(*) AS "all!", count(*) FILTER (WHERE NOT retried) AS "last!" FROM attempts WHERE job_id = $1"#,
            id.0
        );
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// What the job's next master goes on from, and the number that its batches count from.
    pub async fn earlier_launches(&self, id: JobId) -> Result<(EarlierLaunches, u64)> {
        let job = sqlx::query!(
            "SELECT lost_launches, lost_at_ms, rounds, result_rows, last_sequence FROM jobs WHERE id = $1",
            id.0
        );
        let job = job.fetch_one(&self.pool).await?;
        if job.lost_launches == 0 {
            return Ok((EarlierLaunches::default(), 0));
        }
        let attempts = sqlx::query!(
            r#"SELECT slice AS "slice!", count(*) AS "count!" FROM attempts
               WHERE job_id = $1 AND slice IS NOT NULL AND input_row IS NULL AND retried GROUP BY slice"#,
            id.0
        );
        let attempts = attempts.map(|row| (row.slice as usize, row.count as u32));
        let earlier = EarlierLaunches {
            count: job.lost_launches.cast_unsigned(),
            ms: job.lost_at_ms.cast_unsigned(),
            rounds: job.rounds.cast_unsigned(),
            rows: job.result_rows.cast_unsigned(),
            attempts: attempts.fetch_all(&self.pool).await?.into_iter().collect(),
            failed: contributions::in_state(
                &mut *self.pool.acquire().await?,
                id,
                SliceState::Failed,
            )
            .await?,
        };
        Ok((earlier, job.last_sequence.cast_unsigned()))
    }

    /// For a rerun of only what failed: the slices of the job before in which some rows succeeded.
    pub async fn remainders(&self, id: JobId) -> Result<BTreeMap<usize, Remainder>> {
        let query = sqlx::query!(
            r#"SELECT key, details.body AS "body: Json<Remainder>" FROM jobs
               JOIN details ON details.job_id = rerun_of AND details.kind = $2
               JOIN contributions c ON c.job_id = rerun_of AND c.slice = key AND c.trouble = 2
               WHERE id = $1 AND reruns_failed"#,
            id.0,
            REMAINDER
        );
        let found = query.map(|row| (row.key as usize, row.body.0));
        Ok(found.fetch_all(&self.pool).await?.into_iter().collect())
    }

    /// Lists the attempts that were lost with a launch. If each has a retry left, drops what they
    /// stored and readies the job for another launch. False if the job is to fail instead.
    pub async fn relaunch(&self, id: JobId, loss: &Loss<'_>) -> Result<bool> {
        let mut tx = self.pool.begin().await?;
        let job = sqlx::query!(
            r#"SELECT state = 'running' AS "is_running!", coalesce(lease_until >= now(), false) AS "is_leased!",
                   assembled OR cancel_requested OR ($3 AND verifies IS NOT NULL) AS "must_end!",
                   greatest(lost_at_ms + $2, (SELECT max(coalesce(ended_ms, started_ms)) FROM contributions
                                              WHERE job_id = $1 AND kept_from IS NULL)) AS "now_ms!",
                   (SELECT count(*) FROM attempts WHERE job_id = $1 AND slice IS NULL) AS "idle_launches!", lost_at_ms
               FROM jobs WHERE id = $1 FOR NO KEY UPDATE"#,
            id.0,
            loss.ran_ms.cast_signed(),
            loss.requeue
        );
        let job = job.fetch_one(&mut *tx).await?;
        if loss.unless_leased && (job.is_leased || !job.is_running) {
            return Ok(true);
        }
        if !job.is_running || job.must_end {
            return Ok(false);
        }
        let running = contributions::in_state(&mut tx, id, SliceState::Running).await?;
        let mut lost = Vec::from_iter(
            running
                .iter()
                .map(|one| Attempt::of(one, String::new(), false)),
        );
        if lost.is_empty() {
            lost.push(Attempt {
                number: job.idle_launches as u32 + 1,
                started_ms: job.lost_at_ms.cast_unsigned(),
                ..Attempt::default()
            });
        }
        let retried = lost.iter().all(|attempt| attempt.number <= loss.retries);
        for attempt in &mut lost {
            (attempt.error, attempt.retried) = (loss.why.into(), retried);
            attempt.ended_ms = job.now_ms.cast_unsigned();
        }
        add(&mut tx, id, &Vec::from_iter(&lost)).await?;
        if retried {
            let slices = running.iter().map(|one| one.slice.cast_signed());
            // Slice -1 is what there is of an assembled result.
            drop_slices(&mut tx, id, &Vec::from_iter(slices.chain([-1]))).await?;
            sqlx::query!(
                "WITH first_launch AS (
                     INSERT INTO details SELECT job_id, kind, $7, body FROM details
                     WHERE job_id = $1 AND kind = $6 AND key = 0 ON CONFLICT DO NOTHING)
                 UPDATE jobs SET lost_launches = lost_launches + 1, lost_at_ms = $2, last_sequence = last_sequence + $3,
                     summary = $4, state = CASE WHEN $5 THEN 'queued' ELSE state END,
                     heading = CASE WHEN result_rows > 0 OR slices_done = slices THEN heading END
                 WHERE id = $1",
                id.0,
                job.now_ms,
                SEQUENCE_GAP,
                text(&format!("Launching again. {}", loss.why)),
                loss.requeue,
                PROGRAM_FILES,
                FIRST_LAUNCH
            )
            .execute(&mut *tx)
            .await?;
        }
        changes::announce(&mut tx, id).await?;
        tx.commit().await?;
        Ok(retried)
    }
}

pub(super) async fn add(tx: &mut PgConnection, id: JobId, all: &[&Attempt]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "INSERT INTO attempts (job_id, slice, input_row, retried, body)
         SELECT $1, * FROM unnest($2::int[], $3::bigint[], $4::boolean[], $5::text[]::json[])",
        id.0,
        &Vec::from_iter(all.iter().map(|one| one.slice.map(u32::cast_signed))) as &[Option<i32>],
        &Vec::from_iter(all.iter().map(|one| one.row.map(u64::cast_signed))) as &[Option<i64>],
        &Vec::from_iter(all.iter().map(|one| one.retried)),
        &Vec::from_iter(all.iter().map(json))
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Makes it as if these slices, which have not ended, had never started. Their stderr stays.
pub(super) async fn drop_slices(tx: &mut PgConnection, id: JobId, slices: &[i32]) -> Result<()> {
    sqlx::query!(
        "WITH dropped AS (DELETE FROM contributions WHERE job_id = $1 AND slice = ANY($2) RETURNING count, bytes),
         chunks AS (DELETE FROM chunks WHERE job_id = $1 AND slice = ANY($2))
         UPDATE jobs SET (result_rows, result_bytes) = (
             SELECT result_rows - coalesce(sum(count), 0), result_bytes - coalesce(sum(bytes), 0) FROM dropped)
         WHERE id = $1",
        id.0,
        slices
    )
    .execute(&mut *tx)
    .await?;
    outputs::drop_slices(tx, id, slices).await
}
