# Each target works alone on a fresh Debian or Ubuntu system, and installs what it lacks.

PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
RUNNEL_CACHE ?= $(HOME)/.cache/runnel

# A preset from CMakePresets.json. Only the checks make warnings errors: a newer compiler must not stop a user.
PRESET ?= plain
test test-exported lint: PRESET = release

BUILD = build/$(PRESET)
COMPILE = cmake --build $(BUILD) --parallel $(JOBS)
VENV = .venv/bin
BENCH_VENV = $(RUNNEL_CACHE)/bench-venv
PACKAGES_VENV = $(RUNNEL_CACHE)/packages-venv
CXX_FILES = $(shell find bench examples include python src tests -name '*.c' -o -name '*.cc' -o -name '*.cuh' -o -name '*.h' -o -name '*.hpp')

.NOTPARALLEL:
.PHONY: help demo test test-exported test-sanitized harden lint format bench bench-decoding bench-eager bench-operators bench-interfaces bench-packages bench-precision bench-startup zoo gpu-check install wheel clean configure

help:  ## Show this list
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / { printf "make %-17s %s\n", $$1, $$2 }' Makefile

demo: configure  ## Build the command, and classify a picture of a digit with it
	$(COMPILE) --target runnel_command
	$(BUILD)/bin/runnel run examples/digits/digits.onnx examples/digits/seven.png --top 3 --labels examples/digits/labels.txt

test: lint  ## Run the linters, build the wheel, and run every test; RUNNEL_TEST_MODELS names a folder of public models
	$(COMPILE)
	$(MAKE) wheel PRESET=$(PRESET)
	tools/run_tests.sh $(BUILD) $(JOBS)
	$(MAKE) test-sanitized

test-sanitized: packages-build packages-test  ## Run the C++ tests under Clang's AddressSanitizer and UBSan
	JOBS=$(JOBS) tools/harden.sh sanitizers

harden: packages-build packages-test packages-harden .venv/installed  ## Run the long checks; PARTS may name some of those in docs/limits.md
	JOBS=$(JOBS) tools/harden.sh $(PARTS)

test-exported: .venv/installed $(BENCH_VENV)/installed configure  ## Fetch ResNet-50, MobileNetV2 and MiniLM, and test them
	$(BENCH_VENV)/bin/python -m bench.models resnet50 mobilenet_v2 minilm
	$(COMPILE) --target runnel_command runnel_python
	PYTHONPATH=$(CURDIR)/$(BUILD)/python $(VENV)/pytest tests/python/test_exported_models.py

lint: packages-test .venv/installed configure  ## Check the format, the types and the order of includes, and run clang-tidy
	@clang-format-19 --dry-run --Werror $(CXX_FILES)
	$(VENV)/ruff format --check --quiet
	$(VENV)/ruff check --quiet
	$(VENV)/mypy
	$(VENV)/python tools/check_includes.py
	$(VENV)/python tools/tidy.py $(BUILD) --jobs $(JOBS)

format: packages-test .venv/installed  ## Format all C++ and Python
	@clang-format-19 -i $(CXX_FILES)
	$(VENV)/ruff format --quiet

bench: .venv/installed $(BENCH_VENV)/installed configure  ## Time models, precisions, decoding and interfaces; with ARGS, only `python -m bench ARGS`
	$(COMPILE) --target runnel_python
	PYTHONPATH=$(BUILD)/python $(BENCH_VENV)/bin/python -m bench $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-precision bench-decoding bench-interfaces)

bench-decoding: .venv/installed $(BENCH_VENV)/installed configure  ## Time text generation beside ONNX Runtime
	$(COMPILE) --target runnel_python
	PYTHONPATH=$(BUILD)/python $(BENCH_VENV)/bin/python -m bench.decoding $(ARGS)

bench-precision: .venv/installed $(BENCH_VENV)/installed configure  ## Time fast precision and 16-bit files, with their errors
	$(COMPILE) --target runnel_python
	PYTHONPATH=$(BUILD)/python $(BENCH_VENV)/bin/python -m bench.precision $(ARGS)

bench-interfaces: .venv/installed $(BENCH_VENV)/installed configure  ## Time what C, Python and the stand-ins add to a run
	$(COMPILE) --target runnel_python interfaces_bench
	PYTHONPATH=$(BUILD)/python $(BENCH_VENV)/bin/python -m bench.interfaces $(ARGS)

bench-packages: .venv/installed $(PACKAGES_VENV)/installed configure  ## Run packages from PyPI on ONNX Runtime and on Runnel
	$(COMPILE) --target runnel_python
	PYTHONPATH=$(BUILD)/python $(PACKAGES_VENV)/bin/python -m bench.packages $(ARGS)

bench-startup: .venv/installed $(BENCH_VENV)/installed configure  ## Time the first result, and measure memory, beside the peers
	$(COMPILE) --target runnel_python
	PYTHONPATH=$(BUILD)/python $(BENCH_VENV)/bin/python -m bench.startup $(ARGS)

bench-eager: .venv/installed configure  ## Time eager operations beside NumPy's
	$(COMPILE) --target runnel_python eager_bench
	PYTHONPATH=$(BUILD)/python $(VENV)/python -m bench.eager $(ARGS)

bench-operators: .venv/installed configure  ## Time single operators beside ONNX Runtime's; ARGS may name some
	$(COMPILE) --target runnel_python
	PYTHONPATH=$(BUILD)/python $(VENV)/python -m bench.operators $(ARGS)

zoo: .venv/installed $(BENCH_VENV)/installed configure  ## Export well-known architectures, and test them against ONNX Runtime
	$(COMPILE) --target runnel_command
	folder=$$($(BENCH_VENV)/bin/python -m bench.zoo) && $(BUILD)/bin/runnel test "$$folder"

gpu-check:  ## On a machine with a GPU, test and time the CUDA device; PARTS may name those in docs/gpu.md
	tools/gpu_check.sh $(PARTS)

install: configure  ## Install the command, the libraries and their headers under PREFIX
	$(COMPILE) --target runnel runnel_command dlr neural_network_runtime
	cmake --install $(BUILD) --prefix "$(PREFIX)"

# With the preset's flags, its name for the compiler and a folder of the same depth, ccache has the objects already.
wheel: packages-build .venv/installed  ## Build a self-contained Python wheel in dist/
	rm -f $(BUILD)-wheel/*.whl dist/*.whl
	CXX="$${CXX:-c++}" $(VENV)/python -m build --wheel --no-isolation --outdir $(BUILD)-wheel \
	  -C build-dir=$(BUILD)-wheel -C cmake.args=--preset=$(PRESET) -C build.tool-args=-j$(JOBS)
	PATH="$(CURDIR)/$(VENV):$$PATH" auditwheel repair --wheel-dir dist $(BUILD)-wheel/*.whl

clean:  ## Remove build/ and dist/
	rm -rf build dist

configure: packages-build
	cmake --preset $(PRESET) --log-level=WARNING

packages-%:  ## Install system packages: build and python are what `pip install .` needs
	@tools/install_packages.sh $*

.venv/installed: tools/requirements.txt | packages-python
$(BENCH_VENV)/installed: bench/requirements.txt | packages-python
$(PACKAGES_VENV)/installed: bench/packages/requirements.txt | packages-python
.venv/installed $(BENCH_VENV)/installed $(PACKAGES_VENV)/installed:
	test -x $(@D)/bin/pip || python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
