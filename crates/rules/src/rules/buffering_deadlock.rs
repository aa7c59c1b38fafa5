//! `buffering-deadlock`

use mpi_model::function::Kind;

use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, TracedCall};
use crate::{Severity, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A deadlock that buffering hid",
    what: "The run ended only because MPI kept a copy of a message and let its sender go on, or let a rank leave a collective before the others had come. It is a note if the ranks would hang only under an MPI that did neither.",
    why: "MPI need do neither. With a larger message, another network or another MPI, the ranks wait for one another for ever.",
    example: Example::C(
        "MPI_Send(out, n, MPI_INT, right, 0, comm); /* on every rank */\nMPI_Recv(in, n, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE);",
    ),
    remedy: "Use MPI_Sendrecv, or post the receive with MPI_Irecv before the send. Make collectives in the same order on every rank.",
    standard: "MPI 4.1, §3.5 Semantics of Point-to-Point Communication: a program that relies on buffering is unsafe. §6.14 Correctness.",
};

const MAX_NAMED: usize = 4;

pub struct BufferingDeadlock<'a> {
    /// Calls of which each would wait for the next one's rank, and the last for the first's. MPI let the first return.
    pub circle: Vec<&'a TracedCall>,
    /// Another of them, a collective that need not have waited either.
    pub lenient: Option<&'a TracedCall>,
}

impl From<BufferingDeadlock<'_>> for Found {
    fn from(BufferingDeadlock { circle, lenient }: BufferingDeadlock) -> Self {
        let first = circle[0];
        let (reason, fix) = match first.site.function.kind {
            Kind::PointToPoint(_) => (
                "MPI buffered the message",
                "Use MPI_Sendrecv, or post the receive with MPI_Irecv before this send.",
            ),
            _ => (
                "MPI did not wait for the other ranks",
                "Order the calls so that every rank can reach this collective while the others wait in it.",
            ),
        };
        let waits = circle
            .iter()
            .zip(circle.iter().cycle().skip(1))
            .map(|(call, next)| {
                let place = if call.site.id == first.site.id {
                    "here".into()
                } else {
                    format!("in {}", call.site)
                };
                format!(
                    "{} {place} for {}",
                    words::process(call.process),
                    words::process(next.process)
                )
            });
        let mut waits: Vec<String> = waits.take(MAX_NAMED).collect();
        waits.extend(
            (circle.len() > MAX_NAMED).then(|| format!("{} more", circle.len() - MAX_NAMED)),
        );
        let other_way = lenient.map_or(String::new(), |call| {
            format!(
                ", or let {} leave {} early",
                words::process(call.process),
                call.site.function
            )
        });
        let severity = match (lenient, first.site.function.kind) {
            (Some(_), Kind::PointToPoint(_)) => Severity::Note,
            _ => Severity::Warning,
        };
        let message = format!(
            "{} got past this call only because {reason}{other_way}. Otherwise these would wait for ever: {}.",
            first.subject(),
            words::listed(&waits)
        );
        let blamed = circle.iter().map(|call| call.process);
        let mut found = Self::new(
            &first.site,
            blamed,
            Rule::BufferingDeadlock
                .finding(message, fix)
                .with_severity(severity),
        );
        circle
            .iter()
            .for_each(|call| found.relate_call("would be blocked", call));
        found
    }
}
