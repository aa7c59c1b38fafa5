/* Legal programs that lean on the corners of MPI: its callbacks, absolute addresses, and handles given out again. */
#include "cases.h"
#include <pthread.h>

static void at_finalize(MPI_Comm_delete_attr_function *callback) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static int work_then_meet(MPI_Comm comm, int key, void *value, void *state) {
    if (rank == 0) usleep(1500000);
    MPI_Barrier(WORLD);
    return MPI_SUCCESS;
}

CASE(works_in_finalize) { at_finalize(work_then_meet); }

/* The optimiser makes this call a jump. */
static MPI_Request last;
static int wait_for_last(MPI_Comm comm, int key, void *value, void *state) { return MPI_Wait(&last, MPI_STATUS_IGNORE); }

CASE(waits_in_finalize) {
    at_finalize(wait_for_last);
    MPI_Ibarrier(WORLD, &last);
}

/* The datatype's two variables have the whole heap between them. */
CASE(frees_between_addresses) {
    static int low;
    int high = 0, *between = calloc(1, sizeof(int));
    MPI_Aint addresses[2];
    MPI_Datatype both;
    MPI_Request request;
    MPI_Ibcast(between, 1, MPI_INT, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Get_address(&low, &addresses[0]), MPI_Get_address(&high, &addresses[1]);
    MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &both);
    MPI_Type_commit(&both);
    MPI_Ibcast(MPI_BOTTOM, 1, both, 0, WORLD, &request);
    free(between);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&both);
}

static void *use_and_free(void *parent) {
    for (int i = 0; i < 40; i++) {
        MPI_Comm own;
        MPI_Request request;
        MPI_Comm_dup(*(MPI_Comm *)parent, &own);
        MPI_Ibarrier(own, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Comm_free(&own);
    }
    return NULL;
}

CASE(threads_free_handles) {
    pthread_t threads[3];
    MPI_Comm parents[3];
    for (int i = 0; i < 3; i++) MPI_Comm_dup(WORLD, &parents[i]);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, use_and_free, &parents[i]);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL), MPI_Comm_free(&parents[i]);
}
