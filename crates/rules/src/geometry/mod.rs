//! Exact geometry on strided byte ranges, at a cost that follows their description.

mod collisions;
mod footprint;
mod lattice;
mod pairs;
mod solve;

pub use collisions::{Collision, collisions};
pub use footprint::footprint;
pub use lattice::Lattice;
pub use solve::gcd;

/// The first byte of a range, and the one after its last.
pub type Range = (i128, i128);

/// Steps left for a search. Whether strided ranges meet is subset-sum at worst, so a search may
/// give up; the check is then reported as not made.
pub struct Budget(usize);

pub struct Exhausted;

impl Budget {
    pub fn new(steps: usize) -> Self {
        Self(steps)
    }

    /// Enough for a constant amount of work on each of `blocks` blocks, and a hard case besides.
    pub fn for_blocks(blocks: usize) -> Self {
        Self(8_000_000 + 64 * blocks)
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        self.0 = self.0.checked_sub(steps).ok_or(Exhausted)?;
        Ok(())
    }
}

pub fn div_ceil(value: i128, divisor: i128) -> i128 {
    -(-value).div_euclid(divisor)
}
