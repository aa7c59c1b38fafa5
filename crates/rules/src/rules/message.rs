//! Applies the rules to a call that is judged by itself or with one other: a send with its receive, a one-sided
//! call, a file access.

use mpi_model::function::Kind;
use mpi_model::{Comm, CommOrigin, Elements, Items, Rank};

use super::type_mismatch::{Misfit, check_declared_types};
use super::{buffer_overrun, count_mismatch, in_flight_reuse, likelier_end, signature};
use crate::traced::{
    CallBuffer, Communicator, End, Findings, Found, MatchedCollective, Participant, TracedCall,
};
use crate::{Rule, Severity};

impl TracedCall {
    /// The rules for one buffer are those of a collective that has no other participant.
    fn alone<T>(
        &self,
        judge: impl for<'a> FnOnce(&'a MatchedCollective<'a>, Participant<'a>) -> T,
    ) -> T {
        let own = Comm {
            id: None,
            origin: CommOrigin::Own,
            second_group: false,
            rank: Rank(0),
            size: 1,
            remote_size: 0,
        };
        let (comm, only) = (
            &Communicator::new(&own, self.process),
            Participant {
                index: 0,
                call: self,
            },
        );
        judge(
            &MatchedCollective {
                comm,
                number: 0,
                participants: vec![only],
            },
            only,
        )
    }

    /// `None` also if a wrong datatype, which has its own finding, is the cause.
    fn overrun(&self, side: fn(&Self) -> Option<&CallBuffer>) -> Option<Found> {
        let mut found = self
            .alone(|matched, only| buffer_overrun::check_traced(matched, only, side(only.call)?))?;
        found.finding.buffer = None;
        let misfit = Misfit::find(self, side(self)?);
        (!misfit.is_some_and(|misfit| misfit.explains_overrun())).then_some(found)
    }

    /// Judges the call's own buffers, but for the bounds of a point-to-point receive: see [`Self::receive_overrun`].
    pub fn judge_buffers(&self, findings: &mut Findings) {
        for buffer in self.buffers() {
            buffer_overrun::note_limits(self, buffer, findings);
            in_flight_reuse::note_limits(self, buffer, findings);
        }
        for mut found in self.alone(|matched, _| check_declared_types(matched, findings)) {
            found.finding.buffer = None;
            findings.add(found);
        }
        let kind = self.site.function.kind;
        let received = (!matches!(kind, Kind::PointToPoint(_)))
            .then(|| self.overrun(|call| call.receive.as_ref()));
        let mut found = Vec::from_iter(
            [self.overrun(|call| call.send.as_ref()), received.flatten()]
                .into_iter()
                .flatten(),
        );
        if let Some(remote) = &self.remote {
            let transfers = [
                self.send.as_ref().map(|sent| [sent, remote]),
                self.receive.as_ref().map(|own| [remote, own]),
            ];
            // A file holds whole etypes.
            let may_be_short = matches!(kind, Kind::OneSided(_));
            for [from, to] in transfers
                .into_iter()
                .flatten()
                .map(|ends| ends.map(|buffer| self.end(buffer)))
            {
                found.extend(signature::check_pair(from, to, may_be_short, findings));
            }
        }
        found.into_iter().for_each(|found| findings.add(found));
    }

    fn end<'a>(&'a self, buffer: &'a CallBuffer) -> End<'a> {
        let participant = Participant {
            index: 0,
            call: self,
        };
        End {
            participant,
            buffer,
            block: 0,
        }
    }

    /// A receive that names more room than its buffer has. It is an error only if a message has `filled` that room.
    pub fn receive_overrun(&self, filled: bool) -> Option<Found> {
        let mut found = self.overrun(|call| call.receive.as_ref())?;
        if !filled {
            // A vector's spare capacity is there to be used by a message that may be longer.
            self.receive.as_ref()?.overruns().then_some(())?;
            found.finding.severity = Severity::Warning;
            found.postscript =
                Some("No message was seen to be that long, but MPI would accept one.".into());
        }
        Some(found)
    }

    /// Whether the message that `sender` sends reaches past the end of this call's receive buffer.
    pub fn is_overrun_by(&self, sender: &Self) -> bool {
        let overruns = |(sent, buffer): (&CallBuffer, &CallBuffer)| {
            let (room, (start, end)) = (buffer.block(0), buffer.allocation()?);
            // Only whole items count, as there is no telling from their span where a part of one lies.
            let count =
                Elements(sent.bytes().0.checked_div(room.datatype.measure.size)?).min(room.count);
            let reach = Items { count, ..room }.span();
            let end = buffer
                .used
                .filter(|_| !buffer.overruns())
                .map_or(end, |used| start + i128::from(used.0));
            Some(!reach.is_empty() && (reach.start < start || reach.end > end))
        };
        self.send_and_receive(sender).and_then(overruns) == Some(true)
    }

    fn send_and_receive<'a>(
        &'a self,
        sender: &'a Self,
    ) -> Option<(&'a CallBuffer, &'a CallBuffer)> {
        sender.send.as_ref().zip(self.receive.as_ref())
    }

    /// Two lines that disagree are one mistake, so their first message settles which of them leads.
    fn choose_end(
        &self,
        found: &mut Found,
        sender: &Self,
        reverse: Option<&Self>,
        findings: &Findings,
    ) {
        let (rule, send, receive) = (found.finding.rule, sender.site.id, self.site.id);
        if found.site.id == send || findings.has_between(rule, receive, send) {
            return;
        }
        if findings.has_between(rule, send, receive) {
            found.move_to(&sender.site);
            found.relate_call("received", self);
        } else if let Some(reverse) = reverse.filter(|reverse| reverse.receives_like(self)) {
            likelier_end::lay_at_send(found, [sender, self, reverse]);
        }
    }

    /// Compares this receive with the send whose message it takes. `reverse` is the sender's latest receive from this rank.
    pub fn judge_message(&self, sender: &Self, reverse: Option<&Self>, findings: &mut Findings) {
        let Some((sent, received)) = self.send_and_receive(sender) else {
            return;
        };
        // The same wrong datatype at both ends is one mistake.
        if let Some(aspect) = Misfit::find(self, received).map(|misfit| misfit.aspect()) {
            findings.fold([sender.site.id, self.site.id], Rule::TypeMismatch, aspect);
        }
        match signature::check_pair(sender.end(sent), self.end(received), true, findings) {
            Some(found) if sent.overruns() => findings.add_consequence(found, sender.site.id),
            Some(found) => {
                let mut found = count_mismatch::sent_in_bytes(found, sender, self);
                self.choose_end(&mut found, sender, reverse, findings);
                findings.add(found)
            }
            None => count_mismatch::part_of_an_item(sender, self)
                .into_iter()
                .for_each(|found| findings.add(found)),
        }
    }
}
