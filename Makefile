PYTHON ?= python3
BIN := .venv/bin

.PHONY: run check test test-lowest install lint chaos bench image-test translations locks release-record

run: install
	$(BIN)/python manage.py dev $(ARGS)

# Three workers keep two cores busy, since some tests wait for servers and timeouts.
test: install
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

check: lint
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

install: .venv/installed

.venv/installed: requirements-dev.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps -r requirements-dev.lock
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: install
	@$(BIN)/python -m tests.chaos $(if $(SEED),--seed $(SEED)) $(if $(PROFILE),--profile $(PROFILE)) $(ARGS)

bench: install
	@$(BIN)/python -m benchmarks $(ARGS)

# ENGINE chooses docker, podman or buildah. BASE names another image to build on.
image-test: install
	$(BIN)/pytest tests/image/check_image.py $(ARGS)

release-record: install
	$(BIN)/python -m tests.releases $(FORMAT)

# Needs GNU gettext. Run it, translate what is new in the .po file, and run it again.
translations: install
	$(BIN)/python manage.py makemessages -l ru --no-location --no-obsolete -i ".venv*" -i tests -i benchmarks
	msgfmt --check-format -o pin_identity/locale/ru/LC_MESSAGES/django.mo pin_identity/locale/ru/LC_MESSAGES/django.po

# The quick tier, on the lowest version of each dependency that pyproject.toml allows. Needs uv.
test-lowest:
	uv venv --quiet --clear --python $(PYTHON) .venv-lowest
	uv pip compile --quiet --resolution lowest-direct pyproject.toml -o .venv-lowest/lowest.txt
	uv pip install --quiet --python .venv-lowest -r .venv-lowest/lowest.txt -r pyproject.toml --extra dev
	.venv-lowest/bin/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

# Needs uv.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
locks:
	$(LOCK) --extra dev -o requirements-dev.lock
	$(LOCK) -c requirements-dev.lock -o requirements.lock
