# Everything is installed into .venv on first use. Needs only Python 3.11 or newer, and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-slow test-pulumi test-built test-aws-provider simulate benchmark provider pulumi-provider

demo: .venv/installed-sandbox
	$(BIN)/batchwright demo

# Many tests start Batchwright as a process, which would otherwise compile it anew each time.
test: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n 4 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n 4 -m slow

test-pulumi: .venv/installed-dev .tools/pulumi/bin/pulumi .tools/pulumi/bin/pulumi-language-yaml
	PATH="$(CURDIR)/.tools/pulumi/bin:$$PATH" $(BIN)/python -m pytest -n 3 -m pulumi_engine

# Needs Go. Without optimisation, it builds sooner. The version is the one in go.mod.
GO_BUILD = CGO_ENABLED=0 go build -C $(<D) -buildvcs=false -gcflags='all=-N -l -dwarf=false' -o "$(CURDIR)/$@"
PULUMI_VERSION = $$(go list -C $(<D) -m -f '{{.Version}}' github.com/pulumi/pulumi/pkg/v3)

.tools/pulumi/bin/pulumi: tests/tools/pulumi/go.mod
	$(GO_BUILD) -ldflags="-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$(PULUMI_VERSION)" tool

.tools/pulumi/bin/pulumi-language-yaml: tests/tools/pulumi-yaml/go.mod
	$(GO_BUILD) -ldflags="-s -w" tool

.tools/pulumi/bin/generate-node-sdk: tests/tools/pulumi/go.mod tests/tools/pulumi/generate/main.go
	$(GO_BUILD) -ldflags="-s -w" ./generate

test-built: .venv/installed-dev provider pulumi-provider .tools/pulumi/bin/pulumi .tools/pulumi/bin/generate-node-sdk
	PATH="$(CURDIR)/.tools/pulumi/bin:$$PATH" $(BIN)/python -m pytest -n 2 -m built

test-aws-provider: .venv/installed-dev
	$(BIN)/python -m pytest -m aws_provider

simulate: .venv/installed-dev
	$(BIN)/python -m tests.simulation --seeds 10000

benchmark: .venv/installed-dev provider
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.busy

# The providers bundle conda-forge's Python, and wheels for glibc 2.28, so that they run on older systems
# than the one that builds them. `make provider GPG_KEY=ID` signs the sums.
BUNDLED := $(CURDIR)/.tools/bundled
WHEELS := $(if $(filter Linux,$(shell uname)),--python-platform $(shell uname -m)-manylinux_2_28)
RELEASE := PYTHONPATH="$(CURDIR)" "$(BUNDLED)/bin/python" -m release

provider: install-to-bundle
	$(RELEASE) terraform
	$(RELEASE) publish --key "$(GPG_KEY)"

pulumi-provider: install-to-bundle
	$(RELEASE) pulumi

# The newest cryptography has no wheel for Intel macOS, and compiling it would link the builder's OpenSSL.
.PHONY: install-to-bundle
install-to-bundle: .tools/bundled/bin/uv
	.tools/bundled/bin/uv pip install --quiet --python .tools/bundled/bin/python $(WHEELS) \
		--only-binary cryptography --reinstall-package batchwright '.[terraform,pulumi]' 'pyinstaller>=6.10,<7'

.tools/bundled/bin/uv:
	@command -v micromamba >/dev/null || { echo "Building a provider needs micromamba on PATH." >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(BUNDLED)" --channel conda-forge python=3.13 uv

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/installed-sandbox .venv/installed-dev: .venv/installed-%: pyproject.toml | $(BIN)/pip
	@echo "Installing Batchwright and its $* extra into .venv"
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
