# Each target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo quick-test test hardware-test lint install-check

demo: .venv/installed
	$(BIN)/python examples/story.py build/demo

quick-test: .venv/installed
	$(PYTEST) -m "not slow"

test: .venv/installed
	$(PYTEST)

hardware-test: .venv/installed
	$(BIN)/python -m tests.hardware.nvidia_limits

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: .venv/installed
	bash .ci/check-install $(BIN)/python

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@
