"""Each version's dump in tests/upgrade is restored, and today's service must open all of it."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import Service
from upgrade.answers import answer, open_pages, page

DUMPS = sorted(Path(__file__).with_name("upgrade").glob("*/dump.sql"))
assert DUMPS


@pytest.fixture(scope="module", params=DUMPS, ids=lambda dump: dump.parent.name)
def restored(request, service, commons):
    """A service on the restored dump, and the jobs as they were recorded."""
    folder = request.param.parent
    service.sql("CREATE DATABASE restored")
    url = service.database_url().replace("///postgres?", "///restored?")
    subprocess.run(["psql", "-Xq1", "-v", "ON_ERROR_STOP=1", "-f", request.param, url], check=True)
    shutil.copytree(folder / "files", commons / folder.name / "files")
    upgraded = Service(commons / folder.name, "--database-url", url)
    yield upgraded, [json.loads(line) for line in (folder / "jobs.jsonl").read_text().splitlines()]
    upgraded.stop()
    service.sql("DROP DATABASE restored WITH (FORCE)")


def as_known(now, then):
    """Leaves out the fields that were added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_known(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_known, now, then))
    return now


def words(markup):
    """The letters and digits that a page shows."""
    return re.sub(r"\W", "", html.unescape(re.sub(r"<[^>]*>", "", markup)))


def test_every_job_result_report_and_export_is_as_recorded(restored):
    upgraded, jobs = restored
    listed = {job["id"]: job for job in upgraded.get("/jobs").json()["jobs"]}
    for recorded in jobs:
        job = recorded["api"][""]
        assert listed[job["id"]]["summary"] == job["summary"]
        for route, then in recorded["api"].items():
            assert as_known(answer(upgraded, job["id"], route), then) == then, (job["name"], route)


def test_every_page_opens_and_shows_its_job(restored):
    upgraded, jobs = restored
    front = words(page(upgraded, "/").text)
    for recorded in jobs:
        api, job = recorded["api"], recorded["api"][""]
        pages = open_pages(upgraded, job["id"])
        assert set(recorded["pages"]) <= set(pages), job["name"]
        assert words(job["name"]) in front
        for text in [
            job["name"],
            job["summary"],
            *(found["message"] for found in api["/report"]["findings"]),
        ]:
            assert words(text) in words(pages[""]) and words(text) in words(pages["/report.html"])
        for entry in api["/logs"]["logs"]:
            assert words(entry["text"]) in words(pages["/logs"])


def test_every_run_can_be_run_again_from_its_uploads(restored):
    upgraded, jobs = restored
    for api in (recorded["api"] for recorded in jobs if recorded["api"][""]["kind"] == "run"):
        again = upgraded.wait(upgraded.request("POST", f"/jobs/{api['']['id']}/rerun").json()["id"])
        assert again["id"] > len(jobs) and again["state"] == api[""]["state"]
        assert answer(upgraded, again["id"], "/results?partial=true") == api["/results?partial=true"]
