"""What a run notices in its program's files: an edit before a rerun, and a call of MPI_Init."""

import hashlib
import json
import subprocess
import sys

import pytest

SCRIPT = 'test -e "fail$GATHERBOARD_RANK" && exit 1; echo {}\n'
HELLO = """#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("%d\\n", rank);
    return MPI_Finalize();
}
"""


def rerun_failed(service, job):
    answer = service.request("POST", f"/jobs/{job['id']}/rerun", params={"only": "failed"})
    return service.wait(answer.json()["id"])


def messages(service, job, rule):
    return [found["message"] for found in service.report(job)["findings"] if found["rule"] == rule]


@pytest.mark.parametrize(
    "command", [["sh", "job.sh"], ["./job.sh"], ["sh", "-c", "sh job.sh 2>>log"]], ids=" ".join
)
def test_a_rerun_warns_while_it_keeps_rows_of_an_older_script(service, tmp_path, command):
    script = tmp_path / "job.sh"
    script.write_text(old := "#!/bin/sh\n" + SCRIPT.format("old"))
    script.chmod(0o755)
    for rank in (1, 2):
        (tmp_path / f"fail{rank}").touch()
    first = service.run(ranks=3, command=command, cwd=str(tmp_path))
    recorded = service.sql(f"SELECT body FROM details WHERE job_id = {first['id']} AND kind = 'program'")
    assert json.loads(recorded)[-1]["digest"] == f"sha256:{hashlib.sha256(old.encode()).hexdigest()}"

    script.write_text("#!/bin/sh\n" + SCRIPT.format("new"))
    (tmp_path / "fail1").unlink()
    second = rerun_failed(service, first)
    (tmp_path / "fail2").unlink()
    third = rerun_failed(service, second)
    assert (service.result(third), third["verdict"]) == (b"old\nnew\nnew\n", "warnings")
    for job in (second, third):
        [message] = messages(service, job, "program-changed")
        assert f"job.sh` changed after job {first['id']} started, and 1 of this job's slices" in message


@pytest.mark.parametrize(("edit", "verdict"), [("cp new.sh tmp; mv tmp", "warnings"), ("touch", "passed")])
def test_a_script_that_is_edited_between_slices_is_a_warning(service, tmp_path, edit, verdict):
    (tmp_path / "job.sh").write_text(f"{edit} job.sh; cat\n")
    (tmp_path / "new.sh").write_text("sed s/^/new/\n")
    source = {"file": service.upload("n.txt", "1\n2\n"), "format": "lines"}
    split = {"by": "dynamic", "rows": 1}
    job = service.run(ranks=1, command=["sh", "job.sh"], cwd=str(tmp_path), input=source, split=split)
    is_mixed = service.result(job) == b"1\nnew2\n"
    told = "`job.sh` changed while the job ran" in "".join(messages(service, job, "program-changed"))
    assert (job["verdict"], is_mixed, told) == (verdict, verdict == "warnings", is_mixed)


def test_a_rerun_of_the_same_script_passes_though_its_log_has_grown(service, tmp_path):
    (tmp_path / "job.sh").write_text("echo tried >> $1; " + SCRIPT.format("same"))
    for name in ("fail1", "log"):
        (tmp_path / name).touch()
    first = service.run(ranks=2, command=["sh", "job.sh", "log"], cwd=str(tmp_path))
    (tmp_path / "fail1").unlink()
    (tmp_path / "job.sh").touch()
    report = service.report(rerun_failed(service, first))
    assert report["verdict"] == "passed"
    assert {"rule": "program-changed", "outcome": "passed"} in report["checks"]

    service.sql(f"DELETE FROM details WHERE job_id = {first['id']}")
    checks = service.report(rerun_failed(service, first))["checks"]
    assert [check["outcome"] for check in checks if check["rule"] == "program-changed"] == ["unchecked"]


@pytest.mark.parametrize(
    ("command", "ranks", "named"),
    [
        (["./hello"], 2, "./hello"),
        ([sys.executable, "hello.py"], 2, "hello.py"),
        (["./hello"], 1, None),
        ([sys.executable, "plain.py"], 2, None),
    ],
    ids=["c", "mpi4py", "one-rank", "only-mentioned"],
)
def test_an_mpi_program_is_pointed_to_trace(service, tmp_path, command, ranks, named):
    subprocess.run(["mpicc", "-xc", "-", "-o", tmp_path / "hello"], input=HELLO, text=True, check=True)
    (tmp_path / "hello.py").write_text("from mpi4py import MPI\nprint(MPI.COMM_WORLD.rank)\n")
    (tmp_path / "plain.py").write_text("# from mpi4py import MPI, which calls MPI_Init\nprint(0)\n")
    loopback = {"OMPI_MCA_btl": "self", "OMPI_MCA_ess_singleton_isolated": "1"}
    job = service.run(ranks=ranks, command=command, cwd=str(tmp_path), env=loopback)
    assert (service.result(job), job["verdict"]) == (b"0\n" * ranks, "warnings" if named else "passed")
    told = messages(service, job, "split-mismatch")
    assert [
        text.startswith(f"`{named}` calls MPI_Init") and "gatherboard trace" in text for text in told
    ] == ([True] if named else [])


@pytest.mark.parametrize(
    "command", [[sys.executable, "-m", "task"], ["sh", "wrapper.sh"]], ids=["module", "wrapper"]
)
def test_a_script_behind_a_module_name_or_a_wrapper_is_part_of_the_program(service, tmp_path, command):
    (tmp_path / "wrapper.sh").write_text(f"echo start >> log.txt\nexec {sys.executable} task.py\n")
    (tmp_path / "task.py").write_text("import os\nprint('old')\nexit(int(os.environ['GATHERBOARD_RANK']))\n")
    first = service.run(ranks=2, command=command, cwd=str(tmp_path))
    (tmp_path / "task.py").write_text("print('new')\n")
    second = rerun_failed(service, first)
    [message] = messages(service, second, "program-changed")
    assert service.result(second) == b"old\nnew\n"
    assert "`task.py` changed" in message and "log.txt" not in message
