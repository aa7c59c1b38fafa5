//! Reading a result's chunks back.

use bytes::Bytes;
use wire::{Checksum, spec::Kind};

use super::chunks::blocks;
use super::compression::rows_of;
use super::error::{Result, StoreError};
use super::{Job, Store};
use crate::model::JobId;

/// A chunk without its bytes.
#[derive(Clone, Copy, Debug)]
pub struct ChunkEntry {
    slice: i32,
    first_row: i64,
    block_bytes: usize,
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

    pub async fn drop_addends(&self, id: JobId) -> Result<()> {
        sqlx::query!("DELETE FROM chunks WHERE job_id = $1 AND slice >= 0 AND (SELECT assembled FROM jobs WHERE id = $1)", id.0).execute(&self.pool).await?;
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
        } else if job.kind != Kind::Replay && job.state.has_ended() {
            let query = sqlx::query!(
                r#"SELECT slice, displacement AS "displacement!" FROM contributions
                   WHERE job_id = $1 AND displacement <= $2 AND count > 0 ORDER BY displacement DESC LIMIT 1"#,
                job.id.0,
                row
            );
            query
                .map(|row| (row.slice, row.displacement))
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
        let query = sqlx::query!(
            r#"SELECT slice, first_row, rows, rank, owners IS NOT NULL AS "is_shared!", block_bytes,
                   coalesce(raw_bytes, block_bytes + octet_length(data)) AS "bytes!", octet_length(summary) AS summary_bytes
               FROM chunks
               WHERE job_id = $1 AND ($2 >= 0 OR slice = -1) AND (slice, first_row) >= ($2, (
                   SELECT coalesce(max(first_row), 0) FROM chunks WHERE job_id = $1 AND slice = $2 AND first_row <= $3))
               ORDER BY slice, first_row LIMIT $4"#,
            job.id.0,
            slice,
            row,
            most
        );
        let mut next = base;
        let entries = query.map(|row| {
            let index = if row.slice == slice {
                base + row.first_row
            } else {
                next
            };
            next = index + row.rows;
            ChunkEntry {
                slice: row.slice,
                first_row: row.first_row,
                block_bytes: row.block_bytes as usize,
                index: index.cast_unsigned(),
                rows: row.rows.cast_unsigned(),
                rank: row.rank.map(i32::cast_unsigned),
                is_shared: row.is_shared,
                bytes: row.bytes as u64,
                summary_bytes: row.summary_bytes.map(|bytes| bytes as u64),
            }
        });
        Ok(entries.fetch_all(&self.pool).await?)
    }

    /// The chunks' bytes, each checked against the checksum that it was stored with.
    pub async fn chunks(&self, id: JobId, entries: &[ChunkEntry]) -> Result<Vec<StoredChunk>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        // Blocks first: if their chunk is still there afterwards, none is missing for being deleted.
        let (mut tx, mut starts) = (self.without_kept_plans().await?, Vec::new());
        for entry in entries {
            let key = (id, entry.slice, entry.first_row);
            starts.push(blocks(&mut tx, key, entry.block_bytes).await?);
        }
        let (slices, first_rows) = keys(entries);
        let query = sqlx::query!(
            "SELECT checksum, owners, raw_bytes, data FROM unnest($2::int[], $3::bigint[]) WITH ORDINALITY AS wanted (slice, first_row, n)
             JOIN chunks USING (slice, first_row) WHERE job_id = $1 ORDER BY n",
            id.0, &slices, &first_rows
        );
        let rows = one_each(id, entries, query.fetch_all(&mut *tx).await?)?;
        drop(tx);
        let chunks = rows
            .into_iter()
            .zip(entries)
            .zip(starts)
            .map(|((row, entry), mut data)| {
                data.extend(row.data);
                let data = rows_of(data, row.raw_bytes);
                if i64::from(Checksum::of(&data).0) != row.checksum {
                    return Err(StoreError::Damaged {
                        id,
                        row: entry.index,
                    });
                }
                let owners = row.owners.unwrap_or_default();
                let numbers = owners.as_chunks::<4>().0.as_chunks().0;
                let owners = numbers
                    .iter()
                    .map(|&[rank, rows]| (u32::from_le_bytes(rank), u32::from_le_bytes(rows)));
                Ok(StoredChunk {
                    entry: *entry,
                    data: data.into(),
                    owners: owners.collect(),
                })
            });
        chunks.collect()
    }

    pub async fn chunk_summaries(
        &self,
        id: JobId,
        entries: &[ChunkEntry],
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let (slices, first_rows) = keys(entries);
        let query = sqlx::query_scalar!(
            "SELECT summary FROM unnest($2::int[], $3::bigint[]) WITH ORDINALITY AS wanted (slice, first_row, n)
             JOIN chunks USING (slice, first_row) WHERE job_id = $1 ORDER BY n",
            id.0, &slices, &first_rows
        );
        one_each(id, entries, query.fetch_all(&self.pool).await?)
    }

    /// Stores each summary beside its chunk, unless a retry has replaced that chunk or is doing so.
    pub async fn add_summaries(&self, id: JobId, made: &[(StoredChunk, Vec<u8>)]) -> Result<()> {
        let (slices, first_rows) = keys(&Vec::from_iter(made.iter().map(|(chunk, _)| chunk.entry)));
        let (checksums, summaries): (Vec<i64>, Vec<Vec<u8>>) = made
            .iter()
            .map(|(chunk, summary)| (i64::from(Checksum::of(&chunk.data).0), summary.clone()))
            .unzip();
        let query = sqlx::query!(
            "WITH made AS (
                 SELECT slice, first_row, new_summary
                 FROM unnest($2::int[], $3::bigint[], $4::bigint[], $5::bytea[]) AS made (slice, first_row, checksum, new_summary)
                 JOIN chunks USING (slice, first_row, checksum) WHERE job_id = $1 FOR NO KEY UPDATE OF chunks SKIP LOCKED)
             UPDATE chunks SET summary = new_summary FROM made
             WHERE job_id = $1 AND chunks.slice = made.slice AND chunks.first_row = made.first_row",
            id.0, &slices, &first_rows, &checksums, &summaries
        );
        query.execute(&self.pool).await?;
        Ok(())
    }
}

fn keys(entries: &[ChunkEntry]) -> (Vec<i32>, Vec<i64>) {
    entries
        .iter()
        .map(|entry| (entry.slice, entry.first_row))
        .unzip()
}

fn one_each<T>(id: JobId, entries: &[ChunkEntry], rows: Vec<T>) -> Result<Vec<T>> {
    match rows.len() == entries.len() {
        true => Ok(rows),
        false => Err(StoreError::ResultReplaced(id)),
    }
}
