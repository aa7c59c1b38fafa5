//! Makes one result of the slices' outputs, where it is more than one after another.
//!
//! The slices are stored and checked like any others first, so a failed job keeps its good ones.
//! The master then reads them back, and holds only a window of them in memory.

mod job;
mod place;
mod reduce;
mod sorter;
mod tiles;

use anyhow::Result;
use wire::frame::Heading;
use wire::plan::RunPlan;
use wire::spec::Assembly;
use wire::uplink::Uplink;

use self::job::Job;
use crate::run::Validator;

/// Gives the job's summary. An error is the summary of a job that failed.
pub fn assemble(
    how: &Assembly,
    uplink: &Uplink,
    plan: &RunPlan,
    heading: Heading,
    ranks: &[Option<u32>],
    validator: &mut Validator,
) -> Result<String> {
    uplink.flush();
    let job = &mut Job::new(uplink, plan, heading, ranks);
    match how {
        Assembly::Tiles => tiles::assemble(job),
        Assembly::Reduce(op) => reduce::assemble(job, *op),
        Assembly::Place { index, length } => place::assemble(job, index, *length, validator),
    }
}
