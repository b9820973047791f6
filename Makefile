PYTHON ?= python3
BIN := .venv/bin
# One more than there are cores, since many tests wait for a process or a time limit.
TEST_PROCESSES ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
PYTEST = $(BIN)/pytest -n $(TEST_PROCESSES) --maxprocesses 6 --dist loadfile --no-loadscope-reorder
ON_POSTGRES := tests/journeys --ignore tests/journeys/test_installed.py \
	$(wildcard tests/agents/engine/test_*_at_once.py) tests/agents/queries/test_metrics.py \
	tests/agents/engine/database/test_values.py tests/agents/engine/database/test_full_disk.py \
	-k 'not (anthropic or inspect_needs or damaged_backup or bad_input or (real_program and not codex))'

.PHONY: run test test-slow test-postgres check smoke pins add-pins

run: .venv/installed
	@$(BIN)/daedalus up

test: .venv/installed-dev
	$(PYTEST) -m 'not slow' $(ARGS)

# Edge cases of whole tasks, kills, power cuts, wheels, containers, real agents and PostgreSQL.
test-slow: .venv/installed-dev
	$(PYTEST) -m slow $(ARGS)
	$(if $(ARGS),,$(MAKE) --no-print-directory test-postgres)

# What depends most on the backend, again on PostgreSQL and Redis. The kills are on both already.
test-postgres: .venv/installed-dev
	TEST_DATABASE=postgres $(PYTEST) $(ON_POSTGRES) $(ARGS)

# One small task on each real service that smoke.env names. It spends money: docs/contributing.md.
SMOKE_FILE ?= smoke.env
smoke: .venv/installed-dev
	@$(BIN)/python -m tests.smoke "$(SMOKE_FILE)"

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

# uv keeps the versions that it finds in its output file, unless it is told to upgrade. It writes
# to a copy, so that a failure leaves the pins as they were.
define pin
	cp constraints.txt .venv/pins.txt
	$(BIN)/uv pip compile pyproject.toml --extra dev --group installers --universal $(2) \
		--python-version 3.11 --quiet --no-header --no-annotate --output-file .venv/pins.txt
	{ echo "# The versions that 'make run', the image and CI install. 'make pins' renews them."; \
		echo "# Pinned on $(1)"; cat .venv/pins.txt; } > constraints.txt
endef

pins: | $(BIN)/uv
	$(call pin,$(shell date -u +%F),--upgrade)

# After a change to pyproject.toml: pins what is new, and moves only what has to move.
add-pins: | $(BIN)/uv
	$(call pin,$(shell sed -n 's/^. Pinned on //p' constraints.txt))

# uv installs the stack in seconds, where pip takes minutes. Only pip reads pip.conf, so it is
# the fallback for machines that reach their package index through one.
install = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -e $(1) \
		--constraints constraints.txt --build-constraints constraints.txt \
	|| $(BIN)/python -m pip install --quiet --constraint constraints.txt -e $(1)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "Daedalus needs Python 3.11 or later: run 'make PYTHON=python3.11'."; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing Daedalus into .venv ..."
	@$(call install,.)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing Daedalus and its test tools into .venv ..."
	@$(call install,'.[dev]')
	@touch $@ .venv/installed
