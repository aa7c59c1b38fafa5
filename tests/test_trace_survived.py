"""Bugs that a run survived: deadlocks that buffering hid, and wildcards that could have matched otherwise."""

import pytest
from traced import build, line_of, trace


def findings(case):
    traced = trace(3, build("survived.c", "-g"), case)
    assert (traced.code, traced.unchecked) == (0, {}), traced.stderr
    return traced.report["findings"]


@pytest.mark.parametrize(
    ("case", "rule", "severity", "words"),
    [
        ("sends_first", "buffering-deadlock", "warning", "rank 0 here for rank 1, rank 1 here for rank 2 and"),
        ("waits_before_the_barrier", "buffering-deadlock", "warning", "rank 1 in MPI_Barrier at survived.c:"),
        ("sender_is_root", "buffering-deadlock", "warning", "only because MPI buffered the message. Otherwise"),
        ("receiver_is_root", "buffering-deadlock", "note", "or let rank 1 leave MPI_Bcast early"),
        ("kinds_get_mixed", "message-race", "warning", "could as well have received"),
        ("two_phases", "message-race", "warning", "could as well have received"),
        ("one_queue", "message-race", "note", "could have come first"),
    ],
)  # fmt: skip
def test_it_is_one_finding_at_its_line(case, rule, severity, words):
    [finding] = findings(case)
    assert (finding["rule"], finding["severity"], finding["location"]["line"]) == (
        rule,
        severity,
        line_of("survived.c", case),
    )
    assert words in finding["message"]


def test_a_master_and_its_workers_draw_only_a_note():
    assert [(f["rule"], f["severity"]) for f in findings("master_and_workers")] == [("message-race", "note")]


@pytest.mark.parametrize("case", ["all", "whichever_comes"])
def test_programs_that_need_no_buffering_and_leave_no_choice_draw_nothing(case):
    assert findings(case) == []
