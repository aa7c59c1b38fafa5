"""The Slurm launcher, on Debian's Slurm: its controller on the head node, and a slurmd on each host."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jobs
import psutil
import pytest
from harness import EXAMPLES, GATHERBOARD, ROOT, clean_env, named, until
from lab import BUILDS, LAB, MPICH, OPENMPI4, SHARED, sh
from launchers import write_launchers

SETTINGS = """
ClusterName=lab
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=/run/lab/slurm/state
SlurmctldPidFile=/run/lab/slurm/slurmctld.pid
SlurmctldLogFile=/run/lab/slurm/slurmctld.log
SlurmdLogFile=/run/lab/slurm/%n.log
SlurmdSpoolDir=/tmp/slurmd
SlurmdPidFile=/tmp/slurmd.pid
SlurmdParameters=config_overrides
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=5
MessageTimeout=5
ReturnToService=2
NodeName=node[1-2] CPUs=3
PartitionName=pair Nodes=node[1-2] Default=YES
PartitionName=single Nodes=node2
"""
COMMANDS = {
    **{f"{b.name}-{way}": (b, {"start_workers": way}) for b in BUILDS for way in b.ways},
    "openmpi4-srun": (OPENMPI4, {"command": ["srun", "--mpi=pmix"]}),
    "mpich-srun": (MPICH, {"command": ["srun", "--mpi=pmi2"]}),
}


def is_idle():
    done = subprocess.run(["sinfo", "-h", "-p", "pair", "-o", "%t"], capture_output=True, text=True)
    return done.stdout == "idle\n"


@pytest.fixture(scope="module", autouse=True)
def slurm(all_hosts):
    folder = LAB / "slurm"
    (folder / "state").mkdir(parents=True)
    (folder / "slurm.conf").write_text(SETTINGS)
    # The lab has no cgroups, and this plugin does not look for any until it is used.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    Path("/run/munge").mkdir()
    sh("mungekey", "--create", "--keyfile", folder / "munge.key")
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "log", "pid", "seed")]
    daemons = [subprocess.Popen(["munged", "--foreground", *files], stderr=subprocess.DEVNULL)]
    until(Path("/run/munge/munge.socket.2").exists)
    daemons.append(subprocess.Popen(["slurmctld", "-D"], stderr=subprocess.DEVNULL))
    for host in all_hosts:
        started = subprocess.run(host.inside("env", "-u", "TMPDIR", "slurmd"))
        assert started.returncode == 0, (folder / f"{host.name}.log").read_text()
    until(is_idle)
    yield
    sh("scontrol", "shutdown")
    for daemon in daemons:
        daemon.terminate()
        daemon.wait()


@pytest.fixture(autouse=True)
def leaves_the_nodes_clean(slurm, hosts):
    yield
    until(is_idle)
    until(lambda: all(host.is_clean() for host in hosts), 20)


def field(job, name):
    return sh("squeue", "-h", "-t", "all", "-j", job["launch"]["slurm_id"], "-O", name).strip()


def waits_for(service, job_id, reason):
    return until(lambda: reason in (job := service.job(job_id))["summary"] and job)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_kind_of_job_runs_on_two_nodes(serve, name):
    build, keys = COMMANDS[name]
    # Only a trace uses the shared folder.
    service = serve(batch=build.launcher("slurm", shared_dir=str(SHARED), **keys))
    job = jobs.scale(service)
    assert job["launch"]["start_workers"] == keys.get("start_workers", "together")
    assert set(jobs.hosts_of(service, job)) == {"node1", "node2"}
    # When MPICH hangs in MPI_Finalize, the ranks leave it, which its launcher takes for a failure.
    endings = ["COMPLETED", "FAILED"] if build is MPICH else ["COMPLETED"]
    until(lambda: field(job, "State") in endings)
    jobs.replay(service)
    if keys.get("start_workers") != "spawn":
        jobs.trace(service, build)


def test_the_partition_account_time_and_setup_reach_slurm(serve):
    keys = {"partition": "single", "account": "physics", "time": "7", "sbatch_options": ["--nice=5"]}
    service = serve(batch={"kind": "slurm", "setup": "export SITE='north hall'"} | keys)
    job = service.run(ranks=2, command=["sh", "-c", 'echo "$SITE"'])
    assert service.result(job) == b"north hall\n" * 2
    assert jobs.hosts_of(service, job) == ["node2"] * 2
    assert job["launch"]["waiting"] is None
    names = ["Partition", "Account", "TimeLimit", "Nice", "NumTasks", "Name"]
    assert [field(job, name) for name in names] == ["single", "physics", "7:00", "5", "3", "gatherboard-1"]


def test_a_job_shows_why_it_waits_and_cancel_reaches_slurm(serve):
    service = serve(batch={"kind": "slurm"})
    first = jobs.linger(service)
    second = waits_for(service, service.submit(ranks=4, command=["true"]), "Resources")
    assert second["launch"]["waiting"] == "Resources (too few nodes are free)"
    assert field(second, "State") == "PENDING"
    third = waits_for(service, service.submit(ranks=4, command=["echo", "hello"], timeout_s=600), "Waiting")
    for job in (second, service.job(first["id"])):
        jobs.cancel(service, job)
        until(lambda job=job: field(job, "State") == "CANCELLED")
    assert jobs.keeps_its_half(service, first)
    assert service.result(service.wait(third["id"])) == b"hello\n" * 4


def test_a_killed_service_cancels_its_job(serve):
    service = serve(batch={"kind": "slurm", "sbatch_options": ["--hold"]})
    job = waits_for(service, service.submit(ranks=2, command=["true"]), "JobHeldUser")
    assert "JOB_TOKEN" not in sh("scontrol", "write", "batch_script", job["launch"]["slurm_id"], "-")
    service.stop(signal.SIGKILL)
    until(lambda: field(job, "State") == "CANCELLED", 20)
    service.start()


def test_a_suspended_job_loses_no_host(serve):
    service = serve(batch={"kind": "slurm", "lost_after_s": 6})
    jobs.linger(service)
    job = until(lambda: (job := service.job(1))["launch"]["slurm_id"] and job)
    sh("scontrol", "suspend", job["launch"]["slurm_id"])
    waits_for(service, 1, "SUSPENDED")
    time.sleep(15)
    sh("scontrol", "resume", job["launch"]["slurm_id"])
    waits_for(service, 1, "Running")
    time.sleep(2)
    jobs.cancel(service, job)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("scancel {}", "CANCELLED, it was cancelled outside Gatherboard"),
        ("scontrol update JobId={} EndTime=now+2", "TIMEOUT, it reached its time limit"),
        ("scontrol update NodeName=node2 State=DOWN Reason=test", "NODE_FAIL, one of its nodes failed"),
    ],
    ids=["scancel", "time-limit", "node-failure"],
)
def test_a_job_that_slurm_kills_fails_with_slurms_reason(serve, command, reason):
    service = serve(batch={"kind": "slurm", "time": "10"})
    job = jobs.linger(service)
    slurm_id = job["launch"]["slurm_id"]
    sh(*command.format(slurm_id).split())
    job = service.wait(job["id"])
    subprocess.run(["scontrol", "update", "NodeName=node2", "State=RESUME"], capture_output=True)
    assert job["state"] == "failed"
    assert job["summary"].startswith(f"Slurm ended its job {slurm_id}: {reason}")
    assert jobs.keeps_its_half(service, job)


def test_a_job_with_retries_outlives_the_time_limit_but_not_scancel(serve):
    service = serve(batch={"kind": "slurm", "time": "10"})
    job = jobs.linger_once(service, tempfile.mkdtemp(dir=SHARED))
    sh("scontrol", "update", f"JobId={job['launch']['slurm_id']}", "EndTime=now+2")
    jobs.outlives(service, job, "TIMEOUT, it reached its time limit")
    job = jobs.linger_once(service, tempfile.mkdtemp(dir=SHARED))
    sh("scancel", job["launch"]["slurm_id"])
    assert "CANCELLED" in service.wait(job["id"])["summary"]
    assert service.job(job["id"])["state"] == "failed"


def test_a_trace_that_slurm_kills_fails_with_slurms_reason(serve, hosts):
    service = serve(batch={"kind": "slurm", "shared_dir": str(SHARED)})
    job_id = service.submit(kind="trace", ranks=2, command=["sleep", "600"])
    until(lambda: any(named(host.processes(), "sleep") for host in hosts))
    sh("scancel", service.job(job_id)["launch"]["slurm_id"])
    assert "CANCELLED, it was cancelled outside" in service.wait(job_id)["summary"]


def test_a_cut_link_names_the_node(serve, hosts):
    service = serve(batch={"kind": "slurm", "lost_after_s": 6})
    job = jobs.linger(service)
    hosts[1].cut()
    job = service.wait(job["id"], 20)
    hosts[1].mend()
    assert job["state"] == "failed" and job["summary"].startswith("Lost host node2")
    assert jobs.keeps_its_half(service, job)


def test_refusals_come_in_the_launchers_own_words(serve):
    causes = {
        "partition": (
            {"partition": "absent"},
            "Slurm refused the job. The launcher said: sbatch: error: invalid",
        ),
        "worker": ({"worker": "/opt/absent/gatherboard-worker"}, "could not access or execute an executable"),
        "setup": ({"setup": "modul load openmpi"}, "modul: command not found"),
        "address": ({"service_url": "http://127.0.0.1:7420"}, "is not the service on head"),
    }
    service = serve(**{name: {"kind": "slurm"} | keys for name, (keys, _) in causes.items()})
    for name, (_, cause) in causes.items():
        job = service.run(ranks=2, command=["true"], launcher=name)
        assert job["state"] == "failed" and cause in job["summary"], job["summary"]


def test_the_setup_may_load_a_module(serve):
    (SHARED / "modules").mkdir()
    (SHARED / "modules" / "site").write_text("#%Module\nsetenv SITE {north hall}\n")
    setups = {name: f"module use {SHARED}/modules\nmodule load {name}" for name in ("site", "absent")}
    service = serve(**{name: {"kind": "slurm", "setup": setup} for name, setup in setups.items()})
    job = service.run(ranks=1, command=["sh", "-c", 'echo "$SITE"'])
    assert job["state"] == "succeeded" and service.result(job) == b"north hall\n", job["summary"]
    job = service.run(ranks=1, command=["true"], launcher="absent")
    assert job["state"] == "failed" and "Unable to locate a modulefile for 'absent'" in job["summary"]


@pytest.mark.parametrize("command", [["mpiexec"], ["srun", "--mpi=pmix"]], ids=["mpiexec", "srun"])
def test_a_program_may_use_mpi_by_itself(serve, command):
    service = serve(batch={"kind": "slurm", "command": command})
    program = "import os; from mpi4py import MPI; print(MPI.COMM_WORLD.size, os.environ['SLURM_JOB_ID'])"
    job = service.run(ranks=4, command=[sys.executable, "-c", program])
    assert job["state"] == "succeeded", job["summary"]
    assert service.result(job).decode() == f"1 {job['launch']['slurm_id']}\n" * 4


def test_sbatchs_defaults_neither_hide_the_job_nor_multiply_it(serve):
    defaults = {"SBATCH_WAIT": "1", "SBATCH_ARRAY_INX": "1-3", "SBATCH_ACCOUNT": "physics"}
    service = serve(batch={"kind": "slurm", "env": defaults, "sbatch_options": ["--hold"]})
    job = waits_for(service, service.submit(ranks=1, command=["true"]), "JobHeldUser")
    assert (field(job, "ArrayTaskID"), field(job, "Account")) == ("N/A", "physics")
    jobs.cancel(service, job)


def test_a_job_that_was_queued_after_sbatch_gave_up_is_followed(serve):
    service = serve(batch={"kind": "slurm"})
    controller = psutil.Process(int((LAB / "slurm" / "slurmctld.pid").read_text()))
    controller.suspend()
    try:
        job_id = service.submit(ranks=2, command=["echo", "once"])
        [sbatch] = until(lambda: service.job_processes("sbatch"))
        until(lambda: not sbatch.is_running())
    finally:
        controller.resume()
    job = service.wait(job_id)
    assert job["state"] == "succeeded" and service.result(job) == b"once\n" * 2, job["summary"]
    until(lambda: field(job, "State") == "COMPLETED")


def test_a_job_that_ends_before_slurm_tells_of_it_has_its_id(serve, tmp_path):
    (tmp_path / "squeue").write_text('#!/bin/sh\nsleep 6\nexec /usr/bin/squeue "$@"\n')
    (tmp_path / "squeue").chmod(0o755)
    service = serve(batch={"kind": "slurm", "env": {"PATH": f"{tmp_path}:{os.environ['PATH']}"}})
    job = service.run(ranks=1, command=["true"])
    assert (job["state"], job["launch"]["waiting"]) == ("succeeded", None)
    until(lambda: field(job, "State") == "COMPLETED")


def test_a_revoked_job_ends(serve, tmp_path):
    # Only a federation revokes a job, and the lab has one cluster: its answer is reworded.
    (tmp_path / "squeue").write_text('#!/bin/sh\n/usr/bin/squeue "$@" | sed s/^PENDING/REVOKED/\n')
    (tmp_path / "squeue").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    service = serve(batch={"kind": "slurm", "env": path, "sbatch_options": ["--hold"]})
    job = service.run(ranks=1, command=["true"])
    assert job["state"] == "failed" and "REVOKED, another cluster" in job["summary"]
    assert field(job, "State") == "CANCELLED"


@pytest.mark.parametrize("victim", ["supervise", "watch-launcher"])
def test_a_killed_supervisor_cancels_its_job(serve, victim):
    service = serve(batch={"kind": "slurm", "sbatch_options": ["--hold"]})
    job = waits_for(service, service.submit(ranks=2, command=["true"]), "JobHeldUser")
    service.job_processes(victim)[0].kill()
    until(lambda: field(job, "State") == "CANCELLED", 20)
    assert service.wait(job["id"])["state"] == "failed"


def test_doctor_asks_sbatch(tmp_path):
    file = write_launchers(tmp_path, good={"kind": "slurm"}, bad={"kind": "slurm", "partition": "absent"})
    command = [GATHERBOARD, "doctor", "--launchers", file, "--data-dir", tmp_path]
    said = subprocess.run(command, env=clean_env(), capture_output=True, text=True).stdout
    assert "ok    launcher good: it would take a job" in said
    assert "MEND  launcher bad" in said and "Invalid partition name" in said


@pytest.mark.parametrize(("argument", "verdict"), [("fixed", "passed"), ("", "errors")])
def test_the_manuals_batch_script_records_and_reports(argument, verdict):
    folder = SHARED / f"batch-{verdict}"
    folder.mkdir()
    [script] = re.findall(
        r"```bash\n(#!/bin/bash\n#SBATCH.*?)```", (ROOT / "docs/clusters.md").read_text(), re.S
    )
    (folder / "check.sh").write_text(script)
    shutil.copy(EXAMPLES / "trace/samples.c", folder)
    sh("mpicc", "-g", "samples.c", "-o", "solver", cwd=folder)
    env = clean_env(PATH=f"{GATHERBOARD.parent}:{os.environ['PATH']}", TMPDIR="/tmp")
    words = ["sbatch", "--wait", "--parsable", "check.sh", *argument.split()]
    done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    recording = folder / f"run-{done.stdout.strip()}"
    log = (folder / f"slurm-{done.stdout.strip()}.out").read_text()
    assert done.returncode == int(verdict == "errors") and f"{verdict}: " in log, log
    assert ("samples.c:36: error: MPI_Gatherv" in log) == (verdict == "errors")
    page = recording.with_suffix(".html").read_text()
    assert "node1" in page and "node2" in page
    (folder / "solver").unlink()
    later = subprocess.run([GATHERBOARD, "report", recording, "--json"], capture_output=True)
    assert json.loads(later.stdout)["verdict"] == verdict
