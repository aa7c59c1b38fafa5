/* Loads that strain a trace: `load blocks N` keeps N small heap blocks, and `load pending N` has N pending requests.
 * Rank 0 prints the seconds that this took, and its peak memory in KiB. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, count = atoi(argv[2]);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double started = MPI_Wtime();
    if (!strcmp(argv[1], "blocks")) {
        for (int i = 0; i < count; i++) *(volatile char *)malloc(24) = 1;
    } else {
        int *values = calloc(count, sizeof *values);
        MPI_Request *requests = malloc(count * sizeof *requests);
        for (int i = 0; rank == 0 && i < count; i++) MPI_Irecv(&values[i], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Barrier(MPI_COMM_WORLD);
        for (int i = 0; rank == 1 && i < count; i++) MPI_Send(&i, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        if (rank == 0) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (rank == 0) printf("%f %ld\n", MPI_Wtime() - started, usage.ru_maxrss);
    return MPI_Finalize();
}
