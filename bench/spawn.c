/* The least that a spawning job can be: start four workers, and gather an int from each. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Comm others;
  int rank, ranks[4];
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&others);
  if (others == MPI_COMM_NULL) {
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 4, MPI_INFO_NULL, 0, MPI_COMM_SELF, &others, MPI_ERRCODES_IGNORE);
    MPI_Gather(NULL, 0, MPI_INT, ranks, 1, MPI_INT, MPI_ROOT, others);
    printf("%d\n", ranks[3]);
  } else {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Gather(&rank, 1, MPI_INT, NULL, 0, MPI_INT, 0, others);
  }
  MPI_Comm_disconnect(&others);
  return MPI_Finalize();
}
