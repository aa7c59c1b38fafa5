//! The lines and source text that a recording keeps, so that it can be judged where its program is not.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use trace_format::watched::CODE_EXTENSION;
use trace_format::{Place, SiteId, Unreadable, decode, packed};

use super::folder;
use super::operations::LogId;
use super::source::{Source, Sources};
use super::state::Analysis;

/// A place, and the function that was called from it if the source is that of a call.
type Key = (Place, Option<String>);

impl Sources {
    /// Takes in a file that [`Self::to_keep`] made.
    pub(super) fn restore(&mut self, json: &[u8]) -> Result<(), Unreadable> {
        let all: Vec<(Key, Source)> =
            serde_json::from_slice(json).map_err(|_| Unreadable::Damaged)?;
        for ((place, function), source) in all {
            match function {
                Some(function) => self.calls.insert((place, function), Rc::new(source)),
                None => self.known.insert(place, Rc::new(source)),
            };
        }
        Ok(())
    }

    pub(super) fn to_keep(&self) -> Vec<u8> {
        let places = (self.known.iter()).map(|(place, source)| ((place, None), source));
        let calls =
            (self.calls.iter()).map(|((place, name), source)| ((place, Some(name)), source));
        let all = places.chain(calls).map(|(key, source)| (key, &**source));
        serde_json::to_vec(&Vec::from_iter(all)).unwrap_or_default()
    }
}

/// Looks up the places of one watcher's processes as they appear, while their binaries and sources are at hand.
pub struct SourceKeeper {
    folder: PathBuf,
    analysis: Analysis,
    /// How much of each process's file has been read.
    logs: HashMap<PathBuf, (LogId, u64)>,
}

impl SourceKeeper {
    pub fn new(folder: PathBuf, working_folder: PathBuf) -> Self {
        Self {
            folder,
            analysis: Analysis::new(working_folder),
            logs: HashMap::new(),
        }
    }

    /// What to keep in place of the last, if there are new places.
    pub fn update(&mut self) -> Option<Vec<u8>> {
        let mut has_news = false;
        for path in folder::with_extension(&self.folder, CODE_EXTENSION) {
            let (log, read) =
                (self.logs.entry(path.clone())).or_insert_with(|| (self.analysis.add_log(), 0));
            let Some(bytes) = rest_of(&path, *read) else {
                continue;
            };
            let (mut rest, mut records) = (&bytes[..], Vec::new());
            decode(&mut rest, &mut records);
            *read += (bytes.len() - rest.len()) as u64;
            has_news |= !records.is_empty();
            self.analysis.absorb(*log, records);
        }
        has_news.then(|| self.analysis.definitions.sources.to_keep())
    }

    /// Why the program cannot be traced, if the probe has refused it.
    pub fn refusal(&self) -> Option<&str> {
        self.analysis.refusal.as_deref()
    }

    /// Such as `MPI_Bcast at a.c:9`, for a site of the process with this status file.
    pub fn site(&self, status: &Path, site: SiteId) -> Option<String> {
        let (log, _) = self.logs.get(&status.with_extension(CODE_EXTENSION))?;
        Some(self.analysis.processes[log.0].site(site)?.to_string())
    }
}

fn rest_of(path: &Path, from: u64) -> Option<Vec<u8>> {
    use std::io::{Read, Seek, SeekFrom};
    let (mut file, mut bytes) = (packed::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(from)).ok()?;
    file.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
