# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
FLOORS := .venv/floors
PYTEST_OPTIONS ?= --numprocesses auto --dist worksteal -q

.PHONY: demo test test-gpu test-floors lint docs benchmark

demo: .venv/installed
	@echo "A row of an ordinary table, from a misspelt part of it. A cue that fits two rows is only weak:"
	$(BIN)/assocmem recall examples/peaks.csv --layout records --cue "name=Materhorn, metres=4480" --cue gasherbrum
	@echo "Hamming distance prefers short recipes, whatever the cue holds:"
	$(BIN)/assocmem recall examples/dishes.csv --cue "rice,saffron,prawns" --rule hamming --explain
	@echo "The default rule finds the dish that explains the cue:"
	$(BIN)/assocmem recall examples/dishes.csv --cue "rice,saffron,prawns" --explain

test: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest $(PYTEST_OPTIONS)

# Triton's interpreter takes about a second for each example. On a GPU, ask for more.
BRUTE_FORCE_EXAMPLES ?= 16
test-gpu: .venv/installed-test-gpu
	OPENBLAS_NUM_THREADS=1 BRUTE_FORCE_EXAMPLES=$(BRUTE_FORCE_EXAMPLES) $(BIN)/pytest $(PYTEST_OPTIONS) -m gpu tests/gpu tests/memory

test-floors: $(FLOORS)/installed
	OPENBLAS_NUM_THREADS=1 $(FLOORS)/bin/pytest $(PYTEST_OPTIONS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-docs
	$(BIN)/python docs/write_cli.py
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs/site --doctree-dir build/doctrees . build/site
	@echo "Open build/site/index.html"

benchmark: .venv/installed-benchmark
	$(BIN)/python -m benchmarks $(TOPICS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

# First the lowest versions that users may have, then the newest test tools that go with them.
$(FLOORS)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/pip install --quiet uv
	$(FLOORS)/bin/uv pip compile --quiet --python $(FLOORS) --resolution lowest-direct pyproject.toml \
		--extra plot --extra sklearn --extra dask --extra parquet --output-file $(FLOORS)/lowest.txt
	$(FLOORS)/bin/uv pip install --quiet --python $(FLOORS) --constraints $(FLOORS)/lowest.txt --editable ".[test]"
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@ .venv/installed
