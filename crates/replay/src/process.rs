//! One process's buffers: seeded before the calls, and compared value by value after them.

use super::arena::{allocation, outside};
use super::route::{CHUNK, End, Route, Stretch, bytes_of};
use super::values::{Source, is_padding, show};
use super::{Arena, Delivery, GuardHit, Observation, Plan, Refusal};
use mpi_model::Rank;
use rules::geometry::Range;
use rules::model::{Side, span};

/// What a receive arena holds wherever nothing should arrive.
const UNWRITTEN: u8 = 0xa5;
/// What a send arena holds wherever there is no data, so that a stray read shows at the receiver.
const UNSENT: u8 = 0xdb;
const SAMPLES: usize = 6;

pub struct Process<'p> {
    plan: &'p Plan<'p>,
    index: usize,
    /// The root's side, if this process holds one.
    pub root: Option<Arena>,
    /// Its own side, if it has one.
    pub own: Option<Arena>,
}

/// Guard bytes seen so far, before a buffer and after it.
#[derive(Default)]
pub(super) struct Touched([Option<(Range, u64)>; 2]);

impl Touched {
    pub fn add(&mut self, edge: usize, bytes: Range) {
        let (hull, count) = self.0[edge].get_or_insert((bytes, 0));
        *hull = (hull.0.min(bytes.0), hull.1.max(bytes.1));
        *count += (bytes.1 - bytes.0) as u64;
    }

    pub fn hits(
        self,
        side: &Side,
        rank: Option<Rank>,
        written: bool,
    ) -> impl Iterator<Item = GuardHit> {
        self.0
            .into_iter()
            .flatten()
            .map(move |(bytes, touched)| GuardHit {
                buffer: side.buffer,
                rank,
                written,
                bytes: span(bytes),
                elements: side.elements(bytes),
                // A type that overlaps itself touches some bytes twice.
                touched: touched.min((bytes.1 - bytes.0) as u64),
            })
    }
}

/// Each byte of `bytes` that lies outside a buffer: which edge, its place, and its index in `bytes`.
fn strays(bytes: Range, buffer: Range) -> impl Iterator<Item = (usize, i128, usize)> {
    let parts = outside(bytes, buffer).into_iter().enumerate();
    parts.flat_map(move |(edge, (start, end))| {
        (start..end).map(move |at| (edge, at, (at - bytes.0) as usize))
    })
}

/// What byte `index` of a stretch really is at the sender, whose data ends with its buffer.
fn sent(route: &Route, source: Range, stretch: &Stretch, index: usize) -> u8 {
    let present = matches!(route.source, Source::Reduced)
        || (source.0..source.1).contains(&(stretch.from.0 + index as i128));
    if present {
        stretch.expected[index]
    } else {
        UNSENT
    }
}

impl<'p> Process<'p> {
    /// Allocates the arenas and seeds them.
    pub fn new(plan: &'p Plan<'p>, index: usize) -> Result<Self, Refusal> {
        let arena = |side: Side| Arena::new(&side, if side.written { UNWRITTEN } else { UNSENT });
        let [root, own] = plan.sides(index).map(|side| side.map(arena).transpose());
        let mut process = Self {
            plan,
            index,
            root: root?,
            own: own?,
        };
        plan.incoming(index)
            .iter()
            .filter(|route| !route.stays)
            .for_each(|route| process.prime_guard(route));
        plan.outgoing(index)
            .iter()
            .for_each(|route| process.seed(route));
        Ok(process)
    }

    fn arena(&self, end: &End) -> &Arena {
        if end.side.is_root() {
            &self.root
        } else {
            &self.own
        }
        .as_ref()
        .expect("a process has the sides of its routes")
    }

    fn arena_mut(&mut self, end: &End) -> &mut Arena {
        if end.side.is_root() {
            &mut self.root
        } else {
            &mut self.own
        }
        .as_mut()
        .expect("a process has the sides of its routes")
    }

    fn seed(&mut self, route: &Route) {
        let (values, buffer) = (self.plan.values, allocation(&route.from.side));
        let arena = self.arena_mut(&route.from);
        for run in route.from.chunks() {
            values.write(
                route.source,
                run.offset,
                run.primitive,
                arena.get_mut(bytes_of(run)),
            );
            outside(bytes_of(run), buffer)
                .into_iter()
                .filter(|part| part.0 < part.1)
                .for_each(|part| arena.get_mut(part).fill(UNSENT));
        }
    }

    /// Sets each guard byte that a block will reach to the complement of what will arrive, so
    /// that no hit is missed because the data happens to equal the guard's pattern.
    fn prime_guard(&mut self, route: &Route) {
        let (values, source, buffer) = (
            self.plan.values,
            allocation(&route.from.side),
            allocation(&route.to.side),
        );
        if strays(route.to.reach(), buffer).next().is_none() {
            return;
        }
        let arena = self.arena_mut(&route.to);
        route.follow(&values, |stretch| {
            for (_, at, index) in strays(stretch.to, buffer) {
                arena.get_mut((at, at + 1))[0] = !sent(route, source, &stretch, index);
            }
        });
    }

    /// The bytes of one of the plan's result slices, which must be this process's.
    pub fn result(&self, slice: usize) -> impl Iterator<Item = &[u8]> {
        self.plan
            .result_ends(slice)
            .into_iter()
            .flat_map(move |end| {
                end.chunks()
                    .map(move |run| self.arena(&end).get(bytes_of(run)))
            })
    }

    /// Compares every value received, and looks for changes everywhere else. It wipes the buffer to do so.
    pub fn observe(mut self) -> Observation {
        let mut seen = Observation::default();
        let routes = self.plan.incoming(self.index);
        routes
            .iter()
            .for_each(|route| self.compare(route, &mut seen));
        let Some(target) = routes
            .first()
            .map(|route| route.to)
            .filter(|end| end.side.written)
        else {
            return seen;
        };
        let arena = self.arena_mut(&target);
        let unwritten = [UNWRITTEN; CHUNK as usize];
        for bytes in routes
            .iter()
            .flat_map(|route| route.to.chunks())
            .map(bytes_of)
        {
            arena
                .get_mut(bytes)
                .copy_from_slice(&unwritten[..(bytes.1 - bytes.0) as usize]);
        }
        let (buffer, whole, mut unexplained) =
            (allocation(&target.side), arena.whole(), Touched::default());
        let changed = arena
            .get(whole)
            .chunks(unwritten.len())
            .enumerate()
            .filter(|(_, chunk)| **chunk != unwritten[..chunk.len()]);
        for (number, chunk) in changed {
            for (index, _) in chunk
                .iter()
                .enumerate()
                .filter(|(_, byte)| **byte != UNWRITTEN)
            {
                let at = whole.0 + number as i128 * CHUNK + index as i128;
                match strays((at, at + 1), buffer).next() {
                    Some((edge, ..)) => unexplained.add(edge, (at, at + 1)),
                    None => seen.stray_bytes += 1,
                }
            }
        }
        seen.hits.extend(unexplained.hits(&target.side, None, true));
        seen
    }

    fn compare(&self, route: &Route, seen: &mut Observation) {
        let (source, buffer, arena) = (
            allocation(&route.from.side),
            allocation(&route.to.side),
            self.arena(&route.to),
        );
        let reduced = matches!(route.source, Source::Reduced);
        let (mut read, mut written) = (Touched::default(), Touched::default());
        let (mut wrong, mut first_wrong, mut last_wrong, mut values) = (0, None, None, 0);
        route.follow(&self.plan.values, |stretch| {
            let (found, run) = (arena.get(stretch.to), stretch.run);
            let size = run.primitive.size() as i128;
            values = stretch.values_before + (stretch.to.1 - run.offset) / size;
            if found != stretch.expected {
                for (index, _) in found
                    .iter()
                    .zip(stretch.expected)
                    .enumerate()
                    .filter(|(_, (found, expected))| found != expected)
                {
                    let within = stretch.to.0 + index as i128 - run.offset;
                    let value = Some(stretch.values_before + within / size);
                    if value != last_wrong && !is_padding(run.primitive, within) {
                        (wrong, first_wrong, last_wrong) =
                            (wrong + 1, first_wrong.or(value), value);
                    }
                }
            }
            if route.stays {
                return;
            }
            for (edge, at, index) in strays(stretch.to, buffer) {
                // A reduction has one writer, whatever it makes of its inputs.
                let arrived = sent(route, source, &stretch, index);
                if found[index] == arrived || reduced && found[index] != !arrived {
                    written.add(edge, (at, at + 1));
                }
            }
            for (edge, at, _) in
                strays(stretch.from, source).filter(|stray| !reduced && found[stray.2] == UNSENT)
            {
                read.add(edge, (at, at + 1));
            }
        });
        seen.hits
            .extend(read.hits(&route.from.side, Some(route.rank), false));
        seen.hits
            .extend(written.hits(&route.to.side, Some(route.rank), true));
        let start = first_wrong.unwrap_or(0);
        let expected = |at, primitive: mpi_model::Primitive| {
            let mut bytes = vec![0; primitive.size()];
            self.plan
                .values
                .write(route.source, at, primitive, &mut bytes);
            show(primitive, &bytes)
        };
        let observed = |at, primitive: mpi_model::Primitive| {
            show(primitive, arena.get((at, at + primitive.size() as i128)))
        };
        seen.deliveries.push(Delivery {
            rank: route.rank,
            values: values as u64,
            wrong,
            types_differ: route.types_differ(),
            predicted_intact: true,
            sample_start: start as u64,
            expected: samples(&route.from, start, expected),
            observed: samples(&route.to, start, observed),
        });
    }
}

/// A few of an end's values, from the one with index `skip`.
fn samples(
    end: &End,
    mut skip: i128,
    show: impl Fn(i128, mpi_model::Primitive) -> String,
) -> Vec<String> {
    let values = end.runs().flat_map(|run| {
        let first = skip.min(run.values);
        skip -= first;
        (first..run.values).map(move |index| {
            (
                run.offset + index * run.primitive.size() as i128,
                run.primitive,
            )
        })
    });
    values
        .take(SAMPLES)
        .map(|(at, primitive)| show(at, primitive))
        .collect()
}
