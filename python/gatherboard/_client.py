"""Finds the service, and speaks its REST API."""

import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlencode, urlsplit
from uuid import uuid4

# Seconds before each further try, once an answer is lost.
PAUSES = (0.25, 0.5, 1.0, 2.0, 4.0)
START_ONE = "Start one with `gatherboard serve`, or set GATHERBOARD_URL and GATHERBOARD_TOKEN."


class Error(Exception):
    """The base of all that this package raises."""


class Refused(Error):
    """The service's refusal, in its own words. `field` is the part of the request at fault, if any."""

    def __init__(self, message: str, status: int = 0, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field


class Lost(Error):
    """The request or its answer broke off, so it may or may not have been carried out."""


def _access_file() -> Path:
    if given := os.environ.get("GATHERBOARD_DATA_DIR"):
        return Path(given, "access.json")
    if os.geteuid() == 0:
        return Path("/var/lib/gatherboard/access.json")
    data = Path(os.environ.get("XDG_DATA_HOME", ""))
    return (data if data.is_absolute() else Path.home() / ".local/share") / "gatherboard/access.json"


def _refusal(answer: HTTPResponse) -> Refused:
    if answer.headers.get_content_type() != "application/problem+json":
        return Refused(f"The answer was {answer.status} {answer.reason}.", answer.status)
    problem = json.load(answer)
    return Refused(problem["detail"], answer.status, problem.get("field"))


class Client:
    """A service. Without arguments it is found as the command line finds it."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        named = os.environ.get("GATHERBOARD_URL", "").rstrip("/")
        url = (url or named).rstrip("/")
        # A token that was not given here goes only to the address that it was found with.
        token = token or (os.environ.get("GATHERBOARD_TOKEN") if url == named else None)
        if not (url and token):
            try:
                access = json.loads(_access_file().read_text())
            except (OSError, ValueError) as error:
                raise Error(f"No service and token were found ({error}). {START_ONE}") from None
            if url and url != access["url"]:
                raise Error(f"Give the token of {url}, or set GATHERBOARD_TOKEN with GATHERBOARD_URL.")
            url, token = access["url"], token or access["token"]
        if not url.startswith(("http://", "https://")):
            raise Error(f"The service's address must start with http:// or https://, unlike {url}.")
        self.url: str = url
        self._token = token

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    @contextmanager
    def _open(
        self, method: str, path: str, body: bytes | IO[bytes] | None, headers: Mapping[str, str]
    ) -> Iterator[HTTPResponse]:
        """One try. It uses no proxy and follows no redirect, either of which would see the token."""
        address = urlsplit(self.url)
        kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
        headers = {"Authorization": f"Bearer {self._token}", **headers}
        with closing(kind(address.netloc, timeout=10, blocksize=1 << 20)) as connection:
            try:
                connection.connect()
            except OSError as error:
                raise Error(f"The service at {self.url} does not answer ({error}). {START_ONE}") from None
            # The service reads all of a large input before it answers.
            connection.sock.settimeout(None)
            try:
                try:
                    connection.request(method, f"{address.path}/api/v1{path}", body, headers)
                except (BrokenPipeError, ConnectionResetError):
                    pass  # A refusal can come before the whole body has gone.
                answer = connection.getresponse()
                if answer.status >= 300:
                    raise _refusal(answer)
                yield answer
            except (ConnectionError, HTTPException) as error:
                raise Lost(f"The answer of the service at {self.url} broke off ({error!r}).") from None

    def request(self, method: str, path: str, body: bytes | IO[bytes] | None = None, **query: object) -> Any:
        """The JSON that a route under /api/v1 answers with. Tries again if that is lost, under one key."""
        headers = {"Idempotency-Key": uuid4().hex}
        path = _with_query(path, query)
        pauses = list(PAUSES)
        while True:
            if body is not None and not isinstance(body, bytes):
                headers["Content-Length"] = str(body.seek(0, os.SEEK_END))
                body.seek(0)
            try:
                with self._open(method, path, body, headers) as answer:
                    return json.loads(answer.read() or b"null")
            except (Lost, Refused) as error:
                if not pauses or isinstance(error, Refused) and error.status not in (502, 503, 504):
                    raise
            time.sleep(pauses.pop(0))

    def upload(self, name: str, content: IO[bytes]) -> str:
        """Sends all of a file that is open for reading, and gives its id."""
        return str(self.request("POST", "/files", content, name=name)["id"])

    def download(self, path: str, out: IO[bytes], **query: object) -> None:
        """Copies a route's answer to `out`. One that breaks off is an error."""
        with self._open("GET", _with_query(path, query), None, {}) as answer:
            shutil.copyfileobj(answer, out, 1 << 20)
            if answer.length:
                raise Lost(f"The download broke off, {answer.length} bytes before its end.")


def _with_query(path: str, query: Mapping[str, object]) -> str:
    given = {
        name: "true" if value is True else value
        for name, value in query.items()
        if value is not None and value is not False
    }
    return f"{path}?{urlencode(given)}" if given else path
