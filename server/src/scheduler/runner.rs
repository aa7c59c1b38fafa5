//! Runs one claimed job to its end.

mod prepare;
mod provenance;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;
use wire::plan::Plan;
use wire::spec::Kind;

use self::prepare::prepare;
use super::outage::despite_outage;
use super::verify;
use crate::app::App;
use crate::error::{Problem, Result};
use crate::launch::{Event, Process, Request};
use crate::model::JobId;
use crate::model::State;
use crate::running::{Held, Lost, Running};
use crate::store::{Ending, Job, Loss, Store, StoreError};

/// How long a master may send nothing. It sends a request every few seconds from the moment it starts.
const SILENCE: Duration = Duration::from_secs(90);
/// The master enforces a job's time limit, and can name the ranks. This is for when it does not.
const TIMEOUT_GRACE: Duration = Duration::from_secs(20);
/// After a launch that was lost sooner than this, the next waits as long.
const RELAUNCH_PAUSE: Duration = Duration::from_secs(2);

/// How long the end of a job waits for Slurm to tell its id.
const SLURM_ID: Duration = Duration::from_secs(10);

/// Boxed, since a verification runs a second job from inside the first.
fn run_boxed(app: App, job: Job) -> BoxFuture<'static, ()> {
    Box::pin(run(app, job))
}

/// A job's processes, from their start.
struct Launched {
    running: Arc<Running>,
    process: Process,
    /// When the cluster started them; None while they wait in its queue.
    since: Option<Instant>,
}

async fn launch(
    app: &App,
    job: &Job,
    held: &Held<'_>,
    lost_hosts: &[String],
    may_reuse: bool,
) -> Result<Launched> {
    let running = Arc::new(despite_outage(app, || prepare(app, job)).await?);
    held.open(running.clone());
    let request = Request {
        id: job.id,
        spec: &job.spec,
        service_url: &app.url,
        token: &running.token,
        data_dir: app.data_dir.path(),
        lost_hosts,
        may_reuse,
    };
    let (process, launch) = app
        .launchers
        .start(&request)
        .map_err(|error| Problem::internal(format!("{error:#}")))?;
    let _ = app.store.set_launch(job.id, &launch, "Running.").await;
    let since = launch.waiting.is_none().then(Instant::now);
    Ok(Launched {
        running,
        process,
        since,
    })
}

/// Launches the job, and launches it again for as long as it loses its ranks and has retries left.
pub async fn run(app: App, mut job: Job) {
    let held = app.running.hold(job.id);
    tracing::info!(
        job = job.id.0,
        kind = job.kind.as_str(),
        ranks = job.ranks,
        "started"
    );
    let (mut lost_hosts, mut may_reuse) = (Vec::new(), true);
    loop {
        let mut launched = match launch(&app, &job, &held, &lost_hosts, may_reuse).await {
            Ok(launched) => launched,
            Err(problem) => {
                let ending = Ending::failed(format!("The job could not start. {problem}"));
                return finish(&app, job.id, ending).await;
            }
        };
        let limit = job.spec.timeout_s.map(Duration::from_secs_f64);
        let _digests = catch_up_on_digests(app.store.clone(), launched.running.clone());
        let ending = watch(&app, &mut launched, limit).await;
        // Ranks that died while they stood by cost the job nothing.
        let is_untried =
            launched.process.stood_by && !launched.running.has_begun.load(Ordering::Relaxed);
        if ending.is_err() && is_untried && !app.stopping.is_cancelled() {
            launched.process.stop().await;
            may_reuse = false;
            continue;
        }
        let ran = launched
            .since
            .map(|since| since.elapsed())
            .unwrap_or_default();
        let lost = match clear_up(&app, &job, &mut launched.process, ending).await {
            Ok(ending) => return conclude(&app, &job, launched, ending).await,
            Err(lost) => lost,
        };
        let loss = Loss {
            why: &lost.why,
            ran_ms: ran.as_millis() as u64,
            retries: job.spec.retries.unwrap_or(0),
            requeue: app.stopping.is_cancelled(),
            unless_leased: false,
        };
        let next = match ready_next_launch(&app, job.id, &loss).await {
            Some(_) if loss.requeue => return,
            Some(next) => next,
            None => return conclude(&app, &job, launched, Ending::failed(lost.why)).await,
        };
        tracing::warn!(job = job.id.0, why = lost.why, "launching again");
        lost_hosts.extend(lost.hosts);
        job = next;
        if ran < RELAUNCH_PAUSE {
            let _ = timeout(RELAUNCH_PAUSE, app.stopping.cancelled()).await;
        }
    }
}

/// Should this fail, readers digest the rows themselves.
fn catch_up_on_digests(store: Store, running: Arc<Running>) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        let digester = &running.digester;
        let _ = digester.catch_up_when_wanted(&store, running.id).await;
    }))
}

/// The job as its next launch finds it, if it is to have one.
async fn ready_next_launch(app: &App, id: JobId, loss: &Loss<'_>) -> Option<Job> {
    if loss.retries == 0
        || !despite_outage(app, || app.store.relaunch(id, loss))
            .await
            .ok()?
    {
        return None;
    }
    despite_outage(app, || app.store.job(id)).await.ok()
}

/// Ends the processes of a launch that did not succeed, and adds what they tell of the cause.
async fn clear_up(
    app: &App,
    job: &Job,
    process: &mut Process,
    mut ending: Result<Ending, Lost>,
) -> Result<Ending, Lost> {
    let mut summary = match &mut ending {
        Ok(Ending {
            state: State::Succeeded,
            ..
        }) => return ending,
        Ok(Ending {
            state: State::Failed,
            summary,
        })
        | Err(Lost { why: summary, .. }) => Some(summary),
        Ok(_) => None,
    };
    // A run's ranks tell this themselves. A traced program only dies, often of SIGBUS.
    if job.kind == Kind::Trace
        && let (Some(summary), Some(full)) = (&mut summary, process.full_scratch())
    {
        **summary = format!("{full} {summary}");
    }
    process.stop().await;
    if let (Some(summary), Some(cause)) = (summary, process.cause()) {
        cause.clone_into(summary);
    }
    if !process.output().trim().is_empty() {
        let output = process.output();
        let _ = despite_outage(app, || app.store.add_launcher_log(job.id, &output)).await;
    }
    match ending {
        Err(lost) if process.was_cancelled() => Ok(Ending::failed(lost.why)),
        Err(mut lost) => {
            lost.hosts.extend(process.unreachable_hosts());
            Err(lost)
        }
        ended => ended,
    }
}

async fn conclude(app: &App, job: &Job, launched: Launched, ending: Ending) {
    let Launched {
        running, process, ..
    } = launched;
    // The processes of any other ending are gone already.
    let succeeded = ending.state == State::Succeeded;
    // Whoever has seen a job fail is likely to try it again.
    if !succeeded && !app.stopping.is_cancelled() {
        (app.launchers
            .start_ahead_for(&job.spec, app.data_dir.path()))
        .await;
    }
    let retired = async {
        if succeeded {
            app.launchers.standby.retire(process).await;
        }
    };
    match &running.plan {
        Plan::Run(plan) if succeeded && plan.spec.verify => {
            retired.await;
            let ending = verify::verify(app, job, plan, ending, run_boxed).await;
            report(app, &running, ending).await;
        }
        // A success is told at once: the result is whole, and MPI takes a while to shut down.
        _ => {
            tokio::join!(report(app, &running, ending), retired);
        }
    }
}

async fn report(app: &App, running: &Running, ending: Ending) {
    // The verdict must not be told without these findings, so this too waits for the database.
    let succeeded = ending.state == State::Succeeded;
    while provenance::add_findings(&app.store, running, succeeded)
        .await
        .is_err_and(|problem| problem.is_passing())
    {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    finish(app, running.id, ending).await;
}

/// Tries until the database takes it.
async fn finish(app: &App, id: JobId, ending: Ending) {
    tracing::info!(job = id.0, state = ending.state.as_str(), "ended");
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

/// Waits for whatever ends the launch first.
async fn watch(
    app: &App,
    launched: &mut Launched,
    limit: Option<Duration>,
) -> Result<Ending, Lost> {
    let Launched {
        running,
        process,
        since,
    } = launched;
    let mut endings = running.ending.subscribe();
    let mut stop_asked = std::pin::pin!(stop_asked(app, running.id));
    let mut ticks = tokio::time::interval(Duration::from_secs(1));
    loop {
        let ending = endings.borrow_and_update().clone();
        if let Some(ending) = ending {
            if let Ok(Some(launch)) = timeout(SLURM_ID, process.late_slurm_id()).await {
                let _ = app.store.set_launch(running.id, &launch, "Running.").await;
            }
            return ending;
        }
        tokio::select! {
            biased;
            _ = endings.changed() => {}
            () = app.stopping.cancelled() => {
                return Err(Lost::new("The service was stopped while this job ran. What was stored is kept; rerun the failed slices."));
            }
            ending = &mut stop_asked => return Ok(ending),
            event = process.next() => match event {
                Event::Idle => {}
                Event::Exited(how) => return Err(Lost::new(how)),
                Event::Changed(launch) => {
                    *since = launch.waiting.is_none().then(|| since.unwrap_or_else(Instant::now));
                    let summary = launch.waiting.as_ref().map_or("Running.".into(), |why| format!("Waiting for the cluster: {why}"));
                    let _ = app.store.set_launch(running.id, &launch, &summary).await;
                }
            },
            _ = ticks.tick() => {
                let Some(since) = *since else { continue };
                if let Some(limit) = limit.filter(|&limit| since.elapsed() > limit + TIMEOUT_GRACE) {
                    return Ok(Ending::failed(format!("The job ran past its timeout of {} s. Raise timeout_s.", limit.as_secs_f64())));
                }
                let (heard, allowed) = match *running.heard.borrow() {
                    Some(at) => (at.max(since), SILENCE),
                    None => (since, SILENCE + process.slow_start),
                };
                if heard.elapsed() > allowed {
                    let hosts = Vec::from_iter(process.master_host.clone());
                    return Err(Lost { why: process.silent(allowed.as_secs()), hosts });
                }
            }
        }
    }
}

async fn stop_asked(app: &App, id: JobId) -> Ending {
    let mut watch = app.changes.watch_states(Some(id));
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
