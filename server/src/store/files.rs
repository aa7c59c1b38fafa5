//! The names of uploads. Their bytes are files in the data folder.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Store, text};
use crate::error::Result;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
#[schema(as = Upload)]
pub struct File {
    pub id: String,
    pub name: String,
    pub bytes: i64,
    /// SHA-256 of the content.
    pub hash: String,
}

impl Store {
    pub async fn add_file(&self, file: &File) -> Result<()> {
        sqlx::query("INSERT INTO files (id, name, hash, bytes) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET used_at = now()")
            .bind(&file.id).bind(&file.name).bind(&file.hash).bind(file.bytes).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn file(&self, id: &str) -> Result<Option<File>> {
        let query = sqlx::query_as("SELECT id, name, bytes, hash FROM files WHERE id = $1");
        Ok(query.bind(text(id)).fetch_optional(&self.pool).await?)
    }

    /// As [`Self::file`], and keeps it from being swept away while a job for it is being added.
    pub async fn use_file(&self, id: &str) -> Result<Option<File>> {
        let query = sqlx::query_as(
            "UPDATE files SET used_at = now() WHERE id = $1 RETURNING id, name, bytes, hash",
        );
        Ok(query.bind(text(id)).fetch_optional(&self.pool).await?)
    }
}
