//! Describes a meeting to the `layout` crate, which finds overlaps, names causes and works out fixes.

use std::collections::HashSet;

use mpi_model::function::Pattern;
use mpi_model::{Collective, CommOrigin, Datatype};
use rules::{Finding, Layout, Outcome, Rule, Severity};

use super::findings::{Aspect, Findings};
use super::meeting::{Attendee, End, Meeting};
use super::model::{Buffer, Who, comm_name};

/// Beyond this many ranks, an alltoallv is drawn as one rank receives it.
const MAX_MATRIX_RANKS: usize = 64;

/// What the layouts have already reported, so that it is not said twice.
#[derive(Default)]
pub struct Said {
    /// Attendees, by index, and whether it was the buffer that they write.
    pub overruns: HashSet<(usize, bool)>,
    pub signatures: bool,
}

/// The buffer that a layout's `counts` and `displs` would describe, if this rank has one.
fn hub<'a>(meeting: &Meeting<'a>, pattern: Pattern, attendee: Attendee<'a>) -> Option<&'a Buffer> {
    let (send, receive) = (attendee.made.send.as_ref(), attendee.made.receive.as_ref());
    match pattern {
        Pattern::Barrier => None,
        Pattern::Scatter | Pattern::Bcast => send.filter(|_| meeting.is_root(attendee)),
        Pattern::ReduceScatter => send.or(receive),
        _ => receive,
    }
}

fn room(buffer: &Buffer) -> Option<u64> {
    let region = buffer.side.region().filter(|region| region.offset.0 >= 0)?;
    (region.bytes.0 - region.offset.0).try_into().ok()
}

/// The call as one rank sees it. With `paired`, the other ranks' sides are included if all are known.
fn view<'a>(
    meeting: &Meeting<'a>,
    pattern: Pattern,
    holder: Attendee<'a>,
    paired: bool,
) -> Option<Layout> {
    use Collective::*;
    let (buffer, call) = (hub(meeting, pattern, holder)?, &holder.made.call);
    let (side, listed) = (&buffer.side, !buffer.displs().is_empty());
    // The receiving side of an alltoallv is that of an allgatherv, and a reduce-scatter's operand is scattered.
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
    let mut layout = Layout::new(
        collective,
        if buffer.per_peer() {
            Datatype::byte()
        } else {
            buffer.datatype(0).description.clone()?
        },
    );
    if buffer.per_peer() {
        let solid = |block: usize| {
            let bytes = side
                .count(block)
                .0
                .checked_mul(buffer.datatype(block).measure.size)?;
            let (start, end) = if bytes == 0 {
                (0, 0)
            } else {
                buffer.reach(block)
            };
            (end - start == bytes.into()).then_some((bytes, start as i64))
        };
        let (counts, displs): (Vec<_>, Vec<_>) = (0..side.blocks as usize)
            .map(solid)
            .collect::<Option<_>>()?;
        (layout.counts, layout.displs) = (Some(counts.into()), Some(displs.into()));
    } else if pattern == Pattern::ReduceScatter {
        let own_group = meeting.sizes[usize::from(holder.index >= meeting.sizes[0])];
        let counts: Vec<i64> = call
            .shares
            .iter()
            .map(|share| share.0)
            .cycle()
            .take(own_group)
            .collect();
        layout.displs = Some(
            counts
                .iter()
                .scan(0i64, |end, &count| {
                    Some(std::mem::replace(end, end.saturating_add(count)))
                })
                .collect(),
        );
        layout.counts = Some(counts.into());
    } else if listed {
        (layout.counts, layout.displs) =
            (Some(buffer.counts().into()), Some(buffer.displs().into()));
    } else {
        (layout.count, layout.ranks) = (
            Some(side.count(0).0),
            Some(meeting.peer_count(holder) as u32),
        );
    }
    if let Some(region) = side.region().filter(|region| region.offset.0 >= 0) {
        // Messages count in elements where they can.
        let unit = buffer
            .datatype(0)
            .name
            .as_ref()
            .and(layout.datatype.as_primitive())
            .map(|element| element.size() as i64);
        match unit.filter(|unit| region.bytes.0 % unit == 0) {
            Some(unit) => layout.buffer_len = Some((region.bytes.0 / unit) as u64),
            None => layout.buffer_bytes = Some(region.bytes.0 as u64),
        }
        layout.buffer_offset_bytes = region.offset.0 as u64;
    }
    let numbers = [&layout.counts, &layout.displs]
        .into_iter()
        .flatten()
        .flat_map(|array| array.rows().concat());
    layout.large_count = numbers
        .chain(layout.count)
        .any(|number| i32::try_from(number).is_err());
    layout.root = if collective.has_root() {
        meeting.rank(holder) as u32
    } else {
        0
    };
    layout.inter = meeting.is_inter();
    layout.in_place = call.in_place
        && pattern != Pattern::ReduceScatter
        && !(pattern == Pattern::Alltoall && listed);
    layout.reduce_op = call
        .op
        .filter(|&op| op != mpi_model::ReduceOp::User && collective.is_reduction());
    if paired && !buffer.per_peer() && pattern != Pattern::ReduceScatter {
        add_peers(&mut layout, meeting, pattern, holder, buffer);
    }
    Some(layout)
}

fn add_peers<'a>(
    layout: &mut Layout,
    meeting: &Meeting<'a>,
    pattern: Pattern,
    holder: Attendee<'a>,
    own: &'a Buffer,
) -> Option<()> {
    let ends = meeting.peers(holder).map(|peer| {
        let end = if layout.collective.root_sends() {
            meeting.expected(pattern, holder, peer)
        } else {
            meeting.sent(pattern, peer, holder)
        };
        end.or((peer.index == holder.index).then(|| (own, meeting.rank(holder))))
    });
    let ends: Vec<End> = ends
        .collect::<Option<_>>()
        .filter(|ends: &Vec<End>| ends.len() == meeting.peer_count(holder))?;
    let datatypes: Vec<&Datatype> = ends
        .iter()
        .map(|(buffer, block)| buffer.datatype(*block).description.as_ref())
        .collect::<Option<_>>()?;
    if datatypes.iter().any(|&datatype| datatype != datatypes[0]) {
        layout.rank_datatypes = Some(datatypes.into_iter().cloned().collect());
    } else if *datatypes[0] != layout.datatype {
        layout.rank_datatype = Some(datatypes[0].clone());
    }
    layout.rank_counts = Some(
        ends.iter()
            .map(|(buffer, block)| buffer.side.count(*block).0)
            .collect(),
    );
    if pattern != Pattern::Alltoall || layout.count.is_some() {
        let room = |(buffer, _): &End| {
            if buffer.filled().next().is_some() {
                room(buffer)
            } else {
                Some(0)
            }
        };
        layout.rank_buffer_bytes = ends.iter().map(room).collect();
    }
    Some(())
}

/// Asks the `layout` crate about each distinct buffer that a call divides among ranks.
pub fn judge(meeting: &Meeting, pattern: Pattern, paired: bool, findings: &mut Findings) -> Said {
    let mut said = Said::default();
    let mut asked = HashSet::new();
    for holder in meeting.sound() {
        let Some(buffer) = hub(meeting, pattern, holder) else {
            continue;
        };
        let (site, side) = (&holder.made.site, &buffer.side);
        let types: Vec<_> = side.datatypes.iter().map(std::sync::Arc::as_ptr).collect();
        // The ranks of an allgather mostly pass the same arguments.
        if !asked.insert((&side.counts, &side.displs, types)) || buffer.filled().next().is_none() {
            continue;
        }
        if buffer.per_peer() {
            super::buffers::judge_per_peer_overlap(holder.made, buffer, findings);
            continue;
        }
        let report =
            view(meeting, pattern, holder, paired).and_then(|layout| rules::check(&layout).ok());
        let overlap_checked = report.as_ref().is_some_and(|report| {
            !report.checks.iter().any(|check| {
                check.rule == Rule::WriteOverlap && check.outcome == Outcome::Unchecked
            })
        });
        if !overlap_checked {
            findings.skip(&[Rule::WriteOverlap], site, super::buffers::TOO_INTRICATE);
        }
        let Some(report) = report else { continue };
        let (rooted, before) = (meeting.is_root(holder), findings.errors_seen);
        for mut finding in report.findings {
            let in_hub = matches!(finding.buffer, Some(rules::Buffer::Root(_)));
            let mut aspect = Aspect::Call;
            match finding.rule {
                // The probe has the last word on whether it overruns.
                Rule::BufferOverrun
                    if in_hub
                        && buffer.overruns()
                        && buffer.side.blocks > 1
                        && buffer.pointer.is_none() =>
                {
                    said.overruns.insert((holder.index, buffer.writes));
                    finding.message += &format!(
                        " That buffer is {}, on {}.",
                        buffer.description, holder.made.who
                    );
                    aspect = if buffer.writes {
                        Aspect::Receive
                    } else {
                        Aspect::Send
                    };
                }
                Rule::CountMismatch | Rule::TypeMismatch if rooted || finding.cause.is_some() => {
                    said.signatures = true
                }
                Rule::WriteOverlap if !rooted => {
                    finding.message += &format!(" That buffer is on {}.", holder.made.who)
                }
                Rule::WriteOverlap | Rule::ReadOverlap | Rule::LargeMessage => {}
                // A pointer that was shifted out of its array has no gap before the first block.
                Rule::Gap
                    if buffer
                        .side
                        .region()
                        .is_some_and(|region| region.offset.0 < 0) =>
                {
                    continue;
                }
                // An alltoall's blocks are uneven by design.
                Rule::Gap | Rule::Imbalance if pattern != Pattern::Alltoall => {}
                _ => continue,
            }
            let who = renumber(meeting, holder, &mut finding);
            findings.add(site, aspect, who, finding);
        }
        if findings.errors_seen > before && findings.fixed.is_none() {
            findings.fixed = report.fixed;
        }
    }
    said
}

/// A layout numbers ranks within its communicator; the report's `ranks` are those of MPI_COMM_WORLD.
fn renumber<'a>(meeting: &Meeting<'a>, holder: Attendee<'a>, finding: &mut Finding) -> Vec<Who> {
    let peers = meeting.peers(holder).filter(|&peer| {
        finding
            .ranks
            .binary_search(&(meeting.rank(peer) as u32))
            .is_ok()
    });
    let mut who: Vec<Who> = peers.map(|peer| peer.made.who).collect();
    let is_world = meeting.comm.origin == CommOrigin::World && holder.made.who.world == 0;
    if is_world {
        // Those that had yet to arrive are known by number all the same.
        who = finding
            .ranks
            .iter()
            .map(|&rank| Who { world: 0, rank })
            .collect();
    } else if finding.severity != Severity::Note {
        let comm = if meeting.comm.origin == CommOrigin::World {
            "the spawned program".into()
        } else {
            comm_name(meeting.comm)
        };
        finding.message += &format!(" Blocks are numbered by rank in {comm}.");
    }
    if who.is_empty() {
        who.push(holder.made.who);
    }
    who
}

/// A whole alltoallv, where its ranks share their datatypes.
fn matrix(meeting: &Meeting) -> Option<Layout> {
    (meeting.is_full() && !meeting.is_inter() && meeting.attendees.len() <= MAX_MATRIX_RANKS)
        .then_some(())?;
    let sides = meeting.attendees.iter().map(|one| {
        let receive = one
            .made
            .receive
            .as_ref()
            .filter(|buffer| !buffer.per_peer() && !buffer.displs().is_empty())?;
        Some([one.made.send.as_ref().unwrap_or(receive), receive])
    });
    let sides: Vec<[&Buffer; 2]> = sides.collect::<Option<_>>()?;
    let datatype = |side: usize| {
        let first = sides[0][side].datatype(0);
        sides
            .iter()
            .all(|pair| std::sync::Arc::ptr_eq(pair[side].datatype(0), first))
            .then(|| first.description.clone())?
    };
    let rows = |side: usize, row: fn(&Buffer) -> Vec<i64>| {
        Some(
            sides
                .iter()
                .map(|pair| row(pair[side]))
                .collect::<Vec<_>>()
                .into(),
        )
    };
    let mut layout = Layout::new(Collective::Alltoallv, datatype(1)?);
    layout.rank_datatype = Some(datatype(0)?).filter(|sent| *sent != layout.datatype);
    (layout.counts, layout.displs) = (rows(1, Buffer::counts), rows(1, Buffer::displs));
    (layout.rank_counts, layout.rank_displs) = (rows(0, Buffer::counts), rows(0, Buffer::displs));
    // A layout has no room for a pointer's offset on each rank, and without it a negative displacement would look wrong.
    if sides
        .iter()
        .flatten()
        .all(|buffer| buffer.displs().iter().all(|&displ| displ >= 0))
    {
        let unit = layout
            .datatype
            .as_primitive()
            .map(|element| element.size() as u64);
        layout.buffer_lens = sides
            .iter()
            .map(|pair| Some(room(pair[1])? / unit?))
            .collect();
        layout.rank_buffer_bytes = sides.iter().map(|pair| room(pair[0])).collect();
    }
    Some(layout)
}

/// Keeps a layout for each of the meeting's sites, unless they have one that is more telling.
pub fn illustrate(
    meeting: &Meeting,
    pattern: Pattern,
    paired: bool,
    faulty: bool,
    findings: &mut Findings,
) {
    let holders = meeting
        .sound()
        .filter(|&holder| hub(meeting, pattern, holder).is_some());
    let Some(holder) = holders.min_by_key(|holder| std::cmp::Reverse(holder.made.interest()))
    else {
        return;
    };
    let interest =
        4 * u8::from(faulty) + 2 * holder.made.interest().min(1) + u8::from(meeting.is_full());
    for site in meeting.attendees.iter().map(|attendee| &attendee.made.site) {
        if findings.wants_layout(site, interest) {
            let whole = if pattern == Pattern::Alltoall {
                matrix(meeting)
            } else {
                None
            };
            let Some(layout) = whole.or_else(|| view(meeting, pattern, holder, paired)) else {
                return;
            };
            findings.set_layout(site, interest, layout);
        }
    }
}
