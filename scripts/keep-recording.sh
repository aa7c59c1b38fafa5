#!/usr/bin/env bash
# Records tests/programs/kept.c into tests/upgrade/recordings/format-N, which later versions must read.
# Until its format is released, a recording may be made again. Build first, with `cargo build --workspace`.
set -euo pipefail
cd "$(dirname "$0")/.."

format=$(sed -n 's/^pub const VERSION: u64 = \([0-9]*\);/\1/p' crates/trace-format/src/lib.rs)
kept=$PWD/tests/upgrade/recordings/format-$format
scratch=$(mktemp -d /tmp/kept.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
cp tests/programs/kept.c target/debug/gatherboard "$scratch"
cd "$scratch"
mpicc -g kept.c -o kept
# Namespaces give it a plain host name, and no network but loopback.
unshare --map-root-user --uts --net sh -ec 'hostname node; ip link set lo up
  mpiexec --allow-run-as-root --oversubscribe -n 2 ./gatherboard record --out run -- ./kept'
rm -rf "$kept"
mkdir -p "${kept%/*}"
cp -r run "$kept"
echo "$kept"
