PYTHON ?= python3
BIN := .venv/bin
EXTRAS := $(shell command -v nvidia-smi >/dev/null && echo dev,gpu || echo dev)
# Modules are compiled when first used, which saves minutes of installing.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test lint gpu-check gpu-wheels

demo: .venv/installed
	$(BIN)/lingraft demo

# The tests that start no Ray, download nothing, and train no more than the toy model.
QUICK := $(addprefix tests/,corpora documents evaluation memory plan text vocabulary controller \
  engines/test_pivot.py cli/test_translate_command.py cli/test_evaluate_command.py test_languages.py)
quick: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/controller/test_overlays.py $(QUICK)

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# It installs nothing, so that it also runs on a machine without a network.
CHECK_PYTHON ?= $(if $(wildcard .venv/installed),$(BIN)/python,$(PYTHON))
gpu-check:
	PYTHONPATH=.:$$PYTHONPATH $(CHECK_PYTHON) benchmarks/gpu_check.py $(OPTIONS)

# What the check needs besides torch, transformers and their usual companions.
GPU_PYTHON_VERSION ?= 3.12
gpu-wheels:
	$(PYTHON) -m pip download --quiet --constraint constraints.txt --dest wheels --only-binary :all: \
	  --python-version $(GPU_PYTHON_VERSION) --platform manylinux2014_x86_64 pydantic babel

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@
