"""The probe in programs whose threads come and go, or whose file changes while they run."""

import shutil

from traced import build, faults, trace


def threads():
    return build("threads.c", "-g", "-pthread")


def test_each_call_of_threads_that_run_at_once_is_counted_and_none_is_blamed():
    traced = trace(2, threads())
    traced.assert_passed()
    assert traced.report["findings"] == []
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
