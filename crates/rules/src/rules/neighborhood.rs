//! Applies the rules to a neighbourhood collective, whose blocks belong to the edges of a topology.

use mpi_model::function::Pattern;

use super::type_mismatch::{Misfit, check_declared_types};
use super::{Rule, buffer_overrun, in_flight_reuse, overlap, signature};
use crate::traced::{End, Findings, Found, MatchedCollective, Participant};

impl<'a> MatchedCollective<'a> {
    pub(super) fn check_neighborhood(
        &'a self,
        pattern: Pattern,
        findings: &mut Findings,
    ) -> Vec<Found> {
        let mut found = check_declared_types(self, findings);
        for &holder in &self.participants {
            for buffer in holder.call.buffers() {
                buffer_overrun::note_limits(holder.call, buffer, findings);
                in_flight_reuse::note_limits(holder.call, buffer, findings);
                if !Misfit::find(holder.call, buffer)
                    .is_some_and(|misfit| misfit.explains_overrun())
                {
                    found.extend(buffer_overrun::check_traced(self, holder, buffer));
                }
            }
            match holder
                .call
                .receive
                .as_ref()
                .map(|buffer| overlap::find_per_peer(self, holder, buffer))
            {
                Some(Err(_)) => findings.skip(
                    &[Rule::WriteOverlap],
                    &holder.call.site,
                    overlap::TOO_INTRICATE,
                ),
                overlap => found.extend(overlap.and_then(Result::ok).flatten()),
            }
            for block in 0..holder.call.arguments.neighbors[1].len() {
                let ends = self.edge(pattern, holder, block);
                found.extend(
                    ends.and_then(|(from, to)| signature::check_pair(from, to, false, findings)),
                );
            }
        }
        // A layout has no place for these buffers.
        found
            .iter_mut()
            .for_each(|found| found.finding.buffer = None);
        found
    }

    /// The two ends of what `to` receives in this block.
    fn edge(
        &self,
        pattern: Pattern,
        to: Participant<'a>,
        block: usize,
    ) -> Option<(End<'a>, End<'a>)> {
        let source = to.call.arguments.neighbors[1][block]?;
        let from = self
            .participants
            .binary_search_by_key(&source.rank.index(), |one| one.index);
        let from = self.participants[from.ok()?];
        let mut destinations = from.call.arguments.neighbors[0].iter();
        let sent = destinations.position(|own| {
            own.is_some_and(|own| (own.rank.index(), own.edge) == (to.index, source.edge))
        })?;
        let end = |participant, buffer, block| End {
            participant,
            buffer,
            block,
        };
        Some((
            end(
                from,
                from.call.send.as_ref()?,
                if pattern == Pattern::Allgather {
                    0
                } else {
                    sent
                },
            ),
            end(to, to.call.receive.as_ref()?, block),
        ))
    }
}
