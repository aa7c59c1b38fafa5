//! The records of one process's log. A variant is stored as its index, so new ones go at the end.
//!
//! Places, stacks, sites and datatypes are each defined once, and numbered from 0 in the order of their records.
//!
//! A `Collective`, `Send` or `Receive` begins an operation. A later record names one by how many operations have
//! begun since, in `later`: that number repeats from step to step of a program, so the log compresses well.

use mpi_model::function::{Function, Role};
pub use mpi_model::memory::PlaceId;
use mpi_model::{Bytes, Call, Comm, Contents, EpochCall, Rank, Violation};
use serde::{Deserialize, Serialize};

use crate::capture::CaptureRecord;

macro_rules! ids {
    ($($(#[$meta:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $inner);
    )*};
}

ids! {
    /// One MPI function, called from one place.
    SiteId(u32);
    /// The calls that led to an MPI call.
    StackId(u32);
    DatatypeId(u32);
    /// One set of arguments to a call with buffers. A later `Record::Call` may give it a new meaning.
    CallId(u32);
    /// A communicator, window or file, until it is freed. Its slot is then used again.
    CommSlot(u32);
    /// Tells one MPI_COMM_WORLD from another. Its members work it out without sending messages.
    WorldKey(u64);
}

impl WorldKey {
    pub const LAUNCHED: Self = Self(0);
}

/// The large and rare ones are boxed, because the collector moves millions of the others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    Header(Box<Header>),
    /// In place of the header: the program's MPI is of no family that the probe knows. It is named as
    /// MPI_Get_library_version names it, if it does.
    UnknownMpi {
        found: Option<String>,
    },
    Place(Place),
    /// A place for each frame, the innermost first.
    Stack(Vec<PlaceId>),
    Site {
        function: &'static Function,
        place: PlaceId,
    },
    Datatype(Box<Contents<DatatypeId>>),
    Comm {
        slot: CommSlot,
        comm: Comm,
    },
    CommFreed(CommSlot),
    Call {
        id: CallId,
        site: SiteId,
        stack: StackId,
        call: Box<Call<DatatypeId>>,
    },
    /// The process begins its next collective on a communicator.
    Collective {
        call: CallId,
        comm: CommSlot,
    },
    /// Written once for each site and kind of fault.
    Fault {
        site: SiteId,
        stack: StackId,
        fault: Box<Fault>,
    },
    Waiting(Box<Waiting>),
    /// The process was the root of a spawn.
    Spawned(WorldKey),
    Finalized,
    /// The program is about to call MPI_Abort.
    Aborted {
        place: PlaceId,
        code: i32,
    },
    /// The process begins to send a message. Sends and receives are in the order in which MPI matches them.
    Send {
        call: CallId,
        comm: CommSlot,
        to: Rank,
        tag: u32,
    },
    /// The process posts a receive, or a matched probe. `None` is a wildcard.
    Receive {
        call: CallId,
        comm: CommSlot,
        from: Option<Rank>,
        tag: Option<u32>,
    },
    /// A receive with a wildcard took a message with this envelope. `has_status` unless the program ignored that.
    Received {
        later: u64,
        from: Rank,
        tag: u32,
        has_status: bool,
    },
    /// The next receive takes a message that the program has found by polling, or by a probe with these wildcards.
    Probed {
        any_source: bool,
        any_tag: bool,
    },
    /// The message of a matched probe is received by this call.
    MatchedReceive {
        later: u64,
        call: CallId,
    },
    /// A request is over. A blocking call has no such record.
    Completed {
        later: u64,
        how: Completion,
    },
    /// From here on the log does not show which messages match on this communicator: a call failed, or two
    /// threads were using one envelope at once.
    UnfollowedMessages(CommSlot),
    /// From here on, threads that may call MPI at the same time share the log.
    Threads,
    /// The process opened a session after it had finalized.
    Reinitialized,
    /// The call that made the window in this slot. `bytes` is `None` for a dynamic window.
    Window {
        window: CommSlot,
        call: CallId,
        bytes: Option<Bytes>,
        disp_unit: Bytes,
    },
    /// A put, get or accumulate. If `fenced`, it is in an epoch between fences.
    OneSided {
        call: CallId,
        window: CommSlot,
        target: Rank,
        disp: i64,
        fenced: bool,
    },
    Epoch {
        window: CommSlot,
        call: EpochCall,
    },
    Capture(Box<CaptureRecord>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Completion {
    /// The program could not have gone on without it.
    Waited,
    /// It was tested, or was one of several of which any would do.
    Tested,
    Cancelled,
    /// The program freed it, and MPI completes it in its own time.
    Freed,
    /// There is no telling whether it moved a message.
    Unknown,
}

impl Record {
    /// Whether it tells of the program's files, or of a place in them. Such a record refers to no other kind.
    pub fn names_code(&self) -> bool {
        matches!(
            self,
            Self::Header(_)
                | Self::UnknownMpi { .. }
                | Self::Place(_)
                | Self::Site { .. }
                | Self::Aborted { .. }
        )
    }

    /// Appends the record as a log holds it. `None` if it takes 4 GiB or more.
    pub fn encode(&self, log: &mut Vec<u8>) -> Option<()> {
        let start = log.len();
        log.extend([0; 4]);
        *log = postcard::to_extend(self, std::mem::take(log)).ok()?;
        let length = u32::try_from(log.len() - start - 4).ok()?;
        log[start..][..4].copy_from_slice(&length.to_le_bytes());
        Some(())
    }
}

/// Who wrote a log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub world: WorldKey,
    pub rank: Rank,
    pub world_size: u32,
    pub host: String,
    /// The program as it was named on the command line.
    pub command: String,
    pub program: ObjectFile,
    pub mpi: ObjectFile,
    pub probe: ObjectFile,
}

/// A program or a shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ObjectFile {
    pub path: String,
    /// The linker's hash of its contents, which tells if the file has since been rebuilt.
    pub build_id: Option<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    /// Return addresses, the innermost first.
    Code(Vec<Address>),
    Script {
        file: String,
        line: u32,
        function: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    pub object: ObjectFile,
    pub offset: u64,
}

/// Something wrong, or perhaps wrong, with a call from one site.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// `comm` is the call's communicator, if it has a valid one.
    Violation {
        violation: Violation,
        comm: Option<CommSlot>,
    },
    Failed(Failure),
    /// The send buffer of its request was different when the request completed.
    BufferChanged,
    /// A buffer of its request was freed at this place, before the request completed.
    BufferFreed(PlaceId),
    /// A buffer of its request was passed to this other call, before the request completed.
    BufferPassed(SiteId),
    /// The send buffer of its request lies in memory that the probe may not read.
    BufferUnwatched,
    /// Its request was pending as MPI_Finalize began. A callback inside that may yet complete it.
    PendingAtFinalize,
    /// Its request was pending as MPI_Finalize returned.
    Leaked,
    /// So many pending buffers lie among the call's own that it was not compared with all of them.
    TooManyPending,
    /// The program stored into the receive buffer of its request, before the request completed.
    BufferStored,
    /// The function whose variable is a buffer of its request returned before the request completed.
    BufferOutOfScope,
    /// An array of counts or displacements of its request was changed, or freed at this place.
    ArrayReused(Option<PlaceId>),
    /// Its request, which receives, was freed at this other call before it had completed.
    ReceiveFreed(SiteId),
    /// It passes a handle that was freed at this other call.
    HandleFreed {
        role: Role,
        freed: SiteId,
    },
    /// So many of the objects that it made were left as MPI was finalized.
    NotFreed(u64),
}

/// How a collective ended that did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// `text` is MPI's own, and `truncated` tells if the error's class is MPI_ERR_TRUNCATE.
    Error { truncated: bool, text: String },
    /// A C++ error handler threw one.
    Exception,
}

/// What a process waits for, written once it has waited a while.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    /// The record holds for as long as the status has this epoch.
    pub epoch: u64,
    pub site: SiteId,
    pub stack: StackId,
    pub awaited: Vec<Operation>,
    /// One of the awaited operations is enough for it to go on.
    pub any: bool,
    /// It tests and carries on, so it may be computing as well.
    pub polling: bool,
    /// Another of its threads is free to call MPI.
    pub other_threads: bool,
    /// The data that the awaited operations move.
    pub bytes: Bytes,
    /// Every operation that it has begun and not completed, awaited or not.
    pub pending: Vec<Operation>,
}

/// Something that cannot complete without other processes. A peer or tag of `None` is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    /// `index` counts this process's collectives on the communicator, from 0.
    Collective {
        comm: CommSlot,
        index: u64,
    },
    Send {
        comm: CommSlot,
        peer: Option<Rank>,
        tag: Option<u32>,
    },
    Receive {
        comm: CommSlot,
        peer: Option<Rank>,
        tag: Option<u32>,
    },
    Finalize,
    Unknown,
}
