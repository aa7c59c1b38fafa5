"""/check, the buffer map's controls, and the rule pages."""

import json
import re
from urllib.parse import urlencode

import pytest
import requests
from harness import ROOT
from playwright.sync_api import expect


def check(**layout):
    return "/check?" + urlencode({"layout": json.dumps(layout)})


def one_in_a_billion():
    counts, displs = [500_000_000, 500_000_001], [0, 500_000_000]
    layout = {"collective": "gatherv", "datatype": "MPI_CHAR", "counts": counts, "displs": displs}
    return check(**layout, buffer_len=10**9)


def window(tab):
    zoom = tab.locator("[data-zoom]")
    return int(zoom.get_attribute("data-from")), int(zoom.get_attribute("data-to"))


def test_typing_redraws_and_the_address_can_be_shared(tab, open_tab, service):
    tab.goto("/check")
    verdict = tab.locator("#verdict")
    expect(verdict).to_contain_text("Allocate 13")
    tab.get_by_label("Datatype", exact=True).fill("MPI.DOUBLE")
    tab.get_by_label("Counts", exact=True).fill("(/3, 3, 2/)")
    tab.get_by_label("Displacements", exact=True).fill("array([0, 2, 6])")
    expect(tab.locator("#findings")).to_contain_text("write-overlap")
    expect(tab.get_by_label("Displacements", exact=True)).to_be_focused()

    other = open_tab(service.url, service.read_token)
    other.goto(tab.url)
    expect(other.get_by_label("Counts", exact=True)).to_have_value("(/3, 3, 2/)")
    expect(other.locator("#verdict")).to_have_text(verdict.text_content())


def test_a_mistake_is_shown_beside_its_field_until_it_is_mended(tab):
    tab.goto("/check")
    counts = tab.get_by_label("Counts", exact=True)
    counts.fill("1, 2, four")
    expect(counts).to_have_attribute("aria-invalid", "true")
    expect(tab.locator("#about-counts")).to_contain_text("four")
    expect(tab.locator("#verdict")).to_contain_text("Not checked")
    counts.fill("1, 2, 4, 3")
    expect(tab.locator("#verdict")).to_contain_text("Passed")
    expect(counts).not_to_have_attribute("aria-invalid", "true")


def test_the_fix_comes_in_three_languages_and_checks_clean(tab):
    tab.goto("/check")
    listing = tab.locator("#fix pre:visible")
    expect(listing).to_contain_text("int counts[4] = {1, 2, 4, 6};")
    tab.locator("#fix").get_by_text("Fortran", exact=True).click()
    expect(listing).to_contain_text("integer :: counts(4)")
    tab.locator("#fix").get_by_text("Python", exact=True).click()
    expect(listing).to_contain_text("counts = [1, 2, 4, 6]")
    tab.get_by_role("link", name="Check the fixed layout").click()
    expect(tab.locator("#verdict")).to_contain_text("Passed")


def test_blocks_and_the_overrun_are_drawn_where_they_lie(tab):
    tab.goto("/check")
    room = tab.locator("#map .room").bounding_box()
    element = room["width"] / 10
    for selector, start, count in [('.stop[data-rank="2"]', 3, 4), (".stop.overrun", 10, 3)]:
        box = tab.locator(f"#map {selector}").bounding_box()
        assert round((box["x"] - room["x"]) / element, 1) == start
        assert round(box["width"] / element, 1) == count
    tab.locator('#map .stop[data-rank="2"]').hover()
    expect(tab.locator("#tooltip")).to_contain_text("elements 3 to 6")
    tab.get_by_role("link", name="bytes", exact=True).click()
    expect(tab.locator("#map")).to_contain_text("12 bytes past the end")


def test_one_flag_tells_how_far_several_ranks_reach_past_the_end(tab):
    layout = {"collective": "gatherv", "datatype": "MPI_INT", "counts": [5, 4, 5], "displs": [0, 5, 9]}
    tab.goto(check(**layout, buffer_len=8))
    expect(tab.locator("[data-zoom] .flag:visible")).to_have_text("6 elements past the end")


def test_one_element_in_a_billion_is_seen_and_can_be_zoomed_to(tab):
    tab.goto(one_in_a_billion())
    expect(tab.locator("[data-zoom] .flag:visible")).to_have_text("1 element past the end")
    assert tab.locator(".lens .overrun").bounding_box()["width"] > 20
    tab.get_by_role("link", name="Zoom to it").click()
    expect(tab.locator(".lens")).to_have_count(0)
    start, end = window(tab)
    assert end == 10**9 + 1 and end - start < 30


def test_dragging_and_keys_zoom(tab):
    tab.goto(one_in_a_billion())
    canvas = tab.locator("[data-zoom] .canvas")
    box = canvas.bounding_box()
    tab.mouse.move(box["x"] + box["width"] * 0.25, box["y"] + 50)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 50, steps=3)
    tab.mouse.up()
    expect(tab).to_have_url(re.compile("from="))
    # The address changes before the new map has come.
    expect(tab.locator("[data-zoom]")).not_to_have_attribute("data-from", "0")
    assert [round(end / 10**9, 2) for end in window(tab)] == [0.25, 0.5]

    canvas.focus()
    tab.keyboard.press("0")
    expect(tab.locator("[data-zoom]")).to_have_attribute("data-from", "0")
    tab.keyboard.press("ArrowRight")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("#tooltip")).to_contain_text("Rank 1")
    tab.keyboard.press("+")
    expect(tab.locator("[data-zoom]")).to_have_attribute("data-from", "333333333")


def test_selecting_a_finding_lights_its_bytes(tab):
    tab.goto("/check")
    expect(tab.locator(".spotlight")).to_be_hidden()
    tab.get_by_role("link", name="Show on map").click()
    expect(tab.locator(".spotlight.selected")).to_be_visible()
    lit, overrun = (tab.locator(name).bounding_box() for name in [".spotlight", ".stop.overrun"])
    assert abs(lit["x"] - overrun["x"]) < 8 and abs(lit["width"] - overrun["width"]) < 16
    expect(tab.locator("#map .stop.piece:not(.dim)")).to_have_attribute("data-rank", "3")


def test_columns_are_drawn_interleaved(tab):
    tab.goto("/check")
    tab.get_by_role("link", name="Matrix columns").click()
    pieces = tab.locator("#map .stop.piece")
    assert [piece.get_attribute("data-rank") for piece in pieces.all()] == list("0123") * 5
    expect(tab.locator("#map .mark")).to_have_count(0)


def test_a_layout_too_long_for_an_address_can_still_be_shared(tab):
    tab.goto("/check")
    tab.get_by_label("Displacements", exact=True).fill("")
    tab.get_by_label("Counts", exact=True).fill(", ".join(["7"] * 3000))
    expect(tab.locator("#findings")).to_contain_text("21000")
    shared = tab.url
    assert len(shared.partition("#")[0]) < 200
    tab.goto("/rules")
    tab.goto(shared)
    expect(tab.locator("#map")).to_contain_text("3,000 ranks")


def test_every_rule_has_a_page_and_its_example_opens_in_check(tab):
    documented = re.findall(r"^## (\S+)$", (ROOT / "docs/rules.md").read_text(), re.MULTILINE)
    tab.goto("/rules")
    assert sorted(tab.locator(".glossary a").all_text_contents()) == sorted(documented)
    for rule in documented:
        assert "In the MPI standard" in tab.request.get(f"/rules/{rule}").text()
    tab.get_by_role("link", name="array-length").click()
    tab.get_by_role("link", name="Open in Check").click()
    expect(tab.locator("#findings")).to_contain_text("array-length")


def strided(ranks, rows, extent):
    column = {"vector": {"count": rows, "blocklength": 2, "stride": 2 * ranks, "of": "MPI_INT"}}
    datatype = {"resized": {"lb": 0, "extent": extent, "of": column}}
    return {"collective": "gather", "datatype": datatype, "count": 1, "ranks": ranks}


@pytest.mark.parametrize(
    "layout",
    [
        strided(16, 25, 4) | {"buffer_len": 100},
        strided(16, 10**7, 4),
        strided(100_000, 1000, 8),
        {"counts": [3] * 100_000, "displs": [n * 2 + n // 50 * 5 for n in range(100_000)]},
        {"counts": [2**61, 1], "displs": [-(2**60), 2**61], "large_count": True, "buffer_len": 1},
        {"counts": [0, 0], "displs": [0, 0], "buffer_len": 0},
    ],
    ids=["overlapping columns", "long columns", "many columns", "many ranks", "absurd", "empty"],
)
def test_any_layout_gives_a_small_page(service, layout):
    answer = requests.post(
        f"{service.url}/check",
        data={"layout": json.dumps({"collective": "gatherv", "datatype": "MPI_BYTE"} | layout)},
        headers={"Authorization": f"Bearer {service.read_token}"},
        timeout=120,
    )
    assert answer.status_code == 200
    assert 'id="map"' in answer.text and "NaN" not in answer.text
    assert len(answer.content) < 500_000
