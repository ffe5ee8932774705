# Everything is installed into .venv on first use. Needs only Python 3.11 or newer, and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-aws-provider simulate benchmark

demo: .venv/installed-sandbox
	$(BIN)/batchwright demo

test: .venv/installed-dev
	$(BIN)/python -m pytest -n 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-aws-provider: .venv/installed-dev
	$(BIN)/python -m pytest -m aws_provider

simulate: .venv/installed-dev
	$(BIN)/python -m tests.simulation --seeds 10000

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/installed-sandbox .venv/installed-dev: .venv/installed-%: pyproject.toml | $(BIN)/pip
	@echo "Installing Batchwright and its $* extra into .venv"
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
