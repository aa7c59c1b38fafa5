"""Times each page at full scale beside the same page at a hundredth of it.

    cargo build --release && GATHERBOARD_TEST_BIN=target/release python3 bench/pages.py

It starts services of its own, and stores about 400 MB in a temporary folder.
"""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import requests
from playwright.sync_api import Page, sync_playwright

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path[:0] = [str(TESTS), str(TESTS / "browser")]
Service = import_module("harness").Service
launch = import_module("chromium").launch

REPEATS = 9
RANKS = 4
NOISE = """
import os, sys, numpy
rng = numpy.random.default_rng(int(os.environ["GATHERBOARD_RANK"]))
sys.stdout.buffer.write(rng.standard_normal(int(sys.argv[1]), dtype="float32").tobytes())
"""
POST = """fields => {
    const form = Object.assign(document.createElement("form"), {method: "post", action: "/check"});
    for (const [name, value] of Object.entries(fields))
        form.append(Object.assign(document.createElement("input"), {type: "hidden", name, value}));
    document.body.append(form);
    form.submit();
}"""


@dataclass
class View:
    """A page to ask for: by POST if it has a form."""

    service: Any
    path: str
    form: dict[str, str] | None = None

    def fetch(self) -> tuple[float, int]:
        """Seconds until the HTML has arrived, and its size."""
        headers = {"Authorization": f"Bearer {self.service.token}"}
        body = urlencode(self.form) if self.form else None
        url = self.service.url + self.path
        start = time.perf_counter()
        answer = requests.request("POST" if body else "GET", url, headers=headers, data=body)
        seconds = time.perf_counter() - start
        answer.raise_for_status()
        return seconds, len(answer.content)

    def load(self, tab: Page) -> float:
        """Seconds from the start of the navigation until the browser has loaded and painted it."""
        tab.goto(f"{self.service.url}/sign-in?token={self.service.token}&next=/rules")
        if self.form:
            with tab.expect_navigation():
                tab.evaluate(POST, self.form)
        else:
            tab.goto(self.service.url + self.path)
        painted = """new Promise(done => new PerformanceObserver(paints => done(Math.max(
            paints.getEntries().at(-1).startTime,
            performance.getEntriesByType("navigation")[0].loadEventStart,
        ))).observe({type: "paint", buffered: true}))"""
        return float(tab.evaluate(painted)) / 1000


def store_jobs(service: Any, count: int) -> None:
    """Runs one job, and copies its row."""
    job = service.run(name="sweep", ranks=RANKS, command=["seq", "10"])
    columns = service.sql(
        "SELECT string_agg(column_name, ',') FROM information_schema.columns"
        " WHERE table_name = 'jobs' AND column_name <> 'id'"
    )
    service.sql(
        f"INSERT INTO jobs ({columns}) SELECT {columns} FROM jobs, generate_series(2, {count})"
        f" WHERE id = {job['id']}; ANALYZE jobs"
    )


def store_values(service: Any, count: int) -> str:
    command = [sys.executable, "-c", NOISE, str(count // RANKS)]
    output = {"datatype": "MPI_FLOAT"}
    job = service.wait(service.submit(ranks=RANKS, command=command, output=output), 3600)
    assert job["result_rows"] == count, job["summary"]
    return f"/jobs/{job['id']}"


def views(service: Any, divisor: int) -> Iterator[tuple[str, View]]:
    store_jobs(service, 10_000 // divisor)
    yield "10,000 jobs: list", View(service, "/")
    yield "10,000 jobs: search", View(service, "/?q=sweep&state=succeeded")
    yield "10,000 jobs: search with no match", View(service, "/?q=absent")
    values = 100_000_000 // divisor
    job = store_values(service, values)
    yield "100 million values: job", View(service, job)
    yield "100 million values: results", View(service, f"{job}/results?row={values // 2}")
    yield "100 million values: rank", View(service, f"{job}/ranks/2")
    ranks = 100_000 // divisor
    even = {"collective": "gather", "count": 64, "ranks": ranks, "buffer_len": 64 * ranks - 1}
    yield "100,000 ranks: gather", View(service, f"/check?{urlencode(even)}")
    counts = [1 + rank % 7 for rank in range(ranks)]
    uneven = {"counts": " ".join(map(str, counts)), "buffer_len": str(sum(counts) - 1)}
    yield "100,000 ranks: gatherv, pasted", View(service, "/check", uneven)


def compare(name: str, small: View, large: View, tab: Page) -> str:
    fetches = [(small.fetch(), large.fetch()) for _ in range(REPEATS)]
    loads = [(small.load(tab), large.load(tab)) for _ in range(REPEATS)]
    cells = [name]
    for pairs in (loads, [(a[0], b[0]) for a, b in fetches]):
        low, high = (statistics.median(side) * 1000 for side in zip(*pairs, strict=True))
        cells.append(f"{high:.0f} / {low:.0f} ms = {high / low:.1f}")
    cells.append(f"{fetches[0][1][1] / 1000:.0f} KB")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="gb-bench-"))
        stack.callback(shutil.rmtree, folder)
        folder.chmod(0o755)
        sides = []
        for divisor in (100, 1):
            service = Service(folder / str(divisor))
            stack.callback(service.stop)
            sides.append(list(views(service, divisor)))
        browser = launch(stack.enter_context(sync_playwright()))
        tab = browser.new_page()
        print("| Page | In Chromium, full / hundredth | HTML alone, full / hundredth | HTML |")
        print("|---|---|---|---|")
        for (name, small), (_, large) in zip(*sides, strict=True):
            print(compare(name, small, large, tab), flush=True)


if __name__ == "__main__":
    main()
