//! A worker's part in a replay.

use anyhow::Result;
use replay::{Plan, Process};
use serde::Serialize;
use wire::Checksum;
use wire::frame::{self, Chunk};
use wire::valid::ReplaySpec;

use super::{Done, Ready, calls, memory};
use crate::mpi::{Master, host_name};

/// Sends the master a message, and returns whether it says to go on.
fn ask(master: &Master, message: &[u8]) -> Result<bool> {
    master.send_bytes(message)?;
    Ok(master.receive_words()? == [1])
}

fn json(message: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(message)?)
}

pub fn worker(master: &Master, spec: &ReplaySpec) -> Result<()> {
    // The master comes to the same refusal, and reports it.
    let Ok(plan) = Plan::new(&spec.layout, spec.piece_bytes) else {
        return Ok(());
    };
    let index = master.rank() as usize;

    let types = calls::Types::new(&plan, index);
    let refusal = types.as_ref().err().map(|error| format!("{error:#}"));
    if !ask(
        master,
        &json(&Ready {
            host: host_name(),
            free_bytes: memory::free(),
            refusal,
        })?,
    )? {
        return Ok(());
    }
    let process = Process::new(&plan, index);
    if !ask(
        master,
        &json(&process.as_ref().err().map(ToString::to_string))?,
    )? {
        return Ok(());
    }
    let mut process = process?;
    let seconds = calls::run(&plan, index, &mut process, &types?, master.peers())?;

    let checksums = share_result(master, &plan, &process, spec.store)?;
    let observation = process.observe();
    master.send_bytes(&json(&Done {
        observation,
        seconds,
        checksums,
        peak_memory_bytes: memory::peak(),
    })?)
}

/// Takes the checksum of each result slice held here and, if it is to be stored, sends it a chunk at a time.
fn share_result(
    master: &Master,
    plan: &Plan,
    process: &Process,
    store: bool,
) -> Result<Vec<(usize, Checksum)>> {
    // All workers' chunks of one round must fit an int together.
    let chunk_bytes = ((256 << 20) / plan.processes()).min(1 << 20);
    let size = plan.result_type().size() as u64;
    let mut checksums = Vec::new();
    for (number, slice) in plan
        .result_slices()
        .iter()
        .enumerate()
        .filter(|(_, slice)| slice.process == master.rank() as usize)
    {
        let (mut whole, mut first_row, mut data) = (Checksum::default(), 0, Vec::new());
        let mut runs = process.result(number).peekable();
        while let Some(run) = runs.next() {
            data.extend_from_slice(run);
            if data.len() < chunk_bytes && runs.peek().is_some() {
                continue;
            }
            let (checksum, rows) = (Checksum::of(&data), data.len() as u64 / size);
            if store {
                let chunk = Chunk {
                    slice: Some(number as u32),
                    rank: Some(slice.rank),
                    first_row,
                    rows,
                    checksum,
                    owners: Vec::new(),
                };
                let mut message = Vec::new();
                frame::append(&mut message, &chunk, &data);
                ask(master, &message)?;
            }
            (whole, first_row) = (whole.then(checksum, data.len() as u64), first_row + rows);
            data.clear();
        }
        checksums.push((number, whole));
    }
    while ask(master, &[])? {}
    Ok(checksums)
}
