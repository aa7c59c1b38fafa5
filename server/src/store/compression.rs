//! A chunk that shrinks is stored as a zstd frame, so that Postgres writes less.

use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, ParamSwitch};

/// Less than this is stored in the chunk's own row, and costs Postgres little.
const LEAST_BYTES: usize = 2048;
/// Noisy numbers do not shrink. A sample shows that for a small part of the cost.
const SAMPLE_BYTES: usize = 16 << 10;
/// The fastest level that looks closely for repeated text.
const SEARCHING: i32 = 1;
/// This hardly looks for repeats, and takes a third of the time. It still codes single bytes by their frequency, which is
/// what shrinks digits.
const QUICK: i32 = -1000;

fn frame(data: &[u8], level: i32) -> Option<Vec<u8>> {
    let mut compressor = Compressor::new(level).ok()?;
    let by_frequency = CParameter::LiteralCompressionMode(ParamSwitch::Enable);
    compressor.set_parameter(by_frequency).ok()?;
    compressor.compress(data).ok()
}

fn saves_a_quarter(bytes: usize, of: usize) -> bool {
    bytes <= of / 4 * 3
}

/// The level that a sample of `data` calls for, if any.
fn level_for(data: &[u8]) -> Option<i32> {
    let sample = &data[data.len() / 2..][..SAMPLE_BYTES];
    let searched = frame(sample, SEARCHING)?.len();
    saves_a_quarter(searched, SAMPLE_BYTES).then_some(())?;
    let quick = frame(sample, QUICK)?.len();
    let is_enough = saves_a_quarter(quick, SAMPLE_BYTES) && !saves_a_quarter(searched, quick);
    Some(if is_enough { QUICK } else { SEARCHING })
}

/// `data` as a frame, if that saves a quarter of it.
pub fn compress(data: &[u8]) -> Option<Vec<u8>> {
    let level = match data.len() {
        ..LEAST_BYTES => return None,
        bytes if bytes <= 4 * SAMPLE_BYTES => SEARCHING,
        _ => level_for(data)?,
    };
    frame(data, level).filter(|frame| saves_a_quarter(frame.len(), data.len()))
}

/// A chunk's rows. A damaged frame gives none, so that the chunk fails its checksum.
pub(super) fn rows_of(stored: Vec<u8>, raw_bytes: Option<i32>) -> Vec<u8> {
    match raw_bytes {
        Some(bytes) => zstd::bulk::decompress(&stored, bytes.max(0) as usize).unwrap_or_default(),
        None => stored,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noisy_digits_and_repeated_text_each_get_their_level_and_come_back() {
        let noise = |row: u64| wire::Checksum::of(&row.to_le_bytes()).0;
        let digits = String::from_iter((0..20_000).map(|row| format!("0.{}\n", noise(row))));
        let text = String::from_iter((0..20_000).map(|row| format!("step {row} has converged\n")));
        for (data, level, most) in [(digits, QUICK, 0.5), (text, SEARCHING, 0.1)] {
            let (data, bytes) = (data.as_bytes(), data.len());
            assert_eq!(level_for(data), Some(level));
            let frame = compress(data).unwrap();
            assert!((frame.len() as f64) < most * bytes as f64);
            assert_eq!(rows_of(frame, Some(bytes as i32)), data);
        }
    }
}
