"""The operator's launchers, as far as one host can show. tests/cluster has the rest."""

import subprocess

import pytest
from harness import AS_ANYONE, GATHERBOARD, Service, alive, clean_env, until
from launchers import write_launchers

GATHER = {"collective": "gatherv", "datatype": "MPI_INT", "counts": [1, 2], "displs": [0, 1], "buffer_len": 3}


@pytest.fixture(scope="module")
def site(commons):
    """A service that starts workers together, and has a launcher for each test below."""
    folder = commons / "site"
    folder.mkdir()
    (folder / "hosts").write_text("localhost slots=4\n")
    loopback = {f"OMPI_MCA_{layer}_tcp_if_include": "lo" for layer in ("oob", "btl")}
    loopback |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp"}
    listed = {"kind": "hostfile", "hostfile": "hosts", "env": loopback | {"SITE": "north hall"}}
    file = write_launchers(
        folder,
        listed=listed | {"start_workers": "spawn"},
        watched=listed | {"lost_after_s": 5},
        no_worker=listed | {"worker": "/opt/absent/worker"},
        absent={"kind": "local", "command": ["/opt/absent/mpiexec"]},
    )
    running = Service(folder / "data", "--launchers", file, "--start-workers", "together")
    yield running
    assert running.stop() == 0


def gatherboard(tmp_path, *words):
    command = [GATHERBOARD, *words, "--data-dir", tmp_path / "data"]
    return subprocess.run(command, env=clean_env(), capture_output=True, text=True, timeout=120)


def test_workers_started_together_run_and_replay(site):
    source = {"file": site.upload("words.txt", "a\nb\nc\nd\ne\n"), "format": "lines"}
    job = site.run(ranks=3, command=["tr", "a-z", "A-Z"], input=source)
    assert site.result(job) == b"A\nB\nC\nD\nE\n"
    assert (job["launch"]["launcher"], job["launch"]["start_workers"]) == ("local", "together")
    assert [one["count"] for one in site.contributions(job)] == [2, 2, 1]
    for inter in (False, True):
        assert site.run(kind="replay", layout=GATHER | {"inter": inter})["verdict"] == "passed"


def test_a_job_picks_a_launcher_by_name(site):
    job = site.run(
        ranks=2, command=["sh", "-c", 'echo "$SITE"; env | grep -c TOKEN.: || true'], launcher="listed"
    )
    assert site.result(job) == b"north hall\n0\n" * 2
    assert (job["launch"]["launcher"], job["launch"]["start_workers"]) == ("listed", "spawn")


def test_a_local_master_that_cannot_see_the_data_folder_downloads_its_input(start_service, commons):
    folder = commons / "hidden"
    folder.mkdir()
    script = f'mount -t tmpfs none {folder}/data/files && exec mpiexec "$@"'
    command = ["unshare", *AS_ANYONE, "--mount", "sh", "-c", script, "sh"]
    file = write_launchers(folder, local={"kind": "local", "command": command})
    own = start_service("--launchers", file, data_dir=folder / "data")
    given = {"file": own.upload("t.csv", "n\n1\n2\n3\n")}
    job = own.run(ranks=2, command=["sh", "-c", f"ls {folder}/data/files; cat"], input=given)
    assert own.result(job) == b"n\n1\n2\n3\n"


def test_a_frozen_rank_is_lost_and_the_rest_is_kept(site):
    script = '[ "$GATHERBOARD_RANK" = 0 ] && echo done || exec sleep 600'
    job = {"id": site.submit(ranks=2, command=["sh", "-c", script], launcher="watched")}
    until(lambda: [one["state"] for one in site.contributions(job)] == ["succeeded", "running"])
    [program] = until(lambda: site.job_processes("sleep"))
    program.parent().suspend()
    job = site.wait(job["id"])
    assert job["state"] == "failed"
    assert job["summary"].startswith(f"Lost host {site.contributions(job)[1]['host']} (rank 1)")
    assert site.result(job, partial="true") == b"done\n"
    until(lambda: not alive(program))


def test_a_launcher_that_cannot_start_is_named(site):
    job = site.run(ranks=1, command=["true"], launcher="absent")
    assert job["state"] == "failed" and "cannot start /opt/absent/mpiexec" in job["summary"]


@pytest.mark.parametrize(
    ("kind", "launcher", "remedy"),
    [
        ("run", "other", "absent, listed, local, no_worker, watched"),
        ("trace", "listed", "a folder that every host shares"),
    ],
)
def test_a_job_that_its_launcher_cannot_run_is_refused(site, kind, launcher, remedy):
    spec = {"kind": kind, "ranks": 1, "command": ["true"], "launcher": launcher}
    response = site.request("POST", "/jobs", json=spec)
    assert response.status_code == 422 and remedy in response.json()["detail"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('kind = "pbs"', "expected one of `local`, `hostfile`, `slurm`"),
        ('kind = "slurm"\npartion = "a"', "line 3"),
        ('kind = "hostfile"', "launcher `a`: give `hostfile`"),
        ('kind = "hostfile"\nhostfile = "absent"', "/absent is not a file"),
        ('kind = "local"\npartition = "a"', '`partition` needs kind = "slurm"'),
        ('kind = "slurm"\ncommand = []', "`command` is empty"),
        ('kind = "slurm"\ncommand = ["srun"]\nstart_workers = "spawn"', "cannot spawn"),
        ('kind = "slurm"\nservice_url = "head:7420"', "`service_url` must be an address"),
        ('kind = "slurm"\nshared_dir = "absent"', "/absent is not a folder"),
        ('kind = "slurm"\nlost_after_s = 1', "3 or more"),
    ],
)
def test_a_wrong_launcher_stops_the_service_before_it_starts(tmp_path, text, cause):
    (tmp_path / "site.toml").write_text(f"[launchers.a]\n{text}\n")
    done = gatherboard(tmp_path, "serve", "--listen", "127.0.0.1:0", "--launchers", tmp_path / "site.toml")
    assert done.returncode == 1 and "site.toml" in done.stderr and cause in done.stderr
    assert not (tmp_path / "data").exists()


def test_doctor_tries_the_way_that_it_is_given(tmp_path):
    assert "(together)" in gatherboard(tmp_path, "doctor", "--start-workers", "together").stdout
    file = write_launchers(tmp_path, default="absent")
    done = gatherboard(tmp_path, "doctor", "--launchers", file)
    assert done.returncode == 1 and "there is no [launchers.absent]" in done.stdout


def test_a_worker_that_is_missing_is_not_taken_for_a_signal(site):
    summary = site.run(ranks=1, command=["true"], launcher="no_worker")["summary"]
    assert summary.startswith("The launcher could not start") and "/opt/absent/worker" in summary
