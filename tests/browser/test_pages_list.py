"""The small maps and verdicts in the list of jobs, and a map's keys while its page is redrawn."""

from playwright.sync_api import expect
from scenes import TABLE, gated
from traced import build


def small_map(tab, job):
    tab.goto(f"/?q={job['id']}")
    row = tab.locator("tbody tr", has=tab.locator(f'a[href="/jobs/{job["id"]}"]'))
    expect(row).to_be_visible()
    return [piece.get_attribute("class").split()[1] for piece in row.locator(".piece").all()]


def test_a_small_map_gives_a_rank_no_rows_that_it_did_not_write(tab, service):
    spec = {"ranks": 2, "command": ["cat"], "input": {"file": service.upload("t.csv", TABLE)}}
    blocks = small_map(tab, service.run(**spec))
    assert len(set(blocks)) == 2 and not any(colour.startswith("many") for colour in blocks)
    assert set(small_map(tab, service.run(**spec, split={"by": "dynamic", "rows": 10}))) == {"many0", "many1"}
    assert small_map(tab, service.run(**spec, output={"index": "x"})) == []


def test_the_arrow_keys_keep_their_place_while_a_job_runs(tab, service, tmp_path):
    tab.goto(f"/jobs/{service.submit(ranks=2, command=gated(tmp_path))}")
    canvas = tab.locator("[data-zoom] .canvas")
    expect(canvas.locator(".stop.piece")).to_have_count(1)
    canvas.press("ArrowRight")
    (tmp_path / "go").touch()
    expect(canvas.locator(".stop.piece")).to_have_count(2)
    expect(canvas.locator(".current")).to_have_attribute("data-rank", "0")


def test_a_trace_with_gaps_is_not_listed_as_passed(tab, service):
    for case, badge in [("three_quarters_untyped", "No errors found"), ("messages_alone", "Passed")]:
        job = service.run(kind="trace", ranks=2, command=[str(build("gaps.c", "-g")), case])
        tab.goto(f"/?q={job['id']}")
        expect(tab.locator(f"#job-{job['id']} .badge")).to_have_text(badge)
