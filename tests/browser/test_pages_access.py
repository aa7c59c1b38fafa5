"""Who can read the pages, and how: by any sight, without scripts, read-only, through a proxy."""

import shlex
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
import requests
from playwright.sync_api import expect
from scenes import SQUARE, TABLE, gated

AXE = (Path(__file__).parent / "vendor/axe-core/axe.min.js").read_text()
HOSTILE = """<img src=x onerror=alert()>"'></title></textarea></pre><script>alert()</script>"""


@pytest.mark.parametrize(("scheme", "width"), [("light", 1920), ("dark", 390)])
def test_every_page_is_accessible_and_fits(open_tab, service, scenes, scheme, width):
    tab = open_tab(
        service.url,
        service.token,
        allowed=["404"],
        base_url=service.url,
        color_scheme=scheme,
        viewport={"width": width, "height": 900},
    )
    jobs = [scenes.squares, scenes.failed, scenes.tiles, scenes.replay, scenes.trace]
    parts = [f"{scenes.squares}/{part}" for part in ["results", "ranks/1", "rounds/0", "logs"]]
    others = ["/", "/jobs/new", "/check?finding=0", "/rules", "/rules/gap", "/docs", "/sign-in"]
    others.append("/share")
    faults = []
    for path in [*jobs, *parts, *others, "/jobs/0"]:
        assert tab.goto(path).status == (404 if path == "/jobs/0" else 200)
        tab.evaluate(AXE)
        found = tab.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
        faults += [
            (path, violation["id"], violation["nodes"][0]["html"])
            for violation in found["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
        if tab.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((path, "wider than the window"))
    assert faults == []


def test_the_chosen_theme_is_kept(tab):
    expect(tab.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")
    tab.get_by_role("button", name="Switch between light and dark").press("Enter")
    tab.reload()
    expect(tab.locator("body")).to_have_css("background-color", "rgb(13, 17, 23)")


def test_hostile_text_stays_text(tab, service):
    cell = '"' + HOSTILE.replace('"', '""') + '"'
    file_name = HOSTILE.replace("/", "")
    job = service.run(
        name=HOSTILE,
        ranks=2,
        command=["sh", "-c", 'cat; echo "$0" >&2; exit $GATHERBOARD_RANK', HOSTILE],
        input={"file": service.upload(file_name, f"{cell},n\n{cell},1\n{cell},2\n")},
    )
    page = f"/jobs/{job['id']}"
    places = {
        "/": ["#jobs"],
        "/?" + urlencode({"q": HOSTILE}): ["#jobs"],
        page: ["h1", "#verdict", "#rows thead", "#rows tbody", "#log"],
        f"{page}/results": ["#columns", "#rows"],
        f"{page}/ranks/0": ["#log", "#rows"],
        "/check?" + urlencode({"datatype": HOSTILE}): ["#field-datatype"],
    }
    for path, selectors in places.items():
        tab.goto(path)
        for selector in selectors:
            expect(tab.locator(selector)).to_contain_text(HOSTILE)
        expect(tab.locator('img[src="x"], body script')).to_have_count(0)
    tab.goto(page)
    expect(tab.locator("#details")).to_contain_text(file_name)
    report = tab.request.get(f"{page}/report.html").text()
    assert "onerror" in report and "<img src=x" not in report and "<script" not in report


def test_pages_work_without_scripts(open_tab, service, scenes):
    tab = open_tab(
        service.url, service.token, allowed=["422"], base_url=service.url, java_script_enabled=False
    )
    tab.goto(scenes.squares)
    expect(tab.locator("#map .stop title").first).to_contain_text("rows 0 to 249")
    tab.get_by_role("link", name="Zoom in").click()
    expect(tab.locator("#map .stop")).to_have_count(2)
    tab.get_by_role("link", name="Results", exact=True).click()
    tab.get_by_label("Go to row").fill("777")
    tab.get_by_role("button", name="Go").click()
    expect(tab.locator("#rows .chosen")).to_contain_text("603729")

    tab.goto("/check")
    tab.get_by_label("Buffer, in elements").fill("13")
    tab.get_by_role("button", name="Check").click()
    expect(tab.locator("#verdict")).to_contain_text("Passed")

    tab.goto("/jobs/new")
    for label, name, text in [("Script", "square.py", SQUARE), ("Table or", "t.csv", TABLE)]:
        file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
        tab.get_by_label(label).set_input_files(file)
    tab.get_by_label("Command").fill("python3 square.py")
    tab.get_by_label("Ranks").fill("0")
    tab.get_by_role("button", name="Run job").click()
    expect(tab.locator("#about-ranks")).to_contain_text("from 1 to")
    tab.get_by_label("Ranks").fill("2")
    tab.get_by_role("button", name="Run job").click()
    expect(tab.locator("#state")).to_be_visible()
    assert service.wait(tab.url.rsplit("/", 1)[1])["result_rows"] == 1000


def test_signing_in_leads_on_and_the_read_only_token_changes_nothing(open_tab, service, scenes):
    tab = open_tab(service.url, None, allowed=["401"], base_url=service.url)
    tab.goto(scenes.squares)
    tab.get_by_label("Token").fill("not the token")
    tab.keyboard.press("Enter")
    expect(tab.locator("#about-token")).to_contain_text("no such token")
    tab.get_by_label("Token").fill(service.read_token)
    tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_have_text("squares")
    expect(tab.locator("#head form")).to_have_count(0)
    expect(tab.get_by_role("link", name="New job")).to_have_count(0)
    for path in [f"{scenes.squares}/delete", f"{scenes.squares}/rerun", "/jobs/replay"]:
        assert tab.request.post(path).status == 403
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.locator("h1")).to_have_text("Sign in")
    assert tab.request.get(scenes.squares).status == 401


PROXY = """\
defaults
  mode http
  timeout connect 60s
  timeout client 120s
  timeout server 120s
listen site
  bind fd@{fd}
  http-request deny deny_status 404 unless {{ path_beg /lab/board/ }}
  http-request replace-path /lab/board(/.*) \\1
  server service {address}
"""


@pytest.fixture
def proxied(start_service, tmp_path):
    """A service behind HAProxy, which serves nothing outside the prefix and takes that off."""
    haproxy = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")
    assert haproxy, "HAProxy is not installed. `make test` installs it."
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/lab/board"
        service = start_service("--public-url", url)
        address = service.url.removeprefix("http://").partition("/")[0]
        config = tmp_path / "haproxy.cfg"
        config.write_text(PROXY.format(fd=listener.fileno(), address=address))
        proxy = subprocess.Popen([haproxy, "-db", "-f", config], pass_fds=[listener.fileno()])
    yield service, url
    proxy.terminate()
    proxy.wait()


def test_everything_works_behind_a_proxy_under_a_path_prefix(proxied, open_tab, tmp_path):
    service, url = proxied
    assert requests.get(url.replace("/lab/board", "/check"), timeout=60).status_code == 404
    tab = open_tab(url, service.token)
    tab.get_by_role("link", name="New job").first.click()
    tab.get_by_label("Command").fill(shlex.join(gated(tmp_path)))
    tab.get_by_role("button", name="Run job").click()
    expect(tab.locator("#verdict")).to_contain_text("1 of 4 slices done")
    (tmp_path / "go").touch()
    expect(tab.locator("#state")).to_have_text("Succeeded")
    addresses = """[...document.querySelectorAll("[href]:not(use), [src], [action]")].map(
        (e) => e.getAttribute("href") ?? e.getAttribute("src") ?? e.getAttribute("action"))"""
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 21
    for name in ["Results", "Logs", "Overview", "Jobs", "Rules", "API", "Check"]:
        tab.get_by_role("link", name=name, exact=True).click()
        expect(tab.locator(".tabs [aria-current]", has_text=name)).to_be_visible()
        outside = [at for at in tab.evaluate(addresses) if not at.startswith(("/lab/board/", "#"))]
        assert outside == []
    tab.wait_for_load_state()
    tab.get_by_label("Buffer, in elements").fill("13")
    expect(tab.locator("#verdict")).to_contain_text("Passed")
    assert tab.url.startswith(f"{url}/check?")
