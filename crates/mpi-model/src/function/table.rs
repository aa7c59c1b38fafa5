//! The table of functions. `tests/header.rs` holds it against `mpi.h`.
//!
//! A row gives what a function does, then its prototype with a role in place of each C type. A
//! form after `|` shares the parameters before `;`, and adds its own.

use super::{Completes::*, Function, Kind::*, Parameter, Pattern::*, Role::*, Side::*};

macro_rules! function {
    ($kind:expr, $name:ident, ($($shared:ident: $shared_role:expr),* $(; $($own:ident: $role:expr),*)?)) => {
        Function {
            name: stringify!($name),
            kind: $kind,
            parameters: &[
                $(Parameter { name: stringify!($shared), role: $shared_role },)*
                $($(Parameter { name: stringify!($own), role: $role },)*)?
            ],
        }
    };
    ($kind:expr, $name:ident, ($($shared:ident: $role:expr),* $(; $($_own:tt)*)?), $($added:tt)*) => {
        function!($kind, $name, ($($shared: $role),*; $($added)*))
    };
}

macro_rules! functions {
    ($($kind:expr => $name:ident $parameters:tt $(| $form:ident(.., $($added:tt)*))*;)*) => {
        &[$(
            function!($kind, $name, $parameters),
            $(function!($kind, $form, $parameters, $($added)*),)*
        )*]
    };
}

pub static FUNCTIONS: &[Function] = functions! {
    Collective(Barrier) => MPI_Barrier(comm: Comm)
        | MPI_Ibarrier(.., request: NewRequest)
        | MPI_Barrier_init(.., info: Info, request: NewPersistentRequest);
    Collective(Bcast) => MPI_Bcast(
        buffer: Buffer(Both), count: Count(Both), datatype: Datatype(Both), root: Root, comm: Comm)
        | MPI_Ibcast(.., request: NewRequest)
        | MPI_Bcast_init(.., info: Info, request: NewPersistentRequest);
    Collective(Gather) => MPI_Gather(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive),
        root: Root, comm: Comm)
        | MPI_Igather(.., request: NewRequest)
        | MPI_Gather_init(.., info: Info, request: NewPersistentRequest);
    Collective(Gather) => MPI_Gatherv(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcounts: Counts(Receive), displs: Displs(Receive), recvtype: Datatype(Receive),
        root: Root, comm: Comm)
        | MPI_Igatherv(.., request: NewRequest)
        | MPI_Gatherv_init(.., info: Info, request: NewPersistentRequest);
    Collective(Scatter) => MPI_Scatter(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive),
        root: Root, comm: Comm)
        | MPI_Iscatter(.., request: NewRequest)
        | MPI_Scatter_init(.., info: Info, request: NewPersistentRequest);
    Collective(Scatter) => MPI_Scatterv(
        sendbuf: Buffer(Send), sendcounts: Counts(Send), displs: Displs(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive),
        root: Root, comm: Comm)
        | MPI_Iscatterv(.., request: NewRequest)
        | MPI_Scatterv_init(.., info: Info, request: NewPersistentRequest);
    Collective(Allgather) => MPI_Allgather(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive), comm: Comm)
        | MPI_Iallgather(.., request: NewRequest)
        | MPI_Allgather_init(.., info: Info, request: NewPersistentRequest);
    Collective(Allgather) => MPI_Allgatherv(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcounts: Counts(Receive), displs: Displs(Receive), recvtype: Datatype(Receive),
        comm: Comm)
        | MPI_Iallgatherv(.., request: NewRequest)
        | MPI_Allgatherv_init(.., info: Info, request: NewPersistentRequest);
    Collective(Alltoall) => MPI_Alltoall(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive), comm: Comm)
        | MPI_Ialltoall(.., request: NewRequest)
        | MPI_Alltoall_init(.., info: Info, request: NewPersistentRequest);
    Collective(Alltoall) => MPI_Alltoallv(
        sendbuf: Buffer(Send), sendcounts: Counts(Send), sdispls: Displs(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcounts: Counts(Receive), rdispls: Displs(Receive), recvtype: Datatype(Receive),
        comm: Comm)
        | MPI_Ialltoallv(.., request: NewRequest)
        | MPI_Alltoallv_init(.., info: Info, request: NewPersistentRequest);
    Collective(Alltoall) => MPI_Alltoallw(
        sendbuf: Buffer(Send), sendcounts: Counts(Send), sdispls: Displs(Send), sendtypes: Datatypes(Send),
        recvbuf: Buffer(Receive), recvcounts: Counts(Receive), rdispls: Displs(Receive), recvtypes: Datatypes(Receive),
        comm: Comm)
        | MPI_Ialltoallw(.., request: NewRequest)
        | MPI_Alltoallw_init(.., info: Info, request: NewPersistentRequest);
    Collective(Reduce) => MPI_Reduce(
        sendbuf: Buffer(Send), recvbuf: Buffer(Receive), count: Count(Both), datatype: Datatype(Both),
        op: Op, root: Root, comm: Comm)
        | MPI_Ireduce(.., request: NewRequest)
        | MPI_Reduce_init(.., info: Info, request: NewPersistentRequest);
    Collective(Allreduce) => MPI_Allreduce(
        sendbuf: Buffer(Send), recvbuf: Buffer(Receive), count: Count(Both), datatype: Datatype(Both),
        op: Op, comm: Comm)
        | MPI_Iallreduce(.., request: NewRequest)
        | MPI_Allreduce_init(.., info: Info, request: NewPersistentRequest);
    Collective(Scan) => MPI_Scan(
        sendbuf: Buffer(Send), recvbuf: Buffer(Receive), count: Count(Both), datatype: Datatype(Both),
        op: Op, comm: Comm)
        | MPI_Iscan(.., request: NewRequest)
        | MPI_Scan_init(.., info: Info, request: NewPersistentRequest);
    Collective(Exscan) => MPI_Exscan(
        sendbuf: Buffer(Send), recvbuf: Buffer(Receive), count: Count(Both), datatype: Datatype(Both),
        op: Op, comm: Comm)
        | MPI_Iexscan(.., request: NewRequest)
        | MPI_Exscan_init(.., info: Info, request: NewPersistentRequest);
    Collective(ReduceScatter) => MPI_Reduce_scatter(
        sendbuf: Buffer(Send), recvbuf: Buffer(Receive), recvcounts: Counts(Receive),
        datatype: Datatype(Both), op: Op, comm: Comm)
        | MPI_Ireduce_scatter(.., request: NewRequest)
        | MPI_Reduce_scatter_init(.., info: Info, request: NewPersistentRequest);
    Collective(ReduceScatter) => MPI_Reduce_scatter_block(
        sendbuf: Buffer(Send), recvbuf: Buffer(Receive), recvcount: Count(Receive),
        datatype: Datatype(Both), op: Op, comm: Comm)
        | MPI_Ireduce_scatter_block(.., request: NewRequest)
        | MPI_Reduce_scatter_block_init(.., info: Info, request: NewPersistentRequest);

    NeighborCollective => MPI_Neighbor_allgather(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive), comm: Comm)
        | MPI_Ineighbor_allgather(.., request: NewRequest)
        | MPI_Neighbor_allgather_init(.., info: Info, request: NewPersistentRequest);
    NeighborCollective => MPI_Neighbor_allgatherv(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcounts: Counts(Receive), displs: Displs(Receive), recvtype: Datatype(Receive),
        comm: Comm)
        | MPI_Ineighbor_allgatherv(.., request: NewRequest)
        | MPI_Neighbor_allgatherv_init(.., info: Info, request: NewPersistentRequest);
    NeighborCollective => MPI_Neighbor_alltoall(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive), comm: Comm)
        | MPI_Ineighbor_alltoall(.., request: NewRequest)
        | MPI_Neighbor_alltoall_init(.., info: Info, request: NewPersistentRequest);
    NeighborCollective => MPI_Neighbor_alltoallv(
        sendbuf: Buffer(Send), sendcounts: Counts(Send), sdispls: Displs(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcounts: Counts(Receive), rdispls: Displs(Receive), recvtype: Datatype(Receive),
        comm: Comm)
        | MPI_Ineighbor_alltoallv(.., request: NewRequest)
        | MPI_Neighbor_alltoallv_init(.., info: Info, request: NewPersistentRequest);
    NeighborCollective => MPI_Neighbor_alltoallw(
        sendbuf: Buffer(Send), sendcounts: Counts(Send), sdispls: AddressDispls(Send), sendtypes: Datatypes(Send),
        recvbuf: Buffer(Receive), recvcounts: Counts(Receive), rdispls: AddressDispls(Receive), recvtypes: Datatypes(Receive),
        comm: Comm)
        | MPI_Ineighbor_alltoallw(.., request: NewRequest)
        | MPI_Neighbor_alltoallw_init(.., info: Info, request: NewPersistentRequest);

    PointToPoint => MPI_Send(
        buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send),
        dest: Peer(Send), tag: Tag(Send), comm: Comm)
        | MPI_Isend(.., request: NewRequest)
        | MPI_Send_init(.., request: NewPersistentRequest);
    PointToPoint => MPI_Ssend(
        buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send),
        dest: Peer(Send), tag: Tag(Send), comm: Comm)
        | MPI_Issend(.., request: NewRequest)
        | MPI_Ssend_init(.., request: NewPersistentRequest);
    PointToPoint => MPI_Bsend(
        buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send),
        dest: Peer(Send), tag: Tag(Send), comm: Comm)
        | MPI_Ibsend(.., request: NewRequest)
        | MPI_Bsend_init(.., request: NewPersistentRequest);
    PointToPoint => MPI_Rsend(
        buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send),
        dest: Peer(Send), tag: Tag(Send), comm: Comm)
        | MPI_Irsend(.., request: NewRequest)
        | MPI_Rsend_init(.., request: NewPersistentRequest);
    PointToPoint => MPI_Recv(
        buf: Buffer(Receive), count: Count(Receive), datatype: Datatype(Receive),
        source: Peer(Receive), tag: Tag(Receive), comm: Comm; status: Status)
        | MPI_Irecv(.., request: NewRequest)
        | MPI_Recv_init(.., request: NewPersistentRequest);
    PointToPoint => MPI_Sendrecv(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        dest: Peer(Send), sendtag: Tag(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive),
        source: Peer(Receive), recvtag: Tag(Receive), comm: Comm; status: Status)
        | MPI_Isendrecv(.., request: NewRequest);
    PointToPoint => MPI_Sendrecv_replace(
        buf: Buffer(Both), count: Count(Both), datatype: Datatype(Both),
        dest: Peer(Send), sendtag: Tag(Send),
        source: Peer(Receive), recvtag: Tag(Receive), comm: Comm; status: Status)
        | MPI_Isendrecv_replace(.., request: NewRequest);
    PointToPoint => MPI_Probe(source: Peer(Receive), tag: Tag(Receive), comm: Comm, status: Status);
    PointToPoint => MPI_Mprobe(
        source: Peer(Receive), tag: Tag(Receive), comm: Comm, message: Message, status: Status);
    TryMatchedProbe => MPI_Improbe(
        source: Peer(Receive), tag: Tag(Receive), comm: Comm, flag: Flag, message: Message, status: Status);
    PointToPoint => MPI_Mrecv(
        buf: Buffer(Receive), count: Count(Receive), datatype: Datatype(Receive),
        message: Message; status: Status)
        | MPI_Imrecv(.., request: NewRequest);

    Wait(All) => MPI_Wait(request: Requests, status: Status);
    Wait(All) => MPI_Waitall(count: Length, array_of_requests: Requests, array_of_statuses: Statuses);
    Wait(Any) => MPI_Waitany(count: Length, array_of_requests: Requests, index: IntsOut, status: Status);
    Wait(Any) => MPI_Waitsome(
        incount: Length, array_of_requests: Requests, outcount: CompletedCount, array_of_indices: CompletedIndices,
        array_of_statuses: Statuses);
    Test(All) => MPI_Test(request: Requests, flag: Flag, status: Status);
    Test(All) => MPI_Testall(
        count: Length, array_of_requests: Requests, flag: Flag, array_of_statuses: Statuses);
    Test(Any) => MPI_Testany(
        count: Length, array_of_requests: Requests, index: IntsOut, flag: Flag, status: Status);
    Test(Any) => MPI_Testsome(
        incount: Length, array_of_requests: Requests, outcount: CompletedCount, array_of_indices: CompletedIndices,
        array_of_statuses: Statuses);
    Cancel => MPI_Cancel(request: Requests);
    RequestFree => MPI_Request_free(request: Requests);
    RequestStatus => MPI_Request_get_status(request: Request, flag: Flag, status: Status);

    CommDup => MPI_Comm_dup(comm: Comm, newcomm: CommPointer)
        | MPI_Comm_idup(.., request: NewRequest);
    CommDup => MPI_Comm_dup_with_info(comm: Comm, info: Info, newcomm: CommPointer)
        | MPI_Comm_idup_with_info(.., request: NewRequest);
    CommDerive => MPI_Comm_split(comm: Comm, color: Int, key: Int, newcomm: CommPointer);
    CommDerive => MPI_Comm_split_type(
        comm: Comm, split_type: Int, key: Int, info: Info, newcomm: CommPointer);
    CommDerive => MPI_Comm_create(comm: Comm, group: Group, newcomm: CommPointer);
    CommDerive => MPI_Cart_create(
        comm_old: Comm, ndims: Int, dims: Ints, periods: Ints, reorder: Int, comm_cart: CommPointer);
    CommDerive => MPI_Cart_sub(comm: Comm, remain_dims: Ints, newcomm: CommPointer);
    CommDerive => MPI_Graph_create(
        comm_old: Comm, nnodes: Int, index: Ints, edges: Ints, reorder: Int, comm_graph: CommPointer);
    CommDerive => MPI_Dist_graph_create(
        comm_old: Comm, n: Int, sources: Ints, degrees: Ints, destinations: Ints, weights: Ints, info: Info,
        reorder: Int, comm_dist_graph: CommPointer);
    CommDerive => MPI_Dist_graph_create_adjacent(
        comm_old: Comm, indegree: Int, sources: Ints, sourceweights: Ints, outdegree: Int,
        destinations: Ints, destweights: Ints, info: Info, reorder: Int, comm_dist_graph: CommPointer);
    CommDerive => MPI_Intercomm_merge(intercomm: Comm, high: Int, newintracomm: CommPointer);
    CommCreateGroup => MPI_Comm_create_group(comm: Comm, group: Group, tag: Tag(Both), newcomm: CommPointer);
    IntercommCreate => MPI_Intercomm_create(
        local_comm: Comm, local_leader: Int, peer_comm: OtherComm, remote_leader: Int, tag: Tag(Both),
        newintercomm: CommPointer);
    CommConnect => MPI_Comm_accept(
        port_name: Text, info: Info, root: Root, comm: Comm, newcomm: CommPointer);
    CommConnect => MPI_Comm_connect(
        port_name: Text, info: Info, root: Root, comm: Comm, newcomm: CommPointer);
    Spawn => MPI_Comm_spawn(
        command: Command, argv: Arguments, maxprocs: Int, info: Info, root: Root, comm: Comm,
        intercomm: CommPointer, array_of_errcodes: IntsOut);
    Spawn => MPI_Comm_spawn_multiple(
        count: Length, array_of_commands: Commands, array_of_argv: ArgumentLists, array_of_maxprocs: Ints,
        array_of_info: Infos, root: Root, comm: Comm, intercomm: CommPointer, array_of_errcodes: IntsOut);
    CommFree => MPI_Comm_free(comm: CommPointer);
    CommFree => MPI_Comm_disconnect(comm: CommPointer);

    TypeCommit => MPI_Type_commit(datatype: DatatypePointer);
    TypeCommit => MPI_Type_dup(oldtype: OtherDatatype, newtype: DatatypePointer);
    TypeFree => MPI_Type_free(datatype: DatatypePointer);

    Init => MPI_Init(argc: IntsOut, argv: ProgramArguments);
    Init => MPI_Init_thread(argc: IntsOut, argv: ProgramArguments, required: Int, provided: IntsOut);
    Finalize => MPI_Finalize();
    Abort => MPI_Abort(comm: Comm, errorcode: ErrorCode);
};
