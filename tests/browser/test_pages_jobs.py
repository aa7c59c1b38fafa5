"""The journeys through jobs: starting one, following it, reading it and exporting it."""

import json
import re
import subprocess

import pandas as pd
from harness import until
from playwright.sync_api import expect
from scenes import SQUARE, TABLE, choose, gated


def column(tab, table, heading):
    """The cells under a heading. It is looked for anew at each use, as a swap can move it."""
    head = f'ancestor::table[1]//th[normalize-space()="{heading}"]'
    under = f"{head} and count(preceding-sibling::td) = count({head}/preceding-sibling::th)"
    return tab.locator(table).locator(f"xpath=.//td[{under}]")


def export(tab, label):
    tab.locator("#export summary").click()
    with tab.expect_download() as download:
        tab.locator("#export").get_by_role("link", name=label).click()
    tab.keyboard.press("Escape")
    return download.value.path()


def test_a_job_is_made_in_the_form_and_its_curl_makes_the_same(tab, service, tmp_path):
    tab.goto("/jobs/new")
    choose(tab, "Script and other files", "square.py", SQUARE)
    choose(tab, "Table or array", "it's a table.csv", TABLE)
    tab.get_by_label("Ranks").fill("3")
    expect(column(tab, "#slices", "Rows")).to_have_text(["334", "333", "333"])

    tab.get_by_label("Command").fill("python3 'square.py")
    tab.get_by_role("button", name="Run job").click()
    expect(tab.locator("#about-command")).to_contain_text("quote is left open")
    expect(tab.get_by_label("Command")).to_have_value("python3 'square.py")
    tab.get_by_label("Command").fill("python3 square.py")
    curl = tab.locator("#curl pre").text_content()
    tab.get_by_role("button", name="Run job").click()
    expect(tab.locator("#state")).to_have_text("Succeeded")
    made = service.job(tab.url.rsplit("/", 1)[1])

    (tmp_path / "square.py").write_text(SQUARE)
    (tmp_path / "it's a table.csv").write_text(TABLE)
    answers = subprocess.check_output(["sh", "-ec", curl], cwd=tmp_path, env=service.env()).decode()
    uploads, job = answers.rsplit('}{"id":', 1)
    again = service.wait(json.loads('{"id":' + job)["id"])
    assert made["spec"]["input"]["file"] in uploads and made["spec"]["files"][0] in uploads
    assert again["spec"] == made["spec"]
    assert service.result(again) == service.result(made)


def test_an_example_fills_the_form_and_runs(tab):
    tab.goto("/jobs/new")
    tab.locator('.chips a[href*="example="]').first.click()
    expect(tab.get_by_label("Command")).not_to_have_value("")
    tab.get_by_role("button", name="Run job").click()
    expect(tab.locator("#state")).to_have_text("Succeeded")


def test_the_first_screen_and_the_contributions(tab, scenes):
    tab.goto(scenes.squares)
    for part in ["h1", "#state", "#rerun", "#export", "#verdict", "#map .canvas"]:
        expect(tab.locator(part)).to_be_in_viewport(ratio=1)
    expect(tab.locator("#details")).to_contain_text("semicolons between cells")
    expect(tab.locator("#details")).to_contain_text("MPI_Comm_spawn")
    expect(tab.locator("#rounds")).to_contain_text("Gather")
    tab.get_by_role("link", name="Displacement").click()
    expect(tab.locator("#contributions th[aria-sort=descending]")).to_have_text("Displacement")
    expect(column(tab, "#contributions", "Displacement")).to_have_text(["750", "500", "250", "0"])
    tab.get_by_role("link", name="By host").click()
    expect(column(tab, "#contributions", "Count")).to_have_text(["1,000"])
    tab.locator('#map .stop[data-rank="2"]').click()
    expect(tab.locator("#log pre")).to_have_text("rank 2 starts")
    expect(column(tab, "#rows", "square").first).to_have_text("250000")


def test_the_straggler_is_named(tab, scenes):
    tab.goto(scenes.path(ranks=3, command=["sh", "-c", '[ "$GATHERBOARD_RANK" != 1 ] || sleep 3']))
    expect(tab.locator("#timeline")).to_contain_text("Rank 1 is the straggler")
    expect(column(tab, "#contributions", "Rank").first).to_have_text("1")


def test_results_jump_to_a_row_and_plot_by_rank(tab, scenes):
    tab.goto(f"{scenes.squares}/results")
    expect(column(tab, "#columns", "Maximum")).to_have_text(["999", "998,001"])
    expect(tab.locator("#plot .plot-line")).to_have_count(4)
    tab.get_by_label("Go to row").fill("777")
    tab.keyboard.press("Enter")
    expect(tab.locator("#rows .chosen td")).to_have_text(["777", "3", "777", "603729"])
    tab.get_by_role("link", name="Last").click()
    expect(column(tab, "#rows", "Row").last).to_have_text("999")
    tab.get_by_role("link", name="Histogram").click()
    expect(tab.locator("#plot .canvas")).to_have_attribute("aria-label", re.compile("^Histogram"))


def test_exports_download_and_the_report_stands_alone(tab, open_tab, scenes, tmp_path):
    tab.goto(scenes.squares)
    table = pd.read_csv(export(tab, "Results as CSV, with ranks"))
    assert table["square"].tolist() == [x * x for x in range(1000)]
    assert table["rank"].value_counts().tolist() == [250] * 4

    for path, expected in [(scenes.tiles, "#image image"), (scenes.squares, "#plot .plot-line")]:
        tab.goto(path)
        report = tmp_path / "report.html"
        report.write_bytes(export(tab, "HTML report").read_bytes())
        reader = open_tab(None, None, offline=True)
        reader.goto(report.as_uri())
        expect(reader.locator(expected).first).to_be_visible()
        expect(reader.locator("#map .piece.r0").first).to_have_css("fill", "rgb(58, 107, 214)")
        expect(reader.locator("a, script, link, form")).to_have_count(0)


def test_a_page_follows_its_job_and_catches_up_after_a_dropped_connection(open_tab, service, tmp_path):
    tab = open_tab(service.url, service.token, allowed=["net::ERR_"], base_url=service.url)
    job = service.submit(name="gated job", ranks=2, command=gated(tmp_path))
    expect(tab.locator(f"#job-{job}")).to_contain_text("Running")
    tab.get_by_role("link", name="gated job").first.click()
    expect(tab.locator("#verdict")).to_contain_text("1 of 2 slices done")
    expect(tab.locator("#map")).to_contain_text("So far: 5 rows")

    tab.context.set_offline(True)
    expect(tab.locator("#offline")).to_contain_text("No connection")
    (tmp_path / "go").touch()
    service.wait(job)
    expect(tab.locator("#state")).to_have_text("Running")
    tab.context.set_offline(False)
    expect(tab.locator("#state")).to_have_text("Succeeded")
    expect(column(tab, "#contributions", "Count")).to_have_text(["5", "5"])
    expect(tab.locator("#offline")).to_be_hidden()


def test_stderr_is_live_and_a_job_can_be_cancelled_rerun_and_deleted(tab, service, tmp_path):
    job = service.submit(ranks=2, command=gated(tmp_path))
    tab.goto(f"/jobs/{job}/ranks/1")
    expect(tab.locator("#log pre")).to_have_text("before the gate")
    tab.get_by_role("button", name="Cancel").click()
    expect(tab.locator("#state")).to_have_text("Cancelled")

    tab.get_by_role("button", name="Rerun", exact=True).click()
    expect(tab.locator("#head")).to_contain_text(f"Rerun of job {job}")
    again = tab.url.rsplit("/", 1)[1]
    tab.get_by_role("link", name="Logs").click()
    expect(tab.locator("#log pre")).to_contain_text("[1] before the gate")
    (tmp_path / "go").touch()
    expect(tab.locator("#log pre")).to_contain_text("[1] past the gate")
    expect(tab.locator("#state")).to_have_text("Succeeded")

    tab.locator("#delete summary").click()
    tab.get_by_role("button", name=f"Delete job {again}").click()
    expect(tab.locator("h1")).to_have_text("Jobs")
    assert service.request("GET", f"/jobs/{again}").status_code == 404


def test_a_failure_explains_itself_and_only_its_slice_is_rerun(tab, scenes):
    tab.goto(scenes.failed)
    expect(tab.locator("#verdict")).to_contain_text("cannot square 600")
    expect(tab.locator("#map .flag:visible")).to_have_text("rank 2 failed")
    expect(column(tab, "#contributions", "Checks").first).to_have_text("exit code 1")
    tab.goto(scenes.failed.rsplit("/jobs/", 1)[0] + "/?state=failed")
    row = tab.locator("#jobs tbody tr", has_text="cannot square 600").first
    expect(row.locator(".mini .failure")).to_have_count(1)
    tab.goto(scenes.failed)
    (scenes.folder / "mended").touch()
    tab.get_by_role("button", name="Rerun failed slices").click()
    expect(tab.locator("#state")).to_have_text("Succeeded")
    expect(tab.locator("#contributions").get_by_text("kept from job")).to_have_count(3)


def test_the_list_is_searched_filtered_and_paged(open_tab, start_service, tmp_path):
    service = start_service("--max-running", 1)
    tab = open_tab(service.url, service.token)
    expect(tab.get_by_text("No jobs yet")).to_be_visible()
    blocker = service.submit(name="blocker", ranks=2, command=gated(tmp_path))
    until(lambda: service.job(blocker)["state"] == "running")
    for number in range(29):
        service.submit(name=f"waiting {number}", ranks=1, command=["true"])
    rows = tab.locator("#jobs tbody tr")
    expect(rows.first).to_contain_text("waiting 28")
    tab.get_by_role("link", name="Older").click()
    expect(rows).to_have_count(5)
    expect(rows.last.locator(".mini .piece")).to_have_count(1)
    tab.get_by_role("searchbox").fill("WAITING 2")
    expect(rows).to_have_count(10)
    tab.get_by_label("State").select_option("running")
    expect(tab.get_by_text("No job matches")).to_be_visible()
    tab.get_by_role("searchbox").fill("")
    expect(rows).to_contain_text(["blocker"])


def test_tiles_show_their_image_and_borders(tab, scenes):
    tab.goto(scenes.tiles)
    borders = tab.locator("#image rect")
    assert [border.get_attribute("width") for border in borders.all()] == ["50.617%", "49.383%"] * 2
    corners = tab.locator("#image image").evaluate("""async (image) => {
        const picture = Object.assign(new Image(), {src: image.href.baseVal});
        await picture.decode();
        const pixels = new OffscreenCanvas(picture.width, picture.height).getContext("2d");
        pixels.drawImage(picture, 0, 0);
        return [[0, 0], [80, 60]].map(([x, y]) => [...pixels.getImageData(x, y, 1, 1).data]);
    }""")
    assert corners == [[68, 1, 84, 255], [250, 230, 37, 255]]
    tab.goto(f"{scenes.tiles}/ranks/3")
    expect(column(tab, "#rows", "value").first).to_have_text(re.compile(rf"^{31 * 81 + 41}\b"))


def test_verify_shows_the_rows_that_differ(tab, scenes):
    tab.goto(scenes.unverified)
    first, second = (column(tab, "#verify", name).first for name in ["This run", "Second run"])
    assert first.text_content() != second.text_content()


def test_a_layout_is_replayed_from_check(tab):
    tab.goto("/check")
    tab.get_by_role("button", name="Replay on real MPI").click()
    expect(tab.locator("#state")).to_have_text("Succeeded")
    expect(tab.locator("#verdict")).to_contain_text("Errors")
    expect(tab.locator("#map .flag:visible")).to_have_text("3 elements of guard overwritten")
    expect(column(tab, "#guards", "By rank")).to_have_text(["3"])
    for side in ["Predicted", "Observed"]:
        expect(column(tab, "#guards", side)).to_contain_text(["elements 10 to 12"])
    expect(column(tab, "#pieces", "Call")).to_contain_text(["atherv"])


def test_a_trace_leads_from_its_finding_to_the_line_and_to_check(tab, scenes):
    tab.goto(scenes.trace)
    expect(tab.locator("#findings")).to_contain_text("gather.c:9")
    expect(tab.locator("#source .here")).to_contain_text("MPI_Gatherv(mine")
    tab.locator("#sites").get_by_role("link", name="MPI_Gatherv").click()
    expect(column(tab, "#ranks", "Receives").first).to_contain_text("40 bytes")
    tab.get_by_role("link", name="Open in Check").click()
    expect(tab.get_by_label("Counts", exact=True)).to_have_value("1, 2, 4, 6")
    expect(tab.locator("#findings")).to_contain_text("buffer-overrun")


def test_rows_placed_by_index_are_drawn_at_their_positions(tab, scenes):
    rows = "echo at; echo $((GATHERBOARD_RANK * 3)); echo $((GATHERBOARD_RANK * 3 + 1))"
    output = {"format": "csv", "index": "at", "length": 7}
    tab.goto(scenes.path(ranks=2, command=["sh", "-c", rows], output=output))
    expect(tab.locator("#map .stop.piece title")).to_contain_text(["0 to 1", "3 to 4"])
    gaps = tab.locator("#map .stop.gap title").all_text_contents()
    assert sorted(gap.splitlines()[1] for gap in gaps) == ["position 2", "positions 5 to 6"]
