//! Finds which of many lattices meet, without trying every pair.
//!
//! Columns and tiles have crossing hulls, but lie apart once addresses are taken modulo the row
//! length. So the lattices are cut into groups wherever a gap shows, by address or by remainder,
//! and pairs are tried only within what cannot be cut.

use super::{Budget, Exhausted, Lattice, Range};

/// Strides to take remainders by: enough for an array of five dimensions.
const MODULI: usize = 4;

/// A lattice, and the number of the block that it belongs to.
pub(super) type Item = (Lattice, u32);

/// Collisions so far. Each one involves a block that no earlier one did.
pub(super) struct Found {
    pub collisions: Vec<Collision>,
    involved: Vec<bool>,
}

impl Found {
    pub fn new(blocks: usize) -> Self {
        Self {
            collisions: Vec::new(),
            involved: vec![false; blocks],
        }
    }

    pub fn knows(&self, blocks: [u32; 2]) -> bool {
        blocks.iter().all(|&block| self.involved[block as usize])
    }

    pub fn add(&mut self, [a, b]: [u32; 2], bytes: Range) {
        if !self.knows([a, b]) {
            (self.involved[a as usize], self.involved[b as usize]) = (true, true);
            self.collisions.push(Collision {
                blocks: [a.min(b), a.max(b)],
                bytes,
            });
        }
    }
}

/// A way to see a lattice as one range: by address, or by remainder.
type View = Option<i128>;

fn seen(item: &Item, view: View) -> Range {
    view.map_or_else(|| item.0.hull(), |modulus| item.0.residues(modulus))
}

pub(super) fn search(
    items: &[Item],
    found: &mut Found,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    let mut views: Vec<View> = vec![None];
    for (lattice, block) in items {
        if !found.knows([*block; 2])
            && let Some(bytes) = lattice.meets_itself(budget)?
        {
            found.add([*block; 2], bytes);
        }
        for axis in lattice.axes.iter().rev() {
            if views.len() <= MODULI && !views.contains(&Some(axis.stride)) {
                views.push(Some(axis.stride));
            }
        }
    }
    let mut groups: Vec<Vec<&Item>> = vec![items.iter().collect()];
    'groups: while let Some(group) = groups.pop() {
        let mut sparsest: Option<(f64, Vec<(Range, &Item)>)> = None;
        for &view in &views {
            budget.spend(group.len())?;
            let mut sorted: Vec<_> = group.iter().map(|&item| (seen(item, view), item)).collect();
            sorted.sort_unstable_by_key(|entry| entry.0);
            let mut end = i128::MIN;
            let pieces: Vec<_> = sorted
                .chunk_by(|before, after| {
                    end = end.max(before.0.1);
                    after.0.0 < end
                })
                .collect();
            if pieces.len() != 1 {
                let crowded = pieces.iter().rev().filter(|piece| piece.len() > 1);
                groups.extend(crowded.map(|piece| piece.iter().map(|entry| entry.1).collect()));
                continue 'groups;
            }
            let covered: f64 = sorted
                .iter()
                .map(|((low, high), _)| (high - low) as f64)
                .sum();
            let depth = covered / (end.max(sorted[sorted.len() - 1].0.1) - sorted[0].0.0) as f64;
            if sparsest.as_ref().is_none_or(|(least, _)| depth < *least) {
                sparsest = Some((depth, sorted));
            }
        }
        sweep(&sparsest.unwrap_or_default().1, found, budget)?;
    }
    Ok(())
}

fn sweep(
    sorted: &[(Range, &Item)],
    found: &mut Found,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    for (index, &((_, end), (lattice, block))) in sorted.iter().enumerate() {
        for (_, (other, other_block)) in sorted[index + 1..]
            .iter()
            .take_while(|entry| entry.0.0 < end)
        {
            budget.spend(1)?;
            let blocks = [*block, *other_block];
            if !found.knows(blocks)
                && let Some(bytes) = lattice.meets(other, budget)?
            {
                found.add(blocks, bytes);
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Debug)]
pub struct Collision {
    /// The same number twice if a block runs into itself.
    pub blocks: [u32; 2],
    /// Begins and ends with a shared byte.
    pub bytes: Range,
}
