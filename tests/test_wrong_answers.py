"""Runs whose bytes all arrive, and whose result is still not what the program gives alone."""

import io
import sys

import numpy as np
import pytest

PRELUDE = """
import io, sys, numpy as np
def numbers(): return np.array(sys.stdin.read().split(), float)
def raw(*values, dtype="f8"): sys.stdout.buffer.write(np.hstack(values).astype(dtype).tobytes())
def save(array): np.save(out := io.BytesIO(), array); sys.stdout.buffer.write(out.getvalue())
"""
SUM = {"datatype": "MPI_DOUBLE", "reduce": "sum"}


def run(service, code, content, input_format="lines", **spec):
    source = {"file": service.upload("input", content), "format": input_format}
    return service.run(ranks=4, command=[sys.executable, "-c", PRELUDE + code], input=source, **spec)


def lines(values):
    return "".join(f"{value!r}\n" for value in np.asarray(values).tolist())


def told(service, job):
    return " ".join(finding["message"] for finding in service.report(job)["findings"])


@pytest.mark.parametrize(
    ("code", "datatype", "verdict", "words"),
    [
        ("raw(len(v), v.mean(), dtype='f4')", "MPI_FLOAT", "errors", "element 1 is `2.0"),
        ("raw(v.sum() * 1e13, v.mean())", "MPI_DOUBLE", "warnings", "element 1 is `2.0"),
        # The mistake lies in the result's second chunk.
        ("raw(np.full(140_000, len(v)), v.mean())", "MPI_DOUBLE", "errors", "1 of 140001 elements"),
    ],
)
def test_verify_sees_a_sum_of_means_beside_a_large_total(service, code, datatype, verdict, words):
    values = lines(np.tile([0.25, 0.75], 24_000) + 1e-6)
    job = run(service, f"v = numbers(); {code}", values, output=SUM | {"datatype": datatype}, verify=True)
    assert (job["verdict"], words in job["summary"]) == (verdict, True), job["summary"]
    second = service.job(job["id"] + 1)
    assert (second["verdict"], f"job {job['id']} on another split" in told(service, second)) == (
        verdict,
        True,
    )
    stored = "SELECT string_agg(DISTINCT slice::text, ' ') FROM chunks WHERE job_id IN "
    assert service.sql(stored + str((job["id"], second["id"]))) == "-1"


def test_verify_passes_a_sum_whose_slices_cancel(service):
    wave = np.sin(np.arange(400) * 2 * np.pi / 400)
    job = run(service, "raw(numbers().sum())", lines(wave), output=SUM, verify=True)
    assert abs(np.frombuffer(service.result(job))[0]) < 1e-12
    assert (job["verdict"], "but for rounding" in job["summary"]) == ("passed", True), job["summary"]


@pytest.mark.parametrize(
    ("first", "code", "spec", "warned"),
    [
        ("1", "raw(numbers().sum())", {"output": SUM}, True),
        ("1", "raw(numbers())", {"output": {"datatype": "MPI_DOUBLE"}}, True),
        ("1", "print('y', *numbers(), sep='\\n')", {}, True),
        ("1", "raw(numbers().max())", {"output": SUM | {"reduce": "max"}}, False),
        ("1", "print(*numbers(), sep='\\n')", {}, False),
        ("2020", "raw(numbers()[1:])", {"output": {"datatype": "MPI_DOUBLE"}}, False),
        ("2020", "raw(numbers()[1:].sum())", {"output": SUM, "verify": True}, False),
        ("x", "input(); raw(numbers().sum())", {"output": SUM}, False),
    ],
)
def test_a_first_row_that_every_slice_counts_does_not_pass(service, first, code, spec, warned):
    job = run(service, code, f"{first}\n" + lines(range(2, 10)), "csv", **spec)
    assert job["verdict"] == ("warnings" if warned else "passed"), job["summary"]
    assert ("first line, `1`, was taken for its header" in told(service, job)) == warned


def test_one_number_for_each_slice_is_not_a_header(service):
    job = run(service, "print(len(sys.stdin.readlines()))", "x\n" + lines(range(8)), "csv")
    assert (job["verdict"], "`3`, was taken for its header" in told(service, job)) == ("warnings", True)
    assert run(service, "print(input())", "2020\n" + lines(range(8)), "csv")["verdict"] == "passed"


@pytest.mark.parametrize(
    ("output", "expected"),
    [({"format": "binary"}, [[0, 1], [2, 3], [4, 5], [6, 7]]), (SUM, [[12, 16]])],
)
def test_npy_output_is_one_array_whatever_the_input(service, output, expected):
    job = run(service, "save(numbers()[None])", lines(range(8)), output=output)
    assert (job["verdict"], np.load(io.BytesIO(service.result(job))).tolist()) == ("passed", expected)


def test_npy_output_of_another_datatype_than_the_jobs_is_named(service):
    job = run(service, "save(numbers().astype('i8'))", lines(range(8)), output=SUM)
    assert job["state"] == "failed" and "i8" in job["summary"] and "f8" in job["summary"]


def test_printed_numbers_do_not_pass_for_binary_ones(service):
    job = run(service, "np.savetxt(sys.stdout, numbers(), '%.5f')", lines(range(8)), output=SUM)
    assert (job["verdict"], "reads as text" in told(service, job)) == ("warnings", True)


def test_a_timeout_counts_the_slices_that_never_started(service):
    source = {"file": service.upload("n.txt", lines(range(8))), "format": "lines"}
    split = {"by": "dynamic", "rows": 1}
    job = service.run(ranks=2, command=["sleep", "600"], input=source, split=split, timeout_s=2)
    assert job["summary"].startswith("2 of 8 slices failed, and 6 never started.")
    check = {"rule": "split-mismatch", "outcome": "unchecked", "reason": "The job did not finish."}
    assert check in service.report(job)["checks"]


@pytest.mark.parametrize("values", [np.arange(500.0), np.random.default_rng(0).random(500)])
def test_raw_numbers_given_as_a_table_are_told_to_name_their_datatype(service, tmp_path, values):
    values.tofile(tmp_path / "raw")
    done = service.cli("run", "-n", 2, "--input", tmp_path / "raw", "cat", text=True)
    assert (done.returncode, "give --input-datatype" in done.stderr) == (2, True), done.stderr
