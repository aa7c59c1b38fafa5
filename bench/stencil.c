/* Jacobi iteration on a strip of a cylinder: a halo exchange and one collective call a step.
 * Arguments: rows on each rank, steps. Prints the seconds that the steps took, elapsed and on the CPU. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WIDTH = 256 };

int main(int argc, char **argv) {
    int rank, size, rows = atoi(argv[1]), steps = atoi(argv[2]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int above = (rank + size - 1) % size, below = (rank + 1) % size;
    double(*now)[WIDTH] = malloc((rows + 2) * sizeof *now), (*next)[WIDTH] = malloc((rows + 2) * sizeof *next);
    for (int i = 0; i < rows + 2; i++)
        for (int j = 0; j < WIDTH; j++) now[i][j] = next[i][j] = j == 0 ? 2 : 1;

    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime(), residual = 0;
    clock_t cpu = clock();
    for (int step = 0; step < steps; step++) {
        MPI_Request requests[4];
        MPI_Irecv(now[0], WIDTH, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(now[rows + 1], WIDTH, MPI_DOUBLE, below, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(now[1], WIDTH, MPI_DOUBLE, above, 1, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(now[rows], WIDTH, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);

        double change = 0;
        for (int i = 1; i <= rows; i++)
            for (int j = 1; j < WIDTH - 1; j++) {
                next[i][j] = 0.25 * (now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1]);
                change += fabs(next[i][j] - now[i][j]);
            }
        MPI_Allreduce(&change, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        double(*swap)[WIDTH] = now;
        now = next, next = swap;
    }
    double on_cpu = (double)(clock() - cpu) / CLOCKS_PER_SEC;
    if (rank == 0) printf("%.6f %.6f %.17g\n", MPI_Wtime() - start, on_cpu, residual);
    MPI_Finalize();
    return 0;
}
