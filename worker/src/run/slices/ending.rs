//! What becomes of an attempt when it ends: it is checked, and then kept or made again.

use mpi_model::Rank;
use rules::{AlteredData, Check, Rule};
use wire::frame::{Attempt, Contribution, Frame, Heading, REMAINDER, SliceState};
use wire::limits::MAX_LISTED_ATTEMPTS;
use wire::valid::Mode;

use super::{Open, Slices};
use crate::run::failures::{place, sentence};
use crate::run::protocol::{Outcome, RowFailure};
use crate::run::validator::Validator;

impl Slices<'_> {
    pub(super) fn row_failed(&mut self, rank: usize, failed: &RowFailure) {
        let Some(Open {
            received,
            failed_row,
            ..
        }) = self.open[rank].front_mut()
        else {
            return;
        };
        let place = format!(" on input row {} (from 0), `{}`", failed.row, failed.cells);
        let attempt = Attempt {
            slice: Some(received.slice),
            row: Some(failed.row),
            number: failed.number,
            rank: Some(received.rank),
            host: received.host.clone(),
            started_ms: received.started_ms + failed.started_ms,
            ended_ms: received.started_ms + failed.ended_ms,
            exit_code: failed.exit.code,
            signal: failed.exit.signal,
            error: sentence(rank, &failed.failure, &place, &failed.exit),
            retried: failed.retried,
        };
        if failed.retried {
            received.retries = received.retries.saturating_add(1);
            self.row_retries += 1;
        } else {
            received.failed_rows += 1;
            failed_row.get_or_insert_with(|| attempt.clone());
        }
        self.row_attempts += 1;
        if self.row_attempts <= MAX_LISTED_ATTEMPTS {
            self.uplink.send(&Frame::Attempt(Box::new(attempt)), &[]);
        }
    }

    pub(super) fn end(&mut self, rank: usize, outcome: Outcome, validator: &mut Validator) {
        let Some(Open {
            received,
            files,
            failed_row,
        }) = self.open[rank].pop_front()
        else {
            return;
        };
        let (slice, started_ms) = (
            received.slice as usize,
            received.started_ms + outcome.queued_ms,
        );
        let whole = (received.count, received.bytes, received.master_checksum)
            == (outcome.rows, outcome.bytes, Some(outcome.checksum));
        let mut ended = Contribution {
            checksum: Some(outcome.checksum),
            started_ms,
            ended_ms: Some(started_ms + outcome.elapsed_ms),
            waited_ms: outcome.waited_ms,
            cpu_ms: outcome.exit.cpu_ms,
            peak_memory_bytes: outcome.exit.peak_memory_bytes,
            exit_code: outcome.exit.code,
            signal: outcome.exit.signal,
            ..received
        };
        if ended.error.is_none() && whole {
            ended
                .checks
                .extend([Rule::ChecksumMismatch, Rule::GuardDamaged].map(Check::passed));
        } else if ended.error.is_none() {
            let altered = AlteredData::SliceAtMaster {
                rank: Rank(ended.rank),
                sent_bytes: outcome.bytes,
                checksum: outcome.checksum.0,
                found_bytes: ended.bytes,
            };
            let finding = altered.finding();
            ended.checks.push(Check::failed(finding.rule));
            ended.error = Some(finding.message.clone());
            validator.find(finding);
        }
        // Report the first cause: damaged data, else the program's failure, else an odd header.
        let is_damaged = ended
            .checks
            .iter()
            .any(|check| check.outcome == rules::Outcome::Failed);
        let is_sound = ended.error.is_none();
        if let Some(failure) = outcome.failure.as_ref().filter(|_| !is_damaged) {
            ended.error = Some(sentence(rank, failure, &place(&ended), &outcome.exit));
        }
        // Rows are tried again by their rank. Nor can another attempt mend damage or a miscount.
        let may_retry = !self.plan.spec.is_each()
            && !is_damaged
            && !self.timed_out
            && outcome.miscounted.is_none();
        let retried = ended.error.is_some() && may_retry && ended.retries < self.plan.spec.retries;
        if self.plan.spec.retries > 0 && !self.plan.spec.is_each() {
            self.list_attempt(&ended, retried);
        }
        if retried {
            self.retry(slice, rank);
        } else {
            if let Some(row) = failed_row.filter(|_| ended.error.is_none()) {
                (ended.error, ended.exit_code, ended.signal) =
                    (Some(row.error), row.exit_code, row.signal);
            }
            if self.plan.remainders.contains_key(&slice) {
                self.uplink
                    .send(&Frame::EarlierOutputs { slice: ended.slice }, &[]);
            }
            if let Some(Ok(body)) = outcome
                .remainder
                .as_ref()
                .filter(|_| is_sound)
                .map(serde_json::to_value)
            {
                let (kind, key) = (REMAINDER.into(), slice as i64);
                self.uplink.send(&Frame::Detail { kind, key, body }, &[]);
            }
            self.files += files;
            self.conclude(ended, &outcome);
        }
        for (rank, heading) in std::mem::take(&mut self.waiting) {
            self.compare_heading(rank, heading);
        }
    }

    fn list_attempt(&self, ended: &Contribution, retried: bool) {
        let Some(error) = ended.error.clone() else {
            return;
        };
        let attempt = Attempt::of(ended, error, retried);
        self.uplink.send(&Frame::Attempt(Box::new(attempt)), &[]);
    }

    /// Takes back all that an attempt gave, and queues its slice again.
    fn retry(&mut self, slice: usize, rank: usize) {
        *self.retried.entry(slice).or_default() += 1;
        self.ranks[slice] = None;
        self.uplink.send(
            &Frame::Retry {
                slice: slice as u32,
            },
            &[],
        );
        if self.headings.forget(slice as u32) {
            self.uplink.send(&Frame::Heading(Heading::default()), &[]);
        }
        let queue = rank.min(self.queues.len() - 1);
        self.queues[queue].push_back(slice);
    }

    /// Records the last attempt at a slice.
    fn conclude(&mut self, mut ended: Contribution, outcome: &Outcome) {
        ended.state = match ended.error {
            Some(_) => SliceState::Failed,
            None => SliceState::Succeeded,
        };
        self.rows += ended.count;
        match self.plan.spec.mode {
            Mode::Slice => self
                .output_checks
                .end(ended.input.map(|span| span.count), outcome),
            Mode::Stream if ended.error.is_none() => {
                drop(self.answered.insert(ended.slice as usize, ended.clone()))
            }
            _ => {}
        }
        let doubted = outcome.miscounted.iter().flatten();
        for earlier in Vec::from_iter(doubted.filter_map(|slice| self.answered.remove(slice))) {
            let failed = Contribution {
                state: SliceState::Failed,
                error: ended.error.clone(),
                ..earlier
            };
            self.failures.add(&failed);
            self.publish(failed);
        }
        self.headings.ended(ended.slice, ended.error.is_none());
        self.failures.add(&ended);
        self.publish(ended);
    }
}
