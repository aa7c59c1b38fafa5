/* Each rank keeps the samples that pass a threshold, and rank 0 gathers them.
 * It has one mistake, which MPI does not notice:
 *
 *     mpicc -g samples.c -o samples
 *     gatherboard trace -n 4 -- ./samples
 *
 * With the argument `fixed`, it is correct. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;

    int count = 2 + rank;
    double *mine = malloc(count * sizeof(double));
    for (int i = 0; i < count; i++) mine[i] = rank + 0.1 * i;

    int *counts = malloc(size * sizeof(int));
    int *displs = malloc(size * sizeof(int));
    MPI_Allgather(&count, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
    int total = 0;
    for (int i = 0; i < size; i++) {
        displs[i] = total;
        total += counts[i];
    }

    /* The mistake: this assumes that every rank kept as many as this one. */
    int room = fixed ? total : size * count;
    double *kept = malloc(room * sizeof(double));
    MPI_Gatherv(mine, count, MPI_DOUBLE, kept, counts, displs, MPI_DOUBLE, 0, MPI_COMM_WORLD);

    if (rank == 0) printf("kept %d samples, the last %.1f\n", total, kept[total - 1]);
    MPI_Finalize();
    return 0;
}
