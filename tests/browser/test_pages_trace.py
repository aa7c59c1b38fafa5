"""A trace's page: its lines, its fix, and what it promises of Check."""

import pytest
from playwright.sync_api import expect
from traced import PROGRAMS, build, faults, line_of


def open_trace(tab, scenes, ranks, *program):
    command = [str(word) for word in program]
    job = scenes.service.run(kind="trace", ranks=ranks, command=command, cwd=str(PROGRAMS))
    tab.goto(f"/jobs/{job['id']}")


def check_link(tab):
    return tab.get_by_role("link", name="Open in Check")


@pytest.mark.parametrize(
    ("program", "case", "rule"),
    [
        (lambda: ["/usr/bin/python3", "dtypes.py"], "ints", "type-mismatch"),
        (lambda: [faults()], "then_segfault", "op-mismatch"),
        (lambda: [faults()], "roots_differ", "root-mismatch"),
    ],
    ids=["dtype", "op", "root"],
)
def test_a_fault_that_check_would_pass_does_not_lead_there(tab, scenes, program, case, rule):
    open_trace(tab, scenes, 2, *program(), case)
    expect(tab.locator("#source")).to_contain_text(f"Check cannot show the {rule} found here.")
    expect(check_link(tab)).to_have_count(0)


def test_the_fix_is_for_the_cause_and_opens_in_the_programs_language(tab, scenes):
    open_trace(tab, scenes, 2, build("single.F90", "-g"), "wide")
    expect(tab.locator("#findings .finding")).to_have_count(1)
    expect(tab.locator("#fix").get_by_label("Fortran")).to_be_checked()
    expect(tab.locator("#fix .code:visible")).to_contain_text("MPI_REAL")
    expect(check_link(tab)).to_have_count(0)


def test_a_reduce_scatter_says_how_it_is_drawn_and_gets_no_fix_for_a_scatterv(tab, scenes):
    open_trace(tab, scenes, 2, faults(), "reduce_scatter_short")
    expect(tab.locator("#map")).to_contain_text("Check cannot describe this MPI_Reduce_scatter")
    expect(tab.locator("#fix")).to_have_count(0)


def test_both_lines_of_a_broadcast_are_marked_and_check_shows_the_same_fault(tab, scenes):
    open_trace(tab, scenes, 2, build("causes.c", "-g"), "two_lines")
    other = line_of("causes.c", "two_lines_others")
    expect(tab.locator("#findings")).to_contain_text(f"causes.c:{other}: received here, by rank 1")
    expect(tab.locator("#source .here")).to_contain_text(["MPI_Bcast(values, 3", "MPI_Bcast(values, 4"])
    expect(tab.locator("#sites").get_by_text("count-mismatch")).to_have_count(2)
    check_link(tab).click()
    expect(tab.locator("#findings")).to_contain_text("The root sends 3 × MPI_INT, but rank 1 expects 4")


@pytest.mark.parametrize(
    ("case", "tone", "words"),
    [("whole", "passed", "No errors in"), ("three_quarters_untyped", "unchecked", "25% for declared types")],
)
def test_the_banner_is_green_only_if_all_was_checked(tab, scenes, case, tone, words):
    open_trace(tab, scenes, 2, build("gaps.c", "-g"), case)
    expect(tab.locator("#verdict")).to_have_class(f"verdict {tone}")
    expect(tab.locator("#verdict")).to_contain_text(words)


def top(tab, card):
    return tab.locator(card).bounding_box()["y"]


def test_a_stall_leads_with_who_waits_for_whom(tab, scenes):
    job = scenes.service.run(kind="trace", ranks=3, command=[str(faults()), "never_came"], stall_s=0.6)
    tab.goto(f"/jobs/{job['id']}")
    expect(tab.locator("#waits text.strong:visible:not(.gutter)")).to_have_text(
        ["Ranks 0 and 1 wait for rank 2", "Rank 2 waits for rank 0"]
    )
    expect(tab.locator("#waits path")).to_have_count(2)
    assert top(tab, "#waits") < top(tab, "#findings") < top(tab, "#source")


def test_a_finding_comes_before_its_map_and_opens_its_stack(tab, scenes):
    open_trace(tab, scenes, 4, faults(), "heap_gatherv")
    assert top(tab, "#findings") < top(tab, "#map")
    tab.get_by_text("Call stack").first.click()
    expect(tab.locator(".stack li:visible").last).to_contain_text("main at cases.h:")


def test_traffic_is_drawn_by_rank_and_the_rank_that_is_waited_for_is_named(tab, scenes):
    open_trace(tab, scenes, 3, build("traffic.c", "-g"), "last_rank_is_slow")
    expect(tab.locator("#time")).to_contain_text("Ranks wait longest in MPI_Allreduce at traffic.c:")
    expect(tab.locator("#time")).to_contain_text("most likely for rank 2.")
    expect(tab.locator("#traffic .on-shade:visible")).to_have_text(["32 B", "64 B", "96 B"])
    tab.locator("#traffic").get_by_role("link", name="Messages").click()
    expect(tab.locator("#traffic .on-shade:visible")).to_have_text(["4 messages"] * 3)
    tab.locator("#sites").get_by_role("link", name="MPI_Sendrecv").click()
    expect(tab.locator("#sizes tbody tr")).to_contain_text(["8 B to under 16 B4", "16 B to under 32 B8"])


def test_sites_without_lines_are_grouped_by_their_function(tab, scenes):
    open_trace(tab, scenes, 3, build("traffic.c"), "last_rank_is_slow")
    row = tab.locator("#sites tbody tr").first
    expect(row).to_contain_text("MPI_Allreduce, MPI_Sendrecv")
    row.get_by_role("link", name="last_rank_is_slow").click()
    expect(tab.locator("#sites tbody tr")).to_contain_text(["MPI_Allreduce", "MPI_Sendrecv"])
    expect(tab.locator("#sites tbody tr")).to_have_count(2)
