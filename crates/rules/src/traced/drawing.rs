//! Describes a matched collective as a layout, for the buffer map and for Check.

use std::borrow::Cow;

use mpi_model::function::Pattern;
use mpi_model::{Bytes, Collective, Datatype, Displs, Primitive, Rank};

use super::call::numbers;
use super::{CallBuffer, End, MatchedCollective, Participant, TracedCall};
use crate::model::packed;
use crate::{Layout, words};

/// Beyond this many ranks, an alltoallv is drawn as one rank receives it.
const MAX_MATRIX_RANKS: usize = 64;

/// The layout that stands for a call site.
#[derive(Clone)]
pub struct Drawing {
    pub layout: Layout,
    /// How the layout differs from the call, for a person.
    pub note: Option<String>,
    /// The layout as it is once the call's findings are mended.
    pub fixed: Option<Layout>,
}

/// Gives the datatype to draw a buffer with, if that is not the one that the call passed.
pub(crate) type Retype<'a> = &'a dyn Fn(&TracedCall, &CallBuffer) -> Option<Primitive>;

fn described<'a>(end: End<'a>, retype: Retype) -> Option<Cow<'a, Datatype>> {
    match retype(end.participant.call, end.buffer) {
        Some(primitive) => Some(Cow::Owned(primitive.into())),
        None => end
            .buffer
            .datatype(end.block)
            .description
            .as_ref()
            .map(Cow::Borrowed),
    }
}

/// The bytes from a buffer's pointer to the end of its allocation.
fn room(buffer: &CallBuffer) -> Option<u64> {
    let (start, end) = buffer.allocation()?;
    u64::try_from(end).ok().filter(|_| start <= 0)
}

fn displs(buffer: &CallBuffer) -> Option<Vec<i64>> {
    match &buffer.displs {
        Displs::InExtents(displs) => Some(numbers(displs)),
        _ => None,
    }
}

impl<'a> MatchedCollective<'a> {
    /// The whole call where a layout can hold it, or else the call as `holder` sees it.
    pub(crate) fn layout(&self, holder: Participant<'a>, retype: Retype) -> Option<Layout> {
        self.alltoallv(retype)
            .or_else(|| self.layout_at(holder, retype))
    }

    /// Whether a layout is of a different operation than the call, which uses the buffer alike.
    pub(crate) fn is_stand_in(&self, holder: Participant, layout: &Layout) -> bool {
        match holder.call.site.pattern() {
            Some(Pattern::Scan | Pattern::Exscan | Pattern::ReduceScatter) => true,
            pattern => pattern == Some(Pattern::Alltoall) && !layout.collective.is_alltoall(),
        }
    }

    pub(crate) fn layout_note(&self, holder: Participant, layout: &Layout) -> Option<String> {
        let stand_in = self.is_stand_in(holder, layout).then(|| {
            format!(
                "Check cannot describe this {}, so one buffer of {} is drawn as an {} would use it.",
                holder.call.site.function,
                words::process(holder.call.process),
                layout.collective.mpi_name()
            )
        });
        let numbering = (!self.comm.has_world_numbering()).then(|| {
            let peers = self.comm.peers_of(holder.index);
            let first = peers.process(Rank(0)).map(words::process);
            format!(
                "The map and Check number ranks within {}{}. Findings number them within MPI_COMM_WORLD.",
                self.comm,
                first.map_or(String::new(), |first| format!(", which starts with {first}"))
            )
        });
        [stand_in, numbering]
            .into_iter()
            .flatten()
            .reduce(|a, b| format!("{a} {b}"))
    }

    /// The call around one participant's root side, with the other ranks' sides if all are known.
    pub(crate) fn layout_at(&self, holder: Participant<'a>, retype: Retype) -> Option<Layout> {
        use Collective::*;
        let (buffer, pattern) = (self.root_buffer(holder)?, holder.call.site.pattern()?);
        let (arguments, listed) = (&holder.call.arguments, buffer.displs != Displs::Consecutive);
        let collective = match (pattern, listed) {
            (Pattern::Gather, false) => Gather,
            (Pattern::Gather, true) => Gatherv,
            (Pattern::Scatter, false) => Scatter,
            (Pattern::Scatter, true) | (Pattern::ReduceScatter, _) => Scatterv,
            (Pattern::Allgather, false) => Allgather,
            (Pattern::Alltoall, false) => Alltoall,
            (Pattern::Allgather | Pattern::Alltoall, true) => Allgatherv,
            (Pattern::Bcast, _) => Bcast,
            (Pattern::Reduce, _) => Reduce,
            _ => Allreduce,
        };
        let own = End {
            participant: holder,
            buffer,
            block: 0,
        };
        let mut layout = Layout::new(collective, Datatype::byte());
        if !buffer.has_datatype_per_peer() {
            layout.datatype = described(own, retype)?.into_owned();
        }
        let arrays = match pattern {
            _ if buffer.has_datatype_per_peer() => Some(blocks_in_bytes(buffer)?),
            Pattern::ReduceScatter => {
                let ranks = self.comm.group_of(holder.index).len();
                let counts = arguments.shares.iter().cycle().take(ranks);
                let counts: Vec<i64> = counts.map(|count| count.0).collect();
                Some((counts.clone(), packed(&counts)))
            }
            _ => displs(buffer).map(|displs| (numbers(&buffer.counts), displs)),
        };
        let is_wide = |number: &i64| i32::try_from(*number).is_err();
        if let Some((counts, displs)) = arrays {
            layout.large_count = counts.iter().chain(&displs).any(is_wide);
            (layout.counts, layout.displs) = (Some(counts.into()), Some(displs.into()));
        } else {
            layout.large_count = is_wide(&buffer.count(0).0);
            layout.count = Some(buffer.count(0).0);
            layout.ranks = Some(self.comm.peers_of(holder.index).indices.len() as u32);
        }
        if let Some(region) = buffer.region().filter(|region| region.offset >= Bytes(0)) {
            let (bytes, element) = (region.bytes.0 as u64, layout.datatype.as_primitive());
            let unit = element.map(|element| element.size() as u64);
            match unit.filter(|&unit| bytes.is_multiple_of(unit)) {
                Some(unit) => layout.buffer_len = Some(bytes / unit),
                None => layout.buffer_bytes = Some(bytes),
            }
            layout.buffer_offset_bytes = region.offset.0 as u64;
        }
        if collective.has_root() {
            layout.root = self.rank(holder).0;
        }
        layout.inter = self.comm.is_inter();
        layout.in_place = arguments.in_place
            && pattern != Pattern::ReduceScatter
            && !(pattern == Pattern::Alltoall && listed);
        layout.reduce_op = arguments.op.filter(|_| collective.is_reduction());
        if !buffer.has_datatype_per_peer() && pattern != Pattern::ReduceScatter {
            self.add_rank_sides(&mut layout, own, retype);
        }
        Some(layout)
    }

    /// Adds nothing unless every peer has made the call, with the same root.
    fn add_rank_sides(&self, layout: &mut Layout, own: End<'a>, retype: Retype) -> Option<()> {
        let holder = own.participant;
        let root = holder
            .call
            .arguments
            .root
            .map(|_| mpi_model::Root::Rank(self.rank(holder)));
        let ends = self.peers(holder).map(|peer| {
            let end = match layout.collective.root_sends() {
                true => self.expected(holder, peer),
                false => self.sent(peer, holder),
            };
            let in_place = End {
                block: self.rank(holder).index(),
                ..own
            };
            let end = end.or((peer.index == holder.index).then_some(in_place));
            end.filter(|_| peer.call.arguments.root == root)
        });
        let ends: Vec<End> = ends.collect::<Option<_>>()?;
        (ends.len() == self.comm.peers_of(holder.index).indices.len()).then_some(())?;
        let datatypes = ends.iter().map(|&end| described(end, retype));
        let mut datatypes: Vec<_> = datatypes.collect::<Option<_>>()?;
        if datatypes.iter().any(|datatype| *datatype != datatypes[0]) {
            layout.rank_datatypes = Some(datatypes.into_iter().map(Cow::into_owned).collect());
        } else {
            let shared = datatypes.pop().filter(|shared| **shared != layout.datatype);
            layout.rank_datatype = shared.map(Cow::into_owned);
        }
        layout.rank_counts = Some(
            ends.iter()
                .map(|end| end.buffer.count(end.block).0)
                .collect(),
        );
        if !self.is_stand_in(holder, layout) || layout.count.is_some() {
            let room = |end: &End| match end.buffer.filled().next() {
                Some(_) => room(end.buffer),
                None => Some(0),
            };
            layout.rank_buffer_bytes = ends.iter().map(room).collect();
        }
        Some(())
    }

    /// A whole alltoallv, where its ranks share their datatypes.
    fn alltoallv(&self, retype: Retype) -> Option<Layout> {
        let fits =
            self.is_full() && !self.comm.is_inter() && self.participants.len() <= MAX_MATRIX_RANKS;
        (fits && self.participants[0].call.site.pattern() == Some(Pattern::Alltoall))
            .then_some(())?;
        let ends = |buffer: fn(&TracedCall) -> Option<&CallBuffer>| {
            let end = |&participant: &Participant<'a>| {
                Some(End {
                    participant,
                    buffer: buffer(participant.call)?,
                    block: 0,
                })
            };
            self.participants
                .iter()
                .map(end)
                .collect::<Option<Vec<End>>>()
        };
        let sent = ends(|call| call.send.as_ref().or(call.receive.as_ref()))?;
        let received = ends(|call| call.receive.as_ref())?;
        let side = |ends: &[End]| {
            let datatype = described(ends[0], retype)?;
            let alike = |&end: &End| described(end, retype).as_ref() == Some(&datatype);
            let counts: Vec<_> = ends.iter().map(|end| numbers(&end.buffer.counts)).collect();
            let displs: Vec<_> = ends
                .iter()
                .map(|end| displs(end.buffer))
                .collect::<Option<_>>()?;
            ends.iter()
                .all(alike)
                .then(|| (datatype.into_owned(), counts, displs))
        };
        let ((datatype, counts, displs), (own_type, own_counts, own_displs)) =
            (side(&received)?, side(&sent)?);
        let mut layout = Layout::new(Collective::Alltoallv, datatype);
        // A layout has no pointer offset for each rank, and without one a negative displacement would look wrong.
        if displs
            .iter()
            .chain(&own_displs)
            .flatten()
            .all(|&displ| displ >= 0)
        {
            let unit = layout
                .datatype
                .as_primitive()
                .map(|element| element.size() as u64);
            layout.buffer_lens = received
                .iter()
                .map(|end| Some(room(end.buffer)? / unit?))
                .collect();
            layout.rank_buffer_bytes = sent.iter().map(|end| room(end.buffer)).collect();
        }
        layout.rank_datatype = Some(own_type).filter(|own| *own != layout.datatype);
        (layout.counts, layout.displs) = (Some(counts.into()), Some(displs.into()));
        (layout.rank_counts, layout.rank_displs) =
            (Some(own_counts.into()), Some(own_displs.into()));
        Some(layout)
    }
}

/// Counts and displacements in bytes, if no block has holes.
fn blocks_in_bytes(buffer: &CallBuffer) -> Option<(Vec<i64>, Vec<i64>)> {
    let solid = |block| {
        let (bytes, (start, end)) = (buffer.block(block).bytes().0, buffer.reach(block));
        (end - start == bytes.into()).then_some((bytes, if bytes == 0 { 0 } else { start as i64 }))
    };
    (0..buffer.blocks as usize).map(solid).collect()
}
