PYTHON := target/venv/bin/python
RELEASE := GATHERBOARD_TEST_BIN=$(CURDIR)/target/release
SERVE_FLAGS ?=
# Cargo's profile for the wheel.
PROFILE ?= release

.PHONY: run test lint test-large test-cluster test-install bench fuzz package wheel test-setup release

run:
	@scripts/setup.sh run
	cargo build --locked --release
	exec target/release/gatherboard serve --examples $(SERVE_FLAGS)

test: lint
	cargo test --locked --workspace
	cargo build --locked --workspace
	$(PYTHON) -m pytest -q

lint: test-setup
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy bench examples fuzz packaging python

# Real sizes: about 16 GiB of memory and 20 GiB of disk.
test-large: release
	@scripts/setup.sh test pocl-opencl-icd python3-pyopencl lammps gromacs
	$(RELEASE) $(PYTHON) -m pytest -q tests/large

test-cluster:
	scripts/test-cluster.sh
	scripts/test-mpis.sh

test-install: release
	scripts/test-install.sh

package:
	@scripts/setup.sh run
	cargo build --locked --release
	scripts/package.sh

wheel:
	scripts/wheel.sh $(PROFILE)

fuzz:
	scripts/fuzz.sh

bench: release
	@scripts/setup.sh test lammps gromacs parallel
	$(PYTHON) -m pip install -q polars
	for name in jobs export formats pages trace_load trace_cost; do $(RELEASE) $(PYTHON) bench/$$name.py || exit; done

test-setup:
	@scripts/setup.sh test

release: test-setup
	cargo build --locked --release
