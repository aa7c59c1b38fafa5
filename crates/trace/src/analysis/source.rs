//! Turns code addresses into files and lines, and reads the source there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use rules::{Frame, Location};
use serde::{Deserialize, Serialize};
use trace_format::symbols::{self, Line, Symbols};
use trace_format::{Address, ObjectFile, Place};

use crate::Excerpt;

const EXCERPT_LINES: usize = 3;
const MAX_LINE_CHARS: usize = 240;
const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// A place in the program, with the source around it. A recording keeps these.
#[derive(Serialize, Deserialize)]
pub struct Source {
    pub place: Rc<rules::traced::Place>,
    pub excerpt: Option<Excerpt>,
    /// The return address, for compiled code.
    address: Option<Address>,
    /// As the log has it.
    recorded: Place,
}

/// Which of this machine's files may be taken for the program's.
#[derive(Clone, Copy, PartialEq)]
pub enum Disk {
    Open,
    /// Binaries with the recorded build id, and source files that have not been written since this time.
    AsOf(SystemTime),
    Closed,
}

pub struct Sources {
    /// Files under it are named from there.
    base: PathBuf,
    /// The folder of the files that were sent along with the job.
    pub(super) uploads: Option<PathBuf>,
    pub(super) disk: Disk,
    objects: HashMap<ObjectFile, Option<Symbols>>,
    files: HashMap<PathBuf, Vec<String>>,
    pub(super) known: HashMap<Place, Rc<Source>>,
    /// By the place that a function returns to, and its name.
    pub(super) calls: HashMap<(Place, String), Rc<Source>>,
}

impl Disk {
    fn has_binary(self, object: &ObjectFile) -> bool {
        self == Self::Open || (self != Self::Closed && object.build_id.is_some())
    }

    fn has_source(self, path: &Path) -> bool {
        let written = || path.metadata().and_then(|file| file.modified());
        match self {
            Self::AsOf(time) => written().is_ok_and(|written| written <= time),
            _ => self == Self::Open,
        }
    }
}

/// `None` for the program itself.
fn library(object: &ObjectFile) -> Option<String> {
    let name = symbols::file_name(object);
    name.contains(".so").then(|| name.into())
}

fn read_lines(path: &Path) -> Option<Vec<String>> {
    path.metadata()
        .ok()
        .filter(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES)?;
    let bytes = std::fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let shown = |line: &str| {
        line.chars()
            .filter(|&c| c != '\0')
            .take(MAX_LINE_CHARS)
            .collect()
    };
    Some(
        text.trim_start_matches('\u{feff}')
            .lines()
            .map(shown)
            .collect(),
    )
}

/// Compilers give a call's first line or its last, so this looks both ways until the brackets balance.
fn statement(lines: &[String], index: usize) -> String {
    let depth = |text: &str| text.matches('(').count() as i64 - text.matches(')').count() as i64;
    let mut text = lines[index].clone();
    for line in lines[..index].iter().rev().take(8) {
        if depth(&text) >= 0 {
            break;
        }
        text = format!("{line} {text}");
    }
    for line in lines[index + 1..].iter().take(8) {
        if depth(&text) <= 0 {
            break;
        }
        text = format!("{text} {line}");
    }
    text
}

impl Sources {
    pub fn new(base: PathBuf) -> Self {
        Self {
            base,
            objects: HashMap::new(),
            files: HashMap::new(),
            known: HashMap::new(),
            calls: HashMap::new(),
            uploads: None,
            disk: Disk::Open,
        }
    }

    pub fn resolve(&mut self, place: Place) -> Rc<Source> {
        if let Some(source) = self.known.get(&place) {
            return source.clone();
        }
        let (mut frames, address) = match &place {
            Place::Script {
                file,
                line,
                function,
            } => {
                let (function, file) = (Some(function.clone()), Some(file.clone()));
                (
                    vec![Frame {
                        function,
                        file,
                        line: Some(*line),
                        library: None,
                    }],
                    None,
                )
            }
            Place::Code(addresses) => {
                let mut lines = addresses.iter().map(|address| self.lines_at(address));
                (
                    lines.find(|lines| !lines.is_empty()).unwrap_or_default(),
                    addresses.first().cloned(),
                )
            }
        };
        let (mut resolved, excerpt) = match frames.first().and_then(Frame::location) {
            Some(Location { file, line }) => self.at_line(&file, line),
            None => (self.without_lines(address.as_ref()), None),
        };
        for file in frames.iter_mut().filter_map(|frame| frame.file.as_mut()) {
            *file = self.name_of(file);
        }
        resolved.frames.extend(frames);
        let source = Source {
            place: Rc::new(resolved),
            excerpt,
            address,
            recorded: place.clone(),
        };
        self.known.entry(place).or_insert(Rc::new(source)).clone()
    }

    /// Where `function` was called, given the place that it returns to. They differ after a tail call.
    pub fn call(&mut self, function: &str, returns_to: Rc<Source>) -> Rc<Source> {
        let key = (returns_to.recorded.clone(), function.to_owned());
        if let Some(source) = self.calls.get(&key) {
            return source.clone();
        }
        let tail_call = returns_to.address.as_ref().and_then(|address| {
            let calls = &mut self.objects.get_mut(&address.object)?.as_mut()?.calls;
            Some(Address {
                object: address.object.clone(),
                offset: calls.tail_call(address.offset, function)?,
            })
        });
        let source = tail_call.map_or(returns_to, |address| {
            self.resolve(Place::Code(vec![address]))
        });
        self.calls.entry(key).or_insert(source).clone()
    }

    /// The source files that are here, and no longer have the lines that were kept of them.
    pub(super) fn changed_files(&self) -> Vec<String> {
        let mut files = HashMap::new();
        let changed = self.known.values().filter_map(|source| {
            let (file, kept) = (
                &source.place.location.as_ref()?.file,
                source.excerpt.as_ref()?,
            );
            let now = files
                .entry(file)
                .or_insert_with(|| read_lines(&self.base.join(file)));
            let now = now
                .as_ref()?
                .iter()
                .skip((kept.first_line as usize).saturating_sub(1));
            now.take(kept.lines.len())
                .ne(&kept.lines)
                .then(|| file.clone())
        });
        changed.collect()
    }

    fn symbols(&mut self, object: &ObjectFile) -> Option<&mut Symbols> {
        (self.disk.has_binary(object) && !symbols::is_system_library(object)).then_some(())?;
        self.objects
            .entry(object.clone())
            .or_insert_with_key(Symbols::read)
            .as_mut()
    }

    fn lines_at(&mut self, address: &Address) -> Vec<Frame> {
        let lines = self
            .symbols(&address.object)
            .map(|symbols| symbols.lines(address.offset));
        let in_library = |line: Line| Frame {
            function: line.function,
            file: Some(line.file),
            line: Some(line.line),
            library: library(&address.object),
        };
        lines.into_iter().flatten().map(in_library).collect()
    }

    fn without_lines(&mut self, address: Option<&Address>) -> rules::traced::Place {
        let mut place = rules::traced::Place {
            text: "an unknown place".into(),
            ..Default::default()
        };
        if let Some(Address { object, offset }) = address {
            let function = (self.symbols(object)).and_then(|symbols| symbols.function(*offset));
            place.text = symbols::address_text(object, *offset, function.as_ref());
            let frame = Frame {
                function: function.map(|(name, _)| name),
                library: library(object),
                ..Frame::default()
            };
            let is_telling =
                frame != Frame::default() && frame.function.as_deref() != Some("_start");
            place
                .frames
                .extend((is_telling && !symbols::is_system_library(object)).then_some(frame));
        }
        place
    }

    /// A source file as findings name it.
    fn name_of(&self, file: &str) -> String {
        let path: PathBuf = self.base.join(file).components().collect();
        path.strip_prefix(&self.base)
            .unwrap_or(&path)
            .to_string_lossy()
            .into_owned()
    }

    fn at_line(&mut self, file: &str, line: u32) -> (rules::traced::Place, Option<Excerpt>) {
        let file = self.name_of(file);
        let path = self.base.join(&file);
        let read = |path: &PathBuf| {
            // An upload has only a name, wherever it was compiled.
            let uploaded = self.uploads.as_ref().zip(path.file_name());
            let uploaded = uploaded.map(|(folder, name)| folder.join(name));
            let path = [path]
                .into_iter()
                .chain(&uploaded)
                .find(|path| path.exists())?;
            self.disk.has_source(path).then(|| read_lines(path))?
        };
        let lines =
            (self.files.entry(path)).or_insert_with_key(|path| read(path).unwrap_or_default());
        let index = (line as usize)
            .checked_sub(1)
            .filter(|&index| index < lines.len());
        let excerpt = index.map(|index| {
            let shown =
                index.saturating_sub(EXCERPT_LINES)..lines.len().min(index + EXCERPT_LINES + 1);
            Excerpt {
                first_line: shown.start as u32 + 1,
                lines: lines[shown].to_vec(),
            }
        });
        let place = rules::traced::Place {
            text: format!("{file}:{line}"),
            location: Some(Location { file, line }),
            statement: index.map_or(String::new(), |index| statement(lines, index)),
            frames: Vec::new(),
        };
        (place, excerpt)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_saved_on_windows_or_in_latin_1_keeps_its_lines() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(
            folder.path().join("a.f90"),
            b"\xef\xbb\xbf! caf\xe9\r\ncall f(a, &\r\n  b)\r\nend",
        )
        .unwrap();
        let mut sources = Sources::new(folder.path().into());
        let mut at = |line| {
            sources.resolve(Place::Script {
                file: "./a.f90".into(),
                line,
                function: "f".into(),
            })
        };
        assert_eq!(at(3).place.text, "a.f90:3");
        assert_eq!(
            at(3).excerpt.as_ref().unwrap().lines,
            ["! caf\u{fffd}", "call f(a, &", "  b)", "end"]
        );
        assert_eq!(
            [&at(2).place.statement, &at(3).place.statement],
            ["call f(a, &   b)"; 2]
        );
        assert!(at(0).excerpt.is_none() && at(5).excerpt.is_none());
    }
}
