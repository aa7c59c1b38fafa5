"""Comparing two jobs, rerunning on other ranks, and choosing a workbook's sheet."""

from harness import EXAMPLES
from playwright.sync_api import expect
from test_pages_access import AXE, HOSTILE


def assert_accessible_and_fits(tab):
    tab.set_viewport_size({"width": 390, "height": 900})
    tab.evaluate(AXE)
    found = tab.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    assert [one["id"] for one in found if one["impact"] in ("serious", "critical")] == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390


def test_two_ticked_jobs_are_compared_with_a_tolerance(tab, service):
    def job(value):
        name = '"' + HOSTILE.replace('"', '""') + '"'
        command = ["printf", f"n,{name}\n0,2\n1,{value}\n"]
        return service.run(name="to be ticked", ranks=1, command=command, output={"format": "csv"})["id"]

    a, b = job("1.5"), job("1.75")
    tab.goto("/?q=to+be+ticked")
    tab.get_by_label(f"Compare job {a}").check()
    # The list is redrawn for a new job, and keeps the tick.
    third = job("2")
    expect(tab.get_by_label(f"Compare job {third}")).to_be_visible()
    tab.get_by_label(f"Compare job {b}").check()
    tab.get_by_role("button", name="Compare two").click()
    expect(tab.get_by_role("heading", level=1)).to_have_text(f"Job {a} and job {b}")
    expect(tab.locator("#verdict")).to_contain_text("They differ in 1 of 2 rows, first in row 1.")
    expect(tab.locator("#cells tbody td")).to_have_text(["1", HOSTILE, "1.5", "1.75", "0.25"])
    assert_accessible_and_fits(tab)
    tab.get_by_label("Tolerance", exact=True).fill("0.3")
    tab.get_by_role("button", name="Compare").click()
    expect(tab.locator("#verdict")).to_contain_text("1 of them only within the tolerance")
    tab.goto(f"/jobs/{third}")
    tab.get_by_role("link", name="Compare with the earlier run").click()
    expect(tab.get_by_role("heading", level=1)).to_have_text(f"Job {b} and job {third}")


def test_reruns_of_one_program_on_other_ranks_are_plotted(tab, service, tmp_path):
    (tmp_path / "job.sh").write_text("echo 1")
    first = service.run(ranks=1, command=["sh", "job.sh"], cwd=str(tmp_path))["id"]
    tab.goto(f"/jobs/{first}")
    expect(tab.locator("#speed-up")).to_have_count(0)
    tab.get_by_text("Other ranks").click()
    tab.get_by_label("Number of ranks", exact=True).fill("3")
    tab.get_by_role("button", name="Run again").click()
    expect(tab.locator("#head")).to_contain_text("Run on 3 ranks")
    expect(tab.locator("#reruns tbody td:nth-child(2)")).to_have_text(["1", "3"])
    expect(tab.locator("#speed-up .probe")).to_have_count(2)
    (tmp_path / "job.sh").write_text("echo 2")
    service.wait(service.request("POST", f"/jobs/{first}/rerun?ranks=2").json()["id"])
    tab.goto(f"/jobs/{first}")
    expect(tab.locator("#reruns tbody td:nth-child(2)")).to_have_text(["1", "3"])
    assert_accessible_and_fits(tab)


def test_the_form_asks_for_a_workbooks_sheet(open_tab, service):
    tab = open_tab(service.url, service.token, allowed=["422"], base_url=service.url)
    tab.goto("/jobs/new")
    tab.get_by_label("Command").fill("cat")
    tab.get_by_label("Table or array").set_input_files(EXAMPLES / "formats/readings.xlsx")
    expect(tab.locator('[data-field="input.sheet"] .mistake')).to_contain_text("Readings")
    tab.get_by_label("Sheet of a workbook").fill("Readings")
    tab.get_by_label("Sheet of a workbook").blur()
    expect(tab.locator("#preview")).to_contain_text("20 rows")
