"""`gatherboard record` inside a launch line, and `report` on what it leaves."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from harness import GATHERBOARD, ROOT, alive, until
from recorded import OPEN_MPI, launched, record, recorder, report, run, suppressions
from traced import PROGRAMS, line_of, no_service, trace

KEPT = ROOT / "tests" / "upgrade" / "recordings"


@pytest.fixture(scope="module")
def passing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("passing") / "run"
    assert record(folder, "fine").returncode == 0
    return folder


@contextlib.contextmanager
def running(folder, case, first_line):
    """Gives a function that kills the job at once, as a batch system does in the end."""
    words = ["mpiexec", "-n", "2", *recorder(folder), launched(), case]
    # A killed job leaves MPI's own files behind.
    own = dict.fromkeys(["TMPDIR", "OMPI_MCA_btl_vader_backing_directory"], str(folder.parent))
    env = no_service(**OPEN_MPI, **own)
    with subprocess.Popen(words, cwd=PROGRAMS, env=env, stdout=subprocess.PIPE, text=True) as job:

        def kill():
            family = psutil.Process(job.pid).children(recursive=True)
            job.kill()
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            until(lambda: not any(map(alive, family)))

        try:
            assert job.stdout.readline() == first_line
            yield kill
        finally:
            job.terminate()


def test_a_recording_has_the_traces_report_without_its_binary_or_source(tmp_path):
    for name in ["launched.c", "cases.h"]:
        shutil.copy(PROGRAMS / name, tmp_path)
    subprocess.run(["mpicc", "-g", "launched.c", "-o", "solver"], cwd=tmp_path, check=True)
    done = record(tmp_path / "run", "mismatched", program="solver", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "finished mismatched\n", "")

    shutil.copy("/bin/true", tmp_path / "solver")
    (tmp_path / "launched.c").write_text("/* rewritten */\n" * 200)
    changed = report(tmp_path / "run")
    assert f"changed since the run: {tmp_path}/solver, launched.c." in changed.stderr
    (tmp_path / "solver").unlink()
    (tmp_path / "launched.c").unlink()
    gone = report(tmp_path / "run")
    gone.only("op-mismatch", "launched.c", "mismatched")
    assert changed.report == gone.report == trace(2, launched(), "mismatched").report
    assert "MPI_Allreduce(&value, &result" in changed.stderr and "rewritten" not in changed.stderr


def test_arguments_stdin_and_the_exit_code_are_the_programs(tmp_path):
    script = 'printf "[%s]" "$@"; cat; exit 7'
    done = run(*recorder(tmp_path / "a"), "sh", "-c", script, "sh", "--out", "", "a b", input="in")
    assert (done.returncode, done.stdout) == (7, "[--out][][a b]in")
    assert run(*recorder(tmp_path / "b"), "sh", "-c", "kill -SEGV $$").returncode == -signal.SIGSEGV
    assert run(*recorder(tmp_path / "c"), "./absent").returncode == 127
    assert not list((tmp_path / "c").iterdir())


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once_whether_or_not_the_whole_group_gets_it(tmp_path, send):
    script = """if 1:
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, both := [signal.SIGUSR1, signal.SIGUSR2])
        print("ready", flush=True)
        while print((got := signal.sigwait(both)).name, flush=True) or got != signal.SIGUSR2: pass"""
    words = [*recorder(tmp_path), sys.executable, "-c", script]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, process_group=0) as watcher:
        assert watcher.stdout.readline() == "ready\n"
        send(watcher.pid, signal.SIGUSR1)
        assert watcher.stdout.readline() == "SIGUSR1\n"
        watcher.send_signal(signal.SIGUSR2)
        assert watcher.stdout.read() == "SIGUSR2\n"
    assert watcher.returncode == 0


def test_a_harmful_call_stops_the_program_with_its_finding(tmp_path):
    done = record(tmp_path, "overruns")
    assert done.returncode != 0 and "finished" not in done.stdout
    assert f"launched.c:{line_of('launched.c', 'overruns')}: error: MPI_Gather:" in done.stderr
    judged = report(tmp_path)
    judged.only("buffer-overrun", "launched.c", "overruns")
    assert "stopped before a harmful call" in judged.stderr


def test_a_suppressed_finding_does_not_stop_a_recorded_program(tmp_path):
    known = suppressions(tmp_path, ("buffer-overrun", "launched.c"))
    assert record(tmp_path / "run", "overreads_often", "--suppress", known).returncode == 0
    report(tmp_path / "run").only("buffer-overrun", "launched.c", "overreads_often")
    report(tmp_path / "run", "--suppress", known).assert_passed()


def test_mpmd_parts_and_spawned_programs_are_recorded(tmp_path):
    part = ["-n", 1, *recorder(tmp_path / "mpmd"), launched(), "mismatched"]
    assert run("mpiexec", *part, ":", *part).returncode == 0
    assert report(tmp_path / "mpmd").only("op-mismatch", "launched.c", "mismatched")["ranks"] == [0, 1]
    assert record(tmp_path / "spawn", "spawns", ranks=1).returncode == 0
    finding = report(tmp_path / "spawn").only("op-mismatch", "launched.c", "mismatched")
    assert finding["processes"] == [{"world": 1, "rank": 0}, {"world": 1, "rank": 1}]


def test_a_second_run_into_a_used_folder_is_refused_and_changes_nothing(passing, tmp_path):
    folder = shutil.copytree(passing, tmp_path / "run")
    done = record(folder, "mismatched", ranks=3)
    assert done.returncode != 0 and "already holds a recording" in done.stderr
    assert run(*recorder(folder), "true").returncode == 2
    report(folder).assert_passed()


def test_the_folders_of_hosts_are_judged_once_they_are_copied_together(passing, tmp_path):
    shutil.copytree(passing / "rank-0", tmp_path / "rank-0")
    half = report(tmp_path)
    assert (half.code, half.report["verdict"]) == (1, "unchecked") and "copied together" in half.stderr
    shutil.copytree(passing / "rank-1", tmp_path / "node2" / "rank-1")
    report(tmp_path).assert_passed()


def test_a_hang_is_explained_while_it_lasts_and_after_the_kill(tmp_path):
    with running(tmp_path / "run", "hangs", "hanging\n") as kill:
        live = until(lambda: (judged := report(tmp_path / "run", "--stall", "0.3")).errors and judged)
        kill()
    dead = report(tmp_path / "run", "--stall", "0.3")
    assert live.only("stall", "launched.c", "hangs") == dead.only("stall", "launched.c", "hangs")
    assert "The program hangs" in live.stderr and "hung until it was killed" in dead.stderr


def test_a_killed_run_keeps_its_findings(tmp_path):
    with running(tmp_path / "run", "sleeps", "asleep\n") as kill:
        assert "so far" in report(tmp_path / "run").stderr
        kill()
    judged = report(tmp_path / "run")
    judged.only("op-mismatch", "launched.c", "mismatched")
    assert "stops before the program's end" in judged.stderr


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_steady_solver_takes_under_two_bytes_a_call(tmp_path):
    assert record(tmp_path, "steady", env={"STEPS": "10000"}).returncode == 0
    judged = report(tmp_path)
    judged.assert_passed()
    assert judged.report["coverage"]["calls"] == 2 * 5 * 10000
    assert size(tmp_path) < 2 * judged.report["coverage"]["calls"]


def test_a_recording_stops_at_its_size_limit_and_says_so(tmp_path):
    assert record(tmp_path, "unsteady", "--max-size", "200KiB").stdout == "finished unsteady\n"
    assert size(tmp_path) < 200 << 10
    judged = report(tmp_path)
    assert (judged.code, judged.report["verdict"], judged.errors) == (0, "unchecked", []), judged.stderr
    assert "size limit" in judged.report["coverage"]["missing"]
    assert report(tmp_path, "--fail-on", "incomplete").code == 1


DAMAGE = {
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "flipped": lambda data: data[:-2] + bytes([data[-2] ^ 4]) + data[-1:],
    "foreign": lambda data: b"Not a recording at all. " * 20,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_is_named_and_never_passes(passing, tmp_path, damage):
    folder = shutil.copytree(passing, tmp_path / "run")
    files = list((folder / "rank-1").iterdir())
    assert len(files) == 5
    for path in files:
        whole = path.read_bytes()
        path.write_bytes(DAMAGE[damage](whole))
        judged = report(folder)
        assert (judged.code, judged.report["verdict"]) == (1, "unchecked"), (path, judged.stderr)
        assert f"rank-1/{path.stem}" in judged.report["coverage"]["missing"]
        path.write_bytes(whole)


def test_what_is_no_recording_of_this_version_is_refused(passing, tmp_path):
    newer = shutil.copytree(passing, tmp_path / "newer")
    for path in newer.glob("*/start"):
        path.write_bytes(path.read_bytes()[:8] + (999).to_bytes(8, "little") + b"?")
    for folder, words in [
        (newer, "newer version"),
        (PROGRAMS, "not a recording"),
        ("/absent", "No such file"),
    ]:
        done = run(GATHERBOARD, "report", folder)
        assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


@pytest.mark.parametrize("folder", sorted(KEPT.iterdir()), ids=lambda folder: folder.name)
def test_a_recording_of_an_earlier_release_is_read(folder):
    judged = report(folder)
    assert [(f["rule"], f["location"], f["ranks"]) for f in judged.errors] == [
        ("op-mismatch", {"file": "kept.c", "line": 20}, [0, 1])
    ]
    assert "MPI_Allreduce(&rank, &result" in judged.stderr
    assert "missing" not in judged.report["coverage"] and judged.report["coverage"]["calls"] == 60002
