"""From a call site's page to a job that shows what the site collected."""

from playwright.sync_api import expect
from traced import PROGRAMS, build, line_of


def test_a_site_is_run_again_and_captured(tab, service):
    command = [str(build("gathers.c", "-g")), "steps"]
    job = service.run(kind="trace", ranks=3, command=command, cwd=str(PROGRAMS))
    place = f"gathers.c:{line_of('gathers.c', 'root')}"
    tab.goto(f"/jobs/{job['id']}")
    expect(tab.locator("#tabs a")).to_have_text(["Overview", "Logs"])
    tab.locator("#sites tr", has_text=place).get_by_role("link").click()
    tab.get_by_role("button", name="Run again and capture this").click()
    expect(tab.locator("#captured")).to_contain_text(f"3 calls of MPI_Gatherv at {place}")
    expect(tab.locator("#state")).to_have_text("Succeeded")
    expect(tab.locator("#map")).to_contain_text("call after call")
    expect(tab.locator("#contributions tbody tr")).to_have_count(9)
    tab.get_by_role("link", name="Round 2").click()
    expect(tab.locator("#map")).to_contain_text(f"MPI_Gatherv at {place}: MPI_DOUBLE, to rank 0")
    tab.locator("#tabs").get_by_role("link", name="Results").click()
    expect(tab.locator("#rows tbody tr").last).to_contain_text("222")
    tab.locator("#tabs").get_by_role("link", name="Call sites").click()
    expect(tab.locator("#sites")).to_contain_text("MPI_Barrier")


def test_the_form_captures_a_gather_and_the_map_marks_an_altered_block(tab):
    tab.goto("/jobs/new")
    expect(tab.get_by_label("Gather to capture")).to_be_hidden()
    tab.get_by_label("Kind").select_option("trace")
    tab.get_by_label("Command", exact=True).fill(f"{build('gathers.c', '-g')} overlap")
    tab.get_by_label("Ranks", exact=True).fill("3")
    tab.get_by_label("Gather to capture").fill("MPI_Gatherv")
    tab.locator("button[value=run]").click()
    expect(tab.locator("#map")).to_contain_text("Not as it was sent")
    expect(tab.locator("#contributions tbody tr").first).to_contain_text("checksum-mismatch")
