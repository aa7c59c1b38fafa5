"""Plots, maps and figures show what is in the data, and nothing else."""

import io
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from scenes import gated
from test_pages_jobs import column, export

# For each line of the plot: its rank's class, and the rows between which each stroke runs.
STROKES = """(paths, last) => paths.flatMap((path) =>
    [...path.getAttribute("d").matchAll(/M([\\d.]+) \\S+?L([\\d.]+)/g)].map(([, from, to]) =>
        [path.classList[1], Math.round(from * last / 1000), Math.round(to * last / 1000)]))"""


def strokes(tab, rows):
    return tab.locator("#plot .plot-line").evaluate_all(STROKES, rows - 1)


def tips(tab, shapes):
    return [tip.replace("\n", " | ") for tip in tab.locator(f"{shapes} title").all_text_contents()]


def through_cat(scenes, name, content, ranks=2, **spec):
    given = {"file": scenes.service.upload(name, content)}
    return scenes.path(ranks=ranks, command=["cat"], input=given, **spec)


def array(scenes, values, ranks=2, **spec):
    file = io.BytesIO()
    np.save(file, values)
    return through_cat(scenes, "array.npy", file.getvalue(), ranks, **spec)


def placed(scenes, positions, before=0, state="succeeded", **output):
    """Two ranks, each with half of `positions`, in a column after `before` others."""
    table = "".join(f"c{at}," for at in range(before)) + "position\n"
    table += "".join(f"{'1,' * before}{position}\n" for position in positions)
    output |= {"format": "csv", "index": "position"}
    return through_cat(scenes, "placed.csv", table, output=output, state=state)


def test_rows_without_a_number_are_a_gap_in_the_line(tab, scenes):
    def row(i):
        return [str(i), *(["nan", "", "inf", "word"] if 40 <= i < 70 else [str(np.sin(i / 5))] * 4)]

    path = through_cat(
        scenes, "sine.csv", "i,a,b,c,d\n" + "".join(",".join(row(i)) + "\n" for i in range(100))
    )
    for at in range(1, 5):
        tab.goto(f"{path}/results?column={at}")
        assert {(rank, end) for rank, _, end in strokes(tab, 100)} == {
            *(("r0", i) for i in range(40)),
            *(("r1", i) for i in range(70, 100)),
        }
        assert max(end - start for _, start, end in strokes(tab, 100)) == 1
        assert "No finite number | rows 40 to 69" in tips(tab, "#plot .probe")
        expect(tab.locator("#plot header")).to_contain_text("left out: 30 rows")


def test_a_gap_inside_one_step_of_a_stored_summary_is_drawn(tab, scenes):
    values = np.arange(400_000.0)
    values[10_000:12_000] = values[300_000] = np.nan
    tab.goto(array(scenes, values) + "/results")
    drawn = strokes(tab, 400_000)
    assert len(drawn) > 400 and not [stroke for stroke in drawn if stroke[1] < 12_000 and stroke[2] > 10_000]
    expect(tab.locator("#plot .canvas .lacking")).to_have_count(2)


@pytest.mark.parametrize("before", [0, 70])
def test_a_hole_among_many_placed_rows_is_drawn(tab, scenes, before):
    path = placed(scenes, [*range(1000), *range(2000, 3000)], before)
    tab.goto(path)
    assert tips(tab, "#map .stop") == [
        "Rank 0 | positions 0 to 999 (1,000 positions)",
        "Rank 1 | positions 2,000 to 2,999 (1,000 positions)",
        "Gap: 1,000 positions | positions 1,000 to 1,999",
    ]
    expect(tab.locator("#map")).not_to_contain_text("Interleaved")
    tab.goto(f"{path}/results?column={before}")
    assert {(rank, end < 1000) for rank, _, end in strokes(tab, 2000)} == {("r0", True), ("r1", False)}


def test_fine_gaps_and_turns_are_told_apart_and_show_on_a_closer_look(tab, scenes):
    """The ranks take turns up to 20,000. From 30,000, rank 1 writes every other position."""
    own = [[*range(0, 20_000, 2), *range(50_000, 55_000)], [*range(1, 20_000, 2), *range(30_000, 40_000, 2)]]
    path = placed(scenes, own[0] + own[1])
    tab.goto(path)
    for tip in tips(tab, "#map .stop.piece"):
        start = int(re.search(r"positions? ([\d,]+)", tip)[1].replace(",", ""))
        assert re.match(
            "Ranks 0 to 1 . pos"
            if start < 19_999
            else "Rank 1 . (spread|position )"
            if start < 50_000
            else "Rank 0 . pos",
            tip,
        ), tip
    assert "Gap: 10,000 positions | positions 20,000 to 29,999" in tips(tab, "#map .stop.gap")
    expect(tab.locator("#map .legend")).to_contain_text("gaps too fine to draw")
    tab.goto(f"{path}?from=1001&to=1004")
    assert [tip[:6] for tip in tips(tab, "#map .stop")] == ["Rank 1", "Rank 0", "Rank 1"]
    tab.goto(f"{path}?from=31000&to=31003")
    assert [tip[:6] for tip in tips(tab, "#map .stop")] == ["Rank 1", "Rank 1", "Gap: 1"]


def test_rows_placed_past_the_length_are_an_overrun(tab, scenes):
    tab.goto(placed(scenes, range(1000), state="failed", length=900))
    expect(tab.locator("#map")).to_contain_text("Result: 900 positions")
    expect(tab.locator("#map .flag:visible")).to_have_text("100 positions past the end")


def test_close_values_show_the_digits_that_differ(tab, scenes):
    times = "".join(f"{1_700_000_000_000 + 300 * i}\n" for i in range(1001))
    path = through_cat(scenes, "times.csv", "ms\n" + times)
    tab.goto(f"{path}/results")
    for name, figure in [("Minimum", "000,000"), ("Mean", "150,000"), ("Maximum", "300,000")]:
        expect(column(tab, "#columns", name)).to_have_text(f"1,700,000,{figure}")
    ticks = tab.locator("#plot text", has_text="1,700,").all_text_contents()
    assert ticks == [f"1,700,000,{at:03},000" for at in range(0, 301, 50)]


def test_any_column_can_be_found_plotted_and_read(tab, scenes):
    rows = [[f"c{at}" for at in range(100)], *([str(1000 * at + i) for at in range(100)] for i in range(9))]
    path = through_cat(scenes, "wide.csv", "".join(",".join(row) + "\n" for row in rows))
    tab.goto(f"{path}/results")
    expect(tab.locator("#columns header")).to_contain_text("Columns 0 to 31 of 100")
    tab.locator("#columns").get_by_role("link", name="Next").click()
    expect(column(tab, "#columns", "Minimum").first).to_have_text("32,000")
    tab.get_by_label("Go to column").fill("c77")
    tab.keyboard.press("Enter")
    plot = "Line plot of c77, which runs from 77,000 to 77,008."
    expect(tab.locator("#plot .canvas")).to_have_attribute("aria-label", plot)
    expect(column(tab, "#rows", "c77").first).to_have_text("77000")
    tab.get_by_label("Go to column").fill("c100")
    tab.keyboard.press("Enter")
    expect(tab.locator("#columns header")).to_contain_text("No column is named “c100”")
    summary = scenes.service.get(f"{path}/results/summary", column=99).json()
    assert (summary["first_column"], summary["total_columns"]) == (96, 100)
    assert [one["max"] for one in summary["columns"]] == [96_008, 97_008, 98_008, 99_008]


def test_an_array_is_shown_with_its_rows_and_columns(tab, scenes):
    """Long enough for several chunks from each rank, which may end inside a row."""
    values = np.arange(200_000)[:, None] + np.array([0, 1e6, 2e6])
    path = array(scenes, values)
    tab.goto(f"{path}/results")
    expect(tab.locator("#rows header")).to_contain_text("200,000 rows of a 200,000 × 3 array")
    expect(column(tab, "#columns", "Minimum")).to_have_text(["0", "1,000,000", "2,000,000"])
    expect(column(tab, "#columns", "Maximum")).to_have_text(["199,999", "1,199,999", "2,199,999"])
    starts = (
        f"SELECT first_row / 3 FROM chunks WHERE job_id = {path[6:]} AND slice = 0 AND first_row > 0 LIMIT 2"
    )
    for row in [*map(int, scenes.service.sql(starts).split()), 199_999]:
        tab.goto(f"{path}/results?go={row}")
        cells = [f"{row:,}", str(row // 100_000), *map(str, values[row])]
        expect(tab.locator("#rows .chosen td")).to_have_text(cells)
    tab.get_by_role("link", name="Elements").click()
    expect(column(tab, "#rows", "In the array").nth(4)).to_have_text("[1, 1]")
    tab.goto(f"{path}/ranks/1")
    expect(column(tab, "#rows", "value[:, 2]").first).to_have_text("2100000.0")


def test_a_complex_image_names_its_part_and_tiles_are_plotted_by_rank(tab, scenes):
    ramp = np.arange(400 * 400.0).reshape(400, 400)
    path = array(scenes, ramp - 2j * ramp, 4, split={"by": "tiles", "grid": [2, 2]})
    tab.goto(f"{path}/results")
    expect(tab.locator("#image header")).to_contain_text("The real part alone")
    expect(tab.locator("#image footer")).to_contain_text("159,598")
    drawn = {(rank, end < 80_000) for rank, _, end in strokes(tab, 160_000) if abs(end - 80_000) > 2000}
    assert drawn == {("r0", True), ("r1", True), ("r2", False), ("r3", False)}
    tab.locator("#image").get_by_role("link", name="value.imag").click()
    expect(tab.locator("#image footer")).to_contain_text("−319,196")
    histogram = scenes.service.get(f"{path}/results/summary").json()["columns"][0]["histogram"]
    assert [(one["ranks"], sum(one["counts"])) for one in histogram["series"]] == [
        ([rank, rank], 40_000) for rank in range(4)
    ]


def test_the_menu_offers_the_csv_that_changes_no_cell(tab, scenes):
    tab.goto(through_cat(scenes, "p.csv", "-log10(p),n\n1,2\n3,4\n"))
    assert export(tab, "Results as exact CSV").read_text() == "-log10(p),n\n1,2\n3,4\n"


@pytest.mark.parametrize("scripts", [True, False])
def test_the_row_that_is_gone_to_is_on_screen(open_tab, service, scenes, scripts):
    tab = open_tab(service.url, service.token, java_script_enabled=scripts)
    tab.goto(f"{service.url}{scenes.squares}/results")
    for row in ["749", "300"]:
        tab.get_by_label("Go to row").fill(row)
        tab.keyboard.press("Enter")
        expect(tab.locator("#rows .chosen td").first).to_have_text(row)
        expect(tab.locator("#rows .chosen td").first).to_be_in_viewport(ratio=0.9)


def test_a_banner_says_the_state_once(tab, service, tmp_path):
    tab.goto(f"/jobs/{service.submit(ranks=2, command=gated(tmp_path))}")
    expect(tab.locator("#verdict")).to_contain_text("1 of 2 slices done")
    expect(tab.locator("#verdict p").first).to_have_text("Running.")
    tab.get_by_role("button", name="Cancel").click()
    expect(tab.locator("#verdict p").first).to_have_text(re.compile(r"^Cancelled\. What was stored"))


def test_a_failed_job_shows_the_stderr_of_the_slice_that_failed(tab, scenes):
    given = {"file": scenes.service.upload("six.txt", "a\nb\nc\nd\ne\nf\n"), "format": "lines"}
    command = ["sh", "-c", "read row; echo reading $row >&2; [ $row != b ]"]
    path = scenes.path("failed", ranks=1, command=command, input=given, split={"by": "dynamic", "rows": 1})
    tab.goto(path)
    expect(tab.locator("#log h2")).to_have_text("Stderr of slice 1, on rank 0")
    expect(tab.locator("#log pre")).to_have_text("reading b")
    tab.locator("#contributions").get_by_role("link", name="3", exact=True).click()
    expect(tab.locator("#log pre")).to_have_text("reading d")
    # As 0.1.0 stored them: no part of the rank's log is known to be the failed slice's.
    scenes.service.sql(f"UPDATE logs SET slice = NULL WHERE job_id = {path[6:]}")
    tab.goto(path)
    expect(tab.locator("#verdict")).to_contain_text("reading b")
    expect(tab.locator("#log")).to_have_count(0)


def test_a_kept_rank_shows_what_it_wrote_and_a_redrawn_line_keeps_its_rank(tab, scenes, tmp_path):
    script = rf"printf '10%%\r99%%\n' >&2; [ $GATHERBOARD_RANK = 0 ] || [ -e {tmp_path}/mended ]"
    path = scenes.path("failed", ranks=2, command=["sh", "-c", script])
    tab.goto(f"{path}/logs")
    assert sorted(tab.locator("#log pre").text_content().splitlines()) == ["[0] 99%", "[1] 99%"]
    (tmp_path / "mended").touch()
    again = scenes.service.request("POST", f"{path}/rerun", params={"only": "failed"}).json()["id"]
    scenes.service.wait(again)
    tab.goto(f"/jobs/{again}/ranks/0")
    expect(tab.locator("#log pre")).to_have_text("99%")
    expect(tab.locator("#log header")).to_contain_text(f"kept from job {path[6:]}")
    scenes.service.request("DELETE", path)
    tab.reload()
    expect(tab.locator("#log header")).to_contain_text("deleted with it")


def test_figures_of_numbers_too_long_for_a_float_say_that_they_are_rounded(tab, service):
    for first, notes in [(2**53 + 1, 1), (2**52, 0)]:
        table = service.upload("t.csv", "ns\n" + "".join(f"{first + 2 * i}\n" for i in range(100)))
        job = service.run(ranks=1, command=["cat"], input={"file": table})
        tab.goto(f"/jobs/{job['id']}/results")
        expect(tab.locator("#columns")).to_contain_text("Over all rows.")
        expect(tab.locator("#columns").get_by_text("are rounded in them")).to_have_count(notes)
