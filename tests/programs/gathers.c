/* Gathers to capture. The first argument names the case. */
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define WORLD MPI_COMM_WORLD
static int rank, size;

/* Rank r sends r + 1 values in each of three steps. The root has its own line, and leaves gaps. */
static void steps(void) {
    int counts[3] = {1, 2, 3}, displs[3] = {8, 4, 0}, ranks[3];
    double mine[3], all[9];
    MPI_Allgather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, WORLD); /* at: ranks */
    for (int step = 0; step < 3; step++) {
        for (int i = 0; i <= rank; i++) mine[i] = 100 * step + 10 * rank + i;
        if (rank == 0)
            MPI_Gatherv(mine, 1, MPI_DOUBLE, all, counts, displs, MPI_DOUBLE, 0, WORLD); /* at: root */
        else
            MPI_Gatherv(mine, rank + 1, MPI_DOUBLE, NULL, NULL, NULL, MPI_DOUBLE, 0, WORLD); /* at: others */
    }
    MPI_Barrier(WORLD); /* at: barrier */
}

/* Each rank is the root once, in place, and the requests complete last first. */
static void nonblocking(void) {
    int mine[3], all[3][3];
    MPI_Request requests[3];
    for (int root = 0; root < 3; root++) {
        mine[root] = all[root][rank] = 10 * root + rank;
        void *sent = rank == root ? MPI_IN_PLACE : &mine[root];
        MPI_Igather(sent, 1, MPI_INT, all[root], 1, MPI_INT, root, WORLD, &requests[root]);
    }
    for (int root = 2; root >= 0; root--) MPI_Wait(&requests[root], MPI_STATUS_IGNORE);
}

static void structs(void) {
    struct atom { short id; double x[2]; char name[3]; } mine = {rank, {rank + 0.5, -rank}, "Fe"}, all[3];
    MPI_Aint offsets[] = {offsetof(struct atom, id), offsetof(struct atom, x), offsetof(struct atom, name)};
    MPI_Datatype atom;
    MPI_Type_create_struct(3, (int[]){1, 2, 3}, offsets, (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE, MPI_CHAR}, &atom);
    MPI_Type_commit(&atom);
    MPI_Allgather(&mine, 1, atom, all, 1, atom, WORLD);
    MPI_Type_free(&atom);
}

/* Senders list their two values backwards, and the root puts each pair in a column of mapped memory. */
static void columns(void) {
    int mine[2] = {rank, 10 + rank};
    int *all = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Datatype backwards, strided, column;
    MPI_Type_indexed(2, (int[]){1, 1}, (int[]){1, 0}, MPI_INT, &backwards);
    MPI_Type_vector(2, 1, 3, MPI_INT, &strided);
    MPI_Type_create_resized(strided, 0, sizeof(int), &column);
    MPI_Type_commit(&backwards);
    MPI_Type_commit(&column);
    MPI_Gather(mine, 1, backwards, all, 1, column, 0, WORLD);
}

/* Rank 0 is one group, and the others, in reverse, the second. */
static void intercommunicator(void) {
    int mine = 10 * rank, all[2];
    MPI_Comm group, inter;
    MPI_Comm_split(WORLD, rank > 0, -rank, &group);
    MPI_Intercomm_create(group, 0, WORLD, rank > 0 ? 0 : 2, 7, &inter);
    MPI_Gather(&mine, 1, MPI_INT, all, 1, MPI_INT, rank > 0 ? 0 : MPI_ROOT, inter);
}

static void overlap(void) {
    int mine[2] = {rank + 1, rank + 1}, all[6], counts[3] = {2, 2, 2}, displs[3] = {0, 2, 3};
    MPI_Gatherv(mine, 2, MPI_INT, all, counts, displs, MPI_INT, 0, WORLD); /* at: overlap */
}

/* Ten calls of 1.5 MiB from each rank. */
static void large(void) {
    int count = 3 << 17, *mine = malloc(count * sizeof(int)), *all = malloc(size * count * sizeof(int));
    for (int step = 0; step < 10; step++) {
        for (int i = 0; i < count; i++) mine[i] = (step * size + rank) * count + i;
        MPI_Gather(mine, count, MPI_INT, all, count, MPI_INT, 0, WORLD);
    }
}

static void two_types(void) {
    int whole[3];
    double half = rank / 2.0, halves[3];
    MPI_Gather(&rank, 1, MPI_INT, whole, 1, MPI_INT, 0, WORLD);
    MPI_Gather(&half, 1, MPI_DOUBLE, halves, 1, MPI_DOUBLE, 0, WORLD); /* at: halves */
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
#define CASE(name) if (strcmp(argv[1], #name) == 0) name()
    CASE(steps);
    CASE(nonblocking);
    CASE(structs);
    CASE(columns);
    CASE(intercommunicator);
    CASE(overlap);
    CASE(large);
    CASE(two_types);
    MPI_Finalize();
    return 0;
}
