/* Point-to-point programs for two ranks. Those named `all_…` are legal. */
#include "cases.h"

#define IGNORE MPI_STATUS_IGNORE

CASE(truncated) {
    int out[6] = {0}, in[4];
    if (rank == 0) MPI_Send(out, 6, MPI_INT, 1, 0, WORLD);         /* at: long_send */
    if (rank == 1) MPI_Recv(in, 4, MPI_INT, 0, 0, WORLD, IGNORE); /* at: truncated */
}

CASE(truncated_wildcard) {
    int out[6] = {0}, in[4];
    if (rank == 0) MPI_Send(out, 6, MPI_INT, 1, 9, WORLD);
    if (rank == 1) MPI_Recv(in, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); /* at: truncated_wildcard */
}

CASE(types_differ) {
    int out[2] = {0};
    float in[2];
    MPI_Request request;
    if (rank == 0) MPI_Send(out, 2, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Irecv(in, 2, MPI_FLOAT, MPI_ANY_SOURCE, 0, WORLD, &request); /* at: types_differ */
    if (rank == 1) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
}

CASE(halo_as_float) {
    double out[4] = {0}, in[4];
    MPI_Sendrecv(out, 4, MPI_FLOAT, 1 - rank, 0, in, 4, MPI_FLOAT, 1 - rank, 0, WORLD, IGNORE); /* at: halo_as_float */
}

CASE(count_in_bytes) {
    double *out = calloc(4, sizeof *out), in[32];
    if (rank == 0) MPI_Send(out, 4 * sizeof *out, MPI_DOUBLE, 1, 0, WORLD); /* at: count_in_bytes */
    if (rank == 1) MPI_Recv(in, 32, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
}

CASE(count_in_bytes_with_room) {
    double out[32] = {0}, in[4];
    if (rank == 0) MPI_Send(out, sizeof in, MPI_DOUBLE, 1, 0, WORLD); /* at: count_in_bytes_with_room */
    if (rank == 1) MPI_Recv(in, 4, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
}

CASE(face_as_float) {
    double *halo = calloc(8, sizeof *halo), *face = halo + 4;
    if (rank == 0) MPI_Send(face, 4, MPI_FLOAT, 1, 0, WORLD); /* at: face_as_float */
    if (rank == 1) MPI_Recv(face, 4, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
}

CASE(freed_under_two_sends) {
    int *out = calloc(2, sizeof *out);
    MPI_Request requests[2];
    if (rank == 1) return;
    MPI_Isend(&out[0], 1, MPI_INT, 1, 0, WORLD, &requests[0]); /* at: freed_under_two_sends */
    MPI_Isend(&out[1], 1, MPI_INT, 1, 0, WORLD, &requests[1]);
    free(out);
}

/* Rank 0 hangs in the barrier and rank 1 in the wait, but the tags are the mistake. */
CASE(other_tag_before_a_barrier) {
    int in;
    MPI_Request request;
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 41, WORLD);
    if (rank == 1) MPI_Irecv(&in, 1, MPI_INT, 0, 42, WORLD, &request); /* at: other_tag_before_a_barrier */
    if (rank == 1) MPI_Wait(&request, IGNORE);
    MPI_Barrier(WORLD);
}

/* A halo whose two faces have lines of their own. Rank 0 sends with the given arguments. */
static void exchange(int count, MPI_Datatype datatype, int tag) {
    double in[8];
    void *out = calloc(8, sizeof *in);
    for (int step = 0; step < 2; step++) {
        MPI_Request request;
        /* In the second step the two receives differ, which must not make a second finding. */
        if (rank == 0) MPI_Irecv(in, 4 + step, MPI_DOUBLE, 1, 7, WORLD, &request);
        if (rank == 1) MPI_Irecv(in, 4, MPI_DOUBLE, 0, 7, WORLD, &request);
        if (rank == 0) MPI_Send(out, count, datatype, 1, tag, WORLD); /* at: odd_count, at: odd_type, at: odd_tag */
        if (rank == 1) MPI_Send(out, 4, MPI_DOUBLE, 0, 7, WORLD);
        MPI_Wait(&request, IGNORE);
    }
}

CASE(odd_count) { exchange(5, MPI_DOUBLE, 7); }
CASE(odd_type) { exchange(4, MPI_FLOAT, 7); }
CASE(odd_tag) { exchange(4, MPI_DOUBLE, 8); }

CASE(both_receives_short) {
    double out[5] = {0}, in[4];
    MPI_Request request;
    MPI_Irecv(in, 4, MPI_DOUBLE, 1 - rank, 7, WORLD, &request); /* at: both_receives_short */
    MPI_Send(out, 5, MPI_DOUBLE, 1 - rank, 7, WORLD);
    MPI_Wait(&request, IGNORE);
}

CASE(persistent_too_long) {
    int out[2] = {0};
    MPI_Request request;
    if (rank == 0) MPI_Send_init(out, 3, MPI_INT, 1, 0, WORLD, &request); /* at: persistent_too_long */
}

CASE(message_fills_too_much) {
    int out[5] = {0}, *in = calloc(4, sizeof *in);
    if (rank == 0) MPI_Send(out, 5, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(in, 8, MPI_INT, 0, 0, WORLD, IGNORE); /* at: message_fills_too_much */
}

CASE(one_too_many) {
    int out[4] = {0}, in[4];
    if (rank == 0) MPI_Send(out, 5, MPI_INT, 1, 0, WORLD); /* at: one_too_many */
    if (rank == 1) MPI_Recv(in, 4, MPI_INT, 0, 0, WORLD, IGNORE);
}

CASE(int_on_a_char) {
    struct { char kind; double value; } item = {0};
    if (rank == 0) MPI_Send(&item, 1, MPI_INT, 1, 0, WORLD); /* at: int_on_a_char */
    if (rank == 1) MPI_Recv(&found, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

CASE(half_an_item) {
    int values[4] = {0};
    MPI_Datatype four;
    MPI_Type_contiguous(4, MPI_INT, &four), MPI_Type_commit(&four);
    if (rank == 0) MPI_Send(values, 2, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(values, 1, four, 0, 0, WORLD, IGNORE);
    MPI_Type_free(&four);
}

CASE(never_received) {
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 7, WORLD); /* at: never_received */
}

CASE(no_such_rank) {
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, rank + 1, 0, WORLD); /* at: no_such_rank */
}

CASE(negative_tag) {
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, -5, WORLD); /* at: negative_tag */
}

CASE(sent_before_received) {
    int halo = 0;
    MPI_Request request;
    MPI_Irecv(&halo, 1, MPI_INT, 1 - rank, 0, WORLD, &request); /* at: sent_before_received */
    MPI_Send(&halo, 1, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Wait(&request, IGNORE);
}

CASE(discarded) {
    int scratch;
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) MPI_Irecv(&scratch, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[i]);
    for (int i = 0; i < 2; i++) MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

CASE(other_tag) {
    int in;
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 41, WORLD);
    if (rank == 1) MPI_Recv(&in, 1, MPI_INT, 0, 42, WORLD, IGNORE); /* at: other_tag */
}

/* Each sender has its own type, and the receives take them out of order. */
CASE(all_wildcards) {
    int ints[2][8] = {{0}}, index, done, indices[3];
    double doubles[8] = {0};
    MPI_Request requests[3];
    MPI_Status status;
    if (rank == 1) {
        MPI_Send(doubles, 2, MPI_DOUBLE, 0, 5, WORLD);
        for (int tag = 1; tag <= 3; tag++) MPI_Send(ints[0], tag, MPI_INT, 0, tag, WORLD);
        MPI_Send(ints[0], 8, MPI_INT, 0, 1, WORLD);
        return;
    }
    MPI_Irecv(ints[0], 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &requests[2]);
    MPI_Irecv(ints[1], 8, MPI_INT, 1, 1, WORLD, &requests[0]);
    MPI_Irecv(doubles, 8, MPI_DOUBLE, 1, MPI_ANY_TAG, WORLD, &requests[1]);
    MPI_Waitany(2, requests, &index, IGNORE);
    do MPI_Waitsome(3, requests, &done, indices, MPI_STATUSES_IGNORE);
    while (done != MPI_UNDEFINED);
    MPI_Recv(ints[0], 3, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, IGNORE);
    MPI_Recv(ints[0], 2, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    if (status.MPI_TAG != 2) MPI_Abort(WORLD, 1);
}

CASE(all_edges) {
    MPI_Barrier(WORLD);
    int value = rank, other;
    MPI_Comm both = two_groups(1);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, IGNORE);
    MPI_Sendrecv(&value, 1, MPI_INT, rank ? 0 : MPI_PROC_NULL, 0, &value, 1, MPI_INT, rank ? MPI_PROC_NULL : 1, 0, WORLD, IGNORE);
    MPI_Sendrecv(NULL, 0, MPI_DOUBLE, 0, 0, &other, 1, MPI_INT, 0, 0, both, IGNORE);
    MPI_Comm_free(&both);
}

/* The first receive would not fit the message, but never takes it. */
CASE(all_cancelled) {
    double value = 0;
    char small;
    MPI_Request request;
    if (rank == 1) MPI_Irecv(&small, 1, MPI_CHAR, 0, 0, WORLD, &request), MPI_Cancel(&request), MPI_Wait(&request, IGNORE);
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Send(&value, 1, MPI_DOUBLE, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(&value, 1, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
}

CASE(all_probed) {
    int value = 0, found = 0;
    MPI_Message message;
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    while (rank == 1 && !found) MPI_Improbe(0, 0, WORLD, &found, &message, IGNORE);
    if (rank == 1) MPI_Mrecv(&value, 1, MPI_INT, &message, IGNORE);
}

CASE(all_persistent) {
    int value = 0;
    MPI_Request request;
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 0) return;
    MPI_Recv_init(&value, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Start(&request), MPI_Wait(&request, IGNORE), MPI_Request_free(&request);
}

CASE(probed_too_short) {
    int out[3] = {0}, in[2];
    MPI_Message message;
    if (rank == 0) MPI_Send(out, 3, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Mprobe(MPI_ANY_SOURCE, 0, WORLD, &message, IGNORE);
    if (rank == 1) MPI_Mrecv(in, 2, MPI_INT, &message, IGNORE); /* at: probed_too_short */
}

CASE(changed_after_start) {
    int value = 0;
    MPI_Request request;
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    if (rank == 1) return;
    MPI_Send_init(&value, 1, MPI_INT, 1, 0, WORLD, &request); /* at: changed_after_start */
    MPI_Start(&request), value++, MPI_Wait(&request, IGNORE), MPI_Request_free(&request);
}

CASE(cleared_while_pending) {
    int in = 5, out = 9;
    MPI_Request request;
    if (rank == 1) MPI_Irecv(&in, 1, MPI_INT, 0, 0, WORLD, &request), in = 0; /* at: cleared_while_pending */
    if (rank == 1) MPI_Test(&request, &out, IGNORE);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Wait(&request, IGNORE);
    if (rank == 0) MPI_Send(&out, 1, MPI_INT, 1, 0, WORLD);
}

static void send_from_the_stack(MPI_Request *request) {
    int values[64] = {0};
    MPI_Isend(values, 64, MPI_INT, 1, 0, WORLD, request); /* at: out_of_scope */
}

CASE(out_of_scope) {
    int in[64];
    MPI_Request request;
    if (rank == 0) send_from_the_stack(&request), MPI_Wait(&request, IGNORE);
    if (rank == 1) MPI_Recv(in, 64, MPI_INT, 0, 0, WORLD, IGNORE);
}

/* Only the last of very many pending sends has its buffer received into. */
CASE(one_of_many) {
    enum { MANY = 2000 };
    static int values[MANY];
    static MPI_Request requests[MANY];
    for (int i = 0; i < MANY; i++) MPI_Isend(&values[i], 1, MPI_INT, 1 - rank, 0, WORLD, &requests[i]); /* at: one_of_many */
    for (int i = 0, in; i < MANY; i++) MPI_Recv(i ? &in : &values[MANY - 1], 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

/* The first receive has room as far as the second's end, and takes a message of `length`. */
static void receive_side_by_side(int length) {
    int values[4] = {0};
    MPI_Request requests[2];
    for (int i = 0; rank == 0 && i < 2; i++) MPI_Send(values, i ? 2 : length, MPI_INT, 1, 0, WORLD);
    for (int i = 0; rank == 1 && i < 2; i++) MPI_Irecv(&values[2 * i], 4 - 2 * i, MPI_INT, 0, 0, WORLD, &requests[i]);
    if (rank == 1) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

CASE(messages_overlap) { receive_side_by_side(3); }
CASE(all_only_rooms_overlap) { receive_side_by_side(2); }

/* The same line, reached in two ways with the same arguments. */
static void meet(void) { MPI_Barrier(WORLD); }
static void first_way(void) { meet(); }
static void second_way(void) { meet(); } /* at: second_way */

CASE(reached_twice) {
    first_way();
    if (rank == 0) second_way();
}

/* The same mistake on one line, reached in two ways. */
static void share(void) {
    int value = 0;
    MPI_Bcast(&value, 1, MPI_FLOAT, 0, WORLD); /* at: wrong_twice */
}
static void known_way(void) { share(); }
static void new_way(void) { share(); }

CASE(wrong_twice) { known_way(), new_way(); }
