PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(if $(UV),$(UV) pip install --python $(BIN)/python,$(BIN)/python -m pip install)
# The tests are small, so each process has one thread. While one waits, the others use the cores.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder
MARKS := not slow
INSTALLED := .venv/.installed

# The tests start many processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench install demo lint pytest test test-slow ui

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --constraint constraints.txt --editable ".[dev,ray,kubernetes,postgres]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/aml simulate demo --config aml.yaml
	$(BIN)/aml run demo --config aml.yaml
	$(BIN)/aml compare demo --config aml.yaml
	$(BIN)/aml score demo --config aml.yaml --out .aml/demo_scores.csv
	$(BIN)/aml alerts demo --config aml.yaml --out .aml/demo_alerts.html
	@echo "The bank is simulated, so these scores prove nothing. Now try: make ui"

test: lint pytest

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: $(INSTALLED)
	$(PYTEST) -m "$(MARKS)"

test-slow: $(INSTALLED)
	$(PYTEST) -m slow

ui: $(INSTALLED)
	$(BIN)/aml ui

bench: $(INSTALLED)
	$(INSTALL) --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ROWS)
