"""The Python package, against a real service."""

import os
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from harness import EXAMPLES, ROOT

import gatherboard


@pytest.fixture(autouse=True)
def found_by_its_data_folder(service, monkeypatch):
    monkeypatch.delenv("GATHERBOARD_URL", raising=False)
    monkeypatch.delenv("GATHERBOARD_TOKEN", raising=False)
    monkeypatch.setenv("GATHERBOARD_DATA_DIR", str(service.data_dir))


def test_a_frame_comes_back_with_its_types():
    times = pd.to_datetime(["2024-02-01 10:00:00.000000001", None, "1969-07-20 00:00:00.000000000"])
    frame = pd.DataFrame(
        {
            "zip": ["10001", "10002", "90210"],
            "note": ['a, "b"\r\nc', None, "NA"],
            "n": [2**62, -1, 0],
            "small": np.array([1, 2, 3], "int8"),
            "gappy": pd.array([2**62 + 1, None, 3], "Int64"),
            "x": [0.1 + 0.2, np.nan, 3.0],
            "single": np.array([0.1, np.nan, 2], "float32"),
            "flag": [True, False, True],
            "kind": pd.Categorical(["2", "1", None], ["2", "1", "3"], ordered=True),
            "when": times,
            "zoned": times.tz_localize("Europe/Oslo"),
            "took": pd.to_timedelta([1.5, None, -3], "s"),
        }
    )
    job = gatherboard.run("cat", ranks=2, input=frame.set_index("zip"))
    pd.testing.assert_frame_equal(job.to_pandas(), frame, check_exact=True)
    assert (job.state, job.verdict, job.findings) == ("succeeded", "passed", [])
    assert [(one["rank"], one["count"]) for one in job.contributions] == [(0, 2), (1, 1)]
    assert job.rerun(ranks=3).to_pandas(provenance=True)["rank"].tolist() == [0, 1, 2]


def test_a_column_that_the_program_changed_is_not_forced_into_its_old_type():
    frame = pd.DataFrame({"n": np.int8([1]), "m": [1], "x": np.float32([1]), "kind": pd.Categorical(["a"])})
    frame["when"], frame["flag"], frame["k"] = pd.Timestamp(0), True, 1
    written = {"n": 300, "m": 1.5, "x": 0.1 + 0.2, "kind": "b", "when": "soon", "flag": 2, "k": "007"}
    command = ["printf", f"{','.join(written)}\n{','.join(map(str, written.values()))}\n"]
    assert gatherboard.run(command, input=frame).to_pandas().to_dict("records") == [written]


def test_paths_arrays_and_other_fields_of_the_spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("a;b\n1,5;=x\n2,5;y\n")
    (tmp_path / "copy.sh").write_text('[ "$WORD" = here ] && cat')
    job = gatherboard.run("sh copy.sh", 2, "in.csv", env={"WORD": "here"}, dynamic=1)
    job.save("out.csv")
    assert (tmp_path / "out.csv").read_text() == "a,b\n1.5,=x\n2.5,y\n"
    assert [one["rule"] for one in job.findings] == ["input-rewritten"]
    array = np.arange(20.0).reshape(4, 5)
    tiles = {"split": {"by": "tiles", "grid": [2, 2]}}
    np.testing.assert_array_equal(gatherboard.run("cat", 2, array, spec=tiles).to_numpy(), array)


def test_a_sweep_over_a_frame():
    sweep = pd.DataFrame({"alpha": [0.5, 2.0], "label": ["007", "a b"]})
    command = ["printf", "echoed\n%s\n", "{alpha}"]
    job = gatherboard.run(command, 2, sweep, each=True, tag=True, retries=1, output_format="csv")
    pd.testing.assert_frame_equal(job.to_pandas(), sweep.assign(echoed=sweep["alpha"]))


def test_errors_and_warnings_carry_the_services_words(service, tmp_path):
    with pytest.raises(gatherboard.Refused, match="Give a number of ranks") as refused:
        gatherboard.run("true", ranks=0)
    assert (refused.value.status, refused.value.field) == (422, "ranks")
    job = gatherboard.run(["sh", "-c", "echo kept; echo out of cheese >&2; exit 3"]).wait()
    with pytest.raises(gatherboard.JobFailed, match="out of cheese"):
        job.to_pandas()
    assert job.to_pandas(partial=True)["line"].tolist() == ["kept"]
    counting = gatherboard.run(["awk", "{print NR}"], 2, pd.DataFrame({"a": range(6)}), verify=True)
    with pytest.raises(gatherboard.JobFailed, match="Run again on"):
        counting.to_pandas()
    (tmp_path / "pairs.tsv").write_text("a\tb\n12,10\t1\n")
    with pytest.warns(UserWarning, match="input-rewritten"):
        gatherboard.run("cat", input=tmp_path / "pairs.tsv").to_pandas()
    with pytest.raises(gatherboard.Refused, match="read"):
        gatherboard.run("true", client=gatherboard.Client(service.url, service.read_token))


def test_a_token_goes_only_to_its_own_service():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        other = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(gatherboard.Error, match="Give the token"):
            gatherboard.Client(other)
        with pytest.raises(gatherboard.Error, match="does not answer"):
            gatherboard.run("true", client=gatherboard.Client(other, "its own token"))


def test_waiting_shows_progress_and_can_time_out(capsys):
    job = gatherboard.run("sleep 600")
    with pytest.raises(TimeoutError):
        job.wait(0.05, progress=True)
    assert "0 of 1 slices" in capsys.readouterr().err
    job.cancel()
    assert job.wait().state == "cancelled"
    assert capsys.readouterr().err == ""


def test_the_example():
    env = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    out = subprocess.check_output([sys.executable, EXAMPLES / "frame/score_frame.py"], env=env, text=True)
    rows = len(pd.read_csv(EXAMPLES / "score/data.csv"))
    assert out.endswith(f"{rows} rows from 4 ranks: passed\n")
