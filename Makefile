# Each target sets up what it needs in .venv. All it asks of the machine is a Python.
VENV ?= .venv
BIN := $(VENV)/bin
LOCK ?= requirements.lock
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -c requirements.lock
# Many tests wait on servers, so there are more workers than a small machine has cores.
PYTEST_ARGS ?= --numprocesses 3 --dist loadfile

.PHONY: bench demo test soak lint docs lock lab lab-checks lab-score

demo: $(VENV)/.runtime
	@$(BIN)/stallwatch demo

test: $(VENV)/.dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest $(PYTEST_ARGS)

# Too long for CI. For a short one: make soak KILLS=10
soak: $(VENV)/.dev
	$(BIN)/pytest --capture=no tests/soak/*.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The runbooks, the settings and metric references, and the JSON Schemas.
docs: $(VENV)/.runtime
	@$(BIN)/python -m tests.docs.generate

# Keeps the pins that still fit. To move them: make lock LOCK_ARGS=--upgrade
lock: | $(BIN)/python
	@test -x $(BIN)/uv || $(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file $(LOCK) $(LOCK_ARGS)

lab: $(VENV)/.dev build/celery-exporter/.installed
	@rigs/install-servers burrow rabbitmq-server ruby-activerecord ruby-pg
	$(BIN)/python -m lab run $(NAME)

# RabbitMQ, River and a Kubernetes control plane, which take too long to install for CI.
lab-checks: $(VENV)/.dev
	@rigs/install-servers rabbitmq-server firefox-esr
	$(BIN)/pytest lab/checks

lab-score: $(VENV)/.dev
	@rigs/install-servers
	@$(BIN)/python -m lab score

# Some rows, or smaller: make bench ROWS="hour growth" SIZE=0.1
bench: $(VENV)/.dev build/quix/.installed build/release/.installed
	@$(BIN)/python -m benchmarks.speed --size $(or $(SIZE),1) $(ROWS)

build/celery-exporter/.installed: | $(BIN)/python
	@$(BIN)/python -m venv $(@D)
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check prometheus-exporter-celery==0.11.2
	@touch $@

build/quix/.installed: | $(BIN)/python
	@$(BIN)/python -m venv $(@D)
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check quixstreams==3.28.1
	@touch $@

# The first release, to compare with.
build/release/.installed: | $(BIN)/python
	@$(BIN)/python -m venv $(@D)
	@git archive --output $(@D)/source.tar.gz --prefix source/ d1a232b
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -c requirements.lock $(@D)/source.tar.gz
	@touch $@

$(BIN)/python:
	@python=$$(rigs/find-python $(PYTHON)) && echo "Creating $(VENV) with $$python" && \
		{ "$$python" -m venv $(VENV) || { rm -f $@; exit 1; }; }

$(VENV)/.runtime: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing stallwatch"
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing stallwatch, its drivers and the test tools"
	@$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.runtime
