//! Makes a trace's profile: each call site's figures and findings, and each process's use of time.

use std::collections::BTreeMap;

use mpi_model::function::Kind;
use mpi_model::{Elements, ProcessId};
use rules::traced::{CallBuffer, Findings, Site, SiteId};
use rules::{Finding, Rule};
use trace_format::Word;

use super::deadlock::WaitGraph;
use super::process::Process;
use super::state::Analysis;
use crate::{CallSite, Profile, SiteKind, SiteRank, TracedBuffer};

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

fn kind(site: &Site) -> SiteKind {
    match site.function.kind {
        Kind::Collective(_) | Kind::NeighborCollective(_) => SiteKind::Collective,
        Kind::PointToPoint(_) if site.function.is_poll() => SiteKind::Completion,
        Kind::PointToPoint(_) | Kind::Unjudged => SiteKind::PointToPoint,
        Kind::OneSided(_) => SiteKind::OneSided,
        Kind::FileCollective | Kind::FileIndependent if site.function.has_buffer() => {
            SiteKind::File
        }
        Kind::WindowSync(_) => SiteKind::Completion,
        kind if kind.takes_requests() => SiteKind::Completion,
        _ => SiteKind::Management,
    }
}

fn traced(buffer: &CallBuffer) -> TracedBuffer {
    let is_mixed = (buffer.filled())
        .any(|block| !std::sync::Arc::ptr_eq(buffer.datatype(block), buffer.datatype(0)));
    let count: Elements = (0..buffer.blocks as usize)
        .map(|block| buffer.count(block))
        .sum();
    TracedBuffer {
        count: count.0,
        datatype: match is_mixed {
            true => "one for each rank".into(),
            false => buffer.datatype(0).to_string(),
        },
        description: buffer.description.clone(),
        allocated_bytes: buffer.region().map(|region| region.bytes.0 as u64),
    }
}

/// Nanoseconds in the call that has not returned.
fn still_waiting(process: &Process) -> u64 {
    let status = &process.status;
    status.current().map_or(0, |_| {
        status[Word::Clock].saturating_sub(status[Word::Entered])
    })
}

/// Nanoseconds in MPI_Finalize.
fn finalizing(process: &Process) -> u64 {
    let sites = process.sites.iter().zip(&process.totals);
    let own = sites
        .filter(|(site, _)| matches!(site.function.kind, Kind::Finalize | Kind::SessionFinalize));
    let unfinished = if process.is_finalizing() {
        still_waiting(process)
    } else {
        0
    };
    own.fold(unfinished, |sum, (_, totals)| {
        sum.saturating_add(totals.nanoseconds)
    })
}

/// The rows of each site, in order of id.
fn rows(analysis: &Analysis) -> Vec<BTreeMap<ProcessId, SiteRank>> {
    let mut rows = vec![BTreeMap::new(); analysis.definitions.sites.len()];
    for (id, process) in analysis.known() {
        for (number, (site, totals)) in (0..).zip(process.sites.iter().zip(&process.totals)) {
            let sample = process.samples.get(&site.id).map(|sample| &sample.call);
            let row = rows[site.id.0 as usize]
                .entry(id)
                .or_insert_with(|| SiteRank {
                    world: id.world.0,
                    rank: id.rank.0,
                    calls: 0,
                    bytes: 0,
                    seconds: 0.0,
                    send: sample.and_then(|call| call.send.as_ref()).map(traced),
                    receive: sample.and_then(|call| call.receive.as_ref()).map(traced),
                });
            row.calls += totals.calls;
            row.bytes = row.bytes.saturating_add(totals.bytes);
            row.seconds += seconds(totals.nanoseconds);
            if process.status.current() == Some(trace_format::SiteId(number)) {
                row.seconds += seconds(still_waiting(process));
            }
        }
    }
    rows
}

/// `found` has each finding with the sites that it involves.
pub fn profile(
    analysis: &Analysis,
    findings: &Findings,
    found: &[(Finding, Vec<SiteId>)],
) -> Profile {
    let graph = WaitGraph {
        processes: &analysis.processes,
        matcher: &analysis.matcher,
    };
    let stall = findings
        .has(Rule::Stall)
        .then(|| analysis.stall_timer.stall(&graph));
    let processes = analysis.processes.iter().filter_map(|process| {
        let (id, header) = process.identity.as_ref()?;
        let waited = process.status[Word::Waited] + still_waiting(process);
        Some(crate::Process {
            world: id.world.0,
            rank: id.rank.0,
            host: header.host.clone(),
            program: header.command.clone(),
            waiting_seconds: seconds(waited),
            finalizing_seconds: seconds(finalizing(process)),
            computing_seconds: seconds(process.status[Word::Clock].saturating_sub(waited)),
            finalized: process.finalized,
            inside: process.inside().map(|site| site.id.0),
            waits_for: stall
                .iter()
                .flat_map(|stall| &stall.waits)
                .find(|wait| wait.process == *id)
                .map(|wait| wait.others.clone()),
        })
    });
    let mut processes: Vec<_> = processes.collect();
    processes.sort_by_key(|process| (process.world, process.rank));

    let sites = analysis.definitions.sites.iter().zip(rows(analysis));
    let sites = sites.map(|((site, source), rows)| {
        let here = found.iter().filter(|(_, sites)| sites.contains(&site.id));
        let drawing = findings.drawing(site.id);
        CallSite {
            id: site.id.0,
            call: site.function.name.into(),
            kind: kind(site),
            location: site.place.location.clone(),
            place: site.place.text.clone(),
            function: site
                .place
                .frames
                .first()
                .and_then(|frame| frame.function.clone()),
            excerpt: source.excerpt.clone(),
            calls: rows.values().map(|row| row.calls).sum(),
            bytes: rows
                .values()
                .map(|row| row.bytes)
                .fold(0, u64::saturating_add),
            seconds: rows.values().map(|row| row.seconds).sum(),
            sizes: analysis
                .sizes
                .get(&site.id)
                .map(|sizes| sizes.classes())
                .unwrap_or_default(),
            ranks: rows.into_values().collect(),
            ranks_left_out: 0,
            own_findings: (0..)
                .zip(here.clone())
                .filter(|(_, (_, sites))| sites[0] == site.id)
                .map(|(index, _)| index)
                .collect(),
            findings: here.map(|(finding, _)| finding.clone()).collect(),
            layout: drawing.map(|drawing| drawing.layout.clone()),
            layout_note: drawing.and_then(|drawing| drawing.note.clone()),
            fixed: drawing.and_then(|drawing| drawing.fixed.clone()),
        }
    });
    let mut sites: Vec<CallSite> = sites.collect();
    // A finding's own site goes before the others that it involves.
    let order = |site: &CallSite| {
        let worst = site
            .findings
            .first()
            .map_or(u8::MAX, |finding| finding.severity as u8);
        let is_own = found
            .iter()
            .any(|(finding, sites)| sites[0].0 == site.id && finding.severity as u8 == worst);
        (worst, !is_own)
    };
    sites.sort_by(|a, b| {
        order(a)
            .cmp(&order(b))
            .then(b.seconds.total_cmp(&a.seconds))
    });
    Profile {
        sites,
        processes,
        pairs: Some(analysis.pairs.all()),
        pairs_left_out: 0,
    }
}
