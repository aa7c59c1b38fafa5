//! A rank's stderr: its start up to a limit, and always its end.

use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wire::limits::MAX_LOG_BYTES;

const ENTRY_BYTES: usize = 64 << 10;
const END_BYTES: usize = 4096;
const SUMMARY_CHARS: usize = 400;

#[derive(Default)]
struct Log {
    unsent: Vec<u8>,
    kept: u64,
}

/// The end of one program's stderr so far.
#[derive(Default)]
pub struct End {
    bytes: Vec<u8>,
    /// How much did not fit in the log.
    dropped: usize,
}

#[derive(Clone, Default)]
pub struct Stderr(Arc<Mutex<Log>>);

impl Stderr {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads one program's stderr until it closes, and gives its last lines for a summary.
    pub fn collect(&self, source: impl Read) -> String {
        self.collect_rest(source, End::default())
    }

    pub fn collect_rest(&self, mut source: impl Read, mut end: End) -> String {
        while self.read(&mut source, &mut end) {}
        self.close(end)
    }

    /// Reads once. False at the end.
    pub fn read(&self, source: &mut impl Read, end: &mut End) -> bool {
        let mut buffer = [0; 8192];
        let len = source.read(&mut buffer).unwrap_or(0);
        self.add(&buffer[..len], end);
        len > 0
    }

    fn add(&self, bytes: &[u8], end: &mut End) {
        end.bytes.extend_from_slice(bytes);
        end.bytes.drain(..end.bytes.len().saturating_sub(END_BYTES));
        let mut log = self.log();
        let room = bytes
            .len()
            .min(MAX_LOG_BYTES.saturating_sub(log.kept) as usize);
        log.unsent.extend_from_slice(&bytes[..room]);
        log.kept += room as u64;
        end.dropped += bytes.len() - room;
    }

    /// Gives the program's last lines, for a summary.
    pub fn close(
        &self,
        End {
            bytes: end,
            dropped,
        }: End,
    ) -> String {
        let mut log = self.log();
        // Without a limit of their own, the ends of a million programs would be as long as any log.
        if log.kept < 2 * MAX_LOG_BYTES {
            let before = log.unsent.len();
            if dropped > END_BYTES {
                log.unsent.extend(
                    format!("\n[{} bytes of stderr left out]\n", dropped - END_BYTES).bytes(),
                );
            }
            log.unsent
                .extend_from_slice(&end[end.len() - dropped.min(end.len())..]);
            // The next slice's text starts on a line of its own, and no half character is left waiting.
            if end.last().is_some_and(|&last| last != b'\n') {
                log.unsent.push(b'\n');
            }
            log.kept += (log.unsent.len() - before) as u64;
            if log.kept >= 2 * MAX_LOG_BYTES {
                log.unsent
                    .extend(b"[the rest of this rank's stderr is left out]\n");
            }
        }
        last_lines(&String::from_utf8_lossy(&end))
    }

    pub fn is_empty(&self) -> bool {
        self.log().unsent.is_empty()
    }

    /// The next entry of the log: whole lines if there are any, and never half a character.
    pub fn take(&self) -> Vec<u8> {
        let mut log = self.log();
        let some = &log.unsent[..log.unsent.len().min(ENTRY_BYTES)];
        let whole_characters = || {
            some.len()
                - some
                    .utf8_chunks()
                    .last()
                    .map_or(0, |chunk| chunk.invalid().len())
        };
        let len = some
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or_else(whole_characters, |newline| newline + 1);
        log.unsent.drain(..len).collect()
    }
}

fn last_lines(text: &str) -> String {
    // A line of carets marks a column in the line above, which means nothing once lines are joined.
    let lines: Vec<_> = text
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.chars().all(|c| "^~".contains(c)))
        .collect();
    let joined = lines[lines.len().saturating_sub(3)..]
        .join(" | ")
        .replace(char::is_control, " ");
    match joined.char_indices().nth_back(SUMMARY_CHARS) {
        Some((cut, _)) => format!("…{}", &joined[cut..]),
        None => joined,
    }
}
