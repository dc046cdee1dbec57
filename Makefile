PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo images test lint generate

demo: .venv/.test
	$(BIN)/python -m wsgg.demo

test: .venv/.test
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile

images: .venv/.images

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tools/generate.py --check

generate: .venv/.dev
	$(BIN)/python tools/generate.py

# The tests compare with sgbench, which asks for NumPy 1 but works with 2.
.venv/.test .venv/.dev .venv/.images: .venv/.%: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	$(BIN)/python -m pip install --quiet --no-deps sgbench==1.0.0
	touch $@
