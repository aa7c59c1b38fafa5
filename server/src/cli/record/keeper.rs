//! What a watcher does for a recording that is kept: it keeps source lines, tells of a harmful call, and packs the files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rules::{Severity, Suppression};
use trace::analysis::{Ending, LiveAnalysis, SourceKeeper, with_extension};
use trace_format::watched::{CODE_EXTENSION, SOURCES};
use trace_format::{Reader, STATUS_EXTENSION, Status, Word, packed};

use super::signals;
use crate::cli::findings::Renderer;
use crate::cli::printable;

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// While a process stays in one call, its files are flushed this often, for a `report` on another host.
const FLUSH_PERIOD: Duration = Duration::from_secs(2);

pub struct Keeper {
    thread: JoinHandle<io::Result<()>>,
    /// Dropped once the command has ended.
    running: Sender<()>,
    must_stop: Arc<AtomicBool>,
}

impl Keeper {
    pub fn start(folder: PathBuf, working_folder: PathBuf, suppressions: Vec<Suppression>) -> Self {
        let ((running, ended), must_stop) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
        let stop = must_stop.clone();
        let thread = std::thread::spawn(move || {
            // No stall can be told from one rank's log.
            let own = LiveAnalysis::new(folder.clone(), working_folder.clone(), Duration::MAX);
            let work = Work {
                sources: SourceKeeper::new(folder.clone(), working_folder),
                analysis: own.keeping_files().suppressing(suppressions),
                folder,
                has_told: false,
            };
            work.run(&ended, &stop)
        });
        Self {
            thread,
            running,
            must_stop,
        }
    }

    pub fn must_stop(&self) -> bool {
        self.must_stop.load(Relaxed)
    }

    pub fn finish(self) -> io::Result<()> {
        drop(self.running);
        let failed = |_| Err(io::Error::other("its source lines could not be kept"));
        self.thread.join().unwrap_or_else(failed)
    }
}

struct Work {
    folder: PathBuf,
    sources: SourceKeeper,
    /// Of this watcher's processes alone. It reads nothing until one of them is halted.
    analysis: LiveAnalysis,
    has_told: bool,
}

fn statuses(folder: &Path) -> Vec<(PathBuf, Status)> {
    let status = |path: PathBuf| {
        let mut reader = Reader::new(path.clone());
        reader.refresh();
        (path, reader.status)
    };
    let paths = with_extension(folder, STATUS_EXTENSION);
    paths.into_iter().map(status).collect()
}

fn flush(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        // Closing the locked file would unlock it, on some network file systems.
        if entry.path().extension().is_some() {
            let _ = packed::open(&entry.path()).map(|file| file.sync_data());
        }
    }
}

impl Work {
    fn run(mut self, ended: &Receiver<()>, must_stop: &AtomicBool) -> io::Result<()> {
        let (mut news, mut flushed, mut kept) = (Instant::now(), Instant::now(), Ok(()));
        loop {
            // New places come in bursts, and a launcher that aborts the job gives no time to catch up.
            let pause = (news.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let has_ended = ended.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
            if let Some(sources) = self.sources.update() {
                (news, kept) = (
                    Instant::now(),
                    packed::write(&self.folder.join(SOURCES), &sources),
                );
            }
            if has_ended {
                return self.seal().and(kept);
            }
            let statuses = statuses(&self.folder);
            if let Some((path, status)) = statuses.iter().find(|(_, one)| one[Word::Halted] != 0) {
                news = Instant::now();
                if self.judge_halt(path, status) {
                    must_stop.store(true, Relaxed);
                    signals::wake();
                }
            }
            let waits = |(_, status): &(_, Status)| {
                let inside = status[Word::Clock].saturating_sub(status[Word::Entered]);
                status.current().is_some() && Duration::from_nanos(inside) > FLUSH_PERIOD
            };
            if flushed.elapsed() > FLUSH_PERIOD && statuses.iter().any(waits) {
                flush(&self.folder);
                flushed = Instant::now();
            }
        }
    }

    /// Lets the process go on if its finding is suppressed, or else tells of it. Returns true once the other ranks
    /// have had time to reach the same call.
    fn judge_halt(&mut self, path: &Path, status: &Status) -> bool {
        self.analysis.read();
        self.analysis.release_suppressed();
        if !self.analysis.is_halted() {
            return false;
        }
        if !std::mem::replace(&mut self.has_told, true) {
            let mut outcome = self.analysis.outcome(&Ending::Running);
            let report = &mut outcome.report;
            report
                .findings
                .retain(|one| one.severity == Severity::Error);
            report.checks.clear();
            let findings = Renderer::new(&io::stderr()).trace(report, &outcome.profile);
            self.sources.update();
            let site = status.current().and_then(|id| self.sources.site(path, id));
            let advice = match status[Word::Lost] {
                0 => "`gatherboard report` has all ranks' side of it",
                _ => "The recording was full by then, so raise --max-size to learn more",
            };
            let text = format!(
                "{findings}gatherboard: the program was stopped before a harmful call{}. {advice}; --keep-going lets it go on.\n",
                printable(&site.map_or(String::new(), |site| format!(", {site}")))
            );
            let _ = io::stderr().write_all(text.as_bytes());
        }
        self.analysis.ending() == Ending::Halted
    }

    fn seal(&self) -> io::Result<()> {
        if let Some(refusal) = self.sources.refusal() {
            eprintln!("gatherboard: {}", printable(refusal));
        }
        for path in with_extension(&self.folder, STATUS_EXTENSION) {
            packed::seal(&path)?;
        }
        let code = with_extension(&self.folder, CODE_EXTENSION);
        code.into_iter().try_for_each(std::fs::remove_file)
    }
}
