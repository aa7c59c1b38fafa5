"""Replays at sizes that overflow an int, in bytes or in elements."""

import pytest

INT_MAX = 2**31 - 1


def verified(service, layout):
    """The values compared for each rank, all of which must be right."""
    job = service.wait(service.submit(kind="replay", layout=layout, store=False), seconds=280)
    assert job["state"] == "succeeded", job["summary"]
    outcome = service.get(f"/jobs/{job['id']}/replay").json()
    assert len(outcome["pieces"]) > 1
    assert all(piece["bytes"] <= INT_MAX for piece in outcome["pieces"])
    assert outcome["observed_hits"] == []
    assert all(one["wrong"] == 0 for one in outcome["deliveries"])
    return [one["values"] for one in outcome["deliveries"]]


@pytest.mark.parametrize("count", [180_000_000, 300_000_000])
@pytest.mark.parametrize("collective", ["allreduce", "reduce", "bcast"])
def test_hundreds_of_millions_of_doubles(service, collective, count):
    layout = {"collective": collective, "datatype": "MPI_DOUBLE", "count": count, "ranks": 2}
    assert verified(service, layout) == [count] * (1 if collective == "reduce" else 2)


def test_a_gatherv_of_more_elements_than_an_int_counts(service):
    counts, displs = [2_200_000_000, 100_000_000], [0, 2_200_000_000]
    layout = {"collective": "gatherv", "datatype": "MPI_CHAR", "counts": counts, "displs": displs}
    assert verified(service, layout | {"large_count": True, "buffer_len": sum(counts)}) == counts
