//! What users do with jobs, whether by the API or by a page.

use std::convert::Infallible;
use std::time::Duration;

use trace_format::capture::Selector;
use wire::SpecError;
use wire::plan::Slice;
use wire::spec::{JobSpec, Kind};
use wire::valid::ValidSpec;

use crate::app::App;
use crate::error::{Problem, Result};
use crate::input::{self, Input};
use crate::model::JobId;
use crate::model::State;
use crate::store::{File, Job, NewJob};
use crate::uploads;

/// A spec that can run here, with what it names.
pub struct Resolved {
    /// As it is stored.
    pub spec: JobSpec,
    pub valid: ValidSpec,
    pub files: Vec<File>,
    pub input: Option<Input>,
}

impl Resolved {
    pub fn slices(&self) -> Vec<Slice> {
        match (&self.input, &self.valid) {
            (Some(input), _) => input.slices.clone(),
            (None, ValidSpec::Run(run)) => vec![Slice::default(); run.program.ranks as usize],
            (None, _) => Vec::new(),
        }
    }

    pub fn into_new_job<'a>(self) -> NewJob<'a> {
        NewJob {
            slices: self.slices().len(),
            input: self.input.map(|input| input.about),
            spec: self.spec,
            ..NewJob::default()
        }
    }
}

async fn upload(app: &App, id: &str, field: &str) -> Result<File> {
    let missing = || {
        let id = table::excerpt(id.as_bytes());
        Problem::invalid(
            field,
            format!(
                "There is no upload `{id}`. Send the file to /api/v1/files, and give the id that comes back."
            ),
        )
    };
    let file = app.store.use_file(id).await?;
    let file = file
        .filter(|file| uploads::path(app, file).exists())
        .ok_or_else(missing)?;
    uploads::check(app, &file, field).await?;
    Ok(file)
}

/// What this service does not allow, of a spec that another might run.
pub fn beyond_service(app: &App, spec: &JobSpec) -> Vec<SpecError> {
    let most = app.config.max_ranks;
    let too_many = (spec.worker_ranks() > most && spec.recording.is_none()).then(|| {
        let remedy = "Ask for fewer, or raise --max-ranks.";
        SpecError::new(
            "ranks",
            format!("This service starts at most {most} ranks. {remedy}"),
        )
    });
    let capture = (spec.capture.as_ref()).and_then(|site| site.parse::<Selector>().err());
    too_many
        .into_iter()
        .chain(capture.map(|remedy| SpecError::new("capture", remedy)))
        .chain(app.launchers.admit(spec).err())
        .collect()
}

/// Gives a spec that names no input file one: its folder's listing, saved as an upload. The job and
/// its reruns then have the same rows, whatever becomes of the folder.
async fn list_folder(app: &App, spec: &mut JobSpec) -> Result<()> {
    if spec
        .input
        .as_ref()
        .is_none_or(|input| !input.file.is_empty())
    {
        return Ok(());
    }
    spec.validate()?;
    let (format, cwd) = (spec.input_format().unwrap_or_default(), spec.cwd.clone());
    if let Some(input) = &mut spec.input
        && let Some(folder) = input.folder.clone()
    {
        let list = move || input::folder::list(&folder, cwd.as_deref(), format);
        let listing = tokio::task::spawn_blocking(list).await??;
        let content = futures_util::stream::iter([Ok::<_, Infallible>(listing.content.into())]);
        input.file = uploads::save(app, &listing.name, content).await?.id;
    }
    Ok(())
}

/// Checks a spec against this service and its uploads, and cuts its input. Stores no job.
pub async fn resolve(app: &App, mut spec: JobSpec) -> Result<Resolved> {
    list_folder(app, &mut spec).await?;
    let source = match &spec.input {
        Some(input) => {
            let file = upload(app, &input.file, "input.file").await?;
            let sheet = input.sheet.clone();
            input::settle_list(&file.name, &mut spec);
            Some(input::Upload {
                path: uploads::path(app, &file),
                name: file.name,
                sheet,
                max_bytes: app.config.max_upload,
                data_dir: app.data_dir.clone(),
            })
        }
        None => None,
    };
    if let Some(source) = &source {
        input::settle_format(&source.path, &mut spec)?;
    }
    let valid = spec.validate()?;
    if let Some(fault) = beyond_service(app, &spec).into_iter().next() {
        return Err(fault.into());
    }
    let mut files: Vec<File> = Vec::new();
    for id in &spec.files {
        let file = upload(app, id, "files").await?;
        if files.iter().any(|other| other.name == file.name) {
            return Err(Problem::invalid(
                "files",
                format!(
                    "Two files are named {}. Upload one under another name.",
                    file.name
                ),
            ));
        }
        files.push(file);
    }
    for (field, name) in [("stdin", &spec.stdin), ("recording", &spec.recording)] {
        if name
            .as_ref()
            .is_some_and(|name| files.iter().all(|file| file.name != *name))
        {
            return Err(Problem::invalid(
                field,
                "Give the name of one of the job's files.",
            ));
        }
    }
    tokio::task::spawn_blocking(move || {
        let input = if let (Some(source), ValidSpec::Run(run)) = (source, &valid)
            && let Some(reading) = &run.input
        {
            Some(source.open(reading, run)?)
        } else {
            None
        };
        Ok(Resolved {
            spec,
            valid,
            files,
            input,
        })
    })
    .await?
}

pub async fn submit(app: &App, spec: JobSpec, idempotency_key: Option<&str>) -> Result<Job> {
    let new = NewJob {
        idempotency_key,
        ..resolve(app, spec).await?.into_new_job()
    };
    Ok(app.store.insert_job(new, app.config.max_queued).await?)
}

/// Whether a rerun could keep some of this job's slices.
pub fn can_rerun_failed(job: &Job) -> bool {
    job.kind == Kind::Run && matches!(job.state, State::Failed | State::Cancelled) && !job.assembled
}

/// Submits a job's spec again. With `only_failed`, the slices that succeeded are copied, not run.
/// `ranks` takes the place of the spec's.
pub async fn rerun(
    app: &App,
    id: JobId,
    only_failed: bool,
    ranks: Option<u32>,
    idempotency_key: Option<&str>,
) -> Result<Job> {
    let earlier = app.store.job(id).await?;
    if only_failed && !can_rerun_failed(&earlier) {
        return Err(Problem::conflict(format!(
            "Job {id} has no failed slices to run again. Rerun it whole."
        )));
    }
    let mut spec = app.store.secret_spec(&earlier).await?;
    if let Some(ranks) = ranks.filter(|&ranks| ranks != earlier.ranks) {
        if only_failed {
            let remedy =
                "Slices can be kept only on the same number of ranks. Rerun the job whole.";
            return Err(Problem::invalid("ranks", remedy));
        }
        spec.ranks = Some(ranks);
    }
    let resolved = resolve(app, spec).await?;
    let rows_now = resolved.input.as_ref().map(|input| input.about.rows);
    if only_failed && earlier.input.as_ref().map(|about| about.rows) != rows_now {
        return Err(Problem::conflict(format!(
            "This release finds other rows in the input than job {id} did, so its slices cannot be kept. Rerun it whole."
        )));
    }
    // A key counts for this rerun alone. No header holds a newline, so no submitted job has this one.
    let key = idempotency_key.map(|key| format!("{key}\nrerun {id} {only_failed}"));
    let new = NewJob {
        idempotency_key: key.as_deref(),
        rerun_of: Some(id),
        keep_good_slices: only_failed,
        ..resolved.into_new_job()
    };
    Ok(app.store.insert_job(new, app.config.max_queued).await?)
}

/// Returns once the job's processes are gone, or after ten seconds.
pub async fn cancel(app: &App, id: JobId) -> Result<Job> {
    app.store.cancel(id).await?;
    wait(app, id, Duration::from_secs(10)).await
}

pub async fn delete(app: &App, id: JobId) -> Result<()> {
    app.store.delete_job(id).await?;
    // Someone who deletes a job to make room should not have to wait for autovacuum.
    let store = app.store.clone();
    tokio::spawn(async move { store.reclaim().await });
    Ok(())
}

/// The job once it has ended, or as it is after `timeout`.
pub async fn wait(app: &App, id: JobId, timeout: Duration) -> Result<Job> {
    let deadline = tokio::time::Instant::now() + timeout;
    let mut watch = app.changes.watch_states(Some(id));
    loop {
        let job = app.store.job(id).await?;
        if job.state.has_ended()
            || tokio::time::Instant::now() >= deadline
            || app.stopping.is_cancelled()
        {
            return Ok(job);
        }
        let _ = tokio::time::timeout_at(deadline, watch.changed()).await;
    }
}
