//! The folder that a rank's programs run in, and the files that they write there.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use rules::LeftBehind;
use tempfile::TempDir;
use wire::Checksum;
use wire::valid::RunSpec;

use super::mirror::Mirror;
use super::protocol::{Failure, Note};
use super::sink::Sink;

/// A kept file's path is part of its key in the store.
const MAX_NAME_BYTES: usize = 1024;
/// What Python writes beside any module that it imports.
const PYTHON_CACHE: &str = "__pycache__";
/// As in a shell, `*` matches neither a slash nor a leading dot.
const AS_IN_A_SHELL: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// Enough of a file's metadata to tell that it was written to.
type Stamp = (u64, u64, i64, i64);

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

struct Globs(Vec<Pattern>);

impl Globs {
    /// A glob that names a folder keeps all that is in it.
    fn keep(&self, name: &Path) -> bool {
        let mut names = name.ancestors().filter(|name| !name.as_os_str().is_empty());
        names.any(|name| {
            self.0
                .iter()
                .any(|glob| glob.matches_with(&name.to_string_lossy(), AS_IN_A_SHELL))
        })
    }

    fn may_keep_within(&self, folder: &Path) -> bool {
        let leads_there = |glob: &Pattern| {
            let parts = glob
                .as_str()
                .rsplit_once('/')
                .map_or("", |(folders, _)| folders);
            let mut starts = Path::new(parts)
                .ancestors()
                .filter_map(|start| Pattern::new(start.to_str()?).ok());
            starts.any(|start| start.matches_with(&folder.to_string_lossy(), AS_IN_A_SHELL))
        };
        self.keep(folder) || self.0.iter().any(leads_there)
    }
}

pub struct Folder {
    path: PathBuf,
    /// The folder that is removed with the job. None if the program runs in the user's own.
    scratch: Option<PathBuf>,
    _mirror: Option<TempDir>,
    globs: Globs,
    /// The files that were there before any program ran.
    known: HashMap<PathBuf, Stamp>,
    /// Those of the user's own files that are to be kept, but that a program would change in place.
    linked: Vec<(PathBuf, Stamp)>,
}

impl Folder {
    /// `uploads` is the rank's scratch folder.
    pub fn prepare(spec: &RunSpec, uploads: &Path) -> io::Result<Self> {
        let globs = spec.keep.iter().map(|glob| Pattern::new(glob));
        let cwd = spec.program.cwd.as_deref().map(Path::new);
        let mut folder = Self {
            path: cwd.unwrap_or(uploads).into(),
            scratch: cwd.is_none().then(|| uploads.into()),
            _mirror: None,
            globs: Globs(globs.collect::<Result<_, _>>().map_err(io::Error::other)?),
            known: HashMap::new(),
            linked: Vec::new(),
        };
        // A folder that is not there is reported when the program cannot start in it.
        let real = cwd.filter(|cwd| !spec.keep.is_empty() && cwd.is_dir());
        if let Some(real) = real.and_then(|cwd| cwd.canonicalize().ok()) {
            let root = TempDir::with_prefix("gatherboard-mirror-")?;
            let is_kept = |name: &Path| folder.globs.keep(name);
            let may_hold_kept = |name: &Path| folder.globs.may_keep_within(name);
            let mut mirror = Mirror::new(&is_kept, &may_hold_kept);
            folder.path = mirror.make(&real, root.path())?;
            let stamped = |name| {
                Some((
                    real.join(&name),
                    stamp(&fs::metadata(real.join(&name)).ok()?),
                ))
            };
            folder.linked = mirror.linked.into_iter().filter_map(stamped).collect();
            (folder.scratch, folder._mirror) = (Some(root.path().into()), Some(root));
        }
        folder.known = folder
            .written(folder.scratch.as_deref(), &|_, _| true)
            .into_iter()
            .collect();
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The regular files under `folder` that are new or changed, in order. Links are not followed.
    /// `is_wanted` is asked of each path, and told whether it is a folder.
    fn written(
        &self,
        folder: Option<&Path>,
        is_wanted: &dyn Fn(&Path, bool) -> bool,
    ) -> Vec<(PathBuf, Stamp)> {
        let (mut found, mut folders) = (Vec::new(), Vec::from_iter(folder.map(Path::to_owned)));
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_symlink() || !is_wanted(&entry.path(), kind.is_dir()) => {}
                    Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                    _ => found.extend(
                        entry
                            .metadata()
                            .ok()
                            .filter(Metadata::is_file)
                            .map(|file| (entry.path(), stamp(&file))),
                    ),
                }
            }
        }
        found.retain(|(path, now)| self.known.get(path) != Some(now));
        found.sort_unstable();
        found
    }

    fn name<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.path).unwrap_or(path)
    }

    /// Sends the files to keep that a program has just written, if it is `done`, and removes them either way.
    pub fn collect<T>(
        &mut self,
        mut done: Result<T, Failure>,
        row: Option<u64>,
        sink: &mut Sink,
    ) -> Result<T, Failure> {
        if self.globs.0.is_empty() || self.scratch.is_none() {
            return done;
        }
        let is_wanted = |path: &Path, is_folder: bool| match is_folder {
            true => !path.ends_with(PYTHON_CACHE) && self.globs.may_keep_within(self.name(path)),
            false => self.globs.keep(self.name(path)),
        };
        let files = self.written(Some(&self.path), &is_wanted);
        let cannot_keep = |path: &Path, error: io::Error| {
            let name = table::excerpt(self.name(path).as_os_str().as_encoded_bytes());
            Failure::new(format!("could not keep `{name}`"), error.to_string())
        };
        // None is sent unless all can be, so that a failed attempt leaves nothing in the store.
        for (path, _) in &files {
            let name = self
                .name(path)
                .to_str()
                .filter(|name| name.len() <= MAX_NAME_BYTES);
            let name = name.ok_or_else(|| {
                io::Error::other(format!(
                    "its path must be UTF-8, and at most {MAX_NAME_BYTES} bytes"
                ))
            });
            if let Err(error) = name.and_then(|_| File::open(path)) {
                done = done.and(Err(cannot_keep(path, error)));
            }
        }
        for (path, _) in &files {
            done = done.and_then(|done| {
                match send(path, &self.name(path).to_string_lossy(), row, sink) {
                    Ok(()) => Ok(done),
                    Err(error) => Err(cannot_keep(path, error)),
                }
            });
        }
        for (path, now) in files {
            // The next program may need a file that was there at the start.
            if self.known.contains_key(&path) || fs::remove_file(&path).is_err() {
                self.known.insert(path, now);
            }
        }
        done
    }

    pub fn left_behind(&self) -> LeftBehind {
        let files = self.written(self.scratch.as_deref(), &|path, _| {
            !path.ends_with(PYTHON_CACHE)
        });
        let shown = |path: &Path| {
            let name = path
                .strip_prefix(&self.path)
                .ok()
                .or(path.file_name().map(Path::new));
            table::excerpt(name.unwrap_or(path).as_os_str().as_encoded_bytes())
        };
        let changed = self
            .linked
            .iter()
            .filter(|(path, before)| fs::metadata(path).is_ok_and(|now| stamp(&now) != *before));
        LeftBehind {
            count: files.len() as u64,
            names: files
                .iter()
                .take(LeftBehind::NAMED)
                .map(|(path, _)| shown(path))
                .collect(),
            changed_in_place: changed
                .take(LeftBehind::NAMED)
                .map(|(path, _)| shown(path))
                .collect(),
        }
    }
}

fn send(path: &Path, name: &str, row: Option<u64>, sink: &mut Sink) -> io::Result<()> {
    let (mut file, mut offset, mut whole) = (File::open(path)?, 0, Checksum::default());
    loop {
        let (mut part, name) = (Vec::new(), name.to_owned());
        let len = file
            .by_ref()
            .take(sink.piece_bytes as u64)
            .read_to_end(&mut part)? as u64;
        if len == 0 {
            sink.note(
                Note::File {
                    row,
                    name,
                    bytes: offset,
                    checksum: whole,
                },
                part,
            );
            return Ok(());
        }
        let checksum = Checksum::of(&part);
        sink.note(
            Note::FilePart {
                row,
                name,
                offset,
                checksum,
            },
            part,
        );
        (offset, whole) = (offset + len, whole.then(checksum, len));
    }
}
