//! The live heap blocks, by address.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::stack::Callers;
use crate::lock;

pub struct Block {
    pub bytes: usize,
    pub caller: usize,
    /// For C++, whose allocations are made deep inside its library.
    pub callers: Option<Box<Callers>>,
    /// It has been passed to MPI.
    pub watched: bool,
}

/// A block of up to this size takes a [`Small`] entry, in the list of the page where it starts.
const PAGE: usize = 4096;
/// Blocks smaller than this are filed by address, so that threads seldom share a lock; the rest in one shard.
const STRIPE: usize = 1 << 20;
const STRIPES: usize = 61;

/// Ten bytes, because a program may have millions of small blocks.
#[derive(Clone, Copy)]
struct Small {
    /// In its page.
    offset: u16,
    /// With [`Self::WATCHED`].
    bytes: u16,
    caller: [u8; 6],
}

impl Small {
    const WATCHED: u16 = 1 << 15;

    fn new(address: usize, block: &Block) -> Option<Self> {
        (block.bytes <= PAGE && block.callers.is_none() && block.caller >> 48 == 0).then_some(())?;
        Some(Self {
            offset: (address % PAGE) as u16,
            bytes: block.bytes as u16,
            caller: *block.caller.to_le_bytes().first_chunk()?,
        })
    }

    fn block(self) -> Block {
        let [a, b, c, d, e, f] = self.caller;
        Block {
            bytes: (self.bytes & !Self::WATCHED).into(),
            caller: usize::from_le_bytes([a, b, c, d, e, f, 0, 0]),
            callers: None,
            watched: self.bytes & Self::WATCHED != 0,
        }
    }
}

struct Shard {
    /// By the page's number. Each list is in order of offset.
    pages: FxHashMap<usize, Vec<Small>>,
    others: BTreeMap<usize, Block>,
}

#[repr(align(64))]
struct Aligned(Mutex<Shard>);

static SHARDS: [Aligned; STRIPES + 1] = [const {
    Aligned(Mutex::new(Shard {
        pages: FxHashMap::with_hasher(FxBuildHasher),
        others: BTreeMap::new(),
    }))
}; _];

fn shard(index: usize) -> MutexGuard<'static, Shard> {
    lock(&SHARDS[index].0)
}

fn stripe(address: usize) -> usize {
    address / STRIPE % STRIPES
}

pub fn insert(address: usize, block: Block) {
    let Some(small) = Small::new(address, &block) else {
        let index = if block.bytes < STRIPE {
            stripe(address)
        } else {
            STRIPES
        };
        shard(index).others.insert(address, block);
        return;
    };
    let mut shard = shard(stripe(address));
    let page = shard.pages.entry(address / PAGE).or_default();
    match page.binary_search_by_key(&small.offset, |other| other.offset) {
        Ok(index) => page[index] = small,
        Err(index) => {
            // A vector's doubling would waste as much again.
            if page.len() == page.capacity() {
                page.reserve_exact(4 + page.len() / 4);
            }
            page.insert(index, small);
        }
    }
}

pub fn remove(address: usize) -> Option<Block> {
    let mut own = shard(stripe(address));
    if let Some(page) = own.pages.get_mut(&(address / PAGE))
        && let Ok(index) =
            page.binary_search_by_key(&((address % PAGE) as u16), |small| small.offset)
    {
        let small = page.remove(index);
        if page.is_empty() {
            page.shrink_to(4);
        }
        return Some(small.block());
    }
    let found = own.others.remove(&address);
    drop(own);
    found.or_else(|| shard(STRIPES).others.remove(&address))
}

/// The start, size and callers of the block that holds `address`, or that ends less than `slack` bytes before it.
/// With `watch`, it is marked as passed to MPI.
pub fn find(address: usize, slack: usize, watch: bool) -> Option<(usize, usize, Callers)> {
    let describe = |start: usize, block: &Block| {
        let only_caller = || std::array::from_fn(|index| if index == 0 { block.caller } else { 0 });
        let callers = block
            .callers
            .as_deref()
            .copied()
            .unwrap_or_else(only_caller);
        (address - start < block.bytes + slack).then_some((start, block.bytes, callers))
    };
    let in_page = |number: usize| {
        let mut shard = shard(stripe(number * PAGE));
        let page = shard.pages.get_mut(&number)?;
        let start = |small: &Small| number * PAGE + usize::from(small.offset);
        let before = page.partition_point(|small| start(small) <= address);
        let small = page[..before].last_mut()?;
        let found = describe(start(small), &small.block())?;
        small.bytes |= if watch { Small::WATCHED } else { 0 };
        Some(found)
    };
    let in_others = |index: usize| {
        let mut shard = shard(index);
        let (&start, block) = shard.others.range_mut(..=address).next_back()?;
        let found = describe(start, block)?;
        block.watched |= watch;
        Some(found)
    };
    let shards = [
        stripe(address),
        STRIPES,
        stripe(address.saturating_sub(STRIPE)),
    ];
    let pages = [address / PAGE, (address / PAGE).saturating_sub(1)];
    (shards.into_iter().find_map(in_others)).or_else(|| pages.into_iter().find_map(in_page))
}
