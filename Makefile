PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test test-install lint format bench bench-training bench-commands gpu-check gpu-wheels lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/chromantis demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

# SOURCE is wheel or git.
SOURCE ?= wheel
test-install: install
	$(BIN)/python -m tests.installed $(SOURCE)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix --quiet . || true
	$(BIN)/ruff format .

MIRROR ?= ../shared
PANEL := out/panel.safetensors

# PARTS names some of the rows, such as "counties backtest".
bench: install
	$(BIN)/python -m benchmarks.waits $(MIRROR) $(PARTS)

bench-training: install
	$(BIN)/python -m benchmarks.save_panel $(MIRROR) $(PANEL)
	$(BIN)/python -m benchmarks.training $(PANEL)
	$(BIN)/python -m benchmarks.scaling

bench-commands: install
	$(BIN)/python -m benchmarks.commands $(MIRROR) $(if $(ONLY),--only $(ONLY))

# These two install nothing into .venv: a GPU machine has a PyTorch of its own. See docs/reference/gpu.md.
gpu-check:
	$(PYTHON) -m benchmarks.gpu $(if $(SMALL),--small)

gpu-wheels:
	$(PYTHON) -m benchmarks.gpu.wheels $(WHEELS_FOR)

# Records what is installed. Run it after upgrading packages and passing the tests.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' | grep -viE '^(nvidia|cuda|triton)' > requirements.lock

-include deploy/k8s/targets.mk
