//! The life of a master and of a worker: join, share the plan, do the job of its kind, part.

use anyhow::{Result, ensure};
use wire::plan::Plan;
use wire::spec::Kind;

use crate::mpi::{self, Master, Workers};
use crate::uplink::Uplink;
use crate::{replay, run};

pub fn master() -> Result<()> {
    let uplink = Uplink::connect()?;
    let lead = || -> Result<Workers> {
        let plan = uplink.plan()?;
        let workers = Workers::join(plan.spec.worker_ranks(), "worker")?;
        workers.broadcast(&serde_json::to_vec(&plan)?)?;
        match plan.spec.kind {
            Kind::Replay => replay::master(&workers, &uplink, &plan)?,
            _ => run::master(&workers, &uplink, &plan)?,
        }
        Ok(workers)
    };
    match lead() {
        Ok(workers) => workers.part(),
        Err(error) => {
            uplink.end(false, &format!("{error:#}"));
            // The service now ends every process. Exiting first would make the launcher add a
            // message of its own that has nothing to do with the cause.
            std::thread::sleep(std::time::Duration::from_secs(10));
            Err(error)
        }
    }
}

pub fn worker() -> Result<()> {
    let master = Master::join()?;
    let plan: Plan = serde_json::from_slice(&master.receive_broadcast()?)?;
    match plan.spec.kind {
        Kind::Replay => replay::worker(&master, &plan)?,
        _ => run::worker(&master, &plan)?,
    }
    master.part()
}

/// Starts two workers and gathers from them, as a job would.
pub fn doctor() -> Result<()> {
    let workers = Workers::join(2, "doctor-worker")?;
    let answers = workers.gather_bytes()?;
    ensure!(
        answers == [b"0", b"1"],
        "the workers' answers came back wrong: {answers:?}"
    );
    workers.part()?;
    println!(
        "ok started 2 workers and gathered from them, on {}",
        mpi::library()
    );
    Ok(())
}

pub fn doctor_worker() -> Result<()> {
    let master = Master::join()?;
    master.send_bytes(master.rank().to_string().as_bytes())?;
    master.part()
}
