//! A chunk that shrinks is stored as a zstd frame, so that Postgres writes less.

/// Less than this is stored in the chunk's own row, and costs Postgres little.
const LEAST_BYTES: usize = 2048;
/// Noisy numbers do not shrink. A sample shows that for a small part of the cost.
const SAMPLE_BYTES: usize = 16 << 10;
/// The fastest level that codes single bytes by their frequency, which is what shrinks digits.
const LEVEL: i32 = 1;

fn shrunk(data: &[u8]) -> Option<Vec<u8>> {
    let frame = zstd::bulk::compress(data, LEVEL).ok()?;
    (frame.len() <= data.len() / 4 * 3).then_some(frame)
}

/// `data` as a frame, if that saves a quarter of it.
pub fn compress(data: &[u8]) -> Option<Vec<u8>> {
    if data.len() < LEAST_BYTES {
        return None;
    }
    if data.len() > 4 * SAMPLE_BYTES {
        shrunk(&data[data.len() / 2..][..SAMPLE_BYTES])?;
    }
    shrunk(data)
}

/// A chunk's rows. A damaged frame gives none, so that the chunk fails its checksum.
pub(super) fn rows_of(stored: Vec<u8>, raw_bytes: Option<i32>) -> Vec<u8> {
    match raw_bytes {
        Some(bytes) => zstd::bulk::decompress(&stored, bytes.max(0) as usize).unwrap_or_default(),
        None => stored,
    }
}
