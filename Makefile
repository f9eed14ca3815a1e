PYTHON ?= python3
INSTALL = -m pip install --quiet --constraint constraints.txt

.PHONY: train train-opus test lint notebooks examples bench docs

train: .venv/installed
	.venv/bin/python experiments/train_duel.py $(ARGS)

train-opus: .venv/installed
	.venv/bin/python experiments/train_opus.py $(ARGS)

test: .venv/installed-dev
	.venv/bin/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

# Runs the notebooks at a small size. ARGS=--write runs them in full and saves their outputs.
notebooks: .venv/installed-dev
	.venv/bin/python notebooks/execute.py $(ARGS)

docs: .venv/installed-dev
	.venv/bin/python docs/generate.py

# Tianshou pins pandas and RLlib pins Gymnasium, so these two keep apart from the main environment.
examples: .venv-examples/installed .venv-rllib/installed
	.venv-examples/bin/python -m pytest examples -k "not rllib"
	.venv-rllib/bin/python -m pytest examples -k rllib

bench: .venv-bench/installed
	.venv-bench/bin/python benchmarks/run.py $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python $(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	.venv/bin/python $(INSTALL) --editable ".[dev]"
	touch $@

.venv-%/installed: pyproject.toml constraints-extras.txt
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --constraint constraints-extras.txt --editable ".[$*]"
	touch $@
