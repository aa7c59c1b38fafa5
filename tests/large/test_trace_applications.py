"""Real applications, as Debian builds them, draw no false alarm and have their messages checked."""

import pytest
from applications import gromacs, lammps
from traced import trace


@pytest.mark.parametrize("application", [lammps, gromacs])
def test_it_draws_no_error_or_warning(application, tmp_path):
    traced = trace(4, *application(tmp_path, 200))
    traced.assert_passed()
    assert {finding["severity"] for finding in traced.report["findings"]} <= {"note"}
    coverage = traced.report["coverage"]
    assert coverage["calls"] > 5000
    assert (coverage["signatures"], coverage["unseen"]) == (1, [])
    assert coverage["bounds"] > 0.5
