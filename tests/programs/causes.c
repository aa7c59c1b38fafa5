/* Mistakes that break several rules at once, or that involve several lines or numberings of ranks. */
#include "cases.h"

CASE(floats_as_doubles) {
    float mine[4] = {0}, all[8];
    MPI_Gather(mine, 4, MPI_DOUBLE, all, 4, MPI_DOUBLE, 0, WORLD); /* at: floats_as_doubles */
}

CASE(wrong_type_and_short) {
    float values[4] = {0};
    MPI_Bcast(values, 6, MPI_DOUBLE, 0, WORLD);
}

CASE(one_end_mistyped) {
    double values[4] = {0};
    if (rank == 0) MPI_Bcast(values, 4, MPI_DOUBLE, 0, WORLD);
    else MPI_Bcast(values, 4, MPI_FLOAT, 0, WORLD); /* at: one_end_mistyped */
}

CASE(count_is_total) {
    int mine[3] = {0}, all[6];
    MPI_Gather(mine, 3, MPI_INT, all, 6, MPI_INT, 0, WORLD); /* at: count_is_total */
}

CASE(counts_in_bytes) {
    double mine[3] = {0}, all[6];
    MPI_Gather(mine, sizeof mine, MPI_DOUBLE, all, sizeof mine, MPI_DOUBLE, 0, WORLD); /* at: counts_in_bytes */
}

CASE(one_count_too_large) {
    int mine[2] = {0}, sums[2];
    MPI_Reduce(mine, sums, 3, MPI_INT, MPI_SUM, 0, WORLD); /* at: one_count_too_large */
}

CASE(two_lines) {
    int values[4] = {0};
    if (rank == 0) MPI_Bcast(values, 3, MPI_INT, 0, WORLD); /* at: two_lines */
    else MPI_Bcast(values, 4, MPI_INT, 0, WORLD); /* at: two_lines_others */
}

static MPI_Comm upper_half(void) {
    MPI_Comm half;
    MPI_Comm_split(WORLD, rank / 2, rank, &half);
    return half;
}

CASE(split_overrun) {
    int counts[] = {2, 3}, displs[] = {0, 2}, mine[3] = {0}, *all = malloc((rank < 2 ? 5 : 4) * sizeof(int));
    MPI_Gatherv(mine, counts[rank % 2], MPI_INT, all, counts, displs, MPI_INT, 0, upper_half()); /* at: split_overrun */
}

CASE(split_overlap) {
    int counts[] = {2, 2}, displs[] = {0, rank < 2 ? 2 : 1}, mine[2] = {0}, all[4];
    MPI_Gatherv(mine, 2, MPI_INT, all, counts, displs, MPI_INT, 0, upper_half()); /* at: split_overlap */
}

CASE(split_negative) {
    int counts[] = {1, rank < 2 ? 1 : -1}, displs[] = {0, 1}, all[2];
    MPI_Gatherv(&rank, 1, MPI_INT, all, counts, displs, MPI_INT, 0, upper_half()); /* at: split_negative */
}

/* The variables OP and TYPE index these lists. */
CASE(reduces) {
    MPI_Op ops[] = {MPI_SUM, MPI_LAND};
    MPI_Datatype types[] = {MPI_INT, MPI_INTEGER, MPI_WCHAR, MPI_CHAR, MPI_BYTE};
    char values[8] = {0};
    MPI_Allreduce(MPI_IN_PLACE, values, 1, types[atoi(getenv("TYPE"))], ops[atoi(getenv("OP"))], WORLD);
}
