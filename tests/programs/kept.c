/* The program of the recordings in tests/upgrade/recordings. Their test names its lines, so add only at the end. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, result;
    double edge[4] = {0}, halo[4];
    MPI_Datatype pair;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Type_vector(2, 1, 2, MPI_DOUBLE, &pair);
    MPI_Type_commit(&pair);
    for (int step = 0; step < 10000; step++) {
        MPI_Request request;
        MPI_Irecv(halo, 2, MPI_DOUBLE, 1 - rank, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
        MPI_Send(edge, 1, pair, 1 - rank, step % 3, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Bcast(edge, 4, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    MPI_Type_free(&pair);
    MPI_Allreduce(&rank, &result, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
