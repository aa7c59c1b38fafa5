//! Checks the master's own transfers, and keeps the job's report.

use anyhow::Result;
use mpi_model::{Collective, Rank};
use rules::{
    AlteredData, Check, Checksums, DamagedGuard, Finding, Layout, Outcome, Report, Rule, Severity,
    Span,
};
use wire::Checksum;

use super::guard::Guarded;
use crate::mpi::{Blocks, Element};

const MAX_FINDINGS: usize = 100;

#[derive(Default)]
pub struct Validator {
    findings: Vec<Finding>,
    checks: Vec<Check>,
    /// The findings before this one belong to earlier rounds.
    round_start: usize,
}

impl Validator {
    /// Keeps the worst outcome of each rule.
    pub fn record(&mut self, check: Check) {
        match self
            .checks
            .iter_mut()
            .find(|known| known.rule == check.rule)
        {
            Some(known) if known.outcome == Outcome::Passed || check.outcome == Outcome::Failed => {
                *known = check
            }
            Some(_) => {}
            None => self.checks.push(check),
        }
    }

    pub fn find(&mut self, finding: Finding) {
        // A note finds no fault, so no check has failed.
        if finding.severity != Severity::Note {
            self.record(Check::failed(finding.rule));
        }
        if self.findings.len() < MAX_FINDINGS {
            self.findings.push(finding);
        }
    }

    /// The findings since this was last called.
    pub fn take_round(&mut self) -> Vec<Finding> {
        self.findings[std::mem::replace(&mut self.round_start, self.findings.len())..].to_vec()
    }

    pub fn report(&self) -> Report {
        Report::new(self.findings.clone(), self.checks.clone())
    }

    /// The layout rules, before a call. `rank_bytes` is what each worker's own buffer holds.
    /// Gives the first error's message.
    pub fn before(
        &mut self,
        collective: Collective,
        element: &Element,
        blocks: &Blocks,
        buffer_bytes: usize,
        rank_bytes: Vec<u64>,
    ) -> Result<Option<String>> {
        let wide = |values: &[i32]| Some(values.iter().map(|&value| i64::from(value)).collect());
        let layout = Layout {
            counts: wide(&blocks.counts),
            displs: wide(&blocks.displs),
            buffer_bytes: Some(buffer_bytes as u64),
            rank_counts: Some(
                rank_bytes
                    .iter()
                    .map(|bytes| (bytes / element.extent as u64).cast_signed())
                    .collect(),
            ),
            rank_buffer_bytes: Some(rank_bytes),
            inter: true,
            ..Layout::new(collective, element.datatype.clone())
        };
        let report = rules::check(&layout)?;
        let error = report
            .findings
            .iter()
            .find(|finding| finding.severity == Severity::Error)
            .map(|finding| finding.message.clone());
        // Idle ranks make every round uneven, which says nothing of the job.
        report
            .checks
            .into_iter()
            .filter(|check| check.rule.severity() != Severity::Note)
            .for_each(|check| self.record(check));
        report
            .findings
            .into_iter()
            .filter(|finding| finding.severity != Severity::Note)
            .for_each(|finding| self.find(finding));
        Ok(error)
    }

    /// The guard zones, after a gather. Gives the message if they are damaged.
    pub fn after(&mut self, buffer: &Guarded, blocks: &Blocks, extent: usize) -> Option<String> {
        self.record(Check::passed(Rule::GuardDamaged));
        let damage = buffer.damage()?;
        let mut senders = (0..blocks.counts.len()).filter(|&rank| blocks.counts[rank] > 0);
        let nearest = if damage.start < 0 {
            senders.next()
        } else {
            senders.next_back()
        };
        let damaged = DamagedGuard {
            on_master: true,
            neighbour: Rank::at(nearest.unwrap_or(0)),
            bytes: damage,
            buffer_bytes: blocks.total() * extent,
        };
        let finding = damaged.finding();
        let message = finding.message.clone();
        self.find(finding);
        Some(message)
    }

    /// Whether `bytes`, which start at `offset` of what `rank` sends, have their checksum.
    pub fn arrived(
        &mut self,
        rank: usize,
        bytes: &[u8],
        offset: u64,
        sent: u64,
    ) -> Result<Checksum, String> {
        self.record(Check::passed(Rule::ChecksumMismatch));
        let (found, sent) = (Checksum::of(bytes), Checksum(sent as u32));
        if found == sent {
            return Ok(found);
        }
        let altered = AlteredData::PieceAtMaster {
            rank: Rank::at(rank),
            bytes: Span {
                start: offset.cast_signed(),
                end: (offset + bytes.len() as u64).cast_signed(),
            },
            checksums: Checksums {
                sent: sent.0,
                found: found.0,
            },
        };
        let finding = altered.finding();
        let message = finding.message.clone();
        self.find(finding);
        Err(message)
    }
}
