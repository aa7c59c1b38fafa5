"""Starts real services, and speaks to them as a user's script would."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import requests

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
BIN = Path(os.environ.get("GATHERBOARD_TEST_BIN", ROOT / "target" / "debug"))
GATHERBOARD = BIN / "gatherboard"
# The options with which `unshare` lets any user mount.
AS_ANYONE = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]


def clean_env(**extra):
    """The environment without anything that would lead to the developer's own service."""
    own = ("GATHERBOARD_", "DATABASE_URL", "PG")
    return {k: v for k, v in os.environ.items() if not k.startswith(own)} | extra


def example_command(name):
    """The arguments of `gatherboard` that the examples' README gives for one of them."""
    readme = (EXAMPLES / "README.md").read_text()
    line = re.search(rf"^\| `{name}` .* `gatherboard (run .*)` \|$", readme, re.M)
    return [sys.executable if word == "python3" else word for word in shlex.split(line[1])]


def until(condition, seconds=60):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.03)
    return value


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def named(processes, name):
    """Those whose name or first argument is `name`. One that ends meanwhile is left out."""
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if name in (process.name(), *process.cmdline()[1:2]):
                found.append(process)
    return found


class Service:
    """`gatherboard serve` on a free loopback port."""

    def __init__(self, data_dir, *options, env=None, binary=GATHERBOARD, wrapper=(), **popen):
        self.data_dir = Path(data_dir)
        self.command = [str(binary), "serve", "--data-dir", str(data_dir), *map(str, options)]
        if "--listen" not in options:
            self.command += ["--listen", "127.0.0.1:0"]
        self.extra_env = env or {}
        self.wrapper, self.popen = wrapper, popen
        self.log = self.data_dir.with_name(f"{self.data_dir.name}-{id(self)}.log")
        self.start()

    def start(self):
        with self.log.open("w") as log:
            env = clean_env(**self.extra_env)
            self.process = subprocess.Popen(
                [*self.wrapper, *self.command], stdout=log, stderr=log, env=env, **self.popen
            )
        until(lambda: self.process.poll() is not None or "/sign-in?token=" in self.log.read_text(), 120)
        assert self.process.poll() is None, self.log.read_text()
        if self.wrapper:
            self.data_dir = Path(f"/proc/{self.process.pid}/root{self.data_dir}")
        access = json.loads((self.data_dir / "access.json").read_text())
        self.url, self.token, self.read_token = access["url"], access["token"], access["read_token"]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def request(self, method, path, token=None, headers=None, **options):
        """`path` is under /api/v1."""
        headers = {"Authorization": f"Bearer {token or self.token}"} | (headers or {})
        options.setdefault("timeout", 300)
        return requests.request(method, f"{self.url}/api/v1{path}", headers=headers, **options)

    def get(self, path, **params):
        response = self.request("GET", path, params=params)
        assert response.status_code == 200, response.text
        return response

    def upload(self, name, content):
        content = content.encode() if isinstance(content, str) else content
        response = self.request("POST", "/files", params={"name": name}, data=content)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def submit(self, **spec):
        """Returns the job's id. The kind is `run` unless given."""
        response = self.request("POST", "/jobs", json={"kind": "run"} | spec)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def job(self, job_id):
        return self.get(f"/jobs/{job_id}").json()

    def wait(self, job_id, seconds=240):
        job = self.get(f"/jobs/{job_id}", wait=seconds).json()
        assert job["state"] not in ("queued", "running"), job
        return job

    def run(self, **spec):
        """Submits a job, and returns it once it has ended."""
        return self.wait(self.submit(**spec))

    def result(self, job, **params):
        return self.get(f"/jobs/{job['id']}/results", **params).content

    def report(self, job):
        return self.get(f"/jobs/{job['id']}/report").json()

    def contributions(self, job):
        return self.get(f"/jobs/{job['id']}/contributions").json()["contributions"]

    def attempts(self, job):
        return self.get(f"/jobs/{job['id']}/attempts").json()["attempts"]

    def findings(self, job):
        """Each finding's severity, rule and message, as one text."""
        return ["{severity} {rule}: {message}".format(**one) for one in self.report(job)["findings"]]

    def lines(self, rows, **more):
        """Uploads a line for each of `rows`, and gives a spec's `input`."""
        content = "".join(f"{row}\n" for row in rows)
        return {"file": self.upload("rows.txt", content), "format": "lines"} | more

    def last(self):
        return json.loads(self.cli("show", "--json").stdout)

    def env(self):
        return clean_env(GATHERBOARD_URL=self.url, GATHERBOARD_TOKEN=self.token)

    def cli(self, *arguments, **options):
        """Runs the command line against this service. Its output is bytes unless `text=True`."""
        command = [self.command[0], *map(str, arguments)]
        return subprocess.run(
            command, env=self.env(), capture_output=True, timeout=300, check=False, **options
        )

    def job_processes(self, name=None):
        """Every process under the service but its Postgres and the ranks that stand by, or those of one name."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        others = named(family, "postgres") + self.standing_by()
        found = [process for process in family if process not in others and alive(process)]
        return found if name is None else named(found, name)

    def standing_by(self):
        """The processes of the sets of ranks that wait for a job."""
        found = []
        for supervisor in named(psutil.Process(self.process.pid).children(), "supervise"):
            with contextlib.suppress(psutil.Error, OSError):
                scratch = os.listdir(f"/proc/{supervisor.pid}/cwd")
                if "next-job" in scratch and "gatherboard-job" not in scratch:
                    found += [supervisor, *supervisor.children(recursive=True)]
        return found

    def database_url(self):
        return f"postgres:///postgres?host={self.data_dir / 'postgres'}&user=gatherboard"

    def sql(self, statement):
        command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", self.database_url(), "-c", statement]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
