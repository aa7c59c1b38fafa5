/* Programs whose messages and times are known. */
#include "cases.h"

/* In each step a rank sends one double more than its number to the next, and the last rank works longest.
 * Each prints the seconds that it worked for. */
CASE(last_rank_is_slow) {
    double out[8] = {0}, in[8], worked = 0;
    for (int step = 0; step < 4; step++) {
        int to = (rank + 1) % size, from = (rank + size - 1) % size;
        MPI_Sendrecv(out, rank + 1, MPI_DOUBLE, to, 0, in, 8, MPI_DOUBLE, from, 0, WORLD, MPI_STATUS_IGNORE);
        double start = MPI_Wtime();
        usleep(rank == size - 1 ? 200000 : 50000);
        worked += MPI_Wtime() - start;
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    }
    printf("worked %f\n", worked);
}

/* Ranks are numbered backwards in the communicator that carries the message. */
CASE(on_another_communicator) {
    MPI_Comm backwards;
    MPI_Comm_split(WORLD, 0, -rank, &backwards);
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 0, 0, backwards);
    if (rank == size - 1) MPI_Recv(&found, 1, MPI_INT, size - 1, 0, backwards, MPI_STATUS_IGNORE);
    MPI_Comm_free(&backwards);
}
