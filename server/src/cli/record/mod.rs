//! `gatherboard record`, which goes inside the user's own launch line, and the watcher that it becomes.
//!
//! A watcher is the parent of one rank's command. It preloads the probe, passes signals on, notes how the command
//! ended and then ends in the same way. `trace` on one host and MPI_Comm_spawn start it as `watch-rank`.

mod keeper;
mod signals;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use trace::analysis::with_extension;
use trace_format::capture::Selector;
use trace_format::watched::{END, End, SPAWNED_PREFIX, START, Start};
use trace_format::{STATUS_EXTENSION, environment as env, packed};

use self::keeper::Keeper;
use self::signals::Relay;
use super::report::Suppress;
use super::{Usage, printable, program};
use crate::collector::{ASAN_DEFAULT, PROBE};
use crate::data_dir::random_token;
use crate::size;

/// Where launchers give a process its rank. `mpiexec` goes before Slurm, inside whose job it may run.
const RANK_VARIABLES: [&str; 6] = [
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
    "PMIX_RANK",
    "SLURM_PROCID",
];
const UNRANKED_PREFIX: &str = "process-";

#[derive(Debug, clap::Args)]
pub struct Record {
    /// The recording's folder, which is made if need be. It must not hold another run
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Stop recording calls once the logs of all ranks take this much. The program goes on
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = size::parse)]
    max_size: u64,
    /// Keep what this gather collects, up to --max-size on each root: FILE:LINE, or a function such as MPI_Gatherv
    #[arg(long, value_name = "SITE")]
    capture: Option<Selector>,
    /// Let the program go on after a call that would overrun a buffer or crash
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    suppress: Suppress,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Record {
    pub fn run(self) -> Result<ExitCode> {
        let text = |path: PathBuf| {
            let text = path.into_os_string().into_string();
            text.map_err(|path| Usage(format!("the path {} is not UTF-8", path.display())))
        };
        let settings = [
            (env::RECORDING, text(std::path::absolute(&self.out)?)?),
            (env::WATCHER, text(std::env::current_exe()?)?),
            (env::MAX_BYTES, self.max_size.to_string()),
            (env::KEEP_GOING, u8::from(self.keep_going).to_string()),
            (
                env::SUPPRESS,
                serde_json::to_string(&self.suppress.read()?)?,
            ),
            (env::WORLD, "0".into()),
        ];
        let capture = self.capture.iter().flat_map(|site| {
            [
                (env::CAPTURE, site.to_string()),
                (env::CAPTURE_BYTES, self.max_size.to_string()),
            ]
        });
        let settings = settings.into_iter().chain(capture);
        let watcher = WatchRank {
            settings: settings.map(|(name, value)| (name.into(), value)).collect(),
            command: self.command,
        };
        watcher.run()
    }
}

#[derive(Debug, clap::Args)]
pub struct WatchRank {
    /// Variables for the command, which also instruct the watcher
    #[arg(value_parser = program::variable)]
    settings: Vec<(String, String)>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// Makes this watcher's folder. That of a rank can be made only once, which is what refuses a second run.
fn claim_folder(recording: &Path, is_kept: bool, is_spawned: bool) -> Result<PathBuf> {
    let cannot_write = || format!("cannot write to {}", recording.display());
    fs::create_dir_all(recording).with_context(cannot_write)?;
    let number = |name: &&str| std::env::var(name).ok()?.parse::<u32>().ok();
    let rank = RANK_VARIABLES.iter().find_map(number).filter(|_| is_kept);
    let has_unranked = || {
        let mut entries = recording.read_dir().into_iter().flatten().flatten();
        entries.any(|entry| (entry.file_name().to_string_lossy()).starts_with(UNRANKED_PREFIX))
    };
    let unique = &random_token()[..12];
    let (name, is_used) = match rank {
        _ if is_spawned => (format!("{SPAWNED_PREFIX}{unique}"), false),
        Some(rank) => (format!("rank-{rank}"), rank == 0 && has_unranked()),
        // No rank of this run can have a log yet, since MPI_Init waits for them all.
        None => (
            format!("{UNRANKED_PREFIX}{unique}"),
            is_kept && !with_extension(recording, STATUS_EXTENSION).is_empty(),
        ),
    };
    let folder = recording.join(name);
    let made = match is_used {
        true => Err(ErrorKind::AlreadyExists.into()),
        false => fs::create_dir(&folder),
    };
    match made {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(anyhow!(Usage(format!(
            "{} already holds a recording. Give --out a new folder, or remove that one.",
            recording.display()
        )))),
        made => made.map(|()| folder).with_context(cannot_write),
    }
}

/// The probe as a file in memory, which needs no disk that allows programs, and leaves nothing behind.
fn unpack_probe() -> io::Result<File> {
    let flags = rustix::fs::MemfdFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::memfd_create("gatherboard-probe", flags)?);
    file.write_all(PROBE).map(|()| file)
}

impl WatchRank {
    pub fn run(self) -> Result<ExitCode> {
        let settings = BTreeMap::from_iter(self.settings.iter().cloned());
        let recording = settings.get(env::RECORDING).context("no folder is named")?;
        let is_kept = settings.contains_key(env::MAX_BYTES);
        let is_spawned = settings.get(env::WORLD).is_some_and(|world| world != "0");
        let suppressions = settings.get(env::SUPPRESS).map_or("[]", String::as_str);
        let suppressions = serde_json::from_str(suppressions)?;
        let (probe, here) = (unpack_probe()?, std::env::current_dir()?);
        let relay = Relay::start()?;
        let folder = claim_folder(recording.as_ref(), is_kept, is_spawned)?;
        let started = (self.write_start(&folder, &here)).and_then(|lock| {
            let child = relay.spawn(&mut self.command(&settings, &folder, &probe))?;
            Ok((lock, child))
        });
        let (_lock, child) = match started {
            Ok(started) => started,
            Err(error) => {
                // Nothing has run, so the folder is free for another try.
                let _ = fs::remove_dir_all(&folder);
                let name = printable(&self.command[0].to_string_lossy());
                eprintln!("gatherboard: cannot start `{name}`: {error}");
                return Ok(ExitCode::from(match error.kind() {
                    ErrorKind::NotFound => 127,
                    _ => 126,
                }));
            }
        };
        let keeper = is_kept.then(|| Keeper::start(folder.clone(), here, suppressions));
        let end = relay.wait(child, || keeper.as_ref().is_some_and(Keeper::must_stop))?;
        let noted = packed::write(&folder.join(END), &serde_json::to_vec(&end)?);
        if let Err(error) = noted.and(keeper.map_or(Ok(()), Keeper::finish)) {
            eprintln!(
                "gatherboard: the recording in {} is not whole: {error}",
                folder.display()
            );
        }
        Ok(match end {
            End::Exited(code) => ExitCode::from(code as u8),
            End::Killed(signal) | End::Terminated(signal) => signals::die_of(signal),
        })
    }

    /// The file that is given stays locked, which shows a reader that the command still runs.
    fn write_start(&self, folder: &Path, here: &Path) -> io::Result<File> {
        let words = self
            .command
            .iter()
            .map(|word| word.to_string_lossy().into());
        let start = Start {
            command: words.collect(),
            working_folder: here.to_string_lossy().into(),
            time: SystemTime::UNIX_EPOCH
                .elapsed()
                .map_or(0, |time| time.as_millis() as u64),
        };
        let mut file = File::create_new(folder.join(START))?;
        // On a file system without locks, a run that goes on is reported as one that stops short.
        let _ = file.lock();
        file.write_all(&packed::pack(&serde_json::to_vec(&start)?))?;
        Ok(file)
    }

    fn command(&self, settings: &BTreeMap<String, String>, folder: &Path, probe: &File) -> Command {
        let name = &self.command[0];
        // Launchers look along PATH, and then in the working folder.
        let is_only_here = which::which(name).is_err() && Path::new(name).is_file();
        let mut command = Command::new(match is_only_here {
            true => Path::new(".").join(name),
            false => name.into(),
        });
        let preloaded = (settings.get("LD_PRELOAD").cloned())
            .or_else(|| std::env::var("LD_PRELOAD").ok())
            .unwrap_or_default();
        // A process that spawned this one names its own watcher's probe.
        let others =
            (preloaded.split(':')).filter(|path| !path.is_empty() && !path.starts_with("/proc/"));
        let own = format!("/proc/{}/fd/{}", std::process::id(), probe.as_raw_fd());
        let preloaded = Vec::from_iter([own.as_str()].into_iter().chain(others)).join(":");
        command.arg0(name).args(&self.command[1..]).envs(settings);
        command
            .env("LD_PRELOAD", preloaded)
            .env(env::FOLDER, folder);
        command.envs(Some(ASAN_DEFAULT).filter(|(name, _)| std::env::var_os(name).is_none()));
        command
    }
}
