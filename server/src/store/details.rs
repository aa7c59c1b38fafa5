//! What a job keeps beside its result: its rounds, and the documents of its kind.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};
use wire::frame::Round;

use super::error::Result;
use super::{Store, json, text};
use crate::model::JobId;

impl Store {
    /// Up to `limit` rounds, from round `first`.
    pub async fn rounds(&self, id: JobId, first: i64, limit: u32) -> Result<Vec<Round>> {
        let query = sqlx::query_scalar!(
            r#"SELECT body AS "body: Json<Round>" FROM rounds WHERE job_id = $1 AND number >= $2 ORDER BY number LIMIT $3"#,
            id.0,
            first,
            i64::from(limit)
        );
        let rounds = query.fetch_all(&self.pool).await?;
        Ok(rounds.into_iter().map(|round| round.0).collect())
    }

    pub async fn detail<T: DeserializeOwned + Send + Unpin + 'static>(
        &self,
        id: JobId,
        kind: &str,
        key: i64,
    ) -> Result<Option<T>> {
        let query = sqlx::query_scalar!(
            r#"SELECT body AS "body: Json<T>" FROM details WHERE job_id = $1 AND kind = $2 AND key = $3"#,
            id.0,
            kind,
            key
        );
        let body = query.fetch_optional(&self.pool).await?;
        Ok(body.map(|body| body.0))
    }

    pub async fn put_detail(
        &self,
        id: JobId,
        kind: &str,
        key: i64,
        body: &(impl Serialize + Sync),
    ) -> Result<()> {
        put(&self.pool, id, kind, key, body).await
    }
}

pub(super) async fn put(
    executor: impl PgExecutor<'_>,
    id: JobId,
    kind: &str,
    key: i64,
    body: &(impl Serialize + Sync),
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO details SELECT id, $2, $3, $4::text::json FROM jobs WHERE id = $1
         ON CONFLICT (job_id, kind, key) DO UPDATE SET body = excluded.body",
        id.0,
        text(kind),
        key,
        json(body)
    )
    .execute(executor)
    .await?;
    Ok(())
}

pub(super) async fn add_rounds(tx: &mut PgConnection, id: JobId, rounds: &[&Round]) -> Result<()> {
    if !rounds.is_empty() {
        let (numbers, bodies): (Vec<i64>, Vec<String>) = rounds
            .iter()
            .map(|round| (round.number.cast_signed(), json(round)))
            .unzip();
        sqlx::query!("INSERT INTO rounds SELECT $1, number, body::json FROM unnest($2::bigint[], $3::text[]) AS new (number, body)", id.0, &numbers, &bodies).execute(tx).await?;
    }
    Ok(())
}
