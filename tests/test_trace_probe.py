"""The probe among threads, callbacks, other allocators and other tools, and in a file that is rebuilt."""

import shutil

import pytest
from traced import IMPATIENT, build, faults, trace


def threads():
    return build("threads.c", "-g", "-pthread")


def test_each_call_of_threads_that_run_at_once_is_counted_and_none_is_blamed():
    traced = trace(2, threads())
    traced.assert_passed()
    assert traced.beside_leaks == []
    ranks, rounds, count, calls = 2, 3, 4, 11
    assert f"in {ranks * rounds * count * calls} collective calls at 2 sites" in traced.stderr


def test_one_mistake_in_one_of_many_threads_is_found():
    finding = trace(2, threads(), "mistaken").only("op-mismatch", "threads.c", "in_thread")
    assert finding["ranks"] == [0, 1]


def test_a_program_that_is_rebuilt_while_it_runs_gets_no_lines_from_the_new_file(tmp_path):
    program = shutil.copy(build("replaced.c", "-g"), tmp_path)
    trace(1, program).only("buffer-overrun", "replaced.c", "overrun")
    [finding] = trace(1, program, shutil.copy(faults(), tmp_path)).errors
    assert (finding["rule"], finding["location"]) == ("buffer-overrun", None)


def assert_no_finding(traced):
    assert (traced.code, traced.beside_leaks) == (0, []), traced.stderr


@pytest.mark.parametrize(
    "case", ["works_in_finalize", "waits_in_finalize", "frees_between_addresses", "threads_free_handles"]
)
def test_a_legal_corner_draws_no_finding(case):
    program = build("corners.c", "-g", "-O2", "-pthread")
    threaded = {"THREADS": "1"} if case.startswith("threads") else {}
    assert_no_finding(trace(2, program, case, options=IMPATIENT, **threaded))


def test_blocks_that_another_allocator_lays_end_to_end_are_not_mistaken_for_each_other():
    program = build("neighbours.cpp", "-g", "-DOMPI_SKIP_MPICXX", "-Wl,--no-as-needed", "-l:libjemalloc.so.2")
    assert_no_finding(trace(2, program))


def test_a_profiling_library_sees_every_call_and_findings_keep_the_programs_line():
    profiler = build("profiler.c", "-g", "-O2", "-shared", "-fPIC")
    traced = trace(2, build("faults.c", "-g", profiler), "long_as_int")
    traced.only("type-mismatch", "faults.c", "long_as_int")
    assert traced.stderr.count("the profiler saw 1 broadcasts") == 2
