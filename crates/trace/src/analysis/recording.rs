//! Judges a recording that was kept: finished, killed or still being written.

use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rules::Suppression;
use rules::words::processes;
use trace_format::capture::DATA_EXTENSION;
use trace_format::elf::ElfFile;
use trace_format::packed::{self, LOG_EXTENSION};
use trace_format::watched::{END, End, SOURCES, SPAWNED_PREFIX, START, Start};
use trace_format::{LOST_AT_LIMIT, STATUS_EXTENSION, Unreadable, VERSION, Word};

use super::folder;
use super::live::LiveAnalysis;
use super::process::Process;
use super::source::Disk;
use super::state::Ending;
use crate::{CaptureSink, Outcome};

pub struct Recording {
    folder: PathBuf,
    /// The files that are the recording's.
    pub files: Vec<PathBuf>,
    /// That of the lowest rank.
    pub start: Start,
}

pub struct Judgement {
    pub outcome: Outcome,
    /// Whether the program is still running.
    pub is_running: bool,
    /// The programs and source files that are no longer as they were recorded.
    pub changed: Vec<String>,
    /// What a file named [`SOURCES`] would have to hold for this judgement to need no other file.
    pub sources: Vec<u8>,
}

fn is_named(path: &Path, name: &str) -> bool {
    path.file_name() == Some(name.as_ref())
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension() == Some(extension.as_ref())
}

impl Recording {
    /// Whether a recording's reader has any use for a file of this name.
    pub fn has_use_for(path: &Path) -> bool {
        let is_process = (path.file_stem().and_then(|stem| stem.to_str()))
            .is_some_and(|stem| stem.len() == 16 && u64::from_str_radix(stem, 16).is_ok());
        let extension = path.extension().and_then(|text| text.to_str());
        let is_known = |text: &str| {
            [STATUS_EXTENSION, LOG_EXTENSION, DATA_EXTENSION].contains(&text)
                || text.parse::<u64>().is_ok()
        };
        (is_process && extension.is_some_and(is_known))
            || [START, END, SOURCES]
                .iter()
                .any(|name| is_named(path, name))
    }

    /// An error is a sentence that says why the folder cannot be judged at all.
    pub fn open(folder: &Path) -> Result<Self, String> {
        if let Err(error) = folder.read_dir() {
            return Err(format!("It cannot be read as a folder: {error}."));
        }
        let mut files = folder::files(folder);
        files.retain(|path| Self::has_use_for(path));
        let starts = files.iter().filter(|path| is_named(path, START));
        let mut problem = None;
        for start in starts.filter_map(|path| folder::read(path)) {
            match start {
                Ok(start) => {
                    let folder = folder.to_owned();
                    return Ok(Self {
                        folder,
                        files,
                        start,
                    });
                }
                Err(why) => problem = problem.or(Some(why)),
            }
        }
        Err(match problem {
            Some(Unreadable::Version(version)) => format!(
                "It was recorded by {} version of Gatherboard: its format is {version}, and this one reads {VERSION}. \
                 Read it with the version that recorded it.",
                if version > VERSION {
                    "a newer"
                } else {
                    "another"
                }
            ),
            Some(Unreadable::Damaged) => {
                "It is damaged: no process's `start` file can be read. Copy it again.".into()
            }
            Some(Unreadable::Foreign) | None => {
                "It is not a recording. Give the folder that `gatherboard record --out` wrote."
                    .into()
            }
        })
    }

    /// The launched processes that left a log.
    pub fn ranks(&self) -> u32 {
        let is_spawned = |path: &Path| {
            let watcher = path.parent().and_then(Path::file_name);
            watcher.is_some_and(|name| name.to_string_lossy().starts_with(SPAWNED_PREFIX))
        };
        let logs = (self.files.iter()).filter(|path| has_extension(path, STATUS_EXTENSION));
        logs.filter(|path| !is_spawned(path)).count() as u32
    }

    fn named(&self, name: &'static str) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().filter(move |path| is_named(path, name))
    }

    /// Whether every watcher saw its command end.
    pub fn has_all_ends(&self) -> bool {
        self.named(END).count() == self.named(START).count()
    }

    /// Whether some watcher still holds its lock.
    fn is_running(&self) -> bool {
        let mut starts = self.named(START).filter_map(|path| packed::open(path));
        starts.any(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// With `may_read_program`, a place that the recording did not keep is looked up in this machine's files, if
    /// they are still those of the run.
    pub fn judge(
        &self,
        stall_timeout: Duration,
        suppressions: Vec<Suppression>,
        may_read_program: bool,
    ) -> Judgement {
        let unkept = &mut |_| Ok(());
        self.judge_into(stall_timeout, suppressions, may_read_program, None, unkept)
    }

    /// As [`Self::judge`], and gives `sink` what was captured, up to `max_result_bytes`.
    pub fn judge_into(
        &self,
        stall_timeout: Duration,
        suppressions: Vec<Suppression>,
        may_read_program: bool,
        max_result_bytes: Option<u64>,
        sink: CaptureSink,
    ) -> Judgement {
        let working_folder = PathBuf::from(&self.start.working_folder);
        let mut live = LiveAnalysis::new(self.folder.clone(), working_folder, stall_timeout)
            .keeping_files()
            .with_result_limit(max_result_bytes)
            .suppressing(suppressions);
        live.analysis.stall_timer.counts_from_entry = true;
        let sources = &mut live.analysis.definitions.sources;
        let began = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(self.start.time));
        sources.disk = (began.filter(|_| may_read_program)).map_or(Disk::Closed, Disk::AsOf);
        let mut damaged = Vec::new();
        for path in &self.files {
            let problem = match path {
                _ if is_named(path, SOURCES) => packed::read(path)
                    .and_then(|json| json.and_then(|json| sources.restore(&json)).err()),
                _ if is_named(path, START) => folder::read::<Start>(path).and_then(Result::err),
                _ if is_named(path, END) => folder::read::<End>(path).and_then(Result::err),
                _ => None,
            };
            damaged.extend(problem.map(|_| path));
        }

        // If all ranks have only just begun to wait, it takes until the timeout to tell a stall.
        let (asked, mut ending, mut is_running);
        asked = Instant::now();
        loop {
            is_running = self.is_running();
            live.read();
            ending = match live.analysis.is_stalled(stall_timeout) {
                _ if live.is_halted() => Ending::Halted,
                true => Ending::Hung { is_running },
                false if is_running => Ending::Running,
                false => self.ending(&live.analysis.processes),
            };
            let mut unfinished = (live.analysis.processes.iter()).filter(|one| !one.finalized);
            let all_wait = unfinished.all(|process| process.waiting().is_some());
            if ending != Ending::Running || !all_wait || asked.elapsed() > stall_timeout {
                break;
            }
            std::thread::sleep(Duration::from_millis(100));
        }

        live.deliver_captured(true, sink);

        let unread = live.readers.iter().filter(|(log, _)| {
            let process = &live.analysis.processes[log.0];
            let is_empty = process.status[Word::Magic] == 0 && process.end.is_some();
            process.unreadable.is_some() || (!is_running && (process.is_behind || is_empty))
        });
        let unread = Vec::from_iter(unread.map(|(_, reader)| reader.path().with_extension("*")));
        damaged.extend(&unread);
        let damage = damaged.first().map(|path| {
            let name = path.strip_prefix(&self.folder).unwrap_or(path).display();
            let more = match damaged.len() - 1 {
                0 => String::new(),
                more => format!(" (and {more} more)"),
            };
            format!(
                "The recording is not whole: {name}{more} is damaged, cut off or from another run."
            )
        });
        let at_limit = (live.analysis.known())
            .filter(|(_, process)| process.status[Word::Lost] == LOST_AT_LIMIT);
        let at_limit = Vec::from_iter(at_limit.map(|(id, _)| id));
        let limit = (!at_limit.is_empty()).then(|| {
            format!(
                "The recording reached its size limit, and lacks the later calls of {}. Raise --max-size.",
                processes(at_limit)
            )
        });
        let is_damaged = damage.is_some();
        live.analysis.missing = damage.or(limit);
        let mut outcome = live.outcome(&ending);
        outcome.succeeded &= !is_damaged;
        let sources = &live.analysis.definitions.sources;
        Judgement {
            changed: match may_read_program {
                true => changed(&live),
                false => Vec::new(),
            },
            sources: sources.to_keep(),
            is_running,
            outcome,
        }
    }

    /// How the run ended, going by its ranks, since the launcher's exit code is not recorded.
    fn ending(&self, processes: &[Process]) -> Ending {
        // A watcher with no log may be left from a second run, which was refused.
        let ends: Vec<Option<End>> = match processes {
            [] => (self.named(START))
                .map(|start| folder::read(&start.with_file_name(END))?.ok())
                .collect(),
            _ => processes.iter().map(|process| process.end).collect(),
        };
        let failure = ends.iter().find_map(|end| match (*end)? {
            End::Exited(0) | End::Terminated(_) => None,
            End::Exited(code) => Some(code),
            End::Killed(signal) => Some(signal.saturating_add(128)),
        });
        let mut aborts = processes.iter().filter_map(|one| one.aborted.as_ref());
        let left_early = processes.iter().any(Process::left_early).then_some(1);
        let abort = aborts.next().map(|(_, code)| *code);
        match failure.or(abort).or(left_early) {
            Some(code) => Ending::Exited(Some(code)),
            None if ends.iter().all(|end| *end == Some(End::Exited(0))) => Ending::Exited(Some(0)),
            None => Ending::Killed,
        }
    }
}

/// The programs and source files that are here, and differ from the recorded ones.
fn changed(live: &LiveAnalysis) -> Vec<String> {
    let headers = (live.analysis.processes.iter()).filter_map(|one| one.identity.as_ref());
    let programs = std::collections::HashSet::<_>::from_iter(headers.map(|(_, one)| &one.program));
    let rebuilt = programs.into_iter().filter(|program| {
        Path::new(&program.path).is_file() && ElfFile::open_recorded(program).is_none()
    });
    let mut changed = Vec::from_iter(rebuilt.map(|program| program.path.clone()));
    changed.extend(live.analysis.definitions.sources.changed_files());
    changed.sort();
    changed.dedup();
    changed
}
