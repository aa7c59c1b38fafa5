"""Records programs under the user's own mpiexec, and judges the recordings."""

import json
import subprocess

from harness import GATHERBOARD
from traced import PROGRAMS, Traced, build, no_service

# What a user's own launch line needs on a small machine, as any user.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader,tcp",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "EVENT_NOEPOLL": "1",
}


def launched():
    return build("launched.c", "-g")


def run(*words, cwd=PROGRAMS, env=None, **options):
    words, env = [str(word) for word in words], no_service(**OPEN_MPI | (env or {}))
    return subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True, timeout=120, **options)


def recorder(folder, *options):
    return [str(word) for word in (GATHERBOARD, "record", "--out", folder, *options, "--")]


def record(folder, case, *options, ranks=2, program=None, **keywords):
    return run("mpiexec", "-n", ranks, *recorder(folder, *options), program or launched(), case, **keywords)


def report(folder, *options):
    done = run(GATHERBOARD, "report", folder, "--json", *options, cwd="/")
    assert done.stdout, done.stderr
    return Traced(done.returncode, json.loads(done.stdout), done.stderr)


def suppressions(folder, *pairs):
    """A file with a suppression for each rule and glob."""
    tables = [
        f'[[suppress]]\nrule = "{rule}"\nin = "{glob}"\nreason = "Known <here>"\n' for rule, glob in pairs
    ]
    (folder / "known.toml").write_text("\n".join(tables))
    return folder / "known.toml"
