# Needs Python 3.11 or newer and a C compiler. Everything else goes into virtual environments here.

PYTHON ?= python3
SOURCES := pyproject.toml setup.py MANIFEST.in README.md $(shell find src \
	\( -name __pycache__ -o -name '*.egg-info' -o -name '*.so' \) -prune -o -type f -print)
COMPILED = $(filter %.pyx %.pxd %.pxi,$(SOURCES)) $(wildcard tests/*/*.pyx)
BIN := $(CURDIR)/.venv-test/bin
QUICK := tests/bisect tests/results tests/test_pitfalls.py tests/kmeans/test_kmeans.py \
	tests/cli/test_fit_and_predict.py tests/cli/test_table_reading.py \
	tests/project/test_combinations.py tests/project/test_layers.py

# The tests must import the installed wheel, never the source tree.
unexport PYTHONPATH

.PHONY: demo test quick lint wheel clean FORCE

demo: .venv-demo/installed
	.venv-demo/bin/bisectkm demo

test: .venv-test/installed
	PATH="$(BIN):$$PATH" python -m pytest $(ARGS)

quick: .venv-test/installed
	PATH="$(BIN):$$PATH" python -m pytest $(QUICK) $(ARGS)

lint: .venv-test/installed
	"$(BIN)/ruff" check .
	PATH="$(BIN):$$PATH" cython-lint $(COMPILED)
	"$(BIN)/mypy" --strict
	"$(BIN)/python" -m mypy.stubtest --mypy-config-file pyproject.toml \
		--allowlist ci/stubtest_allowlist.txt --ignore-disjoint-bases \
		$(subst /,.,$(patsubst src/%.pyx,%,$(filter src/bisectkm/%.pyx,$(SOURCES)))) bisectkm.bisect_core

wheel: dist/built

clean:
	rm -rf build dist wheelhouse .venv-demo .venv-test src/*.egg-info

# Changes when a source file is added or removed.
build/sources: FORCE
	@mkdir -p build
	@echo $(sort $(SOURCES)) | cmp -s - $@ || echo $(sort $(SOURCES)) > $@

.venv-demo/installed: $(SOURCES) build/sources
	$(PYTHON) -m venv .venv-demo
	@echo "Compiling bisectkm, which takes a minute or two."
	.venv-demo/bin/python -m pip install --quiet ".[plot]"
	touch $@

.venv-test/tools: pyproject.toml
	$(PYTHON) -m venv .venv-test
	"$(BIN)/python" -m pip install --quiet "pip>=25.1"
	"$(BIN)/python" -m pip install --quiet --group test --group lint
	touch $@

# The wheel is built from the sdist, which stays unpacked in build/source for the scripts in ci/.
dist/built: $(SOURCES) build/sources .venv-test/tools
	rm -rf dist build/source src/*.egg-info
	"$(BIN)/python" -m build --quiet --no-isolation --sdist
	mkdir build/source
	tar -xzf dist/*.tar.gz -C build/source --strip-components 1
	"$(BIN)/python" -m build --quiet --no-isolation --wheel --outdir dist build/source
	touch $@

.venv-test/installed: dist/built
	"$(BIN)/python" -m pip install --quiet --force-reinstall --no-deps dist/*.whl
	"$(BIN)/python" -m pip install --quiet "$$(echo dist/*.whl)[all]"
	touch $@
