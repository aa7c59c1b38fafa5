/* Threads that call MPI at the same time, each on a communicator of its own. MPI_Finalize is left to an exit
 * handler. With an argument, one thread of rank 1 makes a mistake. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

enum { ROUNDS = 3, THREADS = 4, STEPS = 10 };

static int rank, mistaken;
static struct task {
    int count, value;
    MPI_Comm comm;
    MPI_Request request;
} tasks[THREADS];

static void *work(void *argument) {
    struct task *task = argument;
    int *values = calloc(task->count, sizeof(int)), *sums = calloc(task->count, sizeof(int));
    for (int step = 0; step < STEPS; step++) {
        MPI_Op op = mistaken && rank == 1 && task->count == 3 && step == 7 ? MPI_MAX : MPI_SUM;
        MPI_Allreduce(values, sums, task->count, MPI_INT, op, task->comm); /* at: in_thread */
    }
    MPI_Ibcast(&task->value, 1, MPI_INT, 0, task->comm, &task->request);
    free(values), free(sums);
    return NULL;
}

static void finalize(void) { MPI_Finalize(); }

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    atexit(finalize);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < THREADS; i++) tasks[i].count = i + 1, MPI_Comm_dup(MPI_COMM_WORLD, &tasks[i].comm);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[THREADS];
        mistaken = argc > 1 && round == ROUNDS - 1;
        for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, &tasks[i]);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        /* The threads that began these have ended. */
        for (int i = 0; i < THREADS; i++) MPI_Wait(&tasks[i].request, MPI_STATUS_IGNORE);
    }
    return 0;
}
