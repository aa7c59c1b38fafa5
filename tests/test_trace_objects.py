"""What a trace finds about windows, datatypes, topologies, files and requests, and what it must leave alone."""

import pytest
from traced import IMPATIENT, build, line_of, trace

# The program, the case, the rule, and words that the message must hold.
MISTAKES = [
    ("windows.c", "past_the_window", "buffer-overrun", "writes bytes 24 to 39 of the window on rank 1"),
    ("windows.c", "origin_too_short", "buffer-overrun", "`values`, which holds 16 bytes"),
    ("windows.c", "target_type_differs", "type-mismatch", "but the target expects 2 × MPI_FLOAT"),
    ("windows.c", "larger_than_its_memory", "buffer-overrun", "makes a window of 36 × MPI_BYTE"),
    ("windows.c", "no_epoch", "epoch-misuse", "outside any epoch"),
    ("windows.c", "never_closed", "epoch-misuse", "an epoch of MPI_Win_fence is still open"),
    ("windows.c", "origin_changed", "in-flight-reuse", "Close the epoch or flush first"),
    ("windows.c", "both_put", "rma-race", "both touch bytes 12 to 15 of the window on rank 0"),
    ("windows.c", "get_after_put", "rma-race", "the MPI_Put of rank 0 and the MPI_Get of rank 0"),
    ("windows.c", "both_put_in_one_exposure", "rma-race", "the MPI_Put of rank 0 and the MPI_Put of rank 1"),
    ("objects.c", "negative_block", "negative-count", "-1 as the block length"),
    ("objects.c", "too_many_blocks", "array-length", "`lengths` with room for 2"),
    ("objects.c", "subarray_from_one", "invalid-argument", "4 elements from 1 on in dimension 0"),
    ("objects.c", "type_used_after_free", "invalid-argument", "a handle that it has freed, at objects.c:"),
    ("objects.c", "address_cut_short", "buffer-overrun", "where the process has no memory"),
    ("objects.c", "too_few_statuses", "buffer-overrun", "passes `status` for the status"),
    ("objects.c", "counts_changed", "in-flight-reuse", "changes the counts or displacements"),
    ("objects.c", "collective_request_freed", "invalid-argument", "neither freed nor cancelled"),
    ("objects.c", "in_place_on_one", "in-place-misuse", "on rank 0, but not on rank 1"),
    ("objects.c", "after_finalize", "invalid-argument", "after MPI_Finalize"),
    ("objects.c", "one_neighbour_too_few", "buffer-overrun", "into bytes 4 to 7 of the stack variable `in`"),
    ("objects.c", "neighbours_differ", "count-mismatch", "Rank 0 sends 1 × MPI_INT, but rank 1 expects 2"),
    ("objects.c", "write_past_the_buffer", "buffer-overrun", "reads 16 × MPI_INT"),
    ("objects.c", "other_type_than_the_view", "type-mismatch", "the file's view expects 2 × MPI_INT"),
    ("objects.c", "view_goes_backwards", "invalid-argument", "go backwards"),
]  # fmt: skip


@pytest.fixture
def run(tmp_path):
    def run(source, case, **env):
        return trace(
            2, build(source, "-g", "-w"), case, options=IMPATIENT, SCRATCH=str(tmp_path / "file"), **env
        )

    return run


@pytest.mark.parametrize(("source", "case", "rule", "words"), MISTAKES, ids=[m[1] for m in MISTAKES])
def test_a_mistake_is_found_at_its_line(run, source, case, rule, words):
    assert words in run(source, case).only(rule, source, case)["message"]


@pytest.mark.parametrize("source", ["windows.c", "objects.c"])
def test_legal_programs_pass_every_check(run, source):
    traced = run(source, "all")
    assert (traced.code, traced.report["findings"], traced.unchecked) == (0, [], {}), traced.stderr


def test_an_access_past_a_window_names_where_that_was_made(run):
    [related] = run("windows.c", "past_the_window").errors[0]["related"]
    assert (related["line"], related["message"]) == (
        line_of("windows.c", "made"),
        "the window is made here, by rank 1",
    )


def test_a_call_before_init_is_named(run):
    finding = run("objects.c", "all", EARLY="1").only("invalid-argument", "objects.c", "before_init")
    assert "before MPI_Init" in finding["message"]


def test_a_rank_that_skips_a_collective_write_is_out_of_order(run):
    finding = run("objects.c", "collective_write_skipped").errors[0]
    assert (finding["rule"], finding["location"]["line"]) == (
        "sequence-mismatch",
        line_of("objects.c", "collective_write_skipped"),
    )
    assert "on the file from MPI_File_open, rank 0 called MPI_File_write_at_all" in finding["message"]


def test_a_leak_is_a_warning_only_where_it_repeats(run):
    traced = run("objects.c", "leaks")
    assert [(f["rule"], f["severity"], f["location"]["line"]) for f in traced.report["findings"]] == [
        ("resource-leak", "warning", line_of("objects.c", "leaked_often")),
        ("resource-leak", "note", line_of("objects.c", "leaked_once")),
    ]
    assert "never frees 50 communicators" in traced.report["findings"][0]["message"]
