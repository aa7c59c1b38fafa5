"""Turns Python's values into uploads and a job spec."""

from __future__ import annotations

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._client import Client
from ._job import Job

if TYPE_CHECKING:
    import numpy
    import pandas

StrPath = str | os.PathLike[str]


def submit(spec: Mapping[str, Any], client: Client | None = None) -> Job:
    """Submits a job spec of any kind, as the REST API takes it."""
    client = client or Client()
    return Job(client.request("POST", "/jobs", json.dumps(spec).encode())["id"], client)


def _is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module, which a value of its class has done already."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _upload(client: Client, path: StrPath) -> str:
    with open(path, "rb") as file:
        return client.upload(Path(path).name, file)


def _upload_input(client: Client, given: Any) -> tuple[str, dict[str, Any]]:
    """The upload's id, and a DataFrame's dtypes."""
    if isinstance(given, str | os.PathLike):
        return _upload(client, given), {}
    with tempfile.TemporaryFile() as file:
        if _is_instance(given, "pandas", "DataFrame"):
            from . import _frames

            dtypes = _frames.write(given, file)
            return client.upload("frame.parquet", file), dtypes
        if _is_instance(given, "numpy", "ndarray"):
            sys.modules["numpy"].save(file, given, allow_pickle=False)
            return client.upload("array.npy", file), {}
    raise TypeError(f"input is a path, a DataFrame or a NumPy array, not {type(given).__name__}")


def _merged(spec: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """Both, without what is None or empty."""
    whole = dict(spec)
    for name, value in more.items():
        if isinstance(value, Mapping):
            value = _merged(whole.get(name, {}), value) or None
        if value is not None:
            whole[name] = value
    return whole


def run(
    command: str | Sequence[StrPath],
    ranks: int = 1,
    input: StrPath | pandas.DataFrame | numpy.ndarray | None = None,
    *,
    files: Sequence[StrPath] = (),
    env: Mapping[str, str] | None = None,
    cwd: StrPath | None = None,
    name: str | None = None,
    timeout: float | None = None,
    launcher: str | None = None,
    input_format: str | None = None,
    sheet: str | None = None,
    each: bool = False,
    tag: bool = False,
    retries: int | None = None,
    halo: int | None = None,
    dynamic: bool | int = False,
    verify: bool = False,
    output_format: str | None = None,
    spec: Mapping[str, Any] | None = None,
    client: Client | None = None,
) -> Job:
    """Starts `command` on `ranks` ranks, each with a slice of `input` on stdin, and returns at once.

    The options are those of `gatherboard run`, and `spec` adds any other field of a job spec. A command
    that is one string is cut into words as a shell would cut it, but no shell runs it. The program gets
    this process's PATH and folder, or with `files` a scratch folder that holds them.
    """
    client = client or Client()
    upload, dtypes = (None, {}) if input is None else _upload_input(client, input)
    split = {"by": "dynamic", "rows": None if dynamic is True else dynamic} if dynamic else {}
    fields = {
        "name": name,
        "ranks": ranks,
        "command": shlex.split(command) if isinstance(command, str) else [str(word) for word in command],
        "files": [_upload(client, path) for path in files],
        "env": {"PATH": os.environ.get("PATH"), **(env or {})},
        "cwd": os.path.abspath(cwd or ".") if cwd or not files else None,
        "timeout_s": timeout,
        "launcher": launcher,
        "input": {"file": upload, "format": input_format, "sheet": sheet},
        "split": {**split, "halo": halo},
        "output": {"format": output_format},
        "verify": verify,
        "each": each,
        "tag": tag,
        "retries": retries,
    }
    job = submit(_merged(_merged({"kind": "run"}, fields), spec or {}), client)
    job._sent = dtypes
    return job
