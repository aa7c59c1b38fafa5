//! MPI as data: units, datatypes and operations.

#![forbid(unsafe_code)]

#[macro_use]
mod named;

mod collective;
mod datatype;
mod error;
pub mod limits;
mod op;
mod units;

pub use collective::Collective;
pub use datatype::{
    Agreement, Comparison, Datatype, Element, Field, Kind, Measure, Node, Order, Pair, Primitive,
    Run, Runs, Typemap,
};
pub use error::{LayoutError, quoted};
pub use op::{Fit, ReduceOp};
pub use units::{Bytes, Elements, ProcessId, Rank, WorldId};
