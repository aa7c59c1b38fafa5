//! Where a program makes a call.

use std::fmt;
use std::path::Path;
use std::rc::Rc;

use mpi_model::function::{Function, Kind, Pattern};

use crate::{Frame, Language, Location};

/// A place in a program's code.
#[derive(Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Place {
    pub location: Option<Location>,
    /// `solver.c:50`, or `solver+0x11f3`.
    pub text: String,
    /// The source of the whole statement, which may span lines. Empty if it cannot be read.
    pub statement: String,
    /// Its function, then those that it is inlined into.
    pub frames: Vec<Frame>,
}

/// Numbers a trace's sites from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteId(pub u32);

/// One MPI function on one line, across all processes.
#[derive(Clone)]
pub struct Site {
    pub id: SiteId,
    pub function: &'static Function,
    pub place: Rc<Place>,
    /// The places that one call of it was reached from, the innermost first. Sites that differ only in this
    /// have the same `id`.
    pub callers: Vec<Rc<Place>>,
}

impl Site {
    /// As far as the program's main function.
    pub(crate) fn stack(&self) -> Vec<Frame> {
        let places = [&self.place].into_iter().chain(&self.callers);
        let mut frames = Vec::from_iter(places.flat_map(|place| place.frames.iter().cloned()));
        let is_main = |frame: &Frame| matches!(frame.function.as_deref(), Some("main" | "MAIN__"));
        frames.truncate(
            frames
                .iter()
                .position(is_main)
                .map_or(usize::MAX, |main| main + 1),
        );
        frames
    }

    pub(crate) fn is_same_stack(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|site| site.callers.iter().map(|place| &place.text));
        self.id == other.id && ours.eq(theirs)
    }

    /// `None` unless it is a collective over all of a communicator.
    pub fn pattern(&self) -> Option<Pattern> {
        match self.function.kind {
            Kind::Collective(pattern) => Some(pattern),
            _ => None,
        }
    }

    /// Whether the call's statement has each word of a variable's name, such as `grid->u`.
    pub(crate) fn mentions(&self, variable: &str) -> bool {
        fn words(text: &str) -> impl Iterator<Item = &str> {
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
            words.filter(|word| !word.is_empty())
        }
        words(variable)
            .all(|part| words(&self.place.statement).any(|word| word.eq_ignore_ascii_case(part)))
    }

    pub(crate) fn is_python(&self) -> bool {
        self.language() == Some(Language::Python)
    }

    pub(crate) fn language(&self) -> Option<Language> {
        self.place.location.as_ref().map(Location::language)
    }

    pub(crate) fn is_cxx(&self) -> bool {
        let extension = self.place.location.as_ref().map(Location::extension);
        matches!(
            extension,
            Some("cpp" | "cc" | "cxx" | "C" | "hpp" | "hh" | "cu")
        )
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.function, self.place.text)
    }
}

impl Location {
    fn extension(&self) -> &str {
        let extension = Path::new(&self.file).extension();
        extension.and_then(|text| text.to_str()).unwrap_or_default()
    }

    /// Going by the file's name. C stands for C++ too.
    pub fn language(&self) -> Language {
        match &*self.extension().to_ascii_lowercase() {
            "py" => Language::Python,
            "f" | "for" | "ftn" | "fpp" | "f77" | "f90" | "f95" | "f03" | "f08" | "f18" => {
                Language::Fortran
            }
            _ => Language::C,
        }
    }
}
