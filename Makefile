PYTHON ?= python3
INSTALL = -m pip install --quiet --constraint constraints.txt
# TORCH_INDEX=URL takes torch from there, such as PyTorch's CPU index. On Linux the default one brings about 3 GB of CUDA libraries.
TORCH_SOURCE = $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX))
INSTALL_TORCH = $(if $(TORCH_SOURCE),$(@D)/bin/python -m pip install --quiet --no-deps $(TORCH_SOURCE) --constraint $(1) torch)

# An environment is made afresh if another Python made it, if it no longer starts, or if this folder has moved.
IDENTITY = -c 'import os, sys; print(sys.version_info[:2], os.path.realpath(sys.base_prefix))'
WANTED := $(shell $(PYTHON) $(IDENTITY))
STALE := $(shell for venv in .venv .venv-*; do [ -d $$venv ] || continue; home=$$(cat $$venv/installed 2>/dev/null); \
	[ "$$($$venv/bin/python $(IDENTITY) 2>/dev/null)" = "$(WANTED)" ] && [ "$${home:-$$(pwd -P)}" = "$$(pwd -P)" ] \
	|| echo $$venv/installed; done)
define MAKE_VENV
@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Alchemy needs Python 3.11 or newer: add PYTHON=python3.11")'
$(PYTHON) -m venv $(if $(filter $@,$(STALE)),--clear) $(@D)
endef

.PHONY: train train-opus serve test lint notebooks examples alone llm bench docs floors $(STALE:%=%-is-stale)

train: .venv/installed
	.venv/bin/python experiments/train_duel.py $(ARGS)

train-opus: .venv/installed
	.venv/bin/python experiments/train_opus.py $(ARGS)

serve: .venv/installed
	.venv/bin/alchemy serve $(ARGS)

test: .venv/installed-dev
	.venv/bin/python -m pytest -n 2 --dist worksteal $(ARGS)

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports
	.venv/bin/mypy
	npx --yes @biomejs/biome@2.6.11 ci

# Runs the notebooks at a small size. ARGS=--write runs them in full and saves their outputs.
notebooks: .venv/installed-dev
	.venv/bin/python notebooks/execute.py $(ARGS)

# Renews the pages' tables, and builds the site into docs/_build/html. ARGS=--pictures films the games again.
docs: .venv/installed-dev
	.venv/bin/python docs/generate.py $(ARGS)
	.venv/bin/python docs/scoreboard.py
	.venv/bin/python -m sphinx --quiet --fail-on-warning --fresh-env --doctree-dir docs/_build/doctrees docs docs/_build/html

# Tianshou pins pandas and RLlib pins Gymnasium, so these two keep apart from the main environment.
examples: .venv-examples/installed .venv-rllib/installed
	.venv-examples/bin/python -m pytest examples -k "not rllib"
	.venv-rllib/bin/python -m pytest examples -k rllib

# Installs the environments alone into an empty environment, and plays them there.
alone:
	$(PYTHON) -m venv --clear .venv-alone
	.venv-alone/bin/python $(INSTALL) ./alchemy_env
	.venv-alone/bin/python tests/installed_alone.py

# Needs llama.cpp's llama-server on the PATH.
llm: .venv/installed-dev
	.venv/bin/python $(INSTALL) gguf huggingface-hub
	.venv/bin/python examples/with_local_model.py $(ARGS)

# Runs the tests with the lowest version of each dependency that pyproject.toml allows.
# To bring your own torch, as from conda, add its PYTHON and VENV_FLAGS=--system-site-packages.
floors:
	$(PYTHON) -m venv --clear $(VENV_FLAGS) .venv-floors
	grep -v -e '^requires' -e '^rllib' pyproject.toml | grep -o '"[^"]*>=[0-9.]*' \
		| sed 's/"//g; s/\[.*\]//; s/>=/==/' > .venv-floors/floors.txt
	$(if $(TORCH_SOURCE),.venv-floors/bin/python -m pip install --quiet --no-deps $(TORCH_SOURCE) --constraint .venv-floors/floors.txt torch)
	.venv-floors/bin/python -m pip install --quiet --constraint .venv-floors/floors.txt --editable ".[test]"
	NUMBA_CACHE_DIR=.venv-floors/compiled .venv-floors/bin/python -m pytest $(ARGS)

bench: .venv-bench/installed
	.venv-bench/bin/python benchmarks/run.py $(ARGS)

$(STALE): %: %-is-stale

.venv/installed: pyproject.toml constraints.txt
	$(MAKE_VENV)
	$(call INSTALL_TORCH,constraints.txt)
	.venv/bin/python $(INSTALL) --editable .
	pwd -P > $@

.venv/installed-dev: .venv/installed
	.venv/bin/python $(INSTALL) --editable ".[dev]"
	touch $@

.venv-%/installed: pyproject.toml constraints-extras.txt
	$(MAKE_VENV)
	$(call INSTALL_TORCH,constraints-extras.txt)
	.venv-$*/bin/python -m pip install --quiet --constraint constraints-extras.txt --editable ".[$*]"
	pwd -P > $@
