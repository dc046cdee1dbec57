PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint generate

demo: .venv/.test
	$(BIN)/python -m wsgg.demo

test: .venv/.test
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tools/generate.py --check

generate: .venv/.dev
	$(BIN)/python tools/generate.py

.venv/.test .venv/.dev: .venv/.%: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
