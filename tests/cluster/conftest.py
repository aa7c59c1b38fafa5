"""Fixtures: the lab's hosts, and a service on its head node."""

import os
import socket

import pytest
from lab import HEAD, LAB, Host, make_keys
from launchers import write_launchers

PORT = 7420


@pytest.fixture(scope="session", autouse=True)
def all_hosts():
    assert socket.gethostname() == "head" and (LAB / "passwd").samefile("/etc/passwd"), (
        "Run make test-cluster."
    )
    assert os.environ["GATHERBOARD_TEST_BUILDS"]
    make_keys()
    return [Host("node1"), Host("node2")]


@pytest.fixture
def hosts(all_hosts):
    """node1 and node2, which are mended after the test."""
    yield all_hosts
    for host in all_hosts:
        print(*(LAB / f"{host.name}.log").read_text().splitlines()[-20:], sep="\n")
        host.mend()


@pytest.fixture
def serve(start_service, tmp_path):
    """Starts a service with these launchers, the first of which is the default. Hosts reach it by HTTP."""

    def start(**launchers):
        launchers = {name: {"service_url": f"http://head:{PORT}"} | keys for name, keys in launchers.items()}
        file = write_launchers(tmp_path, default=next(iter(launchers)), **launchers)
        return start_service("--launchers", file, "--listen", f"{HEAD}:{PORT}")

    return start
