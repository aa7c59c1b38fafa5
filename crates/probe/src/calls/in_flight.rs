//! The buffers that MPI may use between calls: those of requests, of one-sided calls, and of windows.
//!
//! They are filed by address, so that comparing a call with them costs no more when there are many.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use mpi_model::function::{Effect, Kind};
use mpi_model::{ByteRange, Bytes, Elements, intersect};
use rustc_hash::FxHashMap;
use trace_format::{DatatypeId, Fault, SiteId};

use super::paths::code_place;
use super::prepared::{self, Prepared};
use super::session::{self, log};
use super::thread;
use crate::abi::Readable;
use crate::abi::status::Status;
use crate::lock;
use crate::log::At;
use crate::memory::{self, Access, Sample};

/// Buffers compared with one of a call's. More lie within its span only if they are interleaved.
const MAX_COMPARED: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WatchId(u64);

/// One call's buffers.
struct Watch {
    prepared: Arc<Prepared>,
    /// Of its send buffer, and of its arrays.
    checksums: [Option<u64>; 2],
    sample: Option<Sample>,
    overlap: Option<Overlap>,
}

/// A receive's room shares bytes with another buffer. That is a fault only if its message is longer than `clear`.
#[derive(Clone, Copy)]
pub struct Overlap {
    clear: Bytes,
    pending: At,
    passed: SiteId,
}

impl Overlap {
    pub fn settle(&self, status: Option<Status>) {
        if status.and_then(Status::bytes) > Some(self.clear) {
            log().fault(self.pending, Fault::BufferPassed(self.passed));
        }
    }
}

/// How a call's buffers lie among those in flight.
#[derive(Clone, Copy, Default)]
pub struct Clash {
    shares_bytes: bool,
    pub overlap: Option<Overlap>,
}

/// Buffers by the logarithm of their length, then by their start. One can reach only so far past its start.
/// Each is named by its call, and by its index in [`parts`].
struct Index {
    entries: BTreeSet<(u32, usize, WatchId, usize)>,
    /// For each logarithm, how many there are.
    counts: [u32; 64],
    /// A bit for each of `counts` that is not 0.
    present: u64,
}

impl Default for Index {
    fn default() -> Self {
        Self {
            entries: BTreeSet::new(),
            counts: [0; _],
            present: 0,
        }
    }
}

impl Index {
    fn set(&mut self, span: &ByteRange, id: WatchId, part: usize, is_present: bool) {
        let class = ((span.end - span.start) as u64).max(1).ilog2();
        let (entry, count) = (
            (class, span.start as usize, id, part),
            &mut self.counts[class as usize],
        );
        match is_present {
            true => *count += u32::from(self.entries.insert(entry)),
            false => *count -= u32::from(self.entries.remove(&entry)),
        }
        self.present = self.present & !(1 << class) | u64::from(*count > 0) << class;
    }

    /// All that share a byte with `span`, and a few that end just before it.
    fn near(&self, span: &ByteRange) -> impl Iterator<Item = (WatchId, usize)> {
        let (start, end) = (
            span.start as usize,
            (span.end as usize).max(span.start as usize),
        );
        let bits =
            std::iter::successors(Some(self.present), |bits| Some(bits & bits.wrapping_sub(1)));
        let classes = bits.take_while(|&bits| bits != 0).map(u64::trailing_zeros);
        let entries = classes.flat_map(move |class| {
            let bound = |address| (class, address, WatchId(0), 0);
            self.entries
                .range(bound(start.saturating_sub(2 << class))..bound(end))
        });
        entries.map(|&(_, _, id, part)| (id, part))
    }
}

const READ: usize = 0;
const WRITTEN: usize = 1;
/// A window's memory, which the program and other calls may use as well.
const EXPOSED: usize = 2;

/// Two buffers of one block each: their distance, and each one's datatype and count.
type Shapes = (usize, [(DatatypeId, Elements); 2]);

#[derive(Default)]
pub struct InFlight {
    watches: FxHashMap<WatchId, Watch>,
    made: u64,
    indices: [Index; 3],
    /// Whether interleaved buffers share a byte, which is slow to work out.
    interleaved: FxHashMap<Shapes, bool>,
}

pub fn in_flight() -> MutexGuard<'static, InFlight> {
    static IN_FLIGHT: LazyLock<Mutex<InFlight>> = LazyLock::new(Mutex::default);
    lock(&IN_FLIGHT)
}

fn part(prepared: &Prepared, index: usize) -> Option<&Access> {
    match prepared.sides.get(index) {
        Some(side) => side.as_ref(),
        None => prepared.arrays.get(index - 2),
    }
}

/// The call's buffers and then its arrays, each with its number and the index that it belongs in.
fn parts(prepared: &Prepared) -> impl Iterator<Item = (usize, usize, &Access)> {
    (0..2 + prepared.arrays.len()).filter_map(|number| {
        let access = part(prepared, number).filter(|access| !access.is_empty())?;
        // A datatype of addresses spans whatever lies between its variables, and that may be used at will.
        let is_scattered = access
            .memory
            .as_ref()
            .is_some_and(|own| access.span.end > own.span().end)
            && !access.buffer.overruns();
        let index = match prepared.kind {
            Kind::WindowCreate => EXPOSED,
            _ if access.writes => WRITTEN,
            _ => READ,
        };
        (!is_scattered).then_some((number, index, access))
    })
}

fn checksums(prepared: &Prepared) -> [Option<u64>; 2] {
    // Beyond its bounds lie other variables, which the program may change.
    let sent =
        parts(prepared).find(|&(number, _, access)| number == 0 && !access.buffer.overruns());
    let arrays = prepared.arrays.iter().filter_map(Access::checksum);
    [
        sent.and_then(|(.., access)| access.checksum()),
        arrays.reduce(|a, b| a.rotate_left(1) ^ b),
    ]
}

fn share_bytes(known: &mut FxHashMap<Shapes, bool>, a: &Access, b: &Access) -> bool {
    if !intersect(&a.span, &b.span) || a.buffer.overruns() {
        return false;
    } else if a.buffer.blocks > 1 || b.buffer.blocks > 1 || (a.is_contiguous() && b.is_contiguous())
    {
        return a.overlaps(b);
    }
    if known.len() >= 1 << 16 {
        known.clear();
    }
    let shapes = [a, b].map(|own| (own.buffer.datatype(0).id, own.buffer.count(0)));
    *known
        .entry((a.pointer.wrapping_sub(b.pointer), shapes))
        .or_insert_with(|| a.overlaps(b))
}

impl InFlight {
    /// Reports the pending calls whose buffers this one is about to use.
    pub fn compare(&mut self, prepared: &Prepared) -> Clash {
        let mut clash = Clash::default();
        // A buffer that overruns into its neighbour is one fault, not two.
        if self.watches.is_empty() || prepared.overruns() {
            return clash;
        }
        for new in prepared.buffers().filter(|access| !access.is_empty()) {
            let rivals = &self.indices[if new.writes { READ } else { WRITTEN }..=WRITTEN];
            for (compared, (id, number)) in rivals
                .iter()
                .flat_map(|index| index.near(&new.span))
                .enumerate()
            {
                if compared == MAX_COMPARED {
                    log().fault(prepared.at, Fault::TooManyPending);
                    break;
                }
                let Some(watch) = self.watches.get_mut(&id) else {
                    continue;
                };
                let Some(held) = part(&watch.prepared, number)
                    .filter(|held| share_bytes(&mut self.interleaved, held, new))
                else {
                    continue;
                };
                let (pending, passed) = (watch.prepared.at, prepared.at.site);
                let overlap = |clear| {
                    Some(Overlap {
                        clear,
                        pending,
                        passed,
                    })
                };
                (watch.sample, clash.shares_bytes) = (None, true);
                match (held.clear_of(new), new.clear_of(held)) {
                    (Some(clear), _) if watch.overlap.is_some_and(|first| first.clear <= clear) => {
                    }
                    (Some(clear), _) => watch.overlap = overlap(clear),
                    (_, Some(clear)) => clash.overlap = overlap(clear),
                    _ => {
                        log().fault(pending, Fault::BufferPassed(passed));
                        break;
                    }
                }
            }
        }
        clash
    }

    /// `None` if the call has no bytes to watch.
    pub fn watch(&mut self, prepared: &Arc<Prepared>, clash: Clash) -> Option<WatchId> {
        parts(prepared).next()?;
        self.made += 1;
        let id = WatchId(self.made);
        for (number, index, access) in parts(prepared) {
            self.indices[index].set(&access.span, id, number, true);
        }
        let checksums = checksums(prepared);
        if checksums[0].is_none()
            && prepared.sides[0]
                .as_ref()
                .is_some_and(|sent| !sent.is_empty())
        {
            log().fault(prepared.at, Fault::BufferUnwatched);
        }
        // A collective or an accumulate may write its result more than once.
        let writes_once = matches!(
            prepared.kind,
            Kind::PointToPoint(_) | Kind::OneSided(Effect::Get)
        );
        let received = prepared.sides[1]
            .as_ref()
            .filter(|_| writes_once && !clash.shares_bytes && !prepared.overruns());
        let (sample, overlap) = (received.and_then(Sample::new), clash.overlap);
        self.watches.insert(
            id,
            Watch {
                prepared: prepared.clone(),
                checksums,
                sample,
                overlap,
            },
        );
        Some(id)
    }

    pub fn contains(&self, id: WatchId) -> bool {
        self.watches.contains_key(&id)
    }

    /// Looks whether the program has stored into the receive buffer. Returns true if [`Self::end`] needs a status.
    pub fn look(&mut self, id: WatchId) -> bool {
        self.watches.get_mut(&id).is_some_and(|watch| {
            watch.look();
            watch.overlap.is_some()
        })
    }

    fn take(&mut self, id: WatchId) -> Option<Watch> {
        let watch = self.watches.remove(&id)?;
        for (number, index, access) in parts(&watch.prepared) {
            self.indices[index].set(&access.span, id, number, false);
        }
        Some(watch)
    }

    /// Stops watching, with no further check.
    pub fn release(&mut self, id: WatchId) {
        self.take(id);
    }

    /// Checks a call's buffers as it completes. `stack` is the part of the calling thread's that is in use.
    /// The lock is held meanwhile, so no other thread can free what is read here.
    pub fn end(&mut self, id: WatchId, stack: &Readable, status: Option<Status>) {
        let Some(mut watch) = self.take(id) else {
            return;
        };
        let (at, stack) = (watch.prepared.at, stack.span());
        let is_gone = |(.., access): (_, _, &Access)| {
            access.span.start < stack.start
                && access
                    .memory
                    .as_ref()
                    .is_some_and(|own| own.span().end == stack.end)
        };
        if parts(&watch.prepared).any(is_gone) {
            return log().fault(at, Fault::BufferOutOfScope);
        }
        let (before, now) = (watch.checksums, checksums(&watch.prepared));
        if before[0] != now[0] {
            log().fault(at, Fault::BufferChanged);
        }
        if before[1] != now[1] {
            log().fault(at, Fault::ArrayReused(None));
        }
        watch.look();
        watch.overlap.inspect(|overlap| overlap.settle(status));
    }
}

impl Watch {
    fn look(&mut self) {
        if let (Some(sample), Some(received)) = (&mut self.sample, &self.prepared.sides[1])
            && sample.was_stored_to(received)
        {
            log().fault(self.prepared.at, Fault::BufferStored);
        }
    }
}

/// The allocator calls this before it frees a block that has been passed to MPI.
pub fn before_free(block: Range<usize>, caller: usize) {
    prepared::invalidate();
    let block = block.start as i128..block.end as i128;
    let is_harmful = session::is_active().then(|| {
        thread::unless_nested(|| {
            let mut all = in_flight();
            let near = Vec::from_iter(all.indices.iter().flat_map(|index| index.near(&block)));
            let mut is_harmful = false;
            for (id, number) in near {
                let is_within = |watch: &Watch| {
                    part(&watch.prepared, number).is_some_and(|own| block.contains(&own.span.start))
                };
                if all.watches.get(&id).is_some_and(is_within)
                    && let Some(Watch { prepared, .. }) = all.take(id)
                {
                    let place = code_place(&memory::callers_from(caller));
                    let fault = if number < 2 {
                        Fault::BufferFreed(place)
                    } else {
                        Fault::ArrayReused(Some(place))
                    };
                    log().fault(prepared.at, fault);
                    // A window may well never be accessed again.
                    is_harmful |= prepared.kind != Kind::WindowCreate;
                }
            }
            is_harmful
        })
    });
    if is_harmful.flatten() == Some(true) {
        session::halt();
    }
}
