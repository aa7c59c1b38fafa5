/* Correct programs that look like mistakes. Those named `all_` run together, on 4 ranks. */
#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>

#include "cases.h"

CASE(all_collectives) {
    int ones[4] = {1, 1, 1, 1}, steps[4] = {0, 1, 2, 3}, bytes[4] = {0, 4, 8, 12}, one = 1, got, many[4], more[4] = {0};
    MPI_Datatype types[4] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    MPI_Request request;
#define BOTH(blocking, nonblocking, ...)                                                                               \
    MPI_##blocking(__VA_ARGS__);                                                                                       \
    MPI_##nonblocking(__VA_ARGS__, &request);                                                                          \
    MPI_Wait(&request, MPI_STATUS_IGNORE)
    BOTH(Barrier, Ibarrier, WORLD);
    BOTH(Bcast, Ibcast, &one, 1, MPI_INT, 3, WORLD);
    BOTH(Gather, Igather, &one, 1, MPI_INT, many, 1, MPI_INT, 1, WORLD);
    BOTH(Gatherv, Igatherv, &one, 1, MPI_INT, many, ones, steps, MPI_INT, 1, WORLD);
    BOTH(Scatter, Iscatter, more, 1, MPI_INT, &got, 1, MPI_INT, 2, WORLD);
    BOTH(Scatterv, Iscatterv, more, ones, steps, MPI_INT, &got, 1, MPI_INT, 2, WORLD);
    BOTH(Allgather, Iallgather, &one, 1, MPI_INT, many, 1, MPI_INT, WORLD);
    BOTH(Allgatherv, Iallgatherv, &one, 1, MPI_INT, many, ones, steps, MPI_INT, WORLD);
    BOTH(Alltoall, Ialltoall, more, 1, MPI_INT, many, 1, MPI_INT, WORLD);
    BOTH(Alltoallv, Ialltoallv, more, ones, steps, MPI_INT, many, ones, steps, MPI_INT, WORLD);
    BOTH(Alltoallw, Ialltoallw, more, ones, bytes, types, many, ones, bytes, types, WORLD);
    BOTH(Reduce, Ireduce, &one, &got, 1, MPI_INT, MPI_SUM, 0, WORLD);
    BOTH(Reduce_scatter, Ireduce_scatter, more, &got, ones, MPI_INT, MPI_SUM, WORLD);
    BOTH(Reduce_scatter_block, Ireduce_scatter_block, more, &got, 1, MPI_INT, MPI_SUM, WORLD);
    BOTH(Scan, Iscan, &one, &got, 1, MPI_INT, MPI_SUM, WORLD);
    BOTH(Exscan, Iexscan, &one, &got, 1, MPI_INT, MPI_SUM, WORLD);
    BOTH(Allreduce, Iallreduce, &one, &got, 1, MPI_INT, MPI_SUM, WORLD);
    if (got != 4) MPI_Abort(WORLD, 1);
}

CASE(all_ignored_arguments) {
    int many[4] = {0};
    if (rank == 0) {
        MPI_Gather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, many, 1, MPI_INT, 0, WORLD);
        MPI_Scatter(many, 1, MPI_INT, MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, 0, WORLD);
    } else {
        MPI_Gather(many, 1, MPI_INT, NULL, -1, MPI_DATATYPE_NULL, 0, WORLD);
        MPI_Scatter(NULL, -1, MPI_DATATYPE_NULL, many, 1, MPI_INT, 0, WORLD);
    }
    MPI_Bcast(NULL, 0, MPI_INT, 0, WORLD);
    MPI_Bcast(many + 4, 0, MPI_INT, 0, WORLD);
}

CASE(all_intercomm_reduce_with_null_buffers) {
    double values[2] = {1, 2};
    MPI_Comm both = two_groups(1);
    if (rank == 0) MPI_Reduce(NULL, values, 2, MPI_DOUBLE, MPI_SUM, MPI_ROOT, both);
    else MPI_Reduce(values, NULL, 2, MPI_DOUBLE, MPI_SUM, 0, both);
    MPI_Bcast(values, 2, MPI_DOUBLE, rank == 0 ? 1 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL, both);
}

CASE(all_several_ibcasts) {
    int values[12] = {0};
    MPI_Request requests[3];
    MPI_Ibcast(values, 4, MPI_INT, 1, WORLD, &requests[0]);
    MPI_Ibcast(values + 4, 4, MPI_INT, 1, WORLD, &requests[1]);
    MPI_Ibcast(values + 8, 4, MPI_INT, 2, WORLD, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

CASE(all_structs) {
    struct particle { int id; double at[3]; enum { SLOW, FAST } kind; } mine = {0}, all[4];
    MPI_Bcast(&mine, sizeof mine, MPI_BYTE, 0, WORLD);
    MPI_Bcast(&mine, sizeof mine, MPI_CHAR, 0, WORLD);
    MPI_Bcast(mine.at, 3, MPI_DOUBLE, 0, WORLD);
    MPI_Aint offsets[] = {offsetof(struct particle, id), offsetof(struct particle, at), offsetof(struct particle, kind)};
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 3, 1}, offsets, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_INT}, &type);
    MPI_Type_commit(&type);
    MPI_Allgather(&mine, 1, type, all, 1, type, WORLD);
    MPI_Type_free(&type);
    struct { double value; int rank; } best = {rank, rank};
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
}

CASE(all_interleaved_columns) {
    double matrix[3][5] = {{0}};
    MPI_Datatype strided, column;
    MPI_Type_vector(3, 1, 5, MPI_DOUBLE, &strided);
    MPI_Type_create_resized(strided, 0, sizeof(double), &column);
    MPI_Type_commit(&column);
    MPI_Allgather(&matrix[0][4], 1, column, matrix, 1, column, WORLD);
}

CASE(all_shifted_pointer) {
    int counts[] = {1, 1, 1, 1}, displs[] = {100, 101, 102, 103};
    int *window = malloc(4 * sizeof(int));
    MPI_Allgatherv(&rank, 1, MPI_INT, window - 100, counts, displs, MPI_INT, WORLD);
    free(window);
}

CASE(all_heap_reused_as_another_type) {
    double *old = malloc(32);
    free(old);
    struct { int *values; } holder = {calloc(8, sizeof(int))};
    MPI_Bcast(holder.values, 8, MPI_INT, 0, WORLD);
    struct header { long length; long spare; } *message = calloc(1, sizeof *message + 2 * sizeof(double));
    MPI_Bcast((double *)(message + 1), 2, MPI_DOUBLE, 0, WORLD);
}

CASE(all_pointers_beside_values) {
    /* Row pointers and their rows in one block. */
    double **matrix = malloc(2 * sizeof(double *) + 6 * sizeof(double));
    matrix[0] = memset(matrix + 2, 0, 6 * sizeof(double));
    MPI_Bcast(matrix[0], 6, MPI_DOUBLE, 0, WORLD);
    /* An address, as one-sided communication needs. */
    MPI_Bcast(&matrix[0], 1, MPI_AINT, 0, WORLD);
    free(matrix);
    /* Members that are stale, wild, or of another type at the same address. */
    struct node { struct node *wild; double *stale; void *raw; union { int *whole; double *real; } either; } node;
    node.wild = (struct node *)(size_t)(4096 + rank);
    node.raw = node.stale = node.either.real = calloc(4, sizeof(double));
    MPI_Bcast(node.raw, 8, MPI_INT, 0, WORLD);
    MPI_Bcast(node.either.whole, 8, MPI_INT, 0, WORLD);
    MPI_Bcast((int *)node.stale, 8, MPI_INT, 0, WORLD);
    free(node.raw);
}

CASE(all_shared_stack_slots) {
    {
        int few[8] = {0};
        MPI_Bcast(few, 8, MPI_INT, 0, WORLD);
    }
    {
        double many[64] = {0};
        MPI_Bcast(many, 64, MPI_DOUBLE, 0, WORLD);
    }
}

CASE(all_communicators) {
    int total, dims[] = {2, 2}, periods[] = {0, 0}, keep[] = {0, 1};
    MPI_Comm made[6], both = two_groups(2);
    MPI_Request request;
    MPI_Group everyone, odd;
    MPI_Cart_create(WORLD, 2, dims, periods, 0, &made[0]);
    MPI_Cart_sub(made[0], keep, &made[1]);
    MPI_Intercomm_merge(both, rank < 2, &made[2]);
    MPI_Comm_split(both, rank % 2, 0, &made[3]);
    MPI_Comm_idup(made[1], &made[4], &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 2, (int[]){rank % 2, rank % 2 + 2}, &odd);
    MPI_Comm_create_group(WORLD, odd, 0, &made[5]);
    /* Each communicator has its own order, and sibling communicators need not agree. */
    if (rank < 2) MPI_Barrier(made[1]);
    if (rank % 2) MPI_Barrier(made[3]);
    if (rank % 2) MPI_Barrier(made[5]);
    for (int i = 0; i < 6; i++) {
        MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, made[i]);
        MPI_Comm_free(&made[i]);
    }
}

CASE(all_ways_to_complete) {
    int out[4] = {0}, in[4], index, count, done = 0, indices[2], next = (rank + 1) % size, last = (rank + size - 1) % size;
    MPI_Request sends[4], receives[4];
    for (int i = 0; i < 4; i++) {
        MPI_Irecv(&in[i], 1, MPI_INT, last, i, WORLD, &receives[i]);
        MPI_Isend(&out[i], 1, MPI_INT, next, i, WORLD, &sends[i]);
    }
    MPI_Wait(&sends[3], MPI_STATUS_IGNORE);
    out[3] = 1;
    MPI_Request_free(&sends[2]);
    for (int i = 0; i < 2; i++) MPI_Waitany(2, sends, &index, MPI_STATUS_IGNORE);
    while (!done) MPI_Testall(1, receives, &done, MPI_STATUSES_IGNORE);
    for (done = 0; !done;) MPI_Testany(1, receives + 1, &index, &done, MPI_STATUS_IGNORE);
    for (count = 0; !count;) MPI_Testsome(1, receives + 2, &count, indices, MPI_STATUSES_IGNORE);
    MPI_Waitsome(1, receives + 3, &count, indices, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
}

/* These are correct too, but not every check can be made. */

CASE(separate_variables) {
    double low = 0;
    int steps = 0;
    MPI_Aint at[2];
    MPI_Datatype relative, absolute, types[] = {MPI_DOUBLE, MPI_INT};
    MPI_Get_address(&low, &at[0]);
    MPI_Get_address(&steps, &at[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, at[1] - at[0]}, types, &relative);
    MPI_Type_create_struct(2, (int[]){1, 1}, at, types, &absolute);
    MPI_Type_commit(&relative);
    MPI_Type_commit(&absolute);
    MPI_Bcast(&low, 1, relative, 0, WORLD);
    MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, WORLD);
}

CASE(mapped) {
    void *pages = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Bcast(pages, 4096, MPI_BYTE, 0, WORLD);
}

CASE(no_collective) {}

static void work_with(MPI_Comm children) {
    int all[2], total;
    MPI_Comm everyone;
    MPI_Gather(NULL, 0, MPI_INT, all, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, children);
    MPI_Intercomm_merge(children, 0, &everyone);
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, everyone);
    MPI_Comm_free(&everyone);
    MPI_Comm_disconnect(&children);
}

CASE(spawns) { work_with(spawn("child", 2)); }

CASE(spawns_multiple) {
    MPI_Comm children;
    char *programs[] = {program, program}, *arguments[] = {"child", NULL}, **lists[] = {arguments, arguments};
    MPI_Info hints[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Comm_spawn_multiple(2, programs, lists, (int[]){1, 1}, hints, 1, WORLD, &children, MPI_ERRCODES_IGNORE);
    work_with(children);
}

CASE(child) {
    int total;
    MPI_Comm parent, everyone;
    MPI_Comm_get_parent(&parent);
    MPI_Barrier(WORLD);
    MPI_Gather(&rank, 1, MPI_INT, NULL, 0, MPI_INT, 0, parent);
    MPI_Intercomm_merge(parent, 1, &everyone);
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, everyone);
    MPI_Comm_free(&everyone);
    MPI_Comm_disconnect(&parent);
}

/* Long waits that end. Each outlasts the tests' patience. */

CASE(slow_rank) {
    if (rank == 1) usleep(1500000);
    MPI_Barrier(WORLD);
}

CASE(computes_between_tests) {
    int value = 0, done;
    MPI_Request stop;
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_INT, 1, 1, WORLD);
    } else {
        MPI_Irecv(&value, 1, MPI_INT, 0, 1, WORLD, &stop);
        for (int i = 0; i < 1500; i++, usleep(1000)) MPI_Test(&stop, &done, MPI_STATUS_IGNORE);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
        MPI_Wait(&stop, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
}

static void slow_sum(void *in, void *inout, int *length, MPI_Datatype *type) { usleep(1500000); }

CASE(slow_collective) {
    int total;
    MPI_Op op;
    MPI_Op_create(slow_sum, 1, &op);
    MPI_Reduce(&rank, &total, 1, MPI_INT, op, 0, WORLD);
    MPI_Barrier(WORLD);
}

static void *send_later(void *unused) {
    usleep(1500000);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, WORLD);
    return NULL;
}

CASE(another_thread_sends) {
    int value;
    pthread_t thread;
    pthread_create(&thread, NULL, send_later, NULL);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
    MPI_Barrier(WORLD);
}

/* As many steps as STEPS says, each with a buffer, a datatype and an offset of its own. */
CASE(repeats) {
    int steps = atoi(getenv("STEPS")), *history = calloc(steps, sizeof(int));
    for (int step = 0; step < steps; step++) {
        int *pair = calloc(2, sizeof(int));
        MPI_Datatype type;
        MPI_Type_contiguous(2, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Bcast(pair, 1, type, step % size, WORLD); /* at: repeats */
        MPI_Allreduce(&step, history + step, 1, MPI_INT, MPI_MAX, WORLD);
        MPI_Type_free(&type);
        free(pair);
    }
    if (rank == 0 && getenv("AFTERWARDS")) fflush(stdout), system(getenv("AFTERWARDS"));
}
