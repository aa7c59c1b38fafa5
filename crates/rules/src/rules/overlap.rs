//! `write-overlap` and `read-overlap`, which are one search.

use mpi_model::Collective;

use super::positions::Positions;
use mpi_model::Rank;

use super::{Example, Judgement, Rule, RuleDoc};
use crate::geometry::{Budget, Collision, Exhausted, collisions};
use crate::model::{Blocks, Model, Names, Side};
use crate::traced::{Aspect, CallBuffer, Found, MatchedCollective, Participant};
use crate::words::capital;
use crate::{Check, Finding};

pub(super) const WRITE_DOC: RuleDoc = RuleDoc {
    title: "A byte written twice",
    what: "Two ranks' blocks share a byte of a receive buffer, or a receive type covers a byte twice. Blocks that interleave without sharing a byte are legal.",
    why: "Which value stays depends on the order of arrival, so the result can change from run to run with no error.",
    example: Example::Layout(
        r#"{"collective": "gatherv", "datatype": "MPI_INT",
 "counts": [4, 2, 3], "displs": [0, 3, 6], "buffer_len": 9}"#,
    ),
    remedy: "Make each displacement the sum of the counts before it. If ranks hold a halo, send only the part that each one owns.",
    standard: "MPI 4.1, §6.5 Gather: no location on the root may be written more than once. §5.1.11 Use of General Datatypes in Communication: a receive type may not have overlapping entries.",
};

pub(super) const READ_DOC: RuleDoc = RuleDoc {
    title: "A byte scattered twice",
    what: "A scatter reads a location of the root's buffer more than once, usually to give neighbouring ranks a shared edge.",
    why: "It delivers the right values in today's libraries, but the standard rules it out, so none has to keep doing so.",
    example: Example::Layout(
        r#"{"collective": "scatterv", "datatype": "MPI_DOUBLE",
 "counts": [5, 6, 5], "displs": [0, 3, 7], "buffer_len": 12}"#,
    ),
    remedy: HALO,
    standard: "MPI 4.1, §6.6 Scatter: no location on the root should be read more than once.",
};

const HALO: &str = "For a portable halo, scatter only the part that each rank owns and exchange the edges with \
    MPI_Sendrecv or MPI_Neighbor_alltoallv; or copy each rank's part, with its edges, into a staging buffer and scatter that.";

const REPACK: &str = "Start each block where the one before it ends.";

/// Separate stretches of bytes searched in a buffer with a datatype for each peer.
const MAX_PIECES: usize = 1 << 18;

pub(super) fn check(model: &Model, out: &mut Judgement) {
    let collective = model.layout.collective;
    let budget = &mut Budget::for_blocks(model.ranks * model.roots);
    let mut record = |rule, outcome| {
        let Ok(found) = outcome else {
            let reason =
                "The blocks interleave too irregularly to compare within the limit on work.";
            return out.close(Check::unchecked(rule, reason));
        };
        out.add_any(found);
        out.close(Check::passed(rule));
    };
    if collective.root_sends() {
        let plain = model.shapes.iter().all(|shape| shape.is_plain());
        let receivers = model.rank_sides().take(if plain { 0 } else { model.ranks });
        record(Rule::WriteOverlap, find(receivers, model, budget));
    } else {
        record(Rule::WriteOverlap, find(model.root_sides(), model, budget));
    }
    if matches!(collective, Collective::Scatter | Collective::Scatterv) {
        record(Rule::ReadOverlap, find(model.root_sides(), model, budget));
    }
}

/// `sides` are all written, or all read. An overlap found before the budget ends is still given.
pub(super) fn find<'a>(
    sides: impl Iterator<Item = Side<'a>>,
    names: &dyn Names,
    budget: &mut Budget,
) -> Result<Option<Finding>, Exhausted> {
    let (mut ranks, mut first) = (Vec::new(), None);
    for side in sides {
        let found = match collisions(&side, budget) {
            Err(_) if first.is_some() => break,
            found => found?,
        };
        let blocks = found.iter().flat_map(|collision| collision.blocks);
        ranks.extend(blocks.map(|block| side.rank_of(block)));
        first = first.or(found.first().map(|&collision| (side, collision)));
    }
    let Some((side, Collision { blocks, bytes })) = first else {
        return Ok(None);
    };
    let pair = blocks.map(|block| side.rank_of(block));
    let is_one_rank = pair[0] == pair[1];
    let place = format!("{} of {}", side.place(bytes), names.buffer(side.buffer));
    let message = sentence(&names.ranks(&pair), is_one_rank, side.written, &place);
    let finding = match side.blocks {
        _ if !side.written => Rule::ReadOverlap.finding(
            message,
            format!("This works today, but the MPI standard rules it out. {HALO}"),
        ),
        Blocks::Listed { .. } if !is_one_rank => Rule::WriteOverlap.finding(message, REPACK),
        _ => Rule::WriteOverlap.finding(
            message,
            "Change the datatype's offsets or extent, so that no two entries share a byte.",
        ),
    };
    Ok(Some(side.mark(
        finding.blaming(ranks, if is_one_rank { 1 } else { 2 }),
        bytes,
    )))
}

fn sentence(ranks: &str, is_one_rank: bool, written: bool, place: &str) -> String {
    let (ranks, verb) = (capital(ranks), if written { "write" } else { "read" });
    match is_one_rank {
        true => format!("{ranks} {verb}s {place} more than once."),
        false => format!("{ranks} both {verb} {place}."),
    }
}

pub(super) const TOO_INTRICATE: &str =
    "The datatypes of {} are too intricate to search for overlaps.";

/// Searches piece by piece a receive buffer that no layout describes: an MPI_Alltoallw's, whose blocks differ in
/// datatype, or a neighbourhood collective's.
pub(super) fn find_per_peer(
    matched: &MatchedCollective,
    Participant { index, call }: Participant,
    buffer: &CallBuffer,
) -> Result<Option<Found>, Exhausted> {
    let (mut pieces, mut is_whole) = (Vec::new(), true);
    for block in buffer.filled() {
        let own = buffer.block(block).pieces();
        is_whole &= own.is_some();
        let own = own.into_iter().flatten().take(MAX_PIECES - pieces.len());
        pieces.extend(own.map(|piece| (piece.start, piece.end, call.peer_of(buffer, block))));
    }
    pieces.sort_unstable();
    let Some(&[(_, end, first), (start, other_end, second)]) =
        pieces.array_windows().find(|[a, b]| b.0 < a.1)
    else {
        return (is_whole && pieces.len() < MAX_PIECES)
            .then_some(None)
            .ok_or(Exhausted);
    };
    let place = format!(
        "bytes {start} to {} of {}, on {}",
        end.min(other_end) - 1,
        buffer.description,
        crate::words::process(call.process)
    );
    let ranks = matched.comm.peers_of(index).name(&[first, second]);
    let message = sentence(&ranks, first == second, true, &place);
    let unit = if buffer.has_datatype_per_peer() {
        " This call's displacements are in bytes."
    } else {
        ""
    };
    let fix = format!("{REPACK}{unit}");
    let found = Found::new(
        &call.site,
        [call.process],
        Rule::WriteOverlap.finding(message, fix),
    );
    Ok(Some(found.about(Aspect::side(call, buffer))))
}

impl Positions {
    /// The finding, if these were written by both `ranks`, which may be the same.
    pub fn written_twice(&self, ranks: [Rank; 2]) -> Option<Finding> {
        match ranks {
            [a, b] if a == b => self.finding(Rule::WriteOverlap, vec![a], |list| {
                format!(
                    "Rank {a} writes {list} more than once. Give each row a position of its own."
                )
            }),
            [a, b] => self.finding(Rule::WriteOverlap, vec![a, b], |list| {
                format!("Ranks {a} and {b} both write {list}. Give each position one writer.")
            }),
        }
    }
}
