"""A home-made driver: scatters a table, runs `cat` on each part, gathers, and loads the rows with COPY.

mpiexec -n 4 python3 driver.py TABLE DATABASE_URL
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from mpi4py import MPI


def main() -> None:
    comm = MPI.COMM_WORLD
    table, edges = b"", [0]
    if comm.rank == 0:
        table = Path(sys.argv[1]).read_bytes()
        edges = [table.index(b"\n", len(table) * rank // comm.size) + 1 for rank in range(comm.size)] + [
            len(table)
        ]
    counts = comm.bcast(np.diff(edges))
    part = bytearray(counts[comm.rank])
    comm.Scatterv([table, counts, edges[:-1], MPI.BYTE] if comm.rank == 0 else None, part)
    output = subprocess.run(["cat"], input=part, stdout=subprocess.PIPE, check=True).stdout
    sizes = comm.gather(len(output))
    result = bytearray(sum(sizes or []))
    comm.Gatherv(output, [result, sizes] if comm.rank == 0 else None)
    if comm.rank == 0:
        subprocess.run(
            ["psql", "-Xq", sys.argv[2], "-c", "COPY peer FROM STDIN (FORMAT csv)"], input=result, check=True
        )


if __name__ == "__main__":
    main()
