"""What tracing costs: a stencil solver that makes 10,000 collective calls a second, plain and traced.

Usage: python3 bench/trace_cost.py [--gatherboard PATH] [--ranks N] [--seconds S] [--pairs P] [--cpu]

Elapsed time needs a quiet machine with a core for each rank. On a busy one, use `--cpu --ranks 1`.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CALLS_PER_SECOND = 10_000
TARGET = 1.15

# What `gatherboard trace` gives Open MPI on one host, so that both runs use the same transport.
MPI_SETTINGS = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader,tcp",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "EVENT_NOEPOLL": "1",
}


@dataclass
class Run:
    whole: float
    steps: float
    residual: str


def compile_program(name: str, folder: Path) -> Path:
    compiler = os.environ.get("MPICC", "mpicc")
    subprocess.run([compiler, "-O2", "-g", HERE / f"{name}.c", "-o", folder / name, "-lm"], check=True)
    return folder / name


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(launcher: list[str], program: Path, rows: int, steps: int, cpu: bool) -> Run:
    clock = children_cpu if cpu else time.monotonic
    started = clock()
    done = subprocess.run(
        [*launcher, str(program), str(rows), str(steps)],
        env=MPI_SETTINGS | dict(os.environ),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    whole = clock() - started
    if done.returncode != 0:
        sys.exit(f"{launcher[0]} failed:\n{done.stderr}")
    elapsed, on_cpu, residual = done.stdout.split()
    return Run(whole, float(on_cpu if cpu else elapsed), residual)


def calibrate(plain: list[str], program: Path, cpu: bool) -> int:
    """The rows on each rank at which a plain step takes as long as the target rate allows."""
    rows, steps = 200, 2000
    for _ in range(3):
        fastest = min(run(plain, program, rows, steps, cpu).steps for _ in range(3))
        rows = max(1, round(rows * steps / fastest / CALLS_PER_SECOND))
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gatherboard", default=str(HERE.parent / "target/release/gatherboard"))
    parser.add_argument("--ranks", default="2")
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, not elapsed time")
    options = parser.parse_args()
    plain = ["mpiexec", "-n", options.ranks]
    traced = [options.gatherboard, "trace", "--local", "-n", options.ranks, "--"]
    steps = round(options.seconds * CALLS_PER_SECOND)

    with tempfile.TemporaryDirectory() as folder:
        program = compile_program("stencil", Path(folder))
        rows = calibrate(plain, program, options.cpu)
        # In turns, so that a change in the machine's load falls on both alike.
        pairs = [
            (run(plain, program, rows, steps, options.cpu), run(traced, program, rows, steps, options.cpu))
            for _ in range(options.pairs)
        ]

    if any(before.residual != after.residual for before, after in pairs):
        sys.exit("Tracing changed the solver's answer.")
    rate = steps / statistics.median(before.steps for before, _ in pairs)
    print(f"{options.ranks} ranks, {rows} rows each, {steps} steps: {rate:,.0f} collective calls a second")
    ratios = {
        "the steps alone": [after.steps / before.steps for before, after in pairs],
        "the whole command": [after.whole / before.whole for before, after in pairs],
    }
    for name, values in ratios.items():
        spread = f"{min(values):.2f} to {max(values):.2f}"
        print(f"traced / plain, {name}: median {statistics.median(values):.2f} ({spread}); target {TARGET}")
    return int(any(statistics.median(values) > TARGET for values in ratios.values()))


if __name__ == "__main__":
    sys.exit(main())
