//! A trace as a job: output and outcomes go to the service as frames.

use std::io;

use anyhow::Result;
use trace::{Captured, CapturedCall, Outcome, Profile};
use wire::frame::{Frame, PROGRAM_FILES, ProgramFile, Stream};
use wire::limits::MAX_LOG_BYTES;

use super::capture::CapturedResult;
use super::follow::Outlet;
use wire::uplink::Uplink;

/// The output of more ranks than this gets no more room.
const MAX_LOGGED_RANKS: u32 = 16;
/// What is kept of the end of a stream that passed the limit.
const END_BYTES: usize = 32 << 10;
/// Rows for each site and rank, in all. Totals still count every rank.
const MAX_ROWS: usize = 100_000;

/// One stream: its start up to a limit, and always its end.
#[derive(Default)]
struct Log {
    room: usize,
    /// Half a character or, past the limit, the latest output.
    held: Vec<u8>,
    dropped: usize,
}

impl Log {
    /// What to send now.
    fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        let fitting = &self.held[..self.held.len().min(self.room)];
        let unfinished = fitting
            .utf8_chunks()
            .last()
            .map_or(0, |chunk| chunk.invalid().len());
        let is_full = fitting.len() == self.room;
        let sent: Vec<u8> = self.held.drain(..fitting.len() - unfinished).collect();
        self.room = if is_full { 0 } else { self.room - sent.len() };
        self.dropped += self
            .held
            .drain(..self.held.len().saturating_sub(END_BYTES))
            .len();
        sent
    }

    fn rest(self) -> Vec<u8> {
        let notice =
            (self.dropped > 0).then(|| format!("\n[{} bytes of output left out]\n", self.dropped));
        [notice.unwrap_or_default().into_bytes(), self.held].concat()
    }
}

pub struct Service<'a> {
    uplink: &'a Uplink,
    logs: [(Stream, Log); 2],
    lost_host: Option<String>,
    result: CapturedResult,
}

/// Open MPI 4 tells of a lost host only in words, and then exits as if the program had failed.
fn lost_host(stderr: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(stderr);
    let (_, rest) = text.split_once("ORTE has lost communication with a remote daemon.")?;
    let (_, line) = rest.split_once("Remote daemon: ")?;
    Some(line.lines().next()?.split_once(" on node ")?.1.into())
}

fn send(uplink: &Uplink, stream: Stream, bytes: &[u8]) {
    if !bytes.is_empty() {
        uplink.send(
            &Frame::Log {
                rank: None,
                slice: None,
                stream,
            },
            bytes,
        );
    }
}

impl<'a> Service<'a> {
    pub fn new(uplink: &'a Uplink, ranks: u32) -> Self {
        let room = MAX_LOG_BYTES as usize * ranks.min(MAX_LOGGED_RANKS) as usize;
        Self {
            uplink,
            lost_host: None,
            result: CapturedResult::default(),
            logs: [Stream::Stdout, Stream::Stderr].map(|stream| {
                (
                    stream,
                    Log {
                        room,
                        ..Log::default()
                    },
                )
            }),
        }
    }

    /// Keeps the program's digests, unless none of its files was found.
    pub fn program(&self, files: &[ProgramFile]) {
        if !files.is_empty() {
            let (kind, body) = (PROGRAM_FILES.into(), serde_json::json!(files));
            self.uplink.send(&Frame::Detail { kind, key: 0, body }, &[]);
        }
    }

    /// Ends the job.
    pub fn finish(self, outcome: &Outcome) {
        for (stream, log) in self.logs {
            send(self.uplink, stream, &log.rest());
        }
        let lost = self.lost_host.filter(|_| !outcome.succeeded);
        let cause = lost.map_or(String::new(), |host| format!("Lost host {host}. "));
        self.uplink
            .end(outcome.succeeded, &(cause + &outcome.summary));
    }
}

impl Outlet for Service<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> Result<()> {
        if stream == Stream::Stderr && self.lost_host.is_none() {
            self.lost_host = lost_host(bytes);
        }
        for (_, log) in self.logs.iter_mut().filter(|(own, _)| *own == stream) {
            send(self.uplink, stream, &log.push(bytes));
        }
        Ok(())
    }

    fn captured(&mut self, call: CapturedCall) -> io::Result<()> {
        self.result.send(self.uplink, call)
    }

    fn outcome(&mut self, outcome: &Outcome) -> Result<()> {
        if let Some(captured) = &outcome.capture {
            let (kind, body) = (Captured::KEY.into(), serde_json::to_value(captured)?);
            self.uplink.send(&Frame::Detail { kind, key: 0, body }, &[]);
        }
        let mut profile = outcome.profile.clone();
        profile.limit_rows(MAX_ROWS);
        let (kind, body) = (Profile::KEY.into(), serde_json::to_value(profile)?);
        self.uplink.send(&Frame::Detail { kind, key: 0, body }, &[]);
        self.uplink
            .send(&Frame::Report(Box::new(outcome.report.clone())), &[]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_splits_no_character_and_keeps_its_start_and_end() {
        let mut log = Log {
            room: 6,
            ..Log::default()
        };
        assert_eq!(log.push(b"gr\xc3"), b"gr");
        assert_eq!(log.push(b"\xbc"), "ü".as_bytes());
        assert_eq!(log.push(&[b'x'; END_BYTES + 9]), b"xx");
        assert_eq!(log.push(b"end"), b"");
        let rest = log.rest();
        assert!(rest.starts_with(b"\n[10 bytes of output left out]\nx") && rest.ends_with(b"xend"));
    }
}
