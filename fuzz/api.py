"""Runs schemathesis against a service of its own. Further arguments go to `schemathesis run`.

    pip install schemathesis psutil && PYTHONPATH=tests python fuzz/api.py

This file is also its hooks, which see to it that no generated text is ever executed.
"""

import json
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

import requests
import schemathesis
from harness import Service, clean_env

LAYOUT = {"collective": "gatherv", "datatype": "MPI_INT", "counts": [1, 4], "displs": [0, 1], "buffer_len": 4}
FIRST_JOBS: list[dict[str, Any]] = [
    {"kind": "run", "ranks": 2, "command": ["true"]},
    {"kind": "replay", "layout": LAYOUT},
    {"kind": "trace", "ranks": 1, "command": ["true"]},
]
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance"
CHECKS += ",response_schema_conformance,ignored_auth,unsupported_method"


def harmless(spec: Any) -> Any:
    if not isinstance(spec, dict):
        return []
    # These could change which program `true` is, or what it loads.
    spec = {key: value for key, value in spec.items() if key not in ("env", "files", "cwd")}
    if spec.get("kind") == "replay":
        return {key: spec[key] for key in spec if key not in ("command", "ranks")} | {"layout": LAYOUT}
    return spec | {"command": ["true"], "ranks": spec["ranks"] if spec.get("ranks") in (0, 1) else 2}


@schemathesis.hook
def before_call(context: Any, case: Any, kwargs: Any) -> None:
    method = case.method.upper()
    if (method, case.path) == ("POST", "/api/v1/jobs"):
        case.body = harmless(case.body)
    if case.query and "wait" in case.query and not str(case.query["wait"]).startswith("-"):
        case.query["wait"] = 0
    # A generated id seldom names a job. Most reads go to the first jobs, which are never deleted.
    if case.path_parameters and "id" in case.path_parameters:
        choice = zlib.crc32(repr((case.path_parameters, case.query)).encode()) % (len(FIRST_JOBS) + 1)
        if method == "GET" and choice:
            case.path_parameters["id"] = choice
        elif method == "DELETE" and str(case.path_parameters["id"]) in ("1", "2", "3"):
            case.path_parameters["id"] = 4


send = requests.Session.send


def guarded_send(session: Any, request: Any, **options: Any) -> Any:
    """Schemathesis's own retries pass no hook."""
    if request.method == "POST" and request.path_url.split("?")[0].endswith("/jobs") and request.body:
        spec = json.loads(request.body)
        assert spec == harmless(spec), spec
    return send(session, request, **options)


requests.Session.send = guarded_send  # type: ignore[method-assign, assignment]


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="gb-fuzz-") as name:
        Path(name).chmod(0o755)
        service = Service(Path(name, "data"), "--max-ranks", 2, "--max-running", 1, "--max-queued", 2)
        try:
            for spec in FIRST_JOBS:
                service.run(**spec)
            description = Path(name, "openapi.json")
            description.write_bytes(service.get("/openapi.json").content)
            command: list[str | Path] = [
                Path(sys.executable).with_name("schemathesis"),
                "run",
                description,
                "--url",
                service.url,
            ]
            command += ["--header", f"Authorization: Bearer {service.token}", "--checks", CHECKS]
            # Event streams do not end.
            command += ["--exclude-path-regex", "/events$", "--max-examples", "30", *sys.argv[1:]]
            here = Path(__file__).resolve().parent
            env = clean_env(SCHEMATHESIS_HOOKS="api", PYTHONPATH=f"{here}:{here.parent / 'tests'}")
            code = subprocess.run(command, cwd=name, env=env, check=False).returncode
            commands = service.sql("SELECT DISTINCT spec->>'command' FROM jobs WHERE kind <> 'replay'")
            assert json.loads(commands) == ["true"], commands
            return code
        finally:
            service.stop()


if __name__ == "__main__":
    sys.exit(main())
