//! Bounds the work of a search.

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
