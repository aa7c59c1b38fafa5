/* A library with a mistake in it. With -DPROGRAM, a program that calls it. */
#include <mpi.h>
#include <stdlib.h>

void share_settings(void);

#ifdef PROGRAM
int main(void) {
    MPI_Init(NULL, NULL);
    share_settings(); /* at: library_call */
    return MPI_Finalize();
}
#else
void share_settings(void) {
    MPI_Bcast(calloc(1, sizeof(int)), 2, MPI_INT, 0, MPI_COMM_WORLD); /* at: in_library */
}
#endif
