//! The table of functions. `tests/header.rs` holds it against `mpi.h`.
//!
//! A row gives what a function does, then its prototype with a role in place of each C type. A
//! form after `|` shares the parameters before `;`, and adds its own.

use super::{
    Completes::*, Effect::*, Function, Kind::*, Mode::*, Parameter, Pattern::*, Resource as Of,
    Role::*, Side::*, Synchronization as Sync,
};

macro_rules! function {
    ($kind:expr, $name:ident, ($($shared:ident: $shared_role:expr),* $(; $($own:ident: $role:expr),*)?)) => {
        Function::new(stringify!($name), $kind, &[
            $(Parameter { name: stringify!($shared), role: $shared_role },)*
            $($(Parameter { name: stringify!($own), role: $role },)*)?
        ])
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

    NeighborCollective(Allgather) => MPI_Neighbor_allgather(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive), comm: Comm)
        | MPI_Ineighbor_allgather(.., request: NewRequest)
        | MPI_Neighbor_allgather_init(.., info: Info, request: NewPersistentRequest);
    NeighborCollective(Allgather) => MPI_Neighbor_allgatherv(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcounts: Counts(Receive), displs: Displs(Receive), recvtype: Datatype(Receive),
        comm: Comm)
        | MPI_Ineighbor_allgatherv(.., request: NewRequest)
        | MPI_Neighbor_allgatherv_init(.., info: Info, request: NewPersistentRequest);
    NeighborCollective(Alltoall) => MPI_Neighbor_alltoall(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive), comm: Comm)
        | MPI_Ineighbor_alltoall(.., request: NewRequest)
        | MPI_Neighbor_alltoall_init(.., info: Info, request: NewPersistentRequest);
    NeighborCollective(Alltoall) => MPI_Neighbor_alltoallv(
        sendbuf: Buffer(Send), sendcounts: Counts(Send), sdispls: Displs(Send), sendtype: Datatype(Send),
        recvbuf: Buffer(Receive), recvcounts: Counts(Receive), rdispls: Displs(Receive), recvtype: Datatype(Receive),
        comm: Comm)
        | MPI_Ineighbor_alltoallv(.., request: NewRequest)
        | MPI_Neighbor_alltoallv_init(.., info: Info, request: NewPersistentRequest);
    NeighborCollective(Alltoall) => MPI_Neighbor_alltoallw(
        sendbuf: Buffer(Send), sendcounts: Counts(Send), sdispls: AddressDispls(Send), sendtypes: Datatypes(Send),
        recvbuf: Buffer(Receive), recvcounts: Counts(Receive), rdispls: AddressDispls(Receive), recvtypes: Datatypes(Receive),
        comm: Comm)
        | MPI_Ineighbor_alltoallw(.., request: NewRequest)
        | MPI_Neighbor_alltoallw_init(.., info: Info, request: NewPersistentRequest);

    PointToPoint(Standard) => MPI_Send(
        buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send),
        dest: Peer(Send), tag: Tag(Send), comm: Comm)
        | MPI_Isend(.., request: NewRequest)
        | MPI_Send_init(.., request: NewPersistentRequest);
    PointToPoint(Synchronous) => MPI_Ssend(
        buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send),
        dest: Peer(Send), tag: Tag(Send), comm: Comm)
        | MPI_Issend(.., request: NewRequest)
        | MPI_Ssend_init(.., request: NewPersistentRequest);
    PointToPoint(Buffered) => MPI_Bsend(
        buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send),
        dest: Peer(Send), tag: Tag(Send), comm: Comm)
        | MPI_Ibsend(.., request: NewRequest)
        | MPI_Bsend_init(.., request: NewPersistentRequest);
    PointToPoint(Standard) => MPI_Rsend(
        buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send),
        dest: Peer(Send), tag: Tag(Send), comm: Comm)
        | MPI_Irsend(.., request: NewRequest)
        | MPI_Rsend_init(.., request: NewPersistentRequest);
    PointToPoint(Standard) => MPI_Recv(
        buf: Buffer(Receive), count: Count(Receive), datatype: Datatype(Receive),
        source: Peer(Receive), tag: Tag(Receive), comm: Comm; status: Status)
        | MPI_Irecv(.., request: NewRequest)
        | MPI_Recv_init(.., request: NewPersistentRequest);
    PointToPoint(Standard) => MPI_Sendrecv(
        sendbuf: Buffer(Send), sendcount: Count(Send), sendtype: Datatype(Send),
        dest: Peer(Send), sendtag: Tag(Send),
        recvbuf: Buffer(Receive), recvcount: Count(Receive), recvtype: Datatype(Receive),
        source: Peer(Receive), recvtag: Tag(Receive), comm: Comm; status: Status)
        | MPI_Isendrecv(.., request: NewRequest);
    PointToPoint(Standard) => MPI_Sendrecv_replace(
        buf: Buffer(Both), count: Count(Both), datatype: Datatype(Both),
        dest: Peer(Send), sendtag: Tag(Send),
        source: Peer(Receive), recvtag: Tag(Receive), comm: Comm; status: Status)
        | MPI_Isendrecv_replace(.., request: NewRequest);
    PointToPoint(Probe) => MPI_Probe(source: Peer(Receive), tag: Tag(Receive), comm: Comm, status: Status);
    PointToPoint(MatchedProbe) => MPI_Mprobe(
        source: Peer(Receive), tag: Tag(Receive), comm: Comm, message: Message, status: Status);
    PointToPoint(Probe) => MPI_Iprobe(
        source: Peer(Receive), tag: Tag(Receive), comm: Comm, flag: Flag, status: Status);
    PointToPoint(MatchedProbe) => MPI_Improbe(
        source: Peer(Receive), tag: Tag(Receive), comm: Comm, flag: Flag, message: Message, status: Status);
    PointToPoint(MatchedReceive) => MPI_Mrecv(
        buf: Buffer(Receive), count: Count(Receive), datatype: Datatype(Receive),
        message: Message; status: Status)
        | MPI_Imrecv(.., request: NewRequest);

    Unjudged => MPI_Psend_init(
        buf: Other, partitions: Other, count: Other, datatype: Other, dest: Other, tag: Other, comm: Other,
        info: Other, request: Other);
    Unjudged => MPI_Precv_init(
        buf: Other, partitions: Other, count: Other, datatype: Other, dest: Other, tag: Other, comm: Other,
        info: Other, request: Other);

    Start => MPI_Start(request: Requests);
    Start => MPI_Startall(count: Length, array_of_requests: Requests);
    Wait(All) => MPI_Wait(request: Requests, status: Status);
    Wait(All) => MPI_Waitall(count: Length, array_of_requests: Requests, array_of_statuses: Statuses);
    Wait(Any) => MPI_Waitany(count: Length, array_of_requests: Requests, index: CompletedIndex, status: Status);
    Wait(Any) => MPI_Waitsome(
        incount: Length, array_of_requests: Requests, outcount: CompletedCount, array_of_indices: CompletedIndices,
        array_of_statuses: Statuses);
    Test(All) => MPI_Test(request: Requests, flag: Flag, status: Status);
    Test(All) => MPI_Testall(
        count: Length, array_of_requests: Requests, flag: Flag, array_of_statuses: Statuses);
    Test(Any) => MPI_Testany(
        count: Length, array_of_requests: Requests, index: CompletedIndex, flag: Flag, status: Status);
    Test(Any) => MPI_Testsome(
        incount: Length, array_of_requests: Requests, outcount: CompletedCount, array_of_indices: CompletedIndices,
        array_of_statuses: Statuses);
    Cancel => MPI_Cancel(request: Requests);
    RequestFree => MPI_Request_free(request: Requests);
    RequestStatus => MPI_Request_get_status(request: Request, flag: Flag, status: Status);
    StatusToFortran => MPI_Status_c2f(c_status: Other, f_status: FortranStatus);

    CommDup => MPI_Comm_dup(comm: Comm, newcomm: New(Of::Comm))
        | MPI_Comm_idup(.., request: NewRequest);
    CommDup => MPI_Comm_dup_with_info(comm: Comm, info: Info, newcomm: New(Of::Comm))
        | MPI_Comm_idup_with_info(.., request: NewRequest);
    CommDerive => MPI_Comm_split(comm: Comm, color: Other, key: Other, newcomm: New(Of::Comm));
    CommDerive => MPI_Comm_split_type(
        comm: Comm, split_type: Other, key: Other, info: Info, newcomm: New(Of::Comm));
    CommDerive => MPI_Comm_create(comm: Comm, group: Group, newcomm: New(Of::Comm));
    CommDerive => MPI_Cart_create(
        comm_old: Comm, ndims: Other, dims: Other, periods: Other, reorder: Other, comm_cart: New(Of::Comm));
    CommDerive => MPI_Cart_sub(comm: Comm, remain_dims: Other, newcomm: New(Of::Comm));
    CommDerive => MPI_Graph_create(
        comm_old: Comm, nnodes: Other, index: Other, edges: Other, reorder: Other, comm_graph: New(Of::Comm));
    CommDerive => MPI_Dist_graph_create(
        comm_old: Comm, n: Other, sources: Other, degrees: Other, destinations: Other, weights: Other, info: Info,
        reorder: Other, comm_dist_graph: New(Of::Comm));
    CommDerive => MPI_Dist_graph_create_adjacent(
        comm_old: Comm, indegree: Other, sources: Other, sourceweights: Other, outdegree: Other,
        destinations: Other, destweights: Other, info: Info, reorder: Other, comm_dist_graph: New(Of::Comm));
    CommDerive => MPI_Intercomm_merge(intercomm: Comm, high: Other, newintracomm: New(Of::Comm));
    CommCreateGroup => MPI_Comm_create_group(comm: Comm, group: Group, tag: Tag(Both), newcomm: New(Of::Comm));
    IntercommCreate => MPI_Intercomm_create(
        local_comm: Comm, local_leader: Other, peer_comm: Other, remote_leader: Other, tag: Tag(Both),
        newintercomm: New(Of::Comm));
    CommConnect => MPI_Comm_accept(
        port_name: Other, info: Info, root: Root, comm: Comm, newcomm: New(Of::Comm));
    CommConnect => MPI_Comm_connect(
        port_name: Other, info: Info, root: Root, comm: Comm, newcomm: New(Of::Comm));
    Spawn => MPI_Comm_spawn(
        command: Command, argv: Arguments, maxprocs: Other, info: Info, root: Root, comm: Comm,
        intercomm: New(Of::Comm), array_of_errcodes: Other);
    Spawn => MPI_Comm_spawn_multiple(
        count: Length, array_of_commands: Commands, array_of_argv: ArgumentLists, array_of_maxprocs: Other,
        array_of_info: Infos, root: Root, comm: Comm, intercomm: New(Of::Comm), array_of_errcodes: Other);
    CommFromGroups => MPI_Comm_create_from_group(
        group: Group, stringtag: StringTag, info: Info, errhandler: Other, newcomm: New(Of::Comm));
    CommFromGroups => MPI_Intercomm_create_from_groups(
        local_group: Group, local_leader: Other, remote_group: Other, remote_leader: Other, stringtag: StringTag,
        info: Info, errhandler: Other, newintercomm: New(Of::Comm));
    Free => MPI_Comm_free(comm: Freed(Of::Comm));
    Free => MPI_Comm_disconnect(comm: Freed(Of::Comm));
    Query => MPI_Comm_rank(comm: Other, rank: Other);
    Query => MPI_Comm_size(comm: Other, size: Other);

    Create => MPI_Type_contiguous(count: Blocks, oldtype: OldType, newtype: New(Of::Datatype));
    Create => MPI_Type_vector(
        count: Blocks, blocklength: BlockLength, stride: Other, oldtype: OldType, newtype: New(Of::Datatype));
    Create => MPI_Type_create_hvector(
        count: Blocks, blocklength: BlockLength, stride: Other, oldtype: OldType, newtype: New(Of::Datatype));
    Create => MPI_Type_indexed(
        count: Blocks, array_of_blocklengths: BlockLengths, array_of_displacements: BlockDispls, oldtype: OldType,
        newtype: New(Of::Datatype));
    Create => MPI_Type_create_hindexed(
        count: Blocks, array_of_blocklengths: BlockLengths, array_of_displacements: BlockOffsets, oldtype: OldType,
        newtype: New(Of::Datatype));
    Create => MPI_Type_create_indexed_block(
        count: Blocks, blocklength: BlockLength, array_of_displacements: BlockDispls, oldtype: OldType,
        newtype: New(Of::Datatype));
    Create => MPI_Type_create_hindexed_block(
        count: Blocks, blocklength: BlockLength, array_of_displacements: BlockOffsets, oldtype: OldType,
        newtype: New(Of::Datatype));
    Create => MPI_Type_create_struct(
        count: Blocks, array_of_blocklengths: BlockLengths, array_of_displacements: BlockOffsets,
        array_of_types: OldTypes, newtype: New(Of::Datatype));
    Create => MPI_Type_create_subarray(
        ndims: Length, array_of_sizes: Sizes, array_of_subsizes: Subsizes, array_of_starts: Starts, order: Other,
        oldtype: OldType, newtype: New(Of::Datatype));
    Create => MPI_Type_create_darray(
        size: Other, rank: Other, ndims: Other, array_of_gsizes: Other, array_of_distribs: Other,
        array_of_dargs: Other, array_of_psizes: Other, order: Other, oldtype: OldType, newtype: New(Of::Datatype));
    Create => MPI_Type_create_resized(oldtype: OldType, lb: Other, extent: Other, newtype: New(Of::Datatype));
    Create => MPI_Type_hvector(
        count: Other, blocklength: Other, stride: Other, oldtype: OldType, newtype: New(Of::Datatype));
    Create => MPI_Type_hindexed(
        count: Other, array_of_blocklengths: Other, array_of_displacements: Other, oldtype: OldType,
        newtype: New(Of::Datatype));
    Create => MPI_Type_struct(
        count: Other, array_of_blocklengths: Other, array_of_displacements: Other, array_of_types: Other,
        newtype: New(Of::Datatype));
    TypeDup => MPI_Type_dup(oldtype: OldType, newtype: New(Of::Datatype));
    TypeCommit => MPI_Type_commit(datatype: CommittedType);
    TypeQuery => MPI_Type_get_contents(
        datatype: OldType, max_integers: Other, max_addresses: Other, max_datatypes: Other,
        array_of_integers: Other, array_of_addresses: Other, array_of_datatypes: InnerTypes);
    TypeQuery => MPI_Type_get_contents_c(
        datatype: OldType, max_integers: Other, max_addresses: Other, max_large_counts: Other, max_datatypes: Other,
        array_of_integers: Other, array_of_addresses: Other, array_of_large_counts: Other,
        array_of_datatypes: InnerTypes);
    Free => MPI_Type_free(datatype: Freed(Of::Datatype));
    Local => MPI_Pack(
        inbuf: Buffer(Send), incount: Count(Send), datatype: Datatype(Send), outbuf: Other, outsize: Other,
        position: Other, comm: Other);
    Local => MPI_Unpack(
        inbuf: Other, insize: Other, position: Other, outbuf: Buffer(Receive), outcount: Count(Receive),
        datatype: Datatype(Receive), comm: Other);
    Local => MPI_Reduce_local(
        inbuf: Buffer(Send), inoutbuf: Buffer(Receive), count: Count(Both), datatype: Datatype(Both), op: Other);

    Create => MPI_Comm_group(comm: Other, group: New(Of::Group));
    Create => MPI_Comm_remote_group(comm: Other, group: New(Of::Group));
    Create => MPI_Win_get_group(win: Other, group: New(Of::Group));
    Create => MPI_File_get_group(fh: Other, group: New(Of::Group));
    Create => MPI_Group_from_session_pset(session: Other, pset_name: Other, newgroup: New(Of::Group));
    Create => MPI_Group_union(group1: Other, group2: Other, newgroup: New(Of::Group));
    Create => MPI_Group_intersection(group1: Other, group2: Other, newgroup: New(Of::Group));
    Create => MPI_Group_difference(group1: Other, group2: Other, newgroup: New(Of::Group));
    Create => MPI_Group_incl(group: Other, n: Other, ranks: Other, newgroup: New(Of::Group));
    Create => MPI_Group_excl(group: Other, n: Other, ranks: Other, newgroup: New(Of::Group));
    Create => MPI_Group_range_incl(group: Other, n: Other, ranges: Other, newgroup: New(Of::Group));
    Create => MPI_Group_range_excl(group: Other, n: Other, ranges: Other, newgroup: New(Of::Group));
    Free => MPI_Group_free(group: Freed(Of::Group));
    Create => MPI_Op_create(user_fn: Other, commute: Other, op: New(Of::Op));
    Free => MPI_Op_free(op: Freed(Of::Op));

    WindowCreate => MPI_Win_create(
        base: Base, size: Size, disp_unit: DispUnit, info: Info, comm: Comm, win: New(Of::Window));
    WindowCreate => MPI_Win_allocate(
        size: Size, disp_unit: DispUnit, info: Info, comm: Comm, baseptr: Other, win: New(Of::Window));
    WindowCreate => MPI_Win_allocate_shared(
        size: Size, disp_unit: DispUnit, info: Info, comm: Comm, baseptr: Other, win: New(Of::Window));
    WindowCreate => MPI_Win_create_dynamic(info: Info, comm: Comm, win: New(Of::Window));
    WindowAttach => MPI_Win_attach(win: Window, base: Base, size: Size);
    Free => MPI_Win_free(win: Freed(Of::Window));
    WindowSync(Sync::Fence) => MPI_Win_fence(assert: Assert, win: Window);
    WindowSync(Sync::Lock) => MPI_Win_lock(lock_type: Other, rank: Peer(Target), assert: Assert, win: Window);
    WindowSync(Sync::Lock) => MPI_Win_lock_all(assert: Assert, win: Window);
    WindowSync(Sync::Unlock) => MPI_Win_unlock(rank: Peer(Target), win: Window);
    WindowSync(Sync::Unlock) => MPI_Win_unlock_all(win: Window);
    WindowSync(Sync::Flush) => MPI_Win_flush(rank: Peer(Target), win: Window);
    WindowSync(Sync::Flush) => MPI_Win_flush_all(win: Window);
    WindowSync(Sync::FlushLocal) => MPI_Win_flush_local(rank: Peer(Target), win: Window);
    WindowSync(Sync::FlushLocal) => MPI_Win_flush_local_all(win: Window);
    WindowSync(Sync::Start) => MPI_Win_start(group: Group, assert: Assert, win: Window);
    WindowSync(Sync::Complete) => MPI_Win_complete(win: Window);
    WindowSync(Sync::Post) => MPI_Win_post(group: Group, assert: Assert, win: Window);
    WindowSync(Sync::Wait) => MPI_Win_wait(win: Window);
    WindowSync(Sync::Wait) => MPI_Win_test(win: Window, flag: Flag);
    OneSided(Put) => MPI_Put(
        origin_addr: Buffer(Send), origin_count: Count(Send), origin_datatype: Datatype(Send),
        target_rank: Peer(Target), target_disp: TargetDisp, target_count: Count(Target), target_datatype: Datatype(Target),
        win: Window)
        | MPI_Rput(.., request: NewRequest);
    OneSided(Get) => MPI_Get(
        origin_addr: Buffer(Receive), origin_count: Count(Receive), origin_datatype: Datatype(Receive),
        target_rank: Peer(Target), target_disp: TargetDisp, target_count: Count(Target), target_datatype: Datatype(Target),
        win: Window)
        | MPI_Rget(.., request: NewRequest);
    OneSided(Accumulate) => MPI_Accumulate(
        origin_addr: Buffer(Send), origin_count: Count(Send), origin_datatype: Datatype(Send),
        target_rank: Peer(Target), target_disp: TargetDisp, target_count: Count(Target), target_datatype: Datatype(Target),
        op: Op, win: Window)
        | MPI_Raccumulate(.., request: NewRequest);
    OneSided(Accumulate) => MPI_Get_accumulate(
        origin_addr: Buffer(Send), origin_count: Count(Send), origin_datatype: Datatype(Send),
        result_addr: Buffer(Receive), result_count: Count(Receive), result_datatype: Datatype(Receive),
        target_rank: Peer(Target), target_disp: TargetDisp, target_count: Count(Target), target_datatype: Datatype(Target),
        op: Op, win: Window)
        | MPI_Rget_accumulate(.., request: NewRequest);
    OneSided(Accumulate) => MPI_Fetch_and_op(
        origin_addr: Buffer(Send), result_addr: Buffer(Receive), datatype: Datatype(Both),
        target_rank: Peer(Target), target_disp: TargetDisp, op: Op, win: Window);
    OneSided(Accumulate) => MPI_Compare_and_swap(
        origin_addr: Buffer(Send), compare_addr: Other, result_addr: Buffer(Receive), datatype: Datatype(Both),
        target_rank: Peer(Target), target_disp: TargetDisp, win: Window);

    FileOpen => MPI_File_open(comm: Comm, filename: Other, amode: Other, info: Info, fh: New(Of::File));
    Free => MPI_File_close(fh: Freed(Of::File));
    FileCollective => MPI_File_set_view(
        fh: File, disp: Other, etype: Etype, filetype: Filetype, datarep: Other, info: Info);
    TypeQuery => MPI_File_get_view(fh: Other, disp: Other, etype: EtypeOut, filetype: FiletypeOut, datarep: Other);
    FileCollective => MPI_File_set_size(fh: File, size: Other);
    FileCollective => MPI_File_preallocate(fh: File, size: Other);
    FileCollective => MPI_File_set_info(fh: File, info: Info);
    FileCollective => MPI_File_set_atomicity(fh: File, flag: Other);
    FileCollective => MPI_File_seek_shared(fh: File, offset: Other, whence: Other);
    FileCollective => MPI_File_sync(fh: File);
    FileIndependent => MPI_File_read(
        fh: File, buf: Buffer(Receive), count: Count(Receive), datatype: Datatype(Receive); status: Status)
        | MPI_File_iread(.., request: NewRequest);
    FileIndependent => MPI_File_read_at(
        fh: File, offset: Other, buf: Buffer(Receive), count: Count(Receive), datatype: Datatype(Receive); status: Status)
        | MPI_File_iread_at(.., request: NewRequest);
    FileIndependent => MPI_File_read_shared(
        fh: File, buf: Buffer(Receive), count: Count(Receive), datatype: Datatype(Receive); status: Status)
        | MPI_File_iread_shared(.., request: NewRequest);
    FileCollective => MPI_File_read_all(
        fh: File, buf: Buffer(Receive), count: Count(Receive), datatype: Datatype(Receive); status: Status)
        | MPI_File_iread_all(.., request: NewRequest)
        | MPI_File_read_all_begin(..,);
    FileCollective => MPI_File_read_all_end(fh: File, buf: Other, status: Status);
    FileCollective => MPI_File_read_at_all(
        fh: File, offset: Other, buf: Buffer(Receive), count: Count(Receive), datatype: Datatype(Receive); status: Status)
        | MPI_File_iread_at_all(.., request: NewRequest)
        | MPI_File_read_at_all_begin(..,);
    FileCollective => MPI_File_read_at_all_end(fh: File, buf: Other, status: Status);
    FileCollective => MPI_File_read_ordered(
        fh: File, buf: Buffer(Receive), count: Count(Receive), datatype: Datatype(Receive); status: Status)
        | MPI_File_read_ordered_begin(..,);
    FileCollective => MPI_File_read_ordered_end(fh: File, buf: Other, status: Status);
    FileIndependent => MPI_File_write(
        fh: File, buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send); status: Status)
        | MPI_File_iwrite(.., request: NewRequest);
    FileIndependent => MPI_File_write_at(
        fh: File, offset: Other, buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send); status: Status)
        | MPI_File_iwrite_at(.., request: NewRequest);
    FileIndependent => MPI_File_write_shared(
        fh: File, buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send); status: Status)
        | MPI_File_iwrite_shared(.., request: NewRequest);
    FileCollective => MPI_File_write_all(
        fh: File, buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send); status: Status)
        | MPI_File_iwrite_all(.., request: NewRequest)
        | MPI_File_write_all_begin(..,);
    FileCollective => MPI_File_write_all_end(fh: File, buf: Other, status: Status);
    FileCollective => MPI_File_write_at_all(
        fh: File, offset: Other, buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send); status: Status)
        | MPI_File_iwrite_at_all(.., request: NewRequest)
        | MPI_File_write_at_all_begin(..,);
    FileCollective => MPI_File_write_at_all_end(fh: File, buf: Other, status: Status);
    FileCollective => MPI_File_write_ordered(
        fh: File, buf: Buffer(Send), count: Count(Send), datatype: Datatype(Send); status: Status)
        | MPI_File_write_ordered_begin(..,);
    FileCollective => MPI_File_write_ordered_end(fh: File, buf: Other, status: Status);

    Init => MPI_Init(argc: Other, argv: Other);
    Init => MPI_Init_thread(argc: Other, argv: Other, required: Other, provided: Other);
    Finalize => MPI_Finalize();
    SessionInit => MPI_Session_init(info: Info, errhandler: Other, session: Session);
    SessionFinalize => MPI_Session_finalize(session: Session);
    Abort => MPI_Abort(comm: Comm, errorcode: ErrorCode);
};
