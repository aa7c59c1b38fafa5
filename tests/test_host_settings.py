"""Settings and states of an ordinary host that must not stop the service, or be blamed on a program."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys

import numpy
import psutil
import pytest
from harness import AS_ANYONE, GATHERBOARD, alive, clean_env, until

RANKS = {"ranks": 2, "command": ["sh", "-c", "echo $GATHERBOARD_RANK"]}
EXCLUDED = "btl_tcp_if_exclude = lo,docker0\n  oob_tcp_if_exclude=lo,docker0\n"
ALLREDUCE = [sys.executable, "-c", "from mpi4py import MPI; assert MPI.COMM_WORLD.allreduce(1) == 2"]


@pytest.mark.parametrize("where", ["file", "variables"])
def test_excluded_interfaces_leave_a_local_job_on_loopback(start_service, tmp_path, where):
    env = {"HOME": str(tmp_path)}
    if where == "file":
        (tmp_path / ".openmpi").mkdir()
        (tmp_path / ".openmpi/mca-params.conf").write_text(EXCLUDED)
    else:
        env |= {f"OMPI_MCA_{layer}_tcp_if_exclude": "lo,docker0" for layer in ("btl", "oob")}
    own = start_service(env=env)
    job = own.submit(
        ranks=2, command=["sh", "-c", f"echo a; until [ -e {tmp_path}/gate ]; do sleep .05; done"]
    )
    until(lambda: (now := own.job(job))["result_rows"] == 2 or now["state"] == "failed")
    links = [link for process in own.job_processes("worker") for link in process.net_connections("tcp")]
    (tmp_path / "gate").touch()
    assert own.wait(job)["state"] == "succeeded", own.job(job)["summary"]
    assert {link.raddr.ip for link in links if link.raddr} == {"127.0.0.1"}
    traced = own.run(kind="trace", ranks=2, command=ALLREDUCE)
    assert traced["state"] == "succeeded", traced["summary"]


def test_the_sign_in_address_is_printed_anywhere_but_in_the_journal(start_service, tmp_path):
    # Starting it waits for the address.
    own = start_service(env={"JOURNAL_STREAM": "8:12345"})
    own.stop()
    with (tmp_path / "journal").open("w") as journal:
        stream = os.fstat(journal.fileno())
        env = clean_env(JOURNAL_STREAM=f"{stream.st_dev}:{stream.st_ino}")
        with subprocess.Popen(own.command, env=env, stdout=journal, stderr=journal) as process:
            try:
                until(lambda: "ready" in (tmp_path / "journal").read_text())
            finally:
                process.terminate()
    logged = (tmp_path / "journal").read_text()
    assert "stopping" in logged and own.token not in logged


@pytest.mark.parametrize("victim", ["supervise", "watch-launcher"])
@pytest.mark.parametrize("kind", ["run", "trace"])
def test_a_killed_supervisor_leaves_no_silent_program_running(service, kind, victim):
    until(lambda: not service.job_processes())
    job = service.submit(kind=kind, ranks=2, command=["sh", "-c", "setsid sleep 600 & exec sleep 600"])
    until(lambda: len(service.job_processes("sleep")) == 4)
    processes = service.job_processes()
    [supervisor] = service.job_processes(victim)
    scratch = supervisor.cwd()
    try:
        supervisor.kill()
        assert service.wait(job)["state"] == "failed"
        until(lambda: not any(map(alive, processes)) and not os.path.exists(scratch), 20)
    finally:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)


def test_a_full_temporary_folder_is_named(start_service, commons):
    folder = commons / "small"
    folder.mkdir()
    script = f'mount -t tmpfs -o size=40M none {folder} && exec "$@"'
    wrapper = ["unshare", *AS_ANYONE, "--mount", "sh", "-c", script, "sh"]
    own = start_service(env={"TMPDIR": str(folder)}, wrapper=wrapper)

    def array(mebibytes):
        saved = io.BytesIO()
        numpy.save(saved, numpy.zeros(mebibytes << 17))
        return {"file": own.upload("zeros.npy", saved.getvalue())}

    def is_blamed(**spec):
        until(lambda: not own.job_processes())
        job = own.run(**{"ranks": 1} | spec)
        assert job["state"] == "failed" and f"temporary folder {folder} on " in job["summary"], json.dumps(
            job
        )
        assert "is full" in job["summary"] and "os error" not in job["summary"]

    is_blamed(command=["true"], files=[own.upload("large", bytes(41 << 20))])
    is_blamed(command=["cat"], input=array(41))
    is_blamed(command=["cat"], input=array(24))
    is_blamed(command=["sh", "-c", 'cat /dev/zero >"$TMPDIR/own" 2>/dev/null'])
    is_blamed(kind="trace", command=["sh", "-c", 'cat /dev/zero >"$TMPDIR/own" 2>/dev/null'])
    summed = {"format": "binary", "datatype": "MPI_DOUBLE", "reduce": "sum"}
    is_blamed(ranks=2, command=["head", "-c", "48M", "/dev/zero"], output=summed)
    assert "is full" not in own.run(ranks=1, command=["false"])["summary"]

    # Ranks that start ahead would die of the full folder, and then make room in it.
    own = start_service("--standby", 0, env={"TMPDIR": str(folder)}, wrapper=wrapper)
    filler = f"/proc/{own.process.pid}/root{folder}/filler"
    subprocess.run(["cp", "/dev/zero", filler], capture_output=True)
    is_blamed(command=["true"])
    is_blamed(kind="trace", command=["true"])
    os.remove(filler)
    assert own.result(own.run(**RANKS)) == b"0\n1\n"


def test_a_trace_may_bring_its_callers_excluded_interfaces(service):
    env = service.env() | {"OMPI_MCA_oob_tcp_if_exclude": "docker0", "OMPI_MCA_btl_tcp_if_exclude": "docker0"}
    done = subprocess.run([GATHERBOARD, "trace", "-n", "2", "--", *ALLREDUCE], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_a_local_trace_names_a_full_temporary_folder(tmp_path):
    script = f'mount -t tmpfs -o size=4k none {tmp_path} && echo >{tmp_path}/filler && exec "$@"'
    command = ["unshare", *AS_ANYONE, "--mount", "sh", "-c", script, "sh"]
    command += [GATHERBOARD, "trace", "--local", "-n", "1", "--", "true"]
    done = subprocess.run(command, env=clean_env(TMPDIR=str(tmp_path)), capture_output=True, text=True)
    assert done.returncode == 1 and f"The temporary folder {tmp_path} on " in done.stderr, done.stderr
