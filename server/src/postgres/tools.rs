//! Finds Postgres's programs, and a user that they agree to run as.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::data_dir::is_root;

/// Postgres refuses to run as root.
#[derive(Clone, Copy)]
enum Identity {
    Own,
    User {
        uid: u32,
        gid: u32,
    },
    /// Root under another number, in a user namespace: for a folder that only root can reach.
    Namespace,
}

pub struct Tools {
    pub bin: PathBuf,
    identity: Identity,
}

impl Tools {
    /// For the cluster in `dir`, which need not exist yet.
    pub fn find(dir: &Path) -> Result<Self> {
        let version = fs::read_to_string(dir.join("PG_VERSION")).ok();
        Ok(Self {
            bin: find_bin(version.as_deref().map(str::trim))?,
            identity: Identity::choose(dir)?,
        })
    }

    pub fn command(&self, name: &str) -> Command {
        self.identity.command(&self.bin.join(name))
    }

    pub fn create_dir(&self, dir: &Path) -> Result<()> {
        DirBuilder::new().mode(0o700).create(dir)?;
        if let Identity::User { uid, gid } = self.identity {
            chown(dir, Some(uid), Some(gid))?;
        }
        Ok(())
    }
}

impl Identity {
    fn choose(dir: &Path) -> Result<Self> {
        if !is_root() {
            return Ok(Self::Own);
        }
        let parent = dir
            .ancestors()
            .skip(1)
            .find(|dir| dir.exists())
            .unwrap_or(dir);
        // The package's data folder is open to its own user alone.
        let folders_owner = fs::metadata(parent).ok().filter(|owner| owner.uid() != 0);
        let folders_owner = folders_owner.map(|owner| Self::User {
            uid: owner.uid(),
            gid: owner.gid(),
        });
        let candidates = match fs::metadata(dir.join("PG_VERSION")) {
            Ok(owner) if owner.uid() == 0 => vec![Self::Namespace],
            Ok(owner) => vec![Self::User {
                uid: owner.uid(),
                gid: owner.gid(),
            }],
            Err(_) => [postgres_user(), Self::Namespace]
                .into_iter()
                .chain(folders_owner)
                .collect(),
        };
        let enters = |identity: &Self| {
            let mut probe = identity.command(Path::new("test"));
            probe
                .arg("-x")
                .arg(parent)
                .stderr(Stdio::null())
                .status()
                .is_ok_and(|status| status.success())
        };
        candidates.into_iter().find(enters).with_context(|| {
            format!(
                "Postgres cannot run as root, and no other user can reach {}. Let others pass through it and the folders above \
                 (chmod o+x), or choose a folder such as /var/lib/gatherboard with --data-dir",
                parent.display()
            )
        })
    }

    fn command(self, program: &Path) -> Command {
        let mut command = Command::new(if matches!(self, Self::Namespace) {
            Path::new("unshare")
        } else {
            program
        });
        match self {
            Self::Own => &mut command,
            Self::User { uid, gid } => command.uid(uid).gid(gid),
            Self::Namespace => command
                .args(["--map-user=65534", "--map-group=65534"])
                .arg(program),
        };
        // Variables such as PGPORT and PGDATA are meant for some other server.
        command.env_clear().envs(
            std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"),
        );
        command.current_dir("/").stdin(Stdio::null());
        command
    }
}

/// The `postgres` user, or else `nobody`.
fn postgres_user() -> Identity {
    // SAFETY: the name is a C string, and the entry is copied before any other lookup.
    let entry = unsafe {
        libc::getpwnam(c"postgres".as_ptr())
            .as_ref()
            .map(|entry| (entry.pw_uid, entry.pw_gid))
    };
    let (uid, gid) = entry.unwrap_or((65534, 65534));
    Identity::User { uid, gid }
}

/// The folder of the newest server installed, or of the major version that a cluster needs.
fn find_bin(version: Option<&str>) -> Result<PathBuf> {
    let mut debian: Vec<(u32, PathBuf)> = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| {
            Some((
                entry.file_name().to_str()?.parse().ok()?,
                entry.path().join("bin"),
            ))
        })
        .collect();
    debian.sort();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let fits = |bin: &PathBuf| {
        let is_major = |wanted: &str| {
            let shown = Command::new(bin.join("postgres"))
                .arg("--version")
                .output()
                .map(|output| output.stdout)
                .unwrap_or_default();
            String::from_utf8_lossy(&shown).contains(&format!(") {wanted}."))
        };
        bin.join("initdb").is_file() && version.is_none_or(is_major)
    };
    match (
        debian
            .into_iter()
            .rev()
            .map(|found| found.1)
            .chain(std::env::split_paths(&path))
            .find(fits),
        version,
    ) {
        (Some(bin), _) => Ok(bin),
        (None, Some(version)) => bail!(
            "the data folder's database needs Postgres {version}. Install it: apt-get install postgresql-{version}"
        ),
        (None, None) => bail!(
            "no Postgres server is installed. Install one (apt-get install postgresql), or give --database-url"
        ),
    }
}
