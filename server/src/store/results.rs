//! Reading a result's chunks back.

use bytes::Bytes;
use sqlx::Row;
use wire::{Checksum, spec::Kind};

use super::{Job, Store};
use crate::error::{Problem, Result};

/// A chunk without its bytes.
#[derive(Clone, Copy, Debug)]
pub struct ChunkEntry {
    slice: i32,
    first_row: i64,
    has_blocks: bool,
    /// Of its first row, in the result.
    pub index: u64,
    pub rows: u64,
    pub rank: Option<u32>,
    /// Several ranks wrote it, each its own rows.
    pub is_shared: bool,
    pub bytes: u64,
    pub summary_bytes: Option<u64>,
}

pub struct StoredChunk {
    pub entry: ChunkEntry,
    pub data: Bytes,
    /// Runs of rank and rows, where several ranks are behind it.
    pub owners: Vec<(u32, u32)>,
}

impl Store {
    /// Every chunk of the result as it stands, in order.
    pub async fn chunk_entries(&self, job: &Job) -> Result<Vec<ChunkEntry>> {
        self.entries_from(job, if job.assembled { -1 } else { 0 }, 0, 0, i64::MAX)
            .await
    }

    /// The slices' own chunks behind an assembled result, each with its index in its slice. They
    /// last until the job ends, and those of a verification until [`Self::drop_addends`].
    pub async fn addends(&self, job: &Job) -> Result<Vec<ChunkEntry>> {
        let mut entries = self.entries_from(job, 0, 0, 0, i64::MAX).await?;
        for entry in &mut entries {
            entry.index = entry.first_row.cast_unsigned();
        }
        Ok(entries)
    }

    pub async fn drop_addends(&self, id: i64) -> Result<()> {
        let query = sqlx::query(
            "DELETE FROM chunks WHERE job_id = $1 AND slice >= 0 AND (SELECT assembled FROM jobs WHERE id = $1)",
        );
        query.bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// The chunks that hold `rows` rows from row `from`.
    pub async fn chunk_entries_at(
        &self,
        job: &Job,
        from: u64,
        rows: u32,
    ) -> Result<Vec<ChunkEntry>> {
        let row = i64::try_from(from).unwrap_or(i64::MAX);
        let start: Option<(i32, i64)> = if job.assembled {
            Some((-1, 0))
        } else if job.kind == Kind::Run && job.state.has_ended() {
            let query = sqlx::query_as(
                "SELECT slice, displacement FROM contributions WHERE job_id = $1 AND displacement <= $2 AND count > 0
                 ORDER BY displacement DESC LIMIT 1",
            );
            query
                .bind(job.id)
                .bind(row)
                .fetch_optional(&self.pool)
                .await?
        } else {
            None
        };
        let mut entries = match start {
            // Twice as many, since a slice may end in a chunk of blank lines.
            Some((slice, base)) => {
                self.entries_from(job, slice, row - base, base, 2 * i64::from(rows))
                    .await?
            }
            None => self.chunk_entries(job).await?,
        };
        let end = from.saturating_add(rows.into());
        entries.retain(|entry| entry.index + entry.rows > from && entry.index < end);
        Ok(entries)
    }

    /// From the chunk that holds `row` of `slice`, whose displacement is `base`.
    async fn entries_from(
        &self,
        job: &Job,
        slice: i32,
        row: i64,
        base: i64,
        most: i64,
    ) -> Result<Vec<ChunkEntry>> {
        type Listed = (i32, i64, i64, Option<i32>, bool, i32, i32, Option<i32>);
        let query = sqlx::query_as(
            "SELECT slice, first_row, rows, rank, owners IS NOT NULL, block_bytes, octet_length(data), octet_length(summary)
             FROM chunks
             WHERE job_id = $1 AND ($2 >= 0 OR slice = -1) AND (slice, first_row) >= ($2, (
                 SELECT coalesce(max(first_row), 0) FROM chunks WHERE job_id = $1 AND slice = $2 AND first_row <= $3))
             ORDER BY slice, first_row LIMIT $4",
        );
        let listed: Vec<Listed> = query
            .bind(job.id)
            .bind(slice)
            .bind(row)
            .bind(most)
            .fetch_all(&self.pool)
            .await?;
        let mut next = base;
        let entry =
            |(at, first_row, rows, rank, is_shared, block_bytes, rest, summary_bytes): Listed| {
                let index = if at == slice { base + first_row } else { next };
                next = index + rows;
                ChunkEntry {
                    slice: at,
                    first_row,
                    has_blocks: block_bytes > 0,
                    index: index.cast_unsigned(),
                    rows: rows.cast_unsigned(),
                    rank: rank.map(i32::cast_unsigned),
                    is_shared,
                    bytes: (block_bytes + rest) as u64,
                    summary_bytes: summary_bytes.map(|bytes| bytes as u64),
                }
            };
        Ok(listed.into_iter().map(entry).collect())
    }

    /// The chunks' bytes, each checked against the checksum that it was stored with.
    pub async fn chunks(&self, id: i64, entries: &[ChunkEntry]) -> Result<Vec<StoredChunk>> {
        let sql = "SELECT checksum, owners, data FROM unnest($2::int[], $3::bigint[]) WITH ORDINALITY AS wanted (slice, first_row, n)
                   JOIN chunks USING (slice, first_row) WHERE job_id = $1 ORDER BY n";
        // Blocks first: if their chunk is still there afterwards, none is missing for being deleted.
        let mut starts = Vec::new();
        for entry in entries {
            starts.push(match entry.has_blocks {
                true => {
                    self.blocks(id, entry.slice, entry.first_row, entry.bytes as usize)
                        .await?
                }
                false => Vec::new(),
            });
        }
        let chunk = |((row, entry), mut data): ((&sqlx::postgres::PgRow, &ChunkEntry), Vec<u8>)| {
            data.extend_from_slice(row.try_get("data")?);
            if i64::from(Checksum::of(&data).0) != row.try_get::<i64, _>("checksum")? {
                let index = entry.index;
                return Err(Problem::internal(format!(
                    "job {id}'s rows from {index} no longer match their checksum. Restore a backup, or run the job again."
                )));
            }
            let owners: Option<&[u8]> = row.try_get("owners")?;
            let numbers = owners.unwrap_or_default().as_chunks::<4>().0.as_chunks().0;
            let owners = numbers
                .iter()
                .map(|&[rank, rows]| (u32::from_le_bytes(rank), u32::from_le_bytes(rows)));
            Ok(StoredChunk {
                entry: *entry,
                data: data.into(),
                owners: owners.collect(),
            })
        };
        self.chunk_rows(sql, id, entries)
            .await?
            .iter()
            .zip(entries)
            .zip(starts)
            .map(chunk)
            .collect()
    }

    pub async fn chunk_summaries(
        &self,
        id: i64,
        entries: &[ChunkEntry],
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let sql = "SELECT summary FROM unnest($2::int[], $3::bigint[]) WITH ORDINALITY AS wanted (slice, first_row, n)
                   JOIN chunks USING (slice, first_row) WHERE job_id = $1 ORDER BY n";
        self.chunk_rows(sql, id, entries)
            .await?
            .iter()
            .map(|row| Ok(row.try_get(0)?))
            .collect()
    }

    async fn chunk_rows(
        &self,
        sql: &'static str,
        id: i64,
        entries: &[ChunkEntry],
    ) -> Result<Vec<sqlx::postgres::PgRow>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let (slices, first_rows): (Vec<i32>, Vec<i64>) = entries
            .iter()
            .map(|entry| (entry.slice, entry.first_row))
            .unzip();
        let rows = sqlx::query(sql)
            .bind(id)
            .bind(slices)
            .bind(first_rows)
            .fetch_all(&self.pool)
            .await?;
        if rows.len() != entries.len() {
            return Err(Problem::conflict(format!(
                "The result of job {id} was deleted or replaced while it was read."
            )));
        }
        Ok(rows)
    }
}
