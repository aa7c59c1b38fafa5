/* Programs for two ranks, about datatypes, topologies, files and requests. Those named `all_…` are legal. */
#include "cases.h"

#define IGNORE MPI_STATUS_IGNORE

static MPI_File scratch(void) {
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_open(WORLD, getenv("SCRATCH"), mode, MPI_INFO_NULL, &file);
    return file;
}

static MPI_Comm line_of_ranks(int periodic) {
    MPI_Comm line;
    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line);
    return line;
}

CASE(negative_block) {
    MPI_Datatype type;
    MPI_Type_vector(2, -1, 4, MPI_INT, &type); /* at: negative_block */
}

CASE(too_many_blocks) {
    int lengths[2] = {1, 1}, starts[3] = {0, 2, 4};
    MPI_Datatype type;
    MPI_Type_indexed(3, lengths, starts, MPI_INT, &type); /* at: too_many_blocks */
}

CASE(subarray_from_one) {
    MPI_Datatype type;
    MPI_Type_create_subarray(1, (int[]){4}, (int[]){4}, (int[]){1}, MPI_ORDER_C, MPI_INT, &type); /* at: subarray_from_one */
}

CASE(type_used_after_free) {
    MPI_Datatype pair, copy, pairs;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    copy = pair;
    MPI_Type_free(&pair);
    MPI_Type_contiguous(2, copy, &pairs); /* at: type_used_after_free */
}

CASE(address_cut_short) {
    int value = 0;
    MPI_Datatype type;
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){(MPI_Aint)1 << 50}, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(&value, 1, type, 0, WORLD); /* at: address_cut_short */
}

CASE(too_few_statuses) {
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status status;
    MPI_Waitall(2, requests, &status); /* at: too_few_statuses */
}

CASE(counts_changed) {
    int counts[2] = {1, 1}, starts[2] = {0, 1}, all[2];
    MPI_Request request;
    MPI_Iallgatherv(&rank, 1, MPI_INT, all, counts, starts, MPI_INT, WORLD, &request); /* at: counts_changed */
    starts[0] = 1, starts[1] = 0;
    MPI_Wait(&request, IGNORE);
}

CASE(collective_request_freed) {
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request);
    MPI_Request_free(&request); /* at: collective_request_freed */
}

CASE(in_place_on_one) {
    int in[2] = {0}, out[2] = {0};
    MPI_Reduce_scatter_block(rank ? in : MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, WORLD); /* at: in_place_on_one */
}

CASE(after_finalize) {
    MPI_Finalize();
    MPI_Barrier(WORLD); /* at: after_finalize */
}

__attribute__((constructor)) static void before_main(void) {
    if (getenv("EARLY")) MPI_Comm_rank(WORLD, &rank); /* at: before_init */
}

CASE(one_neighbour_too_few) {
    int in[1];
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, in, 1, MPI_INT, line_of_ranks(1)); /* at: one_neighbour_too_few */
}

CASE(neighbours_differ) {
    int out[4] = {0}, in[4], sent[2] = {1, 1}, expected[2] = {1 + rank, 1}, starts[2] = {0, 2};
    MPI_Comm line = line_of_ranks(0);
    MPI_Neighbor_alltoallv(out, sent, starts, MPI_INT, in, expected, starts, MPI_INT, line); /* at: neighbours_differ */
    MPI_Comm_free(&line);
}

CASE(write_past_the_buffer) {
    int values[4] = {0};
    MPI_File_write_at(scratch(), 0, values, sizeof values, MPI_INT, IGNORE); /* at: write_past_the_buffer */
}

CASE(other_type_than_the_view) {
    float values[2] = {0};
    MPI_File file = scratch();
    MPI_File_set_view(file, 8 * rank, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, values, 2, MPI_FLOAT, IGNORE); /* at: other_type_than_the_view */
    MPI_File_close(&file);
}

CASE(view_goes_backwards) {
    MPI_Datatype type;
    MPI_File file = scratch();
    MPI_Type_create_indexed_block(2, 1, (int[]){3, 0}, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file, 0, MPI_INT, type, "native", MPI_INFO_NULL); /* at: view_goes_backwards */
    MPI_File_close(&file), MPI_Type_free(&type);
}

CASE(collective_write_skipped) {
    MPI_File file = scratch();
    if (rank == 0) MPI_File_write_at_all(file, 0, &rank, 1, MPI_INT, IGNORE);
    MPI_File_close(&file); /* at: collective_write_skipped */
}

CASE(leaks) {
    MPI_Datatype once;
    MPI_Type_contiguous(2, MPI_INT, &once); /* at: leaked_once */
    for (int step = 0; step < 50; step++) {
        MPI_Comm team;
        MPI_Comm_dup(WORLD, &team); /* at: leaked_often */
        MPI_Barrier(team);
    }
}

/* The last rank's buffer has no room for the neighbour that it lacks. */
CASE(all_neighbours) {
    int out[2] = {0}, *in = calloc(2 - rank, sizeof *in);
    MPI_Comm line = line_of_ranks(0), pair;
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, line);
    int twice[2] = {1 - rank, 1 - rank}, more[3], counts[2] = {1, 2}, starts[2] = {0, 1}, sent[3] = {0};
    MPI_Dist_graph_create_adjacent(WORLD, 2, twice, MPI_UNWEIGHTED, 2, twice, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &pair);
    MPI_Neighbor_alltoallv(sent, counts, starts, MPI_INT, more, counts, starts, MPI_INT, pair);
    MPI_Comm_free(&line), MPI_Comm_free(&pair);
}

CASE(all_files) {
    int values[2] = {0};
    MPI_Datatype mine;
    MPI_Request request;
    MPI_File file = scratch();
    MPI_Type_create_subarray(1, (int[]){4}, (int[]){2}, (int[]){2 * rank}, MPI_ORDER_C, MPI_INT, &mine);
    MPI_Type_commit(&mine);
    MPI_File_set_view(file, 0, MPI_INT, mine, "native", MPI_INFO_NULL);
    MPI_Type_free(&mine);
    MPI_File_write_all(file, values, 2, MPI_INT, IGNORE);
    MPI_File_iread_at(file, 0, values, 2, MPI_INT, &request);
    MPI_Wait(&request, IGNORE);
    MPI_File_close(&file);
}

/* MPI may give the handle of a freed type out again, as what another was made from. */
CASE(all_inner_types) {
    int numbers[1], values[4] = {0};
    MPI_Aint none[1];
    MPI_Datatype pair, four, inner;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_contiguous(2, pair, &four);
    MPI_Type_free(&pair);
    MPI_Type_get_contents(four, 1, 0, 1, numbers, none, &inner);
    MPI_Type_commit(&inner);
    MPI_Bcast(values, 2, inner, 0, WORLD);
    MPI_Type_free(&inner), MPI_Type_free(&four);
}
