//! Finds what may be deleted, and gives its space back.

use super::Store;
use super::error::Result;
use crate::model::JobId;

impl Store {
    /// Ended jobs older than `days`, and the oldest ended ones beyond `bytes` of results and kept files. The
    /// newest ended job stays whatever its size, so that its user can fetch it.
    pub async fn expired_jobs(&self, days: Option<f64>, bytes: Option<u64>) -> Result<Vec<JobId>> {
        let bytes = bytes.map(|bytes| i64::try_from(bytes).unwrap_or(i64::MAX));
        let query = sqlx::query_scalar!(
            "SELECT id FROM (
                 SELECT id, finished_at, sum(result_bytes + output_bytes) OVER newer AS total, count(finished_at) OVER newer AS place
                 FROM jobs WINDOW newer AS (ORDER BY finished_at DESC NULLS FIRST, id DESC)) jobs
             WHERE extract(epoch FROM now() - finished_at) > $1::float8 * 86400 OR (place > 1 AND total > $2::bigint)
             ORDER BY finished_at", days, bytes
        );
        Ok(Vec::from_iter(
            query.fetch_all(&self.pool).await?.into_iter().map(JobId),
        ))
    }

    /// Forgets the uploads that no job names and that were last used more than `seconds` ago.
    /// Gives the hashes that no upload has any longer.
    pub async fn forget_unused_files(&self, seconds: f64) -> Result<Vec<String>> {
        let query = sqlx::query_scalar!(
            r#"WITH named AS (SELECT DISTINCT unnest(file_ids) AS id FROM jobs),
             gone AS (DELETE FROM files WHERE extract(epoch FROM now() - used_at) > $1::float8
                      AND NOT EXISTS (SELECT FROM named WHERE named.id = files.id) RETURNING id, hash)
             SELECT hash AS "hash!" FROM gone EXCEPT SELECT hash FROM files WHERE id NOT IN (SELECT id FROM gone)"#,
            seconds
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Lets new results use the space of deleted ones at once, and returns free space at the end
    /// of the table to the file system.
    pub async fn reclaim(&self) -> Result<()> {
        sqlx::raw_sql("VACUUM (SKIP_LOCKED) blocks, chunks, logs, output_parts")
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
