//! Everything that the service keeps in Postgres. No SQL lives outside this module.

mod changes;
mod chunks;
mod contributions;
mod details;
mod files;
mod ingest;
mod jobs;
mod ledger;
mod logs;
mod queue;
mod report;
mod results;
mod retention;

use std::time::Duration;

use anyhow::Context;
use serde::Serialize;
use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};

pub use self::changes::Changes;
pub use self::contributions::{ContributionQuery, Sort, Totals};
pub use self::files::File;
pub use self::ingest::Inspected;
pub use self::jobs::{Job, JobFilter, JobPage, Launch, State};
pub use self::logs::{LogEntry, LogQuery};
pub use self::queue::{Ending, NewJob};
pub use self::results::{ChunkEntry, StoredChunk};
use crate::error::Result;

#[derive(Clone)]
pub struct Store {
    pool: PgPool,
}

impl Store {
    /// Connects, and applies the migrations that the database lacks.
    pub async fn open(options: PgConnectOptions) -> anyhow::Result<Self> {
        use sqlx::{ConnectOptions, Connection};
        let options = options
            .application_name("gatherboard")
            .disable_statement_logging();
        // A pool would retry a refused connection until it times out, and then hide the cause.
        let mut first = options
            .connect()
            .await
            .context("cannot connect to Postgres")?;
        let migrations = sqlx::migrate!("../migrations");
        if let Err(error) = migrations.run(&mut first).await {
            let remedy = match error {
                sqlx::migrate::MigrateError::VersionMissing(_) => {
                    "a newer release has used this database; install that, or restore a backup"
                }
                _ => "cannot migrate the database",
            };
            anyhow::bail!("{remedy} ({error})");
        }
        first.close().await?;
        let pool = PgPoolOptions::new()
            .max_connections(24)
            .acquire_timeout(Duration::from_secs(10))
            .connect_lazy_with(options);
        Ok(Self { pool })
    }

    pub async fn ping(&self) -> Result<()> {
        sqlx::query("SELECT 1").execute(&self.pool).await?;
        Ok(())
    }
}

/// A value for a `json` column, to be bound as `$n::json`. sqlx's own binding is `jsonb`.
fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored documents have string keys")
}

/// A value for a `text` column, which cannot hold NUL.
fn text(value: &str) -> String {
    value.replace('\0', "\u{fffd}")
}

/// Reads back an enum that is stored by its JSON name.
fn named<T: serde::de::DeserializeOwned>(name: String) -> sqlx::Result<T> {
    serde_json::from_value(name.into()).map_err(|error| sqlx::Error::Decode(error.into()))
}
