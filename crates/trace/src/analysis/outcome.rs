//! Sums a trace up: the findings that depended on how it ended, the checks and the verdict.

use std::collections::HashMap;

use mpi_model::function::Kind;
use mpi_model::{Consequence, ProcessId};
use rules::traced::Findings;
use rules::{
    Check, Finding, RefusedCall, Report, RequestLeak, Rule, Severity, Suppression, Verdict,
};
use trace_format::{Failure, LOST_AT_LIMIT, Unreadable, Word};

use super::deadlock::WaitGraph;
use super::matching::{ACROSS_RANKS, Matcher};
use super::operations::LogId;
use super::process::Process;
use super::state::{Analysis, Ending};
use super::{coverage, sites, summary};
use crate::Outcome;

const WITHIN_A_RANK: [Rule; 10] = [
    Rule::BufferOverrun,
    Rule::WriteOverlap,
    Rule::NegativeCount,
    Rule::ArrayLength,
    Rule::InvalidArgument,
    Rule::InvalidRoot,
    Rule::BufferAlias,
    Rule::InPlaceMisuse,
    Rule::InFlightReuse,
    Rule::EpochMisuse,
];
const AT_THE_END: [Rule; 7] = [
    Rule::RequestLeak,
    Rule::Stall,
    Rule::UnmatchedMessage,
    Rule::RmaRace,
    Rule::BufferingDeadlock,
    Rule::MessageRace,
    Rule::ResourceLeak,
];

/// Why no check can be said to have passed.
#[derive(Clone, Copy, PartialEq)]
enum BlindSpot {
    NoCalls,
    OtherVersion,
    NoCommunication,
    LostRecords,
    SilentProcesses,
}

impl BlindSpot {
    fn reason(self) -> &'static str {
        match self {
            Self::NoCalls => {
                "No MPI call was seen. The program must call MPI_Init, and be linked to MPI as a shared library."
            }
            Self::OtherVersion => {
                "Some records are from another version of Gatherboard. Install the same one on every host."
            }
            Self::NoCommunication => "No collective call or message was seen.",
            Self::LostRecords => {
                "Some records were lost. Look for a full disk, for a command that runs more than one MPI program, or for the launcher of another MPI than the program's."
            }
            Self::SilentProcesses => {
                "Some processes left no record. Every host must share the job's folder, or the hosts' recordings must be copied together."
            }
        }
    }
}

/// Adds a process's findings that were left until an outcome is asked for.
fn settle(
    id: ProcessId,
    process: &Process,
    ended: bool,
    matcher: &Matcher,
    findings: &mut Findings,
) {
    let has_crashed = ended && process.waiting().is_none() && !process.is_halted();
    let crash_site = process.inside().filter(|_| has_crashed);
    for recorded in &process.deferred {
        let mut failed = process.failures.iter().map(|(at, _)| at).chain(crash_site);
        let is_certain = recorded.violation.consequence() != Consequence::Suspected;
        if (is_certain || failed.any(|at| at.id == recorded.site.id))
            && let Some(found) = process.word(recorded, matcher)
        {
            findings.add(found);
        }
    }
    if ended && !process.finalized {
        for site in &process.pending_at_finalize {
            findings.add(RequestLeak { site, process: id });
        }
    }
}

impl Analysis {
    /// The outcome so far, or the final one. It may be asked for any number of times.
    pub fn outcome(&self, ending: &Ending) -> Outcome {
        let findings = self.findings_at(ending);
        let is_suppressed =
            |finding: &Finding| self.suppressions.iter().any(|one| one.matches(finding));
        let (mut found, mut suppressed) = (findings.finish(is_suppressed), Vec::new());
        found.retain(|(finding, _)| {
            let matched = Suppression::apply(&self.suppressions, finding);
            matched.map(|one| suppressed.push(one)).is_none()
        });
        let profile = sites::profile(self, &findings, &found);
        let seen = coverage::calls_seen(&profile);
        let mut found: Vec<Finding> = found.into_iter().map(|(finding, _)| finding).collect();
        // Only a whole run shows that a suppression is not needed.
        if self.all_finalized() && self.blind_spot(true).is_none() {
            found.extend((self.suppressions.iter()).filter_map(|one| one.unused(&suppressed)));
        }
        let checks = self.checks(&findings, &found, ending, seen.is_some());
        let mut report = Report {
            fixed: findings.fixed.clone(),
            coverage: Some(coverage::coverage(
                &profile,
                &self.definitions,
                &findings,
                self.blind_spot(true).is_none(),
            )),
            suppressed: Some(suppressed),
            ..Report::new(found, checks)
        };
        if let Some(coverage) = &mut report.coverage {
            coverage.missing.clone_from(&self.missing);
        }

        let exited_well = *ending == Ending::Exited(Some(0)) && self.refusal.is_none();
        let is_partial = exited_well && self.blind_spot(true) == Some(BlindSpot::SilentProcesses);
        // A log that reached its size limit lacks MPI_Finalize, though the program may have called it.
        let may_have_finalized = |(_, process): (_, &Process)| {
            process.finalized || process.status[Word::Lost] == LOST_AT_LIMIT
        };
        let ran_well = exited_well && !is_partial && self.known().all(may_have_finalized);
        let capture = (self.capture).conclude(*ending != Ending::Running, &self.definitions);
        let succeeded = ran_well && capture.as_ref().is_none_or(|own| !own.has_failed);
        if report.verdict == Verdict::Passed && !succeeded {
            report.verdict = Verdict::Unchecked;
        }
        let mut summary = match (&report.coverage, seen) {
            (Some(coverage), Some(seen)) if report.passed_with_gaps() => {
                format!(
                    "No errors found in {seen}. {}",
                    coverage::sentences(coverage, &profile, &findings)
                )
            }
            (_, seen) => summary::summary(self, ending, &report, seen),
        };
        if let Some(missing) = &self.missing {
            summary = format!("{missing} Of the rest: {summary}");
        } else if is_partial {
            summary = format!(
                "{} Of the others: {summary}",
                BlindSpot::SilentProcesses.reason()
            );
        }
        summary = match &capture {
            // Where the program failed, that comes first: it may be why nothing was captured.
            Some(own) if ran_well && own.has_failed => format!("{} {summary}", own.sentences),
            Some(own) => format!("{summary} {}", own.sentences),
            None => summary,
        };
        Outcome {
            capture: capture.map(|own| own.captured),
            report,
            profile,
            succeeded,
            summary,
        }
    }

    fn all_finalized(&self) -> bool {
        self.known().all(|(_, process)| process.finalized)
    }

    /// The findings so far, and those that follow from the run's having ended in this way.
    fn findings_at(&self, ending: &Ending) -> Findings {
        let (mut findings, ended) = (self.findings.clone(), *ending != Ending::Running);
        let has_left = |log: LogId| {
            let process = &self.processes[log.0];
            process.finalized || (ended && process.is_finalizing())
        };
        let mut known: Vec<_> = self.known().collect();
        known.sort_by_key(|(id, _)| *id);
        for (id, process) in known {
            settle(id, process, ended, &self.matcher, &mut findings);
        }
        self.matcher.judge_pending(has_left, &mut findings);
        self.add_messages(ended, &mut findings);
        self.add_refused_calls(&mut findings);
        for (site, _) in &self.definitions.sites {
            findings.skip_unexamined(site);
        }
        if matches!(ending, Ending::Stalled | Ending::Hung { .. }) {
            let graph = WaitGraph {
                processes: &self.processes,
                matcher: &self.matcher,
            };
            let stall = self.stall_timer.stall(&graph);
            if let Some(found) = stall
                .crossed_collectives()
                .filter(|_| !findings.has(Rule::SequenceMismatch))
            {
                findings.add(found);
            }
            if let Some(found) = stall.found(&self.messages.unmatched()) {
                findings.add(found);
            }
        }
        findings
    }

    fn add_messages(&self, ended: bool, findings: &mut Findings) {
        self.messages.settle(ended, findings);
        // A receive may be missing from the records unless every process has come to its end.
        if ended
            && self.blind_spot(true).is_none()
            && self.known().all(|(_, process)| process.is_done())
        {
            self.messages
                .unmatched()
                .into_iter()
                .for_each(|message| findings.add(message));
        }
        for (site, _) in &self.definitions.sites {
            match site.function.kind {
                Kind::PointToPoint(_) if self.messages.has_gaps && site.function.has_buffer() => {
                    let rules = [
                        Rule::CountMismatch,
                        Rule::TypeMismatch,
                        Rule::UnmatchedMessage,
                    ];
                    let reason = "On some communicator a send was cancelled, a call failed, or two threads used one \
                                  envelope at once. Its messages were not matched, which may affect {}.";
                    findings.skip(&rules, site, reason);
                }
                Kind::OneSided(_) if self.windows.has_gaps() => {
                    let reason = "Not all members of a window were heard from, so {} was not checked at its target.";
                    findings.skip(&[Rule::BufferOverrun, Rule::RmaRace], site, reason);
                }
                _ => {}
            }
        }
    }

    /// Why a rule that rests on the unbuffered replay was not applied in full.
    fn replay_gap(&self, rule: Rule) -> Option<&'static str> {
        let replay = &self.messages.unbuffered;
        let is_whole = match rule {
            Rule::BufferingDeadlock => replay.is_complete(),
            Rule::MessageRace if self.messages.has_wildcards => {
                replay.is_drained() && !replay.wildcards.has_gaps
            }
            _ => return None,
        };
        replay
            .stopped
            .or((!is_whole)
                .then_some("Some messages lay too far from their receives to be followed."))
    }

    /// A call that MPI refused is an error even if no rule says why.
    fn add_refused_calls(&self, findings: &mut Findings) {
        let faulty = findings.faulty_sites();
        for (id, process) in self.known() {
            for (site, failure) in process
                .failures
                .iter()
                .filter(|(site, _)| !faulty.contains(&site.id))
            {
                let error = match failure {
                    // Where the ranks' arguments disagree, MPI may notice the truncation in a later call.
                    Failure::Error {
                        truncated: true, ..
                    } if !faulty.is_empty() => continue,
                    Failure::Error { text, .. } => Some(text.as_str()),
                    Failure::Exception => None,
                };
                findings.add(RefusedCall {
                    site,
                    process: id,
                    error,
                });
            }
        }
    }

    fn blind_spot(&self, saw_calls: bool) -> Option<BlindSpot> {
        // For each world, how many of its processes left no record.
        let mut silent = HashMap::new();
        for (id, header) in self
            .processes
            .iter()
            .filter_map(|process| process.identity.as_ref())
        {
            *silent
                .entry(id.world)
                .or_insert(i64::from(header.world_size)) -= 1;
        }
        let any = |holds: fn(&Process) -> bool| self.processes.iter().any(holds);
        if any(|process| matches!(process.unreadable, Some(Unreadable::Version(_)))) {
            Some(BlindSpot::OtherVersion)
        } else if silent.is_empty() {
            Some(BlindSpot::NoCalls)
        } else if !saw_calls {
            Some(BlindSpot::NoCommunication)
        } else if self.missing.is_some() || any(Process::is_cut_off) {
            Some(BlindSpot::LostRecords)
        } else {
            let is_world_silent = silent.len() < self.definitions.worlds.len();
            (is_world_silent || silent.values().any(|&count| count > 0))
                .then_some(BlindSpot::SilentProcesses)
        }
    }

    fn checks(
        &self,
        findings: &Findings,
        found: &[Finding],
        ending: &Ending,
        saw_calls: bool,
    ) -> Vec<Check> {
        let blind_spot = self.blind_spot(saw_calls).map(BlindSpot::reason);
        let blind_spot = (self.refusal.as_deref().or(self.missing.as_deref())).or(blind_spot);
        let cut_short = match ending {
            Ending::Running => Some("The program is still running."),
            _ => (!self.all_finalized()).then_some("The program did not run to its end."),
        };
        let check = |rule: Rule| {
            let mut reasons = findings.reasons(rule);
            reasons.extend(
                cut_short
                    .filter(|_| !WITHIN_A_RANK.contains(&rule))
                    .or_else(|| self.replay_gap(rule))
                    .or(self
                        .capture
                        .gap()
                        .filter(|_| rule == Rule::ChecksumMismatch))
                    .map(String::from),
            );
            match blind_spot {
                _ if found
                    .iter()
                    .any(|finding| finding.rule == rule && finding.severity != Severity::Note)
                    || findings.is_consequence(rule) =>
                {
                    Check::failed(rule)
                }
                Some(reason) => Check::unchecked(rule, reason),
                None if reasons.is_empty() => Check::passed(rule),
                None => Check::unchecked(rule, reasons.join(" ")),
            }
        };
        let rules = WITHIN_A_RANK
            .into_iter()
            .chain(ACROSS_RANKS)
            .chain(AT_THE_END)
            .chain(self.capture.is_asked().then_some(Rule::ChecksumMismatch));
        rules.map(check).collect()
    }
}
