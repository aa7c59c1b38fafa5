/* A library on MPI's profiling interface. It counts on seeing MPI_Init, and one of its wrappers ends in a jump. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int *broadcasts;

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    broadcasts = calloc(1, sizeof *broadcasts);
    return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
    ++*broadcasts;
    return PMPI_Bcast(buffer, count, datatype, root, comm);
}

int MPI_Finalize(void) {
    int code = PMPI_Finalize();
    printf("the profiler saw %d broadcasts\n", *broadcasts);
    return code;
}
