# `make run` and `make test` do all their own set-up, in .venv.

PYTHON ?= python3
# TORCH=... chooses the torch to install if there is none, as arguments for pip. See app/install.py.
VENV ?= .venv
BIN := $(VENV)/bin
PARALLEL := --numprocesses auto --maxprocesses 4 --dist worksteal
PYTEST := $(BIN)/python -m pytest $(PARALLEL)

INSTALL := $(BIN)/python app/install.py

.PHONY: run test test-slow test-windows standalone test-standalone lint bench gpu system-libraries

run: system-libraries $(VENV)/.installed-editor
	@$(INSTALL) run $(ARGS)

test: system-libraries $(VENV)/.installed-dev
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: system-libraries $(VENV)/.installed-dev
	$(PYTEST) -m slow $(ARGS)

test-windows: $(VENV)/.installed-dev
	@command -v wine >/dev/null && command -v xvfb-run >/dev/null && command -v ld >/dev/null || \
		{ $(call apt_install,wine wine64 xvfb xauth binutils); }
	xvfb-run -a $(BIN)/python -m tests.windows.wine -m pytest $(PARALLEL) -m "not slow" $(ARGS)

standalone: system-libraries $(VENV)/.installed-dev
	$(BIN)/python -m PyInstaller --noconfirm app/standalone/shapebm.spec

test-standalone: standalone
	@command -v Xvfb >/dev/null && command -v xdotool >/dev/null && command -v openbox >/dev/null || \
		{ $(call apt_install,xvfb xdotool openbox); }
	SHAPEBM_TEST_STANDALONE=dist/ShapeBM $(BIN)/python -m pytest tests/standalone $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

HAS_GPU_PACKAGES := import importlib.util, sys; \
	sys.exit(not all(map(importlib.util.find_spec, ["torch", "numba", "pytest"])))

# A computer with a GPU may have no network, so this installs only if no Python here will do.
gpu:
	@python=$(BIN)/python; \
	if [ ! -e $(VENV)/.installed-dev ]; then \
		if $(PYTHON) -c '$(HAS_GPU_PACKAGES)'; then python=$(PYTHON); \
		else $(MAKE) $(VENV)/.installed-dev || exit; fi; \
	fi; \
	PYTHONPATH="$(CURDIR)/models:$(CURDIR)/resources$${PYTHONPATH:+:$$PYTHONPATH}" \
		$$python -m tests.benchmarks.gpu $(ARGS)

bench: system-libraries $(VENV)/.installed
	$(BIN)/python -m tests.benchmarks.kernel
	$(BIN)/python -m tests.benchmarks.growth
	$(BIN)/python -m tests.benchmarks.starting
	$(BIN)/python -m tests.benchmarks.window
	$(BIN)/python -m tests.benchmarks.window --joint
	$(BIN)/python -m tests.benchmarks.window --pose
	$(BIN)/python -m tests.benchmarks.window --play
	$(BIN)/python -m tests.benchmarks.window --training
	$(BIN)/python -m tests.benchmarks.window --inspector
	$(BIN)/python -m tests.benchmarks.window --mask
	$(BIN)/python -m tests.benchmarks.window --photo
	$(BIN)/python -m tests.benchmarks.finishing
	$(BIN)/python -m tests.benchmarks.scrolling

# Installs the Debian packages named in $(1), after saying so.
define apt_install
if command -v apt-get >/dev/null; then \
	echo "Installing these system packages with apt-get: $(1)"; \
	sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	$$sudo apt-get update -qq; $$sudo apt-get install -y -qq --no-install-recommends $(1); \
else \
	echo "Please install your system's counterparts of these Debian packages: $(1)"; \
fi
endef

system-libraries:
	@missing=$$($(PYTHON) app/shapebm_app/system_libraries.py); \
	if [ -n "$$missing" ]; then $(call apt_install,$$missing); fi

# Prints the folder that holds torch, without the seconds that importing it takes.
FIND_TORCH := import importlib.util, pathlib; found = importlib.util.find_spec("torch"); \
	print(pathlib.Path(found.origin).parents[1] if found and found.origin else "")

# A torch that $(PYTHON) already has is reused through a .pth file. Unlike --system-site-packages,
# that also works when it lies in another virtual environment.
$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "ShapeBM needs Python 3.11 or later; name one with PYTHON=..."; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(call apt_install,python3-venv); }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@outside=$$($(PYTHON) -c '$(FIND_TORCH)'); \
	if [ -n "$$outside" ] && [ -z "$$($(BIN)/python -c '$(FIND_TORCH)')" ]; then \
		echo "Reusing the torch in $$outside"; \
		site=$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))'); \
		echo "$$outside" > "$$site/zz-installed-torch.pth"; \
	fi
	@touch $@

$(VENV)/.installed-editor: pyproject.toml $(VENV)/.created
	$(INSTALL) editor
	@touch $@

$(VENV)/.installed: $(VENV)/.installed-editor
	$(INSTALL) torch
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/python -m pip install --editable '.[dev]'
	@touch $@
