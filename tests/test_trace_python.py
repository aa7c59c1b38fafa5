"""Tracing mpi4py: the Python line, and the dtype, ends and order of each array."""

import pytest
from mpis import CHOSEN
from traced import IMPATIENT, line_of, trace


def dtypes(case):
    return trace(2, CHOSEN.python, "dtypes.py", case)


@pytest.mark.parametrize(
    ("mistake", "rule"),
    [("none", None), ("short", "buffer-overrun"), ("dtype", "type-mismatch"), ("hang", "stall")],
)
def test_mpi4py_is_reported_at_the_python_line(mistake, rule):
    traced = trace(2, CHOSEN.python, "arrays.py", mistake, options=IMPATIENT)
    if rule:
        traced.only(rule, "arrays.py", mistake)
    else:
        traced.assert_passed()


def test_an_abort_with_code_zero_is_not_passed():
    traced = trace(2, CHOSEN.python, "arrays.py", "abort")
    assert (traced.code, traced.report["verdict"]) == (1, "unchecked")
    line = line_of("arrays.py", "abort")
    assert f"Rank 1 called MPI_Abort with code 0 at arrays.py:{line}" in traced.stderr


def test_an_exception_on_one_python_rank_ends_as_a_stall():
    traced = trace(2, CHOSEN.python, "arrays.py", "raises", options=IMPATIENT)
    assert {finding["rule"] for finding in traced.errors} == {"sequence-mismatch", "stall"}


@pytest.mark.parametrize(
    ("case", "rule", "words"),
    [
        ("ints", "type-mismatch", "it holds int64 (8-byte integer). Pass MPI.LONG"),
        ("floats", "type-mismatch", "it holds float32 (4-byte float). Pass MPI.FLOAT"),
        ("same_width", "type-mismatch", "as MPI_DOUBLE (8-byte float), but it holds int64"),
        ("module", "type-mismatch", "a Python `array` as MPI_INT"),
        ("record", "type-mismatch", "at byte 4, where the record has padding"),
        ("image", "type-mismatch", "applies MPI_SUM to a NumPy array as MPI_INT, but it holds uint8"),
        ("bytewise", "type-mismatch", "as MPI_UNSIGNED_CHAR, but it holds int64"),
        ("product", "type-mismatch", "applies MPI_PROD to a NumPy array as MPI_DOUBLE"),
        ("complex", "type-mismatch", "(two 4-byte floats), but it holds complex128 (two 8-byte floats)"),
        ("dropped", "in-flight-reuse", "drops the last reference to the buffer"),
        ("bytearray", "buffer-overrun", "of a Python `bytearray`, which holds 10 bytes"),
        ("last_view", "buffer-overrun", "of a NumPy array, which holds 40 bytes"),
    ],
)
def test_a_call_that_does_not_fit_its_array_is_one_error(case, rule, words):
    traced = dtypes(case)
    assert words in traced.only(rule, "dtypes.py", case)["message"]
    assert len(traced.errors) == 1


@pytest.mark.parametrize(
    ("case", "rule", "words"),
    [
        ("view", "buffer-overrun", "bytes 40 to 47 of a NumPy array, which lie past its end"),
        ("rows", "buffer-overrun", "bytes 72 to 95"),
        ("mapped", "buffer-overrun", "bytes 32 to 39"),
        ("both_fortran", "type-mismatch", "shaped for its rows"),
        ("one_row", "type-mismatch", "shaped for its rows"),
        ("scattered", "type-mismatch", "sends an array in Fortran order"),
        ("reduced", "type-mismatch", "But rank 0 receives into an array shaped for its rows"),
    ],
)
def test_what_may_be_on_purpose_is_a_warning(case, rule, words):
    traced = dtypes(case)
    assert (traced.code, traced.report["verdict"]) == (0, "warnings")
    [warning] = [finding for finding in traced.report["findings"] if finding["severity"] == "warning"]
    assert (warning["rule"], warning["location"]["line"]) == (rule, line_of("dtypes.py", case))
    assert words in warning["message"]


def test_sound_uses_of_arrays_pass_every_check():
    traced = dtypes("legal")
    traced.assert_passed()
    assert traced.unchecked == {}


@pytest.mark.parametrize(
    ("case", "rule", "sites"),
    [
        ("foreign", "type-mismatch", 3),
        ("square", "type-mismatch", 1),
        ("column", "buffer-overrun", 1),
        ("small", "in-flight-reuse", 1),
    ],
)
def test_what_cannot_be_judged_is_said_to_be_unchecked(case, rule, sites):
    traced = dtypes(case)
    traced.assert_passed()
    assert traced.unchecked[rule].count(" at dtypes.py") == sites


@pytest.mark.parametrize("case", ["ctypes", "neighbour"])
def test_hidden_padding_and_adjacent_memory_are_no_alarm(case):
    dtypes(case).assert_passed()
