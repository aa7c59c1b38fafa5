//! What a process records when a gather is to be captured.
//!
//! Each process notes the checksum of what it sends in every gather, since the ranks of one gather may call it from
//! different lines. The process that collects at the chosen site notes each block's checksum once the call has
//! completed, and appends the blocks to `NAME.gathered`: in rank order, and packed as MPI sends them.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use mpi_model::function::{Function, Kind, Pattern};
use mpi_model::{Comm, Elements};
use serde::{Deserialize, Serialize};

use crate::{DatatypeId, SiteId, StackId};

pub const DATA_EXTENSION: &str = "gathered";
/// Each block becomes one of a job's contributions, of which it may have this many.
pub const MAX_BLOCKS: u64 = 100_000;
const MAX_SITE_BYTES: usize = 4096;

/// A gather or an allgather, with or without `v`, blocking or not.
pub fn can_capture(function: &Function) -> bool {
    matches!(
        function.kind,
        Kind::Collective(Pattern::Gather | Pattern::Allgather)
    ) && !function.is_persistent()
}

/// The sites that a user named: by function, by place, or as `FUNCTION at PLACE`.
#[derive(Clone, Debug)]
pub struct Selector {
    text: String,
    function: Option<String>,
    place: Option<WantedPlace>,
}

#[derive(Clone, Debug)]
enum WantedPlace {
    /// The end of a file's path.
    Line(PathBuf, u32),
    /// As a report names a place that has no line.
    Address(String),
}

impl WantedPlace {
    fn parse(text: &str) -> Option<Self> {
        let line =
            (text.rsplit_once(':')).and_then(|(file, line)| Some((file, line.parse().ok()?)));
        match line {
            Some((file, line @ 1..)) if Path::new(file).file_name().is_some() => {
                let parts = Path::new(file).components();
                let end = parts
                    .skip_while(|part| matches!(part, Component::CurDir | Component::ParentDir));
                Some(Self::Line(end.collect(), line))
            }
            _ => text.contains("+0x").then(|| Self::Address(text.into())),
        }
    }
}

impl FromStr for Selector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str =
            "Give a file and a line, such as solver.c:88, or a function, such as MPI_Gatherv.";
        let text = text.trim();
        let is_function = |word: &str| {
            let mut bytes = word.bytes();
            (word.get(..4)).is_some_and(|start| start.eq_ignore_ascii_case("MPI_"))
                && bytes.all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let (function, place) = match text.split_once(" at ") {
            _ if text.len() > MAX_SITE_BYTES || text.contains(char::is_control) => {
                return Err(FORMS);
            }
            _ if is_function(text) => (Some(text), None),
            Some((function, place)) if is_function(function) => (Some(function), Some(place)),
            _ => (None, Some(text)),
        };
        Ok(Self {
            text: text.into(),
            function: function.map(String::from),
            place: (place.map(|place| WantedPlace::parse(place).ok_or(FORMS))).transpose()?,
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Selector {
    pub fn allows_function(&self, function: &Function) -> bool {
        (self.function.as_ref()).is_none_or(|name| name.eq_ignore_ascii_case(function.name))
    }

    pub fn names_a_place(&self) -> bool {
        self.place.is_some()
    }

    pub fn allows_line(&self, file: &Path, line: u32) -> bool {
        (self.place.as_ref()).is_none_or(|place| {
            matches!(place, WantedPlace::Line(end, wanted) if *wanted == line && file.ends_with(end))
        })
    }

    /// `text` is from [`address_text`](crate::symbols::address_text).
    pub fn allows_address(&self, text: &str) -> bool {
        (self.place.as_ref())
            .is_none_or(|place| matches!(place, WantedPlace::Address(wanted) if wanted == text))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CaptureRecord {
    /// The first: the text of the [`Selector`].
    Asked(String),
    /// The process begins a gather. `sent` is `None` if it sends nothing, or its buffer cannot be read.
    Begun {
        gather: Gather,
        sent: Option<Digest>,
        /// A `Collected` follows if the call succeeds.
        collects: bool,
    },
    Collected(Collected),
}

/// One collective call, as all members of its communicator can name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gather {
    pub comm: Comm,
    /// Among the communicator's collectives, from 0.
    pub index: u64,
}

/// A block's length, and its CRC-32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub bytes: u64,
    pub checksum: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collected {
    pub gather: Gather,
    pub site: SiteId,
    pub stack: StackId,
    pub datatype: DatatypeId,
    /// By the sender's rank in the communicator. Empty if the buffer could not be read.
    pub blocks: Vec<Block>,
    /// Where the first block starts in the data file.
    pub offset: Result<u64, NotKept>,
    /// Milliseconds since MPI_Init returned.
    pub began_ms: u64,
    pub ended_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub count: Elements,
    pub displacement: Elements,
    pub checksum: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NotKept {
    /// The process had been given this limit.
    TooManyBytes(u64),
    TooManyBlocks,
    WriteFailed,
    Unreadable,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_named_by_whole_parts_of_the_end_of_its_path() {
        let allows = |site: &str| {
            let selector: Selector = site.parse().unwrap();
            selector.allows_line("/home/a b/src/solver.c".as_ref(), 88)
        };
        for site in [
            "solver.c:88",
            "./solver.c:88",
            "../src/solver.c:88",
            "/home/a b/src/solver.c:88",
            "MPI_Gather at solver.c:88",
            "mpi_gatherv",
        ] {
            assert!(allows(site), "{site}");
        }
        for site in ["solver.c:8", "olver.c:88", "lib/solver.c:88", "a+0x58"] {
            assert!(!allows(site), "{site}");
        }
        for site in ["", "solver.c", "solver.c:0", ":88", "..:88", "a\n.c:1"] {
            assert!(site.parse::<Selector>().is_err(), "{site}");
        }
    }
}
