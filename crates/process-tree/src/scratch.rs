//! Notices that the disk of a job's temporary files is full, which MPI and programs report badly.

use std::io;
use std::path::Path;

use crate::host_name;

/// With less than this, a failure is likely to be for want of space.
const MIN_FREE_BYTES: u64 = 1 << 20;

/// The bytes that may still be written in `folder`. Some network file systems report no size.
pub fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    let has_no_inode = disk.f_files > 0 && disk.f_favail == 0;
    let blocks = if has_no_inode { 0 } else { disk.f_bavail };
    (disk.f_blocks > 0).then_some(blocks * disk.f_frsize)
}

pub fn is_full(folder: &Path) -> bool {
    free_bytes(folder).is_some_and(|bytes| bytes < MIN_FREE_BYTES)
}

pub fn is_out_of_space(error: &io::Error) -> bool {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded)
}

/// Says that `folder` is full. A job's own folders are gone by the time that this is read, so it
/// names the one that they were made in.
pub fn full_message(folder: &Path) -> String {
    let is_jobs_own = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(b"gatherboard-")
    };
    let lasting = folder.ancestors().find(|folder| !is_jobs_own(folder));
    let lasting = lasting.unwrap_or(folder);
    // A launcher's shared folder is not chosen by TMPDIR.
    let or_move = match std::env::temp_dir().starts_with(lasting) {
        true => ", or set TMPDIR to a larger folder",
        false => "",
    };
    let (lasting, host) = (lasting.display(), host_name());
    format!("The temporary folder {lasting} on {host} is full. Free some space{or_move}.")
}
