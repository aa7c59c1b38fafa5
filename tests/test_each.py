"""A command for each row, and a folder as the input."""

import csv
import io
import subprocess
import sys

from harness import EXAMPLES, example_command

SMALL_ROUNDS = {"GATHERBOARD_TEST_PIECE_BYTES": "64"}


def table(service, rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return {"file": service.upload("rows.csv", text.getvalue())}


def test_the_sweep_example_tags_each_answer_with_its_row(service):
    done = service.cli(*example_command("throw"), cwd=EXAMPLES / "throw", text=True)
    expected = ["angle,drag,metres,seconds"]
    for row in (EXAMPLES / "throw/sweep.csv").read_text().split()[1:]:
        angle, drag = row.split(",")
        alone = [sys.executable, EXAMPLES / "throw/throw.py", "--angle", angle, "--drag", drag]
        expected.append(f"{row},{subprocess.check_output(alone, text=True).split()[1]}")
    assert (done.stdout.split(), service.last()["verdict"]) == (expected, "passed")


def test_cells_reach_the_program_as_they_are(service, tmp_path):
    cells = ["a b", 'say "hi"', "it's", f"$(touch {tmp_path}/ran)", "a,b\nc", "{x}", "", "-n", "é;*"]
    source = table(service, [["x", "the n"], *([cell, n] for n, cell in enumerate(cells))])
    command = ["printf", "%s|%s|%s\\0", "{x}", "{{{the n}}}", "{}"]
    job = service.run(
        ranks=2,
        command=command,
        input=source,
        each=True,
        output={"format": "binary"},
        env=SMALL_ROUNDS,
        split={"by": "dynamic", "rows": 4},
    )
    found = service.result(job).decode().split("\0")[:-1]
    assert [text.rsplit("|", 1)[0] for text in found] == [f"{cell}|{{{n}}}" for n, cell in enumerate(cells)]
    assert found[1].endswith('|"say ""hi""",1') and not (tmp_path / "ran").exists()


def test_mistakes_are_refused_before_anything_runs(service, tmp_path):
    (tmp_path / "in.csv").write_text("alpha,beta,beta\n1,2,3\n")
    (tmp_path / "empty").mkdir()
    before = service.get("/jobs").json()["jobs"]
    for words, message in [
        ("in.csv --each echo {alhpa}", "no column `alhpa`; it has `alpha`, `beta` and `beta`"),
        ("in.csv --each echo {beta}", "2 columns named `beta`"),
        ("in.csv --each echo {alpha", "never closed"),
        ("in.csv --each --input-format lines echo {alpha}", "Lines have no column `alpha`"),
        ("in.csv --each --tag echo {alpha}", "--tag: "),
        ("empty --each echo {}", "holds no files"),
    ]:
        done = service.cli("run", "-n", 2, "--input", *words.split(), cwd=tmp_path, text=True)
        assert done.returncode == 2 and message in done.stderr, done.stderr
    assert service.get("/jobs").json()["jobs"] == before


def test_a_list_keeps_its_first_row_and_many_rows_share_a_slice(service):
    rows = "".join(f"{n}\n" for n in range(600))
    done = service.cli("run", "-n", 2, "--input", "-", "--each", "printf", "%s", "{}", input=rows, text=True)
    job = service.last()
    assert (done.stdout, job["verdict"], job["slices"]) == (rows, "passed", 150)


def test_a_row_fails_alone_and_a_rerun_runs_only_that_row(service, tmp_path):
    script = f"""echo $0 >> {tmp_path}/ran; echo v; echo $0; echo $0 > $0.txt
                 [ -e {tmp_path}/mended -o $(($0 % 7)) != 3 ] || {{{{ echo no $0 >&2; exit 5; }}}}"""
    job = service.run(
        ranks=2,
        command=["sh", "-c", script, "{n}"],
        each=True,
        tag=True,
        output={"format": "csv"},
        input=table(service, [["n", "name"], *([n, f"row {n}"] for n in range(12))]),
        split={"by": "dynamic", "rows": 6},
        keep=["*.txt"],
        env=SMALL_ROUNDS,
    )

    def result(rows):
        return ("n,name,v\n" + "".join(f"{n},row {n},{n}\n" for n in rows)).encode()

    assert job["state"] == "failed" and job["summary"].startswith("2 of 12 rows failed. Rank ")
    assert job["summary"].endswith("code 5 on input row 3 (from 0), `n=3, name=row 3`; its stderr ends: no 3")
    assert service.result(job, partial="true") == result(n for n in range(12) if n not in (3, 10))
    assert [(one["row"], one["exit_code"]) for one in service.attempts(job)] == [(3, 5), (10, 5)]

    (tmp_path / "ran").unlink()
    (tmp_path / "mended").touch()
    again = service.wait(service.request("POST", f"/jobs/{job['id']}/rerun?only=failed").json()["id"])
    assert service.result(again) == result(range(12)) and again["verdict"] == "passed"
    assert sorted((tmp_path / "ran").read_text().split()) == ["10", "3"]
    kept = service.get(f"/jobs/{again['id']}/outputs").json()["outputs"]
    assert [(one["row"], one["name"]) for one in kept] == [(n, f"{n}.txt") for n in range(12)]


def test_a_row_with_another_header_or_a_ragged_table_fails(service):
    source = service.lines(["a\\n1", "b\\n2", "a\\n3,4", "", "a\\n5\\n6"])
    job = service.run(
        ranks=1,
        command=["printf", "{}"],
        input=source,
        each=True,
        output={"format": "csv"},
        split={"by": "block"},
    )
    other, ragged = (one["error"] for one in service.attempts(job))
    assert "wrote the header `b`" in other and "row 1 has 2 fields" in ragged
    assert service.result(job, partial="true") == b"a\n1\n5\n6\n"


def test_a_folder_gives_a_row_for_each_file_in_order(service, tmp_path):
    names = ["B", "a b", 'c,"d"', "e\nf", "é;1,5"]
    (tmp_path / "in/sub").mkdir(parents=True)
    for name in [*names, ".hidden", "sub/deep"]:
        (tmp_path / "in" / name).write_text(f"in {name!r}\n")
    done = service.cli("run", "-n", 2, "--input", "in", "--each", "cat", "{}", cwd=tmp_path, text=True)
    assert done.stdout == "".join(f"in {name!r}\n" for name in names), done.stderr

    (tmp_path / "in/e\nf").unlink()
    job = service.run(ranks=2, command=["cat"], input={"folder": str(tmp_path / "in")})
    assert service.result(job).decode().splitlines() == [f"{tmp_path}/in/{n}" for n in names if n != "e\nf"]
