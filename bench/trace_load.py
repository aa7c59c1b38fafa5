"""What tracing costs on real applications, on long runs, and with many heap blocks or pending requests.

Usage: python3 bench/trace_load.py [--gatherboard PATH] [--pairs P]

It needs Debian's lammps and gromacs, and a quiet machine with two cores.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import psutil
from trace_cost import HERE, MPI_SETTINGS, compile_program

sys.path.insert(0, str(HERE.parent / "tests"))
applications = import_module("applications")

PLAIN = ["mpiexec", "-n", "2"]
ENV = MPI_SETTINGS | dict(os.environ)
BLOCKS = 5_000_000


def run(command: list[str]) -> tuple[float, str]:
    """The elapsed seconds, and the output."""
    started = time.monotonic()
    done = subprocess.run(command, env=ENV, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.monotonic() - started, done.stdout.decode()


def peak_memory(command: list[str]) -> tuple[int, int]:
    """The most resident bytes seen in a rank of the solver, and in the collector."""
    rank = collector = 0
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=ENV, stdin=quiet, stdout=quiet, stderr=quiet) as tracer:
        while tracer.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                for child in psutil.Process(tracer.pid).children(recursive=True):
                    if child.name() == "stencil":
                        rank = max(rank, child.memory_info().rss)
                    elif child.cmdline()[1:2] == ["collect"]:
                        collector = max(collector, child.memory_info().rss)
            time.sleep(0.05)
    return rank, collector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gatherboard", default=str(HERE.parent / "target/release/gatherboard"))
    parser.add_argument("--pairs", type=int, default=3)
    options = parser.parse_args()
    traced = [options.gatherboard, "trace", "--local", "-n", "2", "--"]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        load, stencil = (str(compile_program(program, folder)) for program in ["load", "stencil"])
        plain_kib, traced_kib = (
            int(run([*way, load, "blocks", str(BLOCKS)])[1].split()[1]) for way in [PLAIN, traced]
        )
        print(f"each live heap block: {(traced_kib - plain_kib) * 1024 / BLOCKS:.0f} bytes more")
        few, many = (run([*traced, load, "pending", count])[0] for count in ["100000", "400000"])
        print(f"pending requests: {few:.1f} s for 100,000, and {many / few:.1f} times that for 400,000")
        short, long = (peak_memory([*traced, stencil, "20", steps]) for steps in ["50000", "500000"])
        for part, before, after in zip(["a rank", "the collector"], short, long, strict=True):
            print(
                f"memory of {part}: {before / 2**20:.0f} MiB, and {after / before:.2f} times that for 10 times the steps"
            )

        for application, steps in [(applications.lammps, 8000), (applications.gromacs, 6000)]:
            command = application(folder, steps)
            pairs = [(run(PLAIN + command)[0], run(traced + command)[0]) for _ in range(options.pairs)]
            ratios = sorted(after / before for before, after in pairs)
            print(
                f"{application.__name__}, {min(before for before, _ in pairs):.0f} s plain: traced / plain, "
                f"median {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            )


if __name__ == "__main__":
    main()
