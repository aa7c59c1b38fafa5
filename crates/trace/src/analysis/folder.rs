//! Finds the files of a recording.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use trace_format::{Unreadable, packed};

/// A watcher's folder, in the folder of one host, in a folder that several hosts' were copied to.
const MAX_DEPTH: u32 = 3;

/// The plain files in and under `folder`, in order. No link is followed.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![(folder.to_owned(), 0)]);
    while let Some((folder, depth)) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_file() => found.push(entry.path()),
                Ok(kind) if kind.is_dir() && depth < MAX_DEPTH => {
                    folders.push((entry.path(), depth + 1));
                }
                _ => {}
            }
        }
    }
    // By length first, so that `rank-2` goes before `rank-10`.
    found.sort_by_cached_key(|path| (path.parent().map(|at| at.as_os_str().len()), path.clone()));
    found
}

pub fn with_extension(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = files(folder);
    found.retain(|path| path.extension() == Some(extension.as_ref()));
    found
}

/// One of a watcher's files. `None` if it is not there.
pub fn read<T: DeserializeOwned>(path: &Path) -> Option<Result<T, Unreadable>> {
    let parse = |json: Vec<u8>| serde_json::from_slice(&json).map_err(|_| Unreadable::Damaged);
    Some(packed::read(path)?.and_then(parse))
}
