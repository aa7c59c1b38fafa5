"""What CI needs of a report: suppressions, --fail-on, SARIF and JUnit. And a recording as a job."""

import io
import json
import shutil
import tarfile
from xml.etree import ElementTree

import jsonschema
import pytest
from harness import GATHERBOARD, ROOT
from recorded import launched, record, report, run, suppressions
from traced import build, line_of, trace

# scripts/setup.sh puts it there.
SARIF_SCHEMA = ROOT / "target" / "venv" / "sarif-schema.json"


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty") / "run"
    assert record(folder, "mismatched").returncode == 0
    return folder


def formatted(folder, name, *options):
    return run(GATHERBOARD, "report", folder, "--format", name, *options)


def test_a_suppressed_finding_neither_counts_nor_stops_a_trace_and_an_unused_one_is_a_note(tmp_path):
    known = suppressions(tmp_path, ("buffer-overrun", "launch*.c"), ("stall", "libother*"))
    traced = trace(2, launched(), "overreads_often", options=["--suppress", known])
    traced.assert_passed()
    assert "finished overreads_often" in traced.stderr
    assert [(f["rule"], f["reason"]) for f in traced.report["suppressed"]] == [
        ("buffer-overrun", "Known <here>")
    ]
    [note] = traced.report["findings"]
    assert (note["rule"], note["severity"]) == ("unused-suppression", "note") and "libother*" in note[
        "message"
    ]


def test_a_suppression_of_another_place_or_rule_lets_no_harmful_call_through(tmp_path):
    known = suppressions(tmp_path, ("buffer-overrun", "other.c"), ("stall", "*"))
    traced = trace(2, launched(), "overreads_often", options=["--suppress", known])
    traced.only("buffer-overrun", "launched.c", "overreads_often")
    assert "finished" not in traced.stderr and traced.report["suppressed"] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[suppress]]\nrule = "overrun"\nin = "*"', "buffer-overrun"),
        ('[[suppress]]\nrule = "stall"', "missing field `in`"),
        ('[[supress]]\nrule = "stall"', "unknown field `supress`"),
        ('[[suppress]]\nrule = "stall"\nin = "a["', "is not a glob"),
    ],
)
def test_a_mistake_in_the_suppressions_is_named(faulty, tmp_path, text, words):
    (tmp_path / "known.toml").write_text(text)
    done = formatted(faulty, "text", "--suppress", tmp_path / "known.toml")
    assert done.returncode == 2 and "known.toml" in done.stderr and words in done.stderr


def test_fail_on_warning_and_on_a_run_with_no_mpi_call(tmp_path):
    assert record(tmp_path / "a", "reads_twice").returncode == 0
    assert [report(tmp_path / "a", *more).code for more in ([], ["--fail-on", "warning"])] == [0, 1]
    assert [trace(1, "true", options=more).code for more in ([], ["--fail-on", "incomplete"])] == [0, 1]
    assert trace(2, build("gaps.c", "-g"), "whole", options=["--fail-on", "warning,incomplete"]).code == 0


def test_sarif_fits_its_schema_and_has_the_line(faulty, tmp_path):
    known = suppressions(tmp_path, ("op-mismatch", "launched.c"), ("stall", "*"))
    logs = [json.loads(formatted(faulty, "sarif", *more).stdout) for more in ([], ["--suppress", known])]
    for log in logs:
        jsonschema.validate(log, json.loads(SARIF_SCHEMA.read_text()))
    [result], [note, suppressed] = (log["runs"][0]["results"] for log in logs)
    assert (result["ruleId"], result["level"], note["level"]) == ("op-mismatch", "error", "note")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "launched.c"},
        "region": {"startLine": line_of("launched.c", "mismatched")},
    }
    assert suppressed["suppressions"] == [{"kind": "external", "justification": "Known <here>"}]


def test_junit_fails_exactly_when_the_exit_code_does(faulty, tmp_path):
    known = suppressions(tmp_path, ("op-mismatch", "launched.c"))
    place = f"op-mismatch at launched.c:{line_of('launched.c', 'mismatched')}"
    for more, failed in [([], [place]), (["--suppress", known], [])]:
        done = formatted(faulty, "junit", *more)
        [suite] = ElementTree.fromstring(done.stdout)
        assert [case.get("name") for case in suite.findall("testcase[failure]")] == failed
        assert done.returncode == int(suite.get("failures")) == len(failed)
    assert "Known <here>" in suite.find(f"testcase[@name='{place}']/skipped").text


def test_an_import_is_a_job_with_the_same_report(service, faulty, tmp_path):
    done = service.cli("import", faulty, text=True)
    job = service.job(int(done.stdout))
    assert (done.returncode, job["kind"], job["state"], job["ranks"]) == (0, "trace", "succeeded", 2)
    assert service.report(job) == report(faulty).report
    known = suppressions(tmp_path, ("op-mismatch", "*"))
    job = service.job(int(service.cli("import", faulty, "--suppress", known, text=True).stdout))
    assert job["verdict"] == "passed" and len(service.report(job)["suppressed"]) == 1


def archive(folder, mode, *extra):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode) as tar:
        for member in extra:
            tar.addfile(member)
        tar.add(folder, "deep/down/in/scratch/run")
    return content.getvalue()


def test_an_archive_is_imported_by_rest_and_writes_nowhere_else(service, faulty, tmp_path):
    link, climber = tarfile.TarInfo("run/rank-0"), tarfile.TarInfo(f"../../../../../..{tmp_path}/sources")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    for mode, extra in [("w", []), ("w:gz", [link, climber])]:
        answer = service.request("POST", "/imports?name=night", data=archive(faulty, mode, *extra))
        assert answer.status_code == 201, answer.text
        job = service.wait(answer.json()["id"])
        assert (job["name"], job["verdict"]) == ("night", "errors")
    assert not list(tmp_path.iterdir())


def test_what_is_no_recording_makes_no_job(service, faulty, tmp_path):
    shutil.copy("/etc/hostname", tmp_path)
    whole = archive(faulty, "w:gz")
    for body, words in [
        (b"text" * 500, "not a whole tar archive"),
        (whole[: len(whole) // 2], "not a whole tar archive"),
        (archive(tmp_path, "w"), "not a recording"),
    ]:
        answer = service.request("POST", "/imports", data=body)
        assert answer.status_code == 422 and words in answer.json()["detail"]
