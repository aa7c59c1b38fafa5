"""A job: waiting for it, and reading what it gave."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, TypedDict

from ._client import Client, Error

if TYPE_CHECKING:
    import numpy
    import pandas

POLL_SECONDS = 0.5
BAR_WIDTH = 24


class Finding(TypedDict):
    """The main keys. The service's OpenAPI description has the rest."""

    rule: str
    severity: Literal["error", "warning", "note"]
    ranks: list[int]
    message: str


class Contribution(TypedDict):
    """The main keys. The service's OpenAPI description has the rest."""

    slice: int
    rank: int
    host: str
    state: str
    count: int
    displacement: int | None
    bytes: int


class JobFailed(Error):
    """The job failed, was cancelled or has errors. The message is the service's summary of it."""

    def __init__(self, message: str, job: Job | None = None) -> None:
        super().__init__(message)
        self.job = job


class Job:
    """A job of the service, by its id. Whatever needs the job's end waits for it."""

    def __init__(self, id: int, client: Client | None = None) -> None:
        self.id = id
        self.client = client or Client()
        self._path = f"/jobs/{id}"
        self._ended: dict[str, Any] | None = None
        # The dtypes of the DataFrame that was its input.
        self._sent: Mapping[str, Any] = {}

    def __repr__(self) -> str:
        return f"<gatherboard.Job {self.id} at {self.url}>"

    @property
    def url(self) -> str:
        """The address of its page."""
        return self.client.url + self._path

    def _look(self, wait: float | None = None) -> dict[str, Any]:
        job: dict[str, Any] = self._ended or self.client.request("GET", self._path, wait=wait)
        if job["state"] not in ("queued", "running"):
            self._ended = job
        return job

    @property
    def state(self) -> str:
        """queued, running, succeeded, failed or cancelled. It does not wait."""
        return str(self._look()["state"])

    @property
    def summary(self) -> str:
        return str(self.wait()._look()["summary"])

    @property
    def verdict(self) -> str:
        """passed, warnings, errors or unchecked."""
        return str(self.wait()._look()["verdict"])

    @property
    def findings(self) -> list[Finding]:
        return list(self.wait().client.request("GET", f"{self._path}/report")["findings"])

    @property
    def contributions(self) -> list[Contribution]:
        """One for each slice, in the result's order."""
        found, cursor = [], None
        while True:
            page = self.wait().client.request("GET", f"{self._path}/contributions", cursor=cursor)
            found += page["contributions"]
            if (cursor := page["next"]) is None:
                return found

    def wait(self, timeout: float | None = None, *, progress: bool | None = None) -> Job:
        """Returns the job once it has ended, however it did. After `timeout` seconds it raises TimeoutError.

        A progress bar goes to stderr: unless `progress` says otherwise, in a terminal or a notebook.
        """
        if progress is None:
            progress = sys.stderr.isatty() or "ipykernel" in sys.modules
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        shown = ""
        try:
            while not self._ended:
                job = self._look(min(POLL_SECONDS, max(deadline - time.monotonic(), 0)))
                if progress:
                    shown = _bar(job).ljust(len(shown))
                    print(f"\r{shown}", end="", file=sys.stderr, flush=True)
                if not self._ended and time.monotonic() >= deadline:
                    raise TimeoutError(f"Job {self.id} is still {job['state']} after {timeout} s.")
        finally:
            if shown:
                print(file=sys.stderr)
        return self

    def check(self) -> Job:
        """Raises JobFailed where the command line would exit with 1, and passes warnings on as Python's."""
        job = self.wait()._look()
        found = self.findings if job["verdict"] != "passed" else []
        if job["state"] != "succeeded" or job["verdict"] == "errors":
            errors = [one["message"] for one in found if one["severity"] == "error"]
            more = [message for message in errors if message not in job["summary"]]
            ending = "has errors" if job["state"] == "succeeded" else job["state"]
            raise JobFailed("\n".join([f"Job {self.id} {ending}. {job['summary']}", *more, self.url]), self)
        for one in found:
            if one["severity"] == "warning":
                warnings.warn(f"Job {self.id}, {one['rule']}: {one['message']}", stacklevel=2)
        return self

    def cancel(self) -> None:
        """Returns once the job's processes are gone."""
        self.client.request("POST", f"{self._path}/cancel")

    def rerun(self, ranks: int | None = None, *, only_failed: bool = False) -> Job:
        only = "failed" if only_failed else None
        job = Job(
            self.client.request("POST", f"{self._path}/rerun", ranks=ranks, only=only)["id"], self.client
        )
        job._sent = self._sent
        return job

    def _fetch(self, route: str, partial: bool, **query: object) -> IO[bytes]:
        file = tempfile.TemporaryFile()
        try:
            self.client.download(f"{self._path}/{route}", file, partial=partial, **query)
        except BaseException:
            file.close()
            raise
        file.seek(0)
        return file

    def _finish(self, partial: bool) -> Job:
        return self.wait() if partial else self.check()

    def to_pandas(self, *, partial: bool = False, provenance: bool = False) -> pandas.DataFrame:
        """The result with a type for each column. `partial` takes what there is of a job that failed."""
        from . import _frames

        self._finish(partial)
        return _frames.read(
            lambda exact: self._fetch("results.parquet", partial, exact=exact, provenance=provenance),
            self._sent,
        )

    def to_numpy(self, *, partial: bool = False) -> numpy.ndarray:
        import numpy

        with self._finish(partial)._fetch("results.npy", partial) as file:
            return numpy.load(file)

    def save(self, path: str | os.PathLike[str], *, partial: bool = False) -> None:
        """Writes a .csv, .jsonl, .npy or .parquet file. Any other name gets the program's own bytes."""
        suffix = Path(path).suffix.lower()
        route = f"results{suffix}" if suffix in (".csv", ".jsonl", ".npy", ".parquet") else "results"
        with self._finish(partial)._fetch(route, partial, exact=suffix == ".csv") as file:
            with open(path, "wb") as out:
                shutil.copyfileobj(file, out)


def _bar(job: Mapping[str, Any]) -> str:
    done, slices = job["slices_done"], job["slices"]
    bar = ("=" * (BAR_WIDTH * done // max(slices, 1))).ljust(BAR_WIDTH)
    return (
        f"Job {job['id']} [{bar}] {done:,} of {slices:,} slices, {job['result_rows']:,} rows, {job['state']}"
    )
