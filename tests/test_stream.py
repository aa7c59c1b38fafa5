"""One process for each rank, on slice after slice."""

import subprocess
import sys

import pytest
from harness import EXAMPLES, example_command

ROWS = [f"row {n}" for n in range(300)]
WHOLE = "".join(f"{row}\n" for row in ROWS).encode()


def stream(service, command, **spec):
    split = {"by": "dynamic", "rows": 10}
    return service.run(ranks=2, command=command, input=service.lines(ROWS), split=split, stream=True, **spec)


def test_the_model_example_loads_once_for_each_rank(service):
    done = service.cli(*example_command("model"), cwd=EXAMPLES / "model")
    table = (EXAMPLES / "smooth/signal.csv").read_bytes()
    alone = subprocess.run([sys.executable, EXAMPLES / "model/classify.py"], input=table, capture_output=True)
    job = service.last()
    assert (done.stdout, job["verdict"], done.stderr.count(b"model loaded")) == (alone.stdout, "passed", 2)
    assert job["slices"] > 30


@pytest.mark.parametrize("script", ["cat", "sed -n p", "tac | tac"], ids=["prompt", "buffered", "reads-all"])
def test_rows_keep_their_order_however_the_program_buffers(service, script):
    job = stream(service, ["sh", "-c", script], env={"GATHERBOARD_TEST_PIECE_BYTES": "32"})
    assert (job["verdict"], service.result(job)) == ("passed", WHOLE)
    if script != "cat":
        assert [one["rank"] for one in service.contributions(job)].count(0) == 15


@pytest.mark.parametrize("script", ["/^row 5$/d", "/^row 5$/p"], ids=["fewer", "more"])
def test_a_program_that_is_not_row_for_row_fails_with_all_its_slices(service, script):
    job = stream(service, ["sed", script], retries=2)
    assert job["state"] == "failed" and "must write one row for each row read" in job["summary"]
    slices = service.contributions(job)
    assert all((one["state"] == "failed") == (one["rank"] == slices[0]["rank"]) for one in slices)


def test_a_crash_costs_only_the_slices_that_were_open(service, tmp_path):
    script = f"""while read row; do
                   [ "$row" != "row 205" ] || ! mkdir {tmp_path}/once 2>/dev/null || exit 7; echo $row; done"""
    job = stream(service, ["sh", "-c", script], retries=1)
    assert (job["verdict"], service.result(job)) == ("passed", WHOLE)
    attempts = service.attempts(job)
    assert attempts[0]["exit_code"] == 7 and attempts[0]["slice"] == 20


def test_a_job_says_when_start_up_took_most_of_its_time(service):
    def findings(script):
        split = {"by": "dynamic", "rows": 1}
        job = service.run(ranks=1, command=["sh", "-c", script], input=service.lines("abc"), split=split)
        return service.findings(job)

    [note] = findings("sleep .8; cat")
    assert note.startswith("note slow-start: Start-up took") and "--stream" in note
    assert findings("cat; sleep .6") == []
