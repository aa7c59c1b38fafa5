#!/usr/bin/env bash
# Fuzzes the parsers. Usage: fuzz.sh [SECONDS for each target] [TARGET...]
# An input that fails is kept in fuzz/artifacts/TARGET, and what was learned in fuzz/corpus/TARGET.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-60}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || { echo "Usage: $0 [SECONDS] [TARGET...]" >&2; exit 2; }
targets=("${@:2}")

scripts/setup.sh run
PATH=$PATH:$PWD/target/tools/bin
if ! command -v cargo-fuzz >/dev/null; then
  echo "Installing with cargo, into target/tools: cargo-fuzz"
  cargo install --locked --debug --root target/tools cargo-fuzz
fi
[ ${#targets[@]} -gt 0 ] || mapfile -t targets < <(cargo fuzz list)

# A seed is one line, with printf's escapes.
seeds() {
  case $1 in
    engine) ;;
    # These are the logs of real programs, and are written straight into the corpus.
    recording)
      { scripts/setup.sh test && cargo build --locked --workspace; } >&2
      PYTHONPATH=tests target/venv/bin/python fuzz/recording_seeds.py fuzz/corpus/recording
      ;;
    layout) sed -E 's/.*"layout": (\{.*\}), "errors".*/\1/' crates/rules/tests/data/layouts.jsonl ;;
    *) cat "fuzz/seeds/$1.txt" ;;
  esac
}

# The product's own versions of the libraries.
[ fuzz/Cargo.lock -nt Cargo.lock ] || cp Cargo.lock fuzz/
# Sanitizers need a nightly compiler. Overflow checks and assertions are on.
options=(--sanitizer none --codegen-units 16)
cargo fuzz build "${options[@]}"

failed=()
for target in "${targets[@]}"; do
  mkdir -p "fuzz/corpus/$target"
  number=0
  seeds "$target" | while IFS= read -r line; do
    printf %b "$line" >"fuzz/corpus/$target/seed-$((++number))"
  done
  log=fuzz/target/$target.log
  limits=(-max_total_time="$seconds" -timeout=30)
  # With no seeds, inputs would stay too short to nest datatypes.
  [ "$target" != engine ] || limits+=(-len_control=0 -max_len=128)
  if cargo fuzz run "${options[@]}" "$target" -- "${limits[@]}" >"$log" 2>&1; then
    echo "$target: $(grep DONE "$log")"
  else
    tail -n 60 "$log"
    failed+=("$target")
  fi
done
[ ${#failed[@]} = 0 ] || { echo "Failed: ${failed[*]}" >&2; exit 1; }
