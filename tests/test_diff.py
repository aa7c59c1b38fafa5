"""Two jobs side by side, and a rerun on another number of ranks."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from harness import EXAMPLES
from test_files import npy, through_cat


def diff(service, a, b, **params):
    return service.get(f"/jobs/{a['id']}/diff/{b['id']}", **params).json()


def printing(service, text, format="csv"):
    return service.run(ranks=1, command=["printf", text], output={"format": format})


@pytest.fixture(scope="module")
def tables(service):
    """Two results of several chunks, which are cut at other rows."""
    rows = [[str(n), f"{n}.5", "x" * 40] for n in range(60_000)]

    def run(ranks):
        return through_cat(
            service, "n,x,text\n" + "".join(",".join(row) + "\n" for row in rows), ranks=ranks
        )[0]

    first = run(2)
    rows[7][1], rows[30_000][1], rows[59_999][1:] = "7.50", "30000.75", ["59999.625", "y"]
    return first, run(3)


def test_the_first_rows_and_each_columns_largest_difference(service, tables):
    found = diff(service, *tables)
    assert (found["same_result"], found["first_rows"]) == (False, [7, 30_000, 59_999])
    assert found["result"]["columns"] == [
        {"name": "x", "differing": 3, "tolerated": 0, "largest_difference": 0.25, "row": 30_000},
        {"name": "text", "differing": 1, "tolerated": 0, "largest_difference": None, "row": None},
    ]
    cell = {"row": 59_999, "column": "x", "values": ["59999.5", "59999.625"], "ranks": [1, 2]}
    assert found["result"]["first"][2] == cell | {"difference": 0.125}
    assert [change["name"] for change in found["spec"]] == ["input.file", "ranks"]
    assert [[time is not None for time in one["computing_seconds"]] for one in found["ranks"]] == [
        [True, True],
        [True, True],
        [False, True],
    ]


def test_a_tolerance_covers_numbers_alone(service, tables):
    assert diff(service, *tables, tolerance=0)["first_rows"] == [30_000, 59_999]
    for bound in [{"tolerance": 0.25}, {"relative_tolerance": 1e-5}]:
        found = diff(service, *tables, **bound)
        assert (found["first_rows"], found["result"]["tolerated_rows"]) == ([59_999], 2)
    for wrong in ["-1", "NaN", "inf", "tight"]:
        path = f"/jobs/{tables[0]['id']}/diff/{tables[1]['id']}?tolerance={wrong}"
        assert service.request("GET", path).status_code == 422


def test_columns_go_by_name_and_missing_rows_count(service):
    a = printing(service, "a,b,c\n1,9007199254740992,3\n")
    found = diff(service, a, printing(service, "b,a,d\n9007199254740993,1,3\n4,5,6\n"), tolerance=0.5)
    assert (found["first_rows"], found["result"]["rows"]) == ([0, 1], [1, 2])
    assert [(one["column"], one["difference"]) for one in found["result"]["first"]] == [
        ("b", 1),
        (None, None),
    ]
    assert (found["result"]["unshared_columns"], found["result"]["columns_moved"]) == ([["c"], ["d"]], True)
    narrower = diff(service, a, printing(service, "a\n1\n"))
    assert (narrower["same_result"], narrower["first_rows"]) == (False, [])


def test_lines_are_compared_word_by_word_and_shown_where_they_differ(service):
    start = "é" * 100
    a = printing(service, f"{start} energy 1.001\nstep 1\nend\n", "lines")
    b = printing(service, f"{start} energy 1.0011\nstep 1 2\nend", "lines")
    assert [value[-12:] for value in diff(service, a, b)["result"]["first"][0]["values"]] == [
        "energy 1.001",
        "nergy 1.0011",
    ]
    assert diff(service, a, b, tolerance=0.0001)["first_rows"] == [1]


def test_arrays_by_their_values_and_shapes(service):
    values = np.array([[0.1, np.nan], [np.inf, 4.0]])
    a, single, flat = [
        through_cat(service, npy(array), ranks=1)[0]
        for array in [values, np.float32([[0.1000001, np.nan], [1e38, 4]]), values.ravel()]
    ]
    assert diff(service, a, single)["first_rows"] == [0, 2]
    assert diff(service, a, single, relative_tolerance=10)["first_rows"] == [2]
    found = diff(service, a, flat)
    assert (found["same_result"], found["result"]["shapes"]) == (False, [[2, 2], [4]])


def test_a_changed_program_is_named_and_variables_stay_hidden(service, tmp_path):
    def run(script, secret):
        (tmp_path / "job.sh").write_text(script)
        return service.run(
            ranks=1, command=["sh", "job.sh"], cwd=str(tmp_path), env={"KEY": secret, "A": "1"}
        )

    good, failed = run("echo 1", "swordfish"), run("echo 1; exit 1", "marlin")
    found = diff(service, good, failed)
    assert (found["same_result"], found["result"]) == (False, None)
    assert found["summary"] == f"Job {failed['id']} failed, so its result is not whole."
    assert [change["name"] for change in found["program"]] == ["job.sh"]
    assert found["spec"] == [{"name": "env.KEY", "values": ["(hidden)", "(hidden)"]}]
    running = service.submit(ranks=1, command=["sleep", "600"])
    assert service.request("GET", f"/jobs/{good['id']}/diff/{running}").status_code == 409


def test_kept_files_are_part_of_the_result(service):
    def run(rows, ranks):
        given = {"file": service.upload("rows.txt", rows), "format": "lines"}
        command = ["sh", "-c", 'echo "$0" > out.txt', "{}"]
        return service.run(ranks=ranks, command=command, input=given, each=True, keep=["*.txt"])

    first = run("a\nb\nc\n", 1)
    assert diff(service, first, run("a\nb\nc\n", 2))["same_result"] is True
    found = diff(service, first, run("b\na\nc\n", 1))
    assert (found["same_result"], found["result"]["differing_files"]) == (False, 2)
    assert "2 kept files: `out.txt`" in found["summary"]


def test_findings_and_sites_are_followed_when_an_edit_moves_their_lines(service, tmp_path):
    def traced(source, *arguments):
        (tmp_path / "samples.c").write_text(source)
        subprocess.run(["mpicc", "-g", "samples.c", "-o", "samples"], cwd=tmp_path, check=True)
        return service.run(kind="trace", ranks=4, command=["./samples", *arguments], cwd=str(tmp_path))

    source = (EXAMPLES / "trace/samples.c").read_text()
    wrong, moved, mended = traced(source), traced("\n\n" + source), traced("\n" + source, "fixed")
    found = diff(service, wrong, moved)
    assert (found["same_result"], [change["name"] for change in found["program"]]) == (None, ["./samples"])
    assert diff(service, mended, traced("\n" + source))["program"] == []
    assert (found["findings"]["new"], found["findings"]["gone"]) == ([], []) and found["findings"]["kept"] > 0
    [gatherv] = [site["totals"] for site in found["sites"] if site["call"] == "MPI_Gatherv"]
    first, second = [int(totals["place"].split(":")[1]) for totals in gatherv]
    assert second == first + 2
    assert "buffer-overrun" in [one["rule"] for one in diff(service, wrong, mended)["findings"]["gone"]]
    back = diff(service, mended, wrong)["findings"]
    assert "buffer-overrun" in [one["rule"] for one in back["new"]]


def test_a_traced_script_is_known_by_its_text_wherever_it_was_uploaded(service, tmp_path):
    def traced(comment):
        # It makes no call that a stack would show it in.
        script = service.upload("start.py", f"from mpi4py import MPI  # {comment}\n")
        command = [sys.executable, "start.py"]
        return service.run(kind="trace", ranks=1, command=command, files=[script], cwd=str(tmp_path))

    first, again, edited = traced("one"), traced("one"), traced("two")
    assert diff(service, first, again)["program"] == []
    assert [change["name"] for change in diff(service, first, edited)["program"]] == ["start.py"]


def test_the_commands_rerun_on_other_ranks_compare_and_print_durations(service, tables):
    first, other = (job["id"] for job in tables)
    again = service.cli("rerun", first, "-n", 3)
    assert again.stdout == service.result(tables[0])
    rerun = json.loads(service.cli("show", "--json").stdout)
    assert (rerun["ranks"], rerun["slices"], rerun["rerun_of"]) == (3, 3, first)
    same = service.cli("diff", first, "last", text=True)
    assert same.returncode == 0 and "the same 60,000 rows" in same.stdout and "ranks: 2 -> 3" in same.stdout
    differs = service.cli("diff", first, other, "--tolerance", "1e-9", text=True)
    assert differs.returncode == 1 and "row 30000, x: `30000.5` -> `30000.75`" in differs.stdout
    as_json = service.cli("diff", first, other, "--json")
    assert (as_json.returncode, json.loads(as_json.stdout)) == (1, diff(service, *tables))
    took = re.search(r"Took (\d.* m?s) on 3 ranks", service.cli("show", text=True).stdout)[1]
    assert f"{took}  cat" in service.cli("jobs", "--limit", 1, text=True).stdout
    assert service.cli("rerun", first, "-n", 0).returncode == 2


def test_slices_are_not_kept_for_another_number_of_ranks(service):
    failed = service.run(ranks=2, command=["false"])
    refused = service.cli("rerun", failed["id"], "--failed", "-n", 3, text=True)
    assert refused.returncode == 2 and "same number of ranks" in refused.stderr
