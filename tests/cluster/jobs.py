"""Jobs that every launcher must be able to run."""

import struct

from harness import EXAMPLES, until

SCALE = '#!/bin/sh\nexec awk -v by="$(cat factor.txt)" -v unit="$UNIT" \'{ print $1 * by unit }\'\n'
ROWS = 200_000
# Ranks 0 and 1 finish. The others write nothing, and leave a child in a session of its own.
LINGER = '[ "$GATHERBOARD_RANK" -lt 2 ] || { setsid sleep 600 & sleep 600; }; echo "rank $GATHERBOARD_RANK"'


def scale(service, ranks=4, **spec):
    """Runs an uploaded program on uploaded input, and checks that it gives the serial answer."""
    files = [service.upload("scale.sh", SCALE), service.upload("factor.txt", "3\n")]
    numbers = service.upload("numbers.txt", "".join(f"{n}\n" for n in range(ROWS)))
    source = {"file": numbers, "format": "lines"}
    job = service.run(
        ranks=ranks, command=["./scale.sh"], files=files, input=source, env={"UNIT": "m"}, **spec
    )
    assert (job["state"], job["verdict"]) == ("succeeded", "passed"), job["summary"]
    assert service.result(job).decode().split() == [f"{3 * n}m" for n in range(ROWS)]
    return job


def replay(service, **spec):
    layout = {"collective": "gatherv", "datatype": "MPI_INT", "counts": [1, 2, 4, 6]}
    job = service.run(kind="replay", layout=layout | {"displs": [0, 1, 3, 7], "buffer_len": 10}, **spec)
    assert (job["state"], job["verdict"]) == ("succeeded", "errors"), job["summary"]
    assert "rank 3 wrote 3 elements past the end" in job["summary"]
    sent = [100 * (rank + 1) + i for rank, count in enumerate(layout["counts"]) for i in range(count)]
    assert list(struct.unpack("13i", service.result(job))) == sent
    return job


def trace(service, build, on_one_host=False):
    program = build.compile(EXAMPLES / "trace" / "samples.c")
    wrong = service.run(kind="trace", ranks=4, command=[program])
    assert wrong["verdict"] == "errors", wrong["summary"]
    assert "buffer-overrun" in [finding["rule"] for finding in service.report(wrong)["findings"]]
    if build.name == "mpich" and not on_one_host:
        # Over TCP its MPI_Finalize hangs in about half of all runs, with or without Gatherboard.
        return
    right = service.run(kind="trace", ranks=4, command=[program, "fixed"])
    assert (right["state"], right["verdict"]) == ("succeeded", "passed"), right["summary"]


def hosts_of(service, job):
    return [one["host"] for one in service.contributions(job)]


def linger(service, **spec):
    """Starts a job of 4 ranks, and returns it once two have finished and two run on."""
    job = {"id": service.submit(ranks=4, command=["sh", "-c", LINGER], **spec)}

    def is_halfway():
        now = service.job(job["id"])
        assert now["state"] in ("queued", "running"), now["summary"]
        return [one["state"] for one in service.contributions(job)] == ["succeeded"] * 2 + ["running"] * 2

    until(is_halfway)
    return service.job(job["id"])


def keeps_its_half(service, job):
    return service.result(job, partial="true") == b"rank 0\nrank 1\n"


def cancel(service, job):
    assert service.request("POST", f"/jobs/{job['id']}/cancel").ok
    assert service.wait(job["id"])["state"] == "cancelled"


def linger_once(service, folder, **spec):
    """Starts a job with a retry. Ranks 0 and 1 finish, and the first attempts of the others hang."""
    script = f'r=$GATHERBOARD_RANK; echo "rank $r"; [ $r -lt 2 ] || ! mkdir {folder}/$r || sleep 600'
    job = {"id": service.submit(ranks=4, command=["sh", "-c", script], retries=1, **spec)}
    halfway = [("succeeded", 1)] * 2 + [("running", 1)] * 2
    until(lambda: [(one["state"], one["count"]) for one in service.contributions(job)] == halfway)
    return service.job(job["id"])


def outlives(service, job, cause):
    job = service.wait(job["id"])
    assert (job["state"], job["verdict"]) == ("succeeded", "passed"), job["summary"]
    assert service.result(job) == b"rank 0\nrank 1\nrank 2\nrank 3\n"
    lost = [one for one in service.attempts(job) if one["slice"] is not None]
    assert [one["slice"] for one in lost] == [2, 3] and cause in lost[0]["error"], lost
