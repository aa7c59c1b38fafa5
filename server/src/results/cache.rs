//! What was worked out from the result of a job that has ended. Its readers write nothing to the
//! database: what they work out stays in memory, and only the scheduler stores it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use crate::error::{Problem, Result};
use crate::model::JobId;
use crate::store::{Job, Store};

const MAX_BYTES: usize = 8 << 20;

struct Entry {
    job: JobId,
    kind: &'static str,
    key: i64,
    json: Arc<Box<RawValue>>,
}

/// Oldest first.
fn recent() -> MutexGuard<'static, VecDeque<Entry>> {
    static RECENT: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());
    RECENT.lock().unwrap_or_else(PoisonError::into_inner)
}

fn recall(job: JobId, kind: &str, key: i64) -> Option<Arc<Box<RawValue>>> {
    let is_wanted = |entry: &&Entry| (entry.job, entry.kind, entry.key) == (job, kind, key);
    Some(recent().iter().find(is_wanted)?.json.clone())
}

fn remember(entry: Entry) {
    let mut recent = recent();
    recent.push_back(entry);
    while recent.len() > 1
        && recent
            .iter()
            .map(|entry| entry.json.get().len())
            .sum::<usize>()
            > MAX_BYTES
    {
        recent.pop_front();
    }
}

/// The detail that is stored or remembered under `kind` and `key`, or else what `work` gives.
pub(super) async fn cached<T, Work>(
    store: &Store,
    job: &Job,
    kind: &'static str,
    key: usize,
    work: impl FnOnce(Store, Job) -> Work,
) -> Result<T>
where
    T: Serialize + DeserializeOwned + Send + Sync + Unpin + 'static,
    Work: Future<Output = Result<T>> + Send + 'static,
{
    let (id, key) = (job.id, key as i64);
    if let Some(json) = recall(id, kind, key) {
        return serde_json::from_str(json.get()).map_err(Problem::internal);
    }
    if let Some(stored) = store.detail(id, kind, key).await? {
        return Ok(stored);
    }
    let work = work(store.clone(), job.clone());
    if !job.state.has_ended() {
        return work.await;
    }
    // A task of its own finishes even if the reader, or a proxy, does not wait for it.
    let task = tokio::spawn(async move {
        let body = work.await?;
        let json = to_raw_value(&body).map_err(Problem::internal)?.into();
        remember(Entry {
            job: id,
            kind,
            key,
            json,
        });
        Ok(body)
    });
    task.await?
}

/// Moves what is remembered of a job into the database.
pub(super) async fn store_all(store: &Store, id: JobId) -> Result<()> {
    let own: VecDeque<Entry> = {
        let mut recent = recent();
        let (own, others) = recent.drain(..).partition(|entry| entry.job == id);
        *recent = others;
        own
    };
    for entry in own {
        store
            .put_detail(id, entry.kind, entry.key, &*entry.json)
            .await?;
    }
    Ok(())
}
