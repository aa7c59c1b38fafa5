//! What a job's programs printed beside their results.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};
use wire::frame::Stream;

use super::Store;
use crate::error::Result;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogEntry {
    pub id: i64,
    /// Null for the launcher, and for a traced program's ranks together.
    pub rank: Option<u32>,
    pub stream: Stream,
    pub text: String,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LogQuery {
    pub rank: Option<u32>,
    /// Only what was written while this slice of a run was worked on.
    pub slice: Option<u32>,
    /// Only entries after the one with this id: the `next` of the page before.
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
    pub async fn logs(&self, id: i64, wanted: &LogQuery) -> Result<Vec<LogEntry>> {
        let mut query =
            sqlx::QueryBuilder::new("SELECT id, rank, is_stdout, data FROM logs WHERE job_id = ");
        query
            .push_bind(id)
            .push(" AND id > ")
            .push_bind(wanted.cursor.unwrap_or(0));
        if let Some(rank) = wanted.rank {
            query.push(" AND rank = ").push_bind(i64::from(rank));
        }
        if let Some(slice) = wanted.slice {
            query.push(" AND slice = ").push_bind(i64::from(slice));
        }
        query.push(if wanted.tail == Some(true) {
            " ORDER BY id DESC"
        } else {
            " ORDER BY id"
        });
        query.push(" LIMIT ").push_bind(i64::from(wanted.limit()));
        let mut rows: Vec<(i64, Option<i32>, bool, Vec<u8>)> =
            query.build_query_as().fetch_all(&self.pool).await?;
        rows.sort_by_key(|row| row.0);
        let entries = rows
            .into_iter()
            .map(|(id, rank, is_stdout, data)| LogEntry {
                id,
                rank: rank.map(i32::cast_unsigned),
                stream: if is_stdout {
                    Stream::Stdout
                } else {
                    Stream::Stderr
                },
                text: String::from_utf8_lossy(&data).into_owned(),
            });
        Ok(entries.collect())
    }

    /// Whether entries name their slice, as those stored by 0.1.0 do not. With no entries, they do.
    pub async fn has_logs_of_slices(&self, id: i64, rank: Option<u32>) -> Result<bool> {
        let query = sqlx::query_scalar(
            "SELECT slice IS NOT NULL FROM logs WHERE job_id = $1 AND rank = $2 ORDER BY id LIMIT 1",
        );
        let query = query.bind(id).bind(rank.map(i64::from));
        Ok(query.fetch_optional(&self.pool).await?.unwrap_or(true))
    }

    /// The jobs in which these slices ran: this one, or those that a rerun kept them from.
    pub async fn log_sources(
        &self,
        id: i64,
        rank: Option<u32>,
        slice: Option<u32>,
    ) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar(
            "SELECT DISTINCT coalesce(kept_from, job_id) FROM contributions
             WHERE job_id = $1 AND rank = coalesce($2, rank) AND slice = coalesce($3, slice) ORDER BY 1",
        );
        let query = query
            .bind(id)
            .bind(rank.map(i64::from))
            .bind(slice.map(i64::from));
        Ok(query.fetch_all(&self.pool).await?)
    }

    pub async fn has_job(&self, id: i64) -> Result<bool> {
        let query = sqlx::query_scalar("SELECT EXISTS (SELECT FROM jobs WHERE id = $1)");
        Ok(query.bind(id).fetch_one(&self.pool).await?)
    }

    /// The rank and number of the first slice that failed, and whether it was that rank's only one.
    pub async fn first_failure(
        &self,
        id: i64,
        rank: Option<u32>,
    ) -> Result<Option<(u32, u32, bool)>> {
        let query = sqlx::query_as(
            "SELECT rank, slice, (SELECT count(*) = 1 FROM contributions WHERE job_id = $1 AND rank = failed.rank)
             FROM (SELECT rank, slice FROM contributions
                   WHERE job_id = $1 AND trouble > 1 AND rank = coalesce($2, rank) ORDER BY slice LIMIT 1) failed",
        );
        let query = query.bind(id).bind(rank.map(i64::from));
        let found: Option<(i32, i32, bool)> = query.fetch_optional(&self.pool).await?;
        Ok(found.map(|(rank, slice, only)| (rank.cast_unsigned(), slice.cast_unsigned(), only)))
    }

    /// Keeps what the launcher itself printed.
    pub async fn add_launcher_log(&self, id: i64, output: &str) -> Result<()> {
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

pub(super) async fn add(tx: &mut PgConnection, id: i64, entries: &[NewEntry<'_>]) -> Result<()> {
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
    sqlx::query("INSERT INTO logs (job_id, rank, slice, is_stdout, data) SELECT $1, * FROM unnest($2::integer[], $3::integer[], $4::boolean[], $5::bytea[])")
        .bind(id).bind(ranks).bind(slices).bind(streams).bind(data).execute(tx).await?;
    Ok(())
}
