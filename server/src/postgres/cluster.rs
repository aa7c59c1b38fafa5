//! The private Postgres cluster in the data folder, for when no database is given.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use process_tree::tree::{self, Signal};

use super::{Server, Tools};

const USER: &str = "gatherboard";
/// A socket's path may be 107 bytes, and its own name takes 14.
const MAX_SOCKET_DIR: usize = 92;
const LOCK_FILES: [&str; 2] = ["postmaster.pid", ".s.PGSQL.5432.lock"];

/// fsync and synchronous commits stay on, as they are by default.
const SETTINGS: [&str; 8] = [
    "listen_addresses=",
    // The server's working folder is its data folder, which only its owner can enter.
    "unix_socket_directories=.",
    "port=5432",
    "jit=off",
    "max_wal_size=2GB",
    "wal_buffers=32MB",
    "log_checkpoints=off",
    // A failed statement's values may be a job's `env`.
    "log_min_error_statement=panic",
];

/// With these, glibc keeps the memory of one `COPY` for the next. Fresh pages would each cost a fault.
const HEAP: [(&str, &str); 2] = [
    ("MALLOC_MMAP_THRESHOLD_", "4194304"),
    ("MALLOC_TRIM_THRESHOLD_", "16777216"),
];

/// A server that this process started runs until this is dropped.
pub struct Cluster {
    /// The folder of its version's programs.
    pub(super) bin: PathBuf,
    socket_dir: PathBuf,
    stop: Option<mpsc::Sender<()>>,
    keeper: Option<JoinHandle<()>>,
    /// The lock, and the folder by whose descriptor a long path is reached.
    _held: [File; 2],
}

impl Cluster {
    /// Makes the cluster first, if there is none.
    pub fn start(data_dir: &Path) -> Result<Self> {
        let (lock, is_free) = try_lock(data_dir)?;
        ensure!(
            is_free,
            "another service is using {}; stop it, or choose another folder with --data-dir",
            data_dir.display()
        );
        Self::open(data_dir, lock, true)
    }

    /// The cluster that exists, whether or not a service runs it.
    pub fn join_or_start(data_dir: &Path) -> Result<Self> {
        let version = data_dir.join("postgres/PG_VERSION");
        ensure!(
            version
                .try_exists()
                .with_context(|| format!("cannot read {}", version.display()))?,
            "{} has no private database; give the service's --database-url",
            data_dir.display()
        );
        let (lock, is_free) = try_lock(data_dir)?;
        Self::open(data_dir, lock, is_free)
    }

    fn open(data_dir: &Path, lock: File, must_launch: bool) -> Result<Self> {
        let dir = data_dir.join("postgres");
        let tools = Tools::find(&dir)?;
        if !dir.join("PG_VERSION").exists() {
            create(&tools, &dir)?;
        }
        let opened = File::open(&dir)?;
        let socket_dir = match dir.as_os_str().len() <= MAX_SOCKET_DIR {
            true => dir.clone(),
            false => format!("/proc/self/fd/{}", opened.as_raw_fd()).into(),
        };
        let mut cluster = Self {
            bin: tools.bin.clone(),
            socket_dir,
            stop: None,
            keeper: None,
            _held: [lock, opened],
        };
        if !must_launch {
            return Ok(cluster);
        }
        let (stop, stopped) = mpsc::channel();
        let (ready, readiness) = mpsc::channel();
        // The server is told when its parent thread dies, so one thread starts it and stays.
        let keeper = thread::spawn(move || match launch(&tools, &dir) {
            Ok(server) => {
                let _ = ready.send(Ok(()));
                keep(server, &tools, &dir, &stopped);
            }
            Err(error) => drop(ready.send(Err(error))),
        });
        readiness.recv()??;
        (cluster.stop, cluster.keeper) = (Some(stop), Some(keeper));
        Ok(cluster)
    }

    pub fn server(&self) -> Server {
        Server::private(&self.socket_dir, USER)
    }
}

/// The lock that whoever runs the server holds, and whether this process got it.
fn try_lock(data_dir: &Path) -> Result<(File, bool)> {
    let path = data_dir.join("postgres.lock");
    let lock = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    let is_free = lock.try_lock().is_ok();
    Ok((lock, is_free))
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stop.take();
        self.keeper.take().map(JoinHandle::join);
    }
}

/// Builds it aside, so that a kill midway leaves no half-made cluster.
fn create(tools: &Tools, dir: &Path) -> Result<()> {
    let new = dir.with_extension("new");
    let _ = fs::remove_dir_all(&new);
    tools.create_dir(&new)?;
    let mut initdb = tools.command("initdb");
    initdb
        .args([
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C.UTF-8",
            "--username",
            USER,
        ])
        .arg(&new);
    let output = initdb.output().context("cannot run initdb")?;
    if !output.status.success() {
        bail!(
            "initdb failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
    }
    fs::rename(&new, dir).with_context(|| {
        format!(
            "{} is in the way, and is not a Postgres cluster",
            dir.display()
        )
    })
}

/// Starts the server again whenever it dies, until told to stop.
fn keep(mut server: Child, tools: &Tools, dir: &Path, stopped: &mpsc::Receiver<()>) {
    while stopped.recv_timeout(Duration::from_millis(500)) == Err(RecvTimeoutError::Timeout) {
        if let Ok(Some(status)) = server.try_wait() {
            tracing::warn!(%status, "Postgres ended; starting it again");
            match launch(tools, dir) {
                Ok(again) => server = again,
                Err(error) => tracing::error!("{error:#}"),
            }
        }
    }
    if let Ok(None) = server.try_wait() {
        shut_down(server.id());
        let _ = server.wait();
    }
}

fn launch(tools: &Tools, dir: &Path) -> Result<Child> {
    clear_earlier(dir)?;
    let log_path = dir.join("server.log");
    let _ = fs::rename(&log_path, dir.join("server.log.old"));
    let mut command = tools.command("postgres");
    command
        .arg("-D")
        .arg(dir)
        .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
        .envs(HEAP);
    // Its own group, so that Ctrl-C stops the service first and the service stops Postgres.
    command
        .stdout(Stdio::null())
        .stderr(File::create(&log_path)?)
        .process_group(0);
    tree::end_with_parent(&mut command, Signal::INT);
    let mut server = command.spawn().context("cannot start Postgres")?;
    loop {
        if server.try_wait()?.is_some() {
            bail!(
                "Postgres did not start: {}",
                fs::read_to_string(&log_path).unwrap_or_default().trim()
            );
        }
        // The first line of this file is the server's id, and the eighth its state.
        let status = fs::read_to_string(dir.join(LOCK_FILES[0])).unwrap_or_default();
        let lines: Vec<_> = status.lines().map(str::trim).collect();
        if lines.get(7) == Some(&"ready") && lines[0] == server.id().to_string() {
            return Ok(server);
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// Stops a server that a killed service left behind. Its id counts only while that process still
/// works in our cluster's folder.
fn clear_earlier(dir: &Path) -> Result<()> {
    let recorded = fs::read_to_string(dir.join(LOCK_FILES[0])).unwrap_or_default();
    let Some(pid) = recorded
        .lines()
        .next()
        .and_then(|line| line.parse::<u32>().ok())
    else {
        return Ok(());
    };
    let is_server = |process: &Path| {
        fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == dir)
            && fs::read_to_string(process.join("comm")).is_ok_and(|name| name.trim() == "postgres")
    };
    if is_server(&Path::new("/proc").join(pid.to_string())) {
        shut_down(pid);
    }
    // Backends outlive a killed server for a moment, and two servers must never share the files.
    let deadline = Instant::now() + Duration::from_secs(60);
    while fs::read_dir("/proc")?
        .flatten()
        .any(|process| is_server(&process.path()))
    {
        if Instant::now() > deadline {
            bail!(
                "an earlier Postgres server in {} does not stop",
                dir.display()
            );
        }
        thread::sleep(Duration::from_millis(20));
    }
    // Postgres judges for itself, unless the id now names a zombie or a stranger.
    let process = Path::new("/proc").join(pid.to_string());
    let is_zombie =
        fs::read_to_string(process.join("status")).is_ok_and(|status| status.contains("State:\tZ"));
    if is_zombie || fs::read_link(process.join("cwd")).is_ok() {
        LOCK_FILES
            .iter()
            .for_each(|name| drop(fs::remove_file(dir.join(name))));
    }
    Ok(())
}

/// SIGINT is Postgres's fast shutdown: it ends the sessions and writes a checkpoint.
fn shut_down(pid: u32) {
    tree::signal(pid.cast_signed(), Signal::INT);
}
