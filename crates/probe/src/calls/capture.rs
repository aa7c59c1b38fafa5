//! Takes the checksums of a gather's blocks, and keeps what the chosen site collects.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use mpi_model::function::{Function, Kind, Pattern};
use mpi_model::{Displs, Elements, Rank};
use rustc_hash::FxHashMap;
use trace_format::capture::{
    Block, CaptureRecord, Collected, DATA_EXTENSION, Digest, Gather, MAX_BLOCKS, NotKept, Selector,
    can_capture,
};
use trace_format::symbols::{Symbols, address_text};
use trace_format::{ObjectFile, Place, PlaceId, Record, SiteId, environment};

use super::context::Context;
use super::prepared::Known;
use super::prepared::Prepared;
use super::session::log;
use crate::lock;
use crate::memory::{Access, Packer};

const WRITE_BYTES: usize = 256 << 10;

static CAPTURE: OnceLock<Capture> = OnceLock::new();

struct Capture {
    selector: Selector,
    max_bytes: u64,
    started: Instant,
    sites: Mutex<Sites>,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Sites {
    is_chosen: FxHashMap<SiteId, bool>,
    symbols: FxHashMap<ObjectFile, Option<Symbols>>,
}

/// What the data file holds.
#[derive(Default)]
struct Kept {
    bytes: u64,
    blocks: u64,
    /// Why it gets no more.
    stopped: Option<NotKept>,
}

/// A call whose receive buffer is to be read once it has completed.
pub struct Collecting {
    prepared: Arc<Prepared>,
    gather: Gather,
    began_ms: u64,
}

fn write(record: CaptureRecord) {
    log().write(&Record::Capture(Box::new(record)));
}

/// Called once the log has its header.
pub fn start() -> Option<()> {
    let site = std::env::var(environment::CAPTURE).ok()?;
    let max_bytes = std::env::var(environment::CAPTURE_BYTES)
        .ok()?
        .parse()
        .ok()?;
    let capture = Capture {
        selector: site.parse().ok()?,
        max_bytes,
        started: Instant::now(),
        sites: Mutex::default(),
        kept: Mutex::default(),
    };
    write(CaptureRecord::Asked(site));
    CAPTURE.set(capture).ok()
}

/// Before a collective. `known` is its communicator as it stood then.
#[inline]
pub fn begin(
    context: &Context,
    prepared: &Arc<Prepared>,
    known: &Known,
) -> Option<Box<Collecting>> {
    CAPTURE.get()?.begin(context, prepared, known)
}

/// Each piece of the block also goes to `copy`.
fn checksum(packer: &mut Packer, block: usize, mut copy: impl FnMut(&[u8])) -> Option<u32> {
    let mut hasher = crc32fast::Hasher::new();
    packer.block(block, &mut |piece| {
        hasher.update(piece);
        copy(piece);
    })?;
    Some(hasher.finalize())
}

impl Capture {
    fn now_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    #[cold]
    fn begin(
        &self,
        context: &Context,
        prepared: &Arc<Prepared>,
        known: &Known,
    ) -> Option<Box<Collecting>> {
        let (function, comm) = (context.call.function, known.comm);
        can_capture(function).then_some(())?;
        let gather = Gather {
            comm,
            index: known.collectives,
        };
        let [send, receive] = &prepared.sides;
        let (own, block) = match prepared.arguments.in_place {
            true => (receive, comm.rank.index()),
            false => (send, 0),
        };
        let sent = own.as_ref().and_then(|access| {
            Some(Digest {
                bytes: access.buffer.block(block).bytes().0 as u64,
                checksum: checksum(&mut Packer::new(access), block, |_| {})?,
            })
        });
        // Every rank of an allgather collects the same, so the first stands for its group.
        let collects = receive.is_some()
            && (function.kind == Kind::Collective(Pattern::Gather) || comm.rank == Rank(0))
            && self.is_chosen(context.at.site, function, context.caller.place);
        write(CaptureRecord::Begun {
            gather,
            sent,
            collects,
        });
        collects.then(|| {
            Box::new(Collecting {
                prepared: prepared.clone(),
                gather,
                began_ms: self.now_ms(),
            })
        })
    }

    fn is_chosen(&self, site: SiteId, function: &Function, place: PlaceId) -> bool {
        let Sites { is_chosen, symbols } = &mut *lock(&self.sites);
        let is_at = |place| match place {
            Place::Script { file, line, .. } => self.is_at_line(&file, line),
            Place::Code(addresses) => addresses.into_iter().next().is_some_and(|address| {
                let symbols = symbols.entry(address.object.clone());
                let symbols = symbols.or_insert_with_key(Symbols::read).as_mut();
                self.is_at_address(&address.object, address.offset, symbols, function)
            }),
        };
        *is_chosen.entry(site).or_insert_with(|| {
            self.selector.allows_function(function)
                && (!self.selector.names_a_place() || log().place_of(place).is_some_and(is_at))
        })
    }

    fn is_at_line(&self, file: &str, line: u32) -> bool {
        std::path::absolute(file).is_ok_and(|path| self.selector.allows_line(&path, line))
    }

    /// The place is the one that a report gives for a call of `function` that returns to `offset`.
    fn is_at_address(
        &self,
        object: &ObjectFile,
        offset: u64,
        mut symbols: Option<&mut Symbols>,
        function: &Function,
    ) -> bool {
        let jump = (symbols.as_mut()).and_then(|own| own.calls.tail_call(offset, function.name));
        let (offset, symbols) = (jump.unwrap_or(offset), symbols.as_deref());
        match symbols.and_then(|own| own.lines(offset).into_iter().next()) {
            Some(line) => self.is_at_line(&line.file, line.line),
            None => {
                let inside = symbols.and_then(|own| own.function(offset));
                (self.selector).allows_address(&address_text(object, offset, inside.as_ref()))
            }
        }
    }

    /// Gives the blocks' checksums, and where their data is.
    fn keep(&self, access: &Access) -> (Vec<Block>, Result<u64, NotKept>) {
        let mut kept = lock(&self.kept);
        let (bytes, count) = (access.bytes.0 as u64, u64::from(access.buffer.blocks));
        let room = match kept.stopped {
            Some(why) => Err(why),
            None if bytes > self.max_bytes - kept.bytes => {
                Err(NotKept::TooManyBytes(self.max_bytes))
            }
            None if kept.blocks + count > MAX_BLOCKS => Err(NotKept::TooManyBlocks),
            None => Ok(()),
        };
        // It is opened for each call, because closing it is what shows its data to other hosts.
        let open = |()| {
            let path = log().path_with(DATA_EXTENSION);
            let file = File::options().create(true).append(true).open(path);
            let capacity = WRITE_BYTES.min(bytes as usize);
            (file.map(|file| BufWriter::with_capacity(capacity, file))).map_err(write_failed)
        };
        let mut file = room.and_then(open);
        let blocks = read_blocks(access, |piece| {
            if let Ok(Err(error)) = file.as_mut().map(|file| file.write_all(piece)) {
                file = Err(write_failed(error));
            }
        });
        let written = file.and_then(|mut file| file.flush().map_err(write_failed));
        let written = blocks
            .as_ref()
            .map_or(Err(NotKept::Unreadable), |_| written);
        let offset = written.map(|()| kept.bytes);
        match written {
            Ok(()) => (kept.bytes, kept.blocks) = (kept.bytes + bytes, kept.blocks + count),
            Err(why) if kept.stopped.replace(why).is_none() => {
                // On a full disk, the log needs the room that the unfinished call took.
                let path = log().path_with(DATA_EXTENSION);
                let file = File::options().write(true).open(path);
                let _ = file.and_then(|file| file.set_len(kept.bytes));
            }
            Err(_) => {}
        }
        (blocks.unwrap_or_default(), offset)
    }
}

fn write_failed(_: io::Error) -> NotKept {
    NotKept::WriteFailed
}

fn read_blocks(access: &Access, mut copy: impl FnMut(&[u8])) -> Option<Vec<Block>> {
    let (buffer, mut packer) = (&access.buffer, Packer::new(access));
    let block = |index: usize| {
        let count = buffer.count(index);
        Some(Block {
            count,
            displacement: match &buffer.displs {
                Displs::InExtents(displs) => *displs.get(index)?,
                _ => Elements(count.0.saturating_mul(index as i64)),
            },
            checksum: checksum(&mut packer, index, &mut copy)?,
        })
    };
    (0..buffer.blocks as usize).map(block).collect()
}

impl Collecting {
    /// Called once the call or its request has succeeded, and before the program has its buffer back.
    #[cold]
    pub fn finish(&self) -> Option<()> {
        let (capture, access) = (CAPTURE.get()?, self.prepared.sides[1].as_ref()?);
        let ended_ms = capture.now_ms();
        let (blocks, offset) = capture.keep(access);
        write(CaptureRecord::Collected(Collected {
            gather: self.gather,
            site: self.prepared.at.site,
            stack: self.prepared.at.stack,
            datatype: access.buffer.datatype(0).id,
            blocks,
            offset,
            began_ms: self.began_ms,
            ended_ms,
        }));
        Some(())
    }
}
