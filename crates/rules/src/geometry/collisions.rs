//! Finds the bytes of a buffer that its blocks cover more than once.

use super::Collision;
use super::pairs::{Found, Item, search};
use super::{Budget, Exhausted, Range};
use crate::model::{Block, Shape, Side};

/// Lattices that one search may hold in memory.
const MAX_ITEMS: usize = 4_000_000;

/// A collision for each block that is in one, lowest address first. If the budget ends after
/// some are found, those are returned.
pub fn collisions(side: &Side, budget: &mut Budget) -> Result<Vec<Collision>, Exhausted> {
    let shape = side.shape;
    if side.len() == 1 && shape.is_plain() {
        return Ok(Vec::new());
    }
    let blocks = side.sorted_blocks();
    let mut found = Found::new(side.len());
    shared_items(shape, &blocks, &mut found);
    let outcome = if shape.interleaves() {
        interleaved(shape, &blocks, &mut found, budget)
    } else {
        within_items(shape, &blocks, &mut found, budget)
    };
    if found.collisions.is_empty() {
        outcome?;
    }
    found.collisions.sort_by_key(|collision| collision.bytes.0);
    Ok(found.collisions)
}

/// All blocks have one type, so two that cover the same displacement collide, whatever the type.
fn shared_items(shape: &Shape, sorted: &[Block], found: &mut Found) {
    let Some(mut furthest) = sorted.first() else {
        return;
    };
    for block in &sorted[1..] {
        let shared = block.end().min(furthest.end()) - block.displ;
        if let Some(bytes) = shape.measure.reach(block.displ, shared) {
            found.add([furthest.index, block.index], bytes);
        }
        if block.end() > furthest.end() {
            furthest = block;
        }
    }
}

/// Items that keep within their extent can otherwise collide only inside themselves.
fn within_items(
    shape: &Shape,
    blocks: &[Block],
    found: &mut Found,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    if let Some((start, end)) = inside_one_item(shape, budget)? {
        for block in blocks {
            let at = block.displ * shape.extent();
            found.add([block.index; 2], (start + at, end + at));
        }
    }
    Ok(())
}

fn inside_one_item(shape: &Shape, budget: &mut Budget) -> Result<Option<Range>, Exhausted> {
    if shape.is_plain() {
        return Ok(None);
    }
    if let Some(known) = shape.inner_collision.get() {
        return Ok(*known);
    }
    let bytes = any_collision(
        shape,
        &[Block {
            index: 0,
            displ: 0,
            count: 1,
        }],
        budget,
    )?;
    Ok(*shape.inner_collision.get_or_init(|| bytes))
}

fn interleaved(
    shape: &Shape,
    sorted: &[Block],
    found: &mut Found,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    if found.collisions.is_empty() {
        // Adjacent blocks act as one, so a packed layout is cleared in one step however many ranks it has.
        let joined: Vec<Block> = sorted
            .chunk_by(|before, after| before.end() == after.displ)
            .map(|run| Block {
                index: 0,
                displ: run[0].displ,
                count: run[run.len() - 1].end() - run[0].displ,
            })
            .collect();
        let Some(bytes) = any_collision(shape, &joined, budget)? else {
            return Ok(());
        };
        name_blocks(shape, sorted, bytes, found, budget)?;
    }
    if sorted.iter().all(|block| found.knows([block.index; 2])) {
        return Ok(());
    }
    search(&items(shape, sorted, budget)?, found, budget)
}

/// Records two blocks that cover the first of `bytes`, which are known to be covered twice.
fn name_blocks(
    shape: &Shape,
    blocks: &[Block],
    bytes: Range,
    found: &mut Found,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    let mut covering = Vec::new();
    for block in blocks {
        for lattice in shape.lattices(*block) {
            let Some(start) = lattice.run_at(bytes.0, budget)? else {
                continue;
            };
            covering.push((block.index, start, start + lattice.len));
        }
        if let [a, b, ..] = covering[..] {
            found.add([a.0, b.0], (a.1.max(b.1), a.2.min(b.2)));
            return Ok(());
        }
    }
    if let [(block, _, end)] = covering[..] {
        found.add([block; 2], (bytes.0, bytes.1.min(end)));
    }
    Ok(())
}

fn any_collision(
    shape: &Shape,
    blocks: &[Block],
    budget: &mut Budget,
) -> Result<Option<Range>, Exhausted> {
    let mut found = Found::new(1);
    let outcome = search(&items(shape, blocks, budget)?, &mut found, budget);
    match found.collisions.first() {
        Some(collision) => Ok(Some(collision.bytes)),
        None => outcome.map(|()| None),
    }
}

fn items(shape: &Shape, blocks: &[Block], budget: &mut Budget) -> Result<Vec<Item>, Exhausted> {
    let total = blocks.len() * shape.footprint.len();
    if total > MAX_ITEMS {
        return Err(Exhausted);
    }
    budget.spend(total)?;
    let mut items = Vec::with_capacity(total);
    for &block in blocks {
        items.extend(shape.lattices(block).map(|lattice| (lattice, block.index)));
    }
    Ok(items)
}
