"""Starting, stopping and upgrading the service, and its private Postgres."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess

import psutil
import pytest
import requests
from harness import BIN, GATHERBOARD, alive, clean_env, until

COUNT = {"ranks": 2, "command": ["sh", "-c", "echo $GATHERBOARD_RANK; echo note >&2"]}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_everything_is_still_there_after_a_restart(start_service, tmp_path, how):
    own = start_service("--max-running", 1)
    done = own.run(**COUNT)
    before = (own.token, done, own.contributions(done), own.report(done), own.result(done))
    running = own.submit(ranks=1, command=["sh", "-c", "echo kept; sleep 600"])
    queued = own.submit(**COUNT)
    until(lambda: own.job(running)["result_rows"])
    processes = psutil.Process(own.process.pid).children(recursive=True)
    scratch = own.job_processes("mpiexec")[0].cwd()

    assert own.stop(how) == (0 if how == signal.SIGTERM else -how)
    until(lambda: not [process for process in processes if alive(process)])
    assert not os.path.exists(scratch)
    own.start()

    assert (
        own.token,
        own.job(done["id"]),
        own.contributions(done),
        own.report(done),
        own.result(done),
    ) == before
    broken = own.job(running)
    assert broken["state"] == "failed" and "service" in broken["summary"]
    assert own.result(broken, partial="true") == b"kept\n"
    assert own.result(own.wait(queued)) == b"0\n1\n"


def test_a_restart_removes_the_scratch_folder_that_a_power_cut_left(start_service):
    def started():
        own = start_service()
        assert own.submit(ranks=1, command=["sh", "-c", "echo begun; sleep 600"]) == 1
        until(lambda: own.job(1)["result_rows"])
        return own, own.job_processes("mpiexec")[0].cwd()

    (own, scratch), (_, of_another) = started(), started()
    processes = [psutil.Process(own.process.pid), *own.job_processes()]
    for how in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(how)
    own.process.wait()
    assert os.path.exists(scratch)
    own.start()
    until(lambda: not os.path.exists(scratch))
    assert os.path.exists(of_another)


def test_systemd_is_told_once_the_service_can_be_used(commons):
    folder = commons / "notified"
    command = [GATHERBOARD, "serve", "--data-dir", folder, "--listen", "127.0.0.1:0"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(commons / "notify"))
        systemd.settimeout(120)
        with subprocess.Popen(command, env=clean_env(NOTIFY_SOCKET=systemd.getsockname())) as own:
            try:
                assert systemd.recv(100).split() == [b"READY=1"]
                assert requests.get(json.loads((folder / "access.json").read_text())["url"] + "/healthz").ok
            finally:
                own.terminate()


def test_clients_find_the_service_that_is_left_of_two(start_service):
    first = start_service()
    start_service("--database-url", first.database_url(), data_dir=first.data_dir).stop()
    access = first.data_dir / "access.json"
    until(access.exists)
    assert json.loads(access.read_text())["url"] == first.url


def test_a_private_folder_with_a_long_name_will_do(start_service, tmp_path):
    tmp_path.chmod(0o700)
    own = start_service(data_dir=tmp_path / ("long name " * 12))
    assert own.result(own.run(**COUNT)) == b"0\n1\n"
    second = subprocess.run(own.command, env=clean_env(), capture_output=True, text=True, timeout=60)
    assert second.returncode == 1 and "another service is using" in second.stderr
    assert own.cli("jobs").returncode == 0 and (own.data_dir / "access.json").exists()


def test_an_ordinary_user_runs_it_away_from_the_checkout(start_service, commons):
    home = commons / "home"
    (home / "bin").mkdir(parents=True)
    for name in ["gatherboard", "gatherboard-worker"]:
        shutil.copy(BIN / name, home / "bin")
    user = {}
    if os.geteuid() == 0:
        os.chown(home, 65534, 65534)
        user = {"user": 65534, "group": 65534, "extra_groups": []}
    plain = {"HOME": str(home), "PATH": "/usr/bin:/bin", "XDG_DATA_HOME": str(home)}
    start_service(data_dir=home / "gatherboard", binary=home / "bin/gatherboard", env=plain, cwd=home, **user)
    done = subprocess.run(
        ["bin/gatherboard", "run", "-n", "2", "id", "-u"], env=plain, cwd=home, capture_output=True, **user
    )
    assert done.stdout == f"{user.get('user', os.geteuid())}\n".encode() * 2, done.stderr


def test_a_first_start_runs_the_examples_once(start_service):
    own = start_service("--examples", "--log-format", "json")
    jobs = [own.wait(job["id"]) for job in own.get("/jobs").json()["jobs"] if job["verifies"] is None]
    assert {job["state"] for job in jobs if job["kind"] != "trace"} == {"succeeded"}
    [traced] = [job for job in jobs if job["kind"] == "trace"]
    finding = own.report(traced)["findings"][0]
    assert (finding["rule"], finding["location"]["line"]) == ("buffer-overrun", 36)
    assert {job["name"]: job["verdict"] for job in jobs if job["verdict"] != "passed"} == {
        "Gatherv into a short buffer": "errors",
        "Scatterv with shared edges": "warnings",
        "Trace a heap overrun": "errors",
    }
    own.stop()
    logged = [json.loads(line) for line in own.log.read_text().splitlines() if line.startswith("{")]
    assert {job["id"] for job in jobs} <= {
        entry.get("job") for entry in logged if entry["message"] == "ended"
    }
    own.start()
    assert len(own.get("/jobs").json()["jobs"]) == len(jobs)


def test_a_first_start_leaves_out_the_examples_that_cannot_run(start_service, tmp_path):
    (tmp_path / "mpicc").symlink_to("/bin/false")
    own = start_service("--examples", "--max-ranks", 4, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    names = {job["name"] for job in own.get("/jobs").json()["jobs"]}
    assert "Score a table" in names and not names & {"Trace a heap overrun", "Logistic map sweep"}


def test_retention_frees_the_space(start_service):
    own = start_service("--keep-size", "6MiB", "--test-hooks")

    def fill():
        return own.run(ranks=1, command=["head", "-c", "4M", "/dev/urandom"], output={"format": "binary"})[
            "id"
        ]

    jobs = [fill(), fill()]
    until(lambda: [job["id"] for job in own.get("/jobs").json()["jobs"]] == jobs[1:])
    own.stop()
    own.command += ["--keep-days", "0.00002"]
    own.start()
    own.upload("unused.csv", "a\n1\n")
    until(lambda: own.get("/jobs").json()["jobs"] == [] and not list((own.data_dir / "files").iterdir()))
    until(
        lambda: (
            int(own.sql("SELECT pg_total_relation_size('chunks') + pg_total_relation_size('blocks')")) < 2**20
        )
    )


def test_doctor_tries_a_spawn_and_says_what_to_mend(tmp_path):
    def doctor(**env):
        command = [GATHERBOARD, "doctor", "--data-dir", tmp_path]
        return subprocess.run(command, env=clean_env(**env), capture_output=True, text=True, timeout=120)

    well, ill = doctor(), doctor(PATH=str(tmp_path))
    assert well.returncode == 0 and "2 workers" in well.stdout, well.stdout
    assert ill.returncode == 1 and "apt-get install openmpi-bin" in ill.stdout, ill.stdout
