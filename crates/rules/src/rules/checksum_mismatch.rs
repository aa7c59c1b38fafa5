//! `checksum-mismatch`, which a run, a replay or a capture finds by looking at what arrived.

use std::rc::Rc;

use mpi_model::ProcessId;

use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, Site};
use crate::{Finding, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "Data that did not arrive as sent",
    what: "The values found after a transfer are not the ones that were sent.",
    why: "Another block overwrote them, the two sides disagree on their number or type, or they were damaged on the way.",
    example: Example::C(
        "int counts[] = {4, 2}, displs[] = {0, 3}; /* both blocks hold element 3 */\nMPI_Gatherv(mine, n, MPI_INT, all, counts, displs, MPI_INT, 0, comm);",
    ),
    remedy: "Mend the overlap or mismatch reported beside it. If there is none, distrust the result and run again: the fault is in the MPI library, the network or the machine.",
    standard: "MPI 4.1, §2.8 Error Handling: MPI promises reliable transmission, so a correct call delivers what was sent.",
};

/// A block of a captured gather that the root does not hold as it was sent.
pub struct AlteredBlock<'a> {
    pub site: &'a Rc<Site>,
    pub root: ProcessId,
    pub sender: ProcessId,
    /// Its length in bytes and its checksum, as is `received`.
    pub sent: (u64, u32),
    pub received: (u64, u32),
}

impl AlteredBlock<'_> {
    pub fn finding(&self) -> Finding {
        let [sent, received] = [self.sent, self.received].map(|(bytes, checksum)| {
            format!(
                "{} with checksum {checksum:08x}",
                words::counted(bytes, "byte")
            )
        });
        let message = format!(
            "{} sent {sent}, but after the call its block on {} is {received}.",
            words::capital(words::process(self.sender)),
            words::process(self.root)
        );
        let fix = "Mend any overlap, mismatch or reuse that is reported beside this. If there is none, distrust the data.";
        let finding = Rule::ChecksumMismatch.finding(message, fix);
        finding.with_processes([self.sender].into_iter())
    }
}

impl From<AlteredBlock<'_>> for Found {
    fn from(block: AlteredBlock) -> Self {
        Self::new(block.site, [block.sender], block.finding())
    }
}
