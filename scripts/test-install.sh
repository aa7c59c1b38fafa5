#!/usr/bin/env bash
# Tests the .deb, the wheel, and `cargo install` of the last commit. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh test adduser iproute2 postgresql systemd
package=$(scripts/package.sh)
wheel=$(scripts/wheel.sh "${PROFILE:-release}")

scratch=$(mktemp -d)
# Cargo keeps a copy of each repository under that one's name, so this name is one to clean up by.
name=gatherboard-${scratch##*.}
trap 'rm -rf "$scratch" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$name"-*' EXIT
git clone -q --bare . "$scratch/$name"
if [ ! -d target/install ]; then
  # The libraries are built already.
  mkdir target/install
  cp -a target/release target/install/
fi
# Cargo takes a git checkout for unchanging, and would install what it built from an earlier commit.
# It cleans only a folder with this tag.
echo 'Signature: 8a477f597d28d172789f06886806bc55' >target/install/CACHEDIR.TAG
cargo clean --quiet --release --workspace --target-dir target/install
rm -rf target/install/probe
cargo install --locked --force --git "file://$scratch/$name" --root target/install/root \
  --target-dir "$PWD/target/install" gatherboard gatherboard-worker

# The tests make namespaces to install in, which takes root.
[ "$(id -u)" = 0 ] && sudo=() || sudo=(sudo)
"${sudo[@]}" env GATHERBOARD_TEST_DEB="$package" GATHERBOARD_TEST_WHEEL="$wheel" \
  GATHERBOARD_TEST_INSTALLED="$PWD/target/install/root/bin" \
  target/venv/bin/python -B -m pytest -q -p no:cacheprovider tests/install "$@"
