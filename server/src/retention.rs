//! Deletes old jobs as the operator asks, and uploads that no job needs.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::app::App;
use crate::error::Result;
use crate::{input, uploads};

/// An upload that no job names is kept this long, or `--keep-days` if that is less.
const UNUSED_UPLOAD_DAYS: f64 = 1.0;

pub async fn run(app: App) {
    let period = Duration::from_secs(if app.config.test_hooks { 1 } else { 60 });
    loop {
        // A fault is logged where it is met; the next sweep tries again.
        let _ = sweep(&app).await;
        tokio::time::sleep(period).await;
    }
}

async fn sweep(app: &App) -> Result<()> {
    let (days, size) = (app.config.keep_days, app.config.keep_size);
    if days.is_some() || size.is_some() {
        let expired = app.store.expired_jobs(days, size).await?;
        for &id in &expired {
            app.store.delete_job(id).await?;
            tracing::info!(job = id.0, "deleted by retention");
        }
        if !expired.is_empty() {
            app.store.reclaim().await?;
        }
    }
    let grace = days.unwrap_or(UNUSED_UPLOAD_DAYS).min(UNUSED_UPLOAD_DAYS) * 86_400.0;
    let forgotten = app.store.forget_unused_files(grace).await?;
    let dir = app.data_dir.uploads();
    Ok(tokio::task::spawn_blocking(move || remove_files(&dir, &forgotten)).await??)
}

/// Only what this database has just forgotten goes: a folder may have served another before.
fn remove_files(dir: &Path, forgotten: &[String]) -> std::io::Result<()> {
    for hash in forgotten {
        let _ = input::remove_derived(&dir.join(hash));
        let _ = fs::remove_file(dir.join(hash));
    }
    for entry in fs::read_dir(dir)?.flatten() {
        let idle = entry
            .metadata()
            .and_then(|found| found.modified())
            .ok()
            .and_then(|at| at.elapsed().ok());
        // What a killed service was receiving.
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(uploads::ARRIVING)
            && idle.is_some_and(|idle| idle > Duration::from_secs(3600))
        {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
