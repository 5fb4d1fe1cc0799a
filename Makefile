# Every target first installs the project into a virtual environment, with the Python version of .python-version.

PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/pip install --constraint constraints.txt --editable

.PHONY: train install test quick-test extended-test lint

train: $(VENV)/.installed
	$(BIN)/latent-chat train

install: $(VENV)/.installed

test: $(VENV)/.installed-dev
	$(BIN)/pytest

quick-test: $(VENV)/.installed-dev
	$(BIN)/pytest --quick

extended-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m extended

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/pip:
	@$(PYTHON) --version || { echo "$(PYTHON) is not on PATH. README.md says how to install it." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing latent-chat into $(VENV), which takes a few minutes."
	$(INSTALL) . --quiet
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing latent-chat and its test tools into $(VENV), which takes a few minutes."
	$(INSTALL) ".[dev,rate,web]" --quiet
	@touch $@ $(VENV)/.installed
