//! Judges one collective call across its ranks: the function, the root, the operation and the type signatures.

use std::rc::Rc;
use std::sync::Arc;

use mpi_model::function::{Kind, Pattern};
use mpi_model::{Agreement, Comm, Elements, Rank, ReduceOp, Root};
use rules::Rule;

use super::findings::Findings;
use super::model::{Buffer, Made, capital, comm_name, name_all};
use super::{buffers, layouts, order};

#[derive(Clone, Copy)]
pub struct Attendee<'a> {
    /// In the communicator, counting the first group before the second.
    pub index: usize,
    pub made: &'a Rc<Made>,
}

/// The ranks that have come to one collective; perhaps not all.
pub struct Meeting<'a> {
    pub comm: &'a Comm,
    /// The second is 0 on an intracommunicator.
    pub sizes: [usize; 2],
    /// Its place among the communicator's collectives, from 1.
    pub number: u64,
    pub attendees: Vec<Attendee<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Agreed,
    Faulty,
    /// The ranks called different functions.
    OutOfStep,
}

/// One block of one buffer.
pub type End<'a> = (&'a Buffer, usize);

impl<'a> Meeting<'a> {
    pub fn is_inter(&self) -> bool {
        self.sizes[1] > 0
    }

    pub fn is_full(&self) -> bool {
        self.attendees.len() == self.sizes[0] + self.sizes[1]
    }

    fn in_second(&self, attendee: Attendee) -> bool {
        attendee.index >= self.sizes[0]
    }

    /// Its rank in its own group.
    pub fn rank(&self, attendee: Attendee) -> usize {
        attendee.index
            - if self.in_second(attendee) {
                self.sizes[0]
            } else {
                0
            }
    }

    /// How many ranks it exchanges data with.
    pub fn peer_count(&self, attendee: Attendee) -> usize {
        self.sizes[usize::from(self.is_inter() && !self.in_second(attendee))]
    }

    /// Those of them that came with sound arguments, in order of rank.
    pub fn peers(&self, of: Attendee<'a>) -> impl Iterator<Item = Attendee<'a>> {
        self.sound()
            .filter(move |&other| !self.is_inter() || self.in_second(other) != self.in_second(of))
    }

    pub fn sound(&self) -> impl Iterator<Item = Attendee<'a>> + Clone {
        self.attendees
            .iter()
            .copied()
            .filter(|attendee| attendee.made.call.complete)
    }

    pub fn is_root(&self, attendee: Attendee) -> bool {
        match attendee.made.call.root {
            Some(Root::Rank(Rank(rank))) => !self.is_inter() && rank as usize == attendee.index,
            root => root == Some(Root::MpiRoot),
        }
    }

    /// The part of `from`'s buffers that goes to `to`. For a reduction, its operand.
    pub fn sent(&self, pattern: Pattern, from: Attendee<'a>, to: Attendee) -> Option<End<'a>> {
        let (send, receive) = (from.made.send.as_ref(), from.made.receive.as_ref());
        let in_place = receive.filter(|_| from.made.call.in_place);
        match pattern {
            Pattern::Scatter | Pattern::Alltoall => Some((send.or(in_place)?, self.rank(to))),
            Pattern::Gather | Pattern::Allgather => send
                .map(|send| (send, 0))
                .or(in_place.map(|own| (own, self.rank(from)))),
            _ => Some((send.or(in_place)?, 0)),
        }
    }

    /// The part of `to`'s buffers that is for `from`.
    pub fn expected(&self, pattern: Pattern, from: Attendee, to: Attendee<'a>) -> Option<End<'a>> {
        let (send, receive) = (to.made.send.as_ref(), to.made.receive.as_ref());
        match pattern {
            Pattern::Gather | Pattern::Allgather | Pattern::Alltoall => {
                Some((receive?, self.rank(from)))
            }
            Pattern::Scatter | Pattern::Bcast | Pattern::Reduce => Some((receive?, 0)),
            _ => Some((send.or(receive)?, 0)),
        }
    }

    pub fn judge(&self, findings: &mut Findings) -> Verdict {
        let Some(first) = self.attendees.first() else {
            return Verdict::Agreed;
        };
        let site = &first.made.site;
        if !self.same_function(findings) {
            return Verdict::OutOfStep;
        }
        let Some(pattern) = site.pattern() else {
            if matches!(
                site.function.kind,
                Kind::Collective(_) | Kind::NeighborCollective
            ) {
                let rules = [
                    Rule::BufferOverrun,
                    Rule::WriteOverlap,
                    Rule::CountMismatch,
                    Rule::TypeMismatch,
                ];
                findings.skip(
                    &rules,
                    site,
                    "Only the order of neighbourhood and persistent collectives is checked: {}.",
                );
            }
            return Verdict::Agreed;
        };
        let before = findings.errors_seen;
        let same_root = self.same_root(findings);
        self.same_op(findings);
        self.same_placing(pattern, findings);
        let said = layouts::judge(self, pattern, same_root, findings);
        if same_root && !said.signatures {
            self.same_signatures(pattern, findings);
        }
        for attendee in &self.attendees {
            buffers::judge(*attendee, self.rank(*attendee), &said, findings);
        }
        order::judge(self, findings);
        let faulty = findings.errors_seen > before || self.sound().count() < self.attendees.len();
        layouts::illustrate(self, pattern, same_root, faulty, findings);
        if faulty {
            Verdict::Faulty
        } else {
            Verdict::Agreed
        }
    }

    /// Reports the first attendee whose `view` differs from the first one's, along with all that share each view.
    fn all_alike<T: PartialEq>(
        &self,
        rule: Rule,
        findings: &mut Findings,
        view: impl Fn(Attendee<'a>) -> Option<T>,
        say: impl Fn([(String, Attendee<'a>); 2]) -> String,
    ) -> bool {
        let views = || {
            self.attendees
                .iter()
                .filter_map(|&attendee| Some((attendee, view(attendee)?)))
        };
        let Some((first, usual)) = views().next() else {
            return true;
        };
        let Some((odd, unusual)) = views().find(|(_, view)| *view != usual) else {
            return true;
        };
        let sharing = |wanted: &T| {
            name_all(
                views()
                    .filter(|(_, view)| view == wanted)
                    .map(|(one, _)| one.made.who),
            )
        };
        let message = say([(sharing(&usual), first), (sharing(&unusual), odd)]);
        findings.error(
            &odd.made.site,
            rule,
            views().map(|(one, _)| one.made.who),
            capital(message),
        );
        false
    }

    fn same_function(&self, findings: &mut Findings) -> bool {
        let name = |attendee: Attendee<'a>| Some(attendee.made.site.function);
        self.all_alike(
            Rule::SequenceMismatch,
            findings,
            name,
            |[(these, first), (those, odd)]| {
                format!(
                    "as collective number {} on {}, {these} called {}, but {those} called {}. \
                 Make the same calls in the same order on every rank.",
                    self.number,
                    comm_name(self.comm),
                    first.made.site,
                    odd.made.site
                )
            },
        )
    }

    fn same_root(&self, findings: &mut Findings) -> bool {
        let root = |attendee: Attendee| attendee.made.call.root;
        let spelt = |attendee: Attendee| match attendee.made.call.root {
            Some(Root::Rank(Rank(rank))) => rank.to_string(),
            Some(Root::MpiRoot) => "MPI_ROOT".into(),
            _ => "MPI_PROC_NULL".into(),
        };
        if !self.is_inter() {
            return self.all_alike(Rule::RootMismatch, findings, root, |[(these, first), (those, odd)]| {
                format!("the root is {} on {these}, but {} on {those}. Pass the same root on every rank.", spelt(first), spelt(odd))
            });
        }
        let rooted: Vec<Attendee> = self
            .attendees
            .iter()
            .copied()
            .filter(|&attendee| root(attendee).is_some())
            .collect();
        // Each argument says which group holds the root; all but MPI_PROC_NULL also say which rank.
        let claim = |attendee: Attendee| match attendee.made.call.root {
            Some(Root::Rank(Rank(rank))) => (!self.in_second(attendee), Some(rank as usize)),
            root => (
                self.in_second(attendee),
                (root == Some(Root::MpiRoot)).then(|| self.rank(attendee)),
            ),
        };
        let Some(&first) = rooted
            .iter()
            .find(|&&attendee| claim(attendee).1.is_some())
            .or(rooted.first())
        else {
            return true;
        };
        let (group, rank) = claim(first);
        let contradicts = |&other: &Attendee| match claim(other) {
            (theirs, None) => theirs != group || rank == Some(self.rank(other)),
            theirs => theirs != (group, rank),
        };
        let Some(odd) = rooted.iter().copied().find(contradicts) else {
            return true;
        };
        let message = format!(
            "{} passes {} as the root, and {} passes {}. On an intercommunicator the root passes MPI_ROOT, the rest of \
             its group MPI_PROC_NULL, and the other group the root's rank.",
            capital(first.made.who),
            spelt(first),
            odd.made.who,
            spelt(odd)
        );
        findings.error(
            &odd.made.site,
            Rule::RootMismatch,
            [first.made.who, odd.made.who],
            message,
        );
        false
    }

    fn same_op(&self, findings: &mut Findings) {
        let op = |attendee: Attendee<'a>| attendee.made.call.op;
        self.all_alike(Rule::OpMismatch, findings, op, |[(these, first), (those, odd)]| {
            let [ours, theirs] = [first, odd].map(|attendee| op(attendee).filter(|&op| op != ReduceOp::User).map_or("an operation of its own", ReduceOp::as_str));
            format!("the operation is {ours} on {these}, but {theirs} on {those}. Pass the same one on every rank.")
        });
    }

    fn same_placing(&self, pattern: Pattern, findings: &mut Findings) {
        if matches!(
            pattern,
            Pattern::Allgather | Pattern::Alltoall | Pattern::Allreduce
        ) {
            let in_place = |attendee: Attendee| {
                attendee
                    .made
                    .call
                    .complete
                    .then_some(attendee.made.call.in_place)
            };
            self.all_alike(Rule::InPlaceMisuse, findings, in_place, |[(these, first), (those, _)]| {
                let (with, without) = if first.made.call.in_place { (these, those) } else { (those, these) };
                format!("MPI_IN_PLACE is passed on {with}, but not on {without}. In this call, pass it on every rank or on none.")
            });
        }
        for second in [false, true]
            .into_iter()
            .filter(|_| pattern == Pattern::ReduceScatter)
        {
            let shares = |attendee: Attendee<'a>| {
                (attendee.made.call.complete && self.in_second(attendee) == second)
                    .then_some(&attendee.made.call.shares)
            };
            self.all_alike(Rule::CountMismatch, findings, shares, |[(these, first), (those, odd)]| {
                let mut pairs = first.made.call.shares.iter().zip(&odd.made.call.shares).enumerate();
                let (rank, (ours, theirs)) = pairs.find(|(_, (ours, theirs))| ours != theirs).unwrap_or((0, (&Elements(0), &Elements(0))));
                format!("the share of rank {rank} is {ours} on {these}, but {theirs} on {those}. Pass the same counts on every rank.")
            });
        }
    }

    fn same_signatures(&self, pattern: Pattern, findings: &mut Findings) {
        let mut pairs: Vec<(Attendee, Attendee)> = Vec::new();
        let root = self.sound().find(|&attendee| self.is_root(attendee));
        match (pattern, root) {
            (Pattern::Bcast | Pattern::Scatter, Some(root)) => {
                pairs.extend(self.peers(root).map(|peer| (root, peer)))
            }
            (Pattern::Gather | Pattern::Reduce, Some(root)) => {
                pairs.extend(self.peers(root).map(|peer| (peer, root)))
            }
            (Pattern::Allgather | Pattern::Alltoall, _) => {
                for to in self.sound() {
                    self.peers(to)
                        .for_each(|from| self.same_signature(pattern, from, to, findings));
                }
            }
            // All operands are alike, so one rank's stands for the rest.
            (Pattern::Allreduce | Pattern::Scan | Pattern::Exscan | Pattern::ReduceScatter, _) => {
                pairs.extend(
                    self.sound()
                        .next()
                        .into_iter()
                        .flat_map(|to| self.sound().map(move |from| (from, to))),
                );
            }
            _ => {}
        }
        pairs
            .into_iter()
            .for_each(|(from, to)| self.same_signature(pattern, from, to, findings));
    }

    fn same_signature(
        &self,
        pattern: Pattern,
        from: Attendee<'a>,
        to: Attendee<'a>,
        findings: &mut Findings,
    ) {
        let (Some((sent, i)), Some((expected, j))) = (
            self.sent(pattern, from, to),
            self.expected(pattern, from, to),
        ) else {
            return;
        };
        let (ours, theirs, count, other_count) = (
            sent.datatype(i),
            expected.datatype(j),
            sent.side.count(i).0,
            expected.side.count(j).0,
        );
        if count == other_count && Arc::ptr_eq(ours, theirs) && ours.typemap().is_some() {
            return;
        }
        let site = &from.made.site;
        let bytes = [(ours, count), (theirs, other_count)]
            .map(|(of, count)| i128::from(of.measure.size) * i128::from(count));
        let agreement = match (ours.typemap(), theirs.typemap()) {
            (Some(ours), Some(theirs)) => ours.compare(count, theirs, other_count),
            _ => {
                findings.skip(
                    &[Rule::TypeMismatch],
                    site,
                    "A datatype of {} could not be decoded, so only its size was compared.",
                );
                if bytes[0] == bytes[1] {
                    Agreement::Same
                } else {
                    Agreement::Lengths(bytes[0], bytes[1])
                }
            }
        };
        let (rule, ending) = match agreement {
            Agreement::Same => return,
            Agreement::Lengths(..) => (
                Rule::CountMismatch,
                format!(
                    ": {} bytes against {}. Make the counts agree.",
                    bytes[0], bytes[1]
                ),
            ),
            Agreement::Types { .. } => (
                Rule::TypeMismatch,
                ". Use the same base types on both sides.".to_owned(),
            ),
        };
        let (sender, receiver, sent, expected) = (
            capital(from.made.who),
            to.made.who,
            sent.amount(i),
            expected.amount(j),
        );
        let message = match pattern {
            Pattern::Bcast
            | Pattern::Scatter
            | Pattern::Gather
            | Pattern::Allgather
            | Pattern::Alltoall => {
                format!("{sender} sends {sent}, but {receiver} expects {expected}{ending}")
            }
            _ => format!("{sender} reduces {sent}, but {receiver} reduces {expected}{ending}"),
        };
        findings.error(site, rule, [from.made.who, receiver], message);
    }
}
