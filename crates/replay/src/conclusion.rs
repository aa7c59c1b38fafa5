//! Sets what the processes observed beside what the rules predicted.

use std::collections::{BTreeMap, BTreeSet};

use super::arena::{allocation, outside};
use super::process::Touched;
use super::route::End;
use super::values::Source;
use super::{Delivery, GuardHit, Observation, Plan, Refusal, Replay};
use mpi_model::Rank;
use rules::geometry::{Budget, collisions};
use rules::model::Side;
use rules::words::counted;
use rules::{
    AlteredValues, Buffer, Check, Finding, GuardBytes, GuardWrite, Layout, Report, Rule, check,
};

/// How a replay ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Conclusion {
    pub replay: Replay,
    /// The layout's findings, and those of the run.
    pub report: Report,
    /// It ran, and MPI did nothing that the layout does not account for.
    pub succeeded: bool,
    pub summary: String,
}

impl Conclusion {
    pub fn refused(layout: &Layout, refusal: Refusal, memory_bytes: u64) -> Self {
        let mut report = check(layout).unwrap_or_else(|_| Report::new(Vec::new(), Vec::new()));
        let skipped = [Rule::GuardDamaged, Rule::ChecksumMismatch];
        report
            .checks
            .extend(skipped.map(|rule| Check::unchecked(rule, "The layout was not run.")));
        let summary = format!("Not run. {refusal}");
        Self {
            replay: Replay {
                refusal: Some(refusal.0),
                memory_bytes,
                ..Replay::default()
            },
            report,
            succeeded: false,
            summary,
        }
    }
}

/// In one order, and once each, though every receiver of an allgather sees the same.
fn distinct(mut hits: Vec<GuardHit>) -> Vec<GuardHit> {
    let key = |hit: &GuardHit| {
        (
            !hit.written,
            hit.rank,
            matches!(hit.buffer, Buffer::Rank(_)),
            hit.buffer.holder(),
            hit.bytes.start,
            hit.bytes.end,
            hit.touched,
        )
    };
    hits.sort_by_key(key);
    hits.dedup();
    hits
}

fn reached(end: &End) -> Touched {
    let mut touched = Touched::default();
    for (edge, window) in outside(end.reach(), allocation(&end.side))
        .into_iter()
        .enumerate()
        .filter(|(_, part)| part.0 < part.1)
    {
        for lattice in end.side.shape.lattices(end.block) {
            // The guard zone's size bounds this already.
            let _ = lattice.runs_in(window, &mut Budget::new(usize::MAX), &mut |run| {
                touched.add(edge, run)
            });
        }
    }
    touched
}

impl Plan<'_> {
    /// The guard bytes that should be hit, and the ranks whose values may not arrive.
    fn predict(&self) -> (Vec<GuardHit>, BTreeSet<Rank>) {
        let (mut hits, mut doubtful) = (Vec::new(), BTreeSet::new());
        let short = |end: &End| reached(end).hits(&end.side, None, false).next().is_some();
        // In place, a block that is overwritten may not have been sent yet.
        let exchanged = self.layout().collective.is_alltoall() && self.model.in_place(0);
        if exchanged
            && self
                .report
                .findings
                .iter()
                .any(|finding| finding.rule == Rule::WriteOverlap)
        {
            doubtful.extend((0..self.ranks()).map(Rank::at));
        }
        for process in 0..self.processes() {
            let routes = self.incoming(process);
            let Some(side) = routes.first().map(|route| route.to.side) else {
                continue;
            };
            let overlaps = collisions(&side, &mut Budget::for_blocks(side.len()))
                .map(|found| found.iter().flat_map(|c| c.blocks).collect::<BTreeSet<_>>());
            for route in routes {
                let inputs_short = match route.source {
                    Source::Reduced => (0..self.ranks()).any(|rank| short(&self.rank_end(rank, 0))),
                    Source::Rank(_) => short(&route.from),
                };
                if inputs_short
                    || side.written
                        && overlaps
                            .as_ref()
                            .map_or(true, |blocks| blocks.contains(&route.to.block.index))
                {
                    doubtful.insert(route.rank);
                }
                if !route.stays {
                    hits.extend(reached(&route.to).hits(&route.to.side, Some(route.rank), true));
                }
                if !route.stays && matches!(route.source, Source::Rank(_)) {
                    hits.extend(reached(&route.from).hits(
                        &route.from.side,
                        Some(route.rank),
                        false,
                    ));
                }
            }
        }
        (distinct(hits), doubtful)
    }

    /// `observations` has one entry per process, and `seconds` one per piece.
    pub fn conclude(&self, observations: Vec<Observation>, seconds: &[f64]) -> Conclusion {
        let (predicted_hits, doubtful) = self.predict();
        let stray_bytes: u64 = observations.iter().map(|seen| seen.stray_bytes).sum();
        let observed_hits = distinct(
            observations
                .iter()
                .flat_map(|seen| seen.hits.clone())
                .collect(),
        );
        let mut by_rank: BTreeMap<Rank, Delivery> = BTreeMap::new();
        for part in observations.into_iter().flat_map(|seen| seen.deliveries) {
            let all = by_rank.entry(part.rank).or_default();
            let (values, wrong) = (all.values + part.values, all.wrong + part.wrong);
            let types_differ = all.types_differ || part.types_differ;
            if all.values == 0 || all.wrong == 0 && (part.wrong > 0 || part.types_differ) {
                *all = part;
            }
            all.types_differ = types_differ;
            (all.values, all.wrong, all.predicted_intact) =
                (values, wrong, !doubtful.contains(&all.rank));
        }
        let replay = Replay {
            refusal: None,
            memory_bytes: self.total_memory(),
            deliveries: by_rank.into_values().collect(),
            predicted_hits,
            observed_hits,
            pieces: self.describe_pieces(seconds),
        };
        let foreseen = |hit: &GuardHit| {
            replay
                .predicted_hits
                .iter()
                .any(|p| (p.buffer, p.rank, p.written) == (hit.buffer, hit.rank, hit.written))
        };
        let succeeded = stray_bytes == 0
            && replay.observed_hits.iter().all(foreseen)
            && replay
                .deliveries
                .iter()
                .all(|d| d.wrong == 0 || !d.predicted_intact);

        let (mut findings, mut checks) = (self.report.findings.clone(), self.report.checks.clone());
        let observed = [
            (Rule::GuardDamaged, self.guard_finding(&replay)),
            (
                Rule::ChecksumMismatch,
                self.value_finding(&replay, stray_bytes),
            ),
        ];
        let mut summary = None;
        for (rule, finding) in observed {
            checks.push(if finding.is_some() {
                Check::failed(rule)
            } else {
                Check::passed(rule)
            });
            summary = summary.or(finding.as_ref().map(|finding| finding.message.clone()));
            findings.extend(finding);
        }
        findings.sort_by_key(|finding| finding.severity);
        let summary = match summary {
            Some(damage) if succeeded => damage,
            Some(damage) => format!(
                "{damage} The layout does not account for all of this, so suspect the MPI library."
            ),
            None => self.intact_summary(&replay, &findings),
        };
        let report = Report {
            fixed: self.report.fixed.clone(),
            ..Report::new(findings, checks)
        };
        Conclusion {
            replay,
            report,
            succeeded,
            summary,
        }
    }

    fn intact_summary(&self, replay: &Replay, findings: &[Finding]) -> String {
        let values = counted(
            replay
                .deliveries
                .iter()
                .map(|delivery| delivery.values)
                .sum::<u64>(),
            "value",
        );
        let pieces = if replay.pieces.len() > 1 {
            format!(" in {} pieces", replay.pieces.len())
        } else {
            String::new()
        };
        let worst = findings
            .first()
            .filter(|finding| finding.severity != rules::Severity::Note);
        if replay
            .deliveries
            .iter()
            .any(|delivery| delivery.types_differ)
        {
            return format!(
                "{} delivered the bytes of {values}{pieces}, but some are received as another type, and so read as other values.",
                self.layout().collective.mpi_name()
            );
        }
        let caveat = worst.map_or_else(String::new, |finding| {
            format!(
                ", though the layout has the {} {}",
                finding.severity, finding.rule
            )
        });
        format!(
            "{} delivered {values}{pieces} byte for byte and left the guard zones intact{caveat}.",
            self.layout().collective.mpi_name()
        )
    }

    fn guard_bytes(&self, hit: &GuardHit) -> GuardBytes<'_> {
        let side = match hit.buffer {
            Buffer::Root(holder) => self.root_end(0, holder.index()).side,
            Buffer::Rank(rank) => self.model.rank_side(rank.index()),
        };
        GuardBytes {
            model: &self.model,
            side: Side {
                buffer: hit.buffer,
                ..side
            },
            allocation: allocation(&side),
            bytes: hit.bytes,
            touched: hit.touched,
        }
    }

    fn guard_finding(&self, replay: &Replay) -> Option<Finding> {
        let written = || replay.observed_hits.iter().filter(|hit| hit.written);
        let worst = written().rev().max_by_key(|hit| hit.touched)?;
        let mut foretold = self.report.findings.iter();
        let overrun = foretold.find(|finding| finding.rule == Rule::BufferOverrun);
        let write = GuardWrite {
            written: self.guard_bytes(worst),
            elements: worst.elements,
            writer: worst.rank,
            writers: written().filter_map(|hit| hit.rank).collect(),
            cause: overrun.and_then(|finding| finding.cause),
        };
        Some(write.finding())
    }

    fn value_finding(&self, replay: &Replay, stray_bytes: u64) -> Option<Finding> {
        let damaged = || {
            replay
                .deliveries
                .iter()
                .filter(|delivery| delivery.wrong > 0)
        };
        let Some(first) = damaged().next() else {
            return (stray_bytes > 0).then(|| AlteredValues::Stray(stray_bytes).finding());
        };
        let mut hits = replay.observed_hits.iter();
        let read = hits.find(|hit| !hit.written && hit.rank == Some(first.rank));
        let read = read.map(|hit| self.guard_bytes(hit));
        let altered = AlteredValues::Wrong {
            ranks: damaged().map(|delivery| delivery.rank).collect(),
            wrong: first.wrong,
            values: first.values,
            read: read.as_ref(),
            sample: first.observed.first().zip(first.expected.first()),
        };
        Some(altered.finding())
    }
}
