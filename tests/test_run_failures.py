"""A job that fails says why, keeps what it can, and leaves nothing running."""

import psutil
import pytest
from harness import alive, until

TABLE = "n,text\n" + "".join(f"{n},row {n}\n" for n in range(9))
OTHERS = b"n,text\n0,row 0\n1,row 1\n2,row 2\n6,row 6\n7,row 7\n8,row 8\n"


def with_bad_rank(service, script, **spec):
    command = ["sh", "-c", f'if [ "$GATHERBOARD_RANK" = 1 ]; then {script}; else cat; fi']
    return service.run(ranks=3, command=command, input={"file": service.upload("nine.csv", TABLE)}, **spec)


@pytest.mark.parametrize(
    ("script", "told"),
    [
        ("echo first >&2; echo no such thing >&2; exit 3", ["exited with code 3", "no such thing"]),
        ("echo n,text; printf 3,half; echo dying >&2; kill -SEGV $$", ["signal 11 (SIGSEGV", "dying"]),
        ("echo n,text; echo 1,2,3", ["malformed row", "row 1 has 3 fields, but the header has 2"]),
        ("echo n,text; echo '1,\"open'", ["malformed row", "quote"]),
        ("yes | tr -d '\\n'", ["more than 16 MiB"]),
        ("printf 'nul \\0 and \\377' >&2; exit 1", ["nul   and \ufffd"]),
    ],
)
def test_a_bad_rank_is_named_and_the_others_are_kept(service, script, told):
    job = with_bad_rank(service, script)
    assert (job["state"], job["verdict"]) == ("failed", "unchecked")
    for words in ["Rank 1 ", "input rows 3 to 5", *told]:
        assert words in job["summary"]
    assert service.request("GET", f"/jobs/{job['id']}/results").status_code == 409
    assert service.result(job, partial="true") == OTHERS


@pytest.mark.parametrize(("bad", "good"), [(0, 1), (1, 0)])
def test_a_complaint_in_place_of_the_header_spoils_no_other_rank(service, bad, good):
    script = f"""
    if [ $GATHERBOARD_RANK = 1 ]; then sleep {bad}; echo No licence; echo Buy one; sleep 2; exit 3; fi
    sleep {good}; cat"""
    job = service.run(
        ranks=3, command=["sh", "-c", script], input={"file": service.upload("nine.csv", TABLE)}
    )
    assert job["summary"].startswith("Rank 1 exited with code 3")
    assert (service.result(job, partial="true"), job["result_rows"]) == (OTHERS, 6)
    assert [one["displacement"] for one in service.contributions(job)] == [0, 3, 3]


def test_headers_that_differ_fail_the_job(service):
    job = with_bad_rank(service, "echo other,names")
    assert job["state"] == "failed"
    assert "`other,names`" in job["summary"] and "`n,text`" in job["summary"]


@pytest.mark.parametrize(
    ("spec", "told"),
    [
        ({"command": ["no-such-program"]}, "could not start `no-such-program`"),
        ({"command": ["true"], "cwd": "/no/such/folder"}, "/no/such/folder does not exist"),
        (
            {"command": ["printf", "123456789"], "output": {"datatype": "MPI_DOUBLE"}},
            "wrote part of an element",
        ),
    ],
)
def test_other_mistakes_are_explained(service, spec, told):
    job = service.run(ranks=1, **spec)
    assert job["state"] == "failed"
    assert told in job["summary"]


def test_a_timeout_names_the_rank_and_leaves_no_process(service, tmp_path):
    escaped = f"setsid sleep 600 >/dev/null 2>&1 & echo $! > {tmp_path}/pid"
    job = with_bad_rank(service, f"{escaped}; echo thinking >&2; sleep 600", timeout_s=3)
    assert job["state"] == "failed"
    for words in ["Rank 1 ran past the job's timeout of 3 s", "input rows 3 to 5", "thinking"]:
        assert words in job["summary"]
    assert service.result(job, partial="true") == OTHERS
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_cancel_leaves_no_process(service):
    until(lambda: not service.job_processes())
    job = service.submit(
        ranks=2, command=["sh", "-c", "trap '' TERM; setsid sleep 600 & echo started; sleep 600"]
    )
    until(lambda: service.job(job)["result_rows"] == 2)
    processes = service.job_processes()
    assert len(processes) >= 9
    assert service.request("DELETE", f"/jobs/{job}").status_code == 409
    assert service.request("POST", f"/jobs/{job}/cancel").json()["state"] == "cancelled"
    assert not [process for process in processes if alive(process)]
    assert [one["state"] for one in service.contributions({"id": job})] == ["stopped"] * 2


def test_a_flood_of_stderr_keeps_its_start_and_its_end(service):
    job = service.run(ranks=1, command=["sh", "-c", "seq 3000000 >&2; exit 1"])
    assert job["summary"].endswith("2999999 | 3000000")
    log = service.cli("logs", job["id"], "--rank", 0).stdout
    assert log.startswith(b"1\n2\n") and log.endswith(b"\n3000000\n") and b"bytes of stderr left out" in log
    assert len(log) < 4.1 * 2**20


@pytest.mark.parametrize(
    ("fault", "rule", "where"),
    [
        ("flip-at-worker", "checksum-mismatch", "reached the master"),
        ("flip-at-master", "checksum-mismatch", "reached the store"),
        ("flip-input", "checksum-mismatch", "of input"),
        ("overrun", "guard-damaged", "the master's receive buffer"),
        ("one-based", "buffer-overrun", "holds"),
    ],
)
def test_injected_damage_is_reported(service, fault, rule, where):
    job = service.run(
        ranks=3,
        command=["cat"],
        input={"file": service.upload("nine.csv", TABLE)},
        env={"GATHERBOARD_TEST_FAULT": fault},
    )
    assert (job["state"], job["verdict"]) == ("failed", "errors")
    report = service.report(job)
    [finding] = report["findings"]
    assert finding["rule"] == rule and where in finding["message"] and finding["message"] in job["summary"]
    assert {"rule": rule, "outcome": "failed"} in report["checks"]
    if rule == "checksum-mismatch":
        assert finding["ranks"] == [2]
        assert service.result(job, partial="true") == TABLE.encode()[: TABLE.index("6,row")]
    else:
        last = service.get(f"/jobs/{job['id']}/rounds").json()["rounds"][-1]
        assert not last["passed"] and last["counts"][finding["ranks"][0]] > 0
    if rule == "guard-damaged":
        assert finding["bytes"] == {"start": sum(last["counts"]), "end": sum(last["counts"]) + 3}
