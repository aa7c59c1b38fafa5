"""A core set of traces and recordings on each other MPI, with one build. `make test-cluster` has the whole suite."""

import json

import pytest
from mpis import LOOPBACK_ONLY, OTHERS
from recorded import recorder, report, run
from traced import IMPATIENT, Traced, build, command

each_mpi = pytest.mark.parametrize("mpi", OTHERS, ids=lambda mpi: mpi.name)


def trace(*program, options=(), **keywords):
    """Nothing names the MPI: its launcher is found from the program."""
    done = run(*LOOPBACK_ONLY, *command(2, *program, options=["--json", *options]), **keywords)
    assert done.stdout, done.stderr
    return Traced(done.returncode, json.loads(done.stdout), done.stderr)


def launched(mpi):
    return build("launched.c", "-g", mpi=mpi)


@each_mpi
def test_a_correct_program_gets_its_stdin_and_passes(mpi):
    traced = trace(launched(mpi), "doubles_stdin", input="21\n")
    traced.assert_passed()
    assert "42\n" in traced.stderr
    traced = trace(launched(mpi), "steady", env={"STEPS": "20"})
    traced.assert_passed()
    assert (traced.report["coverage"]["calls"], traced.report["coverage"]["signatures"]) == (200, 1)


@each_mpi
def test_an_overrun_and_a_hang_are_stopped_with_no_word_from_the_launcher(mpi):
    for case, rule in [("overruns", "buffer-overrun"), ("hangs", "stall")]:
        traced = trace(launched(mpi), case, options=IMPATIENT)
        traced.only(rule, "launched.c", case)
        assert traced.stderr.removeprefix("hanging").lstrip().startswith("launched.c:"), traced.stderr


@each_mpi
def test_an_mpmd_line_is_recorded(mpi, tmp_path):
    part = ["-n", 1, *recorder(tmp_path), launched(mpi), "mismatched"]
    done = run(*LOOPBACK_ONLY, mpi.bin / "mpiexec", *part, ":", *part, env=mpi.env)
    assert done.returncode == 0, done.stderr
    report(tmp_path).only("op-mismatch", "launched.c", "mismatched")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rank-0", "rank-1"]


# mpi4py's wheel has no module for the standard ABI.
@pytest.mark.parametrize("mpi", [mpi for mpi in OTHERS if mpi.name != "abi"], ids=lambda mpi: mpi.name)
def test_mpi4py_is_traced(mpi):
    trace(mpi.python, "dtypes.py", "ints").only("type-mismatch", "dtypes.py", "ints")


@pytest.mark.parametrize("mpi", [mpi for mpi in OTHERS if mpi.fortran], ids=lambda mpi: mpi.name)
def test_fortran_is_traced(mpi):
    program = build("bindings.F90", "-g", "-DBINDING=90", "-fallow-argument-mismatch", "-w", mpi=mpi)
    trace(program, "none").assert_passed()
    trace(program, "allocatable").only("buffer-overrun", "bindings.F90", "allocatable")


def mpi_4(case):
    [mpich] = [mpi for mpi in OTHERS if mpi.name == "mpich5"]
    return trace(build("mpi4.c", "-g", mpi=mpich), case, options=IMPATIENT)


@pytest.mark.parametrize(
    ("case", "rule", "mark"),
    [
        ("ops_differ", "op-mismatch", "persistent"),
        ("changed", "in-flight-reuse", "persistent"),
        ("too_long", "buffer-overrun", "too_long"),
    ],
)
def test_sessions_persistent_collectives_and_large_counts_are_checked(case, rule, mark):
    mpi_4(case).only(rule, "mpi4.c", mark)


def test_partitioned_calls_are_named_as_unseen():
    plain, partitioned = mpi_4("plain"), mpi_4("partitioned")
    plain.assert_passed()
    assert (plain.report["findings"], plain.unchecked) == ([], {})
    assert partitioned.report["coverage"]["unseen"] == ["MPI_Precv_init", "MPI_Psend_init"]
    assert partitioned.errors == [] and "No errors found" in partitioned.stderr
