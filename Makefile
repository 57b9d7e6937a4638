PYTHON ?= python3
EXTRAS ?= test
BIN := .venv/bin
# The install links each source file, so it is redone when a folder gains or loses one.
FOLDERS := $(shell find src/swot api cli models optimizer runtime workloads -type d ! -name __pycache__)
INSTALLED := .venv/installed-$(EXTRAS)

.PHONY: run test lint

run: $(INSTALLED)
	$(BIN)/swot solve examples/allreduce.yaml

test: $(INSTALLED)
	$(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml constraints.txt $(FOLDERS)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt \
		--editable '.[$(EXTRAS)]' --config-settings editable_mode=strict
	touch $@
