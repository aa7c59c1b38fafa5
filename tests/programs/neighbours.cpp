// Under an allocator that lays blocks end to end, each vector starts where a block from malloc ends.
#include <mpi.h>

#include <cstdlib>
#include <vector>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int count = 2; count <= 32; count += 2) {
        void *before = std::malloc(count * sizeof(double));
        std::vector<double> values(count);
        MPI_Bcast(values.data(), count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        std::free(before);
    }
    return MPI_Finalize();
}
