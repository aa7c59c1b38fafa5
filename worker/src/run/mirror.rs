//! A scratch folder that looks like the user's own, so that the files which one rank writes can be
//! told from those of every other.
//!
//! The user's folder and each folder above it are made anew, and hold links to their entries. A
//! relative path therefore leads where it did, but a new file stays in the mirror.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// A file that is to be kept, and that is there already, is copied and not linked, so that a program
/// which overwrites it writes to the mirror. This bounds what one rank copies.
const MAX_COPIED_BYTES: u64 = 64 << 20;
/// Nor are more folders than this made anew, for a glob such as `**/*.png`.
const MAX_FOLDERS: usize = 1000;

pub struct Mirror<'a> {
    /// Whether a file at this path within the user's folder is to be kept.
    is_kept: &'a dyn Fn(&Path) -> bool,
    /// Whether a folder there may hold one.
    may_hold_kept: &'a dyn Fn(&Path) -> bool,
    bytes_left: u64,
    folders_left: usize,
    /// The files that are to be kept, but are only linked.
    pub linked: Vec<PathBuf>,
}

impl<'a> Mirror<'a> {
    pub fn new(
        is_kept: &'a dyn Fn(&Path) -> bool,
        may_hold_kept: &'a dyn Fn(&Path) -> bool,
    ) -> Self {
        Self {
            is_kept,
            may_hold_kept,
            bytes_left: MAX_COPIED_BYTES,
            folders_left: MAX_FOLDERS,
            linked: Vec::new(),
        }
    }

    /// `real` is a canonical path. Gives the folder under `root` that stands for it.
    pub fn make(&mut self, real: &Path, root: &Path) -> io::Result<PathBuf> {
        let under_root = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
        fs::create_dir_all(under_root(real))?;
        for (below, folder) in real.ancestors().zip(real.ancestors().skip(1)) {
            // A folder that cannot be listed is only passed through.
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if entry.path() != below {
                    symlink(entry.path(), under_root(&entry.path()))?;
                }
            }
        }
        self.fill(real, &under_root(real), Path::new(""))?;
        Ok(under_root(real))
    }

    fn fill(&mut self, real: &Path, mirror: &Path, within: &Path) -> io::Result<()> {
        for entry in fs::read_dir(real.join(within))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = within.join(entry.file_name());
            let (from, to) = (entry.path(), mirror.join(&name));
            // The mirror itself may lie in the user's folder.
            let is_wanted = !mirror.starts_with(&from) && (self.may_hold_kept)(&name);
            if is_wanted && self.folders_left > 0 && from.is_dir() {
                self.folders_left -= 1;
                fs::create_dir(&to)?;
                self.fill(real, mirror, &name)?;
                continue;
            }
            if (self.is_kept)(&name)
                && let Some(file) = fs::metadata(&from).ok().filter(fs::Metadata::is_file)
            {
                if file.len() <= self.bytes_left && fs::copy(&from, &to).is_ok() {
                    self.bytes_left -= file.len();
                    continue;
                }
                let _ = fs::remove_file(&to);
                self.linked.push(name);
            }
            symlink(from, to)?;
        }
        Ok(())
    }
}
