//! Works out what a job's pages show first, so that no reader waits for it.

use std::time::Duration;

use rules::Layout;
use tokio_util::sync::CancellationToken;
use trace::Profile;
use wire::spec::{Assembly, Kind};

use super::cache::{cached, store_all};
use super::{View, digests, image, overview, placement};
use crate::error::Result;
use crate::store::{Job, Store};

/// A smaller result is summarised while its page is drawn.
const LARGE_RESULT_BYTES: u64 = 4 << 20;
/// Where rows are still to be digested, the download that follows a run has the cores first.
const DOWNLOAD_FIRST: Duration = Duration::from_secs(2);

/// Call it once the job has ended.
pub async fn prepare(store: &Store, job: &Job, stopping: &CancellationToken) -> Result<()> {
    if job.kind == Kind::Trace {
        traced_layout(store, job).await?;
    }
    if job.result_bytes > LARGE_RESULT_BYTES {
        let entries = store.chunk_entries(job).await?;
        if entries.iter().any(digests::is_postponed) {
            let _ = tokio::time::timeout(DOWNLOAD_FIRST, stopping.cancelled()).await;
        }
        if let Some(view) = View::of(job) {
            overview(store, job, &view, 0).await?;
        }
        image(store, job, 0).await?;
        if job.assembled && matches!(job.spec.output().assembly, Some(Assembly::Place { .. })) {
            placement(store, job, 0..0, 1).await?;
        }
    } else if job.kind != Kind::Trace {
        return Ok(());
    }
    store_all(store, job.id).await
}

/// The call that a trace's page leads with. It is kept apart, because a whole profile can be large.
pub async fn traced_layout(store: &Store, job: &Job) -> Result<Option<Layout>> {
    let first = |store: Store, job: Job| async move {
        let profile: Option<Profile> = store.detail(job.id, Profile::KEY, 0).await?;
        Ok(profile.and_then(|profile| profile.sites.into_iter().find_map(|site| site.layout)))
    };
    cached(store, job, "outline", 0, first).await
}
