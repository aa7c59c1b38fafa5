//! Takes jobs from the queue while there is room, and keeps their leases.

mod outage;
mod runner;
mod verify;

use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::task::TaskTracker;

pub use self::verify::Verification;
use crate::app::App;
use crate::error::Result;
use crate::model::JobId;
use crate::results;
use crate::store::{Ending, Loss};

const RENEW: Duration = Duration::from_secs(3);

/// Returns once the service is stopping, and its jobs have ended and have their summaries.
pub async fn run(app: App) {
    let leases = tokio::spawn(keep_leases(app.clone()));
    let (mut jobs, summaries) = (JoinSet::new(), TaskTracker::new());
    let mut watch = app.changes.watch_states(None);
    while !app.stopping.is_cancelled() {
        while jobs.try_join_next().is_some() {}
        let has_room = jobs.len() < app.config.max_running as usize;
        // A fault of the database is logged where it is met; the next turn tries again.
        if has_room && let Ok(Some(job)) = app.store.claim(&app.id).await {
            let (app, id, summaries) = (app.clone(), job.id, summaries.clone());
            jobs.spawn(async move {
                runner::run(app.clone(), job).await;
                summaries.spawn(summarise(app, id));
            });
            continue;
        }
        tokio::select! {
            _ = watch.changed(), if has_room => {}
            Some(_) = jobs.join_next() => {}
            () = app.stopping.cancelled() => {}
        }
    }
    while jobs.join_next().await.is_some() {}
    leases.abort();
    app.launchers.standby.dismiss(true).await;
    summaries.close();
    summaries.wait().await;
}

async fn summarise(app: App, id: JobId) -> Result<()> {
    results::prepare(&app.store, &app.store.job(id).await?, &app.stopping).await
}

async fn keep_leases(app: App) {
    // After an outage, other services get time to renew before their jobs count as abandoned.
    let mut good_turns = 0;
    loop {
        tokio::time::sleep(RENEW).await;
        let owner = app.clone();
        tokio::spawn(async move { owner.launchers.standby.dismiss(false).await });
        let renewed = app.store.renew_leases(&app.id, &app.running.held()).await;
        good_turns = if renewed.is_ok() {
            good_turns + 1
        } else {
            0u64
        };
        if good_turns > 2 {
            let _ = fail_abandoned(&app, false).await;
        }
    }
}

/// Fails the running jobs that no service runs, or queues them again if they have retries left. If
/// `alone`, that is every one that this service does not run.
pub async fn fail_abandoned(app: &App, alone: bool) -> Result<()> {
    let ending = Ending::failed(
        "The service that ran this job was killed or lost its database. What was stored is kept; rerun the failed slices.",
    );
    for id in app.store.abandoned(alone).await? {
        if !app.running.held().contains(&id) {
            tracing::warn!(job = id.0, "abandoned");
            // First, since the job's next launch has a scratch folder of the same kind of name.
            let owner = app.clone();
            tokio::task::spawn_blocking(move || {
                owner.launchers.remove_scratch(owner.data_dir.path(), id)
            })
            .await?;
            let loss = Loss {
                why: &ending.summary,
                ran_ms: 0,
                retries: app.store.job(id).await?.spec.retries.unwrap_or(0),
                requeue: true,
                unless_leased: !alone,
            };
            if loss.retries == 0 || !app.store.relaunch(id, &loss).await? {
                app.store.finish(id, &ending).await?;
            }
        }
    }
    Ok(())
}
