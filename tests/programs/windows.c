/* One-sided programs for two ranks. Those named `all_…` are legal. */
#include "cases.h"

static int shown[8];

static MPI_Win expose(void *memory, MPI_Aint bytes) {
    MPI_Win window;
    MPI_Win_create(memory, bytes, sizeof(int), MPI_INFO_NULL, WORLD, &window); /* at: made */
    return window;
}

static MPI_Win fenced(void) {
    MPI_Win window = expose(shown, sizeof shown);
    MPI_Win_fence(0, window);
    return window;
}

static void finish(MPI_Win window) {
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static MPI_Group only(int member) {
    MPI_Group all, one;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

CASE(past_the_window) {
    int values[4] = {0};
    MPI_Win window = fenced();
    if (rank == 0) MPI_Put(values, 4, MPI_INT, 1, 6, 4, MPI_INT, window); /* at: past_the_window */
    finish(window);
}

CASE(origin_too_short) {
    int values[4];
    MPI_Win window = fenced();
    if (rank == 0) MPI_Get(values, 8, MPI_INT, 1, 0, 8, MPI_INT, window); /* at: origin_too_short */
    finish(window);
}

CASE(target_type_differs) {
    int values[2] = {0};
    MPI_Win window = fenced();
    if (rank == 0) MPI_Put(values, 2, MPI_INT, 1, 0, 2, MPI_FLOAT, window); /* at: target_type_differs */
    finish(window);
}

CASE(larger_than_its_memory) {
    MPI_Win window;
    MPI_Win_create(shown, 9 * sizeof(int), 1, MPI_INFO_NULL, WORLD, &window); /* at: larger_than_its_memory */
}

CASE(no_epoch) {
    MPI_Win window = expose(shown, sizeof shown);
    if (rank == 0) MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* at: no_epoch */
    MPI_Win_free(&window);
}

CASE(never_closed) {
    MPI_Win window = fenced();
    if (rank == 0) MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_free(&window); /* at: never_closed */
}

CASE(origin_changed) {
    int value = 1;
    MPI_Win window = fenced();
    if (rank == 0) MPI_Put(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, window), value++; /* at: origin_changed */
    finish(window);
}

CASE(both_put) {
    MPI_Win window = fenced();
    MPI_Put(&rank, 1, MPI_INT, 0, 3, 1, MPI_INT, window); /* at: both_put */
    finish(window);
}

CASE(get_after_put) {
    int seen;
    MPI_Win window = expose(shown, sizeof shown);
    MPI_Win_lock_all(0, window);
    if (rank == 0) MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    if (rank == 0) MPI_Get(&seen, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* at: get_after_put */
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

CASE(both_put_in_one_exposure) {
    MPI_Win window = expose(shown, sizeof shown);
    MPI_Group all, target = only(0);
    MPI_Comm_group(WORLD, &all);
    if (rank == 0) MPI_Win_post(all, 0, window);
    MPI_Win_start(target, 0, window);
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* at: both_put_in_one_exposure */
    MPI_Win_complete(window);
    if (rank == 0) MPI_Win_wait(window);
    MPI_Group_free(&all), MPI_Group_free(&target), MPI_Win_free(&window);
}

CASE(all_fences) {
    int one = 1, seen[2];
    MPI_Win window = fenced();
    MPI_Put(&rank, 1, MPI_INT, 0, rank, 1, MPI_INT, window);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 2, 1, MPI_INT, MPI_SUM, window);
    MPI_Put(&one, 1, MPI_INT, MPI_PROC_NULL, 99, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Get(seen, 2, MPI_INT, 0, 0, 2, MPI_INT, window);
    finish(window);
}

CASE(all_locks) {
    int value = 0, before;
    MPI_Request request;
    MPI_Win window = fenced();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Rget(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 3; i++) value++, MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_Win_flush(0, window);
    MPI_Fetch_and_op(NULL, &before, MPI_INT, 0, 0, MPI_NO_OP, window);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
}

/* Each origin has an exposure epoch to itself. */
CASE(all_exposures) {
    MPI_Win window = expose(shown, sizeof shown);
    for (int origin = 0; origin < 2; origin++) {
        MPI_Group from = only(origin), to = only(0);
        if (rank == 0) MPI_Win_post(from, 0, window);
        if (rank == origin)
            MPI_Win_start(to, 0, window), MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_Win_complete(window);
        if (rank == 0) MPI_Win_wait(window);
        MPI_Group_free(&from), MPI_Group_free(&to);
    }
    MPI_Win_free(&window);
}
