//! How ranks that outlive their job get the next: by two named pipes in their scratch folder.
//!
//! They sleep in a read, so waiting costs nothing, and no job's token is ever in their environment.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, mkfifoat};

/// Carries a line with the job's address, and one with its token.
const MASTER: &str = "next-job";
/// Carries a byte for each worker.
const WORKERS: &str = "wake-workers";

/// Holds the folders that a job's programs run in, and their `TMPDIR`. It is there only while the ranks have a job.
pub fn job_folder(scratch: &Path) -> PathBuf {
    scratch.join("gatherboard-job")
}

pub fn tmpdir(job_folder: &Path) -> PathBuf {
    job_folder.join("tmp")
}

/// For reading and writing both, so that opening waits for nobody and the pipe never ends.
fn open(scratch: &Path, name: &str) -> io::Result<File> {
    OpenOptions::new()
        .read(true)
        .write(true)
        .open(scratch.join(name))
}

/// The service's end.
pub struct Handover {
    scratch: PathBuf,
    master: File,
    workers: File,
}

impl Handover {
    pub fn create(scratch: &Path) -> io::Result<Self> {
        let make = |name| {
            mkfifoat(CWD, scratch.join(name), Mode::RUSR | Mode::WUSR)?;
            open(scratch, name)
        };
        Ok(Self {
            scratch: scratch.into(),
            master: make(MASTER)?,
            workers: make(WORKERS)?,
        })
    }

    /// It does not wait: all of this fits in the pipes.
    pub fn give(&mut self, url: &str, token: &str, workers: u32) -> io::Result<()> {
        let folder = job_folder(&self.scratch);
        fs::create_dir(&folder)?;
        fs::create_dir(tmpdir(&folder))?;
        self.master
            .write_all(format!("{url}\n{token}\n").as_bytes())?;
        self.workers.write_all(&vec![0; workers as usize])
    }
}

/// For the master: the address and token of each job in turn.
pub fn jobs(scratch: &Path) -> io::Result<impl Iterator<Item = io::Result<(String, String)>>> {
    let mut lines = BufReader::new(open(scratch, MASTER)?).lines();
    Ok(std::iter::from_fn(move || {
        let (url, token) = (lines.next()?, lines.next()?);
        Some(url.and_then(|url| Ok((url, token?))))
    }))
}

/// For a worker: returns once there is a job.
pub fn await_job(scratch: &Path) -> io::Result<()> {
    open(scratch, WORKERS)?.read_exact(&mut [0])
}
