//! The bytes that one item of a datatype covers, as a list of lattices.

use super::{Budget, Exhausted, Lattice};
use mpi_model::{Node, Typemap};

/// Spends one step of `budget` for each lattice made. Only irregular types inside one another multiply.
pub fn footprint(typemap: &Typemap, budget: &mut Budget) -> Result<Vec<Lattice>, Exhausted> {
    let parts = match &typemap.node {
        Node::Run(primitive, n) => return Ok(vec![Lattice::run(0, n * primitive.size() as i128)]),
        Node::Parts(parts) => parts,
    };
    let mut all: Vec<Lattice> = Vec::new();
    for part in parts {
        let inner = footprint(&part.of, budget)?;
        let (blocks, repeats, stride) = match even_spacing(&part.blocks) {
            Some(stride) => (&part.blocks[..1], part.blocks.len() as i128, stride),
            None => (&part.blocks[..], 1, 0),
        };
        budget.spend(blocks.len() * inner.len())?;
        for &(offset, count) in blocks {
            for lattice in &inner {
                let next = lattice
                    .repeated(offset, count, part.step)
                    .repeated(0, repeats, stride);
                match all.last_mut() {
                    Some(last)
                        if last.is_run() && next.is_run() && last.hull().1 == next.offset =>
                    {
                        last.len += next.len
                    }
                    _ => all.push(next),
                }
            }
        }
    }
    Ok(all)
}

/// The stride of an indexed type that is really a vector.
fn even_spacing(blocks: &[(i128, i128)]) -> Option<i128> {
    let stride = blocks.get(1)?.0 - blocks[0].0;
    blocks
        .windows(2)
        .all(|pair| pair[1] == (pair[0].0 + stride, pair[0].1))
        .then_some(stride)
}
