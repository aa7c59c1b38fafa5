"""A trace's messages from rank to rank, their sizes, and how well it used its ranks."""

import re

import pytest
from traced import PROGRAMS, build


def traced(service, case):
    return service.run(
        kind="trace", ranks=3, command=[str(build("traffic.c", "-g")), case], cwd=str(PROGRAMS)
    )["id"]


def test_pairs_sizes_and_load_balance_are_the_programs_own(service):
    job = traced(service, "last_rank_is_slow")
    traffic = service.get(f"/jobs/{job}/traffic").json()
    assert traffic["pairs"] == [
        {"from": rank, "to": (rank + 1) % 3, "messages": 4, "bytes": 32 * (rank + 1)} for rank in range(3)
    ]
    rows = service.get(f"/jobs/{job}/traffic.csv").text.splitlines()
    assert rows == ["from,to,messages,bytes", "0,1,4,32", "1,2,4,64", "2,0,4,96"]
    sizes = [row.split(",") for row in service.get(f"/jobs/{job}/sizes.csv").text.splitlines()]
    assert [row[3:] for row in sizes if row[1] == "MPI_Sendrecv"] == [["8", "15", "4"], ["16", "31", "8"]]

    said = "".join(entry["text"] for entry in service.get(f"/jobs/{job}/logs").json()["logs"])
    worked = [float(seconds) for seconds in re.findall(r"worked (\S+)", said)]
    figures = traffic["efficiency"]
    assert figures["load_balance"] == pytest.approx(sum(worked) / 3 / max(worked), abs=0.05)
    assert figures["parallel"] == pytest.approx(figures["load_balance"] * figures["communication"])


def test_pairs_have_the_ranks_of_the_world_whatever_the_communicator(service):
    pairs = service.get(f"/jobs/{traced(service, 'on_another_communicator')}/traffic").json()["pairs"]
    assert pairs == [{"from": 0, "to": 2, "messages": 1, "bytes": 4}]
