# Each target sets up what it needs. The environments live in the checkout and are safe to delete.
PYTHON ?= python3
LIGHT := .venv-demo
FULL := .venv
JS := runtime/js
export PATH := $(abspath $(FULL))/bin:$(PATH)

# Or every process that a test starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint soak

demo: $(LIGHT)/ready
	$(LIGHT)/bin/edgeretina demo

test: lint
	OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadfile --durations 10
	cd $(JS) && npm test

lint: $(FULL)/ready $(JS)/node_modules/.package-lock.json
	ruff check .
	ruff format --check .
	mypy
	lint-imports

soak: $(FULL)/ready
	pytest -m soak --capture no

$(LIGHT)/ready: pyproject.toml
	$(PYTHON) -m venv $(LIGHT)
	$(LIGHT)/bin/python -m pip install --quiet --upgrade pip
	$(LIGHT)/bin/python -m pip install --quiet --editable .
	touch $@

$(FULL)/ready: pyproject.toml constraints.txt
	test -x $(FULL)/bin/python || $(PYTHON) -m venv $(FULL)
	$(FULL)/bin/python -m pip install --quiet --upgrade pip
	$(FULL)/bin/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

$(JS)/node_modules/.package-lock.json: $(JS)/package-lock.json
	cd $(JS) && npm ci --no-audit --no-fund
