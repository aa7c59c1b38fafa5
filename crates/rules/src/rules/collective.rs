//! Applies the rules to one matched collective, so that each mistake in it comes out as one finding.

use std::collections::HashSet;
use std::sync::Arc;

use mpi_model::Displs;
use mpi_model::function::{Kind, Pattern};

use super::type_mismatch::{Misfit, check_array_orders, check_declared_types};
use super::{
    buffer_overrun, count_mismatch, gap, imbalance, in_flight_reuse, in_place_misuse,
    large_message, op_mismatch, overlap, root_mismatch, sequence_mismatch, signature,
};
use crate::geometry::{Budget, Exhausted};
use crate::traced::{
    Aspect, BufferView, CallBuffer, Drawing, Findings, Found, MatchedCollective, Participant, Site,
};
use crate::{Layout, Rule, Severity, Verdict, repair};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judged {
    Agreed,
    /// It has an error, so it may hang although every rank has called it.
    Faulty,
    /// The ranks called different functions.
    OutOfOrder,
}

impl Findings {
    /// Notes a site whose buffers the probe does not look at.
    pub fn skip_unexamined(&mut self, site: &Site) {
        if site.function.kind == Kind::Unjudged {
            let rules = [
                Rule::BufferOverrun,
                Rule::CountMismatch,
                Rule::TypeMismatch,
                Rule::InFlightReuse,
            ];
            self.skip(
                &rules,
                site,
                "Partitioned communication is not checked: {}.",
            );
        }
    }
}

impl<'a> MatchedCollective<'a> {
    pub fn judge(&'a self, findings: &mut Findings) -> Judged {
        if let Some(found) = sequence_mismatch::check_matched(self) {
            findings.add(found);
            return Judged::OutOfOrder;
        }
        let Some(site) = self.participants.first().map(|first| &first.call.site) else {
            return Judged::Agreed;
        };
        let Some(pattern) = site.pattern() else {
            let found = match site.function.kind {
                Kind::NeighborCollective(pattern) => self.check_neighborhood(pattern, findings),
                _ => Vec::new(),
            };
            let has_error = found
                .iter()
                .any(|found| found.finding.severity == Severity::Error);
            found.into_iter().for_each(|found| findings.add(found));
            return if has_error {
                Judged::Faulty
            } else {
                Judged::Agreed
            };
        };
        let mut found = match root_mismatch::check_matched(self) {
            Some(roots) => vec![roots],
            None => signature::check_matched(self, pattern, findings),
        };
        found.extend(op_mismatch::check_matched(self));
        found.extend(in_place_misuse::check_matched(self, pattern));
        if pattern == Pattern::ReduceScatter {
            // Operands of different lengths follow from different shares.
            if let Some(shares) = count_mismatch::check_shares(self) {
                found.retain(|found| found.finding.rule != Rule::CountMismatch);
                found.push(shares);
            }
        }
        found.extend(check_declared_types(self, findings));
        found.extend(check_array_orders(self, findings));
        let faulty_holder = self.check_buffers(pattern, &mut found, findings);
        buffer_overrun::fold_shared_count(self, &mut found);

        let has = |found: &[Found], severity| {
            found.iter().any(|found| found.finding.severity <= severity)
        };
        let (has_error, has_fault) = (has(&found, Severity::Error), has(&found, Severity::Warning));
        let is_invalid = self.complete().count() < self.participants.len();
        let mut holders = self
            .complete()
            .filter(|&one| self.root_buffer(one).is_some());
        let moving = holders.clone().find(|one| one.call.moves_data());
        if let Some(holder) = faulty_holder.or(moving).or(holders.next()) {
            let fixed = has_fault
                .then(|| self.explain(holder, &mut found))
                .flatten();
            if has_error && findings.fixed.is_none() {
                findings.fixed.clone_from(&fixed);
            }
            let ranking = [
                has_error || is_invalid,
                has_fault,
                moving.is_some(),
                self.is_full(),
            ];
            let interest = ranking
                .into_iter()
                .fold(0, |sum, holds| 2 * sum + u8::from(holds));
            let sites = self.participants.iter().map(|one| one.call.site.id);
            findings.offer_drawing(sites, interest, || {
                let layout = self.layout(holder, &|_, _| None)?;
                Some(Drawing {
                    note: self.layout_note(holder, &layout),
                    layout,
                    fixed,
                })
            });
        }
        found.into_iter().for_each(|found| findings.add(found));
        if has_error || is_invalid {
            Judged::Faulty
        } else {
            Judged::Agreed
        }
    }

    /// Judges each buffer by itself. Gives the first participant whose root side is at fault.
    fn check_buffers(
        &'a self,
        pattern: Pattern,
        found: &mut Vec<Found>,
        findings: &mut Findings,
    ) -> Option<Participant<'a>> {
        let (mut faulty_holder, mut seen) = (None, HashSet::new());
        for &holder in &self.participants {
            for buffer in holder.call.buffers() {
                let before = found.len();
                buffer_overrun::note_limits(holder.call, buffer, findings);
                in_flight_reuse::note_limits(holder.call, buffer, findings);
                let is_explained = |_: &Found| {
                    Misfit::find(holder.call, buffer)
                        .is_some_and(|misfit| misfit.explains_overrun())
                };
                found.extend(
                    buffer_overrun::check_traced(self, holder, buffer)
                        .filter(|overrun| !is_explained(overrun)),
                );
                let is_root_side = self
                    .root_buffer(holder)
                    .is_some_and(|root| std::ptr::eq(root, buffer));
                let may_overlap = buffer.is_written() && !buffer.has_contiguous_datatypes();
                // The ranks of an allgather mostly pass the same arguments.
                let arguments = || {
                    (
                        buffer.side,
                        &buffer.counts,
                        &buffer.displs,
                        Vec::from_iter(buffer.datatypes.iter().map(Arc::as_ptr)),
                    )
                };
                if (is_root_side || may_overlap)
                    && buffer.filled().next().is_some()
                    && seen.insert(arguments())
                    && self.check_blocks(pattern, holder, buffer, found).is_err()
                {
                    findings.skip(
                        &[Rule::WriteOverlap],
                        &holder.call.site,
                        overlap::TOO_INTRICATE,
                    );
                }
                if is_root_side
                    && holder.call.arguments.complete
                    && found[before..]
                        .iter()
                        .any(|found| found.finding.severity != Severity::Note)
                {
                    faulty_holder.get_or_insert(holder);
                }
            }
        }
        faulty_holder
    }

    /// The rules for how a buffer's blocks lie.
    fn check_blocks(
        &'a self,
        pattern: Pattern,
        holder: Participant<'a>,
        buffer: &'a CallBuffer,
        found: &mut Vec<Found>,
    ) -> Result<(), Exhausted> {
        if buffer.has_datatype_per_peer() {
            found.extend(overlap::find_per_peer(self, holder, buffer)?);
            return Ok(());
        }
        let view = BufferView::new(self, holder, buffer).ok_or(Exhausted)?;
        let (side, budget) = (view.side(), &mut Budget::for_blocks(buffer.blocks as usize));
        let sides = [side].into_iter();
        if side.is_root() {
            found.extend(large_message::find(&side, &view).map(|finding| view.found(finding)));
        }
        if side.written || pattern == Pattern::Scatter {
            found.extend(
                overlap::find(sides.clone(), &view, budget)?.map(|finding| view.found(finding)),
            );
        }
        // An alltoall's blocks are uneven by design.
        if buffer.displs != Displs::Consecutive && pattern != Pattern::Alltoall {
            // A pointer that was moved out of its array has no gap before the first block.
            let sides = sides.filter(|side| side.allocation.is_none_or(|(start, _)| start <= 0));
            let gap = gap::find(sides, &view, found.iter().map(|found| &found.finding));
            found.extend(
                [gap, imbalance::find(&side, &view)]
                    .into_iter()
                    .flatten()
                    .map(|finding| view.found(finding)),
            );
        }
        Ok(())
    }

    /// Names the findings' causes, and folds those that share one. Gives the corrected layout, if there is one.
    fn explain(&self, holder: Participant<'a>, found: &mut Vec<Found>) -> Option<Layout> {
        let has = |wanted: fn(Aspect) -> bool| found.iter().any(|found| wanted(found.aspect));
        // A layout knows nothing of variables, so it would take these for a short buffer.
        if has(|aspect| aspect == Aspect::Pointer) {
            return None;
        }
        if has(|aspect| matches!(aspect, Aspect::Declared(..))) {
            let mut buffers = self
                .complete()
                .flat_map(|one| one.call.buffers().map(move |buffer| (one.call, buffer)));
            let is_mended = |(call, buffer)| {
                Misfit::find(call, buffer).is_none() || Misfit::fitting(call, buffer).is_some()
            };
            let retyped = buffers
                .all(is_mended)
                .then(|| self.layout(holder, &Misfit::fitting))??;
            let is_right = crate::check(&retyped).ok()?.verdict != Verdict::Errors;
            return (is_right && !self.is_stand_in(holder, &retyped)).then_some(retyped);
        }
        let as_passed = &|_: &_, _: &_| None;
        // Their layouts have displacements that the call has not, or in another unit.
        let has_other_arguments = holder.call.site.pattern() == Some(Pattern::ReduceScatter)
            || self.root_buffer(holder)?.has_datatype_per_peer();
        let layout = self
            .layout_at(holder, as_passed)
            .filter(|_| !has_other_arguments)?;
        let diagnosis = repair::diagnose(&layout)?;
        for mut next in std::mem::take(found) {
            let cause = diagnosis.explain(&mut next.finding);
            match found
                .iter_mut()
                .find(|first| cause.is_some() && first.finding.cause == cause)
            {
                Some(first)
                    if first.finding.rule == next.finding.rule && first.aspect == next.aspect =>
                {
                    first.absorb(next)
                }
                Some(first) => first.absorb_consequence(next),
                None => found.push(next),
            }
        }
        match self.layout(holder, as_passed)? {
            whole if self.is_stand_in(holder, &whole) => None,
            whole if whole == layout => diagnosis.fixed,
            whole => crate::check(&whole).ok()?.fixed,
        }
    }
}
