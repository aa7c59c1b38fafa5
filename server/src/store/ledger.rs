//! Keeps what follows from a job's contributions true: displacements, totals and the strip.

use sqlx::PgConnection;

use super::error::{Result, StoreError};
use super::{contributions, json, outputs};
use crate::model::JobId;

/// Past this many slices, a run of a job's strip joins several, whose ranks may differ.
pub const STRIP_RUNS: usize = 64;

/// Gives a displacement to each slice whose predecessors have all ended.
pub(super) async fn place(tx: &mut PgConnection, id: JobId) -> Result<()> {
    sqlx::query!("WITH job AS (SELECT placed_slices, placed_rows, version FROM jobs WHERE id = $1 AND kind = 'run' AND NOT assembled),
         ahead AS (
             SELECT slice, state, count,
                    placed_rows + sum(count) OVER earlier - count AS displacement,
                    slice = placed_slices + count(*) OVER earlier - 1
                        AND count(*) FILTER (WHERE state = 'running') OVER earlier = (state = 'running')::int AS known
             FROM contributions, job WHERE job_id = $1 AND slice >= placed_slices
             WINDOW earlier AS (ORDER BY slice)),
         placed AS (
             UPDATE contributions c SET displacement = ahead.displacement, version = job.version + 1 FROM ahead, job
             WHERE c.job_id = $1 AND c.slice = ahead.slice AND known AND c.displacement IS NULL)
         UPDATE jobs SET placed_slices = last.slice + 1, placed_rows = last.displacement + last.count
         FROM (SELECT * FROM ahead WHERE known AND state <> 'running' ORDER BY slice DESC LIMIT 1) last WHERE id = $1", id.0).execute(tx).await?;
    Ok(())
}

/// Drops one slice's rows, and moves those after it up.
pub(super) async fn discard(
    tx: &mut PgConnection,
    id: JobId,
    version: i64,
    slice: i32,
) -> Result<()> {
    for mut dropped in contributions::load(tx, id, &[slice]).await? {
        sqlx::query!("WITH chunks AS (DELETE FROM chunks WHERE job_id = $1 AND slice = $2),
             later AS (UPDATE contributions SET displacement = NULL WHERE job_id = $1 AND slice > $2)
             UPDATE jobs SET result_rows = result_rows - $3, result_bytes = result_bytes - $4,
                 placed_slices = 0, placed_rows = 0 WHERE id = $1", id.0, slice, dropped.count.cast_signed(), dropped.bytes.cast_signed()).execute(&mut *tx).await?;
        (dropped.count, dropped.bytes, dropped.store_checksum) = (0, 0, None);
        contributions::save(tx, id, version, &[dropped]).await?;
    }
    place(tx, id).await
}

/// Settles a job that has ended. Slices that never started take no room in its partial result.
pub(super) async fn close(tx: &mut PgConnection, id: JobId) -> Result<()> {
    sqlx::query!("WITH job AS (SELECT version, kind = 'run' AND NOT assembled AS in_order,
                          (extract(epoch FROM finished_at - started_at) * 1000)::bigint AS ms FROM jobs WHERE id = $1),
         sums AS (SELECT slice, sum(count) OVER (ORDER BY slice) - count AS displacement FROM contributions WHERE job_id = $1)
         UPDATE contributions c SET version = job.version + 1,
             state = CASE WHEN state = 'running' THEN 'stopped' ELSE state END,
             trouble = greatest(trouble, (state = 'running')::int),
             ended_ms = coalesce(ended_ms, greatest(job.ms, started_ms)),
             displacement = CASE WHEN in_order THEN sums.displacement ELSE c.displacement END
         FROM job, sums WHERE c.job_id = $1 AND c.slice = sums.slice AND (state = 'running' OR c.displacement IS NULL)", id.0).execute(&mut *tx).await?;
    // Of an assembled result and the slices' own chunks, only that which is the result stays. A
    // verification's are yet to be compared.
    sqlx::query!(
        "DELETE FROM chunks USING jobs WHERE job_id = $1 AND id = $1 AND (slice >= 0) = assembled
             AND NOT (verifies IS NOT NULL AND state = 'succeeded')",
        id.0
    )
    .execute(&mut *tx)
    .await?;
    draw_strip(tx, id).await
}

pub(super) async fn draw_strip(tx: &mut PgConnection, id: JobId) -> Result<()> {
    let query = sqlx::query!(
        "SELECT rank, count FROM contributions WHERE job_id = $1 AND count > 0 ORDER BY slice",
        id.0
    );
    let blocks = query.fetch_all(&mut *tx).await?;
    let runs = blocks.chunks(blocks.len().div_ceil(STRIP_RUNS).max(1));
    let strip: Vec<(i32, i64)> = runs
        .map(|run| (run[0].rank, run.iter().map(|block| block.count).sum()))
        .collect();
    sqlx::query!(
        "UPDATE jobs SET strip = $2::text::json WHERE id = $1",
        id.0,
        json(&strip)
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Makes the assembled chunks the job's result, in place of the slices' own.
pub(super) async fn adopt_assembled(
    tx: &mut PgConnection,
    id: JobId,
    displacements: &[i64],
) -> Result<()> {
    sqlx::query!("WITH moved AS (UPDATE contributions SET displacement = coalesce(($2::bigint[])[slice + 1], displacement),
                       version = (SELECT version + 1 FROM jobs WHERE id = $1) WHERE job_id = $1)
         UPDATE jobs SET assembled = true, (result_rows, result_bytes) = (
             SELECT coalesce(sum(rows), 0), coalesce(sum(coalesce(raw_bytes, block_bytes + octet_length(data))), 0) FROM chunks WHERE job_id = $1 AND slice = -1)
         WHERE id = $1", id.0, displacements).execute(tx).await?;
    Ok(())
}

/// Copies the slices that succeeded in job `from`, with their rows and files, into the new job `to`.
pub(super) async fn keep_good_slices(tx: &mut PgConnection, from: JobId, to: JobId) -> Result<()> {
    let query = sqlx::query!("SELECT id FROM jobs WHERE id = $1 FOR KEY SHARE", from.0);
    if query.fetch_optional(&mut *tx).await?.is_none() {
        return Err(StoreError::Deleted(from));
    }
    sqlx::query!("WITH kept AS (
             INSERT INTO contributions (job_id, slice, version, rank, host, state, trouble, count, bytes, started_ms,
                                        ended_ms, waited_ms, peak_memory_bytes, kept_from, body)
             SELECT $2, slice, 1, rank, host, state, trouble, count, bytes, started_ms, ended_ms, waited_ms,
                    peak_memory_bytes, coalesce(kept_from, $1), body
             FROM contributions WHERE job_id = $1 AND state = 'succeeded' RETURNING slice, count, bytes, body),
         copied AS (
             INSERT INTO chunks SELECT $2, slice, first_row, rank, rows, checksum, owners, summary, data, block_bytes, raw_bytes
             FROM chunks WHERE job_id = $1 AND slice IN (SELECT slice FROM kept)),
         copied_blocks AS (
             INSERT INTO blocks SELECT $2, first_row, slice, part, data
             FROM blocks WHERE job_id = $1 AND slice IN (SELECT slice FROM kept))
         UPDATE jobs SET (slices_done, input_rows_done, result_rows, result_bytes) = (
                 SELECT count(*), coalesce(sum((body -> 'input' ->> 'count')::bigint), 0),
                        coalesce(sum(count), 0), coalesce(sum(bytes), 0) FROM kept),
             reruns_failed = true, heading = (SELECT heading FROM jobs WHERE id = $1 AND EXISTS (SELECT FROM kept WHERE count > 0))
         WHERE id = $2", from.0, to.0).execute(&mut *tx).await?;
    let kept = sqlx::query_scalar!("SELECT slice FROM contributions WHERE job_id = $1", to.0);
    let kept = kept.fetch_all(&mut *tx).await?;
    outputs::copy(tx, from, to, &kept).await?;
    place(tx, to).await
}
