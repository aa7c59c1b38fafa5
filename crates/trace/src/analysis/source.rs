//! Turns code addresses into files and lines, and reads the source there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rules::Location;
use trace_format::elf::{DwarfReader, ElfFile};
use trace_format::{Address, ObjectFile, Place};

use super::tail_calls::Calls;
use crate::Excerpt;

const EXCERPT_LINES: usize = 3;
const MAX_LINE_CHARS: usize = 240;
const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// A place in the program, with the source around it.
pub struct Source {
    pub place: Rc<rules::traced::Place>,
    pub excerpt: Option<Excerpt>,
    /// The return address, for compiled code.
    address: Option<Address>,
}

pub struct Sources {
    /// Files under it are named from there.
    base: PathBuf,
    objects: HashMap<ObjectFile, Option<(addr2line::Context<DwarfReader>, Calls)>>,
    files: HashMap<PathBuf, Vec<String>>,
    known: HashMap<Place, Rc<Source>>,
}

/// Code inlined from these is the library's, and the user's line is the one that called it.
fn is_library_header(path: &str) -> bool {
    path.starts_with("/usr/include/")
        || ["/include/c++/", "/ompi/mpi/cxx/", "/boost/mpi/"]
            .iter()
            .any(|part| path.contains(part))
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
        }
    }

    pub fn resolve(&mut self, place: Place) -> Rc<Source> {
        if let Some(source) = self.known.get(&place) {
            return source.clone();
        }
        let (line, address) = match &place {
            Place::Script { file, line } => (Some((file.clone(), *line)), None),
            Place::Code(frames) => (
                frames.iter().find_map(|address| self.line_of(address)),
                frames.first().cloned(),
            ),
        };
        let (resolved, excerpt) = match line {
            Some((file, line)) => self.at_line(&file, line),
            None => {
                let text = address
                    .as_ref()
                    .map_or("an unknown place".into(), |address| {
                        let name = address.object.path.rsplit('/').next().unwrap_or_default();
                        format!("{name}+{:#x}", address.offset)
                    });
                (
                    rules::traced::Place {
                        text,
                        ..Default::default()
                    },
                    None,
                )
            }
        };
        let source = Source {
            place: Rc::new(resolved),
            excerpt,
            address,
        };
        self.known.entry(place).or_insert(Rc::new(source)).clone()
    }

    /// Where `function` was called, given the place that it returns to. They differ after a tail call.
    pub fn call(&mut self, function: &str, returns_to: Rc<Source>) -> Rc<Source> {
        let tail_call = returns_to.address.as_ref().and_then(|address| {
            let (_, calls) = self.objects.get_mut(&address.object)?.as_mut()?;
            Some(Address {
                object: address.object.clone(),
                offset: calls.tail_call(address.offset, function)?,
            })
        });
        tail_call.map_or(returns_to, |address| {
            self.resolve(Place::Code(vec![address]))
        })
    }

    fn line_of(&mut self, address: &Address) -> Option<(String, u32)> {
        // Where the system's libraries have debug information, their lines are still not the user's.
        let name = address.object.path.rsplit('/').next()?;
        if ["libc.", "libstdc++", "libc++", "libgfortran"]
            .iter()
            .any(|library| name.starts_with(library))
        {
            return None;
        }
        let open = || {
            let dwarf = Arc::new(ElfFile::open_recorded(&address.object)?.dwarf());
            Some((
                addr2line::Context::from_arc_dwarf(dwarf.clone()).ok()?,
                Calls::new(dwarf),
            ))
        };
        let (context, _) = self
            .objects
            .entry(address.object.clone())
            .or_insert_with(open)
            .as_ref()?;
        // A return address may already belong to the next line.
        let mut frames = context
            .find_frames(address.offset.checked_sub(1)?)
            .skip_all_loads()
            .ok()?;
        while let Some(frame) = frames.next().ok()? {
            if let Some(addr2line::Location {
                file: Some(file),
                line: Some(line),
                ..
            }) = frame.location
                && !is_library_header(file)
            {
                return Some((file.to_owned(), line));
            }
        }
        None
    }

    fn at_line(&mut self, file: &str, line: u32) -> (rules::traced::Place, Option<Excerpt>) {
        let path: PathBuf = self.base.join(file).components().collect();
        let file = path
            .strip_prefix(&self.base)
            .unwrap_or(&path)
            .to_string_lossy()
            .into_owned();
        let lines = self
            .files
            .entry(path)
            .or_insert_with_key(|path| read_lines(path).unwrap_or_default());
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
