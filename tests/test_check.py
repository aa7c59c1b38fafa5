"""`gatherboard check` and `POST /api/v1/check`."""

import json
import subprocess

import pytest
from harness import EXAMPLES, GATHERBOARD, ROOT, clean_env

SHORT = EXAMPLES / "layouts" / "short-buffer.json"
MESSAGE = "Rank 3 writes elements 7 to 12, but the root's buffer holds 10. Allocate 13."
CASES = [
    json.loads(line) for line in (ROOT / "crates/rules/tests/data/layouts.jsonl").read_text().splitlines()
]


def check(*arguments, stdin=None):
    """Runs with no service to find and no MPI on the path."""
    env = clean_env(PATH="/nonexistent", GATHERBOARD_DATA_DIR="/nonexistent")
    command = [GATHERBOARD, "check", *map(str, arguments)]
    return subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, check=False)


def test_the_report_reads_like_a_compilers():
    done = check(SHORT)
    assert done.returncode == 1
    assert done.stdout.startswith(
        f"error[buffer-overrun]: {MESSAGE}\n  --> rank 3; elements 10 to 12; bytes 40 to 51\n"
    )
    assert "   | rank 3           ###!!!\n   | buffer    ==========\n" in done.stdout
    assert "size_t buffer_len = 13;" in done.stdout


def test_the_manual_shows_the_real_report():
    assert check(SHORT).stdout in (ROOT / "docs/check.md").read_text()


@pytest.mark.parametrize(
    "counts", ["{1,2,4,6}", "[1, 2, 4, 6]", "(/1,2,4,6/)", "array([1, 2, 4, 6])", "1 2 4 6"]
)
def test_flags_take_pasted_arrays(counts):
    done = check("--json", "--counts", counts, "--displs", "0,1,3,7", "--buffer-len", 10)
    assert json.loads(done.stdout) == json.loads(check("--json", SHORT).stdout)


def test_exit_codes():
    assert check(SHORT, "--buffer-len", 13).returncode == 0
    assert check(EXAMPLES / "layouts/overlapping-scatter.json").returncode == 0
    assert check("--counts", "2 2", "--displs", "-1 1", "--buffer-len", 4).returncode == 1
    for arguments, stdin, cause in [
        (["--counts", "1 x"], None, "--counts: `x` is not a whole number"),
        (["--count", 3], None, "ranks: It is missing"),
        (["nowhere.json"], None, "cannot read nowhere.json"),
        (["-"], '{"collective": "gatherv",', "not valid JSON"),
        (["--json"], None, "give a layout"),
    ]:
        done = check(*arguments, stdin=stdin)
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr


def test_the_corrected_code_compiles(tmp_path):
    wrapped = [1_200_000_000 * rank for rank in range(30)]
    wrapped = [(displ + 2**31) % 2**32 - 2**31 for displ in wrapped]
    wide = ["--counts", [1_200_000_000] * 30, "--displs", wrapped, "--buffer-len", 36 * 10**9]
    matrix = ["--collective", "alltoallv", "--counts", "1 2; 3 4", "--buffer-len", 2]
    frames = {
        "c": (
            "mpicc",
            "a.c",
            "#include <mpi.h>\nvoid f(MPI_Datatype vector_type) {{ MPI_Datatype datatype;\n{}}}",
        ),
        "fortran": (
            "mpif90",
            "a.f90",
            "use mpi\nimplicit none\ninteger vector_type, datatype, ierror\n{}end",
        ),
    }
    for layout in [wide, matrix, [EXAMPLES / "layouts/column-not-resized.json"]]:
        for language in ["c", "fortran", "python"]:
            text = check(*layout, "--language", language).stdout
            lines = text.split("A corrected layout:\n\n")[1].split("\n\n")[0].splitlines()
            code = "".join(line[4:] + "\n" for line in lines)
            if language == "python":
                compile(code, "fixed", "exec")
                continue
            compiler, name, frame = frames[language]
            (tmp_path / name).write_text(frame.format(code))
            subprocess.run([compiler, "-fsyntax-only", name], cwd=tmp_path, check=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reported_mistakes_over_http(service, case):
    report = service.request("POST", "/check", json=case["layout"]).json()
    found = {"error": set(), "warning": set(), "note": set()}
    for finding in report["findings"]:
        found[finding["severity"]].add(finding["rule"])
    assert found["error"] == set(case["errors"])
    assert found["warning"] >= set(case["warnings"])
    if case["errors"]:
        assert report["findings"][0]["cause"] == case["cause"]
        assert service.request("POST", "/check", json=report["fixed"]).json()["verdict"] != "errors"


@pytest.mark.parametrize(
    ("change", "status", "field"),
    [
        ({"bufer_len": 1}, 422, "bufer_len"),
        ({"datatype": "MPI_INTEGR"}, 422, "datatype"),
        ({"counts": [1, 2, 4, 2**63]}, 422, "counts[3]"),
        ({"displs": [0, 1, 3, 2**62]}, 422, "displs"),
        ({"ranks": 2_000_000}, 413, "ranks"),
    ],
)
def test_refusals_name_the_field(service, change, status, field):
    answer = service.request("POST", "/check", json=json.loads(SHORT.read_text()) | change)
    assert answer.headers["content-type"] == "application/problem+json"
    assert (answer.status_code, answer.json()["field"]) == (status, field)


@pytest.mark.parametrize(("datatype", "code"), [("MPI_WCHAR", 1), ("MPI_PACKED", 1), ("MPI_2INT", 0)])
def test_a_reduction_with_no_operation_is_wrong_if_none_could_fit_its_type(datatype, code):
    done = check("--collective", "reduce", "--count", 2, "--ranks", 3, "--datatype", datatype)
    assert (done.returncode, "error[invalid-argument]" in done.stdout) == (code, bool(code)), done.stdout
