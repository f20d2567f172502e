# Each target sets up what it needs. The environments live in the checkout and are safe to delete.
VERSION := $(strip $(shell cat .python-version))
PYTHON ?= python$(VERSION)
LIGHT := .venv-demo
FULL := .venv
JS := runtime/js
export PATH := $(abspath $(FULL))/bin:$(PATH)

# Or every process that a test starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint soak

demo: $(LIGHT)/ready-$(VERSION)
	$(LIGHT)/bin/edgeretina demo

# The slowest files have few tests, so xdist's own order would leave them to the end, on one core.
test: lint
	OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 10
	cd $(JS) && npm test

lint: $(FULL)/ready-$(VERSION) $(JS)/node_modules/.package-lock.json
	ruff check .
	ruff format --check .
	mypy
	mypy --python-version 3.10 --package edgeretina_runtime
	lint-imports

soak: $(FULL)/ready-$(VERSION)
	pytest -m soak --capture no

IS_VERSION := -c 'import sys; sys.exit(not sys.version.startswith("$(VERSION)."))' 2>/dev/null
NO_PYTHON := EdgeRetina needs Python $(VERSION): get it with `pyenv install $(VERSION)` or \
	`uv python install $(VERSION)`, or give its path as PYTHON=...

# $(call install,WHAT): into the target's environment, which is made anew if it has another Python.
define install
	@$(@D)/bin/python $(IS_VERSION) || $(PYTHON) $(IS_VERSION) || { echo '$(NO_PYTHON)' >&2; exit 1; }
	@$(@D)/bin/python $(IS_VERSION) || $(PYTHON) -m venv --clear --upgrade-deps $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --editable '$(1)'
	@touch $@
endef

$(LIGHT)/ready-$(VERSION): pyproject.toml
	$(call install,.)

$(FULL)/ready-$(VERSION): pyproject.toml
	$(call install,.[dev])

$(JS)/node_modules/.package-lock.json: $(JS)/package-lock.json
	cd $(JS) && npm ci --no-audit --no-fund
