"""Each MPI on one host, installed as a user would have it: its mpiexec on PATH, its worker beside the service."""

import os
import shutil
import subprocess
from pathlib import Path

import jobs
import pytest
from harness import GATHERBOARD, clean_env
from lab import BOTH, BUILDS, MPICH


def install(build, folder):
    shutil.copy(GATHERBOARD, folder)
    (folder / "gatherboard-worker").symlink_to(build.worker)
    (folder / "mpiexec").write_text(f'#!/bin/sh\nexec {shutil.which(build.mpiexec)} "$@"\n')
    (folder / "mpiexec").chmod(0o755)
    return Path(folder, "gatherboard"), {"PATH": f"{folder}:{os.environ['PATH']}"}


def doctor(binary, env, *options):
    command = [binary, "doctor", "--data-dir", binary.parent, *options]
    return subprocess.run(command, env=clean_env(**env), capture_output=True, text=True)


@pytest.mark.parametrize("build", BUILDS, ids=lambda build: build.name)
def test_every_kind_of_job_runs(start_service, tmp_path, build):
    binary, env = install(build, tmp_path)
    for way in build.ways if build is MPICH else BOTH:
        found = doctor(binary, env, "--start-workers", way)
        assert found.returncode == 0 and build.library in found.stdout, found.stdout
        service = start_service("--start-workers", way, binary=binary, env=env)
        assert jobs.scale(service)["launch"]["start_workers"] == way
        jobs.replay(service)
    jobs.trace(service, build, on_one_host=True)


def test_without_spawn_both_doctor_and_the_job_name_the_remedy(start_service, tmp_path):
    binary, env = install(MPICH, tmp_path)
    found = doctor(binary, env)
    assert found.returncode == 1
    assert "spawn is unavailable" in found.stdout and "--start-workers together" in found.stdout
    job = start_service(binary=binary, env=env).run(ranks=2, command=["true"])
    assert job["state"] == "failed" and "--start-workers together" in job["summary"]


def test_the_mpiexec_of_another_mpi_is_named(serve):
    service = serve(mixed=MPICH.launcher("local", command=["mpiexec"], start_workers="together"))
    job = service.run(ranks=2, command=["true"])
    assert job["state"] == "failed"
    assert "MPI_COMM_WORLD holds 1" in job["summary"] and "MPICH" in job["summary"]
