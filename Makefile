PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# Some images set it, and then each process that a test starts compiles this package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo workers test test-install test-vllm perf lint constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14) and "Python 3.14 is needed: make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/autocaption demo

workers: $(INSTALLED)
	$(BIN)/python examples/workers/start.py $(ARGS)

# Two processes of one thread each: threads that wait for a busy core slow torch tenfold.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal $(ARGS)

# As a user installs it: a wheel, with today's releases and no constraints file.
test-install: $(INSTALLED)
	PYTHON=$(PYTHON) UV=$(abspath $(BIN))/uv bash .ci/install

# vLLM pins its own torch, so it gets an environment to itself: about 10 GB. It needs no GPU.
VLLM ?= .venv-vllm
$(VLLM)/bin/vllm:
	$(PYTHON) -m venv $(VLLM)
	$(VLLM)/bin/pip install --quiet 'vllm>=0.36,<0.37' num2words

test-vllm: $(INSTALLED) $(VLLM)/bin/vllm
	VLLM_BIN=$(abspath $(VLLM))/bin $(BIN)/pytest -m vllm $(ARGS)

# ARGS="verify dpo" runs some of the comparisons, and ARGS="--size 7b" runs them on a GPU.
perf: $(INSTALLED)
	$(BIN)/python -m perf.speed $(ARGS)

# mypy and import-linter see assets/, resources/ and jobs/ by their installed names only in a
# laid-out tree.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -Rp autocaption_dagster build/typed/ && cp -Rp assets jobs resources build/typed/autocaption_dagster/
	cd build/typed && ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p autocaption_dagster

# CUDA's packages are left out, since torch pins them for each platform.
constraints:
	{ echo '# The versions that CI tests. `make constraints` writes this from .venv.'; \
	  $(BIN)/pip freeze --exclude-editable | grep -Eiv '^(nvidia|cuda|triton)'; } > constraints.txt
