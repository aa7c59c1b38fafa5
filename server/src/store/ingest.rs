//! Commits one batch of a master's frames: whole, once, and with its checksums taken again.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::time::Duration;

use mpi_model::Rank;
use rules::{AlteredData, Check, Checksums, Finding, Rule, Span};
use sqlx::{Connection, PgConnection};
use wire::Checksum;
use wire::frame::{Batch, Chunk, Contribution, Frame, SliceState};
use wire::spec::Kind;

use super::chunks::{self, NewChunk};
use super::connection::FLUSH_LOG;
use super::error::{Result, StoreError};
use super::{
    Store, attempts, changes, contributions, details, json, ledger, logs, outputs, queue, report,
};
use crate::model::JobId;

/// While a job runs, its strip is redrawn only if that is cheap.
const LIVE_STRIP_SLICES: i32 = 256;
const EARLY_TRIES: usize = 200;

/// What the service worked out from a chunk's bytes as they arrived.
pub struct Inspected {
    pub checksum: Checksum,
    pub summary: Option<Vec<u8>>,
    pub compressed: Option<Vec<u8>>,
}

/// The contributions that a batch touches, as its frames change them.
struct Tally {
    /// A replay reports its own counts. Those of the other kinds are the store's.
    counts_rows: bool,
    /// A captured block comes with its place in the result, and is stored as its root had it.
    is_captured: bool,
    slices: BTreeMap<u32, Contribution>,
    findings: Vec<Finding>,
    ended: i32,
    input_rows: u64,
    rows: u64,
    bytes: u64,
}

impl Tally {
    fn report(&mut self, told: &Contribution) {
        let known = self.slices.remove(&told.slice).unwrap_or_default();
        let was_running = known.state == SliceState::Running;
        let mut next = told.clone();
        if self.counts_rows {
            let (displacement, checksum) = match self.is_captured {
                true => (told.displacement, told.master_checksum),
                false => (known.displacement, told.checksum),
            };
            next = Contribution {
                count: known.count,
                bytes: known.bytes,
                displacement,
                store_checksum: known.store_checksum.or(Some(Checksum::default())),
                ..next
            };
            let arrived = (next.count, next.bytes, next.store_checksum);
            if known.state == SliceState::Failed {
                (next.state, next.error, next.checks) = (known.state, known.error, known.checks);
            } else if told.state == SliceState::Succeeded
                && arrived != (told.count, told.bytes, checksum)
            {
                let altered = AlteredData::SliceAtStore {
                    rank: Rank(next.rank),
                    sent_rows: told.count,
                    sent_bytes: told.bytes,
                    found_rows: next.count,
                    found_bytes: next.bytes,
                };
                self.findings.push(damage(&mut next, altered));
            }
        }
        if was_running && next.state != SliceState::Running {
            self.count_end(&next);
        }
        self.slices.insert(next.slice, next);
    }

    fn count_end(&mut self, contribution: &Contribution) {
        self.ended += 1;
        self.input_rows += contribution.input.map_or(0, |span| span.count);
    }

    /// Whether the chunk is to be stored.
    fn receive(&mut self, chunk: &Chunk, bytes: u64, found: Checksum) -> Result<bool> {
        let checksums = Checksums {
            sent: chunk.checksum.0,
            found: found.0,
        };
        let slice = chunk.slice.filter(|_| self.counts_rows);
        if let Some(slice) = slice {
            let owner = self
                .slices
                .get_mut(&slice)
                .ok_or(StoreError::ChunkEarly(slice))?;
            if owner.state == SliceState::Failed {
                return Ok(false);
            }
            if chunk.first_row != owner.count {
                return Err(StoreError::ChunkOutOfOrder {
                    slice,
                    expected: owner.count,
                    given: chunk.first_row,
                });
            }
            if found != chunk.checksum {
                let altered = AlteredData::ChunkAtStore {
                    rank: Rank(owner.rank),
                    bytes: Span {
                        start: owner.bytes.cast_signed(),
                        end: (owner.bytes + bytes).cast_signed(),
                    },
                    checksums,
                };
                self.findings.push(damage(owner, altered));
                let ended = owner.clone();
                self.count_end(&ended);
                return Ok(false);
            }
            owner.count += chunk.rows;
            owner.bytes += bytes;
            owner.store_checksum =
                Some(owner.store_checksum.unwrap_or_default().then(found, bytes));
        } else if found != chunk.checksum {
            let altered = AlteredData::ResultAtStore {
                rank: chunk.rank.map(Rank),
                first_row: chunk.first_row,
                checksums,
            };
            self.findings.push(altered.finding());
            return Ok(false);
        }
        if chunk.slice.is_some() {
            self.rows += chunk.rows;
            self.bytes += bytes;
        }
        Ok(true)
    }
}

/// Fails the contribution.
fn damage(contribution: &mut Contribution, altered: AlteredData) -> Finding {
    let finding = altered.finding();
    contribution.state = SliceState::Failed;
    contribution.error = Some(finding.message.clone());
    contribution
        .checks
        .retain(|check| check.rule != Rule::ChecksumMismatch);
    contribution
        .checks
        .push(Check::failed(Rule::ChecksumMismatch));
    finding
}

impl Store {
    /// `inspected` has an entry for each chunk of the batch, in order. A batch that is already
    /// stored changes nothing. When this returns, the batch is on disk.
    pub async fn ingest(
        &self,
        id: JobId,
        kind: Kind,
        batch: &Batch<'_>,
        inspected: &[Inspected],
        max_result_bytes: u64,
    ) -> Result<()> {
        let mut connection = self.pool.acquire().await?;
        // Two batches travel at once, and the later may come first.
        for _ in 0..EARLY_TRIES {
            // The commit frees the job for the next batch without waiting for the disk.
            let mut tx = connection
                .begin_with(
                    "BEGIN; SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = '20s'",
                )
                .await?;
            let job = sqlx::query_as!(
                Progress,
                r#"SELECT last_sequence, version + 1 AS "version!", result_bytes + output_bytes AS "stored_bytes!", slices FROM jobs
                   WHERE id = $1 AND state = 'running' FOR NO KEY UPDATE"#,
                id.0
            );
            let job = job
                .fetch_optional(&mut *tx)
                .await?
                .ok_or(StoreError::NotRunning(id))?;
            match batch.sequence.cmp(&(job.last_sequence.cast_unsigned() + 1)) {
                Ordering::Less => {}
                Ordering::Equal => {
                    apply(&mut tx, (id, kind, job), batch, inspected, max_result_bytes).await?
                }
                Ordering::Greater => {
                    tx.rollback().await?;
                    tokio::time::sleep(Duration::from_millis(5)).await;
                    continue;
                }
            }
            tx.commit().await?;
            // Had Postgres restarted since that commit, this connection would be gone.
            sqlx::raw_sql(FLUSH_LOG).execute(&mut *connection).await?;
            return Ok(());
        }
        Err(StoreError::BatchEarly(batch.sequence))
    }
}

struct Progress {
    last_sequence: i64,
    /// The job's version once this batch is in.
    version: i64,
    /// Of its result and its kept files.
    stored_bytes: i64,
    slices: i32,
}

async fn apply(
    tx: &mut PgConnection,
    (id, kind, job): (JobId, Kind, Progress),
    batch: &Batch<'_>,
    inspected: &[Inspected],
    max_result_bytes: u64,
) -> Result<()> {
    let Progress {
        version,
        stored_bytes,
        slices,
        ..
    } = job;
    let touched = batch.frames.iter().filter_map(|(frame, _)| match frame {
        Frame::Chunk(chunk) => chunk.slice,
        Frame::Contribution(contribution) => Some(contribution.slice),
        _ => None,
    });
    let touched: Vec<i32> = touched.map(u32::cast_signed).collect();
    let known = contributions::load(tx, id, &touched).await?;
    let mut tally = Tally {
        counts_rows: kind != Kind::Replay,
        is_captured: kind == Kind::Trace,
        slices: known.into_iter().map(|one| (one.slice, one)).collect(),
        findings: Vec::new(),
        ended: 0,
        input_rows: 0,
        rows: 0,
        bytes: 0,
    };
    let (mut chunks, mut rounds, mut lines, mut assembled) =
        (Vec::new(), Vec::new(), Vec::new(), None);
    let (mut failed, mut retried) = (Vec::new(), Vec::new());
    let mut inspected = inspected.iter();
    for (frame, data) in &batch.frames {
        match frame {
            Frame::Chunk(chunk) => {
                let found = inspected.next().expect("every chunk is inspected");
                if tally.receive(chunk, data.len() as u64, found.checksum)? {
                    let summary = found.summary.as_deref();
                    chunks.push(NewChunk {
                        chunk,
                        summary,
                        data: found.compressed.as_deref().unwrap_or(data),
                        raw_bytes: found.compressed.is_some().then_some(data.len() as i32),
                    });
                }
            }
            Frame::Contribution(contribution) => tally.report(contribution),
            Frame::Round(round) => rounds.push(round),
            Frame::Log {
                rank,
                slice,
                stream,
            } => lines.push((*rank, *slice, *stream, *data)),
            Frame::Detail { kind, key, body } => {
                details::put(&mut *tx, id, kind, *key, body).await?
            }
            Frame::Heading(heading) => {
                sqlx::query!(
                    "UPDATE jobs SET heading = $2::text::json WHERE id = $1",
                    id.0,
                    json(heading)
                )
                .execute(&mut *tx)
                .await?;
            }
            Frame::Report(new) => {
                sqlx::query!(
                    "UPDATE jobs SET report = $2::text::json WHERE id = $1",
                    id.0,
                    json(new)
                )
                .execute(&mut *tx)
                .await?;
                report::update_verdict(tx, id).await?;
            }
            Frame::Assembled { displacements } => assembled = Some(displacements),
            Frame::Attempt(attempt) => failed.push(&**attempt),
            Frame::Retry { slice } => retried.push(slice.cast_signed()),
            Frame::OutputPart { .. } | Frame::Output { .. } | Frame::EarlierOutputs { .. } => {}
            Frame::Discard { .. } | Frame::Lost { .. } | Frame::End { .. } => {}
        }
    }
    let file_bytes = outputs::add(tx, id, &batch.frames).await?;
    if stored_bytes.cast_unsigned() + tally.bytes + file_bytes > max_result_bytes {
        return Err(StoreError::ResultTooLarge(max_result_bytes));
    }

    chunks::add(tx, id, &chunks).await?;
    details::add_rounds(tx, id, &rounds).await?;
    logs::add(tx, id, &lines).await?;
    attempts::add(tx, id, &failed).await?;
    let changed: Vec<_> = tally.slices.into_values().collect();
    contributions::save(tx, id, version, &changed).await?;
    for finding in tally.findings {
        report::add_check(tx, id, Check::failed(finding.rule), Some(finding)).await?;
    }
    sqlx::query!("UPDATE jobs SET last_sequence = last_sequence + 1, slices_done = slices_done + $2, input_rows_done = input_rows_done + $3,
                 result_rows = result_rows + $4, result_bytes = result_bytes + $5, rounds = rounds + $6, slices = greatest(slices, $7)
             WHERE id = $1", id.0, tally.ended, tally.input_rows.cast_signed(), tally.rows.cast_signed(), tally.bytes.cast_signed(), rounds.len() as i64, changed.last().map(|last| last.slice.cast_signed().saturating_add(1)))
        .execute(&mut *tx)
        .await?;
    if !retried.is_empty() {
        attempts::drop_slices(tx, id, &retried).await?;
    }
    for (frame, _) in &batch.frames {
        if let Frame::Discard { slice } = frame {
            ledger::discard(tx, id, version, slice.cast_signed()).await?;
        }
    }
    if tally.ended > 0 || changed.iter().any(|one| one.count == 0) {
        ledger::place(tx, id).await?;
    }
    if !changed.is_empty() && slices <= LIVE_STRIP_SLICES {
        ledger::draw_strip(tx, id).await?;
    }
    if let Some(displacements) = assembled {
        ledger::adopt_assembled(tx, id, displacements).await?;
    }
    queue::extend_lease(tx, id).await?;
    changes::announce_batch(tx, id).await?;
    Ok(())
}
