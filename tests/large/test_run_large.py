"""Runs that need an OpenCL device, or gigabytes."""

import resource
import subprocess
import sys

import numpy as np
from harness import EXAMPLES


def test_a_chain_of_opencl_kernels_runs_on_each_rank(service):
    values = np.random.default_rng(0).random(100_003, dtype="f4")
    job = service.run(
        ranks=3,
        command=[sys.executable, str(EXAMPLES / "opencl/chain.py")],
        input={"file": service.upload("floats", values.tobytes()), "datatype": "MPI_FLOAT"},
    )
    assert job["verdict"] == "passed", job["summary"]
    assert service.result(job) == subprocess.check_output(job["spec"]["command"], input=values.tobytes())
    np.testing.assert_allclose(
        np.frombuffer(service.result(job), "f4"), np.log1p((2 * values - 1) ** 2), atol=1e-6
    )


def test_the_inventory_lists_opencl_devices(service):
    command = ["run", "-n", 1, "--output-datatype", "@record.json", sys.executable, "inventory.py"]
    assert service.cli(*command, cwd=EXAMPLES / "inventory").returncode == 0
    assert b",opencl," in service.cli("export").stdout


def test_a_table_larger_than_any_process_may_be_is_streamed(start_service, tmp_path):
    def confine():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    block = "".join(f'{n};"cell; {n}";{n},5\r\n' for n in range(500_000)).encode()
    repeats = 3 * 2**30 // len(block) + 1
    with (tmp_path / "large.csv").open("wb") as table:
        table.writelines([b"n;text;value\r\n", *[block] * repeats])
    own = start_service(preexec_fn=confine)
    count = ["--output-format", "lines", "--", "grep", "-c", r",[0-9]*\.5$"]
    done = own.cli("run", "-n", 4, "--input", tmp_path / "large.csv", *count, preexec_fn=confine)
    assert sum(map(int, done.stdout.split())) == 500_000 * repeats, done.stderr
