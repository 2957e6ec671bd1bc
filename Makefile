PYTHON ?= python3
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet -c constraints.txt

.PHONY: demo test setup lint

demo: .venv/.base
	$(BIN)/python examples/coupon/split.py runs/coupon
	$(BIN)/shardrec train examples/coupon/deepfm.config --overwrite

test: .venv/.test
	$(BIN)/python -m pytest

setup: .venv/.all

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.base: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/.test: .venv/.base
	$(INSTALL) -e ".[test]"
	touch $@

.venv/.all: .venv/.test
	$(INSTALL) -e ".[test,dev]"
	touch $@
