//! Writes this process's files. Whatever is defined here gets its number once, whichever thread asks.

mod mapping;
mod status;

use std::hash::{BuildHasher, Hash, RandomState};
use std::mem::{Discriminant, discriminant};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use mpi_model::function::Function;
use mpi_model::{Contents, Violation};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use trace_format::watched::CODE_EXTENSION;
use trace_format::{
    DatatypeId, Fault, LOST_AT_LIMIT, Place, PlaceId, Record, SEGMENT_BYTES, STATUS_EXTENSION,
    SiteId, StackId, Word, environment, packed, release_path,
};

use self::mapping::Mapping;
use self::status::StatusFile;
use crate::lock;

type FaultKind = (Discriminant<Fault>, Option<Discriminant<Violation>>);

/// Where a call was made.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct At {
    pub site: SiteId,
    pub stack: StackId,
}

pub struct Log {
    pub status: StatusFile,
    /// The files' path, less the extension.
    stem: PathBuf,
    /// Set if the recording is kept: what the packed logs of this process's world may take.
    max_bytes: Option<u64>,
    end: Mutex<End>,
    /// Held by the thread that is halted: the value of `End::to_judge` when one was last let go on.
    released: Mutex<Option<u64>>,
    places: Mutex<FxHashMap<Place, u32>>,
    stacks: Mutex<FxHashMap<Vec<PlaceId>, u32>>,
    sites: Mutex<FxHashMap<(&'static str, PlaceId), u32>>,
    datatypes: Mutex<FxHashMap<Contents<DatatypeId>, u32>>,
    faults: Mutex<FxHashSet<(SiteId, FaultKind)>>,
}

/// Where the next record goes.
#[derive(Default)]
struct End {
    segment: Option<Mapping>,
    written: usize,
    encoded: Vec<u8>,
    world_size: u32,
    packed_bytes: u64,
    /// Set once another segment might not fit in this process's share of the limit.
    is_full: bool,
    /// Counts the records that can give a new finding.
    to_judge: u64,
}

impl Log {
    /// With `remote`, the collector is on another host.
    pub fn create(folder: &Path, remote: bool) -> Option<Self> {
        // Process ids repeat across hosts and containers.
        let unique = RandomState::new().hash_one(std::process::id());
        let stem = folder.join(format!("{unique:016x}"));
        Some(Self {
            status: StatusFile::create(&stem.with_extension(STATUS_EXTENSION), remote)?,
            stem,
            max_bytes: std::env::var(environment::MAX_BYTES)
                .ok()
                .and_then(|bytes| bytes.parse().ok()),
            end: Mutex::default(),
            released: Mutex::default(),
            places: Mutex::default(),
            stacks: Mutex::default(),
            sites: Mutex::default(),
            datatypes: Mutex::default(),
            faults: Mutex::default(),
        })
    }

    pub fn write(&self, record: &Record) {
        let mut end = lock(&self.end);
        match record {
            Record::Header(header) => end.world_size = header.world_size,
            Record::Call { .. } | Record::Fault { .. } => end.to_judge += 1,
            _ => {}
        }
        if self.max_bytes.is_some() && record.names_code() {
            let mut encoded = Vec::new();
            record.encode(&mut encoded);
            // Without it the recording is whole still, but needs its binary.
            let _ = packed::append(&self.stem.with_extension(CODE_EXTENSION), &encoded);
        }
        if self.status.get(Word::Lost) == 0 {
            match end.is_full {
                true => self.status.set(Word::Lost, LOST_AT_LIMIT),
                false => match self.append(&mut end, record) {
                    Some(()) => self.status.set(Word::Committed, end.written as u64),
                    None => self.status.set(Word::Lost, 1),
                },
            }
        }
    }

    /// A record may straddle segments.
    fn append(&self, end: &mut End, record: &Record) -> Option<()> {
        end.encoded.clear();
        record.encode(&mut end.encoded)?;
        let mut rest = &end.encoded[..];
        while !rest.is_empty() {
            let (number, at) = (end.written / SEGMENT_BYTES, end.written % SEGMENT_BYTES);
            if at == 0 {
                if let Some((most, mut full)) = self.max_bytes.zip(end.segment.take()) {
                    let bytes =
                        packed::move_segment(&self.stem, number - 1, full.bytes_mut()).ok()?;
                    end.packed_bytes += bytes;
                    end.is_full =
                        end.packed_bytes + 2 * bytes > most / u64::from(end.world_size.max(1));
                }
                let path = self.stem.with_extension(number.to_string());
                end.segment = Mapping::create(&path, SEGMENT_BYTES, self.status.mapping.remote);
            }
            let part = rest.split_off(..rest.len().min(SEGMENT_BYTES - at))?;
            end.segment.as_mut()?.bytes_mut()[at..][..part.len()].copy_from_slice(part);
            end.written += part.len();
        }
        Some(())
    }

    /// Shows the process as halted, for at most `timeout`, and tells whether the log's reader let it go on.
    /// That holds until there is something new to judge, so a suppressed call in a loop waits only once.
    pub fn hold(&self, timeout: Duration, before_waiting: fn()) -> bool {
        let mut released = lock(&self.released);
        let to_judge = lock(&self.end).to_judge;
        if *released == Some(to_judge) {
            return true;
        }
        before_waiting();
        self.status.set(Word::Halted, to_judge + 1);
        self.flush();
        let (release, began) = (release_path(&self.stem, to_judge + 1), Instant::now());
        while !release.exists() {
            if began.elapsed() > timeout {
                return false;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        self.status.set(Word::Halted, 0);
        self.flush();
        *released = Some(to_judge);
        true
    }

    pub fn flush(&self) {
        lock(&self.end).segment.iter().for_each(Mapping::flush);
        self.status.mapping.flush();
    }

    /// The lock is held until the record is written, so that records are in the order of their numbers.
    fn define<K: Hash + Eq>(
        &self,
        numbers: &Mutex<FxHashMap<K, u32>>,
        key: K,
        record: impl FnOnce(&K) -> Record,
    ) -> u32 {
        let mut numbers = lock(numbers);
        let next = numbers.len() as u32;
        *numbers.entry(key).or_insert_with_key(|key| {
            self.write(&record(key));
            next
        })
    }

    pub fn place(&self, place: Place) -> PlaceId {
        PlaceId(self.define(&self.places, place, |place| Record::Place(place.clone())))
    }

    /// It looks through all places.
    pub fn place_of(&self, id: PlaceId) -> Option<Place> {
        let places = lock(&self.places);
        let found = places.iter().find(|(_, number)| **number == id.0);
        found.map(|(place, _)| place.clone())
    }

    /// The path of another file of this process.
    pub fn path_with(&self, extension: &str) -> PathBuf {
        self.stem.with_extension(extension)
    }

    pub fn stack(&self, frames: Vec<PlaceId>) -> StackId {
        StackId(self.define(&self.stacks, frames, |frames| Record::Stack(frames.clone())))
    }

    pub fn site(&self, function: &'static Function, place: PlaceId) -> SiteId {
        SiteId(
            self.define(&self.sites, (function.name, place), |_| Record::Site {
                function,
                place,
            }),
        )
    }

    pub fn datatype(&self, contents: Contents<DatatypeId>) -> DatatypeId {
        DatatypeId(self.define(&self.datatypes, contents, |contents| {
            Record::Datatype(contents.clone().into())
        }))
    }

    /// Records a fault, once for each site and kind.
    pub fn fault(&self, At { site, stack }: At, fault: Fault) {
        let violation = match &fault {
            Fault::Violation { violation, .. } => Some(discriminant(violation)),
            _ => None,
        };
        if lock(&self.faults).insert((site, (discriminant(&fault), violation))) {
            self.write(&Record::Fault {
                site,
                stack,
                fault: fault.into(),
            });
            self.flush();
        }
    }
}
