# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/installed
	@echo "Hamming distance prefers short recipes, whatever the cue holds:"
	$(BIN)/assocmem recall examples/dishes.csv --cue "rice,saffron,prawns" --rule hamming --explain
	@echo "The default rule finds the dish that explains the cue:"
	$(BIN)/assocmem recall examples/dishes.csv --cue "rice,saffron,prawns" --explain

test: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal -q

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-benchmark
	$(BIN)/python -m benchmarks $(TOPICS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@ .venv/installed
