/* Correct programs of which a known part cannot be checked. */
#include "cases.h"

CASE(whole) {
    double values[10] = {0};
    MPI_Bcast(values, 10, MPI_DOUBLE, 0, WORLD);
}

CASE(three_quarters_untyped) {
    void *anything = calloc(30, sizeof(double));
    whole();
    MPI_Bcast(anything, 30, MPI_DOUBLE, 0, WORLD); /* at: untyped */
}

CASE(messages_alone) {
    double values[10] = {0};
    if (rank == 0) MPI_Send(values, 10, MPI_DOUBLE, 1, 0, WORLD);
    else MPI_Recv(values, 10, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

/* A header and its values share one heap block. */
CASE(header) {
    struct header { long length; } *block = calloc(1, sizeof *block + 4 * sizeof(double));
    MPI_Datatype both;
    MPI_Type_create_struct(2, (int[]){1, 4}, (MPI_Aint[]){0, sizeof *block}, (MPI_Datatype[]){MPI_LONG, MPI_DOUBLE}, &both);
    MPI_Type_commit(&both);
    MPI_Bcast(block, 1, both, 0, WORLD);
    MPI_Bcast(block + 1, 4, MPI_DOUBLE, 0, WORLD);
}
