// C++ containers as buffers. The argument chooses the mistake.
#include <mpi.h>

#include <array>
#include <string>
#include <vector>

struct Field {
    std::vector<double> u = std::vector<double>(8);
};

struct Grid : Field {
    void share(MPI_Datatype type) { MPI_Bcast(u.data(), 8, type, 0, MPI_COMM_WORLD); }  // at: own_member
};

static void share(std::vector<double> &values, MPI_Datatype type) {
    MPI_Bcast(values.data(), 8, type, 0, MPI_COMM_WORLD);  // at: reference
}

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

    const auto type = [&](const char *name) { return mistake == name ? MPI_FLOAT : MPI_DOUBLE; };
    Grid grid;
    grid.share(type("own_member"));
    share(grid.u, type("reference"));
    MPI_Bcast(grid.u.data(), 8, type("member"), 0, MPI_COMM_WORLD);  // at: member
    if (mistake == "vector_itself") {
        auto &kept = *new std::vector<double>(3), *whole = &kept;
        MPI_Bcast(whole, 3, MPI_DOUBLE, 0, MPI_COMM_WORLD);  // at: vector_itself
    }

    std::vector<double> spare;
    spare.reserve(8);
    spare.resize(mistake == "reserved" ? 4 : 8);
    MPI_Bcast(spare.data(), 8, MPI_DOUBLE, 0, MPI_COMM_WORLD);

    MPI_Finalize();
}
