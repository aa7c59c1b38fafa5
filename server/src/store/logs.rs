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

    /// Keeps what the launcher itself printed.
    pub async fn add_launcher_log(&self, id: i64, output: &str) -> Result<()> {
        add(
            &mut *self.pool.acquire().await?,
            id,
            &[(None, Stream::Stderr, output.as_bytes())],
        )
        .await
    }
}

pub(super) async fn add(
    tx: &mut PgConnection,
    id: i64,
    entries: &[(Option<u32>, Stream, &[u8])],
) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let ranks: Vec<_> = entries
        .iter()
        .map(|entry| entry.0.map(u32::cast_signed))
        .collect();
    let streams: Vec<_> = entries
        .iter()
        .map(|entry| entry.1 == Stream::Stdout)
        .collect();
    let data: Vec<_> = entries.iter().map(|entry| entry.2).collect();
    sqlx::query("INSERT INTO logs (job_id, rank, is_stdout, data) SELECT $1, * FROM unnest($2::integer[], $3::boolean[], $4::bytea[])")
        .bind(id).bind(ranks).bind(streams).bind(data).execute(tx).await?;
    Ok(())
}
