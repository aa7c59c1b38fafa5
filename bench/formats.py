"""The service's peak memory while it reads, exports and compares a table, and the space that the result takes.

GATHERBOARD_TEST_BIN=target/release python3 bench/formats.py
"""

import gzip
import io
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv
import pyarrow.parquet

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
Service = import_module("harness").Service

ROWS = [400_000, 4_000_000]


def table(rows: int) -> bytes:
    values = np.random.default_rng(0).normal(0, 100, (rows, 2)).tolist()
    lines = (f"{n},site {n % 97},{x:.4f},{y:.4f}\n" for n, (x, y) in enumerate(values))
    return ("n,site,x,y\n" + "".join(lines)).encode()


def measure(service: Any, rows: int) -> dict[str, int]:
    """The service's highest resident size after each step, in KiB."""
    text, parquet, peaks = table(rows), io.BytesIO(), {}
    values = pyarrow.csv.read_csv(io.BytesIO(text))
    pyarrow.parquet.write_table(values, parquet)

    def note(step: str) -> None:
        status = Path(f"/proc/{service.process.pid}/status").read_text()
        peaks[step] = int(status.split("VmHWM:")[1].split()[0])

    def run(content: bytes) -> int:
        return int(service.run(ranks=2, command=["cat"], input={"file": service.upload("t", content)})["id"])

    first = run(gzip.compress(text, 1))
    note("gzip in")
    tables = "unnest('{jobs,chunks,blocks,contributions,rounds,logs,details}'::regclass[]) AS t"
    stored = int(service.sql(f"SELECT sum(pg_total_relation_size(t)) FROM {tables}"))
    print(f"{rows:,} rows, {len(text) / 1e6:.0f} MB: {stored / len(text):.2f} times that in the database")
    second = run(parquet.getvalue())
    note("Parquet in")
    assert service.get(f"/jobs/{first}/diff/{second}", tolerance=0).json()["same_result"]
    note("diff")
    exported = service.get(f"/jobs/{first}/results.parquet").content
    note("Parquet out")
    assert pyarrow.parquet.read_table(io.BytesIO(exported)).equals(values)
    return peaks


def main() -> None:
    found = []
    for rows in ROWS:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder).chmod(0o755)
            service = Service(Path(folder) / "data")
            try:
                found.append(measure(service, rows))
            finally:
                service.stop()
    small, large = found
    for step in small:
        sizes = f"{small[step] / 1024:5.1f} MiB, then {large[step] / 1024:5.1f} MiB"
        print(f"  after {step:12} {sizes}: {large[step] / small[step]:.2f} times")


if __name__ == "__main__":
    main()
