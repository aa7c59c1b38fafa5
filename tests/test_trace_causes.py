"""One mistake is one finding, with the fix for its cause and every line that it involves."""

import json
import subprocess

import pytest
from harness import GATHERBOARD
from traced import build, faults, line_of, trace


def causes():
    return build("causes.c", "-g")


def failed(traced):
    return {check["rule"] for check in traced.report["checks"] if check["outcome"] == "failed"}


def test_fortrans_single_precision_sent_as_double_is_one_finding_whose_fix_mends_the_program():
    program = build("single.F90", "-g")
    traced = trace(2, program, "wide")
    finding = traced.only("type-mismatch", "single.F90", "wide")
    assert traced.report["findings"] == [finding]
    assert all(words in finding["message"] for words in ["`mine`", "`sums`", "Pass MPI_REAL,"])
    assert "Allocate" not in finding["message"]
    assert failed(traced) == {"type-mismatch", "buffer-overrun"}
    fixed = traced.report["fixed"]
    assert (fixed["datatype"], fixed["count"], fixed["buffer_len"]) == ("MPI_REAL", 4, 4)
    trace(2, program, "mended").assert_passed()


@pytest.mark.parametrize(
    ("case", "rule", "fix", "fixed"),
    [
        ("floats_as_doubles", "type-mismatch", "Pass MPI_FLOAT,", {"datatype": "MPI_FLOAT", "buffer_len": 8}),
        ("one_end_mistyped", "type-mismatch", "Pass MPI_DOUBLE,", {"datatype": "MPI_DOUBLE", "count": 4}),
        ("count_is_total", "count-mismatch", "Pass 3.", {"count": 3, "buffer_len": 6}),
        ("one_count_too_large", "buffer-overrun", "equally short", {"buffer_len": 3}),
        ("counts_in_bytes", "buffer-overrun", "Divide them by 8.", {"count": 3, "buffer_len": 6}),
    ],
)
def test_what_follows_from_a_mistake_is_folded_into_its_finding(case, rule, fix, fixed):
    traced = trace(2, causes(), case)
    finding = traced.only(rule, "causes.c", case)
    assert traced.report["findings"] == [finding]
    assert fix in finding["message"]
    assert traced.report["fixed"].items() >= fixed.items()


def test_an_overrun_that_the_right_type_would_not_mend_is_still_reported():
    traced = trace(1, causes(), "wrong_type_and_short")
    assert {finding["rule"] for finding in traced.errors} == {"type-mismatch", "buffer-overrun"}
    assert traced.report["fixed"] is None


def test_a_finding_names_both_lines_of_a_broadcast():
    traced = trace(3, causes(), "two_lines")
    other = line_of("causes.c", "two_lines_others")
    [related] = traced.only("count-mismatch", "causes.c", "two_lines")["related"]
    assert (related["file"], related["line"]) == ("causes.c", other)
    assert f"causes.c:{other}: note: received here, by rank" in traced.stderr
    assert f">{other:5} |     else MPI_Bcast(values, 4" in traced.stderr


@pytest.mark.parametrize(
    ("case", "rule", "ranks", "words"),
    [
        ("split_overrun", "buffer-overrun", [3], ["Rank 3 writes elements 2 to 4", "on rank 2."]),
        ("split_overlap", "write-overlap", [2, 3], ["Ranks 2 and 3 both write element 1", "on rank 2."]),
        ("split_negative", "negative-count", [2], ["Rank 2 passes -1 as the receive count for rank 3."]),
    ],
)
def test_ranks_of_a_split_communicator_have_their_numbers_in_the_world(case, rule, ranks, words):
    finding = trace(4, causes(), case).only(rule, "causes.c", case)
    assert finding["ranks"] == ranks
    assert all(part in finding["message"] for part in words), finding["message"]


def test_a_spawned_process_keeps_its_world():
    [finding] = trace(1, faults(), "spawned_overrun").errors
    assert finding["processes"] == [{"world": 1, "rank": 1}]


@pytest.mark.parametrize(
    ("op", "datatype", "verdict"),
    [
        ("MPI_LAND", "MPI_INT", "passed"),
        ("MPI_LAND", "MPI_INTEGER", "errors"),
        ("MPI_SUM", "MPI_WCHAR", "errors"),
        ("MPI_SUM", "MPI_CHAR", "passed"),
        ("MPI_SUM", "MPI_BYTE", "warnings"),
    ],
)
def test_check_and_a_trace_agree_on_which_operation_fits_which_type(op, datatype, verdict):
    ops, types = ["MPI_SUM", "MPI_LAND"], ["MPI_INT", "MPI_INTEGER", "MPI_WCHAR", "MPI_CHAR", "MPI_BYTE"]
    traced = trace(1, causes(), "reduces", OP=str(ops.index(op)), TYPE=str(types.index(datatype)))
    flags = ["--collective", "allreduce", "--count", "1", "--ranks", "1", "--datatype", datatype]
    done = subprocess.run(
        [GATHERBOARD, "check", "--json", *flags, "--reduce-op", op], capture_output=True, check=False
    )
    assert (traced.report["verdict"], json.loads(done.stdout)["verdict"]) == (verdict, verdict)
    # A warning is for what some MPIs allow and others refuse.
    assert ("stopped before a harmful call" in traced.stderr) == (verdict == "errors")
