//! Brings a job's files to ranks that may share no disk with the service.

use std::io::{Read, Write};

use std::path::Path;

use anyhow::{Context, Result};
use wire::plan::RunPlan;
use wire::uplink::{Uplink, create_file};

use crate::mpi::{Master, Workers};

const BLOCK_BYTES: u64 = 1 << 20;

pub fn send(workers: &Workers, uplink: &Uplink, plan: &RunPlan) -> Result<()> {
    let mut block = vec![0; BLOCK_BYTES as usize];
    for (index, file) in plan.files.iter().enumerate() {
        let mut source = uplink.download(format!("files/{index}"));
        for start in (0..file.bytes).step_by(BLOCK_BYTES as usize) {
            let block = &mut block[..(file.bytes - start).min(BLOCK_BYTES) as usize];
            source
                .read_exact(block)
                .with_context(|| format!("Cannot fetch {}", file.name))?;
            workers.broadcast(block)?;
        }
    }
    Ok(())
}

pub fn receive(master: &Master, plan: &RunPlan, dir: &Path) -> Result<()> {
    for file in &plan.files {
        let mut target = create_file(dir, &file.name)?;
        for _ in 0..file.bytes.div_ceil(BLOCK_BYTES) {
            let written = target.write_all(&master.receive_broadcast()?);
            written.with_context(|| format!("Cannot write {} in {}", file.name, dir.display()))?;
        }
    }
    Ok(())
}
