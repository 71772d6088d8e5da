PYTHON ?= python3
HAS_PYTHON = $(shell $(PYTHON) -c 'import sys; print(sys.version_info >= (3, 15))' 2>/dev/null)

.PHONY: run test faults lint messages

run: .venv/installed
	.venv/bin/rubricator serve --demo $(ARGS)

test: .venv/installed-dev
	.venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

# Each test chooses its own database. They wait as much as they compute, so three share two cores well.
faults: .venv/installed-dev
	.venv/bin/pytest -m faults --numprocesses 3 --maxschedchunk 1 tests/faults $(ARGS)

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Needs GNU gettext. What it guesses is marked fuzzy: that is not compiled, and the tests fail until somebody has read it.
CATALOGUE = rubricator/locale/ru/LC_MESSAGES/django
messages: .venv/installed-dev
	RUBRICATOR_DATA=.venv/data .venv/bin/python manage.py makemessages --locale ru --add-location file --no-obsolete --no-wrap --ignore tests --ignore dist
	msgfmt --check-format --statistics --output-file $(CATALOGUE).mo $(CATALOGUE).po

# The environment is created anew if an older Python made it.
.venv/python-3.15:
	$(if $(filter True,$(HAS_PYTHON)),,$(error Rubricator needs Python 3.15 or newer: install it, and run make with PYTHON=python3.15))
	$(PYTHON) -m venv --clear .venv
	touch $@

# pip compiles bytecode on one core, the libraries' test suites included. Doing that here leaves time for Numba.
define install
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt \
		--only-binary :all: --no-compile --editable $(1)
	-.venv/bin/python -m compileall -qq -j 0 -x /tests/ .venv/lib rubricator corpus formulas classify review
	.venv/bin/rubricator compile
endef

.venv/installed: pyproject.toml constraints.txt .venv/python-3.15
	$(call install,.)
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt .venv/python-3.15
	$(call install,'.[dev]')
	touch $@ .venv/installed
