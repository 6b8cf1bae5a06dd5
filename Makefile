PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks

demo: .venv/installed
	mkdir -p demo
	$(BIN)/python -c "import amrjax; amrjax.save_table(amrjax.example_isolates(), 'demo/isolates.csv'); amrjax.save_table(amrjax.example_mics(), 'demo/mics.csv')"
	$(BIN)/amrjax wisca demo/isolates.csv -r AMC -r "AMC + GEN" -r MEM --by ward --first-isolates episode
	$(BIN)/amrjax mdr demo/mics.csv AMP CHL

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: .venv/installed
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	touch $@
