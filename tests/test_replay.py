"""Layouts executed on real MPI ranks."""

import json
import re
import struct

import pytest
from harness import EXAMPLES

COLUMN = {
    "resized": {
        "lb": 0,
        "extent": 8,
        "of": {"vector": {"count": 2, "blocklength": 1, "stride": 3, "of": "double"}},
    }
}
RECORD = {"struct": {"fields": [{"offset": 0, "of": "int"}, {"offset": 8, "of": "double"}]}}


def example(name):
    return json.loads((EXAMPLES / "layouts" / f"{name}.json").read_text())


def replay(service, layout, **spec):
    job = service.run(kind="replay", layout=layout, **spec)
    return job, service.get(f"/jobs/{job['id']}/replay").json()


def values(service, job, code):
    return [value for (value,) in struct.iter_unpack(code, service.result(job))]


def rules(service, job):
    return [finding["rule"] for finding in service.report(job)["findings"]]


def test_the_short_buffer_is_observed(service):
    job, outcome = replay(service, example("short-buffer"))
    assert (job["state"], job["verdict"]) == ("succeeded", "errors")
    assert "rank 3 wrote 3 elements past the end" in job["summary"]
    assert rules(service, job) == ["buffer-overrun", "guard-damaged"]
    [hit] = outcome["observed_hits"]
    assert (hit["rank"], hit["elements"], hit["touched"]) == (3, {"start": 10, "end": 13}, 12)
    assert outcome["predicted_hits"] == [hit]
    sent = [100 * (rank + 1) + i for rank, count in enumerate([1, 2, 4, 6]) for i in range(count)]
    assert values(service, job, "i") == sent
    blocks = [(one["count"], one["displacement"]) for one in service.contributions(job)]
    assert blocks == [(1, 0), (2, 1), (4, 3), (6, 7)]


def test_the_corrected_buffer_passes(service):
    job, outcome = replay(service, example("short-buffer") | {"buffer_len": 13})
    assert (job["state"], job["verdict"], outcome["observed_hits"]) == ("succeeded", "passed", [])


def test_shared_edges_arrive_and_still_warn(service):
    layout = example("overlapping-scatter")
    job, _ = replay(service, layout)
    assert (job["state"], job["verdict"]) == ("succeeded", "warnings")
    assert rules(service, job) == ["read-overlap"]
    blocks = zip(layout["displs"], layout["counts"], strict=True)
    assert values(service, job, "d") == [1000 + at + i for at, count in blocks for i in range(count)]


def test_columns_arrive_through_a_rebuilt_type(service):
    job, _ = replay(service, example("columns"))
    assert job["verdict"] == "passed"
    sent = [100 * (rank + 1) + i for rank, count in enumerate([15, 10, 10]) for i in range(count)]
    assert values(service, job, "d") == sent


def test_an_overlap_loses_one_of_the_two_values(service):
    layout = {"collective": "gatherv", "datatype": "int", "counts": [4, 2, 1], "displs": [0, 3, 5]}
    job, outcome = replay(service, layout)
    assert job["state"] == "succeeded"
    assert rules(service, job) == ["write-overlap", "checksum-mismatch"]
    assert sum(one["wrong"] for one in outcome["deliveries"]) == 1
    assert [one["predicted_intact"] for one in outcome["deliveries"]] == [False, False, True]


def test_a_read_past_the_end_shows_at_the_receivers(service):
    job, outcome = replay(service, example("column-not-resized"))
    assert job["state"] == "succeeded"
    assert [one["wrong"] for one in outcome["deliveries"]] == [0, 3, 4, 4]
    hits = [(hit["rank"], hit["written"], hit["touched"]) for hit in outcome["observed_hits"]]
    assert hits == [(1, False, 24), (2, False, 32), (3, False, 32)]


def test_a_write_before_the_start_on_an_intercommunicator(service):
    layout = {"collective": "gatherv", "datatype": "int", "counts": [2, 2], "displs": [-2, 0]}
    _, outcome = replay(service, layout | {"inter": True, "buffer_len": 4, "buffer_offset_bytes": 4})
    [hit] = outcome["observed_hits"]
    assert (hit["rank"], hit["bytes"]) == (0, {"start": -8, "end": -4})


@pytest.mark.parametrize(
    ("change", "rule", "reason"),
    [
        ({"rank_counts": [1, 2, 4, 9], "buffer_len": 13}, "count-mismatch", "hang or abort"),
        ({"displs": [0, 1, 3, 2_000_000_000]}, "buffer-overrun", "outside its buffer"),
    ],
)
def test_what_cannot_be_contained_is_not_run(service, change, rule, reason):
    job, outcome = replay(service, example("short-buffer") | change)
    assert (job["state"], job["verdict"], rules(service, job)) == ("failed", "errors", [rule])
    assert reason in job["summary"]
    assert reason in outcome["refusal"]
    assert outcome["deliveries"] == []
    checks = {check["rule"]: check["outcome"] for check in service.report(job)["checks"]}
    assert checks["guard-damaged"] == "unchecked"


def test_too_much_memory_is_refused_with_both_numbers(service):
    layout = {"collective": "bcast", "datatype": "double", "count": 10**14, "ranks": 2, "large_count": True}
    job, _ = replay(service, layout)
    assert job["state"] == "failed"
    needed, free = map(int, re.findall(r"(\d+) bytes", job["summary"]))
    assert needed > 16 * 10**14 > free > 0


def test_pieces_too_small_to_list_are_refused(service):
    layout = {"collective": "bcast", "datatype": "char", "count": 20_000, "ranks": 1}
    job, outcome = replay(service, layout, piece_bytes=1)
    assert (job["state"], job["verdict"]) == ("failed", "unchecked")
    assert "Raise piece_bytes" in outcome["refusal"]


@pytest.mark.parametrize("collective", ["allreduce", "reduce", "bcast"])
def test_one_block_goes_in_pieces(service, collective):
    layout = {"collective": collective, "datatype": "double", "count": 999, "ranks": 3, "root": 2}
    job, outcome = replay(service, layout, piece_bytes=3000)
    assert job["verdict"] == "passed"
    pieces = [(piece["first_item"], piece["items"]) for piece in outcome["pieces"]]
    assert pieces == [(0, 375), (375, 375), (750, 249)]
    copies = [3000 + i for i in range(999)] * 3
    sums = [6000 + 3 * i for i in range(999)]
    assert values(service, job, "d") == (copies if collective == "bcast" else sums)


@pytest.mark.parametrize(
    "layout",
    [
        {"collective": "gatherv", "datatype": "char", "counts": [70, 0, 50], "displs": [60, 0, 0]},
        {"collective": "scatter", "datatype": RECORD, "count": 5, "ranks": 2, "in_place": True},
        {
            "collective": "allgather",
            "datatype": COLUMN,
            "count": 1,
            "ranks": 3,
            "rank_datatype": "double",
            "rank_counts": [2, 2, 2],
        },
        {"collective": "alltoall", "datatype": "long", "count": 3, "ranks": 3, "in_place": True},
        {
            "collective": "alltoallv",
            "datatype": "int",
            "counts": [[9, 2], [0, 7]],
            "displs": [[3, 0], [0, 1]],
        },
        {
            "collective": "allreduce",
            "datatype": "MPI_DOUBLE_INT",
            "count": 9,
            "ranks": 3,
            "reduce_op": "MPI_MAXLOC",
        },
    ],
    ids=lambda layout: layout["collective"],
)
def test_pieces_give_the_same_result_as_one_call(service, layout):
    (whole, once), (split, several) = replay(service, layout), replay(service, layout, piece_bytes=40)
    assert [whole["verdict"], split["verdict"]] == ["passed", "passed"]
    assert len(once["pieces"]) == 1 < len(several["pieces"])
    assert service.result(whole) == service.result(split) != b""


@pytest.mark.parametrize(
    ("layout", "result"),
    [
        ({"collective": "scatterv", "counts": [2, 1], "displs": [1, 0]}, [11, 12, 10]),
        ({"collective": "allreduce", "count": 2, "ranks": 2}, [30, 32]),
        ({"collective": "alltoallv", "counts": [[1, 2]], "displs": [[2, 0]]}, [10, 20, 21]),
    ],
    ids=["scatterv", "allreduce", "alltoallv"],
)
def test_between_two_groups(service, layout, result):
    job, _ = replay(service, layout | {"datatype": "int", "inter": True})
    assert (job["verdict"], job["ranks"], values(service, job, "i")) == ("passed", 3, result)


def test_a_result_of_several_chunks_is_stored_or_not(service):
    layout = {"collective": "gather", "datatype": "long", "count": 300_000, "ranks": 2}
    kept, _ = replay(service, layout)
    assert values(service, kept, "q") == [*range(1_000_000, 1_300_000), *range(2_000_000, 2_300_000)]
    dropped, _ = replay(service, layout, store=False)
    assert (dropped["verdict"], dropped["result_bytes"]) == ("passed", 0)
    sums = [[one["checksum"] for one in service.contributions(job)] for job in (kept, dropped)]
    assert sums[0] == sums[1]


def test_the_command(service):
    done = service.cli("replay", EXAMPLES / "layouts/short-buffer.json", text=True)
    assert done.returncode == 1
    assert "    3  yes        yes       wrote 12 bytes, in elements 10 to 12\n" in done.stdout
    assert "/jobs/" in done.stderr
    done = service.cli("replay", "--json", "--counts", "{2, 1}", "--buffer-len", 3)
    assert done.returncode == 0
    assert json.loads(done.stdout)["replay"]["deliveries"][1]["observed"] == ["20"]
