/* Programs for how a rank is launched, watched and recorded. */
#include <signal.h>

#include "cases.h"

CASE(fine) {
    int value = rank, sum;
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, WORLD);
}

CASE(mismatched) {
    int value = rank, result;
    MPI_Allreduce(&value, &result, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, WORLD); /* at: mismatched */
}

CASE(overruns) {
    int value = rank, *all = malloc(sizeof(int));
    MPI_Gather(&value, 1, MPI_INT, all, 1, MPI_INT, 0, WORLD); /* at: overruns */
}

/* The bytes past its end are the allocator's padding, so the program can go on. */
CASE(overreads_often) {
    int *values = calloc(rank ? 2 : 1, sizeof(int));
    for (int i = 0; i < 2000; i++) MPI_Bcast(values, 2, MPI_INT, 0, WORLD); /* at: overreads_often */
}

CASE(reads_twice) {
    int values[2] = {0}, counts[2] = {1, 1}, displs[2] = {0, 0}, own;
    MPI_Scatterv(values, counts, displs, MPI_INT, &own, 1, MPI_INT, 0, WORLD);
}

CASE(hangs) {
    int value;
    if (rank == 0) puts("hanging"), fflush(stdout);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 5, WORLD, MPI_STATUS_IGNORE); /* at: hangs */
}

CASE(sleeps) {
    mismatched();
    MPI_Barrier(WORLD);
    if (rank == 0) puts("asleep"), fflush(stdout);
    pause();
}

CASE(is_killed) {
    MPI_Barrier(WORLD);
    if (rank == 1) raise(SIGKILL);
    MPI_Barrier(WORLD);
}

CASE(doubles_stdin) {
    int value = 0;
    if (rank == 0 && scanf("%d", &value) != 1) MPI_Abort(WORLD, 9);
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    if (rank == size - 1) printf("%d\n", 2 * value);
}

CASE(child) {
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    mismatched();
    MPI_Comm_disconnect(&parent);
}

CASE(spawns) {
    MPI_Comm children = spawn("child", 2);
    MPI_Comm_disconnect(&children);
}

/* A halo exchange and a reduction in each step: six calls. */
CASE(steady) {
    double edge[2] = {0}, halo[2], change = 1, sum;
    for (int step = atoi(getenv("STEPS")); step > 0; step--) {
        MPI_Request requests[4];
        MPI_Status statuses[4];
        for (int side = 0; side < 2; side++) {
            MPI_Irecv(&halo[side], 1, MPI_DOUBLE, 1 - rank, side, WORLD, &requests[side]);
            MPI_Isend(&edge[side], 1, MPI_DOUBLE, 1 - rank, side, WORLD, &requests[2 + side]);
        }
        MPI_Waitall(4, requests, statuses);
        MPI_Allreduce(&change, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    }
}

/* Its log does not pack well. */
CASE(unsteady) {
    double value = 0;
    for (int step = 0; step < 30000; step++) {
        int tag = rand() % 30000;
        MPI_Sendrecv_replace(&value, 1, MPI_DOUBLE, 1 - rank, tag, 1 - rank, tag, WORLD, MPI_STATUS_IGNORE);
    }
}
