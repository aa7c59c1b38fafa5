//! The compressed files of a recording that is kept. All are zlib streams, whose checksums show damage.
//!
//! - `NAME.log` has a log's segments in order, each as a 32-bit length and a stream. A segment's own file is
//!   deleted only once it is in there.
//! - Any other file is [`PACKED_MAGIC`], [`VERSION`] and one stream. So is `NAME.status`, once its process has ended.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use crate::{SEGMENT_BYTES, VERSION, Word};

pub const LOG_EXTENSION: &str = "log";
pub const PACKED_MAGIC: u64 = u64::from_le_bytes(*b"GBPACKD\0");
const LEVEL: u8 = 3;
/// A file that holds more is taken for damaged.
const MAX_FILE_BYTES: usize = 256 << 20;

/// Why a file, or the rest of a log, is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// The file is not Gatherboard's.
    Foreign,
    /// It has this version of the format, which is not ours.
    Version(u64),
    Damaged,
}

pub fn pack(content: &[u8]) -> Vec<u8> {
    let head = [PACKED_MAGIC, VERSION].map(u64::to_le_bytes).concat();
    [head, compress_to_vec_zlib(content, LEVEL)].concat()
}

pub fn unpack(file: &[u8]) -> Result<Vec<u8>, Unreadable> {
    let (magic, rest) = file.split_first_chunk().ok_or(Unreadable::Damaged)?;
    let (version, stream) = rest.split_first_chunk().ok_or(Unreadable::Damaged)?;
    match (u64::from_le_bytes(*magic), u64::from_le_bytes(*version)) {
        (PACKED_MAGIC, VERSION) => decompress_to_vec_zlib_with_limit(stream, MAX_FILE_BYTES)
            .map_err(|_| Unreadable::Damaged),
        (PACKED_MAGIC, version) => Err(Unreadable::Version(version)),
        _ => Err(Unreadable::Foreign),
    }
}

/// Opens nothing but a plain file: a pipe in a recording would block its reader for good.
pub fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Option<Result<Vec<u8>, Unreadable>> {
    let (file, mut bytes) = (open(path)?, Vec::new());
    let read = io::Read::read_to_end(&mut io::Read::take(file, MAX_FILE_BYTES as u64), &mut bytes);
    Some(read.map_or(Err(Unreadable::Damaged), |_| unpack(&bytes)))
}

/// Renames the file into place, so that a kill leaves the one before whole.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let partial = path.with_added_extension("partial");
    fs::write(&partial, pack(content))?;
    fs::rename(partial, path)
}

pub fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    file.write_all(bytes)
}

/// Moves a segment into the packed log, and gives the bytes that it takes there. `stem` is any file of its process.
pub fn move_segment(stem: &Path, number: usize, segment: &[u8]) -> io::Result<u64> {
    let stream = compress_to_vec_zlib(segment, LEVEL);
    let framed = [&(stream.len() as u32).to_le_bytes()[..], &stream].concat();
    append(&stem.with_extension(LOG_EXTENSION), &framed)?;
    fs::remove_file(stem.with_extension(number.to_string()))?;
    Ok(framed.len() as u64)
}

/// A place in a packed log, which moves only forward.
#[derive(Default)]
pub(crate) struct Cursor {
    /// The segment that starts at `offset`.
    number: u64,
    offset: u64,
}

impl Cursor {
    /// Steps over a segment and gives its stream. `None` unless the file has all of it.
    fn step(&mut self, log: &File) -> Option<Vec<u8>> {
        let mut length = [0; 4];
        log.read_exact_at(&mut length, self.offset).ok()?;
        let length = u32::from_le_bytes(length) as usize;
        let mut stream = (length <= 2 * SEGMENT_BYTES).then(|| vec![0; length])?;
        log.read_exact_at(&mut stream, self.offset + 4).ok()?;
        (self.number, self.offset) = (self.number + 1, self.offset + 4 + length as u64);
        Some(stream)
    }

    /// `None` if the log does not have that segment.
    pub fn segment(&mut self, stem: &Path, number: u64) -> Option<Result<Vec<u8>, Unreadable>> {
        let log = open(&stem.with_extension(LOG_EXTENSION))?;
        while self.number < number {
            self.step(&log)?;
        }
        let segment = decompress_to_vec_zlib_with_limit(&self.step(&log)?, SEGMENT_BYTES);
        Some(segment.map_err(|_| Unreadable::Damaged))
    }
}

/// Packs what a process that has ended left mapped: its last segments, and its status file.
pub fn seal(status: &Path) -> io::Result<()> {
    let words = fs::read(status)?;
    let committed = words.as_chunks().0.get(Word::Committed as usize);
    let committed = committed.map_or(0, |word| u64::from_le_bytes(*word)) as usize;
    let (path, mut cursor) = (status.with_extension(LOG_EXTENSION), Cursor::default());
    if let Ok(log) = File::options().read(true).write(true).open(path) {
        // The process may have died in the middle of packing a segment.
        while cursor.step(&log).is_some() {}
        log.set_len(cursor.offset)?;
    }
    for number in cursor.number as usize..committed.div_ceil(SEGMENT_BYTES) {
        let mut segment = fs::read(status.with_extension(number.to_string()))?;
        segment.truncate(committed - number * SEGMENT_BYTES);
        move_segment(status, number, &segment)?;
    }
    write(status, &words)
}
