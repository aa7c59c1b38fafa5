"""A trace says how much it checked, and is not called passed where it has gaps."""

from traced import build, line_of, trace


def gaps(case, *flags):
    return trace(2, build("gaps.c", *flags), case)


def last_line(traced):
    return traced.stderr.splitlines()[-1]


def test_a_program_that_is_checked_in_full_passes():
    traced = gaps("whole", "-g")
    shares = {"bounds": 1, "signatures": 1, "declared_types": 1}
    assert traced.report["coverage"] == {"calls": 2, "bytes": 160, **shares, "unseen": []}
    assert last_line(traced).startswith("passed: ")


def test_a_program_of_messages_alone_is_judged_too():
    traced = gaps("messages_alone", "-g")
    assert last_line(traced) == "passed: No errors in 2 point-to-point calls at 2 sites."
    assert traced.report["coverage"]["bytes"] == 160


def test_a_gap_is_given_as_a_share_with_what_would_close_it():
    traced = gaps("three_quarters_untyped", "-g")
    traced.assert_passed()
    shares = {"bounds": 1, "signatures": 1, "declared_types": 0.25}
    assert traced.report["coverage"] == {"calls": 4, "bytes": 640, **shares, "unseen": []}
    assert last_line(traced).startswith("No errors found in 4 collective calls at 2 sites.")
    assert "25% for declared types" in last_line(traced)
    assert f"MPI_Bcast at gaps.c:{line_of('gaps.c', 'untyped')}: pass a typed variable" in last_line(traced)
    assert "-g" not in traced.stderr


def test_debug_information_is_advised_where_there_is_none():
    traced = gaps("whole")
    assert (traced.report["coverage"]["bounds"], traced.report["coverage"]["signatures"]) == (0, 1)
    assert last_line(traced).endswith("build that code with -g.")


def test_values_that_follow_a_header_in_its_block_are_no_alarm():
    gaps("header", "-g").assert_passed()
