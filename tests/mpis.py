"""The MPIs that programs are built with and traced on. scripts/install-mpi.sh installs all but the system's."""

import os
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT

# Some of them have no setting that keeps them on loopback.
LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"]


@dataclass(frozen=True)
class Mpi:
    name: str
    bin: Path
    c: str = "mpicc"
    cxx: str = "mpicxx"
    fortran: str | None = None

    def compiler(self, source):
        name, *options = {".c": self.c, ".cpp": self.cxx, ".F90": self.fortran}[Path(source).suffix].split()
        return [self.bin / name, *(option.format(self.bin.parent) for option in options)]

    @property
    def python(self):
        return self.bin / "python3"

    @property
    def env(self):
        """What its compilers, and a user's own launch line, need."""
        return {
            # On shared memory alone, its MPI_Comm_spawn crashes.
            "intel": {
                "I_MPI_ROOT": str(self.bin.parent),
                "I_MPI_FABRICS": "shm:ofi",
                "FI_PROVIDER": "tcp",
                "FI_TCP_IFACE": "lo",
            },
            "openmpi5": {
                "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
                "OMPI_MCA_opal_event_include": "poll",
            },
        }.get(self.name, {})


def installed(name):
    return ROOT / "target" / "mpi" / name / "bin"


SYSTEM = Mpi("system", Path("/usr/bin"), fortran="mpifort")
OTHERS = [
    Mpi("openmpi5", installed("openmpi")),
    Mpi("mpich5", installed("mpich")),
    Mpi("abi", installed("mpich"), "mpicc_abi", "mpicxx_abi"),
    Mpi(
        "intel",
        installed("intel"),
        "mpigcc",
        "mpigxx",
        fortran="mpif90 -I{}/include/mpi/gfortran/11.1.0 -Wl,--no-as-needed",
    ),
]
# The one that the trace suite runs on.
CHOSEN = {mpi.name: mpi for mpi in [SYSTEM, *OTHERS]}[os.environ.get("GATHERBOARD_TEST_MPI", "system")]
