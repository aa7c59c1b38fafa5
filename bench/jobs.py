"""Times whole jobs, each beside what a user would do without Gatherboard. Peers use the same Postgres.

GATHERBOARD_TEST_BIN=target/release python3 bench/jobs.py [ingest] [tiny] [each] [awk] [table] [memory] [dynamic]
"""

import contextlib
import filecmp
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import psutil

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))
Service = import_module("harness").Service

MIB = 1 << 20
COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
COPY_END = b"\xff\xff"
# All that differs from mpirun's defaults: leave to run at all, and to stay on loopback.
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo".split()


def race(repeats: int, reset: Callable[[], object], **contenders: Callable[[], object]) -> list[float]:
    """Each contender's median time. They take turns, and `reset` runs, untimed, before each."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, contender in contenders.items():
            reset()
            started = time.perf_counter()
            contender()
            times[name].append(time.perf_counter() - started)
    for name, all_times in times.items():
        print(
            f"  {name:12} median {statistics.median(all_times):7.3f} s, from {min(all_times):.3f} to {max(all_times):.3f}"
        )
    return [statistics.median(all_times) for all_times in times.values()]


def idle(service: Any) -> None:
    while service.job_processes():
        time.sleep(0.02)


def stored_bytes(service: Any) -> int:
    tables = "unnest('{jobs,chunks,blocks,contributions,rounds,logs,details}'::regclass[]) AS t"
    return int(service.sql(f"SELECT sum(pg_total_relation_size(t)) FROM {tables}"))


def settle(service: Any) -> None:
    """Waits until the ranks that start with the service have gone to sleep."""
    before = None
    while (now := [sum(one.cpu_times()[:2]) for one in service.standing_by()]) != before:
        before = now
        time.sleep(0.5)


def empty(service: Any) -> None:
    idle(service)
    service.sql("CREATE TABLE IF NOT EXISTS peer (); TRUNCATE jobs, blocks, peer CASCADE")
    service.sql("CHECKPOINT")
    os.sync()


def summarised(service: Any) -> None:
    """Waits for the summary of each large result, which the service may make after the job has ended."""
    stored = "SELECT FROM details WHERE job_id = id AND kind = 'columns'"
    lacking = f"SELECT count(*) FROM jobs WHERE result_bytes > {4 * MIB} AND NOT EXISTS ({stored})"
    while service.sql(lacking) != "0":
        time.sleep(0.1)


def forget(service: Any) -> None:
    """Empties the service of its uploads too, so that the next input is new to it."""
    summarised(service)
    for upload in (service.data_dir / "files").iterdir():
        upload.unlink()
    empty(service)


def succeed(service: Any, **spec: Any) -> Any:
    job = service.run(**spec)
    assert job["verdict"] == "passed", job["summary"]
    return job


def doubles(folder: Path, times: int) -> dict[str, Any]:
    """A job in which each of four ranks writes the same 64 MiB of random doubles `times` times."""
    if not (folder / "doubles").exists():
        np.random.default_rng(0).random(8 * MIB).tofile(folder / "doubles")
    return {
        "ranks": 4,
        "command": ["cat", *[str(folder / "doubles")] * times],
        "output": {"datatype": "MPI_DOUBLE"},
    }


def ingest(service: Any, folder: Path) -> None:
    """256 MiB of random doubles, from submit to committed"""
    spec = doubles(folder, 1)
    raw = (folder / "doubles").read_bytes()
    with (folder / "chunks").open("wb") as chunks:
        chunks.write(COPY_HEADER)
        for n in range(256):
            chunks.write(struct.pack(">hiqi", 2, 8, n, MIB) + raw[n % 64 * MIB :][:MIB])
        chunks.write(COPY_END)

    def load(name: str) -> None:
        service.sql(f"\\copy peer FROM '{folder / name}' (FORMAT binary)")

    service.sql(
        "CREATE TABLE peer (n bigint PRIMARY KEY, data bytea); ALTER TABLE peer ALTER data SET STORAGE EXTERNAL"
    )
    peer, ours = race(
        5,
        lambda: empty(service),
        psql_chunks=lambda: load("chunks"),
        gatherboard=lambda: succeed(service, **spec),
    )
    print(f"  {peer / ours:.2f} times the speed of psql's \\copy of 1 MiB chunks")
    print(f"  {stored_bytes(service) / (256 * MIB):.3f} times the raw bytes in the database")

    # A sixteenth of the values, since all take minutes. A smaller index favours the peer.
    rows = np.zeros(2 * MIB, dtype=">i2,>i4,>i4,>i4,>i8,>i4,>f8")
    for name, value in zip(
        rows.dtype.names or (),
        [3, 4, 0, 8, np.arange(2 * MIB), 8, np.frombuffer(raw)[: 2 * MIB]],
        strict=True,
    ):
        rows[name] = value
    (folder / "rows").write_bytes(COPY_HEADER + rows.tobytes() + COPY_END)
    service.sql(
        "DROP TABLE peer; CREATE TABLE peer (rank int, n bigint, value float8, PRIMARY KEY (rank, n))"
    )
    [peer] = race(3, lambda: empty(service), psql_rows_16=lambda: load("rows"))
    print(f"  {16 * peer / ours:.1f} times the speed of a row per value")


def tiny(service: Any, folder: Path) -> None:
    """`true` on 4 ranks, by the command line: a service's first job, one on ranks that stand by, and 50 in a row"""

    def run() -> None:
        assert service.cli("run", "-n", 4, "--", "true").returncode == 0

    def parallel() -> None:
        subprocess.run(["parallel", "-j4", "true", ":::", "1", "2", "3", "4"], check=True)

    def fifty(once: Callable[[], object]) -> Callable[[], object]:
        return lambda: [once() for _ in range(50)]

    def first_job(name: str, *flags: object) -> float:
        fresh = Service(folder / name, *flags)
        try:
            settle(fresh)
            started = time.perf_counter()
            assert fresh.cli("run", "-n", 4, "--", "true").returncode == 0
            return time.perf_counter() - started
        finally:
            fresh.stop()

    first = statistics.median(first_job(f"first-{n}") for n in range(5))
    cold = statistics.median(first_job(f"cold-{n}", "--standby", 0) for n in range(5))
    print(f"  a service's first job: median {first:.3f} s, and {cold:.3f} s with --standby 0")
    peer, ours = race(11, lambda: idle(service), parallel=parallel, gatherboard=run)
    print(f"  {ours / peer:.2f} times the time of GNU parallel, and {first / peer:.2f} for the first job")
    print(f"  {cold / peer:.2f} times with --standby 0")
    peer, ours = race(3, lambda: idle(service), parallel_50=fifty(parallel), gatherboard_50=fifty(run))
    print(f"  {ours / peer:.2f} times its time for 50")


def awk(service: Any, folder: Path) -> None:
    """4 million CSV rows through awk on 2 ranks, from a file not seen before to stdout"""
    source, script = folder / "rows.csv", folder / "sum.awk"
    values = np.random.default_rng(0).random((4_000_000, 2)).tolist()
    with source.open("w") as out:
        out.write("n,site,x,y\n")
        out.writelines(f"{n},site{n % 97},{x:.7f},{y:.7f}\n" for n, (x, y) in enumerate(values))
    script.write_text('BEGIN { FS = OFS = "," } $1 == "n" { print $0, "sum"; next } { print $0, $3 + $4 }')
    program = ["awk", "-f", str(script)]

    def writing(name: str, command: list[str]) -> Callable[[], None]:
        def run() -> None:
            with (folder / name).open("wb") as out:
                subprocess.run(command, env=service.env(), stdout=out, stderr=subprocess.DEVNULL, check=True)

        return run

    peer, ours = race(
        15,
        lambda: forget(service),
        parallel=writing(
            "theirs", [*"parallel -k -j2 --pipepart --block -1 -a".split(), str(source), *program]
        ),
        gatherboard=writing("ours", [service.command[0], "run", "-n", "2", "--input", str(source), *program]),
    )
    started = time.perf_counter()
    service.get(f"/jobs/{service.last()['id']}/results/summary")
    print(f"  a summary that is asked for at once takes {time.perf_counter() - started:.2f} s")
    assert filecmp.cmp(folder / "ours", folder / "theirs", shallow=False)
    print(f"  {ours / peer:.2f} times the time of GNU parallel")
    print(
        f"  {stored_bytes(service) / (folder / 'ours').stat().st_size:.2f} times the raw bytes in the database"
    )


def each(service: Any, folder: Path) -> None:
    """2,000 rows through /bin/echo on 2 ranks, by the command line"""
    rows = "".join(f"{n}\n" for n in range(2000)).encode()
    (folder / "rows.txt").write_bytes(rows)

    def run() -> None:
        done = service.cli("run", "-n", 2, "--input", folder / "rows.txt", "--each", "/bin/echo", "{}")
        assert done.stdout == rows

    xargs = ["xargs", "-P2", "-n1", "/bin/echo"]
    peer, ours = race(
        5, lambda: idle(service), xargs=lambda: subprocess.check_output(xargs, input=rows), gatherboard=run
    )
    print(f"  {ours / peer:.2f} times the time of xargs")


def table(service: Any, folder: Path) -> None:
    """A 1 GiB table through cat on 4 ranks, by the command line, upload and download included"""
    values = np.random.default_rng(0).random((100_000, 3))
    block = "".join(
        f"{n},site {n % 97},{x!r},{y!r},{z!r}\n" for n, (x, y, z) in enumerate(values.tolist())
    ).encode()
    source, result = folder / "table.csv", folder / "result.csv"
    with source.open("wb") as out:
        out.writelines([b"n,site,x,y,z\n", *[block] * (1024 * MIB // len(block) + 1)])
    service.sql("CREATE TABLE peer (n bigint, site text, x float8, y float8, z float8)")

    def reset() -> None:
        result.unlink(missing_ok=True)
        forget(service)

    def run() -> None:
        with result.open("wb") as out:
            command = [service.command[0], "run", "-n", "4", "--input", source, "cat"]
            subprocess.run(command, env=service.env(), stdout=out, stderr=subprocess.DEVNULL, check=True)

    driver = [
        *MPIRUN,
        "-n",
        "4",
        sys.executable,
        str(HERE / "driver.py"),
        str(source),
        service.database_url(),
    ]
    peer, ours = race(3, reset, mpi4py=lambda: subprocess.run(driver, check=True), gatherboard=run)
    assert filecmp.cmp(source, result, shallow=False)
    print(f"  {peer / ours:.2f} times the speed of an mpi4py driver")


def peaks(service: Any, spec: dict[str, Any]) -> dict[str, int]:
    """The highest resident size of each role, in KiB, as the kernel records it."""
    found = {"serve": 0, "master": 0, "worker": 0}
    job = service.submit(**spec)
    while service.get(f"/jobs/{job}", wait=0.05).json()["state"] in ("queued", "running"):
        for process in [psutil.Process(service.process.pid), *service.job_processes()]:
            with contextlib.suppress(psutil.Error, OSError, IndexError):
                if (role := process.cmdline()[1]) in found:
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    found[role] = max(found[role], int(status.split("VmHWM:")[1].split()[0]))
    assert service.job(job)["verdict"] == "passed"
    return found


def memory(service: Any, folder: Path) -> None:
    """Peak memory on a result of 256 MiB, then of 2.5 GiB"""
    small, large = (peaks(service, doubles(folder, times)) for times in (1, 10))
    for role in small:
        print(
            f"  {role:12} {small[role] / 1024:5.1f} MiB, then {large[role] / 1024:5.1f} MiB: {large[role] / small[role]:.2f} times"
        )


def dynamic(service: Any, _folder: Path) -> None:
    """A sweep of 200 rows whose cost grows along the table, on 4 ranks. Rows sleep, so cores do not limit it"""
    costs = [row / 1000 for row in range(200)]
    rows = {"file": service.upload("costs.txt", "".join(f"{cost}\n" for cost in costs)), "format": "lines"}
    command = ["sh", "-c", "while read cost; do sleep $cost; echo $cost; done"]
    start_up, block, ours = race(
        3,
        lambda: idle(service),
        start_up=lambda: succeed(service, ranks=4, command=["true"]),
        block=lambda: succeed(service, ranks=4, command=command, input=rows),
        dynamic=lambda: succeed(service, ranks=4, command=command, input=rows, split={"by": "dynamic"}),
    )
    share = sum(costs) / 4
    print(
        f"  less start-up, {(ours - start_up) / share:.2f} times the even share; a block split takes {(block - start_up) / share:.2f}"
    )


def main() -> None:
    for work in [ingest, tiny, each, awk, table, memory, dynamic]:
        if work.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(work.__doc__, flush=True)
            with tempfile.TemporaryDirectory() as name:
                Path(name).chmod(0o755)
                service = Service(Path(name) / "data")
                try:
                    work(service, Path(name))
                finally:
                    service.stop()


if __name__ == "__main__":
    main()
