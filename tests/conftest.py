"""Fixtures: one service that most tests share, and a way to start others."""

import shutil
import tempfile
from pathlib import Path

import pytest
from harness import Service


@pytest.fixture(scope="session")
def commons():
    """A folder that other users can pass through, as pytest's own cannot be."""
    folder = Path(tempfile.mkdtemp(prefix="gb-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def service(commons):
    running = Service(commons / "common", "--test-hooks")
    yield running
    assert running.stop() == 0


@pytest.fixture(autouse=True)
def no_job_outlives_its_test(request):
    """A job that a failed test left waiting would hold up the tests after it."""
    shared = request.getfixturevalue("service") if "service" in request.fixturenames else None
    yield
    for state in ["queued", "running"] if shared else []:
        for job in shared.get("/jobs", state=state).json()["jobs"]:
            shared.request("POST", f"/jobs/{job['id']}/cancel")


@pytest.fixture
def start_service(commons):
    """Starts services of the test's own: `start_service(*options, data_dir=None, env=None)`."""
    started = []

    def start(*options, data_dir=None, **keywords):
        if data_dir is None:
            folder = Path(tempfile.mkdtemp(dir=commons))
            folder.chmod(0o755)
            data_dir = folder / "data"
        started.append(Service(data_dir, *options, **keywords))
        return started[-1]

    yield start
    for running in reversed(started):
        running.stop()
