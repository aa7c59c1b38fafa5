"""One job of each sort that has a page of its own. Each is run once, when first asked for."""

import io
import subprocess
from functools import cached_property

import numpy as np

TABLE = "x,label\n" + "".join(f"{x},row {x}\n" for x in range(1000))

SQUARE = """\
import csv, os, sys
print("rank", os.environ["GATHERBOARD_RANK"], "starts", file=sys.stderr)
out = csv.writer(sys.stdout, lineterminator="\\n")
out.writerow(["x", "square"])
for row in csv.DictReader(sys.stdin):
    if row["x"] == os.environ.get("BAD") and not os.path.exists(os.environ["MENDED"]):
        sys.exit("cannot square " + row["x"])
    out.writerow([row["x"], int(row["x"]) ** 2])
"""

SHORT_BUFFER = {
    "collective": "gatherv",
    "datatype": "MPI_INT",
    "counts": [1, 2, 4, 6],
    "displs": [0, 1, 3, 7],
    "buffer_len": 10,
}

GATHER_C = """\
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int mine[6] = {0}, counts[] = {1, 2, 4, 6}, displs[] = {0, 1, 3, 7}, rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int *all = malloc(10 * sizeof(int));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Gatherv(mine, counts[rank], MPI_INT, all, counts, displs, MPI_INT, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
"""


def choose(tab, label, name, text):
    tab.get_by_label(label).set_input_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def gated(folder):
    """A command whose rank 0 ends at once, and whose others wait for the file `folder/go`."""
    wait = f'[ "$GATHERBOARD_RANK" = 0 ] || until [ -e {folder}/go ]; do sleep 0.1; done'
    return ["sh", "-c", f"echo before the gate >&2; {wait}; echo past the gate >&2; seq 5"]


class Scenes:
    """Each property is the path of a job's page."""

    def __init__(self, service, folder):
        self.service = service
        self.folder = folder

    def path(self, state="succeeded", **spec):
        job = self.service.run(**spec)
        assert job["state"] == state, job["summary"]
        return f"/jobs/{job['id']}"

    def squaring(self, table=TABLE, **spec):
        return {
            "ranks": 4,
            "command": ["python3", "square.py"],
            "files": [self.service.upload("square.py", SQUARE)],
            "input": {"file": self.service.upload("table.csv", table)},
        } | spec

    @cached_property
    def squares(self):
        return self.path(**self.squaring(TABLE.replace(",", ";"), name="squares"))

    @cached_property
    def failed(self):
        env = {"BAD": "600", "MENDED": str(self.folder / "mended")}
        return self.path("failed", **self.squaring(name="bad row", env=env))

    @cached_property
    def tiles(self):
        array = io.BytesIO()
        np.save(array, np.arange(61 * 81, dtype=np.float64).reshape(61, 81))
        given = {"file": self.service.upload("ramp.npy", array.getvalue())}
        split = {"by": "tiles", "grid": [2, 2]}
        return self.path(ranks=4, command=["cat"], input=given, split=split)

    @cached_property
    def unverified(self):
        """A running count, which starts again in each slice."""
        given = {"file": self.service.upload("words.txt", "a\n" * 40), "format": "lines"}
        job = self.service.run(ranks=2, command=["awk", "{print NR}"], input=given, verify=True)
        return f"/jobs/{job['id']}"

    @cached_property
    def replay(self):
        return self.path(kind="replay", layout=SHORT_BUFFER)

    @cached_property
    def trace(self):
        (self.folder / "gather.c").write_text(GATHER_C)
        subprocess.run(["mpicc", "-g", "gather.c", "-o", "gather"], cwd=self.folder, check=True)
        job = self.service.run(kind="trace", ranks=4, command=["./gather"], cwd=str(self.folder))
        return f"/jobs/{job['id']}"
