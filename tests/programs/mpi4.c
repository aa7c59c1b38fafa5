/* Programs for two ranks that need MPI 4, and use its sessions alone. The argument chooses one. */
#include <mpi.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank, in[2] = {0}, out[2];
    MPI_Session session;
    MPI_Group all;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Comm_create_from_group(all, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&all);
    MPI_Comm_rank(comm, &rank);
#define IS(name) (strcmp(argv[1], name) == 0)
    MPI_Op op = IS("ops_differ") && rank ? MPI_MAX : MPI_SUM;
    MPI_Allreduce_init(in, out, 2, MPI_INT, op, comm, MPI_INFO_NULL, &request); /* at: persistent */
    MPI_Start(&request);
    in[0] += IS("changed");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    MPI_Bcast_c(in, IS("too_long") ? 3 : 2, MPI_INT, 0, comm); /* at: too_long */
    if (IS("partitioned")) {
        if (rank == 0) MPI_Psend_init(in, 1, 2, MPI_INT, 1, 0, comm, MPI_INFO_NULL, &request);
        if (rank == 1) MPI_Precv_init(in, 1, 2, MPI_INT, 0, 0, comm, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        if (rank == 0) MPI_Pready(0, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    }
    MPI_Comm_free(&comm);
    return MPI_Session_finalize(&session);
}
