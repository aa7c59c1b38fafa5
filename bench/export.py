"""Times the CSV export of 4 Mi doubles with rank and index, beside Postgres's COPY and Polars.

    cargo build --release && GATHERBOARD_TEST_BIN=target/release python3 bench/export.py

Each writes the same rows to /dev/null: the service over HTTP to `gatherboard export` and to curl,
Postgres from a table of a row per value to psql, and Polars from memory.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
Service = import_module("harness").Service

REPEATS = 31
RANKS = 4
ROWS = 4 << 20


def contenders(service: Any) -> dict[str, Callable[[], object]]:
    values = np.random.default_rng(0).random(ROWS)
    given = {"file": service.upload("values", values.tobytes()), "datatype": "MPI_DOUBLE"}
    job = service.run(ranks=RANKS, command=["cat"], input=given)
    index = np.arange(ROWS)
    frame = polars.DataFrame({"rank": index // (ROWS // RANKS), "index": index, "value": values})

    psql = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", service.database_url(), "-c"]
    url = f"{service.url}/api/v1/jobs/{job['id']}/results.csv?provenance=true"
    curl = ["curl", "-fsS", "-H", "@-", url]
    token = f"Authorization: Bearer {service.token}".encode()
    exported = subprocess.run(curl, input=token, stdout=subprocess.PIPE, check=True).stdout
    if not polars.read_csv(exported).equals(frame):
        sys.exit("The export does not read back as the rows that went in.")
    service.sql("CREATE TABLE peer (rank integer, index bigint, value double precision)")
    subprocess.run([*psql, "COPY peer FROM STDIN (FORMAT csv, HEADER)"], input=exported, check=True)
    service.sql("VACUUM FREEZE peer")
    copy = [*psql, "COPY peer TO STDOUT (FORMAT csv, HEADER)"]
    export = [service.command[0], "export", str(job["id"]), "--provenance"]
    return {
        "export": lambda: subprocess.run(export, env=service.env(), stdout=subprocess.DEVNULL, check=True),
        "curl": lambda: subprocess.run(curl, input=token, stdout=subprocess.DEVNULL, check=True),
        "COPY TO CSV": lambda: subprocess.run(copy, stdout=subprocess.DEVNULL, check=True),
        "Polars": lambda: frame.write_csv("/dev/null"),
    }


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        service = Service(Path(folder) / "data")
        try:
            works = contenders(service)
            rounds = [{name: seconds(work) for name, work in works.items()} for _ in range(REPEATS)]
        finally:
            service.stop()
    medians = {name: statistics.median(times[name] for times in rounds) for name in works}
    for name, median in medians.items():
        ratios = (f"{ours} is {median / medians[ours]:.2f}× as fast" for ours in ("export", "curl"))
        print(f"{name:12} {median:6.3f} s   {', '.join(ratios)}")


if __name__ == "__main__":
    main()
