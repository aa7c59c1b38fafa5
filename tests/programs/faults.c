/* Programs with one mistake each. */
#include <signal.h>
#include <stddef.h>

#include "cases.h"

/* Buffer sizes. */

CASE(heap_gatherv) {
    int counts[] = {1, 2, 4, 6}, displs[] = {0, 1, 3, 7}, mine[6] = {0};
    int *all = malloc(10 * sizeof(int)); /* at: heap_gatherv_block */
    MPI_Gatherv(mine, counts[rank], MPI_INT, all, counts, displs, MPI_INT, 0, WORLD); /* at: heap_gatherv */
}

CASE(displs_in_bytes) {
    int counts[] = {2, 2}, displs[] = {0, 2 * sizeof(double)};
    double mine[2] = {0}, *all = calloc(4, sizeof(double));
    MPI_Allgatherv(mine, 2, MPI_DOUBLE, all, counts, displs, MPI_DOUBLE, WORLD); /* at: displs_in_bytes */
}

static float table[5];

CASE(static_scatterv) {
    int counts[] = {3, 3}, displs[] = {0, 3};
    float mine[3];
    MPI_Scatterv(table, counts, displs, MPI_FLOAT, mine, 3, MPI_FLOAT, 0, WORLD); /* at: static_scatterv */
}

__attribute__((noinline)) static void share(void *buffer, int count) {
    MPI_Bcast(buffer, count, MPI_INT, 0, WORLD); /* at: callers_stack */
}

CASE(callers_stack) {
    int settings[4] = {0};
    share(settings, 5);
}

CASE(short_at_receivers) {
    int *values = calloc(rank == 0 ? 8 : 4, sizeof(int));
    MPI_Bcast(values, 8, MPI_INT, 0, WORLD); /* at: short_at_receivers */
}

CASE(stray_ampersand) {
    int *values = calloc(8, sizeof(int));
    MPI_Bcast(&values, 8, MPI_INT, 0, WORLD); /* at: stray_ampersand */
}

static void *gathered;

CASE(stray_ampersand_at_root) {
    int mine[4] = {0};
    gathered = calloc(8, sizeof(int));
    MPI_Gather(mine, 4, MPI_INT, &gathered, 4, MPI_INT, 0, WORLD); /* at: stray_ampersand_at_root */
}

CASE(array_of_one_pointer) {
    int *rows[1] = {0};
    MPI_Bcast(rows, 16, MPI_BYTE, 0, WORLD); /* at: array_of_one_pointer */
}

CASE(already_freed) {
    int *volatile values = calloc(8, sizeof(int));
    free(values);
    MPI_Bcast(values, 8, MPI_INT, 0, WORLD);
}

CASE(receive_too_long) {
    static int out[8], in[4];
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Send(out, 4, MPI_INT, 0, 0, WORLD);
    if (rank == 0) MPI_Recv(in, 8, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); /* at: receive_too_long */
}

CASE(variable_length) {
    int each[size - 1];
    MPI_Allgather(&rank, 1, MPI_INT, each, 1, MPI_INT, WORLD); /* at: variable_length */
}

CASE(shrunk_by_realloc) {
    double *sums = realloc(calloc(100, sizeof(double)), 10 * sizeof(double));
    MPI_Allreduce(MPI_IN_PLACE, sums, 100, MPI_DOUBLE, MPI_SUM, WORLD); /* at: shrunk_by_realloc */
}

CASE(late_overrun) {
    int *history = malloc(1000 * sizeof(int));
    for (int step = 0; step <= 1000; step++)
        MPI_Allreduce(&step, history + step, 1, MPI_INT, MPI_MAX, WORLD); /* at: late_overrun */
}

CASE(alltoallv_send) {
    int counts[] = {2, 2}, displs[] = {0, 2}, in[4];
    int *out = calloc(rank == 1 ? 3 : 4, sizeof(int));
    MPI_Alltoallv(out, counts, displs, MPI_INT, in, counts, displs, MPI_INT, WORLD); /* at: alltoallv_send */
}

CASE(column_not_resized) {
    double matrix[4][2] = {{0}}, column[4];
    MPI_Datatype type;
    MPI_Type_vector(4, 1, 2, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    MPI_Scatter(matrix, 1, type, column, 4, MPI_DOUBLE, 0, WORLD); /* at: column_not_resized */
}

CASE(reduce_scatter_short) {
    int shares[] = {2, 3}, operand[4] = {0}, mine[3];
    MPI_Reduce_scatter(operand, mine, shares, MPI_INT, MPI_SUM, WORLD); /* at: reduce_scatter_short */
}

CASE(short_counts) {
    int counts[2] = {1, 1}, displs[3] = {0, 1, 2}, all[3];
    MPI_Gatherv(&rank, 1, MPI_INT, all, counts, displs, MPI_INT, 0, WORLD); /* at: short_counts */
}

CASE(overlapping_blocks) {
    int counts[] = {3, 3}, displs[] = {0, 2}, mine[3] = {0}, all[6];
    MPI_Request request;
    MPI_Igatherv(mine, 3, MPI_INT, all, counts, displs, MPI_INT, 1, WORLD, &request); /* at: overlapping_blocks */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

CASE(alltoallw_in_elements) {
    int counts[] = {8, 8}, good[] = {0, 8}, bad[] = {0, 2};
    char out[16] = {0}, in[16];
    MPI_Datatype types[] = {MPI_CHAR, MPI_CHAR};
    MPI_Alltoallw(out, counts, good, types, in, counts, bad, types, WORLD); /* at: alltoallw_in_elements */
}

/* Declared types. */

CASE(long_as_int) {
    long totals[4] = {0};
    MPI_Bcast(totals, 4, MPI_INT, 0, WORLD); /* at: long_as_int */
}

CASE(heap_long_as_int) {
    long *totals = calloc(4, sizeof(long));
    MPI_Bcast(totals, 4, MPI_INT, 0, WORLD); /* at: heap_long_as_int */
    free(totals);
}

CASE(member_as_float) {
    struct { int n; struct { double *u; } field; } grid = {8, {calloc(8, sizeof(double))}};
    MPI_Bcast(grid.field.u, grid.n, MPI_FLOAT, 0, WORLD); /* at: member_as_float */
    free(grid.field.u);
}

struct mesh { struct mesh *next; long *cells; };

CASE(member_behind_pointer) {
    struct mesh *mesh = calloc(1, sizeof *mesh);
    mesh->next = mesh;
    mesh->cells = calloc(4, sizeof(long));
    MPI_Bcast(mesh->cells, 4, MPI_INT, 0, WORLD); /* at: member_behind_pointer */
    free(mesh->cells), free(mesh);
}

CASE(pointer_that_fits) {
    double *sum = calloc(1, sizeof(double));
    MPI_Bcast(&sum, 1, MPI_DOUBLE, 0, WORLD); /* at: pointer_that_fits */
}

CASE(row_pointers) {
    double **rows = calloc(4, sizeof *rows);
    MPI_Bcast(rows, 4, MPI_DOUBLE, 0, WORLD); /* at: row_pointers */
    free(rows);
}

CASE(through_void) {
    void *anything = calloc(8, sizeof(double));
    MPI_Bcast(anything, 8, MPI_FLOAT, 0, WORLD); /* at: through_void */
}

CASE(wide_counts) {
    size_t counts[] = {1, 1};
    int displs[] = {0, 1}, all[2];
    MPI_Gatherv(&rank, 1, MPI_INT, all, (int *)counts, displs, MPI_INT, 0, WORLD); /* at: wide_counts */
}

CASE(struct_extent) {
    struct __attribute__((aligned(32))) cell { double value; int id; } mine[2] = {{0}}, all[4];
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &type);
    MPI_Type_commit(&type);
    MPI_Gather(mine, 2, type, all, 2, type, 0, WORLD); /* at: struct_extent */
}

/* Across ranks. */

CASE(float_at_root) {
    float narrow[6] = {0}, sums[6];
    double wide[6] = {0};
    void *mine = rank == 0 ? (void *)narrow : (void *)wide;
    MPI_Reduce(mine, sums, 6, rank == 0 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, 0, WORLD); /* at: float_at_root */
}

CASE(alltoallv_counts) {
    int sent[] = {1, rank == 0 ? 2 : 1}, expected[] = {1, 1}, displs[] = {0, 2}, out[4] = {0}, in[4];
    MPI_Alltoallv(out, sent, displs, MPI_INT, in, expected, displs, MPI_INT, WORLD); /* at: alltoallv_counts */
}

CASE(roots_differ) {
    int value = 0;
    MPI_Bcast(&value, 1, MPI_INT, rank, WORLD); /* at: roots_differ */
}

CASE(ops_differ_late) {
    int total;
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    for (int step = 0; step < 50000; step++) {
        MPI_Op op = rank == 1 && step == 43210 ? MPI_MAX : MPI_SUM;
        MPI_Allreduce(&rank, &total, 1, MPI_INT, op, copy); /* at: ops_differ_late */
    }
}

CASE(nonblocking_order) {
    int value = 0, total;
    MPI_Request requests[2];
    if (rank == 0) MPI_Ibcast(&value, 1, MPI_INT, 0, WORLD, &requests[0]);
    MPI_Iallreduce(&rank, &total, 1, MPI_INT, MPI_SUM, WORLD, &requests[1]); /* at: nonblocking_order */
    if (rank != 0) MPI_Ibcast(&value, 1, MPI_INT, 0, WORLD, &requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

CASE(one_half_disagrees) {
    int total;
    MPI_Comm half;
    MPI_Comm_split(WORLD, rank / 2, rank, &half);
    MPI_Scan(&rank, &total, 1, MPI_INT, rank == 3 ? MPI_MIN : MPI_SUM, half); /* at: one_half_disagrees */
}

CASE(two_mpi_roots) {
    int value = 0;
    MPI_Comm both = two_groups(2);
    MPI_Bcast(&value, 1, MPI_INT, rank < 2 ? MPI_ROOT : 0, both); /* at: two_mpi_roots */
}

CASE(skipped_by_root) {
    int total;
    if (rank != 0) MPI_Reduce(&rank, &total, 1, MPI_INT, MPI_SUM, 0, WORLD); /* at: skipped_by_root */
}

CASE(spawned_overrun) {
    int work[4] = {0};
    MPI_Scatter(work, 2, MPI_INT, NULL, 0, MPI_INT, MPI_ROOT, spawn("small_child", 2));
}

CASE(small_child) {
    int *mine = malloc((rank == 1 ? 1 : 2) * sizeof(int));
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    MPI_Scatter(NULL, 0, MPI_INT, mine, 2, MPI_INT, 0, parent); /* at: spawned_overrun */
}

CASE(spawned_types_differ) {
    int all[2];
    MPI_Comm children = spawn("float_child", 2);
    MPI_Gather(NULL, 0, MPI_INT, all, 1, MPI_INT, MPI_ROOT, children); /* at: spawned_types_differ */
    MPI_Comm_disconnect(&children);
}

CASE(float_child) {
    float mine = 0;
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    MPI_Gather(&mine, 1, MPI_FLOAT, NULL, 0, MPI_INT, 0, parent);
    MPI_Comm_disconnect(&parent);
}

/* Within a rank. */

CASE(in_place_everywhere) {
    double sums[10] = {0};
    MPI_Reduce(MPI_IN_PLACE, sums, 10, MPI_DOUBLE, MPI_SUM, 0, WORLD); /* at: in_place_everywhere */
}

CASE(root_outside) {
    char buffer[64] = {0};
    MPI_Comm pair;
    MPI_Comm_split(WORLD, rank >= 4 ? 0 : MPI_UNDEFINED, rank, &pair);
    if (rank >= 4) MPI_Bcast(buffer, 64, MPI_BYTE, 4, pair); /* at: root_outside */
}

CASE(null_at_root) {
    MPI_Gather(&rank, 1, MPI_INT, NULL, 1, MPI_INT, 1, WORLD); /* at: null_at_root */
}

CASE(null_comm) {
    MPI_Comm some;
    MPI_Comm_split(WORLD, rank == 0 ? 0 : MPI_UNDEFINED, 0, &some);
    MPI_Barrier(some); /* at: null_comm */
}

CASE(negative_count) {
    int counts[] = {1, -2}, displs[] = {0, 1}, all[4];
    MPI_Gatherv(&rank, 1, MPI_INT, all, counts, displs, MPI_INT, 0, WORLD); /* at: negative_count */
}

CASE(bitwise_floats) {
    double value = 0;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_BOR, WORLD); /* at: bitwise_floats */
}

CASE(not_committed) {
    int pair[2] = {0};
    MPI_Datatype type;
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Bcast(pair, 1, type, 0, WORLD); /* at: not_committed */
}

CASE(derived_sum) {
    int pair[2] = {0}, sums[2];
    MPI_Datatype type;
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Allreduce(pair, sums, 1, type, MPI_SUM, WORLD); /* at: derived_sum */
}

CASE(aliased) {
    int all[2] = {0};
    MPI_Allgather(&all[rank], 1, MPI_INT, all, 1, MPI_INT, WORLD); /* at: aliased */
}

CASE(changed_in_flight) {
    int mine[100] = {0}, sums[100];
    MPI_Request request;
    MPI_Iallreduce(mine, sums, 100, MPI_INT, MPI_SUM, WORLD, &request); /* at: changed_in_flight */
    if (rank == 1) mine[77] = 1;
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

CASE(freed_in_flight) {
    int *values = calloc(100, sizeof(int));
    MPI_Request request;
    MPI_Ibcast(values, 100, MPI_INT, 0, WORLD, &request); /* at: freed_in_flight */
    free(values); /* at: freed_in_flight_free */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

CASE(leaked) {
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request); /* at: leaked */
    MPI_Barrier(WORLD);
}

/* Deaths, each after a mistake that must still be reported. */

static void mistake(void) {
    int total;
    MPI_Allreduce(&rank, &total, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, WORLD); /* at: mistake */
    MPI_Barrier(WORLD);
}

CASE(then_segfault) {
    mistake();
    if (rank == 1) raise(SIGSEGV);
}

CASE(then_abort) {
    mistake();
    if (rank == 1) MPI_Abort(WORLD, 3); /* at: then_abort */
}

CASE(then_kill) {
    mistake();
    if (rank == 1) raise(SIGKILL);
}

CASE(then_sleep) {
    mistake();
    puts("asleep");
    fflush(stdout);
    sleep(600);
}

CASE(only_segfault) {
    MPI_Barrier(WORLD);
    if (rank == 1) raise(SIGSEGV);
}

CASE(no_finalize) {
    MPI_Barrier(WORLD);
    if (rank == 1) exit(0);
    if (rank == 2) sleep(600);
}

/* Hangs. */

CASE(never_came) {
    int value;
    /* On one line, since the stall is laid at whichever call the collector read first. */
    rank == 2 ? MPI_Recv(&value, 1, MPI_INT, 0, 5, WORLD, MPI_STATUS_IGNORE) : MPI_Barrier(WORLD); /* at: never_came */
}

CASE(pair_hangs_while_third_computes) {
    int value = 0;
    if (rank == 2) sleep(600);
    MPI_Ssend(&value, 1, MPI_INT, 1 - rank, 0, WORLD); /* at: pair_hangs_while_third_computes */
}

CASE(wrong_tag) {
    int out = 0, in;
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[0]); /* at: wrong_tag */
    MPI_Isend(&out, 1, MPI_INT, 1 - rank, rank, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

CASE(polls_for_ever) {
    MPI_Request request;
    if (rank == 1) return;
    MPI_Ibarrier(WORLD, &request);
    for (int done = 0; !done; usleep(1000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* at: polls_for_ever */
}
