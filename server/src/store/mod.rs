//! Everything that the service keeps in Postgres. No SQL lives outside this module.
//!
//! The compiler checks each query against its description in `.sqlx/`. After changing a query or
//! adding a migration, run `scripts/describe-queries.sh`.

mod attempts;
mod changes;
mod chunks;
mod compression;
pub mod connection;
mod contributions;
mod details;
mod error;
mod files;
mod ingest;
mod jobs;
mod ledger;
mod logs;
mod outputs;
mod queue;
mod report;
mod results;
mod retention;

use serde::Serialize;
use sqlx::{Connection, PgPool, Postgres, Transaction};

pub use self::attempts::{FIRST_LAUNCH, Loss};
pub use self::changes::Changes;
pub use self::compression::compress;
pub use self::contributions::{ContributionQuery, Totals};
use self::error::Result;
pub use self::error::StoreError;
pub use self::files::File;
pub use self::ingest::Inspected;
pub use self::jobs::{Job, JobFilter};
pub use self::ledger::STRIP_RUNS;
pub use self::logs::{LogEntry, LogQuery};
pub use self::outputs::Output;
pub use self::queue::{Ending, NewJob};
pub use self::results::{ChunkEntry, StoredChunk};
use crate::postgres::Server;

#[derive(Clone)]
pub struct Store {
    pool: PgPool,
}

impl Store {
    /// Connects, and applies the migrations that the database lacks.
    pub async fn open(server: &Server) -> anyhow::Result<Self> {
        let mut checked = connection::check(server).await?;
        for warning in &checked.warnings {
            tracing::warn!("{warning}");
        }
        let migrations = sqlx::migrate!("../migrations");
        if let Err(error) = migrations.run(&mut checked.connection).await {
            let remedy = match error {
                sqlx::migrate::MigrateError::VersionMissing(_) => {
                    "a newer release has used this database; install that, or restore a backup"
                }
                _ => "cannot migrate the database",
            };
            anyhow::bail!("{remedy} ({error})");
        }
        let pool = checked.into_pool(server).await?;
        Ok(Self { pool })
    }

    pub async fn ping(&self) -> Result<()> {
        self.pool.acquire().await?.ping().await?;
        Ok(())
    }

    /// For a query whose best plan depends on its values, such as one with optional filters.
    /// Postgres would else settle on one plan for all values after five runs.
    async fn without_kept_plans(&self) -> Result<Transaction<'static, Postgres>> {
        let begin = "BEGIN; SET LOCAL plan_cache_mode = force_custom_plan";
        Ok(self.pool.begin_with(begin).await?)
    }
}

/// A value for a `json` column, to be bound as `$n::text::json`. sqlx's own binding is `jsonb`.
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
