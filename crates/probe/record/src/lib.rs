//! What the probe writes and the collector reads.
//!
//! Each traced process keeps two things in the trace folder, both mapped into its memory so that they outlive a
//! crash: a status file of counters, and a log of [`Record`]s in numbered segments, which the collector deletes
//! as it reads. Places, sites, datatypes, variables and calls are defined once and then named by number.

#[macro_use]
mod codec;
mod datatype;
pub mod functions;
pub mod image;

use std::sync::Arc;

pub use codec::Codec;
pub use datatype::{Block, Class, Datatype, Run, Shape};

/// The variables through which the collector instructs the probe.
pub mod env {
    pub const FOLDER: &str = "GATHERBOARD_TRACE_FOLDER";
    /// Tells one MPI_COMM_WORLD from another: 0 for the launched ranks.
    pub const WORLD: &str = "GATHERBOARD_TRACE_WORLD";
    pub const KEEP_GOING: &str = "GATHERBOARD_TRACE_KEEP_GOING";
    /// The collector's host. Processes elsewhere must flush their files for it to see them.
    pub const HOST: &str = "GATHERBOARD_TRACE_HOST";
}

/// The status file, as indices of its 64-bit words. Times are nanoseconds since MPI_Init returned.
pub mod status {
    pub const EXTENSION: &str = "status";
    /// How many bytes of the log are whole records.
    pub const COMMITTED: usize = 0;
    /// Changes whenever a call starts or ends, fruitless polls aside.
    pub const EPOCH: usize = 1;
    /// The time of the latest sign of life.
    pub const CLOCK: usize = 2;
    /// One more than the site of the call in progress, or 0.
    pub const CURRENT: usize = 3;
    pub const ENTERED: usize = 4;
    /// Time inside calls that have returned.
    pub const WAITED: usize = 5;
    /// Set once the probe holds the process back from a harmful call.
    pub const HALTED: usize = 6;
    /// Set if records were lost, as on a full disk.
    pub const LOST: usize = 7;
    /// Set if the process called `exit`, or returned from `main`.
    pub const EXITED: usize = 8;
    /// From here on, three words a site: calls, bytes, time.
    pub const SITES: usize = 9;
    pub const MAX_SITES: usize = 8192;
    pub const WORDS: usize = SITES + 3 * MAX_SITES;
}

pub const SEGMENT_BYTES: usize = 128 << 10;

/// The command that runs `program` with `settings` (each `NAME=value`) added to its environment.
pub fn with_environment(settings: &[String], program: &str) -> Vec<String> {
    let mut command = vec!["/usr/bin/env".to_owned()];
    command.extend_from_slice(settings);
    if program.contains('=') {
        // `env` would take such a path for one more setting.
        command.extend(["/bin/sh", "-c", r#"exec "$0" "$@""#].map(String::from));
    }
    command.push(program.to_owned());
    command
}

pub fn host_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname")
        .unwrap_or_default()
        .trim()
        .to_owned()
}

coded! {
    #[allow(clippy::large_enum_variant, reason = "records are made and consumed one at a time")]
    pub enum Record {
        Hello { world: u64, rank: u32, size: u32, host: String, program: String },
        /// The program's MPI is not the one that the probe was built for.
        Refused { found: String, expected: String },
        Place { place: Place },
        Site { function: String, place: u32 },
        Datatype { datatype: Arc<Datatype> },
        Variable { variable: Arc<Variable> },
        /// Gives `slot` a meaning, until it is freed.
        Comm { slot: u32, comm: Comm },
        CommFreed { slot: u32 },
        /// Gives `id` a meaning. Numbers are used again once there are very many.
        Call { id: u32, call: Call },
        /// The next collective on a communicator.
        Made { call: u32, comm: u32 },
        Fault { site: u32, fault: Fault },
        Waiting { snapshot: Snapshot },
        Spawned { world: u64 },
        Finalized,
        /// The program is about to call MPI_Abort.
        Aborted { place: u32, code: i64 },
    }

    pub enum Place {
        /// Return addresses, the innermost first.
        Code { frames: Vec<Address> },
        Script { file: String, line: u32 },
    }

    pub struct Address {
        pub object: String,
        pub offset: u64,
    }

    pub struct Comm {
        /// The same in every member; `None` if they cannot agree on one without talking.
        pub id: Option<u64>,
        pub name: String,
        /// Tells the two groups of an intercommunicator apart.
        pub second_group: bool,
        pub rank: u32,
        pub size: u32,
        /// 0 for an intracommunicator.
        pub remote_size: u32,
    }

    /// One rank's arguments to a collective. Those that MPI ignores on this rank are left out.
    pub struct Call {
        pub site: u32,
        pub root: Root,
        pub op: Option<String>,
        pub in_place: bool,
        pub send: Option<Side>,
        pub receive: Option<Side>,
        /// The counts of a reduce-scatter, on which all ranks must agree.
        pub shares: Vec<i64>,
        /// False if a fault kept the probe from reading all the arguments.
        pub whole: bool,
    }

    #[derive(Copy)]
    pub enum Root {
        None,
        Rank { rank: u32 },
        /// MPI_ROOT.
        Here,
        /// MPI_PROC_NULL.
        Bystander,
    }

    /// A buffer and how the call divides it.
    pub struct Side {
        pub blocks: u32,
        /// One for all blocks, or one each; likewise `datatypes`.
        pub counts: Vec<i64>,
        /// Empty if the blocks follow one another. In bytes for MPI_Alltoallw, else in extents.
        pub displs: Vec<i64>,
        pub datatypes: Vec<u32>,
        pub memory: Memory,
    }

    pub enum Memory {
        /// The call touches no byte of it.
        Untouched,
        Unknown { why: Unknown },
        Known { region: Region },
    }

    #[derive(Copy)]
    pub enum Unknown {
        StackWithoutDebugInfo,
        UnnamedStack,
        NoSymbol,
        /// The datatype reaches into several variables by their addresses.
        Scattered,
        Elsewhere,
    }

    /// The allocation that a buffer lies in.
    pub struct Region {
        pub storage: Storage,
        pub bytes: i64,
        /// Where the buffer's pointer is in it.
        pub offset: i64,
        pub overrun: bool,
        /// The variable itself or, for the heap, those that point to it.
        pub variables: Vec<u32>,
        /// For each of the heap's: the bytes that it holds, which for a `std::vector` may be fewer.
        /// For a Python array: where the view ends, if the call leaves it.
        pub used: Vec<i64>,
        pub allocated: Option<u32>,
    }

    #[derive(Copy)]
    pub enum Storage {
        Heap,
        Stack,
        Static,
        /// A Python array. Its one variable is named after its class.
        Array { order: Order },
    }

    /// How an array lies in memory.
    #[derive(Copy)]
    pub enum Order {
        /// At most one of its axes is longer than 1.
        Flat { items: i64 },
        Rows { first_axis: i64, last_axis: i64 },
        Columns { first_axis: i64, last_axis: i64 },
    }

    pub struct Variable {
        pub name: String,
        pub element: Option<Element>,
    }

    /// What a variable is, or is an array of.
    pub struct Element {
        pub name: String,
        pub bytes: i64,
        pub fields: Vec<Run>,
        /// It is one pointer, and no array of them.
        pub is_pointer: bool,
    }

    pub enum Fault {
        Broke { rule: Rule, message: String },
        /// A request's buffer was touched at `by`, or (if `None`) at some time before the request completed.
        InFlight { how: Touch, by: Option<u32> },
        /// A request was pending as MPI_Finalize began. A callback inside it may yet complete the request.
        Unfinished,
        /// A request was pending as MPI_Finalize returned.
        Leaked,
        /// An explanation, to be given only if the call then fails.
        Suspect { message: String },
        Failed { message: String },
        /// The probe could not watch this request's buffer.
        Unwatched,
    }

    #[derive(Copy)]
    pub enum Rule {
        InvalidArgument,
        InvalidRoot,
        NegativeCount,
        ArrayLength,
        WideArray,
        BufferAlias,
        InPlaceMisuse,
    }

    #[derive(Copy)]
    pub enum Touch {
        Changed,
        Freed,
        Passed,
    }

    /// What a process has been waiting for, written once it has waited a while. It holds as long as `epoch` does.
    pub struct Snapshot {
        pub epoch: u64,
        pub site: u32,
        pub needs: Vec<Need>,
        /// One of the needs is enough.
        pub any: bool,
        /// It tests and carries on, so it may be computing as well.
        pub polling: bool,
        /// Another of its threads is free to call MPI.
        pub other_threads: bool,
        pub bytes: u64,
        /// Every operation that it has begun and not completed.
        pub offers: Vec<Need>,
    }

    /// Peers and tags below zero stand for any.
    #[derive(Copy)]
    pub enum Need {
        Collective { comm: u32, index: u64 },
        Send { comm: u32, peer: i64, tag: i64 },
        Receive { comm: u32, peer: i64, tag: i64 },
        Finalize,
        Unknown,
    }
}

impl Comm {
    pub fn is_inter(&self) -> bool {
        self.remote_size > 0
    }

    /// How many ranks this one exchanges data with.
    pub fn peers(&self) -> u32 {
        if self.is_inter() {
            self.remote_size
        } else {
            self.size
        }
    }
}

impl Side {
    pub fn count(&self, block: usize) -> i64 {
        self.counts[block.min(self.counts.len() - 1)]
    }

    pub fn region(&self) -> Option<&Region> {
        match &self.memory {
            Memory::Known { region } => Some(region),
            _ => None,
        }
    }
}
