//! `checksum-mismatch`, which a run, a replay or a capture finds by looking at what arrived.

use std::rc::Rc;

use mpi_model::{ProcessId, Rank};

use super::guard_damaged::GuardBytes;
use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, Site};
use crate::{Finding, Span, words};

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

/// A checksum as it was sent, and as it was taken again on arrival.
#[derive(Clone, Copy)]
pub struct Checksums {
    pub sent: u32,
    pub found: u32,
}

/// Some of a run's data changed on one leg of its way: from the master to a worker, back, or on to the store.
pub enum AlteredData {
    Input {
        rank: Rank,
        bytes: u64,
        checksums: Checksums,
    },
    /// Part of a slice's output.
    PieceAtMaster {
        rank: Rank,
        bytes: Span,
        checksums: Checksums,
    },
    SliceAtMaster {
        rank: Rank,
        sent_bytes: u64,
        checksum: u32,
        found_bytes: u64,
    },
    ChunkAtStore {
        rank: Rank,
        bytes: Span,
        checksums: Checksums,
    },
    SliceAtStore {
        rank: Rank,
        sent_rows: u64,
        sent_bytes: u64,
        found_rows: u64,
        found_bytes: u64,
    },
    /// A chunk of a result that the master has put together.
    ResultAtStore {
        rank: Option<Rank>,
        first_row: u64,
        checksums: Checksums,
    },
    FileAtStore {
        name: String,
        slice: u32,
    },
}

impl AlteredData {
    pub fn finding(&self) -> Finding {
        const SUSPECT_HOST: &str =
            "Run the job again; if it recurs, suspect that host's memory or network.";
        const AFTER_MASTER: &str = "changed between the master and the store. Run the job again.";
        let finding = |rank: Option<Rank>, message| {
            Finding::new(Rule::ChecksumMismatch, Vec::from_iter(rank), message)
        };
        let last = |bytes: Span| (bytes.end - 1).max(0);
        match *self {
            Self::Input {
                rank,
                bytes,
                checksums: Checksums { sent, found },
            } => finding(
                Some(rank),
                format!(
                    "The master sent rank {rank} {bytes} bytes of input with checksum {sent:08x}, but they arrived with {found:08x}. {SUSPECT_HOST}"
                ),
            ),
            Self::PieceAtMaster {
                rank,
                bytes,
                checksums: Checksums { sent, found },
            } => {
                let message = format!(
                    "Rank {rank} sent bytes {} to {} of its output with checksum {sent:08x}, but they reached the master with {found:08x}. {SUSPECT_HOST}",
                    bytes.start,
                    last(bytes)
                );
                Finding {
                    bytes: Some(bytes),
                    ..finding(Some(rank), message)
                }
            }
            Self::SliceAtMaster {
                rank,
                sent_bytes,
                checksum,
                found_bytes,
            } => finding(
                Some(rank),
                format!(
                    "Rank {rank} sent {sent_bytes} bytes with checksum {checksum:08x}, but the master received {found_bytes} with another. Run the job again."
                ),
            ),
            Self::ChunkAtStore {
                rank,
                bytes,
                checksums: Checksums { sent, found },
            } => finding(
                Some(rank),
                format!(
                    "Rank {rank} sent bytes {} to {} of its output, and they reached the store with checksum {found:08x}, not {sent:08x}: they {AFTER_MASTER}",
                    bytes.start,
                    last(bytes)
                ),
            ),
            Self::SliceAtStore {
                rank,
                sent_rows,
                sent_bytes,
                found_rows,
                found_bytes,
            } => finding(
                Some(rank),
                format!(
                    "Rank {rank} sent {sent_bytes} bytes in {sent_rows} rows, but what reached the store ({found_bytes} bytes in {found_rows} rows) has another checksum: they {AFTER_MASTER}"
                ),
            ),
            Self::ResultAtStore {
                rank,
                first_row,
                checksums: Checksums { sent, found },
            } => finding(
                rank,
                format!(
                    "The result's rows from {first_row} reached the store with checksum {found:08x}, not {sent:08x}. Run the job again."
                ),
            ),
            Self::FileAtStore { ref name, slice } => finding(
                None,
                format!("The file `{name}` of slice {slice} {AFTER_MASTER}"),
            ),
        }
    }
}

/// What a replay found in its receive buffers, in place of what was sent.
pub enum AlteredValues<'a> {
    Wrong {
        /// All whose values came out wrong. The rest is about the first of them.
        ranks: Vec<Rank>,
        wrong: u64,
        values: u64,
        /// What it read outside its send buffer.
        read: Option<&'a GuardBytes<'a>>,
        /// The first wrong value, and the right one.
        sample: Option<(&'a String, &'a String)>,
    },
    /// So many bytes changed outside every block.
    Stray(u64),
}

impl AlteredValues<'_> {
    pub fn finding(self) -> Finding {
        let (message, ranks) = match self {
            Self::Wrong {
                ranks,
                wrong,
                values,
                read,
                sample,
            } => {
                let detail = match (read, sample) {
                    (Some(read), _) => format!(", having read {read}"),
                    (None, Some((found, sent))) => {
                        format!(", the first {found} in place of {sent}")
                    }
                    _ => String::new(),
                };
                let (rank, values) = (ranks[0], words::counted(values, "value"));
                (
                    format!("{wrong} of rank {rank}'s {values} came out wrong{detail}"),
                    ranks,
                )
            }
            Self::Stray(bytes) => {
                let bytes = words::counted(bytes, "byte");
                (format!("{bytes} changed where no block lies"), Vec::new())
            }
        };
        Finding::new(
            Rule::ChecksumMismatch,
            ranks,
            format!("Observed: {message}."),
        )
    }
}
