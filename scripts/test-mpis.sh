#!/usr/bin/env bash
# Runs the whole trace suite on other MPIs than the system's, with no network but loopback.
# Usage: test-mpis.sh [openmpi5|mpich5|abi|intel]...
set -euo pipefail
cd "$(dirname "$0")/.."

names=("$@")
[ $# -gt 0 ] || names=(openmpi5 mpich5 abi intel)
[ "$(id -u)" = 0 ] && sudo=() || sudo=(sudo)
failed=()
for name in "${names[@]}"; do
  echo "The trace suite on $name"
  # From PyPI, only Intel MPI has Fortran, without mpi_f08 for gfortran, and there is no mpi4py for the standard ABI.
  case $name in
    # Two more tests need an MPI_Reduce that returns before its root has called it, and an MPI that reuses no freed block.
    intel) chosen="not 2008 and not skipped_by_root and not may_have_been_freed" ;;
    abi) chosen="not fortran and not python" ;;
    *) chosen="not fortran" ;;
  esac
  "${sudo[@]}" unshare --net env GATHERBOARD_TEST_MPI="$name" sh -ec 'ip link set lo up; exec "$@"' sh \
    target/venv/bin/python -B -m pytest -q -p no:cacheprovider --tb=short -k "$chosen" tests/test_trace_*.py || failed+=("$name")
done
[ ${#failed[@]} = 0 ] || { echo "Failed: ${failed[*]}" >&2; exit 1; }
