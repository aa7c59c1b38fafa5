//! Runs one claimed job to its end.

mod provenance;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, timeout};
use wire::plan::{self, Kept, Plan, RunPlan, Tuning};
use wire::spec::Kind;
use wire::valid::{Program, ValidSpec};

use super::outage::despite_outage;
use super::verify;
use crate::app::App;
use crate::data_dir::random_token;
use crate::error::{Problem, Result};
use crate::launch::{Event, Process, Request};
use crate::model::State;
use crate::running::Running;
use crate::store::{Ending, Job, StoreError};
use crate::{jobs, uploads};

/// How long a master may send nothing. It sends a request every few seconds from the moment it starts.
const SILENCE: Duration = Duration::from_secs(90);
/// The master enforces a job's time limit, and can name the ranks. This is for when it does not.
const TIMEOUT_GRACE: Duration = Duration::from_secs(20);
/// How long MPI gets to shut down by itself.
const EXIT_GRACE: Duration = Duration::from_secs(10);

/// Boxed, since a verification runs a second job from inside the first.
fn run_boxed(app: App, job: Job) -> BoxFuture<'static, ()> {
    Box::pin(run(app, job))
}

pub async fn run(app: App, job: Job) {
    let held = app.running.hold(job.id);
    tracing::info!(
        job = job.id,
        kind = job.kind.as_str(),
        ranks = job.ranks,
        "started"
    );
    let started = async {
        let running = Arc::new(despite_outage(&app, || prepare(&app, &job)).await?);
        held.open(running.clone());
        let request = Request {
            id: job.id,
            spec: &job.spec,
            service_url: &app.url,
            token: &running.token,
            data_dir: app.data_dir.path(),
        };
        let (process, launch) = app
            .launchers
            .start(&request)
            .map_err(|error| Problem::internal(format!("{error:#}")))?;
        let _ = app.store.set_launch(job.id, &launch, "Running.").await;
        Ok::<_, Problem>((running, process, launch.waiting.is_some()))
    };
    let (running, mut process, waiting) = match started.await {
        Ok(started) => started,
        Err(problem) => {
            return finish(
                &app,
                job.id,
                Ending::failed(format!("The job could not start. {problem}")),
            )
            .await;
        }
    };
    let limit = job.spec.timeout_s.map(Duration::from_secs_f64);
    let mut ending = watch(&app, &running, &mut process, limit, waiting).await;
    if ending.state != State::Succeeded {
        // A run's ranks tell this themselves. A traced program only dies, often of SIGBUS.
        if job.kind == Kind::Trace
            && ending.state == State::Failed
            && let Some(full) = process.full_scratch()
        {
            ending = Ending::failed(format!("{full} {}", ending.summary));
        }
        process.stop().await;
        if let Some(cause) = process.cause().filter(|_| ending.state == State::Failed) {
            ending = Ending::failed(cause);
        }
        if !process.output().trim().is_empty() {
            let output = process.output();
            let _ = despite_outage(&app, || app.store.add_launcher_log(job.id, &output)).await;
        }
    } else if let Plan::Run(plan) = &running.plan
        && plan.spec.verify
    {
        let _ = timeout(EXIT_GRACE, process.exited()).await;
        ending = verify::verify(&app, &job, plan, ending, run_boxed).await;
    }
    // The verdict must not be told without these findings, so this too waits for the database.
    let succeeded = ending.state == State::Succeeded;
    while provenance::add_findings(&app.store, &running, succeeded)
        .await
        .is_err_and(|problem| problem.is_passing())
    {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    // A success is told at once: the result is whole, and MPI takes a while to shut down.
    finish(&app, job.id, ending).await;
    let _ = timeout(EXIT_GRACE, process.exited()).await;
    process.stop().await;
}

/// Tries until the database takes it.
async fn finish(app: &App, id: i64, ending: Ending) {
    tracing::info!(job = id, state = ending.state.as_str(), "ended");
    while app
        .store
        .finish(id, &ending)
        .await
        .map_err(Problem::from)
        .is_err_and(|problem| problem.status >= 500 || problem.is_passing())
    {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn prepare(app: &App, job: &Job) -> Result<Running> {
    let resolved = jobs::resolve(app, app.store.secret_spec(job).await?).await?;
    let (slices, input) = (resolved.slices(), resolved.input);
    let files = Vec::from_iter(resolved.files.iter().map(|file| plan::File {
        name: file.name.clone(),
        bytes: file.bytes.cast_unsigned(),
    }));
    let plan = match resolved.valid {
        ValidSpec::Run(spec) => Plan::Run(Box::new(RunPlan {
            files,
            slices,
            columns: Vec::from_iter(input.iter().flat_map(|input| input.about.columns.clone())),
            array: input.as_ref().and_then(|input| input.array.clone()),
            kept: kept_slices(app, job).await?,
            heading: Some(job.heading.clone()).filter(|heading| *heading != Default::default()),
            tuning: match app.config.test_hooks {
                true => test_tuning(&spec.program),
                false => Tuning::default(),
            },
            spec: *spec,
        })),
        ValidSpec::Replay(spec) => Plan::Replay(spec),
        ValidSpec::Trace(spec) => Plan::Trace(spec, files),
    };
    Ok(Running {
        id: job.id,
        token: random_token(),
        kind: job.kind,
        plan,
        output: resolved.spec.output(),
        files: Vec::from_iter(resolved.files.iter().map(|file| uploads::path(app, file))),
        input,
        heading: job.heading.clone().into(),
        heard: Default::default(),
        ending: Default::default(),
    })
}

async fn kept_slices(app: &App, job: &Job) -> Result<Vec<Kept>> {
    if job.rerun_of.is_none() {
        return Ok(Vec::new());
    }
    let kept = |(slice, rank): (i32, i32)| Kept {
        slice: slice.cast_unsigned(),
        rank: rank.cast_unsigned(),
    };
    Ok(app
        .store
        .kept_slices(job.id)
        .await?
        .into_iter()
        .map(kept)
        .collect())
}

fn test_tuning(program: &Program) -> Tuning {
    let piece_bytes = program
        .env
        .get("GATHERBOARD_TEST_PIECE_BYTES")
        .and_then(|bytes| bytes.parse().ok());
    let fault = program
        .env
        .get("GATHERBOARD_TEST_FAULT")
        .and_then(|name| serde_json::from_value(name.as_str().into()).ok());
    Tuning {
        piece_bytes: piece_bytes.unwrap_or(Tuning::default().piece_bytes),
        fault,
    }
}

/// Waits for whatever ends the job first.
async fn watch(
    app: &App,
    running: &Running,
    process: &mut Process,
    limit: Option<Duration>,
    mut waiting: bool,
) -> Ending {
    let mut endings = running.ending.subscribe();
    let mut stop_asked = std::pin::pin!(stop_asked(app, running.id));
    let mut ticks = tokio::time::interval(Duration::from_secs(1));
    let mut since = Instant::now();
    loop {
        if let Some(ending) = endings.borrow_and_update().clone() {
            return ending;
        }
        tokio::select! {
            biased;
            _ = endings.changed() => {}
            () = app.stopping.cancelled() => {
                return Ending::failed("The service was stopped while this job ran. What was stored is kept; rerun the failed slices.");
            }
            ending = &mut stop_asked => return ending,
            event = process.next() => match event {
                Event::Exited(how) => return Ending::failed(how),
                Event::Changed(launch) => {
                    if waiting {
                        since = Instant::now();
                    }
                    waiting = launch.waiting.is_some();
                    let summary = launch.waiting.as_ref().map_or("Running.".into(), |why| format!("Waiting for the cluster: {why}"));
                    let _ = app.store.set_launch(running.id, &launch, &summary).await;
                }
            },
            _ = ticks.tick(), if !waiting => {
                if let Some(limit) = limit.filter(|&limit| since.elapsed() > limit + TIMEOUT_GRACE) {
                    return Ending::failed(format!("The job ran past its timeout of {} s. Raise timeout_s.", limit.as_secs_f64()));
                }
                let (heard, allowed) = match *running.heard.borrow() {
                    Some(at) => (at.max(since), SILENCE),
                    None => (since, SILENCE + process.slow_start),
                };
                if heard.elapsed() > allowed {
                    return Ending::failed(process.silent(allowed.as_secs()));
                }
            }
        }
    }
}

async fn stop_asked(app: &App, id: i64) -> Ending {
    let mut watch = app.changes.watch(Some(id));
    loop {
        match app.store.job(id).await {
            Ok(job) if job.cancel_requested || job.state.has_ended() => break,
            Err(StoreError::NoSuchJob(_)) => break,
            _ => watch.changed().await,
        };
    }
    Ending {
        state: State::Cancelled,
        summary: "Cancelled. What was stored until then is kept as a partial result.".into(),
    }
}
