//! Sums a trace up: the report and the call sites.

use std::collections::{BTreeMap, HashMap};

use mpi_model::function::Kind;
use rules::{Check, Finding, Report, Rule, Verdict};
use trace_format::{Failure, Fault, Word};

use super::findings::Findings;
use super::matching::ACROSS_RANKS;
use super::model::{Buffer, Site, Who};
use super::process::{Process, leak_message};
use super::summary::plural;
use super::{Analysis, Ending};
use crate::{CallSite, Outcome, Profile, SiteKind, SiteRank, TracedBuffer};

const WITHIN_A_RANK: [Rule; 9] = [
    Rule::BufferOverrun,
    Rule::WriteOverlap,
    Rule::NegativeCount,
    Rule::ArrayLength,
    Rule::InvalidArgument,
    Rule::InvalidRoot,
    Rule::BufferAlias,
    Rule::InPlaceMisuse,
    Rule::InFlightReuse,
];
const UNHEARD: &str = "Some processes left no record. Every host must share the job's folder.";
const AT_THE_END: [Rule; 2] = [Rule::RequestLeak, Rule::Stall];

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

fn kind(site: &Site) -> SiteKind {
    match site.function.kind {
        Kind::Collective(_) | Kind::NeighborCollective => SiteKind::Collective,
        Kind::PointToPoint => SiteKind::PointToPoint,
        kind if kind.takes_requests() => SiteKind::Completion,
        _ => SiteKind::Management,
    }
}

fn traced(buffer: &Buffer) -> TracedBuffer {
    let mixed = buffer
        .filled()
        .any(|block| !std::sync::Arc::ptr_eq(buffer.datatype(block), buffer.datatype(0)));
    TracedBuffer {
        count: (0..buffer.side.blocks as usize)
            .map(|block| buffer.side.count(block).0)
            .fold(0, i64::saturating_add),
        datatype: if mixed {
            "one for each rank".into()
        } else {
            buffer.datatype(0).to_string()
        },
        description: buffer.description.clone(),
        allocated_bytes: buffer.side.region().map(|region| region.bytes.0 as u64),
    }
}

impl Process {
    /// Nanoseconds in the call that has not returned.
    fn still_waiting(&self) -> u64 {
        self.inside().map_or(0, |_| {
            self.reader.status[Word::Clock].saturating_sub(self.reader.status[Word::Entered])
        })
    }

    /// Reports the faults that depended on how the run went.
    fn settle_doubts(&self, who: Who, ended: bool, findings: &mut Findings) {
        let failed = |site: &Site| {
            self.doubts
                .iter()
                .any(|(at, fault)| at.id == site.id && matches!(fault, Fault::Failed { .. }))
        };
        for (site, fault) in &self.doubts {
            let died_there = ended
                && self.inside().is_some_and(|inside| inside.id == site.id)
                && self.waiting().is_none();
            match fault {
                Fault::Violation { violation, .. }
                    if failed(site) || (died_there && !self.is_halted()) =>
                {
                    super::violations::report(violation, site, who, findings);
                }
                Fault::PendingAtFinalize if ended && !self.finalized => {
                    findings.error(site, Rule::RequestLeak, [who], leak_message(who, site));
                }
                _ => {}
            }
        }
    }
}

impl Analysis {
    pub(super) fn known(&self) -> impl Iterator<Item = (Who, &Process)> {
        self.processes
            .iter()
            .filter_map(|process| Some((process.who()?, process)))
    }

    /// The outcome so far, or the final one. It may be asked for any number of times.
    pub fn outcome(&self, ending: &Ending) -> Outcome {
        let mut findings = self.shared.findings.clone();
        let ended = *ending != Ending::Running;
        let has_left = |index: usize| {
            self.processes[index].finalized || (ended && self.processes[index].is_finalizing())
        };
        self.groups.judge_pending(has_left, &mut findings);
        self.known()
            .for_each(|(who, process)| process.settle_doubts(who, ended, &mut findings));
        self.report_failures(&mut findings);
        for site in &self.shared.sites {
            super::buffers::note_unexamined(site, &mut findings);
        }
        if *ending == Ending::Stalled {
            self.report_stall(&mut findings);
        }

        let found = findings.finish();
        let profile = self.profile(&findings, &found);
        let exited_well = *ending == Ending::Exited(Some(0));
        let is_partial = exited_well && self.blind_spot(true).is_some_and(|why| why == UNHEARD);
        let succeeded = exited_well
            && !is_partial
            && self.shared.refusal.is_none()
            && self.known().all(|(_, process)| process.finalized);
        let collectives = || {
            profile
                .sites
                .iter()
                .filter(|site| site.kind == SiteKind::Collective)
        };
        let calls: u64 = collectives().map(|site| site.calls).sum();
        let found: Vec<Finding> = found.into_iter().map(|(_, finding)| finding).collect();
        let checks = self.checks(&findings, &found, ending, calls > 0);
        let mut report = Report {
            fixed: findings.fixed,
            ..Report::new(found, checks)
        };
        if report.verdict == Verdict::Passed && !succeeded {
            report.verdict = Verdict::Unchecked;
        }
        let seen = format!(
            "{} at {}",
            plural(calls, "collective call"),
            plural(collectives().count() as u64, "site")
        );
        let mut summary = self.summary(ending, &report, (calls > 0).then_some(seen));
        if is_partial {
            summary = format!("{UNHEARD} Of the others: {summary}");
        }
        Outcome {
            report,
            profile,
            succeeded,
            summary,
        }
    }

    /// A call that MPI refused is an error even if no rule says why.
    fn report_failures(&self, findings: &mut Findings) {
        let explained = findings.clone();
        for (who, process) in self.known() {
            for (site, fault) in process
                .doubts
                .iter()
                .filter(|(site, _)| !explained.has_error_at(site))
            {
                // With the ranks' arguments at odds, MPI fails wherever the truncation happens to be noticed.
                if let Fault::Failed(failure) = fault
                    && !(explained.has_error()
                        && matches!(
                            failure,
                            Failure::Error {
                                truncated: true,
                                ..
                            }
                        ))
                {
                    let message = match failure {
                        Failure::Error { text, .. } => text,
                        Failure::Exception => "an exception",
                    };
                    findings.error(
                        site,
                        Rule::InvalidArgument,
                        [who],
                        format!("MPI refused this call on {who}: {message}."),
                    );
                }
            }
        }
    }

    /// Why no check can be said to have passed, if that is so.
    fn blind_spot(&self, saw_collectives: bool) -> Option<String> {
        if let Some(refusal) = &self.shared.refusal {
            return Some(refusal.clone());
        }
        let mut heard: HashMap<u32, (u32, u32)> = HashMap::new();
        for identity in self
            .processes
            .iter()
            .filter_map(|process| process.identity.as_ref())
        {
            heard
                .entry(identity.who.world)
                .or_insert((0, identity.world_size))
                .0 += 1;
        }
        let lost = |process: &Process| {
            process.reader.unreadable.is_some()
                || process.reader.is_behind()
                || process.reader.status[Word::Lost] != 0
        };
        let reason = if heard.is_empty() {
            "No MPI call was seen. The program must call MPI_Init, and be linked to MPI as a shared library."
        } else if !saw_collectives {
            "No collective call was seen."
        } else if self.processes.iter().any(lost) {
            "Some records were lost. Look for a full disk, or for a command that runs more than one MPI program."
        } else if heard.len() < self.shared.worlds.len()
            || heard.values().any(|(heard, size)| heard < size)
        {
            UNHEARD
        } else {
            return None;
        };
        Some(reason.into())
    }

    fn checks(
        &self,
        findings: &Findings,
        found: &[Finding],
        ending: &Ending,
        saw_collectives: bool,
    ) -> Vec<Check> {
        let blind_spot = self.blind_spot(saw_collectives);
        let cut_short = match ending {
            Ending::Running => Some("The program is still running."),
            _ if self.known().all(|(_, process)| process.finalized) => None,
            _ => Some("The program did not run to its end."),
        };
        let check = |rule: Rule| {
            let mut reasons = findings.reasons(rule);
            reasons.extend(
                cut_short
                    .filter(|_| !WITHIN_A_RANK.contains(&rule))
                    .map(String::from),
            );
            match &blind_spot {
                _ if found.iter().any(|finding| finding.rule == rule) => Check::failed(rule),
                Some(reason) => Check::unchecked(rule, reason),
                None if reasons.is_empty() => Check::passed(rule),
                None => Check::unchecked(rule, reasons.join(" ")),
            }
        };
        WITHIN_A_RANK
            .into_iter()
            .chain(ACROSS_RANKS)
            .chain(AT_THE_END)
            .map(check)
            .collect()
    }

    fn profile(&self, findings: &Findings, found: &[(u32, Finding)]) -> Profile {
        let mut rows: Vec<BTreeMap<Who, SiteRank>> = vec![BTreeMap::new(); self.shared.sites.len()];
        let mut processes = Vec::new();
        for (process, identity) in self
            .processes
            .iter()
            .filter_map(|process| Some((process, process.identity.as_ref()?)))
        {
            let Who { world, rank } = identity.who;
            let current = process.reader.status[Word::Current];
            let counters = process.reader.totals(process.sites.len());
            for (number, (site, totals)) in (1..).zip(process.sites.iter().zip(counters)) {
                let [calls, bytes, time] = totals.words();
                let sample = process.samples.get(&site.id);
                let row = rows[site.id as usize]
                    .entry(identity.who)
                    .or_insert_with(|| SiteRank {
                        world,
                        rank,
                        calls: 0,
                        bytes: 0,
                        seconds: 0.0,
                        send: sample.and_then(|made| made.send.as_ref()).map(traced),
                        receive: sample.and_then(|made| made.receive.as_ref()).map(traced),
                    });
                row.calls += calls;
                row.bytes = row.bytes.saturating_add(bytes);
                row.seconds += seconds(
                    time + if number == current {
                        process.still_waiting()
                    } else {
                        0
                    },
                );
            }
            let waited = process.reader.status[Word::Waited] + process.still_waiting();
            processes.push(crate::Process {
                world,
                rank,
                host: identity.host.clone(),
                program: identity.program.clone(),
                waiting_seconds: seconds(waited),
                computing_seconds: seconds(
                    process.reader.status[Word::Clock].saturating_sub(waited),
                ),
                finalized: process.finalized,
                inside: process.inside().map(|site| site.id),
            });
        }
        processes.sort_by_key(|process| (process.world, process.rank));

        let sites = self
            .shared
            .sites
            .iter()
            .zip(rows)
            .map(|(site, rows)| CallSite {
                id: site.id,
                call: site.function.name.into(),
                kind: kind(site),
                location: site.spot.location.clone(),
                place: site.spot.text.clone(),
                excerpt: site.spot.excerpt.clone(),
                calls: rows.values().map(|row| row.calls).sum(),
                bytes: rows
                    .values()
                    .map(|row| row.bytes)
                    .fold(0, u64::saturating_add),
                seconds: rows.values().map(|row| row.seconds).sum(),
                ranks: rows.into_values().collect(),
                ranks_left_out: 0,
                findings: found
                    .iter()
                    .filter(|(at, _)| *at == site.id)
                    .map(|(_, finding)| finding.clone())
                    .collect(),
                layout: findings.layout(site),
            });
        let mut sites: Vec<CallSite> = sites.collect();
        let order = |site: &CallSite| {
            site.findings
                .first()
                .map_or(u8::MAX, |finding| finding.severity as u8)
        };
        sites.sort_by(|a, b| {
            order(a)
                .cmp(&order(b))
                .then(b.seconds.total_cmp(&a.seconds))
        });
        Profile { sites, processes }
    }
}
