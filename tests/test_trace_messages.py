"""What a trace finds in point-to-point calls, and what it must leave alone."""

import pytest
from traced import IMPATIENT, build, faults, line_of, trace

# The case, the rule, the ranks blamed, and words that the message must hold.
MISTAKES = [
    ("truncated", "count-mismatch", [0, 1], "Rank 0 sends 6 × MPI_INT, but rank 1 expects 4 × MPI_INT"),
    ("truncated_wildcard", "count-mismatch", [0, 1], "24 bytes against 16"),
    ("types_differ", "type-mismatch", [0, 1], "2 × MPI_INT, but rank 1 expects 2 × MPI_FLOAT"),
    ("halo_as_float", "type-mismatch", [0, 1], "MPI_DOUBLE"),
    ("count_in_bytes", "buffer-overrun", [0], "bytes 0 to 255 of the heap block `out`"),
    ("count_in_bytes_with_room", "count-mismatch", [0, 1], "in elements, not bytes: send 4."),
    ("face_as_float", "type-mismatch", [0], "`face`"),
    ("freed_under_two_sends", "in-flight-reuse", [0], "frees the buffer, at messages.c:"),
    ("other_tag_before_a_barrier", "stall", [0, 1], "Compare the tags of MPI_Send at messages.c:"),
    ("odd_count", "count-mismatch", [0, 1], "so the send is the likelier mistake"),
    ("odd_type", "type-mismatch", [0, 1], "so the send is the likelier mistake"),
    ("odd_tag", "stall", [0, 1], "so the send is the likelier mistake"),
    ("both_receives_short", "count-mismatch", [0, 1], "40 bytes against 32"),
    ("one_too_many", "buffer-overrun", [0], "That also leads to a count-mismatch."),
    ("int_on_a_char", "type-mismatch", [0], "with MPI_INT (4-byte integer) at byte 0"),
    ("persistent_too_long", "buffer-overrun", [0], "`out`, which holds 8 bytes"),
    ("message_fills_too_much", "buffer-overrun", [1], "`in`"),
    ("never_received", "unmatched-message", [0], "1 message with tag 7 to rank 1"),
    ("no_such_rank", "invalid-argument", [1], "passes 2 as the destination"),
    ("negative_tag", "invalid-argument", [1], "passes -5 as the send tag"),
    ("sent_before_received", "in-flight-reuse", [0, 1], "MPI_Send"),
    ("probed_too_short", "count-mismatch", [0, 1], "3 × MPI_INT, but rank 1 expects 2"),
    ("changed_after_start", "in-flight-reuse", [0], "changes the send buffer"),
    ("cleared_while_pending", "in-flight-reuse", [1], "stores into the receive buffer"),
    ("out_of_scope", "in-flight-reuse", [0], "returns from the function"),
    ("one_of_many", "in-flight-reuse", [0, 1], "passes the same bytes to MPI_Recv"),
    ("other_tag", "stall", [0, 1], "Rank 0 sends 1 message with tag 41 to rank 1"),
]


def messages():
    return build("messages.c", "-g")


@pytest.mark.parametrize(("case", "rule", "blamed", "words"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_a_mistake_is_one_finding_at_its_line(case, rule, blamed, words):
    traced = trace(2, messages(), case, options=IMPATIENT)
    finding = traced.only(rule, "messages.c", case)
    assert traced.report["findings"] == [finding]
    assert words in finding["message"]
    assert finding["ranks"] == blamed
    assert case != "count_in_bytes" or "stopped before a harmful call" in traced.stderr


def test_a_truncation_names_the_send_too():
    [finding] = trace(2, messages(), "truncated").errors
    line = line_of("messages.c", "long_send")
    assert finding["related"] == [{"message": "sent here, by rank 0", "file": "messages.c", "line": line}]


def test_room_that_is_named_but_never_filled_is_a_warning():
    traced = trace(2, faults(), "receive_too_long")
    [finding] = traced.report["findings"]
    assert (traced.code, finding["rule"], finding["severity"]) == (0, "buffer-overrun", "warning")
    assert finding["location"]["line"] == line_of("faults.c", "receive_too_long")


def test_a_message_that_ends_inside_an_item_is_a_note():
    traced = trace(2, messages(), "half_an_item")
    traced.assert_passed()
    [finding] = traced.report["findings"]
    assert "fills only 8 of the 16 bytes" in finding["message"]


@pytest.mark.parametrize("case", ["discarded", "messages_overlap"])
def test_two_receives_into_the_same_bytes_are_a_warning(case):
    traced = trace(2, messages(), case)
    [finding] = traced.report["findings"]
    assert (traced.code, finding["rule"], finding["severity"]) == (0, "in-flight-reuse", "warning")


def test_wildcards_and_edge_cases_are_matched_and_draw_no_finding():
    traced = trace(2, messages(), "all")
    assert (traced.code, traced.report["findings"], traced.unchecked) == (0, [], {}), traced.stderr
