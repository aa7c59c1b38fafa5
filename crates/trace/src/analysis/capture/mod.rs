//! Compares each captured block with what its sender had, and hands the calls on in order.

mod pairing;
mod row;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use mpi_model::{ProcessId, Rank};
use rules::traced::{Findings, Site};
use rules::{AlteredBlock, Rule};
use rustc_hash::FxHashMap;
use trace_format::capture::{CaptureRecord, Digest, MAX_BLOCKS, NotKept, Selector};
use trace_format::packed;

use self::pairing::{Collection, Paired, Pairing, Sender};
use super::definitions::Definitions;
use super::operations::LogId;
use super::process::Process;
use crate::{CaptureSink, CapturedBlock, CapturedCall, Row};

/// A round lists this many of its faulty blocks.
const MAX_ROUND_FINDINGS: usize = 8;
const READ_BYTES: u64 = 1 << 20;
/// Less data than this frees no room on a disk.
const MIN_FREED_BYTES: u64 = 64 << 10;

/// A call's place in the result: its step, its root, and a number that keeps two such apart.
type Order = (u64, ProcessId, u64);

/// Why the result has no more calls.
#[derive(Clone, Debug, PartialEq)]
enum Stop {
    NotKept(NotKept),
    /// A count or a displacement does not fit 32 bits.
    TooLarge,
    /// This data file does not hold what the log says.
    Damaged(PathBuf),
}

#[derive(Default)]
pub struct Capture {
    /// `None` unless a capture was asked for.
    pub selector: Option<Selector>,
    /// Of the job's result. `None` where a recording is only judged.
    pub max_bytes: Option<u64>,
    pairing: Pairing,
    hosts: FxHashMap<LogId, Rc<str>>,
    ready: BTreeMap<Order, Paired>,
    stop: Option<(Order, Stop)>,
    /// The calls that were compared, and their sites.
    calls: u64,
    sites: BTreeSet<String>,
    /// Some call at the chosen site began, whether or not it completed.
    has_begun: bool,
    has_pickles: bool,
    result: Totals,
}

/// Of the calls that were handed on.
#[derive(Default)]
struct Totals {
    row: Option<Rc<Row>>,
    calls: u64,
    blocks: u64,
    bytes: u64,
    ranks: u32,
    sites: BTreeSet<String>,
    has_comm_ranks: bool,
    /// How many calls were left out for their datatype, and the site of the first.
    other_rows: Option<(u64, String)>,
}

/// mpi4py's lowercase methods make gathers of their own, of lengths and of pickles.
fn gathers_pickles(site: &Site) -> bool {
    let is_python = (site.place.location.as_ref()).is_some_and(|at| at.file.ends_with(".py"));
    let calls = |method| site.place.statement.contains(method);
    is_python && [".gather(", ".allgather("].into_iter().any(calls)
}

impl Paired {
    fn received(&self, block: usize) -> Digest {
        let size = self.collection.datatype.measure.size;
        let block = &self.collection.record.blocks[block];
        Digest {
            bytes: block.count.0.saturating_mul(size).max(0) as u64,
            checksum: block.checksum,
        }
    }

    fn altered(&self) -> impl Iterator<Item = AlteredBlock<'_>> {
        let senders = self.senders.iter().enumerate();
        senders.filter_map(|(block, sender)| {
            let (sender, received) = (sender.as_ref()?, self.received(block));
            let sent = sender.sent.filter(|&sent| sent != received)?;
            Some(AlteredBlock {
                site: &self.collection.site,
                root: self.collection.root,
                sender: sender.process,
                sent: (sent.bytes, sent.checksum),
                received: (received.bytes, received.checksum),
            })
        })
    }

    /// Whether the senders' ranks in MPI_COMM_WORLD are known, and tell them apart.
    fn has_world_ranks(&self) -> bool {
        let world = |sender: &Option<Sender>| Some(sender.as_ref()?.process.world);
        let mut worlds = self.senders.iter().map(world);
        (worlds.next().flatten()).is_some_and(|first| worlds.all(|world| world == Some(first)))
    }

    /// `None` if a count or a displacement is too large.
    fn blocks(&self) -> Option<Vec<CapturedBlock>> {
        let has_world_ranks = self.has_world_ranks();
        let blocks = self.collection.record.blocks.iter().zip(&self.senders);
        let blocks = blocks.enumerate().map(|(index, (block, sender))| {
            let (sender, received) = (sender.as_ref(), self.received(index));
            let in_world = sender.filter(|_| has_world_ranks);
            Some(CapturedBlock {
                rank: in_world.map_or(Rank::at(index), |sender| sender.process.rank),
                host: sender.map_or("".into(), |sender| sender.host.clone()),
                count: block.count.0.try_into().ok()?,
                displacement: block.displacement.0.try_into().ok()?,
                sent: sender.and_then(|sender| sender.sent),
                received,
            })
        });
        blocks.collect()
    }
}

/// Opens a data file at a call's blocks, if they are still those that the root saw.
fn open_checked(path: &Path, offset: u64, blocks: &[CapturedBlock]) -> Option<File> {
    let (mut file, mut piece) = (packed::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(offset)).ok()?;
    for Digest { bytes, checksum } in blocks.iter().map(|block| block.received) {
        let (mut hasher, mut left) = (crc32fast::Hasher::new(), bytes);
        while left > 0 {
            piece.resize(left.min(READ_BYTES) as usize, 0);
            file.read_exact(&mut piece).ok()?;
            hasher.update(&piece);
            left -= piece.len() as u64;
        }
        (hasher.finalize() == checksum).then_some(())?;
    }
    file.seek(SeekFrom::Start(offset)).ok().map(|_| file)
}

/// Gives the disk back the room of data that has been read. A file system that cannot keeps it until the job ends.
fn free(path: &Path, offset: u64, bytes: u64) -> io::Result<()> {
    use rustix::fs::{FallocateFlags, fallocate};
    let (file, hole) = (
        File::options().write(true).open(path)?,
        FallocateFlags::PUNCH_HOLE,
    );
    Ok(fallocate(
        file,
        hole | FallocateFlags::KEEP_SIZE,
        offset,
        bytes,
    )?)
}

impl Capture {
    pub fn is_asked(&self) -> bool {
        self.selector.is_some()
    }

    /// `None` if the record makes no sense.
    pub fn absorb(
        &mut self,
        (log, process): (LogId, &Process),
        record: CaptureRecord,
        definitions: &Definitions,
        findings: &mut Findings,
    ) -> Option<()> {
        let (id, header) = process.identity.as_ref()?;
        let paired = match record {
            CaptureRecord::Asked(site) => {
                self.selector = Some(site.parse().ok()?);
                self.hosts.insert(log, header.host.as_str().into());
                return Some(());
            }
            CaptureRecord::Begun {
                gather,
                sent,
                collects,
            } => {
                self.has_begun |= collects;
                let own = Sender {
                    process: *id,
                    host: self.hosts.get(&log)?.clone(),
                    sent,
                };
                self.pairing.begin(log, gather, own, collects)
            }
            CaptureRecord::Collected(record) => self.pairing.collect(Collection {
                log,
                root: *id,
                site: process.site_with_stack(record.site, record.stack)?,
                datatype: definitions.datatype(*process.types.get(record.datatype.0 as usize)?),
                record,
            }),
        };
        (paired.into_iter()).for_each(|paired| self.compare(paired, findings));
        Some(())
    }

    /// Call it once no more records will come.
    pub fn end(&mut self, findings: &mut Findings) {
        (self.pairing.rest().into_iter()).for_each(|paired| self.compare(paired, findings));
    }

    fn compare(&mut self, paired: Paired, findings: &mut Findings) {
        let Collection {
            site, root, record, ..
        } = &paired.collection;
        if gathers_pickles(site) {
            self.has_pickles = true;
            return;
        }
        paired.altered().for_each(|block| findings.add(block));
        let is_unknown =
            |sender: &Option<Sender>| sender.as_ref().is_none_or(|own| own.sent.is_none());
        if paired.senders.is_empty() || paired.senders.iter().any(is_unknown) {
            let reason = "Some blocks of {} were not compared: a buffer could not be read, or its sender is not known.";
            findings.skip(&[Rule::ChecksumMismatch], site, reason);
        }
        self.calls += 1;
        self.sites.insert(site.to_string());
        let order = (paired.step, *root, self.calls);
        match record.offset {
            _ if self.is_past_stop(order) => {}
            Ok(_) => _ = self.ready.insert(order, paired),
            Err(why) => self.stop = Some((order, Stop::NotKept(why))),
        }
    }

    fn is_past_stop(&self, order: Order) -> bool {
        self.stop.as_ref().is_some_and(|(at, _)| *at < order)
    }

    /// The lowest step that a call can have that has not been compared yet.
    pub fn next_step(&self, processes: &[Process]) -> u64 {
        let headers = processes.iter().filter_map(|one| one.identity.as_ref());
        let launched = headers.map(|(_, header)| header.world_size).max();
        if processes.len() < launched.unwrap_or(0) as usize {
            return 0;
        }
        let running = (0..).zip(processes).filter(|(_, one)| !one.is_done());
        let next = running.map(|(log, _)| self.pairing.begun(LogId(log)) + 1);
        let lowest = next.chain(self.pairing.lowest_step()).min();
        lowest.unwrap_or(u64::MAX)
    }

    /// Hands on the calls before `next_step`. `data_file` is that of a log. With `frees`, their data is deleted.
    pub fn deliver(
        &mut self,
        next_step: u64,
        data_file: impl Fn(LogId) -> PathBuf,
        frees: bool,
        sink: CaptureSink,
    ) {
        while let Some(first) = self.ready.first_entry()
            && first.key().0 < next_step
        {
            let (order, paired) = first.remove_entry();
            let path = data_file(paired.collection.log);
            if !self.is_past_stop(order)
                && let Err(stop) = self.hand_on(&paired, &path, sink)
            {
                self.stop = Some((order, stop));
            }
            let blocks = 0..paired.senders.len();
            let bytes = blocks.fold(0, |sum: u64, at| {
                sum.saturating_add(paired.received(at).bytes)
            });
            if let Ok(offset) = paired.collection.record.offset
                && frees
                && bytes >= MIN_FREED_BYTES
            {
                let _ = free(&path, offset, bytes);
            }
        }
    }

    fn hand_on(&mut self, paired: &Paired, path: &Path, sink: CaptureSink) -> Result<(), Stop> {
        let Collection {
            site,
            root,
            datatype,
            record,
            ..
        } = &paired.collection;
        let (result, blocks) = (&mut self.result, paired.blocks().ok_or(Stop::TooLarge)?);
        let sizes = blocks.iter().map(|block| block.received.bytes);
        let bytes = sizes.fold(0, u64::saturating_add);
        // A call that moves nothing may pass any datatype.
        let own = Rc::new(row::row_of(datatype));
        let row = result.row.clone().unwrap_or(own.clone());
        if bytes > 0 && row != own {
            result.other_rows.get_or_insert((0, site.to_string())).0 += 1;
            return Ok(());
        }
        if let Some(most) = self.max_bytes.filter(|most| bytes > most - result.bytes) {
            return Err(Stop::NotKept(NotKept::TooManyBytes(most)));
        } else if result.blocks + blocks.len() as u64 > MAX_BLOCKS {
            return Err(Stop::NotKept(NotKept::TooManyBlocks));
        }
        let (offset, damaged) = (record.offset.map_err(Stop::NotKept)?, || {
            Stop::Damaged(path.into())
        });
        let file = open_checked(path, offset, &blocks).ok_or_else(damaged)?;
        result.row = result.row.take().or((bytes > 0).then_some(own));
        result.calls += 1;
        result.blocks += blocks.len() as u64;
        result.bytes += bytes;
        result.ranks = (blocks.iter()).fold(result.ranks, |ranks, one| {
            ranks.max(one.rank.0.saturating_add(1))
        });
        result.sites.insert(site.to_string());
        result.has_comm_ranks |= !paired.has_world_ranks();
        let findings = paired.altered().take(MAX_ROUND_FINDINGS);
        sink(CapturedCall {
            site: site.to_string(),
            root: *root,
            datatype: datatype.to_string(),
            row,
            blocks,
            data: file.take(bytes),
            began_ms: record.began_ms,
            ended_ms: record.ended_ms,
            findings: findings.map(|block| block.finding()).collect(),
        })
        .map_err(|_| damaged())
    }
}
