PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pytest campaign test-install compare benchmark benchmark-networks benchmark-gpu docs

demo: .venv/demo.installed
	$(BIN)/python examples/resnet18.py $(if $(value IMAGE),"$$IMAGE_PATH")
demo: export IMAGE_PATH := $(value IMAGE)

test: .venv/test.installed
	$(MAKE) --jobs 2 --no-print-directory lint pytest

lint: .venv/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: .venv/test.installed
	$(BIN)/pytest --numprocesses auto --dist worksteal

# All tests at length, in about an hour on two cores: over 10,000 problems, and 2,000 shapes in one process.
campaign: .venv/test.installed
	$(BIN)/pytest --numprocesses auto --dist worksteal --campaign

# A wheel, an sdist and a git URL, in clean environments, with each extra.
test-install: .venv/test.installed
	$(BIN)/pytest tests/install

# The tests that need PyTorch, ONNX or a downloaded model.
compare: .venv/test.installed .venv/demo.installed .venv/peers.installed
	$(BIN)/pytest --numprocesses auto tests/peers

benchmark: .venv/peers.installed .venv/dpnp.installed
	$(BIN)/python -m benchmarks $(ARGS)

benchmark-networks: .venv/peers.installed .venv/demo.installed
	$(BIN)/python -m benchmarks.networks $(ARGS)

# Needs an NVIDIA card.
benchmark-gpu: .venv/peers.installed .venv/demo.installed .venv/opencl.installed
	$(BIN)/python -m benchmarks.gpu $(ARGS)

# Rewrites the parts of the docs that come from the code.
docs: .venv/test.installed
	$(BIN)/python -m docs.generate

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
