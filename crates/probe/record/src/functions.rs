//! The MPI functions that the probe stands in for. The probe's build script exports those that its MPI has.

/// How data moves in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    Scan,
    Exscan,
    ReduceScatter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Collective(Pattern),
    /// A collective whose place in the order is checked, but not its buffers.
    Neighbor,
    PointToPoint,
    /// Waits for all of its requests, or for any.
    Wait {
        any: bool,
    },
    Test {
        any: bool,
    },
    RequestFree,
    RequestStatus,
    /// Makes communicators from the members of another, all of whom call it.
    Derive,
    Duplicate,
    CreateGroup,
    IntercommCreate,
    /// Makes a communicator with processes that may not be traced.
    Connect,
    Spawn,
    SpawnMultiple,
    CommFree,
    TypeCommit,
    TypeFree,
    Init,
    Finalize,
    Abort,
}

pub struct Function {
    pub name: &'static str,
    pub kind: Kind,
    /// A letter for each argument, up to the last that matters. Sending: `s` buffer, `c` count, `C` counts,
    /// `d` displacements, `t` datatype, `T` datatypes, `p` peer, `g` tag. Receiving, in the same order:
    /// `r`, `n`, `N`, `e`, `u`, `U`, `P`, `G`. Others: `o` operation, `R` root, `m` communicator, `w` the new
    /// handle, `q` requests, `#` how many, `x` exit code, `f` flag, `_` anything else.
    pub arguments: &'static str,
}

/// The forms of one function, as bits.
pub mod form {
    /// `MPI_Igather`: a request follows the arguments.
    pub const NONBLOCKING: usize = 1;
    /// `MPI_Gather_c`: counts and displacements have 64 bits.
    pub const LARGE: usize = 2;
    /// `MPI_Gather_init`.
    pub const PERSISTENT: usize = 4;
    pub const COUNT: usize = 8;
}

impl Function {
    /// The name of one form, less any `_c`.
    pub fn name_in(&self, bits: usize) -> String {
        let suffix = if bits & form::PERSISTENT != 0 {
            "_init"
        } else {
            ""
        };
        match (
            bits & form::NONBLOCKING != 0,
            self.name.strip_prefix("Comm_"),
        ) {
            (false, _) => format!("MPI_{}{suffix}", self.name),
            (true, Some(rest)) => format!("MPI_Comm_i{rest}{suffix}"),
            (true, None) => format!("MPI_I{}{suffix}", self.name.to_lowercase()),
        }
    }

    pub fn has_form(&self, bits: usize) -> bool {
        match self.kind {
            Kind::Collective(_) | Kind::Neighbor => true,
            // MPI_Iprobe takes no request, and MPI_Isendrecv has one in place of the status.
            Kind::PointToPoint if self.name.ends_with("robe") => bits == 0,
            Kind::PointToPoint => bits & form::PERSISTENT == 0,
            Kind::Duplicate => bits <= form::NONBLOCKING,
            _ => bits == 0,
        }
    }

    /// The function and form that `name_in` gave this name to.
    pub fn named(name: &str) -> Option<(&'static Function, usize)> {
        let mut all = FUNCTIONS
            .iter()
            .flat_map(|function| (0..form::COUNT).map(move |bits| (function, bits)));
        all.find(|(function, bits)| function.has_form(*bits) && function.name_in(*bits) == name)
    }
}

const fn row(name: &'static str, kind: Kind, arguments: &'static str) -> Function {
    Function {
        name,
        kind,
        arguments,
    }
}

const fn collective(name: &'static str, pattern: Pattern, arguments: &'static str) -> Function {
    row(name, Kind::Collective(pattern), arguments)
}

pub static FUNCTIONS: &[Function] = &[
    collective("Barrier", Pattern::Barrier, "m"),
    collective("Bcast", Pattern::Bcast, "sctRm"),
    collective("Gather", Pattern::Gather, "sctrnuRm"),
    collective("Gatherv", Pattern::Gather, "sctrNeuRm"),
    collective("Scatter", Pattern::Scatter, "sctrnuRm"),
    collective("Scatterv", Pattern::Scatter, "sCdtrnuRm"),
    collective("Allgather", Pattern::Allgather, "sctrnum"),
    collective("Allgatherv", Pattern::Allgather, "sctrNeum"),
    collective("Alltoall", Pattern::Alltoall, "sctrnum"),
    collective("Alltoallv", Pattern::Alltoall, "sCdtrNeum"),
    collective("Alltoallw", Pattern::Alltoall, "sCdTrNeUm"),
    collective("Reduce", Pattern::Reduce, "srctoRm"),
    collective("Allreduce", Pattern::Allreduce, "srctom"),
    collective("Scan", Pattern::Scan, "srctom"),
    collective("Exscan", Pattern::Exscan, "srctom"),
    collective("Reduce_scatter", Pattern::ReduceScatter, "srNtom"),
    collective("Reduce_scatter_block", Pattern::ReduceScatter, "srntom"),
    row("Neighbor_allgather", Kind::Neighbor, "______m"),
    row("Neighbor_allgatherv", Kind::Neighbor, "_______m"),
    row("Neighbor_alltoall", Kind::Neighbor, "______m"),
    row("Neighbor_alltoallv", Kind::Neighbor, "________m"),
    row("Neighbor_alltoallw", Kind::Neighbor, "________m"),
    row("Send", Kind::PointToPoint, "sctpgm"),
    row("Ssend", Kind::PointToPoint, "sctpgm"),
    row("Bsend", Kind::PointToPoint, "sctpgm"),
    row("Rsend", Kind::PointToPoint, "sctpgm"),
    row("Recv", Kind::PointToPoint, "rnuPGm"),
    row("Sendrecv", Kind::PointToPoint, "sctpgrnuPGm"),
    row("Sendrecv_replace", Kind::PointToPoint, "rnupgPGm"),
    row("Probe", Kind::PointToPoint, "PGm"),
    row("Mprobe", Kind::PointToPoint, "PGm"),
    row("Mrecv", Kind::PointToPoint, "rnu_"),
    row("Wait", Kind::Wait { any: false }, "q"),
    row("Waitall", Kind::Wait { any: false }, "#q"),
    row("Waitany", Kind::Wait { any: true }, "#q"),
    row("Waitsome", Kind::Wait { any: true }, "#q"),
    row("Test", Kind::Test { any: false }, "q"),
    row("Testall", Kind::Test { any: false }, "#q"),
    row("Testany", Kind::Test { any: true }, "#q"),
    row("Testsome", Kind::Test { any: true }, "#q"),
    row("Request_free", Kind::RequestFree, "q"),
    row("Request_get_status", Kind::RequestStatus, "qf"),
    row("Comm_dup", Kind::Duplicate, "mw"),
    row("Comm_dup_with_info", Kind::Duplicate, "m_w"),
    row("Comm_split", Kind::Derive, "m__w"),
    row("Comm_split_type", Kind::Derive, "m___w"),
    row("Comm_create", Kind::Derive, "m_w"),
    row("Cart_create", Kind::Derive, "m____w"),
    row("Cart_sub", Kind::Derive, "m_w"),
    row("Graph_create", Kind::Derive, "m____w"),
    row("Dist_graph_create", Kind::Derive, "m_______w"),
    row("Dist_graph_create_adjacent", Kind::Derive, "m________w"),
    row("Intercomm_merge", Kind::Derive, "m_w"),
    row("Comm_create_group", Kind::CreateGroup, "m_gw"),
    row("Intercomm_create", Kind::IntercommCreate, "m___gw"),
    row("Comm_accept", Kind::Connect, "___mw"),
    row("Comm_connect", Kind::Connect, "___mw"),
    row("Comm_spawn", Kind::Spawn, "____Rmw"),
    row("Comm_spawn_multiple", Kind::SpawnMultiple, "_____Rmw"),
    row("Comm_free", Kind::CommFree, "w"),
    row("Comm_disconnect", Kind::CommFree, "w"),
    row("Type_commit", Kind::TypeCommit, "w"),
    row("Type_dup", Kind::TypeCommit, "_w"),
    row("Type_free", Kind::TypeFree, "w"),
    row("Init", Kind::Init, ""),
    row("Init_thread", Kind::Init, ""),
    row("Finalize", Kind::Finalize, ""),
    row("Abort", Kind::Abort, "mx"),
];
