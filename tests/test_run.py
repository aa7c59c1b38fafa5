"""The `run` job: its result is the serial one, and its record says who gave what."""

import csv
import io
import json
import shlex
import signal
import struct
import subprocess
import sys
import zlib

import pytest
from harness import EXAMPLES, GATHERBOARD, until

SCORE = EXAMPLES / "score"


def serial(folder, script, data):
    with (folder / data).open("rb") as stdin:
        return subprocess.check_output([sys.executable, script], stdin=stdin, cwd=folder)


@pytest.mark.parametrize("ranks", [1, 3, 4, 16])
def test_the_result_is_the_serial_one(service, ranks):
    done = service.cli("run", "-n", ranks, "--input", "data.csv", "--", sys.executable, "score.py", cwd=SCORE)
    assert done.returncode == 0, done.stderr
    assert done.stdout == serial(SCORE, "score.py", "data.csv")
    assert all(part.encode() in done.stdout for part in ["\n007,", "東京", '"two lines:\n', '"drift, minor"'])

    job = json.loads(service.cli("show", "last", "--json").stdout)
    assert (job["state"], job["verdict"]) == ("succeeded", "passed")
    given = service.contributions(job)
    counts = [101 // ranks + (rank < 101 % ranks) for rank in range(ranks)]
    assert [(one["rank"], one["count"]) for one in given] == list(enumerate(counts))
    assert [one["displacement"] for one in given] == [sum(counts[:rank]) for rank in range(ranks)]
    rows = io.BytesIO(done.stdout.split(b"\n", 1)[1])
    for one in given:
        expected = f"{zlib.crc32(rows.read(one['bytes'])):08x}"
        assert one["checksum"] == one["master_checksum"] == one["store_checksum"] == expected


def test_curl_alone_runs_a_job(service):
    def curl(path, *options):
        command = ["curl", "-sS", "--fail-with-body", "-H", f"Authorization: Bearer {service.token}"]
        return subprocess.check_output([*command, *options, f"{service.url}/api/v1{path}"], cwd=SCORE)

    data, script = (
        json.loads(curl(f"/files?name={name}", "--data-binary", f"@{name}"))["id"]
        for name in ["data.csv", "score.py"]
    )
    spec = {
        "kind": "run",
        "ranks": 3,
        "command": [sys.executable, "score.py"],
        "files": [script],
        "input": {"file": data},
    }
    job = json.loads(curl("/jobs", "-d", json.dumps(spec)))["id"]
    assert json.loads(curl(f"/jobs/{job}?wait=120"))["state"] == "succeeded"
    assert curl(f"/jobs/{job}/results") == serial(SCORE, "score.py", "data.csv")
    table = list(csv.DictReader(io.StringIO(curl(f"/jobs/{job}/results.csv?provenance=true").decode())))
    assert [(row["rank"], row["index"], row["id"]) for row in (table[6], table[-1])] == [
        ("0", "6", "007"),
        ("2", "100", "101"),
    ]


@pytest.mark.parametrize(("table", "started"), [("a\n1\n2\n", [0, 1]), ("a\n", [0])])
def test_an_empty_slice_starts_nothing(service, table, started):
    job = service.run(
        ranks=5, command=["sh", "-c", "echo ran >&2; cat"], input={"file": service.upload("t.csv", table)}
    )
    assert service.result(job) == table.encode()
    assert len(service.contributions(job)) == 5
    assert sorted(entry["rank"] for entry in service.get(f"/jobs/{job['id']}/logs").json()["logs"]) == started


def test_ranks_without_input_give_different_amounts_or_nothing(service):
    job = service.run(ranks=4, command=["sh", "-c", 'printf "%s" "$(seq $((GATHERBOARD_RANK % 3)))"'])
    assert service.result(job) == b"1\n1\n2"
    assert [(one["count"], one["displacement"]) for one in service.contributions(job)] == [
        (0, 0),
        (1, 0),
        (2, 1),
        (0, 3),
    ]


def test_binary_output_is_gathered_as_its_datatype_over_many_rounds(service):
    program = "import os, sys, array; r = int(os.environ['GATHERBOARD_RANK']); sys.stdout.buffer.write(array.array('d', range(r * 3000)))"
    job = service.run(
        ranks=3,
        command=[sys.executable, "-c", program],
        output={"format": "binary", "datatype": "MPI_DOUBLE"},
        env={"GATHERBOARD_TEST_PIECE_BYTES": "1001"},
    )
    assert service.result(job) == struct.pack("9000d", *range(3000), *range(6000))
    rounds = service.get(f"/jobs/{job['id']}/rounds", limit=1000).json()["rounds"]
    assert len(rounds) > 20
    assert [sum(one["counts"][rank] for one in rounds) for rank in range(3)] == [0, 3000, 6000]
    assert all(one["passed"] and one["datatype"] == "MPI_DOUBLE" for one in rounds)


def test_rows_longer_than_a_round_arrive_whole(service):
    cell = 'é,""\n'
    table = "id,text\n" + "".join(f'{row},"{cell * row * 40}"\n' for row in range(40))
    job = service.run(
        ranks=3,
        command=["cat"],
        input={"file": service.upload("long.csv", table)},
        env={"GATHERBOARD_TEST_PIECE_BYTES": "333"},
    )
    assert service.result(job) == table.encode()
    assert job["result_rows"] == 40


def test_a_closing_blank_line_comes_once(service):
    table = "a,b\n1,2\n3,4\n"
    job = service.run(
        ranks=3, command=["sh", "-c", "cat; echo"], input={"file": service.upload("t.csv", table)}
    )
    assert service.result(job) == table.encode() + b"\n"


@pytest.mark.parametrize(
    ("command", "output", "warned"),
    [
        (["awk", "-F,", "NR > 1 { print $1 }"], "csv", "`1`, was taken for its header"),
        (["awk", "-F,", "NR > 1 { print $2 }"], "csv", "`x`, was taken for its header"),
        (["cat"], "lines", "starts with `flag,kind`"),
        (["printf", "a,b\\n1,2\\n"], "csv", "2 copies"),
        (["sh", "-c", "wc -l"], "lines", None),
        (["sed", "2d"], "csv", None),
        (["sed", "1s/.*/0,1/"], "csv", None),
        (["sed", "1d"], "lines", None),
    ],
)
def test_rows_that_are_lost_or_repeated_do_not_pass(service, command, output, warned):
    table = service.upload("flags.csv", "flag,kind\n1,x\n1,x\n1,x\n7,y\n")
    report = service.report(
        service.run(ranks=2, command=command, input={"file": table}, output={"format": output})
    )
    assert report["verdict"] == ("warnings" if warned else "passed")
    assert [warned in finding["message"] for finding in report["findings"]] == [True] * bool(warned)
    assert (report["checks"][-1]["rule"], report["checks"][-1]["outcome"]) == (
        "split-mismatch",
        "failed" if warned else "unchecked",
    )


def test_a_program_may_leave_its_input_unread(service):
    lines = service.upload("many.txt", "".join(f"{n}\n" for n in range(1_000_000)))
    job = service.run(ranks=2, command=["head", "-n1"], input={"file": lines, "format": "lines"})
    assert service.result(job) == b"0\n500000\n"


def test_a_program_sees_its_slice_and_nothing_of_the_service(service):
    table = service.upload("five.txt", "a\nb\nc\nd\ne\n")
    job = service.run(
        ranks=2, command=["env"], input={"file": table, "format": "lines"}, env={"SECRET": "hunter2"}
    )
    lines = service.result(job).decode().splitlines()
    own = [line.removeprefix("GATHERBOARD_") for line in lines if line.startswith("GATHERBOARD_")]
    assert own[6:] == ["COUNT=2", "HALO_AFTER=0", "HALO_BEFORE=0", "OFFSET=3", "RANK=1", "SIZE=2"]
    assert "SECRET=hunter2" in lines
    assert not [
        line for line in lines if line.startswith(("OMPI_", "PMIX_", "DATABASE_URL")) or service.token in line
    ]
    assert "hunter2" not in json.dumps(job) + service.get("/jobs").text


def test_an_uploaded_program_runs_and_arguments_meet_no_shell(service):
    script = service.upload("say me.sh", '#!/bin/sh\nprintf "%s\\n" "$1"\n')
    job = service.run(ranks=2, command=["./say me.sh", "$(id); `id` *"], files=[script])
    assert service.result(job) == b"$(id); `id` *\n" * 2


def test_rows_are_stored_while_the_job_runs(service, tmp_path):
    gate = tmp_path / "gate"
    job = service.submit(
        ranks=2, command=["sh", "-c", f"echo early; until [ -e {gate} ]; do sleep .05; done; echo late"]
    )
    until(lambda: service.job(job)["result_rows"] == 2)
    assert service.request("GET", f"/jobs/{job}/results").status_code == 409
    assert service.result({"id": job}, partial="true") == b"early\nearly\n"
    assert [one["displacement"] for one in service.contributions({"id": job})] == [0, None]
    gate.touch()
    assert service.result(service.wait(job)) == b"early\nlate\n" * 2


def test_ctrl_c_cancels(service):
    command = [GATHERBOARD, *shlex.split("run -n 2 --name interrupted -- sh -c 'echo up >&2; sleep 600'")]
    with subprocess.Popen(command, env=service.env(), stderr=subprocess.PIPE) as client:
        assert client.stderr.readline().endswith(b"] up\n")
        client.send_signal(signal.SIGINT)
        assert client.wait(60) == 1
    assert service.get("/jobs", q="interrupted").json()["jobs"][0]["state"] == "cancelled"


def test_the_job_commands(service, tmp_path):
    job = (
        service.cli("run", "-n", 2, "--detach", "--", "sh", "-c", "echo =1+1; echo note >&2")
        .stdout.decode()
        .strip()
    )
    service.wait(job)
    assert service.cli("jobs", text=True).stdout.splitlines()[1].split()[:4] == [
        job,
        "run",
        "succeeded",
        "passed",
    ]
    assert service.cli("logs", job, "--rank", 1).stdout == b"note\n"
    assert service.cli("export", job, "--format", "raw").stdout == b"=1+1\n" * 2
    assert service.cli("export", job, "--exact", "-o", tmp_path / "out.csv").returncode == 0
    assert (tmp_path / "out.csv").read_text().splitlines() == ["line", "=1+1", "=1+1"]
    assert service.cli("rerun", job).stdout == b"=1+1\n" * 2
    assert service.cli("delete", job).returncode == 0
    gone = service.cli("show", job, text=True)
    assert (gone.returncode, f"no job {job}" in gone.stderr) == (1, True)
    assert service.cli("run", "-n", 0, "--", "true").returncode == 2
    assert service.cli("run", "-n", 1, "--input", "missing.csv", "--", "cat").returncode == 2


def test_piped_data_without_input_gets_a_hint(service):
    def run(*options, data):
        return service.cli("run", "-n", 1, *options, "--", "cat", input=data, text=True)

    assert run(data="a\n1\n").stderr.count("add `--input -`") == 1
    assert "--input" not in run(data="").stderr
    taken = run("--input", "-", data="a\n1\n")
    assert taken.stdout == "a\n1\n" and "--input" not in taken.stderr
