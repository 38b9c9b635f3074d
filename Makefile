PYTHON ?= python3
BIN := .venv/bin
# The tests are small, so two processes of one thread beat one process of two.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
INSTALLED := .venv/.installed

.PHONY: bench install demo test test-slow ui

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,ray,kubernetes,postgres]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/aml simulate demo --config aml.yaml
	$(BIN)/aml run demo --config aml.yaml
	$(BIN)/aml score demo --config aml.yaml --out .aml/demo_scores.csv
	$(BIN)/aml alerts demo --config aml.yaml --out .aml/demo_alerts.html
	@echo "The bank is simulated, so these scores prove nothing. Now try: make ui"

test: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(PYTEST) -m "not slow"

test-slow: $(INSTALLED)
	$(PYTEST) -m slow

ui: $(INSTALLED)
	$(BIN)/aml ui

bench: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ROWS)
