"""Builds the programs in tests/programs, each once, and traces them without a service."""

import functools
import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import GATHERBOARD, clean_env
from mpis import CHOSEN

PROGRAMS = Path(__file__).resolve().parent / "programs"
IMPATIENT = ["--stall", "0.6"]
BUILT = tempfile.TemporaryDirectory(prefix="gb-programs-")


@functools.cache
def build(source, *flags, mpi=CHOSEN):
    output = Path(tempfile.mkdtemp(dir=BUILT.name)) / Path(source).stem
    words = [*mpi.compiler(source), PROGRAMS / source, *flags, "-o", output]
    subprocess.run(words, cwd=output.parent, env=os.environ | mpi.env, check=True)
    return output


def faults():
    return build("faults.c", "-g", "-O2")


def legal():
    return build("legal.c", "-g", "-O2", "-pthread")


def line_of(source, mark):
    """The line that ends in the comment `at: mark`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if re.search(rf"at: {mark}\b", line)]
    return number


@dataclass
class Traced:
    code: int
    report: dict
    stderr: str

    @property
    def errors(self):
        return [finding for finding in self.report["findings"] if finding["severity"] == "error"]

    @property
    def beside_leaks(self):
        """The findings, but for notes on objects that are left for MPI_Finalize to free."""
        return [f for f in self.report["findings"] if (f["rule"], f["severity"]) != ("resource-leak", "note")]

    @property
    def unchecked(self):
        return {c["rule"]: c["reason"] for c in self.report["checks"] if c["outcome"] == "unchecked"}

    def only(self, rule, source, mark):
        """Asserts that all errors are of this rule and at this line, and returns the first."""
        assert (self.code, self.report["verdict"]) == (1, "errors"), self.stderr
        where = {"file": source, "line": line_of(source, mark)}
        assert all((f["rule"], f["location"]) == (rule, where) for f in self.errors), self.stderr
        return self.errors[0]

    def assert_passed(self):
        assert (self.code, self.report["verdict"]) == (0, "passed"), self.stderr


def command(ranks, *program, options=()):
    return [str(word) for word in (GATHERBOARD, "trace", "-n", ranks, *options, "--", *program)]


def no_service(**extra):
    return clean_env(GATHERBOARD_DATA_DIR=str(Path(BUILT.name) / "no-service"), **extra)


def trace(ranks, *program, options=(), **env):
    done = subprocess.run(
        command(ranks, *program, options=["--json", *options]),
        cwd=PROGRAMS,
        env=no_service(**CHOSEN.env | env),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        check=False,
    )
    assert done.stdout, done.stderr
    return Traced(done.returncode, json.loads(done.stdout), done.stderr)
