//! Calls as the analysis sees them, with every number in the records resolved.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use mpi_model::function::{Function, Kind, Pattern};
use mpi_model::memory::{ArrayOrder, DeclaredType, Storage, Variable};
use mpi_model::{Call, Comm, CommOrigin, DecodedType, Displs};

use super::source::Spot;

/// A process, as its user knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Who {
    pub world: u32,
    pub rank: u32,
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name_all([*self]))
    }
}

/// Such as `ranks 0 to 3 and 7, and spawned rank 1`.
pub fn name_all(all: impl IntoIterator<Item = Who>) -> String {
    const MAX_RUNS: usize = 8;
    let mut all: Vec<Who> = all.into_iter().collect();
    all.sort_unstable();
    all.dedup();
    let worlds = all.chunk_by(|a, b| a.world == b.world).map(|world| {
        let (mut runs, mut left) = (Vec::new(), world.len());
        for run in world.chunk_by(|a, b| a.rank + 1 == b.rank).take(MAX_RUNS) {
            match run {
                [first, _, .., last] => runs.push(format!("{} to {}", first.rank, last.rank)),
                _ => runs.extend(run.iter().map(|who| who.rank.to_string())),
            }
            left -= run.len();
        }
        runs.extend((left > 0).then(|| format!("{left} more")));
        let ranks = format!(
            "rank{} {}",
            if world.len() > 1 { "s" } else { "" },
            listed(&runs)
        );
        match world[0].world {
            0 => ranks,
            1 => format!("spawned {ranks}"),
            spawn => format!("{ranks} of spawn {spawn}"),
        }
    });
    worlds.collect::<Vec<_>>().join(", and ")
}

/// `a, b and c`.
pub fn listed(items: &[String]) -> String {
    match items {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// For the start of a sentence.
pub fn capital(text: impl fmt::Display) -> String {
    let mut text = text.to_string();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// One MPI function on one line, across all processes.
pub struct Site {
    pub id: u32,

    pub function: &'static Function,

    pub spot: Rc<Spot>,
}

impl Site {
    /// `None` unless its buffers are checked.
    pub fn pattern(&self) -> Option<Pattern> {
        match self.function.kind {
            Kind::Collective(pattern) if !self.function.is_persistent() => Some(pattern),
            _ => None,
        }
    }

    /// Whether the call's statement has each word of the variable's name, such as `grid->u`.
    pub fn names(&self, variable: &Variable) -> bool {
        fn words(text: &str) -> impl Iterator<Item = &str> {
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
            words.filter(|word| !word.is_empty())
        }
        words(&variable.name)
            .all(|part| words(&self.spot.statement).any(|word| word.eq_ignore_ascii_case(part)))
    }

    pub fn is_python(&self) -> bool {
        let location = self.spot.location.as_ref();
        location.is_some_and(|location| location.file.ends_with(".py"))
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.function, self.spot.text)
    }
}

pub fn comm_name(comm: &Comm) -> String {
    match comm.origin {
        CommOrigin::World => "MPI_COMM_WORLD".into(),
        CommOrigin::Own => "MPI_COMM_SELF".into(),
        CommOrigin::Parent => "the intercommunicator from MPI_Comm_spawn".into(),
        CommOrigin::Made(by) if comm.is_inter() => format!("the intercommunicator from {by}"),
        CommOrigin::Made(by) => format!("the communicator from {by}"),
        CommOrigin::Unknown => "a communicator of unknown origin".into(),
    }
}

pub fn type_name<'a>(element: &'a DeclaredType, of: &Buffer) -> &'a str {
    let unnamed = if of.array_order().is_some() {
        "the record"
    } else {
        "struct"
    };
    element.name.as_deref().unwrap_or(unnamed)
}

/// One side of one rank's call.
pub struct Buffer {
    pub side: mpi_model::Buffer,
    pub writes: bool,

    /// Such as ``the stack variable `sums` ``.
    pub description: String,
    pub element: Option<DeclaredType>,
    /// The variable's name, if the buffer is a pointer variable itself and not what that points to.
    pub pointer: Option<String>,
    /// The bytes of a heap block that its variable holds: for a `std::vector`, its size. For a view, its end.
    pub used: Option<i64>,
}

impl Buffer {
    pub fn datatype(&self, block: usize) -> &Arc<DecodedType> {
        self.side.datatype(block)
    }

    pub fn per_peer(&self) -> bool {
        self.side.has_datatype_per_peer()
    }

    pub fn counts(&self) -> Vec<i64> {
        self.side.counts.iter().map(|count| count.0).collect()
    }

    pub fn displs(&self) -> Vec<i64> {
        match &self.side.displs {
            Displs::Consecutive => Vec::new(),
            Displs::InExtents(displs) => displs.iter().map(|displ| displ.0).collect(),
            Displs::InBytes(displs) => displs.iter().map(|displ| displ.0).collect(),
        }
    }

    pub fn filled(&self) -> impl Iterator<Item = usize> {
        self.side.filled()
    }

    /// From a block's first byte to just after its last, counted from the pointer.
    pub fn reach(&self, block: usize) -> (i128, i128) {
        let span = self.side.block(block).span();
        (span.start, span.end)
    }

    /// Such as `3 × MPI_INT`.
    pub fn amount(&self, block: usize) -> String {
        format!("{} × {}", self.side.count(block), self.datatype(block))
    }

    /// `None` unless it is a Python array.
    pub fn array_order(&self) -> Option<ArrayOrder> {
        match &self.side.region()?.storage {
            Storage::Python(array) => Some(array.order),
            _ => None,
        }
    }

    /// A datatype with gaps may step outside a view, or across its rows, on purpose.
    pub fn is_solid(&self) -> bool {
        self.side.has_contiguous_datatypes()
    }

    pub fn overruns(&self) -> bool {
        self.side.overruns()
    }
}

/// One distinct collective call by one process. Its repeats share this.
pub struct Made {
    /// Unique within the analysis.
    pub serial: u64,
    pub who: Who,
    pub site: Rc<Site>,
    /// Its sides have been moved into the buffers.
    pub call: Call,
    pub send: Option<Buffer>,
    pub receive: Option<Buffer>,
}

impl Made {
    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.send.iter().chain(&self.receive)
    }

    /// How well it stands for its site: an overrun before a call that moves data, and that before an empty one.
    pub fn interest(&self) -> u8 {
        let rate = |buffer: &Buffer| {
            u8::from(buffer.overruns()) + u8::from(buffer.filled().next().is_some())
        };
        self.buffers().map(rate).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_named_in_runs_and_by_world() {
        let all = [
            (0, 7),
            (0, 1),
            (0, 0),
            (0, 2),
            (0, 2),
            (1, 4),
            (2, 0),
            (2, 1),
        ]
        .map(|(world, rank)| Who { world, rank });
        assert_eq!(
            name_all(all),
            "ranks 0 to 2 and 7, and spawned rank 4, and ranks 0 and 1 of spawn 2"
        );
        let odd = (0..100).map(|half| Who {
            world: 0,
            rank: 2 * half + 1,
        });
        assert_eq!(name_all(odd), "ranks 1, 3, 5, 7, 9, 11, 13, 15 and 92 more");
    }
}
