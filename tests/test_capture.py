"""`--capture`: what a traced gather collected, as the job's result."""

import io
import zlib

import numpy
import pytest
from harness import GATHERBOARD
from recorded import record, report, run
from traced import PROGRAMS, build, line_of, trace

STEPS = [100 * step + 10 * rank + i for step in range(3) for rank in range(3) for i in range(rank + 1)]


def gathers():
    return build("gathers.c", "-g")


def at(mark, source="gathers.c"):
    return f"{source}:{line_of(source, mark)}"


def capture(service, site, *command, ranks=3):
    words = [str(word) for word in command]
    return service.run(kind="trace", ranks=ranks, command=words, cwd=str(PROGRAMS), capture=site)


def array(service, job):
    return numpy.load(io.BytesIO(service.get(f"/jobs/{job['id']}/results.npy").content))


def rounds(service, job):
    return service.get(f"/jobs/{job['id']}/rounds").json()["rounds"]


def checksum_check(judged):
    return next(check["outcome"] for check in judged["checks"] if check["rule"] == "checksum-mismatch")


def test_calls_follow_one_another_with_a_contribution_for_each_block(service):
    done = service.cli("trace", "-n", 3, "--capture", at("root"), "--", gathers(), "steps", text=True)
    assert done.returncode == 0, done.stderr
    assert "Captured 3 calls of MPI_Gatherv at " in done.stderr
    job = service.job(service.get("/jobs").json()["jobs"][0]["id"])
    assert array(service, job).tolist() == STEPS
    blocks = service.contributions(job)
    assert [(one["round"], one["rank"], one["count"], one["displacement"]) for one in blocks] == [
        (step, rank, rank + 1, 6 * step + [0, 1, 3][rank]) for step in range(3) for rank in range(3)
    ]
    for one in blocks:
        values = numpy.array(STEPS, float)[one["displacement"] :][: one["count"]]
        sums = {one["checksum"], one["master_checksum"], one["store_checksum"]}
        assert sums == {f"{zlib.crc32(values.tobytes()):08x}"}
    given = [(one["counts"], one["displs"], one["passed"]) for one in rounds(service, job)]
    assert given == [([1, 2, 3], [8, 4, 0], True)] * 3
    assert checksum_check(service.report(job)) == "passed"
    for export in ["results.jsonl", "results.parquet", "contributions.csv", "sites.csv"]:
        assert service.get(f"/jobs/{job['id']}/{export}").content


@pytest.mark.parametrize(
    ("case", "site", "rows", "ranks"),
    [
        ("nonblocking", "MPI_Igather", ["value", *"0 1 2 10 11 12 20 21 22".split()], [0, 1, 2] * 3),
        ("columns", "MPI_Gather", ["value[0],value[1]", "10,0", "11,1", "12,2"], [0, 1, 2]),
        ("intercommunicator", "MPI_Gather", ["value", "20", "10"], [2, 1]),
        (
            "structs",
            "MPI_Allgather",
            ["f0,f1[0],f1[1],f2", "0,0.5,0.0,Fe", "1,1.5,-1.0,Fe", "2,2.5,-2.0,Fe"],
            [0, 1, 2],
        ),
    ],
)
def test_each_kind_of_gather_gives_its_rows(service, case, site, rows, ranks):
    job = capture(service, site, gathers(), case)
    assert (job["state"], job["verdict"]) == ("succeeded", "passed"), job["summary"]
    assert service.get(f"/jobs/{job['id']}/results.csv", exact="true").text.splitlines() == rows
    assert [one["rank"] for one in service.contributions(job)] == ranks
    assert checksum_check(service.report(job)) == "passed"


def test_a_block_that_another_overwrote_fails_its_check(service):
    job = capture(service, at("overlap"), gathers(), "overlap")
    result, blocks = array(service, job).tolist(), service.contributions(job)
    altered = [rank for rank in range(3) if result[2 * rank :][:2] != [rank + 1] * 2]
    assert len(altered) == 1
    assert [one["rank"] for one in blocks if one["checks"][0]["outcome"] == "failed"] == altered
    [finding] = [one for one in service.report(job)["findings"] if one["rule"] == "checksum-mismatch"]
    assert (finding["ranks"], finding["location"]["line"]) == (altered, line_of("gathers.c", "overlap"))
    assert not rounds(service, job)[0]["passed"]


@pytest.mark.parametrize(
    ("site", "why"),
    [
        (lambda: "gathers.c:1", "made no call that matches gathers.c:1"),
        (lambda: at("barrier"), "cannot be captured"),
        (lambda: at("others"), "only send"),
    ],
)
def test_a_site_that_collects_nothing_is_an_error_that_lists_the_gathers(site, why):
    traced = trace(3, gathers(), "steps", options=["--capture", site()])
    assert (traced.code, traced.report["verdict"]) == (1, "unchecked")
    for words in [why, f"MPI_Allgather at {at('ranks')}", f"MPI_Gatherv at {at('root')}"]:
        assert words in traced.stderr


def test_a_program_with_no_mpi_has_nothing_to_capture():
    traced = trace(1, "true", options=["--capture", "MPI_Gather"])
    assert traced.code == 1 and "No gather was seen." in traced.stderr


def test_what_names_no_site_is_refused_before_anything_runs(service):
    assert run(GATHERBOARD, "trace", "-n", 1, "--capture", "solver.c", "--", "true").returncode == 2
    spec = {"kind": "trace", "ranks": 1, "command": ["true"], "capture": "solver.c"}
    refusal = service.request("POST", "/jobs", json=spec)
    assert (refusal.status_code, refusal.json()["field"]) == (422, "capture")


def test_a_site_with_no_line_goes_by_the_name_that_the_report_gives_it(service):
    plain = build("gathers.c")
    job = capture(service, "MPI_Gather", plain, "two_types")
    assert array(service, job).tolist() == [0, 1, 2]
    assert "The result lacks 1 call with another datatype" in job["summary"]
    sites = service.get(f"/jobs/{job['id']}/sites").json()["sites"]
    place = max(sites, key=lambda site: site["bytes"])["place"]
    assert array(service, capture(service, place, plain, "two_types")).tolist() == [0, 0.5, 1]


def test_mpi4pys_arrays_are_captured_and_its_pickles_are_not(service):
    job = capture(service, "MPI_Gather", "/usr/bin/python3", "gathers.py", ranks=2)
    assert array(service, job).tolist() == [0.5, 0.5, 1.5, 1.5]
    job = capture(service, at("object", "gathers.py"), "/usr/bin/python3", "gathers.py", ranks=2)
    assert job["state"] == "failed" and "pickled objects" in job["summary"]
    assert service.request("GET", f"/jobs/{job['id']}/results").status_code == 409


def test_past_the_result_limit_it_keeps_whole_calls_and_says_so(start_service):
    service = start_service("--max-result", "10MiB")
    job = capture(service, "MPI_Gather", gathers(), "large", ranks=2)
    assert job["state"] == "succeeded"
    assert "(raise the service's --max-result), so the result lacks the last 7 calls" in job["summary"]
    assert numpy.array_equal(array(service, job), numpy.arange(3 * 2 * (3 << 17)))


def test_a_recording_keeps_the_capture_for_import_and_shows_damage(service, tmp_path):
    folder = tmp_path / "run"
    assert record(folder, "steps", "--capture", at("root"), ranks=3, program=gathers()).returncode == 0
    job = service.job(int(service.cli("import", folder).stdout))
    assert array(service, job).tolist() == STEPS
    [data] = folder.glob("*/*.gathered")
    data.write_bytes(data.read_bytes()[:-1] + b"\1")
    judged = report(folder)
    assert judged.code == 1
    assert "is missing, damaged or cut off, so the result lacks the last 1 call" in judged.stderr
