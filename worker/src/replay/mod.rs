//! The `replay` job.

use anyhow::{Result, bail};
use wire::plan::Plan;

use crate::mpi::{Master, Workers};
use crate::uplink::Uplink;

pub fn master(_workers: &Workers, _uplink: &Uplink, _plan: &Plan) -> Result<()> {
    bail!("This build cannot replay.")
}

pub fn worker(master: &Master, _plan: &Plan) -> Result<()> {
    master.receive_broadcast().map(drop)
}
