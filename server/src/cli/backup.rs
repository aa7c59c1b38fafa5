//! `gatherboard backup` and `restore`: the database, the uploads and the tokens, in one folder.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Args;
use tempfile::{NamedTempFile, TempDir};
use tokio::runtime::Runtime;

use crate::config::DatabaseOption;
use crate::data_dir::{DataDir, TOKEN_FILES, UPLOADS};
use crate::postgres::{self, Cluster};
use crate::store::connection;

const DUMP: &str = "database.dump";

#[derive(Args)]
pub struct Backup {
    /// The backup's folder
    folder: PathBuf,
    #[command(flatten)]
    database: DatabaseOption,
}

impl Backup {
    pub fn write(&self, data_dir: &Path) -> Result<ExitCode> {
        let target = std::path::absolute(&self.folder)?;
        let target = target.canonicalize().unwrap_or(target);
        ensure!(
            !target.exists()
                || fs::read_dir(&target).is_ok_and(|mut entries| entries.next().is_none()),
            "{} exists and is not an empty folder; name a new one for each backup",
            target.display()
        );
        let data_dir = (data_dir.canonicalize().ok())
            .filter(|dir| dir.join(UPLOADS).is_dir())
            .with_context(|| {
                format!("{} is no data folder that you can read; give --data-dir, and run this as the service's user", data_dir.display())
            })?;
        let runtime = Runtime::new()?;
        let _inside = runtime.enter();
        let (cluster, server) =
            postgres::open(self.database.url(), || Cluster::join_or_start(&data_dir))?;
        let (_, endpoint) = runtime.block_on(connection::connect(&server))?;

        let cannot_write = || format!("cannot write in {}", target.display());
        let is_new = !target.exists();
        fs::create_dir_all(&target).with_context(cannot_write)?;
        let write = || -> Result<usize> {
            fs::set_permissions(&target, Permissions::from_mode(0o700))
                .with_context(cannot_write)?;
            let draft =
                TempDir::with_prefix_in("unfinished-", &target).with_context(cannot_write)?;
            let dump = NamedTempFile::new_in(&draft)?;
            let mut pg_dump = Command::new(postgres::client("pg_dump", cluster.as_ref())?);
            endpoint.direct(pg_dump.args(["--format=custom", "--compress=1", "--no-password"]));
            run(pg_dump.stdout(dump.reopen()?))?;
            dump.as_file().sync_all()?;
            // After the dump, so that each job in it finds its uploads.
            let uploads = copy_files(&data_dir, draft.path())?;
            for name in TOKEN_FILES.into_iter().chain([UPLOADS]) {
                if draft.path().join(name).exists() {
                    fs::rename(draft.path().join(name), target.join(name))?;
                }
            }
            // Last, so that a folder with a dump is always a whole backup.
            dump.persist(target.join(DUMP))?;
            File::open(&target)?.sync_all()?;
            Ok(uploads)
        };
        let uploads = write().inspect_err(|_| {
            if is_new {
                let _ = fs::remove_dir(&target);
            }
        })?;
        eprintln!(
            "Backed up the database and its uploads ({uploads}) to {}.",
            target.display()
        );
        Ok(ExitCode::SUCCESS)
    }

    pub fn restore(&self, data_dir: &Path) -> Result<ExitCode> {
        let path = self.folder.join(DUMP);
        let dump = File::open(&path).with_context(|| {
            format!(
                "{} is no backup: cannot read its {DUMP}",
                self.folder.display()
            )
        })?;
        ensure!(
            dump.metadata()?.len() > 0,
            "{} is empty: that backup failed",
            path.display()
        );
        ensure!(
            self.folder.join(UPLOADS).is_dir(),
            "{} lacks the folder `{UPLOADS}` of uploads. To restore without them, make an empty one",
            self.folder.display()
        );
        let data_dir = DataDir::create(data_dir)?;
        let runtime = Runtime::new()?;
        let _inside = runtime.enter();
        let (cluster, server) =
            postgres::open(self.database.url(), || Cluster::start(data_dir.path()))?;
        let checked = runtime.block_on(connection::check(&server))?;
        ensure!(
            !checked.has_tables,
            "a service has used this database, and nothing is restored over it. {}",
            match cluster {
                Some(_) => format!(
                    "Choose a new --data-dir, or move {} aside",
                    data_dir.path().join("postgres").display()
                ),
                None => "Give the URL of an empty one".into(),
            }
        );
        let mut pg_restore = Command::new(postgres::client("pg_restore", cluster.as_ref())?);
        // With no name, the database is the one that `direct` gives.
        pg_restore.args([
            "--single-transaction",
            "--no-owner",
            "--no-privileges",
            "--no-password",
            "--dbname=",
        ]);
        checked.endpoint.direct(&mut pg_restore);
        // First, so that a restore which fails can be run again.
        let uploads = copy_files(&self.folder, data_dir.path())?;
        run(pg_restore.stdin(dump))?;
        eprintln!(
            "Restored the database and its uploads ({uploads}) to {}. Now start the service.",
            data_dir.path().display()
        );
        Ok(ExitCode::SUCCESS)
    }
}

fn run(program: &mut Command) -> Result<()> {
    let name = Path::new(program.get_program()).display().to_string();
    let output = program
        .output()
        .with_context(|| format!("cannot run {name}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{name} failed ({}): {}",
        output.status,
        said.trim()
    );
    Ok(())
}

/// Copies the tokens and the uploads, and gives the number of uploads.
fn copy_files(from: &Path, to: &Path) -> Result<usize> {
    fs::create_dir_all(to.join(UPLOADS))?;
    let listed = fs::read_dir(from.join(UPLOADS))
        .with_context(|| format!("cannot read the uploads in {}", from.display()))?;
    let mut uploads = 0;
    for entry in listed {
        let name = entry?.file_name();
        // A name with a dot is an upload that is still arriving, or a copy that can be made again.
        if !name.as_encoded_bytes().contains(&b'.') {
            uploads += usize::from(copy(&from.join(UPLOADS), &to.join(UPLOADS), name.as_ref())?);
        }
    }
    for name in TOKEN_FILES {
        copy(from, to, name.as_ref())?;
    }
    for folder in [&to.join(UPLOADS), to] {
        File::open(folder)?.sync_all()?;
    }
    Ok(uploads)
}

/// False if there is no such file, as when the service has just deleted an unused upload.
fn copy(from: &Path, to: &Path, name: &Path) -> Result<bool> {
    let write = || -> io::Result<bool> {
        let mut source = match File::open(from.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        let mut copy = NamedTempFile::new_in(to)?;
        io::copy(&mut source, copy.as_file_mut())?;
        copy.as_file().sync_all()?;
        copy.persist(to.join(name))?;
        Ok(true)
    };
    write().with_context(|| {
        format!(
            "cannot copy {} to {}",
            from.join(name).display(),
            to.display()
        )
    })
}
