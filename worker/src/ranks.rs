//! The life of a master and of a worker: connect, share the plan, do the job, and then
//! disconnect or stand by for another.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use process_tree::{FORWARDED_ENV, Notice, RankOptions, scratch, standby};
use wire::frame::Frame;
use wire::plan::{JOB_TOKEN, JOB_URL, Plan};
use wire::uplink::Uplink;

use crate::mpi::{self, Master, Side, Workers};
use crate::{cleanup, replay, run, service_check};

const DOCTOR_WORKERS: u32 = 2;
const NOT_FOR_RANKS: &str = "A trace is run by its collector, not by a master.";

/// `role` is `master`, `worker` or, where one launch starts both, `together`.
pub fn main(role: &str, options: Option<OsString>) -> Result<()> {
    let options = options.map_or(Ok(RankOptions::default()), |json| {
        serde_json::from_slice(json.as_encoded_bytes())
    });
    let options = or_exit(options.context(
        "The rank's options cannot be read. Are gatherboard and gatherboard-worker of one release?",
    ));
    if options.service_host.is_some() {
        or_exit(set_forwarded_env().and_then(|()| cleanup::enter()));
    }
    let rank = Rank(options);
    match (role, rank.0.together) {
        ("worker", _) => rank.worker(or_exit(rank.init().and_then(|()| Master::parent()))),
        (_, None) => rank.master(None),
        (_, Some(ranks)) => match rank.connect(ranks, || Side::together(ranks)) {
            Side::Master(workers) => rank.master(Some(workers)),
            Side::Worker(master) => rank.worker(master),
        },
    }
}

/// Sets the variables that came through the launcher.
fn set_forwarded_env() -> Result<()> {
    let json = std::env::var(FORWARDED_ENV).unwrap_or_else(|_| "{}".into());
    for (name, value) in serde_json::from_str::<BTreeMap<String, String>>(&json)? {
        // SAFETY: the process has no other thread yet.
        unsafe { std::env::set_var(name, value) };
    }
    Ok(())
}

/// Fails the job by exiting. The service reads `why` from the launcher's output.
fn exit_failed(why: String) -> ! {
    Notice::Failed(why).send();
    // SAFETY: nothing runs after it. MPI's exit handlers could wait for a host that is gone.
    unsafe { libc::_exit(1) }
}

fn or_exit<T>(outcome: Result<T>) -> T {
    outcome.unwrap_or_else(|error| exit_failed(describe(&error)))
}

/// A rank writes only temporary files, so a full disk means a full temporary folder.
fn describe(error: &anyhow::Error) -> String {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref());
    match causes.any(scratch::is_out_of_space) {
        true => scratch::full_message(&tempfile::env::temp_dir()),
        false => format!("{error:#}"),
    }
}

/// Fails the job by telling the service, which first stores all that was sent.
fn fail(uplink: &Uplink, why: String) -> ! {
    uplink.end(false, &why);
    await_end(why)
}

/// Tells the service that this launch has lost `hosts`. It may launch the job again.
fn give_up(uplink: &Uplink, hosts: Vec<String>, why: String) -> ! {
    let summary = why.clone();
    uplink.send(&Frame::Lost { hosts, summary }, &[]);
    uplink.flush();
    await_end(why)
}

fn await_end(why: String) -> ! {
    // The service now ends every process. Exiting first would make the launcher add a message of
    // its own that has nothing to do with the cause.
    std::thread::sleep(Duration::from_secs(10));
    exit_failed(why)
}

/// Gives back what a job has freed, which glibc would keep while the rank stands by.
fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn with_plan(uplink: Uplink) -> (Arc<Uplink>, Plan) {
    let plan = uplink.plan();
    let plan = plan.unwrap_or_else(|error| fail(&uplink, format!("{error:#}")));
    (Arc::new(uplink), plan)
}

struct Rank(RankOptions);

impl Rank {
    fn lost_host_timeout(&self) -> Option<Duration> {
        (self.0.lost_after_s > 0).then(|| Duration::from_secs(self.0.lost_after_s.into()))
    }

    fn init(&self) -> Result<()> {
        mpi::init(self.lost_host_timeout().is_some())
    }

    /// Has a deadline, since a rank that dies before `MPI_Init` hangs the others.
    fn connect<T>(&self, ranks: u32, connect: impl FnOnce() -> Result<T>) -> T {
        // On Linux, ssh takes over two minutes to give up on a silent host, and to say so.
        let seconds = u64::from(ranks)
            + if self.0.service_host.is_some() {
                150
            } else {
                60
            };
        let (_connecting, connected) = mpsc::channel::<()>();
        std::thread::spawn(move || {
            if connected.recv_timeout(Duration::from_secs(seconds))
                == Err(RecvTimeoutError::Timeout)
            {
                exit_failed(format!(
                    "The workers did not start within {seconds} s. Run `gatherboard doctor`."
                ));
            }
        });
        or_exit(self.init().and_then(|()| connect()))
    }

    fn spawn(&self, ranks: u32) -> Workers {
        self.connect(ranks, || Workers::spawn(ranks, self.0.arguments("worker")))
    }

    /// Spawns the workers, unless they were `started` with the master.
    fn master(&self, started: Option<Workers>) -> Result<()> {
        if let Some(service_host) = &self.0.service_host {
            Notice::MasterHost(mpi::host_name()).send();
            if !self.0.doctor {
                let url = std::env::var(JOB_URL).ok();
                let url = url.filter(|_| std::env::var_os(JOB_TOKEN).is_some());
                let url =
                    url.context("The launcher did not pass its environment on to the master.");
                or_exit(url.and_then(|url| service_check::check(&url, service_host)));
            }
        }
        if self.0.doctor {
            return self.doctor(started.unwrap_or_else(|| self.spawn(DOCTOR_WORKERS)));
        }
        let Some(standby) = &self.0.standby else {
            let (uplink, plan) = with_plan(Uplink::connect()?);
            let mut workers = started.unwrap_or_else(|| self.spawn(plan.ranks()));
            self.lead(&uplink, &plan, &mut workers);
            return workers.disconnect();
        };
        let mut all = started.unwrap_or_else(|| self.spawn(standby.workers));
        for job in standby::jobs(&standby.folder)? {
            let (url, token) = job?;
            let (uplink, plan) = with_plan(Uplink::to(url, &token));
            all.with_first(plan.ranks(), |workers| {
                self.lead(&uplink, &plan, workers);
                // Each worker answers once it has removed its files.
                workers.gather_bytes().map(drop)
            })?;
            drop(uplink);
            release_memory();
            Notice::Idle.send();
        }
        Ok(())
    }

    /// Does the master's part of one job. It returns only if that has succeeded.
    fn lead(&self, uplink: &Arc<Uplink>, plan: &Plan, workers: &mut Workers) {
        let job = || {
            if let Some(timeout) = self.lost_host_timeout() {
                let uplink = uplink.clone();
                workers.start_heartbeat(timeout, move |hosts, why| give_up(&uplink, hosts, why))?;
            }
            workers.broadcast(&serde_json::to_vec(plan)?)?;
            match plan {
                Plan::Run(plan) => run::master(workers, uplink, plan),
                Plan::Replay(spec) => replay::master(workers, uplink, spec),
                Plan::Trace(..) => bail!(NOT_FOR_RANKS),
            }
        };
        if let Err(error) = { job }() {
            fail(uplink, describe(&error));
        }
    }

    fn worker(&self, mut master: Master) -> Result<()> {
        if self.0.doctor {
            master.send_bytes(format!("{} {}", master.rank(), mpi::host_name()).as_bytes())?;
            return master.disconnect();
        }
        if let Some(timeout) = self.lost_host_timeout() {
            master.start_heartbeat(timeout, |why| exit_failed(why))?;
        }
        let Some(standby) = &self.0.standby else {
            self.work(&master)?;
            return master.disconnect();
        };
        loop {
            standby::await_job(&standby.folder)?;
            master.if_needed(|master| {
                self.work(master)?;
                master.send_bytes(&[])
            })?;
            release_memory();
        }
    }

    /// Does a worker's part of one job.
    fn work(&self, master: &Master) -> Result<()> {
        let job_folder = (self.0.standby.as_ref()).map(|own| standby::job_folder(&own.folder));
        let done = match serde_json::from_slice(&master.receive_broadcast()?)? {
            Plan::Run(plan) => run::worker(master, &plan, job_folder.as_deref()),
            Plan::Replay(spec) => replay::worker(master, &spec),
            Plan::Trace(..) => bail!(NOT_FOR_RANKS),
        };
        or_exit(
            done.with_context(|| {
                format!("Rank {}, on {}, failed", master.rank(), mpi::host_name())
            }),
        );
        Ok(())
    }

    /// For `gatherboard doctor`: gathers from the workers, as a job would.
    fn doctor(&self, workers: Workers) -> Result<()> {
        let mut hosts = BTreeSet::new();
        for (rank, answer) in workers.gather_bytes()?.into_iter().enumerate() {
            let answer = String::from_utf8(answer)?;
            let host = answer.strip_prefix(&format!("{rank} "));
            ensure!(host.is_some(), "worker {rank} answered `{answer}`");
            hosts.extend(host.map(str::to_owned));
        }
        let size = workers.size();
        println!(
            "ok started {size} workers on {} and gathered from them, with {}",
            Vec::from_iter(hosts).join(", "),
            mpi::library()
        );
        workers.disconnect()
    }
}
