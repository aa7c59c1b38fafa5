"""Ranks that wait for the next job."""

import os

from harness import alive, named, until


def workers(service, script="", **spec):
    """Runs a job on two ranks, and gives it with its workers' process ids."""
    until(lambda: not service.job_processes())
    job = service.run(ranks=2, command=["sh", "-c", f"echo $PPID; {script}"], **spec)
    until(lambda: not service.job_processes())
    return job, service.result(job, partial="true").decode().split()


def test_ranks_are_used_again_with_nothing_of_the_job_before(start_service):
    own = start_service("--standby", 1)
    upload = own.upload("given", "x")
    _, first = workers(own, "touch made ../made $TMPDIR/made", files=[upload], env={"SECRET": "s"})
    look = "ls -A . $TMPDIR | grep -v : ; echo $SECRET; find ../.. -name made -o -name given"
    look += "; ls -l /proc/self/fd | grep socket:; true"
    assert workers(own, look)[1] == first
    waiting = own.standing_by()
    assert not [one for one in waiting if "GATHERBOARD_JOB_TOKEN" in one.environ()]

    larger = len(named(waiting, "worker")) + 1
    own.run(ranks=larger, command=["true"])
    until(lambda: not any(map(alive, waiting)) and len(named(own.standing_by(), "worker")) == larger)
    waiting = own.standing_by()
    scratch = waiting[0].cwd()
    own.stop()
    assert not any(map(alive, waiting)) and not os.path.exists(scratch)


def test_ranks_are_started_ahead_of_the_first_job_and_after_a_failure(start_service):
    own = start_service()
    for least, script, state in [(4, "exit 1", "failed"), (2, "", "succeeded")]:
        until(lambda least=least: len(named(own.standing_by(), "worker")) >= least)
        ahead = {str(one.pid) for one in own.standing_by()}
        job, used = workers(own, script)
        assert job["state"] == state and used and set(used) <= ahead


def test_one_set_serves_jobs_of_each_smaller_size(start_service):
    own = start_service("--standby", 1)
    rows = "".join(f"{n}\n" for n in range(50))
    given = {"file": own.upload("rows.txt", rows), "format": "lines"}
    until(lambda: len(named(own.standing_by(), "worker")) >= 4)
    ahead = own.standing_by()
    for ranks in [3, 1, 4, 2]:
        job = own.run(ranks=ranks, command=["cat"], input=given)
        assert (job["ranks"], job["slices"], own.result(job)) == (ranks, ranks, rows.encode())
        until(lambda: not own.job_processes())
    assert all(map(alive, ahead))


def test_ranks_are_not_used_again_after_a_failure_or_beside_a_stray_process(service, tmp_path):
    stray = f"setsid sh -c 'echo $$ > {tmp_path}/$0; exec sleep 600' $PPID >/dev/null 2>&1 &"
    stray += f" until [ -s {tmp_path}/$PPID ]; do sleep .01; done"
    for script, state in [("exit 1", "failed"), (stray, "succeeded")]:
        job, used = workers(service, script)
        assert job["state"] == state and not [pid for pid in used if os.path.exists(f"/proc/{pid}")]
    strays = [int(path.read_text()) for path in tmp_path.iterdir()]
    assert len(strays) == 2 and not [pid for pid in strays if os.path.exists(f"/proc/{pid}")]


def test_a_rank_that_dies_while_it_waits_costs_no_job(service):
    _, first = workers(service)
    [victim] = [one for one in service.standing_by() if one.pid == int(first[0])]
    victim.kill()
    job = service.run(ranks=2, command=["echo", "ran"])
    assert (job["verdict"], service.result(job)) == ("passed", b"ran\nran\n")


def test_no_rank_waits_if_that_is_turned_off(start_service):
    own = start_service("--standby", 0)
    assert workers(own)[0]["state"] == "succeeded" and own.standing_by() == []
