"""Faults of the real processes: nothing acknowledged is lost or stored twice, and nothing is left."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests
from harness import AS_ANYONE, alive, named, until

SMALL_ROUNDS = {"GATHERBOARD_TEST_PIECE_BYTES": "32768"}
ROWS = 200_000
EACH = "".join(f"{n}\n" for n in range(1, ROWS + 1)).encode()


def midstream(service, gate):
    """A job of two ranks that has stored rows, and trickles on until the gate opens."""
    program = f"""
import os, time
for n in range(1, {ROWS + 1}):
    print(n, flush=n % 10 == 0)
    if n % 10 == 0 and not os.path.exists({str(gate)!r}):
        time.sleep(0.02)
"""
    until(lambda: not service.job_processes())
    job = service.submit(ranks=2, command=[sys.executable, "-c", program], env=SMALL_ROUNDS)
    until(lambda: [one["count"] > 0 for one in service.contributions({"id": job})] == [True, True])
    return job


def role(service, name):
    """The first of a job's processes in that role."""
    return service.job_processes(name)[0]


@pytest.mark.parametrize("victim", ["worker", "master", "mpiexec", "supervise"])
def test_a_killed_process_fails_the_job_and_leaves_nothing(service, tmp_path, victim):
    job = midstream(service, tmp_path / "gate")
    acknowledged = service.job(job)["result_rows"]
    processes, scratch = service.job_processes(), role(service, "mpiexec").cwd()
    role(service, victim).kill()

    job = service.wait(job)
    # A launcher that hangs over its dead ranks leaves only the signal by which it ended the others.
    told = ["signal 9", "signal 15"] if victim in ("worker", "master") else ["signal 9"]
    assert job["state"] == "failed" and any(words in job["summary"] for words in told), job["summary"]
    assert service.request("GET", f"/jobs/{job['id']}/results").status_code == 409
    kept = service.contributions(job)
    assert sum(one["count"] for one in kept) >= acknowledged
    assert service.result(job, partial="true") == b"".join(EACH[: one["bytes"]] for one in kept)
    until(lambda: not [process for process in processes if alive(process)] and not os.path.exists(scratch))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_job_outlives_a_restart_of_postgres(start_service, tmp_path, how):
    own = start_service("--test-hooks")
    job = midstream(own, tmp_path / "gate")
    [postgres] = named(psutil.Process(own.process.pid).children(), "postgres")
    postgres.send_signal(how)
    (tmp_path / "gate").touch()
    until(lambda: not alive(postgres) and requests.get(f"{own.url}/healthz").ok)
    assert own.result(own.wait(job)) == EACH * 2


def test_a_job_outlives_cuts_of_its_masters_connections(service, tmp_path):
    job = midstream(service, tmp_path / "gate")
    master, port = role(service, "master"), int(service.url.rsplit(":", 1)[1])
    cuts = 0
    for _ in range(6):
        stored = service.job(job)["result_rows"]
        cuts += sum(
            cut(master, link.fd)
            for link in master.net_connections()
            if link.raddr and link.raddr.port == port
        )
        until(lambda stored=stored: service.job(job)["result_rows"] > stored)
    (tmp_path / "gate").touch()
    assert cuts >= 3
    assert service.result(service.wait(job)) == EACH * 2


def cut(process, fd):
    """Shuts down one socket of a process that this test's service started."""
    pidfd_getfd, handle = 438, os.pidfd_open(process.pid)
    copy = ctypes.CDLL(None).syscall(pidfd_getfd, handle, fd, 0)
    os.close(handle)
    with contextlib.suppress(OSError, ValueError), socket.socket(fileno=copy) as link:
        link.shutdown(socket.SHUT_RDWR)
        return True
    return False


def test_a_batch_sent_twice_is_stored_once(start_service, tmp_path):
    # Only ranks that do not stand by have their token in their environment.
    service = start_service("--standby", 0)
    job = service.submit(
        ranks=1, command=["sh", "-c", f"echo a; until [ -e {tmp_path}/gate ]; do sleep .05; done"]
    )
    until(lambda: service.job(job)["result_rows"])
    env = next(
        p.environ()
        for p in service.job_processes("mpiexec")
        if p.environ().get("GATHERBOARD_JOB_URL", "").endswith(f"/{job}")
    )
    frame = b'{"log": {"rank": 0, "stream": "stderr"}}'
    batch = (
        b"GBF\1"
        + (1).to_bytes(8, "little")
        + len(frame).to_bytes(4, "little")
        + (5).to_bytes(4, "little")
        + frame
        + b"again"
    )
    answer = requests.post(
        f"{env['GATHERBOARD_JOB_URL']}/frames",
        data=batch,
        headers={"Authorization": f"Bearer {env['GATHERBOARD_JOB_TOKEN']}"},
    )
    (tmp_path / "gate").touch()
    assert answer.status_code == 204 and service.wait(job)["state"] == "succeeded"
    assert service.get(f"/jobs/{job}/logs").json()["logs"] == []


def test_a_stalled_store_holds_the_programs_back(service):
    until(lambda: not service.job_processes())
    psql = ["psql", "-XAtq", service.database_url()]
    with subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as lock:
        print("BEGIN; LOCK chunks; SELECT 'locked';", file=lock.stdin, flush=True)
        assert lock.stdout.readline() == "locked\n"
        job = service.submit(
            ranks=2, command=["head", "-c", "16M", "/dev/zero"], output={"format": "binary"}, env=SMALL_ROUNDS
        )
        programs = until(lambda: (found := service.job_processes("head"))[1:] and found)

        def settled():
            before = sum(program.io_counters().write_chars for program in programs)
            time.sleep(1.5)
            return before == sum(program.io_counters().write_chars for program in programs) and before

        # All that the programs have written is all that any process can be holding.
        assert until(settled) < 16 * 2**20
        lock.stdin.close()
    assert service.wait(job)["result_bytes"] == 32 * 2**20


def test_slow_and_vanished_clients_hold_nothing_up(service):
    job = service.run(ranks=1, command=["head", "-c", "24M", "/dev/zero"], output={"format": "binary"})
    paths = [f"/jobs/{job['id']}/results", "/events"] * 30
    stalled = [service.request("GET", path, stream=True) for path in paths]
    assert service.result(service.run(ranks=1, command=["echo", "served"])) == b"served\n"
    assert len(stalled[0].content) == 24 * 2**20
    for response in stalled:
        response.close()
    assert service.request("DELETE", f"/jobs/{job['id']}").status_code == 204


def test_a_full_disk_is_named_and_survived(start_service, commons):
    disk = commons / "disk"
    disk.mkdir()
    # A small file system, in a mount namespace of its own.
    script = f'mount -t tmpfs -o size=200M,mode=711 none {disk} && exec "$@"'
    own = start_service(data_dir=disk, wrapper=["unshare", *AS_ANYONE, "--mount", "sh", "-c", script, "sh"])

    refused = own.request("POST", "/files?name=big", data=bytes(120 * 2**20))
    assert refused.status_code == 507 and "disk is full" in refused.json()["detail"]
    assert os.listdir(own.data_dir / "files") == []
    # Zeros would be stored compressed.
    job = own.run(ranks=1, command=["cat", "/dev/urandom"], output={"format": "binary"})
    assert job["state"] == "failed" and "disk is full" in job["summary"]
    assert len(own.result(job, partial="true")) == job["result_bytes"] > 0
    assert own.request("DELETE", f"/jobs/{job['id']}").status_code == 204
    until(lambda: own.run(ranks=1, command=["seq", "1000"])["state"] == "succeeded")


def crowd(services, jobs, clients, folder):
    """Submits jobs from many clients at once. Each must run once and give its own answer."""

    def submit(number):
        own = services[number % len(services)]
        return own.submit(ranks=1, command=["sh", "-c", f"echo ran >> {folder}/{number}; echo {number}"])

    with ThreadPoolExecutor(clients) as pool:
        ids = list(pool.map(submit, range(jobs)))
    for number, job in enumerate(ids):
        assert services[0].result(services[0].wait(job)) == f"{number}\n".encode()
        assert (folder / str(number)).read_text() == "ran\n"
        if number % 10 == 0:
            assert requests.get(
                services[0].url, headers={"Authorization": f"Bearer {services[0].token}"}, timeout=30
            ).ok


def test_200_jobs_from_20_clients_on_two_services_each_run_once(start_service, tmp_path):
    first = start_service()
    second = start_service("--database-url", first.database_url(), data_dir=first.data_dir)
    crowd([first, second], 200, 20, tmp_path)
    assert first.sql("SELECT count(DISTINCT service) FROM jobs") == "2"


def test_another_service_ends_the_jobs_of_one_that_was_killed(start_service, tmp_path):
    first = start_service("--max-running", 1)
    first.submit(ranks=1, command=["sleep", "600"])
    until(first.job_processes)
    second = start_service("--database-url", first.database_url(), data_dir=first.data_dir)
    job = midstream(second, tmp_path / "gate")
    second.stop(signal.SIGKILL)
    assert "was killed" in first.wait(job)["summary"]
    assert first.job(1)["state"] == "running"
