PYTHON ?= python3
BIN := .venv/bin
TORCH := $(shell grep '^torch==' constraints.txt)

.PHONY: install demo test lint test-oldest

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -m coursekit.student.machine 14  # The oldest macOS that the pinned PyTorch supports.
	$(PYTHON) -m venv .venv
	@# PyPI's PyTorch for Linux brings gigabytes of CUDA libraries.
	if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
	    $(BIN)/pip install --quiet --no-deps --retries 1 --extra-index-url https://download.pytorch.org/whl/cpu $(TORCH); \
	fi
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,canvas,cluster]"
	touch $@

demo: install
	$(BIN)/course demo

# Two processes share two cores, so a library's further threads would only spin.
test: export OMP_NUM_THREADS = 1
test: export OPENBLAS_NUM_THREADS = 1
test: export TF_NUM_INTRAOP_THREADS = 1
test: export TF_NUM_INTEROP_THREADS = 1
test: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for folder in solutions/*/; do \
	    $(BIN)/ruff format --check --line-length 100 --config 'format.exclude=[]' $$folder$$(basename $$folder).py || exit 1; \
	done
	$(BIN)/mypy autograder coursekit data_scripts hatch_build.py
	for folder in solutions/*/; do $(BIN)/mypy --disable-error-code no-redef $$folder*.py || exit 1; done

# Needs uv.
test-oldest:
	uv venv --clear --python 3.13 build/oldest
	uv pip install --python build/oldest --resolution lowest-direct --editable ".[dev,canvas,cluster]"
	build/oldest/bin/pytest
