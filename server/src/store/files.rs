//! The names of uploads. Their bytes are files in the data folder.

use super::error::Result;
use super::{Store, text};

#[derive(Clone, Debug)]
pub struct File {
    pub id: String,
    pub name: String,
    pub bytes: i64,
    /// SHA-256 of the content.
    pub hash: String,
}

impl Store {
    pub async fn add_file(&self, file: &File) -> Result<()> {
        sqlx::query!("INSERT INTO files (id, name, hash, bytes) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET used_at = now()", &file.id, &file.name, &file.hash, file.bytes).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn file(&self, id: &str) -> Result<Option<File>> {
        let query = sqlx::query_as!(
            File,
            "SELECT id, name, bytes, hash FROM files WHERE id = $1",
            text(id)
        );
        Ok(query.fetch_optional(&self.pool).await?)
    }

    /// As [`Self::file`], and keeps it from being swept away while a job for it is being added.
    pub async fn use_file(&self, id: &str) -> Result<Option<File>> {
        let query = sqlx::query_as!(
            File,
            "UPDATE files SET used_at = now() WHERE id = $1 RETURNING id, name, bytes, hash",
            text(id)
        );
        Ok(query.fetch_optional(&self.pool).await?)
    }
}
