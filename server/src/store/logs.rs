//! What a job's programs printed beside their results.

use sqlx::PgConnection;
use wire::frame::Stream;

use super::Store;
use super::error::Result;
use crate::model::JobId;

#[derive(Clone, Debug)]
pub struct LogEntry {
    pub id: i64,
    /// None for the launcher, and for a traced program's ranks together.
    pub rank: Option<u32>,
    pub stream: Stream,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct LogQuery {
    pub rank: Option<u32>,
    /// Only what was written while this slice of a run was worked on.
    pub slice: Option<u32>,
    /// Only entries after the one with this id.
    pub cursor: Option<i64>,
    /// 200 unless given, and at most 1000. An entry holds up to 64 KiB.
    pub limit: Option<u32>,
    /// The last entries, rather than the first.
    pub tail: Option<bool>,
}

impl LogQuery {
    pub fn limit(&self) -> u32 {
        self.limit.unwrap_or(200).clamp(1, 1000)
    }
}

impl Store {
    /// In the order in which they came.
    pub async fn logs(&self, id: JobId, wanted: &LogQuery) -> Result<Vec<LogEntry>> {
        let query = sqlx::query!(
            "SELECT id, rank, is_stdout, data FROM logs
             WHERE job_id = $1 AND id > $2 AND ($3::bigint IS NULL OR rank = $3) AND ($4::bigint IS NULL OR slice = $4)
             ORDER BY CASE WHEN $5 THEN id END DESC, id LIMIT $6",
            id.0,
            wanted.cursor.unwrap_or(0),
            wanted.rank.map(i64::from),
            wanted.slice.map(i64::from),
            wanted.tail == Some(true),
            i64::from(wanted.limit())
        );
        let query = query.map(|row| LogEntry {
            id: row.id,
            rank: row.rank.map(i32::cast_unsigned),
            stream: if row.is_stdout {
                Stream::Stdout
            } else {
                Stream::Stderr
            },
            text: String::from_utf8_lossy(&row.data).into_owned(),
        });
        let mut entries = query
            .fetch_all(&mut *self.without_kept_plans().await?)
            .await?;
        entries.sort_by_key(|entry| entry.id);
        Ok(entries)
    }

    /// Whether entries name their slice, as those stored by 0.1.0 do not. With no entries, they do.
    pub async fn has_logs_of_slices(&self, id: JobId, rank: Option<u32>) -> Result<bool> {
        let query = sqlx::query_scalar!(
            r#"SELECT slice IS NOT NULL AS "has_slice!" FROM logs WHERE job_id = $1 AND rank = $2::bigint ORDER BY id LIMIT 1"#,
            id.0,
            rank.map(i64::from)
        );
        Ok(query.fetch_optional(&self.pool).await?.unwrap_or(true))
    }

    /// The jobs in which these slices ran: this one, or those that a rerun kept them from.
    pub async fn log_sources(
        &self,
        id: JobId,
        rank: Option<u32>,
        slice: Option<u32>,
    ) -> Result<Vec<JobId>> {
        let query = sqlx::query_scalar!(
            r#"SELECT DISTINCT coalesce(kept_from, job_id) AS "job!" FROM contributions
               WHERE job_id = $1 AND rank = coalesce($2::bigint, rank) AND slice = coalesce($3::bigint, slice) ORDER BY 1"#,
            id.0,
            rank.map(i64::from),
            slice.map(i64::from)
        );
        Ok(Vec::from_iter(
            query.fetch_all(&self.pool).await?.into_iter().map(JobId),
        ))
    }

    /// The rank and number of the first slice that failed, and whether it was that rank's only one.
    pub async fn first_failure(
        &self,
        id: JobId,
        rank: Option<u32>,
    ) -> Result<Option<(u32, u32, bool)>> {
        let query = sqlx::query!(
            r#"SELECT rank, slice, (SELECT count(*) = 1 FROM contributions WHERE job_id = $1 AND rank = failed.rank) AS "only!"
               FROM (SELECT rank, slice FROM contributions
                     WHERE job_id = $1 AND trouble > 1 AND rank = coalesce($2::bigint, rank) ORDER BY slice LIMIT 1) failed"#,
            id.0,
            rank.map(i64::from)
        );
        let found = query.fetch_optional(&self.pool).await?;
        Ok(found.map(|row| {
            (
                row.rank.cast_unsigned(),
                row.slice.cast_unsigned(),
                row.only,
            )
        }))
    }

    /// Keeps what the launcher itself printed.
    pub async fn add_launcher_log(&self, id: JobId, output: &str) -> Result<()> {
        add(
            &mut *self.pool.acquire().await?,
            id,
            &[(None, None, Stream::Stderr, output.as_bytes())],
        )
        .await
    }
}

/// A rank, its slice, the stream and what was written.
type NewEntry<'a> = (Option<u32>, Option<u32>, Stream, &'a [u8]);

pub(super) async fn add(tx: &mut PgConnection, id: JobId, entries: &[NewEntry<'_>]) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let ranks: Vec<_> = entries
        .iter()
        .map(|entry| entry.0.map(u32::cast_signed))
        .collect();
    let slices: Vec<_> = entries
        .iter()
        .map(|entry| entry.1.map(u32::cast_signed))
        .collect();
    let streams: Vec<_> = entries
        .iter()
        .map(|entry| entry.2 == Stream::Stdout)
        .collect();
    let data: Vec<_> = entries.iter().map(|entry| entry.3).collect();
    sqlx::query!("INSERT INTO logs (job_id, rank, slice, is_stdout, data) SELECT $1, * FROM unnest($2::integer[], $3::integer[], $4::boolean[], $5::bytea[])", id.0, &ranks as &[Option<i32>], &slices as &[Option<i32>], &streams, &data as &[&[u8]]).execute(tx).await?;
    Ok(())
}
