//! `unmatched-message`

use mpi_model::ProcessId;

use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, TracedCall};
use crate::words;

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A message that is never received",
    what: "A rank sends a message, and every rank reaches MPI_Finalize with no receive having taken it.",
    why: "MPI keeps a small message and lets the sender go on, so its data is lost in silence. With a larger one the sender hangs.",
    example: Example::C("if (rank == 0) MPI_Send(x, n, MPI_INT, 1, 0, comm);\nMPI_Finalize();"),
    remedy: "Receive every message that is sent. Look for a loop that ends early on one side, or for a tag or communicator that differs.",
    standard: "MPI 4.1, §11.2.2 Finalizing MPI: every send must be matched by a receive first.",
};

/// The first of some messages with one envelope that no receive has taken.
pub struct UnmatchedMessage<'a> {
    pub call: &'a TracedCall,
    /// `None` if that process had not been heard from.
    pub to: Option<ProcessId>,
    pub tag: u32,
    pub messages: usize,
    /// A receive by its destination that waits for another message from the same sender.
    pub waiting_receive: Option<&'a TracedCall>,
    /// The sender's latest receive from that destination, if it has the tag of `waiting_receive`.
    pub reverse_receive: Option<&'a TracedCall>,
}

impl UnmatchedMessage<'_> {
    pub(super) fn sentence(&self) -> String {
        let (messages, to) = (
            words::counted(self.messages as u64, "message"),
            self.to.map_or("another rank".into(), words::process),
        );
        format!(
            "{} sends {messages} with tag {} to {to}, which no receive takes.",
            self.call.subject(),
            self.tag
        )
    }
}

impl From<UnmatchedMessage<'_>> for Found {
    fn from(message: UnmatchedMessage) -> Self {
        let fix = "Receive each one before MPI_Finalize, or do not send it.";
        let finding = Rule::UnmatchedMessage.finding(message.sentence(), fix);
        Self::new(&message.call.site, [message.call.process], finding)
    }
}
