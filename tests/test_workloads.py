"""Halos, dynamic splits, tiles, records, reductions and placed rows, against their serial answers."""

import csv
import io
import json
import socket
import subprocess
import sys

import numpy as np
import pytest
from harness import EXAMPLES, example_command

PYTHON = sys.executable
SMALL_ROUNDS = {"GATHERBOARD_TEST_PIECE_BYTES": "512"}


def example(service, name, *changes):
    """Runs an example by the command in its README, and also alone."""
    words = example_command(name)
    for flag, value in changes:
        words[words.index(flag) + 1] = value
    folder = EXAMPLES / name
    stdin = (folder / words[words.index("--input") + 1]).read_bytes() if "--input" in words else b""
    alone = subprocess.check_output(words[words.index("--") + 1 :], input=stdin, cwd=folder)
    done = service.cli(*words, cwd=folder)
    return done, alone, json.loads(service.cli("show", "--json").stdout)


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


@pytest.mark.parametrize("ranks", [1, 5])
@pytest.mark.parametrize("name", ["sweep", "smooth", "primes", "blur", "histogram"])
def test_an_example_gives_its_serial_answer(service, name, ranks):
    done, alone, job = example(service, name, ("-n", ranks))
    assert (done.returncode, job["verdict"]) == (0, "passed"), done.stderr
    assert done.stdout == alone


def test_a_halo_may_be_wider_than_a_slice(service):
    table = "step,value\n" + "".join(f"{n},{n * n}\n" for n in range(9))
    command = [PYTHON, str(EXAMPLES / "smooth/smooth.py")]
    job = service.run(
        ranks=6,
        command=command,
        input={"file": service.upload("t.csv", table)},
        split={"halo": 4},
        env={"WINDOW": "9"},
    )
    assert service.result(job) == subprocess.check_output(command, input=table.encode(), env={"WINDOW": "9"})


def test_a_halo_needs_a_row_for_each_row(service):
    lines = {"file": service.upload("t.txt", "a\nb\nc\nd\n"), "format": "lines"}
    job = service.run(ranks=2, command=["grep", "-v", "d"], input=lines, split={"halo": 1})
    assert job["state"] == "failed"
    assert "Rank 1 wrote 2 rows for the 3 that it read" in job["summary"]


def test_verify_exposes_a_short_halo(service):
    done, alone, job = example(service, "smooth", ("--halo", 1))
    assert (done.returncode, job["state"], job["verdict"]) == (1, "succeeded", "errors")
    wrong = [
        row
        for row, pair in enumerate(zip(done.stdout.split()[1:], alone.split()[1:], strict=True))
        if pair[0] != pair[1]
    ]
    assert wrong[:2] == [99, 100]
    [finding] = service.report(job)["findings"]
    assert finding["rule"] == "split-mismatch"
    assert "first 99, 100, " in finding["message"] and "halo of 1 is probably too short" in finding["message"]


def test_verify_allows_for_the_rounding_of_a_sum(service):
    values = np.random.default_rng(1).normal(size=1000)
    program = "import sys, array; sys.stdout.buffer.write(array.array('d', [sum(array.array('d', sys.stdin.buffer.read()))]))"
    source = {"file": service.upload("v.f64", values.tobytes()), "datatype": "MPI_DOUBLE"}
    job = service.run(
        ranks=4, command=[PYTHON, "-c", program], input=source, output={"reduce": "sum"}, verify=True
    )
    assert (
        job["verdict"] == "passed"
        and {"rule": "split-mismatch", "outcome": "passed"} in service.report(job)["checks"]
    )
    assert np.frombuffer(service.result(job))[0] == pytest.approx(values.sum())


def test_a_dynamic_split_feeds_the_free_rank_and_keeps_order(service, tmp_path):
    # The first slice cannot end until another rank has taken the last.
    script = f"case $GATHERBOARD_OFFSET in 0) until [ -e {tmp_path}/last ]; do sleep .05; done;; 18) touch {tmp_path}/last;; esac; cat"
    lines = "".join(f"{n}\n" for n in range(20))
    job = service.run(
        ranks=2,
        command=["sh", "-c", script],
        input={"file": service.upload("n.txt", lines), "format": "lines"},
        split={"by": "dynamic", "rows": 2},
    )
    assert service.result(job) == lines.encode()
    assert [(one["rank"], one["displacement"]) for one in service.contributions(job)] == [
        (min(n, 1), 2 * n) for n in range(10)
    ]


STENCIL = """
import sys, numpy as np
a = np.load(sys.stdin.buffer).astype("f4")
padded, out = np.pad(a, 1), a.copy()
for axis in range(a.ndim):
    for start in (0, 2):
        out += padded[tuple(slice(start, start + n) if i == axis else slice(1, -1) for i, n in enumerate(a.shape))]
np.save(sys.stdout.buffer, out)
"""


@pytest.mark.parametrize(
    ("shape", "split"),
    [
        ((61, 81), {"by": "tiles", "grid": [2, 2]}),
        ((7, 9, 5), {"by": "tiles", "grid": [2, 2, 2]}),
        ((2, 5), {"by": "tiles", "grid": [3, 2]}),
        ((11, 4), {"by": "block"}),
    ],
)
def test_an_npy_array_is_cut_and_put_together(service, tmp_path, shape, split):
    source, alone = tmp_path / "in.npy", tmp_path / "out.npy"
    np.save(source, np.random.default_rng(2).integers(0, 999, shape, dtype="i2"))
    with source.open("rb") as stdin, alone.open("wb") as stdout:
        subprocess.run([PYTHON, "-c", STENCIL], stdin=stdin, stdout=stdout, check=True)
    job = service.run(
        ranks=4,
        command=[PYTHON, "-c", STENCIL],
        input={"file": service.upload("a.npy", source.read_bytes())},
        split=split | {"halo": 1},
        env=SMALL_ROUNDS,
    )
    assert job["verdict"] == "passed", job["summary"]
    assert service.result(job) == alone.read_bytes()
    if shape == (61, 81):
        table = csv.DictReader(
            io.StringIO(service.get(f"/jobs/{job['id']}/results.csv", provenance="true").text)
        )
        rows, columns = np.indices(shape)
        assert [int(row["rank"]) for row in table] == list((2 * (rows >= 31) + (columns >= 41)).flat)


def test_verify_exposes_tiles_without_their_halo(service):
    source = {"file": service.upload("a.npy", npy(np.ones((8, 8))))}
    job = service.run(
        ranks=2,
        command=[PYTHON, "-c", STENCIL],
        input=source,
        split={"by": "tiles", "grid": [1, 2]},
        verify=True,
    )
    assert job["verdict"] == "errors"
    assert "16 of 64 elements differ, first 3, 4, 11" in job["summary"]


@pytest.mark.parametrize("output", [{}, {"index": "n"}])
def test_a_rerun_runs_only_the_failed_slices(service, tmp_path, output):
    table = "n\n" + "".join(f"{n}\n" for n in range(8))
    script = f"echo $GATHERBOARD_OFFSET >> {tmp_path}/ran; [ $GATHERBOARD_OFFSET != 2 -o -e {tmp_path}/mended ] && cat"
    first = service.run(
        ranks=4, command=["sh", "-c", script], input={"file": service.upload("n.csv", table)}, output=output
    )
    assert first["state"] == "failed"
    (tmp_path / "mended").touch()
    (tmp_path / "ran").unlink()
    done = service.cli("rerun", first["id"], "--failed")
    assert (done.returncode, done.stdout) == (0, table.encode())
    assert (tmp_path / "ran").read_text() == "2\n"
    second = json.loads(service.cli("show", "--json").stdout)
    assert [(one["displacement"], one["kept_from"]) for one in service.contributions(second)] == [
        (0, first["id"]),
        (2, None),
        (4, first["id"]),
        (6, first["id"]),
    ]
    assert service.request("POST", f"/jobs/{second['id']}/rerun?only=failed").status_code == 409


def test_the_inventory_has_named_columns(service):
    done, alone, job = example(service, "inventory")
    assert len(done.stdout) == 2 * len(alone)
    devices = list(csv.DictReader(io.StringIO(service.get(f"/jobs/{job['id']}/results.csv").text)))
    assert list(devices[0]) == [
        "host",
        "host_memory",
        "host_cores",
        "kind",
        "device",
        "units",
        "device_memory",
    ]
    assert (devices[0]["host"], devices[0]["kind"]) == (socket.gethostname(), "cpu")


def test_records_arrive_exactly_padding_too(service):
    fields = [{"name": "id", "offset": 0, "of": "MPI_INT"}, {"name": "mass", "offset": 8, "of": "MPI_DOUBLE"}]
    program = "import os, struct; r = int(os.environ['GATHERBOARD_RANK']); os.write(1, struct.pack('i4sd', r, b'junk', r / 2) * r)"
    job = service.run(
        ranks=3, command=[PYTHON, "-c", program], output={"datatype": {"struct": {"fields": fields}}}
    )
    assert service.result(job).count(b"junk") == 3
    assert service.get(f"/jobs/{job['id']}/results.csv").text.split() == [
        "id,mass",
        "1,0.5",
        "2,1.0",
        "2,1.0",
    ]
    assert [(one["count"], one["displacement"]) for one in service.contributions(job)] == [
        (0, 0),
        (1, 0),
        (2, 1),
    ]


@pytest.mark.parametrize(("op", "dtype"), [("sum", "int32"), ("min", "float64"), ("max", "uint8")])
def test_a_reduction_is_numpys(service, op, dtype):
    data = np.random.default_rng(3).integers(0, 250, (7, 30, 40)).astype(dtype)
    if dtype == "float64":
        data[5, 1, 1] = np.nan
    program = f"import sys, numpy as np; a = np.load(sys.stdin.buffer); np.save(sys.stdout.buffer, a.{op}(0).astype(a.dtype))"
    job = service.run(
        ranks=3,
        command=[PYTHON, "-c", program],
        input={"file": service.upload("a.npy", npy(data))},
        output={"reduce": op},
        env=SMALL_ROUNDS,
    )
    assert service.result(job) == npy(getattr(data, op)(0).astype(dtype))


def test_arrays_of_different_lengths_are_not_reduced(service):
    job = service.run(
        ranks=2,
        command=["sh", "-c", "head -c $((16 + 8 * GATHERBOARD_RANK)) /dev/zero"],
        output={"datatype": "MPI_DOUBLE", "reduce": "sum"},
    )
    assert job["state"] == "failed"
    assert "Rank 1 wrote 3 elements, but rank 0 wrote 2" in job["summary"]


def test_the_transpose_example_places_every_value(service):
    done, _, job = example(service, "transpose")
    assert job["verdict"] == "passed"
    assert done.stdout.split()[1:] == [
        f"{6 * c + r},{10 * r + c}".encode() for c in range(8) for r in range(6)
    ]


def place(service, positions, **output):
    table = "at,text\n" + "".join(f'{at},"row\n{at}"\n' for at in positions)
    return service.run(
        ranks=3,
        command=["cat"],
        input={"file": service.upload("p.csv", table)},
        output={"index": "at"} | output,
        env=SMALL_ROUNDS,
    )


def test_more_rows_than_fit_in_memory_are_placed(service):
    job = place(service, np.random.default_rng(4).permutation(3000))
    assert service.result(job).decode() == "at,text\n" + "".join(f'{at},"row\n{at}"\n' for at in range(3000))


def test_two_writers_are_both_named_and_gaps_are_noted(service):
    job = place(service, [0, 5, 1, 2, 5, 7], length=10)
    assert (job["state"], job["verdict"]) == ("failed", "errors")
    overlap, gap = service.report(job)["findings"]
    assert (overlap["rule"], overlap["ranks"]) == ("write-overlap", [0, 2]) and "position 5." in overlap[
        "message"
    ]
    assert gap["rule"] == "gap" and "positions 3 to 4, 6, 8 to 9," in gap["message"]


def test_a_gap_alone_is_no_error_but_a_bad_position_is(service):
    report = service.report(place(service, [4, 0, 2]))
    assert report["verdict"] == "passed" and "failed" not in [check["outcome"] for check in report["checks"]]
    assert "Rank 1 wrote `-1` in `at`" in place(service, [0, -1, 2])["summary"]
    assert (
        "Rank 2 writes position 3, but the result holds 3" in place(service, [1, 2, 3], length=3)["summary"]
    )
