//! MPI as data: units, datatypes, operations, functions, and a call with its buffers.

#![forbid(unsafe_code)]

#[macro_use]
mod named;

pub mod abi;
mod buffer;
mod call;
mod collective;
mod comm;
mod datatype;
mod epochs;
mod error;
pub mod function;
pub mod limits;
pub mod memory;
mod op;
mod plural;
mod units;
mod violation;

pub use buffer::{Buffer, ByteRange, Displs, Items, intersect};
pub use call::{Call, Neighbor};
pub use collective::Collective;
pub use comm::{Comm, CommId, CommOrigin, Root};
pub use datatype::{
    Agreement, Combiner, Comparison, Contents, Datatype, DecodedType, Element, Field, Kind,
    Measure, Node, Order, Pair, Primitive, Run, Runs, Typemap,
};
pub use epochs::{EpochCall, EpochMisuse, Epochs, Opener};
pub use error::{LayoutError, quoted};
pub use op::{Fit, ReduceOp};
pub use plural::{counted, plural};
pub use units::{Bytes, Elements, ProcessId, Rank, WorldId};
pub use violation::{Consequence, InPlaceMisuse, ViewMisuse, Violation};
