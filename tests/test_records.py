"""Rows of several lines, and headers of several."""

import gzip
import subprocess

import pytest
from harness import EXAMPLES, example_command

READS = (EXAMPLES / "reads/reads.fastq").read_bytes()


@pytest.mark.parametrize("ranks", [3, 12])
@pytest.mark.parametrize("name", ["reads", "calls"])
def test_an_example_gives_its_serial_answer(service, name, ranks):
    words, folder = example_command(name), EXAMPLES / name
    words[words.index("-n") + 1] = ranks
    if ranks > 3:
        words.remove("--verify")
    stdin = (folder / words[words.index("--input") + 1]).read_bytes()
    alone = subprocess.check_output(words[words.index("--") + 1 :], input=stdin, cwd=folder)
    done = service.cli(*words, cwd=folder)
    assert (done.stdout, service.last()["verdict"]) == (alone, "passed"), done.stderr


def test_fastq_as_plain_lines_gets_a_warning_and_a_cut_off_one_is_refused(service):
    source = {"file": service.upload("r.fastq.gz", gzip.compress(READS)), "format": "lines"}
    [warning] = service.findings(service.run(ranks=3, command=["cat"], input=source))
    assert warning.startswith("warning split-mismatch") and "--record-lines 4" in warning
    done = service.cli("run", "-n", 3, "--input", "-", "--record-lines", 4, "cat", input=READS + b"\n \n")
    assert done.stdout == READS + b"\n \n"
    cut = b"".join(READS.splitlines(keepends=True)[:-1])
    done = service.cli("run", "-n", 2, "--input", "-", "--record-lines", 4, "cat", input=cut)
    assert done.returncode == 2 and b"39 lines are not a whole number of rows of 4" in done.stderr


@pytest.mark.parametrize(
    "more", [{"split": {"halo": 1}}, {"split": {"by": "dynamic", "rows": 1}, "stream": True}], ids=str
)
def test_records_and_headers_go_with_halos_and_streams(service, more):
    lines = ["# one", "# two", *"aAbBcCdDeE"]
    source = service.lines(lines, record_lines=2, header_prefix="#")
    job = service.run(ranks=2, command=["cat"], input=source, **more)
    assert (job["input"]["rows"], service.result(job).decode().splitlines()) == (5, lines)


def test_a_later_line_with_the_prefix_is_a_row_and_headers_must_agree(service):
    lines = ["#title", "#columns", "a", "b", "#comment", "c"]
    job = service.run(ranks=2, command=["cat"], input=service.lines(lines, header_prefix="#"))
    assert service.result(job).decode().splitlines() == lines
    command = ["sh", "-c", "echo '#from' $GATHERBOARD_OFFSET; cat"]
    job = service.run(ranks=2, command=command, input=service.lines(lines[:4], header_prefix="#"))
    assert job["state"] == "failed" and "`#from 0`" in job["summary"] and "`#from 1`" in job["summary"]
