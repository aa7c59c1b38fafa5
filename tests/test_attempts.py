"""Slices that are run again: after they fail, time out or lose their launch."""

import signal

from harness import EXAMPLES, example_command, until


def test_the_flaky_example_gives_every_row(service):
    done = service.cli(*example_command("flaky"), cwd=EXAMPLES / "flaky", text=True)
    names = (EXAMPLES / "flaky/samples.txt").read_text().split()
    assert done.stdout == "".join(f"{name} {len(name)}\n" for name in names)


def test_nothing_of_a_failed_attempt_is_left_but_its_stderr(service, tmp_path):
    # The first attempt prints another header and fails, the second hangs, and the third is right.
    script = f"""cd {tmp_path}; echo >> $GATHERBOARD_OFFSET; n=$(wc -l < $GATHERBOARD_OFFSET); cd - >/dev/null
                 echo $n > attempt$n.txt; echo attempt $n >&2
                 case $n in 1) echo oops; seq 500; exit 3;; 2) cat; sleep 600;; *) cat;; esac"""
    job = service.run(
        ranks=2,
        command=["sh", "-c", script],
        input={"file": service.upload("n.csv", "n\n1\n2\n3\n")},
        retries=2,
        slice_timeout_s=2,
        keep=["*.txt"],
        env={"GATHERBOARD_TEST_PIECE_BYTES": "64"},
    )
    assert (job["verdict"], service.result(job)) == ("passed", b"n\n1\n2\n3\n"), job["summary"]
    assert (job["result_rows"], job["result_bytes"], job["slices_done"]) == (3, 6, 2)
    assert [(one["displacement"], one["retries"]) for one in service.contributions(job)] == [(0, 2), (2, 2)]
    attempts = service.attempts(job)
    assert [(one["slice"], one["number"]) for one in attempts] == [(0, 1), (0, 2), (1, 1), (1, 2)]
    assert attempts[0]["exit_code"] == 3 and "ran past the slice timeout of 2 s" in attempts[1]["error"]
    kept = service.get(f"/jobs/{job['id']}/outputs").json()
    assert ([one["name"] for one in kept["outputs"]], kept["total"]) == (["attempt3.txt"] * 2, 2)
    assert service.cli("logs", job["id"], "--rank", 1).stdout == b"attempt 1\nattempt 2\nattempt 3\n"


def test_retries_run_out_and_a_timeout_fails_only_its_own_row(service):
    job = service.run(ranks=2, command=["sh", "-c", "exit $GATHERBOARD_RANK"], retries=1)
    assert job["state"] == "failed" and job["summary"] == "Rank 1 exited with code 1."
    assert [(one["number"], one["retried"]) for one in service.attempts(job)] == [(2, False), (1, True)]
    job = service.run(
        ranks=1,
        command=["sh", "-c", "echo $0; sleep $0", "{}"],
        input=service.lines([0, 600, 0.0]),
        each=True,
        slice_timeout_s=2,
        split={"by": "block"},
    )
    assert job["summary"].startswith("1 of 3 rows failed. Rank 0 ran past the slice timeout of 2 s")
    assert service.result(job, partial="true") == b"0\n0.0\n"


def halfway(service, folder, retries):
    """Submits four slices. The last two each write a row, and wait until the file `go` is there."""
    script = f"""read n; echo $n >> {folder}/ran; echo $n
                 [ $n -lt 2 ] || until [ -e {folder}/go ]; do sleep .05; done; echo done"""
    split = {"by": "dynamic", "rows": 1}
    source = service.lines(range(4))
    return {
        "id": service.submit(
            ranks=2, command=["sh", "-c", script], input=source, split=split, retries=retries
        )
    }


def await_launch(service, job, lost):
    def is_waiting():
        found = [(one["count"], one["retries"]) for one in service.contributions(job)]
        return found == [(2, 0), (2, 0), (1, lost), (1, lost)]

    until(is_waiting)


def test_a_job_outlives_a_killed_rank_and_restarts_of_the_service(start_service, tmp_path):
    own = start_service()
    job = halfway(own, tmp_path, retries=3)
    await_launch(own, job, 0)
    own.job_processes("worker")[0].kill()
    for lost, how in [(1, signal.SIGTERM), (2, signal.SIGKILL)]:
        await_launch(own, job, lost)
        own.stop(how)
        own.start()
    await_launch(own, job, 3)
    (tmp_path / "go").touch()
    job = own.wait(job["id"])
    assert job["summary"].startswith("Gathered 8 rows from 2 ranks, in 4 launches."), job["summary"]
    assert (job["verdict"], own.result(job)) == ("passed", b"0\ndone\n1\ndone\n2\ndone\n3\ndone\n")
    assert "".join(sorted((tmp_path / "ran").read_text().split())) == "0122223333"
    killed, stopped, abandoned = (one["error"] for one in own.attempts(job) if one["slice"] == 2)
    assert "signal" in killed and "was stopped" in stopped and "was killed" in abandoned


def test_a_slice_that_keeps_killing_its_rank_ends_the_job(service):
    job = service.run(ranks=1, command=["sh", "-c", "sleep .3; kill -9 $PPID"], retries=1)
    assert job["state"] == "failed" and "signal" in job["summary"]
    assert {one["retried"] for one in service.attempts(job)} == {False, True}
