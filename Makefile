PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo images installed test walkthroughs lint generate
.DELETE_ON_ERROR:

demo: .venv/.test
	$(BIN)/python -m wsgg.demo

# With the images extra and a named spaCy model, no test is skipped for the lack of either.
test: CHOSEN := not walkthrough
walkthroughs: CHOSEN := walkthrough
test walkthroughs: .venv/.test .venv/.images $(if $(WSGG_SPACY_MODEL),,.venv/.spacy)
	WSGG_SPACY_MODEL="$${WSGG_SPACY_MODEL:-$$(cat .venv/.spacy)}" \
		$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder -m "$(CHOSEN)"

images: .venv/.images

# The README's first commands, in an environment of their own: the extras in .venv hold some
# libraries back, and so hide what a plain install would get.
installed:
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && \
	$(PYTHON) -m venv "$$work/venv" && "$$work/venv/bin/pip" install --quiet . && cd "$$work" && \
	venv/bin/python -m wsgg.predict --images="$(CURDIR)/examples/photos" --output=graphs.jsonl \
		--draw=pictures/ && \
	venv/bin/wsgg search --graphs=graphs.jsonl --query="spoon on plate" | grep coffee.jpg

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

# Holds the folder or the name of spaCy's English model, which PyPI doesn't have.
.venv/.spacy: | .venv/.test
ifneq ($(shell command -v micromamba),)
	rm -rf .venv/spacy
	micromamba create --quiet --yes --no-deps --prefix "$(CURDIR)/.venv/spacy" \
		--channel conda-forge spacy-model-en_core_web_sm
	find "$(CURDIR)/.venv/spacy" -type d -name en_core_web_sm | grep -m 1 . > $@
else
	$(BIN)/python -m spacy download en_core_web_sm
	echo en_core_web_sm > $@
endif
