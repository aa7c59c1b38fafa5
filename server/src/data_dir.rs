//! The data folder: its tokens, and the access file by which clients find the service.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use process_tree::scratch;
use serde::{Deserialize, Serialize};

/// The folder of uploads.
pub const UPLOADS: &str = "files";
/// The files of the full token and of the read-only one.
pub const TOKEN_FILES: [&str; 2] = ["token", "read-token"];
const RESERVE_BYTES: u64 = 64 << 20;

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Postgres runs as another user under root, and could not enter root's home.
pub fn default_data_dir() -> PathBuf {
    if is_root() {
        return "/var/lib/gatherboard".into();
    }
    let xdg = std::env::var_os("XDG_DATA_HOME")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute());
    xdg.unwrap_or_else(|| {
        std::env::home_dir()
            .unwrap_or_default()
            .join(".local/share")
    })
    .join("gatherboard")
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Access {
    pub url: String,
    pub token: String,
    /// Can look at everything and change nothing.
    #[serde(default)]
    pub read_token: String,
}

#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

pub fn random_token() -> String {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}

pub fn access_file(dir: &Path) -> PathBuf {
    dir.join("access.json")
}

impl DataDir {
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        let create = || -> io::Result<Self> {
            let path = std::path::absolute(path)?;
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            // Root's Postgres runs as another user, who must pass through. All inside is private.
            let mode = if is_root() { 0o711 } else { 0o700 };
            DirBuilder::new().recursive(true).mode(mode).create(&path)?;
            let dir = Self(path.canonicalize()?);
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(dir.uploads())?;
            Ok(dir)
        };
        create().with_context(|| {
            format!(
                "cannot use {} as the data folder; choose another with --data-dir",
                path.display()
            )
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn uploads(&self) -> PathBuf {
        self.0.join(UPLOADS)
    }

    /// Fails before the disk is quite full. On a full one Postgres stops, and cannot even vacuum
    /// away a job that is deleted to make room.
    pub fn check_room(&self) -> io::Result<()> {
        match scratch::free_bytes(&self.0).is_some_and(|bytes| bytes < RESERVE_BYTES) {
            true => Err(io::ErrorKind::StorageFull.into()),
            false => Ok(()),
        }
    }

    /// The token kept in the file `name`, which is made on first use.
    pub fn token(&self, name: &str) -> anyhow::Result<String> {
        let path = self.0.join(name);
        if !path.exists() {
            let placed = self
                .private_file(random_token().as_bytes())?
                .persist_noclobber(&path);
            // Another service may have just made it.
            if let Some(error) = placed.err().filter(|_| !path.exists()) {
                return Err(error.into());
            }
        }
        let token =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        anyhow::ensure!(
            token.trim().len() >= 16,
            "{} is too short to be a token; delete it to get a new one",
            path.display()
        );
        Ok(token.trim().to_owned())
    }

    pub fn write_access(&self, access: &Access) -> anyhow::Result<()> {
        self.private_file(&serde_json::to_vec_pretty(access)?)?
            .persist(access_file(&self.0))?;
        Ok(())
    }

    /// So that an access file always means a service that has been ready, removes one that no
    /// service answers for, or that is `own`.
    pub fn remove_access(&self, own: Option<&str>) {
        let path = access_file(&self.0);
        let known = fs::read(&path)
            .ok()
            .and_then(|json| serde_json::from_slice::<Access>(&json).ok());
        let answers =
            |url: &str| std::net::TcpStream::connect(url.trim_start_matches("http://")).is_ok();
        if known.is_none_or(|known| own == Some(&known.url) || !answers(&known.url)) {
            let _ = fs::remove_file(path);
        }
    }

    /// A temporary file, which only its owner can read.
    fn private_file(&self, content: &[u8]) -> anyhow::Result<tempfile::NamedTempFile> {
        let write = || -> io::Result<_> {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(content)?;
            file.as_file().sync_all()?;
            Ok(file)
        };
        write().with_context(|| format!("cannot write in {}", self.0.display()))
    }
}
