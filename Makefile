# `make demo` runs the example and `make test` the tests. Each builds .venv first if it is missing.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pins

demo: .venv/installed
	$(BIN)/snakemake --cores 2

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

.venv/installed: envs/requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Primum needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement envs/requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

# After a change to the dependencies in pyproject.toml. Needs uv.
pins:
	uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make pins" \
		--extra test --extra lint --output-file envs/requirements.txt pyproject.toml
