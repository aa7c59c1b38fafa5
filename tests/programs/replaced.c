/* Moves the file that its argument names over its own, as a rebuild would, and then overruns a buffer. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc > 1 && rename(argv[1], argv[0]) != 0) return 3;
    MPI_Bcast(malloc(4), 2, MPI_INT, 0, MPI_COMM_WORLD); /* at: overrun */
    return MPI_Finalize();
}
