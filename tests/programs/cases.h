/* Many small MPI programs in one, chosen by the first argument, so that the tests compile little.
 * A comment `at: name` marks the line where the case of that name must be reported. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;
static char *program;
static const char *chosen;
static int found;

#define CASE(name)                                                                                                     \
    static void name(void);                                                                                            \
    static void run_##name(void) { name(), found++; }                                                                  \
    __attribute__((constructor)) static void enter_##name(void) {                                                      \
        cases[case_count++] = (struct entry){#name, run_##name};                                                       \
    }                                                                                                                  \
    __attribute__((noinline)) static void name(void)

static struct entry {
    const char *name;
    void (*run)(void);
} cases[128];
static int case_count;

/* The intercommunicator to `count` copies of this program, each running the case `name`. */
static inline MPI_Comm spawn(const char *name, int count) {
    MPI_Comm children;
    char *arguments[] = {(char *)name, NULL};
    MPI_Comm_spawn(program, arguments, count, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
    return children;
}

/* The lower ranks against the upper ones, from `split` on. */
static inline MPI_Comm two_groups(int split) {
    MPI_Comm half, both;
    MPI_Comm_split(WORLD, rank < split, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank < split ? split : 0, 7, &both);
    MPI_Comm_free(&half);
    return both;
}

/* Runs the case named; `all` runs every case whose name starts with `all_`. */
int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, getenv("THREADS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    program = argv[0];
    chosen = argc > 1 ? argv[1] : "";
    for (int i = 0; i < case_count; i++) {
        int every = strcmp(chosen, "all") == 0 && strncmp(cases[i].name, "all_", 4) == 0;
        if (every || strcmp(chosen, cases[i].name) == 0) cases[i].run();
    }
    if (!found) MPI_Abort(WORLD, 64);
    if (rank == 0) printf("finished %s\n", chosen);
    MPI_Finalize();
    return 0;
}
