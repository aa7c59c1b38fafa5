//! Which encoding a file is read in, and whether Windows-1252 is a safe default for it.

use std::io::{BufRead, BufReader, Read, Seek};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::{CleanError, Problem};
use crate::{MAX_ROW_BYTES, excerpt};

/// How much non-ASCII text `chardetng` is shown.
const SAMPLE_BYTES: usize = 64 << 10;

/// The encoding that the byte-order mark or the user gives, or UTF-16 whose mark is missing.
pub(super) fn stated(start: &[u8], named: Option<&'static Encoding>) -> Option<&'static Encoding> {
    let marked = Encoding::for_bom(start).map(|(encoding, _)| encoding);
    marked.or(named).or(match start {
        [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    })
}

/// The source as UTF-8, without a byte-order mark. What cannot be decoded becomes U+FFFD, except
/// in UTF-8, which passes through unchecked.
pub(super) fn decode(source: impl Read, encoding: &'static Encoding) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding((encoding != UTF_8).then_some(encoding))
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source)
}

/// A cell that reads differently in the encoding that `chardetng` guesses.
pub(super) struct OtherReading {
    pub encoding: &'static Encoding,
    pub line: u64,
    pub as_read: String,
    pub as_guessed: String,
}

/// Looks over a file that is not UTF-8, before it is read as Windows-1252. Any bytes decode as
/// that, so this refuses what would surely be garbled: zero bytes, and lines in UTF-8.
///
/// The guess is only ever shown, never decoded by: it takes `£5` for Polish and `µm` for Chinese.
pub(super) fn check_default(
    source: &mut (impl Read + Seek),
) -> Result<Option<OtherReading>, CleanError> {
    source.rewind()?;
    let mut reader = BufReader::new(source);
    let (mut bytes, mut line) = (Vec::new(), 0);
    let (mut sample, mut room) = (Vec::<(u64, Vec<u8>)>::new(), SAMPLE_BYTES);
    let mut utf8_line = None;
    loop {
        bytes.clear();
        let mut limited = (&mut reader).take(MAX_ROW_BYTES as u64);
        if limited.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(other_reading(&sample));
        }
        line += 1;
        if bytes.contains(&0) {
            let problem = Problem::ZeroByte;
            return Err(CleanError::Line { line, problem });
        }
        match str::from_utf8(&bytes) {
            Ok(text) if text.is_ascii() => {}
            Ok(_) => utf8_line = utf8_line.or(Some(line)),
            Err(error) if room > 0 => {
                // A long line is sampled from just before its first such byte.
                let from = &bytes[error.valid_up_to().saturating_sub(200)..];
                let kept = &from[..from.len().min(room)];
                room -= kept.len();
                sample.push((line, kept.to_vec()));
            }
            Err(_) => {}
        }
        if let (Some(utf8_line), Some((line, text))) = (utf8_line, sample.first()) {
            let (line, text) = (*line, excerpt(text));
            let problem = Problem::TwoEncodings { utf8_line, text };
            return Err(CleanError::Line { line, problem });
        }
    }
}

fn other_reading(sample: &[(u64, Vec<u8>)]) -> Option<OtherReading> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    for (_, bytes) in sample {
        detector.feed(bytes, false);
    }
    let encoding = detector.guess(None, Utf8Detection::Deny);
    sample.iter().find_map(|(line, bytes)| {
        let mut cells = bytes.split(|byte| b",;\t\r\n".contains(byte));
        cells.find_map(|cell| {
            let [as_read, as_guessed] = [WINDOWS_1252, encoding]
                .map(|encoding| encoding.decode_without_bom_handling(cell).0);
            (as_read != as_guessed).then(|| OtherReading {
                encoding,
                line: *line,
                as_read: excerpt(as_read.as_bytes()),
                as_guessed: excerpt(as_guessed.as_bytes()),
            })
        })
    })
}
