// C++ containers as buffers. The argument chooses the mistake.
#include <mpi.h>

#include <array>
#include <string>
#include <vector>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const std::string mistake = argv[1];
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    std::array<double, 3> mine{};
    std::vector<double> all(mistake == "vector_short" ? 3 : 3 * size);  // at: vector_short_block
    MPI_Allgather(mine.data(), 3, MPI_DOUBLE, all.data(), 3, MPI_DOUBLE, MPI_COMM_WORLD);  // at: vector_short

    std::vector<long> totals(4);
    MPI_Bcast(totals.data(), 4, mistake == "vector_type" ? MPI_INT : MPI_LONG, 0, MPI_COMM_WORLD);  // at: vector_type

    MPI_Finalize();
}
