PYTHON ?= python3
WORKERS ?= 2
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet -c constraints.txt

.PHONY: demo test setup lint installs

demo: .venv/.base
	$(BIN)/python examples/coupon/split.py runs/coupon
	$(BIN)/shardrec train examples/coupon/deepfm.config --overwrite

# A file's tests stay on one worker, since they share trained models and servers.
# Many start Python anew, so the sources are compiled first even where Python would not keep that.
test: .venv/.test
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest --numprocesses $(WORKERS) --dist loadfile

setup: .venv/.all

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

installs: .venv/.all
	.ci/installs all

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
