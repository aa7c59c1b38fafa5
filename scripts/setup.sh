#!/usr/bin/env bash
# Installs what is missing, after saying so. Usage: setup.sh run|test [further Debian packages]
set -euo pipefail
cd "$(dirname "$0")/.."

purpose=${1:?give run or test}
shift
# Open MPI wants ssh even on one host. The examples are in Python.
packages=(build-essential pkg-config libclang-dev libopenmpi-dev libssl-dev openmpi-bin openssh-client python3 "$@")
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || command -v initdb >/dev/null || packages+=(postgresql)
if [ "$purpose" = test ]; then
  packages+=(chromium curl gfortran haproxy iproute2 libjemalloc2 openssl pgbouncer postgresql-client python3-mpi4py python3-numpy python3-pandas python3-venv)
fi

if ! command -v cargo >/dev/null; then
  echo "Gatherboard needs Rust 1.95 or later: see https://rustup.rs" >&2
  exit 1
fi

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

if command -v dpkg-query >/dev/null; then
  missing=()
  for package in "${packages[@]}"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  if [ ${#missing[@]} -gt 0 ]; then
    echo "Installing with apt-get: ${missing[*]}"
    as_root apt-get update -q
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${missing[@]}"
  fi
else
  echo "This system has no apt-get. Make sure that it has its own versions of: ${packages[*]}" >&2
fi

[ "$purpose" = test ] || exit 0

if ! cargo fmt --version >/dev/null 2>&1 || ! cargo clippy --version >/dev/null 2>&1; then
  echo "Installing with rustup: rustfmt clippy"
  rustup component add rustfmt clippy
fi

# The system's Python, because its mpi4py is built against the system's MPI.
if ! cmp -s tests/requirements.txt target/venv/requirements.txt; then
  echo "Installing with pip, into target/venv: tests/requirements.txt"
  /usr/bin/python3 -m venv --system-site-packages target/venv
  target/venv/bin/python -m pip install -q -r tests/requirements.txt
  cp tests/requirements.txt target/venv/
fi

scripts/install-mpi.sh mpich openmpi intel

# OASIS's schema for SARIF 2.1.0, which this crate carries.
if [ ! -s target/venv/sarif-schema.json ]; then
  echo "Fetching with cargo, for its copy of the SARIF schema: serde-sarif"
  cargo info --quiet serde-sarif@0.8.0 >/dev/null
  schemas=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/serde-sarif-0.8.0/src/schema.json)
  cp "${schemas[0]}" target/venv/sarif-schema.json
fi
