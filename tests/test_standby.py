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
    _, first = workers(own, "touch made $TMPDIR/made", files=[upload], env={"SECRET": "s"})
    look = "ls -A . $TMPDIR | grep -v : ; echo $SECRET; find $TMPDIR/.. -name made -o -name given"
    assert workers(own, look)[1] == first
    waiting = own.standing_by()
    assert not [one for one in waiting if "GATHERBOARD_JOB_TOKEN" in one.environ()]

    own.run(ranks=1, command=["true"])
    until(lambda: not any(map(alive, waiting)) and len(named(own.standing_by(), "worker")) == 1)
    waiting = own.standing_by()
    scratch = waiting[0].cwd()
    own.stop()
    assert not any(map(alive, waiting)) and not os.path.exists(scratch)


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
