//! Wakes whoever waits for a job to change. A notification only wakes: the row is the truth.

use std::time::Duration;

use sqlx::PgConnection;
use sqlx::postgres::{PgListener, PgNotification};
use tokio::sync::broadcast;

use super::Store;
use super::error::Result;
use crate::model::JobId;

/// Notifications are lost while the listener reconnects, so nobody waits longer than this.
const POLL: Duration = Duration::from_secs(1);

const CHANNEL: &str = "gatherboard";
/// A running job's batches come many times a second, and most who wait have no use for them.
const BATCH_CHANNEL: &str = "gatherboard_batches";

/// Raises the job's version, and tells every service once the transaction commits.
pub(super) async fn announce(tx: &mut PgConnection, id: JobId) -> Result<()> {
    notify(tx, id, CHANNEL).await
}

/// The same for a stored batch, which leaves the job's state as it is.
pub(super) async fn announce_batch(tx: &mut PgConnection, id: JobId) -> Result<()> {
    notify(tx, id, BATCH_CHANNEL).await
}

async fn notify(tx: &mut PgConnection, id: JobId, channel: &str) -> Result<()> {
    sqlx::query!(
        "WITH changed AS (UPDATE jobs SET version = version + 1 WHERE id = $1)
         SELECT FROM pg_notify($2, $1::text)",
        id.0,
        channel
    )
    .execute(tx)
    .await?;
    Ok(())
}

#[derive(Clone)]
pub struct Changes {
    all: broadcast::Sender<JobId>,
    without_batches: broadcast::Sender<JobId>,
}

pub struct Watch {
    changes: broadcast::Receiver<JobId>,
    job: Option<JobId>,
}

impl Store {
    pub async fn listen(&self) -> Result<Changes> {
        let mut listener = PgListener::connect_with(&self.pool).await?;
        listener.listen_all([CHANNEL, BATCH_CHANNEL]).await?;
        let changes = Changes {
            all: broadcast::Sender::new(1024),
            without_batches: broadcast::Sender::new(1024),
        };
        let senders = changes.clone();
        tokio::spawn(async move {
            loop {
                match listener.recv().await {
                    Ok(note) => senders.pass_on(&note),
                    Err(_) => tokio::time::sleep(POLL).await,
                }
            }
        });
        Ok(changes)
    }
}

impl Changes {
    fn pass_on(&self, note: &PgNotification) {
        if let Ok(id) = note.payload().parse() {
            let _ = self.all.send(id);
            if note.channel() != BATCH_CHANNEL {
                let _ = self.without_batches.send(id);
            }
        }
    }

    /// Watches one job, or all. Call it before the read whose change you will wait for.
    pub fn watch(&self, job: Option<JobId>) -> Watch {
        Watch {
            changes: self.all.subscribe(),
            job,
        }
    }

    /// The same, for one who waits for a job to be queued, cancelled or ended.
    pub fn watch_states(&self, job: Option<JobId>) -> Watch {
        Watch {
            changes: self.without_batches.subscribe(),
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
