"""A table's summary is that of every row, whenever its chunks are digested."""

import os

import numpy as np
import pytest
from harness import until

CORES = len(os.sched_getaffinity(0))
ROWS = 300_000
LARGE = "coalesce(raw_bytes, block_bytes) >= 512 << 10"


def start(service, ranks, gate):
    """A job in which rank 0 writes 5 MB at once, and as much again once `gate` exists."""
    rows = gate.with_name("rows")
    rows.write_text("".join(f"{n},site{n % 7},{n % 1000 / 8}\n" for n in range(ROWS)))
    script = f"[ $GATHERBOARD_RANK = 0 ] || exit 0; cat {rows}; until [ -e {gate} ]; do sleep 0.05; done; cat {rows}"
    job = service.submit(
        ranks=ranks, command=["sh", "-c", f"echo n,site,x; {script}"], output={"format": "csv"}
    )
    until(lambda: service.job(job)["result_rows"] == ROWS)
    return job


def undigested(service, job):
    return int(
        service.sql(f"SELECT count(*) FROM chunks WHERE job_id = {job} AND {LARGE} AND summary IS NULL")
    )


def check_summary(service, job, times):
    n, site, x = service.get(f"/jobs/{job}/results/summary", partial="true").json()["columns"]
    index = np.tile(np.arange(ROWS), times)
    assert (site["numbers"], site["text"]) == (0, len(index))
    for column, values in [(n, index), (x, index % 1000 / 8)]:
        assert [column["mean"], column["deviation"]] == pytest.approx([values.mean(), values.std(ddof=1)])
        assert column["numbers"] == sum(point["rows"] for point in column["points"]) == len(values)
        for point in column["points"]:
            stretch = values[point["index"] :][: point["rows"]]
            assert (point["min"], point["max"]) == (stretch.min(), stretch.max())


def test_text_from_a_rank_on_every_core_is_summarised_after_the_job(service, tmp_path):
    job = start(service, CORES, tmp_path / "gate")
    (tmp_path / "gate").touch()
    assert service.wait(job)["state"] == "succeeded"
    assert undigested(service, job) > 0
    until(lambda: service.sql(f"SELECT 1 FROM details WHERE job_id = {job} AND kind = 'columns'"))
    check_summary(service, job, 2)


def test_a_service_that_stops_right_after_a_job_stores_its_summary_first(start_service, tmp_path):
    own = start_service()
    job = start(own, CORES, tmp_path / "gate")
    (tmp_path / "gate").touch()
    assert own.wait(job)["state"] == "succeeded"
    assert own.stop() == 0
    own.start()
    assert own.sql(f"SELECT count(*) FROM details WHERE job_id = {job} AND kind = 'columns'") == "1"


def test_a_look_at_a_running_job_has_its_text_digested(service, tmp_path):
    job = start(service, CORES, tmp_path / "gate")
    assert undigested(service, job) > 0
    check_summary(service, job, 1)
    until(lambda: undigested(service, job) == 0)
    check_summary(service, job, 1)
    (tmp_path / "gate").touch()
    assert service.wait(job)["state"] == "succeeded"
    assert undigested(service, job) == 0
    check_summary(service, job, 2)


def test_with_a_core_to_spare_text_is_digested_as_it_arrives(service, tmp_path):
    job = start(service, 1, tmp_path / "gate")
    assert (undigested(service, job) == 0) == (CORES > 1)
    (tmp_path / "gate").touch()
    assert service.wait(job)["state"] == "succeeded"
    check_summary(service, job, 2)
