PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: install train demo test lint benchmarks lock

install: $(READY)

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Roundsman needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# PyTorch brings different packages on each platform, so only these are pinned.
train: $(READY)
	$(BIN)/python -m pip install --quiet --constraint requirements.lock torch==2.14.1 torchvision==0.29.1 timm==1.0.32

demo: $(READY)
	$(BIN)/roundsman demo

# Two workers share the cores, so idle threads must not spin.
test: $(READY)
	OMP_WAIT_POLICY=PASSIVE OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: train
	$(BIN)/python -m benchmarks $(DATA)

# Needs uv. The one file serves every platform and Python version.
lock:
	uv pip compile --quiet pyproject.toml --extra dev --extra plant --extra cluster --universal --python-version 3.11 --no-header --no-annotate -o requirements.lock
