//! Wakes whoever waits for a job to change. A notification only wakes: the row is the truth.

use std::time::Duration;

use sqlx::PgConnection;
use sqlx::postgres::PgListener;
use tokio::sync::broadcast;

use super::Store;
use super::error::Result;
use crate::model::JobId;

/// Notifications are lost while the listener reconnects, so nobody waits longer than this.
const POLL: Duration = Duration::from_secs(1);

/// Raises the job's version, and tells every service once the transaction commits.
pub(super) async fn announce(tx: &mut PgConnection, id: JobId) -> Result<()> {
    sqlx::query!(
        "WITH changed AS (UPDATE jobs SET version = version + 1 WHERE id = $1)
         SELECT FROM pg_notify('gatherboard', $1::text)",
        id.0
    )
    .execute(tx)
    .await?;
    Ok(())
}

#[derive(Clone)]
pub struct Changes(broadcast::Sender<JobId>);

pub struct Watch {
    changes: broadcast::Receiver<JobId>,
    job: Option<JobId>,
}

impl Store {
    pub async fn listen(&self) -> Result<Changes> {
        let mut listener = PgListener::connect_with(&self.pool).await?;
        listener.listen("gatherboard").await?;
        let sender = broadcast::Sender::new(1024);
        let changes = Changes(sender.clone());
        tokio::spawn(async move {
            loop {
                match listener.recv().await {
                    Ok(note) => drop(note.payload().parse().map(|id| sender.send(id))),
                    Err(_) => tokio::time::sleep(POLL).await,
                }
            }
        });
        Ok(changes)
    }
}

impl Changes {
    /// Watches one job, or all. Call it before the read whose change you will wait for.
    pub fn watch(&self, job: Option<JobId>) -> Watch {
        Watch {
            changes: self.0.subscribe(),
            job,
        }
    }
}

impl Watch {
    /// Returns true on a change, and false after a second without word of one.
    pub async fn changed(&mut self) -> bool {
        let relevant = async {
            while self
                .changes
                .recv()
                .await
                .is_ok_and(|id| self.job.is_some_and(|job| job != id))
            {}
        };
        let changed = tokio::time::timeout(POLL, relevant).await.is_ok();
        // The caller reads next, which covers every change announced so far.
        self.changes = self.changes.resubscribe();
        changed
    }
}
