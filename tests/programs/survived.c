/* Programs that run to their end, though another run might not. Those named `all_…` are legal. */
#include "cases.h"

#define IGNORE MPI_STATUS_IGNORE
#define ANY MPI_ANY_SOURCE

CASE(sends_first) {
    int in;
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 0, WORLD); /* at: sends_first */
    MPI_Recv(&in, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, IGNORE);
}

CASE(waits_before_the_barrier) {
    int in;
    MPI_Request request;
    if (rank == 0) MPI_Isend(&rank, 1, MPI_INT, 1, 0, WORLD, &request), MPI_Wait(&request, IGNORE); /* at: waits_before_the_barrier */
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Recv(&in, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

/* Only the ranks that receive the broadcast must wait in it. */
static void send_then_broadcast(int root) {
    int in;
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD); /* at: sender_is_root, at: receiver_is_root */
    MPI_Bcast(&in, 1, MPI_INT, root, WORLD);
    if (rank == 1) MPI_Recv(&in, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

CASE(sender_is_root) { send_then_broadcast(0); }
CASE(receiver_is_root) { send_then_broadcast(1); }

CASE(kinds_get_mixed) {
    int in[2] = {0};
    if (rank == 1) MPI_Send(in, 1, MPI_INT, 0, 0, WORLD);
    if (rank == 2) MPI_Send(in, 2, MPI_INT, 0, 0, WORLD);
    for (int i = 0; rank == 0 && i < 2; i++) MPI_Recv(in, 2, MPI_INT, ANY, 0, WORLD, IGNORE); /* at: kinds_get_mixed */
}

/* Workers say that they are ready, and then return results of many lengths. */
CASE(master_and_workers) {
    int task = 0, result[16] = {0};
    MPI_Status status;
    for (int busy = size - 1; rank == 0 && busy > 0;) {
        MPI_Recv(result, 16, MPI_INT, ANY, MPI_ANY_TAG, WORLD, &status); /* at: master_and_workers */
        int next = task < 16 ? ++task : 0;
        MPI_Send(&next, 1, MPI_INT, status.MPI_SOURCE, 0, WORLD);
        busy -= next == 0;
    }
    if (rank == 0) return;
    MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
    while (MPI_Recv(&task, 1, MPI_INT, 0, 0, WORLD, IGNORE), task) MPI_Send(result, task, MPI_INT, 0, 2, WORLD);
}

/* Two lines send, and two receive. With `room` to spare, they serve one queue of messages of any length. */
static void two_lines(int room) {
    int data[8] = {0};
    MPI_Status status;
    if (rank == 1) MPI_Send(data, 2, MPI_INT, 0, 4, WORLD);
    if (rank == 2) MPI_Send(data, 2, MPI_INT, 0, 4, WORLD);
    if (rank == 0) MPI_Recv(data, room, MPI_INT, ANY, 4, WORLD, &status); /* at: one_queue, at: two_phases */
    if (rank == 0) MPI_Recv(data, room, MPI_INT, ANY, 4, WORLD, &status);
}

CASE(one_queue) { two_lines(8); }
CASE(two_phases) { two_lines(2); }

/* The second message is sent only once the first has been received. */
CASE(all_in_turn) {
    int in[2] = {0};
    if (rank == 1) MPI_Ssend(in, 1, MPI_INT, 0, 3, WORLD), MPI_Send(NULL, 0, MPI_INT, 2, 3, WORLD);
    if (rank == 2) MPI_Recv(NULL, 0, MPI_INT, 1, 3, WORLD, IGNORE), MPI_Send(in, 2, MPI_INT, 0, 3, WORLD);
    for (int i = 0; rank == 0 && i < 2; i++) MPI_Recv(in, 2, MPI_INT, ANY, 3, WORLD, IGNORE);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Send(in, 2, MPI_INT, 0, 3, WORLD);
    if (rank == 0) MPI_Recv(in, 2, MPI_INT, ANY, 3, WORLD, IGNORE);
}

CASE(all_safe_rings) {
    int in, to = (rank + 1) % size, from = (rank + size - 1) % size, bytes = 1024;
    MPI_Request request;
    MPI_Sendrecv(&rank, 1, MPI_INT, to, 0, &in, 1, MPI_INT, from, 0, WORLD, IGNORE);
    MPI_Irecv(&in, 1, MPI_INT, from, 0, WORLD, &request);
    MPI_Send(&rank, 1, MPI_INT, to, 0, WORLD);
    MPI_Wait(&request, IGNORE);
    void *room = malloc(bytes);
    MPI_Buffer_attach(room, bytes);
    MPI_Bsend(&rank, 1, MPI_INT, to, 0, WORLD);
    MPI_Recv(&in, 1, MPI_INT, from, 0, WORLD, IGNORE);
    MPI_Buffer_detach(&room, &bytes);
}

/* Rank 0 takes whichever comes, so rank 1's first send needs no buffering, though it is received last. */
CASE(whichever_comes) {
    int in, found;
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD), MPI_Send(&rank, 1, MPI_INT, 2, 0, WORLD);
    if (rank == 2) MPI_Recv(&in, 1, MPI_INT, 1, 0, WORLD, IGNORE), MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    for (int left = 2, from = 2; rank == 0 && left > 0; from = 3 - from)
        for (int tries = 0; tries < 200; tries++, usleep(1000)) {
            MPI_Iprobe(from, 0, WORLD, &found, IGNORE);
            if (found) MPI_Recv(&in, 1, MPI_INT, from, 0, WORLD, IGNORE), left--, tries = 200;
        }
}
