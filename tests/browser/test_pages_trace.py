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
