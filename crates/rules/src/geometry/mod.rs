//! Exact geometry on strided byte ranges, at a cost that follows their description.

mod budget;
mod collisions;
mod footprint;
mod lattice;
mod pairs;
mod solve;

pub use budget::{Budget, Exhausted};
pub use collisions::collisions;
pub use footprint::footprint;
pub use lattice::Lattice;
pub use pairs::Collision;
pub use solve::{Range, div_ceil, gcd};
