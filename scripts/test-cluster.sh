#!/usr/bin/env bash
# Tests the launchers on real software, in a lab of namespaces with no route out. Needs root or sudo.
# Usage: test-cluster.sh [--openmpi5] [pytest's options]
# --openmpi5 adds Open MPI 5 from conda-forge, and needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

# Leaves the system's mpicc and mpiexec as they were, and no new service running or enabled.
install_quietly() (
  missing=()
  for package in "$@"; do installed "$package" || missing+=("$package"); done
  [ ${#missing[@]} -gt 0 ] || exit 0
  selections=$(update-alternatives --get-selections | grep -E '^mpi(run|-[^ ]+)? ')
  policy=/usr/sbin/policy-rc.d
  # shellcheck disable=SC2317
  restore() {
    as_root rm -f $policy
    [ ! -e $policy.gatherboard ] || as_root mv $policy.gatherboard $policy
    while read -r name mode value; do
      best=$(update-alternatives --query "$name" | sed -n 's/^Best: //p')
      [ "$mode $best" != "auto $value" ] || as_root update-alternatives --quiet --auto "$name"
    done <<<"$selections"
    for package in "${missing[@]}"; do
      if [ -e "/lib/systemd/system/$package.service" ] && command -v systemctl >/dev/null; then
        as_root systemctl --quiet disable "$package"
      fi
    done
  }
  [ ! -e $policy ] || as_root mv -n $policy $policy.gatherboard
  trap restore EXIT
  printf '#!/bin/sh\nexit 101\n' | as_root install /dev/stdin $policy
  while read -r name _ value; do as_root update-alternatives --quiet --set "$name" "$value"; done <<<"$selections"
  scripts/setup.sh test "${missing[@]}"
)

# Builds the worker and the probe against another MPI. The target folder starts as a copy, so little is built again.
build_worker() {
  local folder=target/cluster/$1
  if [ ! -d "$folder" ]; then
    rm -rf "$folder.new"
    mkdir -p "$folder.new/debug"
    cp -a --reflink=auto target/debug/{.fingerprint,build,deps} "$folder.new/debug"
    cp -a --reflink=auto target/probe "$folder.new"
    # Cargo cleans only a folder with this tag, and writes it only into one that it has made itself.
    echo 'Signature: 8a477f597d28d172789f06886806bc55' >"$folder.new/CACHEDIR.TAG"
    cargo clean --quiet --target-dir "$folder.new" -p mpi-sys
    mv "$folder.new" "$folder"
  fi
  MPICC=$2 cargo build --locked --target-dir "$folder" --bin gatherboard-worker --bin gatherboard
}

scripts/setup.sh test
install_quietly dropbear-bin environment-modules iproute2 libmpich-dev mpich munge openssl slurm-client slurmctld slurmd
cargo build --locked
build_worker mpich /usr/bin/mpicc.mpich
builds=openmpi4,mpich

if [ "${1:-}" = --openmpi5 ]; then
  shift
  prefix=$PWD/target/cluster/openmpi5-prefix
  if [ ! -x "$prefix/bin/patchelf" ]; then
    echo "Installing with micromamba, into $prefix: openmpi patchelf"
    micromamba create -qy -p "$prefix" -c conda-forge openmpi=5 patchelf
  fi
  OMPI_CC=gcc build_worker openmpi5 "$prefix/bin/mpicc"
  # Its library has the same name as Debian's.
  "$prefix/bin/patchelf" --set-rpath "$prefix/lib" target/cluster/openmpi5/debug/gatherboard-worker
  builds+=,openmpi5
fi

# The lab has its own process ids too, so all that it starts ends with it.
as_root unshare --net --uts --mount --ipc --pid --fork --mount-proc --kill-child \
  env GATHERBOARD_TEST_BUILDS=$builds bash tests/cluster/head.sh \
  target/venv/bin/python -B -m pytest -q -p no:cacheprovider tests/cluster "$@"
