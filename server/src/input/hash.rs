//! Checks a stored file against its SHA-256.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

/// A job's preview, submission, start and verification each check its files. So that a large file
/// is read once for all of them, its hash is remembered this long, unless the file is written to.
const REMEMBERED: Duration = Duration::from_secs(60);
const LARGE_BYTES: u64 = 16 << 20;

/// A file's device, inode, length and time of last change.
type Version = (u64, u64, u64, i64, i64);

static RECENT: Mutex<BTreeMap<Version, (Instant, String)>> = Mutex::new(BTreeMap::new());

fn version(stat: &Metadata) -> Version {
    (
        stat.dev(),
        stat.ino(),
        stat.len(),
        stat.ctime(),
        stat.ctime_nsec(),
    )
}

fn recent() -> MutexGuard<'static, BTreeMap<Version, (Instant, String)>> {
    let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    recent.retain(|_, (at, _)| at.elapsed() < REMEMBERED);
    recent
}

/// Notes the hash of a file that has just been read or written.
pub fn remember_hash(stat: &Metadata, hash: &str) {
    if stat.len() >= LARGE_BYTES {
        recent().insert(version(stat), (Instant::now(), hash.into()));
    }
}

/// The SHA-256 of a file, in hex.
pub fn hash_of(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    let stat = file.metadata()?;
    if let Some((_, hash)) = recent().get(&version(&stat)) {
        return Ok(hash.clone());
    }
    let (mut reader, mut hasher) = (BufReader::with_capacity(256 << 10, file), Sha256::new());
    while let block @ [_, ..] = reader.fill_buf()? {
        hasher.update(block);
        let length = block.len();
        reader.consume(length);
    }
    let hash = hex::encode(hasher.finalize());
    remember_hash(&stat, &hash);
    Ok(hash)
}

/// False also for a file that is missing or cannot be read.
pub fn has_hash(path: &Path, hash: &str) -> bool {
    hash_of(path).is_ok_and(|found| found == hash)
}
