"""What a page shows is current, whatever has the focus and whatever the connection does."""

import json

import pytest
from playwright.sync_api import expect
from scenes import SHORT_BUFFER, gated

CLIPBOARD = ["clipboard-read", "clipboard-write"]


def copied(tab, button):
    tab.get_by_role("button", name=button, exact=True).click()
    expect(tab.get_by_role("button", name="Copied")).to_be_visible()
    return tab.evaluate("navigator.clipboard.readText()")


def paste(tab, layout):
    tab.goto("/check")
    tab.get_by_text("Paste JSON").click()
    tab.get_by_label("A layout as JSON").fill(json.dumps(layout))
    tab.get_by_role("button", name="Load").click()


def sign_in(tab, token):
    tab.get_by_label("Token").fill(token)
    tab.keyboard.press("Enter")


def test_a_drag_and_the_keys_redraw_the_map_that_has_the_focus(tab):
    tab.goto("/check?collective=gather&datatype=MPI_INT&count=100&ranks=8&buffer_len=800")
    canvas = tab.locator("[data-zoom] .canvas")
    blocks = canvas.locator(".stop.piece")

    def axis():
        below = float(canvas.locator("text.gutter", has_text="element").get_attribute("y"))
        labels = canvas.locator("text:not(.gutter)").all()
        return [int(label.text_content()) for label in labels if float(label.get_attribute("y")) == below]

    whole = axis()
    assert (whole[0], whole[-1]) == (0, 800)
    box = canvas.bounding_box()
    tab.mouse.move(box["x"] + box["width"] * 0.26, box["y"] + 50)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] * 0.49, box["y"] + 50, steps=3)
    tab.mouse.up()
    expect(blocks).to_have_count(2)
    assert [block.get_attribute("data-rank") for block in blocks.all()] == ["2", "3"]
    assert 200 <= axis()[0] < axis()[-1] <= 400
    expect(canvas).to_be_focused()

    tab.keyboard.press("0")
    expect(blocks).to_have_count(8)
    assert axis() == whole
    tab.keyboard.press("+")
    expect(blocks).to_have_count(4)
    assert 200 <= axis()[0] < axis()[-1] <= 600


@pytest.mark.parametrize("clicked", ["#contributions th:last-child", "h1"], ids=["table", "page"])
def test_what_was_clicked_follows_the_job_to_its_end(tab, service, tmp_path, clicked):
    tab.goto(f"/jobs/{service.submit(ranks=2, command=gated(tmp_path))}")
    table = tab.locator("#contributions table")
    expect(table).to_contain_text("running", ignore_case=True)
    tab.locator(clicked).click()
    (tmp_path / "go").touch()
    expect(tab.locator("#state")).to_have_text("Succeeded")
    expect(table).not_to_contain_text("running", ignore_case=True)


def test_the_link_to_a_pasted_layout_opens_that_layout(open_tab, service):
    tab = open_tab(service.url, service.token, base_url=service.url, permissions=CLIPBOARD)
    paste(tab, SHORT_BUFFER | {"displs": [0, 1, 2, 7], "buffer_len": 13})
    expect(tab.locator("#findings")).to_contain_text("write-overlap")
    colleague = open_tab(service.url, service.read_token)
    colleague.goto(copied(tab, "Copy link"))
    expect(colleague.locator("#findings")).to_contain_text("write-overlap")
    expect(colleague.get_by_label("Displacements", exact=True)).to_have_value("0, 1, 2, 7")


def test_a_very_long_pasted_layout_is_whole_when_it_is_edited(tab):
    ranks = 8000
    layout = {"counts": [1] * ranks, "displs": [*range(ranks - 1), 0], "buffer_len": ranks - 9}
    paste(tab, SHORT_BUFFER | layout)
    expect(tab.locator("#findings")).to_contain_text("Allocate 7999")
    tab.get_by_label("Buffer, in elements").fill(str(ranks))
    expect(tab.locator("#findings")).not_to_contain_text("buffer-overrun")
    expect(tab.locator("#findings")).to_contain_text("write-overlap")


def test_a_long_link_keeps_its_layout_through_sign_in_and_sharing_and_replays(open_tab, service):
    tab = open_tab(service.url, service.token, base_url=service.url, permissions=CLIPBOARD)
    tab.goto("/check")
    tab.get_by_label("Counts", exact=True).fill("1, 2, 4," + " " * 5000 + "9")
    expect(tab.locator("#verdict")).to_contain_text("Allocate 16")
    link = copied(tab, "Copy link")
    assert "#" in link

    tab.get_by_role("link", name="Share", exact=True).click()
    reader = open_tab(None, None)
    reader.goto(copied(tab, "Copy"))
    expect(reader.locator("#verdict")).to_contain_text("Allocate 16")

    colleague = open_tab(None, None, allowed=["401"])
    colleague.goto(link)
    sign_in(colleague, "mistyped")
    expect(colleague.locator("#about-token")).to_contain_text("no such token")
    sign_in(colleague, service.token)
    expect(colleague.locator("#verdict")).to_contain_text("Allocate 16")
    colleague.get_by_role("button", name="Replay on real MPI").click()
    expect(colleague.locator("#map .flag:visible")).to_have_text("6 elements of guard overwritten")


def test_no_verdict_stays_beside_a_changed_layout_that_was_not_checked(open_tab, service):
    tab = open_tab(service.url, service.token, allowed=["net::ERR_"], base_url=service.url)
    tab.goto("/check")
    verdict, room = tab.locator("#verdict"), tab.get_by_label("Buffer, in elements")
    room.fill("13")
    expect(verdict).to_contain_text("Passed")
    tab.context.set_offline(True)
    room.fill("12")
    expect(verdict).to_contain_text("Not checked. The service does not answer")
    expect(tab.locator("#result")).to_have_css("opacity", "0.4")
    tab.context.set_offline(False)
    expect(verdict).to_contain_text("Allocate 13")

    # A connection that hangs gives no error.
    held = []
    tab.route("**/check", lambda route: held.append(route))
    room.fill("14")
    expect(verdict).to_contain_text("Not checked. Waiting")
    held[0].continue_()
    expect(verdict).to_contain_text("Passed")


def test_replay_runs_what_the_form_holds_at_the_click(tab, service):
    tab.goto("/check")
    tab.get_by_label("Buffer, in elements").evaluate("(field) => { field.value = '11'; }")
    tab.get_by_role("button", name="Replay on real MPI").click()
    expect(tab.locator("#map .flag:visible")).to_have_text("2 elements of guard overwritten")


def test_a_zoomed_map_does_not_take_what_is_in_view_for_all(tab):
    layout = "/check?collective=gatherv&datatype=MPI_CHAR&counts=100,200&displs=0,100&buffer_len=200"
    for window, flag, block in [("", "100", "200"), ("&from=150&to=230", "at least 30", "at least 80")]:
        tab.goto(layout + window)
        canvas = tab.locator("[data-zoom] .canvas")
        expect(canvas.locator(".flag:visible")).to_have_text(f"{flag} elements past the end")
        expect(canvas.locator(".second:visible").last).to_have_text(f"{block} elements")
