PYTHON ?= python3
# DVC runs each stage with the first `python` on PATH.
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run quick test lint bench

run: .venv/installed-dev
	.venv/bin/dvc repro

quick: .venv/installed-dev
	.venv/bin/pytest -m "not slow"

test: .venv/installed-dev
	.venv/bin/pytest

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	PYTHONPATH=pipeline .venv/bin/lint-imports
	.venv/bin/mypy

bench: .venv/installed-bench
	.venv/bin/python -m benchmarks.all $(OPTIONS)

.venv/installed-%: pyproject.toml constraints.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
