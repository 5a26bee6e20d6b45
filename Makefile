# Each target sets up .venv with what it needs. Needs Python 3.11+ (for scikit-learn 1.9) and Rust.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# scikit-learn 1.10 needs Python 3.12+.
NEWEST_PYTHON ?= python3.13

.PHONY: demo test test-parity lint format bench build clean

demo: build $(VENV)/.has-demo
	$(BIN)/python examples/demo.py

test: build $(VENV)/.has-test
	cargo test -p rforest-core
	$(BIN)/python -m pytest $(ARGS)

test-parity: build
	scripts/check_parity.sh $(NEWEST_PYTHON) $(VENV)/parity $(ARGS)

lint: build $(VENV)/.has-lint
	cargo fmt --all --check
	PYO3_PYTHON=$(abspath $(BIN))/python cargo clippy --workspace --all-targets -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml rforest._core

format: $(VENV)/.has-lint
	cargo fmt --all
	$(BIN)/ruff format

bench: build $(VENV)/.has-bench
	$(BIN)/python benches/compare.py $(ARGS)

# Cargo knows whether anything changed, so this always runs.
build: $(VENV)/.has-build
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release

# The dependency group of that name in pyproject.toml.
$(VENV)/.has-%: pyproject.toml | $(VENV)/.ready
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

$(VENV)/.ready:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	touch $@

clean:
	rm -rf $(VENV) dist target python/rforest/_core.*.so
