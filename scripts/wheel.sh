#!/usr/bin/env bash
# Builds target/package/gatherboard-VERSION-py3-none-manylinux_2_28_x86_64.whl and prints its path. Needs micromamba.
# Usage: wheel.sh [Cargo's PROFILE, by default release]
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

profile=${1:-release}
work=$PWD/target/wheel
target=x86_64-unknown-linux-gnu
built=$work/$target/${profile/#dev/debug}
[ "$(uname -m)" = x86_64 ] || { echo "The wheel is built on x86-64 only." >&2; exit 1; }
scripts/setup.sh run python3-venv >&2
scripts/install-mpi.sh mpich >&2

# The system's compiler, with glibc 2.28's headers and libraries, and an OpenSSL that was built for them.
conda=$work/sysroot
if [ ! -e "$work/openssl/lib/libssl.a" ]; then
  command -v micromamba >/dev/null || { echo "The wheel needs micromamba, to get glibc 2.28 from conda-forge." >&2; exit 1; }
  echo "Installing with micromamba, into $conda: sysroot_linux-64 libopenssl-static" >&2
  micromamba create -qy -p "$conda" -c conda-forge sysroot_linux-64=2.28 libopenssl-static=3 >&2
  mkdir -p "$work/openssl/lib"
  ln -sfn "$conda/include" "$work/openssl/include"
  # It would look for its settings and certificates in this folder. Slashes keep the strings' lengths.
  FROM=$conda perl -0777 -pe 's{\Q$ENV{FROM}\E}{"/" x (length($ENV{FROM}) - 3) . "etc"}ge' \
    "$conda/lib/libcrypto.a" >"$work/openssl/lib/libcrypto.a"
  cp "$conda/lib/libssl.a" "$work/openssl/lib"
fi
sysroot=$conda/x86_64-conda-linux-gnu/sysroot
cat >"$work/cc" <<END
#!/bin/sh
exec cc --sysroot="$sysroot" -B"$sysroot/usr/lib64" -L"$sysroot/usr/lib64" -L"$sysroot/lib64" -Wl,--allow-shlib-undefined "\$@"
END
chmod +x "$work/cc"
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$work/cc CC_x86_64_unknown_linux_gnu=$work/cc
export OPENSSL_DIR=$work/openssl OPENSSL_STATIC=1

if [ ! -x "$work/venv/bin/patchelf" ]; then
  echo "Installing with pip, into $work/venv: patchelf wheel" >&2
  python3 -m venv "$work/venv"
  "$work/venv/bin/python" -m pip install -q patchelf wheel >&2
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
version=$(cargo pkgid -p gatherboard | sed 's/.*[#@]//')
bin=$stage/gatherboard-$version.data/scripts
info=$stage/gatherboard-$version.dist-info
options=(--locked --profile "$profile" --target $target --target-dir "$work")
# Usage: build FAMILY MPICC [Cargo's options]
build() {
  # It does not notice a change of MPICC. Cargo cleans only a folder with this tag.
  echo 'Signature: 8a477f597d28d172789f06886806bc55' >"$work/CACHEDIR.TAG"
  cargo clean --quiet "${options[@]}" -p mpi-sys
  MPICC=$2 cargo build "${options[@]}" --bin gatherboard-worker "${@:3}"
  install -D -s "$built/gatherboard-worker" "$bin/gatherboard-worker-$1"
  # See server/src/launch/worker.rs.
  # shellcheck disable=SC2016
  "$work/venv/bin/patchelf" --set-rpath '$ORIGIN/mpi' "$bin/gatherboard-worker-$1"
}
build openmpi "$(command -v mpicc.openmpi || echo mpicc)" --bin gatherboard
install -s "$built/gatherboard" "$bin"
build mpich "$PWD/target/mpi/mpich/bin/mpicc"

probe=$(find "$work" -path '*/release/libgatherboard_probe.so')
newest=$(objdump -T "$bin"/* "$probe" | grep -o 'GLIBC_2[0-9.]*' | sort -uV | tail -1)
[ "$(printf '%s\n' "$newest" GLIBC_2.28 | sort -V | tail -1)" = GLIBC_2.28 ] || { echo "The binaries need $newest." >&2; exit 1; }

(cd python && git ls-files -z gatherboard | xargs -0 cp --parents -t "$stage")
install -D -m 644 -t "$info/licenses" LICENSE-MIT LICENSE-APACHE
python3 packaging/licences.py >"$info/licenses/LICENSE-THIRD-PARTY"
printf '\nOpenSSL 3 is linked in. It is under the Apache License 2.0, which is in LICENSE-APACHE.\n' >>"$info/licenses/LICENSE-THIRD-PARTY"
{ sed "s/@VERSION@/$version/" packaging/METADATA; echo; cat README.md; } >"$info/METADATA"
printf 'Wheel-Version: 1.0\nGenerator: wheel.sh\nRoot-Is-Purelib: false\nTag: py3-none-manylinux_2_28_x86_64\n' >"$info/WHEEL"
mkdir -p target/package
"$work/venv/bin/python" -m wheel pack "$stage" -d target/package >&2
echo "$PWD/target/package/gatherboard-$version-py3-none-manylinux_2_28_x86_64.whl"
