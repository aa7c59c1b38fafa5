//! The master's part in a replay: it admits the layout, stores the result and draws the conclusion.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use mpi_model::Rank;
use replay::{Conclusion, Plan, Refusal, Replay};
use rules::{Check, Rule};
use serde::de::DeserializeOwned;
use wire::Checksum;
use wire::frame::{self, Chunk, Contribution, Frame, Heading, SliceState};
use wire::uplink::Uplink;
use wire::valid::ReplaySpec;

use super::{Done, Ready};
use crate::mpi::Workers;

pub fn master(workers: &Workers, uplink: &Uplink, spec: &ReplaySpec) -> Result<()> {
    let layout = &spec.layout;
    // Sent first, so that the findings outlive a crash of the ranks.
    uplink.send(&Frame::Report(Box::new(rules::check(layout)?)), &[]);
    uplink.flush();
    let conclusion = match Plan::new(layout, spec.piece_bytes) {
        Ok(plan) => execute(workers, uplink, &plan, spec.store)?,
        Err(refusal) => Conclusion::refused(layout, refusal, 0),
    };
    let body = serde_json::to_value(&conclusion.replay)?;
    uplink.send(
        &Frame::Detail {
            kind: Replay::DETAIL.into(),
            key: 0,
            body,
        },
        &[],
    );
    uplink.send(&Frame::Report(Box::new(conclusion.report)), &[]);
    uplink.end(conclusion.succeeded, &conclusion.summary);
    Ok(())
}

fn gather<T: DeserializeOwned>(workers: &Workers) -> Result<Vec<T>> {
    Ok(workers
        .gather_bytes()?
        .iter()
        .map(|json| serde_json::from_slice(json))
        .collect::<Result<_, _>>()?)
}

fn answer(workers: &Workers, go_on: bool) -> Result<()> {
    workers.scatter_words(&vec![[go_on.into()]; workers.size()])
}

fn execute(workers: &Workers, uplink: &Uplink, plan: &Plan, store: bool) -> Result<Conclusion> {
    let started = Instant::now();
    let ready: Vec<Ready> = gather(workers)?;
    let mut refusal = ready
        .iter()
        .find_map(|one| one.refusal.clone())
        .or_else(|| shortage(plan, &ready))
        .or_else(|| plan.unsplittable.as_ref().map(ToString::to_string));
    answer(workers, refusal.is_none())?;
    if refusal.is_none() {
        refusal = gather::<Option<String>>(workers)?
            .into_iter()
            .flatten()
            .next();
        answer(workers, refusal.is_none())?;
    }
    if let Some(refusal) = refusal {
        return Ok(Conclusion::refused(
            plan.layout(),
            Refusal(refusal),
            plan.total_memory(),
        ));
    }

    let mut contributions = contributions(plan, &ready);
    let report = |one: &Contribution| uplink.send(&Frame::Contribution(Box::new(one.clone())), &[]);
    contributions.iter().for_each(report);
    if store {
        uplink.send(
            &Frame::Heading(Heading {
                datatype: Some(plan.result_type().into()),
                ..Heading::default()
            }),
            &[],
        );
    }
    forward_chunks(workers, uplink, &mut contributions)?;

    let done: Vec<Done> = gather(workers)?;
    let slowest = |piece: usize| {
        done.iter()
            .map(|one| one.seconds[piece])
            .fold(0.0, f64::max)
    };
    let seconds: Vec<f64> = (0..done[0].seconds.len()).map(slowest).collect();
    let conclusion = plan.conclude(
        done.iter().map(|one| one.observation.clone()).collect(),
        &seconds,
    );
    for &(slice, checksum) in done.iter().flat_map(|one| &one.checksums) {
        let own = &done[slice];
        let contribution = Contribution {
            state: SliceState::Succeeded,
            checksum: Some(checksum),
            checks: checks(&conclusion.replay, slice as u32),
            ended_ms: Some(started.elapsed().as_millis() as u64),
            waited_ms: (own.seconds.iter().sum::<f64>() * 1000.0) as u64,
            peak_memory_bytes: own.peak_memory_bytes,
            ..contributions[slice].clone()
        };
        report(&contribution);
    }
    Ok(conclusion)
}

/// The first host whose ranks need more memory than it has free.
fn shortage(plan: &Plan, ready: &[Ready]) -> Option<String> {
    let mut hosts: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for (process, one) in ready.iter().enumerate() {
        let (needed, free) = hosts.entry(&one.host).or_insert((0, u64::MAX));
        (*needed, *free) = (
            needed.saturating_add(plan.memory(process)),
            one.free_bytes.map_or(*free, |bytes| bytes.min(*free)),
        );
    }
    let (host, (needed, free)) = hosts
        .into_iter()
        .find(|(_, (needed, free))| needed > free)?;
    let [needed, free] = [needed, free].map(|bytes| {
        format!(
            "{bytes} bytes ({:.1} GiB)",
            bytes as f64 / f64::from(1 << 30)
        )
    });
    Some(format!(
        "It needs {needed} of memory on {host}, and {free} are free. Use smaller counts or buffers, or fewer ranks on each host."
    ))
}

fn contributions(plan: &Plan, ready: &[Ready]) -> Vec<Contribution> {
    let (size, mut placed) = (plan.result_type().size() as u64, 0);
    let describe = |slice: replay::ResultSlice| {
        let count = slice.bytes / size;
        placed += count;
        Contribution {
            slice: slice.rank,
            rank: slice.rank,
            host: ready[slice.rank as usize].host.clone(),
            count,
            displacement: Some((placed - count).cast_signed()),
            bytes: slice.bytes,
            ..Contribution::default()
        }
    };
    plan.result_slices().into_iter().map(describe).collect()
}

/// Each round waits for the service to take the last, so no process holds more than a chunk per worker.
fn forward_chunks(
    workers: &Workers,
    uplink: &Uplink,
    contributions: &mut [Contribution],
) -> Result<()> {
    loop {
        let messages = workers.gather_bytes()?;
        for message in &messages {
            for (chunk, data) in frame::split::<Chunk>(message)? {
                let owner = &mut contributions[chunk.slice.unwrap_or_default() as usize];
                ensure!(
                    Checksum::of(data) == chunk.checksum,
                    "Rank {}'s result changed on its way to the master. Run the job again.",
                    owner.rank
                );
                owner.master_checksum = Some(
                    owner
                        .master_checksum
                        .unwrap_or_default()
                        .then(chunk.checksum, data.len() as u64),
                );
                uplink.send(&Frame::Chunk(chunk), data);
            }
        }
        let more = messages.iter().any(|message| !message.is_empty());
        answer(workers, more)?;
        if !more {
            return Ok(());
        }
    }
}

fn checks(replay: &Replay, rank: u32) -> Vec<Check> {
    let hit = replay
        .observed_hits
        .iter()
        .any(|hit| hit.written && hit.rank == Some(Rank(rank)));
    let delivery = replay
        .deliveries
        .iter()
        .find(|delivery| delivery.rank == Rank(rank));
    let outcome = |rule, failed| {
        if failed {
            Check::failed(rule)
        } else {
            Check::passed(rule)
        }
    };
    // A rank that only feeds a reduction has nothing of its own to verify.
    delivery.map_or_else(Vec::new, |delivery| {
        vec![
            outcome(Rule::GuardDamaged, hit),
            outcome(Rule::ChecksumMismatch, delivery.wrong > 0),
        ]
    })
}
