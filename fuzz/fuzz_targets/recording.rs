//! A recording's reader and the analysis behind it: no crash, and a log that does not decode never passes.
//!
//! An input is the logs of up to three processes, with `SEPARATOR` between them. Its first byte chooses how they are stored.
#![no_main]

use std::fs;
use std::time::Duration;

use rules::Verdict;
use trace::analysis::Recording;
use trace_format::watched::{END, End, SOURCES, START, Start};
use trace_format::{MAGIC, SEGMENT_BYTES, Status, VERSION, Word, decode, packed};

const SEPARATOR: &[u8] = b"\n--next log--\n";

fn logs(mut rest: &[u8]) -> Vec<&[u8]> {
    let mut logs = Vec::new();
    while let Some(at) = rest
        .windows(SEPARATOR.len())
        .position(|part| part == SEPARATOR)
    {
        logs.push(&rest[..at]);
        rest = &rest[at + SEPARATOR.len()..];
    }
    logs.into_iter().chain([rest]).take(3).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&how, rest)) = bytes.split_first() else {
        return;
    };
    let (recording, mut is_whole) = (tempfile::tempdir_in("/dev/shm").unwrap(), true);
    for (rank, log) in logs(rest).into_iter().enumerate() {
        let folder = recording.path().join(format!("rank-{rank}"));
        fs::create_dir(&folder).unwrap();
        let start = Start {
            command: vec!["a.out".into()],
            working_folder: "/".into(),
            time: 0,
        };
        packed::write(&folder.join(START), &serde_json::to_vec(&start).unwrap()).unwrap();
        let end = if how & 1 == 0 {
            End::Exited(0)
        } else {
            End::Killed(11)
        };
        packed::write(&folder.join(END), &serde_json::to_vec(&end).unwrap()).unwrap();

        let mut status = Status::default();
        (status[Word::Magic], status[Word::Version]) = (MAGIC, VERSION);
        (status[Word::Committed], status[Word::Current]) = (log.len() as u64, u64::from(how >> 4));
        status[Word::Clock] = 1 << 40;
        let path = folder.join("0123456789abcdef.status");
        // The log's own bytes stand in for the totals of its sites.
        let totals = if how & 2 == 0 {
            &[1, 0, 0, 0, 0, 0, 0, 0].repeat(1024)
        } else {
            log
        };
        fs::write(
            &path,
            [&status.0.map(u64::to_le_bytes).concat(), totals].concat(),
        )
        .unwrap();
        match how >> 2 & 3 {
            0..=1 => (log.chunks(SEGMENT_BYTES).enumerate()).try_for_each(|(number, part)| {
                fs::write(path.with_extension(number.to_string()), part)
            }),
            2 => fs::write(path.with_extension(packed::LOG_EXTENSION), log),
            _ => packed::write(&folder.join(SOURCES), log),
        }
        .unwrap();
        let mut unread = log;
        is_whole &= decode(&mut unread, &mut Vec::new()).is_some() && unread.is_empty();
    }
    let recording = Recording::open(recording.path()).unwrap();
    let judged = recording.judge(Duration::from_secs(1), Vec::new(), false);
    assert!(is_whole || judged.outcome.report.verdict != Verdict::Passed);
});
