//! Calls as the analysis sees them, with every number in the records resolved.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use mpi_model::{Field, Order, Typemap};
use record::functions::{Function, Kind, Pattern, form};
use record::{Call, Element, Shape, Side, Storage, Variable};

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
    pub name: String,
    pub function: &'static Function,
    pub form: usize,
    pub spot: Rc<Spot>,
}

impl Site {
    /// `None` unless its buffers are checked.
    pub fn pattern(&self) -> Option<Pattern> {
        match self.function.kind {
            Kind::Collective(pattern) if self.form & form::PERSISTENT == 0 => Some(pattern),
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

    /// MPI_Alltoallw: a datatype for each peer, and displacements in bytes.
    pub fn is_per_peer(&self) -> bool {
        self.function.arguments.contains('T')
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.name, self.spot.text)
    }
}

/// A datatype, shared by all the processes that made it alike.
pub struct Type {
    pub decoded: Arc<record::Datatype>,
    /// `None` if the `layout` crate has no way to describe it.
    pub described: Option<mpi_model::Datatype>,
    pub typemap: Option<Typemap>,
}

impl Type {
    pub fn new(decoded: Arc<record::Datatype>) -> Self {
        let described = describe(&decoded);
        let typemap = described
            .as_ref()
            .and_then(|described| Typemap::new(described).ok());
        Self {
            decoded,
            described,
            typemap,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.decoded.name(), &self.described) {
            (Some(name), _) => f.write_str(name),
            (None, Some(described)) => described.fmt(f),
            (None, None) => write!(f, "a datatype of {} bytes", self.decoded.size),
        }
    }
}

fn describe(decoded: &record::Datatype) -> Option<mpi_model::Datatype> {
    use mpi_model::Datatype as Described;
    let inner = |of: &record::Datatype| describe(of).map(Box::new);
    let described = match &decoded.shape {
        Shape::Named { name } => Described::named(name).ok()?,
        &Shape::Vector {
            count: 1,
            blocklength,
            ref of,
            ..
        } => Described::Contiguous {
            count: blocklength,
            of: inner(of)?,
        },
        &Shape::Vector {
            count,
            blocklength,
            stride,
            ref of,
        } => match stride.checked_rem(of.extent) {
            Some(0) => Described::Vector {
                count,
                blocklength,
                stride: stride / of.extent,
                of: inner(of)?,
            },
            _ => Described::Hvector {
                count,
                blocklength,
                stride_bytes: stride,
                of: inner(of)?,
            },
        },
        Shape::Blocks { blocks, of, .. } if of.len() == 1 => {
            let (blocklengths, offsets) = blocks
                .iter()
                .map(|block| (block.count, block.offset))
                .unzip();
            Described::Hindexed {
                blocklengths,
                offsets,
                of: inner(&of[0])?,
            }
        }
        Shape::Blocks { blocks, of, .. } => {
            let fields = blocks.iter().zip(of).map(|(block, of)| {
                Some(Field {
                    name: String::new(),
                    offset: block.offset,
                    count: block.count,
                    of: describe(of)?,
                })
            });
            Described::Struct {
                fields: fields.collect::<Option<_>>()?,
            }
        }
        Shape::Subarray {
            sizes,
            subsizes,
            starts,
            fortran,
            of,
        } => Described::Subarray {
            sizes: sizes.clone(),
            subsizes: subsizes.clone(),
            starts: starts.clone(),
            order: if *fortran { Order::Fortran } else { Order::C },
            of: inner(of)?,
        },
        Shape::Resized { of } => Described::Resized {
            lb: decoded.lb,
            extent: decoded.extent,
            of: inner(of)?,
        },
        Shape::Opaque => return None,
    };
    // MPIs differ in how they pad, and the program's own has the last word.
    let measure = described
        .measure()
        .ok()
        .filter(|measure| measure.size == decoded.size)?;
    Some(
        match (measure.lb, measure.extent) == (decoded.lb, decoded.extent) {
            true => described,
            false => Described::Resized {
                lb: decoded.lb,
                extent: decoded.extent,
                of: Box::new(described),
            },
        },
    )
}

/// The description of a buffer that is one.
pub const NUMPY_ARRAY: &str = "a NumPy array";

/// One side of one rank's call.
pub struct Buffer {
    pub side: Side,
    pub types: Vec<Rc<Type>>,
    pub writes: bool,
    /// Displacements are in bytes.
    pub per_peer: bool,
    /// Such as ``the stack variable `sums` ``.
    pub description: String,
    pub element: Option<Element>,
    /// The variable's name, if the buffer is a pointer variable itself and not what that points to.
    pub pointer: Option<String>,
    /// The bytes of a heap block that its variable holds: for a `std::vector`, its size. For a view, its end.
    pub used: Option<i64>,
}

impl Buffer {
    pub fn datatype(&self, block: usize) -> &Rc<Type> {
        &self.types[block.min(self.types.len() - 1)]
    }

    /// Where a block starts, in bytes from the pointer.
    pub fn offset(&self, block: usize) -> i128 {
        let extent = i128::from(self.datatype(block).decoded.extent);
        match self.side.displs.get(block) {
            Some(&displ) => i128::from(displ) * if self.per_peer { 1 } else { extent },
            None => block as i128 * i128::from(self.side.count(block)) * extent,
        }
    }

    /// The blocks that hold data.
    pub fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.side.blocks as usize)
            .filter(|&block| self.side.count(block) > 0 && self.datatype(block).decoded.size > 0)
    }

    /// From a block's first byte to just after its last, counted from the pointer.
    pub fn reach(&self, block: usize) -> (i128, i128) {
        let datatype = &self.datatype(block).decoded;
        let first = self.offset(block) + i128::from(datatype.true_lb);
        let last = i128::from(self.side.count(block) - 1) * i128::from(datatype.extent);
        (
            first + last.min(0),
            first + last.max(0) + i128::from(datatype.true_extent),
        )
    }

    /// Such as `3 × MPI_INT`.
    pub fn amount(&self, block: usize) -> String {
        format!("{} × {}", self.side.count(block), self.datatype(block))
    }

    /// `None` unless it is a Python array.
    pub fn array_order(&self) -> Option<record::Order> {
        match self.side.region()?.storage {
            Storage::Array { order } => Some(order),
            _ => None,
        }
    }

    /// A datatype with gaps may step outside a view, or across its rows, on purpose.
    pub fn is_solid(&self) -> bool {
        self.types
            .iter()
            .all(|datatype| datatype.decoded.is_solid())
    }

    pub fn overruns(&self) -> bool {
        self.side.region().is_some_and(|region| region.overrun)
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
