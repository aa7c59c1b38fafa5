//! `message-race`

use std::sync::Arc;

use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, TracedCall};
use crate::{Severity, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A wildcard that could have matched another message",
    what: "A receive from MPI_ANY_SOURCE took one message, and nothing kept another rank's from arriving first. It is a warning if the two differ in their send's line, count or datatype, and the program does not tell them apart by the status.",
    why: "The order changes from run to run. That is the point of a master/worker loop, but elsewhere it pairs data that do not belong together.",
    example: Example::C(
        "MPI_Recv(&n, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);\nMPI_Recv(body, n, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);",
    ),
    remedy: "Receive the rest of a rank's data from the source in the status, or give each kind of message a tag of its own.",
    standard: "MPI 4.1, §3.5 Semantics of Point-to-Point Communication: messages keep their order only between one pair of ranks.",
};

pub struct MessageRace<'a> {
    pub receive: &'a TracedCall,
    /// The send whose message it took, and the one whose message it could have taken.
    pub sends: [&'a TracedCall; 2],
    /// The program asked for the receive's status.
    pub has_status: bool,
    pub tags_differ: bool,
    /// The receive that took the other message, if that is on the same line or also from MPI_ANY_SOURCE.
    pub other_wildcard: Option<&'a TracedCall>,
}

impl MessageRace<'_> {
    /// Whether a program that reads the status is ready for either message here.
    fn is_expected(&self) -> bool {
        let is_short = |send: &&TracedCall| {
            let ends = send.send.as_ref().zip(self.receive.receive.as_ref());
            ends.is_some_and(|(sent, room)| sent.bytes() < room.bytes())
        };
        // Receives with the same room, for messages of any length, serve one queue wherever they are posted.
        let is_one_queue = |other: &TracedCall| {
            other.site.id == self.receive.site.id
                || (other.receives_like(self.receive) && self.sends.iter().any(is_short))
        };
        self.tags_differ || self.other_wildcard.is_some_and(is_one_queue)
    }
}

impl From<MessageRace<'_>> for Found {
    fn from(race: MessageRace) -> Self {
        let (receive, [taken, other]) = (race.receive, race.sends);
        let is_same_site = taken.site.id == other.site.id;
        let is_same_data = taken
            .send
            .as_ref()
            .zip(other.send.as_ref())
            .is_some_and(|(a, b)| {
                a.count(0) == b.count(0) && Arc::ptr_eq(a.datatype(0), b.datatype(0))
            });
        let describe = |send: &TracedCall| {
            let amount = send
                .send
                .as_ref()
                .map_or("a message".into(), |sent| sent.amount(0));
            format!("{amount} from {}", words::process(send.process))
        };
        let (subject, taken_text, other_text) =
            (receive.subject(), describe(taken), describe(other));
        let finding = match (is_same_site && is_same_data) || (race.has_status && (is_same_site || race.is_expected())) {
            true => Rule::MessageRace.finding(
                format!("{subject} received {taken_text}, but {other_text} could have come first."),
                "That is harmless if the result does not depend on their order.",
            ),
            false => Rule::MessageRace
                .finding(
                    format!(
                        "{subject} received {taken_text}, sent at {}, but could as well have received {other_text}, sent at {}.",
                        taken.site.place.text, other.site.place.text
                    ),
                    "Name the source, or give each kind of message a tag of its own.",
                )
                .with_severity(Severity::Warning),
        };
        let mut found = Self::new(&receive.site, [receive.process], finding);
        [taken, other]
            .into_iter()
            .for_each(|send| found.relate_call("sent", send));
        found
    }
}
