# make demo | test | test-cluster | lint | check-conda | bench | plan | prepare | submit | status | resume | cancel | report
EXPERIMENT ?= demo
SITE ?=
FLAGS ?=
PYTHON ?= python3
CONDA ?= $(shell command -v micromamba || command -v mamba || echo conda)

# These reach the recipes through the environment, and unexpanded, so that spaces, quotes and $ stay as typed.
export ONMAR_EXPERIMENT := $(value EXPERIMENT)
export ONMAR_OUT := $(value OUT)
export ONMAR_SITE := $(value SITE)
unexport EXPERIMENT OUT SITE
MAKEOVERRIDES =
experiment = "$$ONMAR_EXPERIMENT"
out = "$${ONMAR_OUT:-runs/$$(basename "$$ONMAR_EXPERIMENT" .toml)}"
site = $${ONMAR_SITE:+--site "$$ONMAR_SITE"}

# An active environment that has onmar is used as it is. Otherwise .venv is built.
ifeq ($(shell $(PYTHON) -I -c 'import onmar.jobs' 2>/dev/null && echo yes),yes)
python = $(PYTHON)
else
python = .venv/bin/python
installed = .venv/installed
endif
onmar = $(python) -P -m onmar.jobs

.PHONY: demo test test-cluster lint check-conda bench install plan prepare submit status resume cancel report

demo: install
	@$(onmar) run demo --out "$${ONMAR_OUT:-runs/demo}" $(FLAGS)

plan: install
	@$(onmar) plan $(experiment) $(site) $(FLAGS)

prepare: install
	@$(onmar) prepare $(experiment) $(FLAGS)

submit: install
	@$(onmar) submit $(experiment) --out $(out) $(site) $(FLAGS)

resume: install
	@$(onmar) resume $(out) $(site) $(FLAGS)

status cancel report: install
	@$(onmar) $@ $(out) $(FLAGS)

# Many tests start onmar in a new process, which is quicker once its modules are compiled.
test: install
	$(python) -m compileall -q pipeline jobs analysis
	$(python) -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(FLAGS)

test-cluster: install
	$(python) -m pip install --quiet --prefer-binary --editable '.[recipes]'
	$(python) -m pytest -m slow --numprocesses 2 --dist worksteal $(FLAGS)

bench: install
	$(python) -m benchmarks $(FLAGS)

# mypy finds the folders under their installed names through links.
lint: install
	$(python) -m ruff check .
	$(python) -m ruff format --check .
	mkdir -p build/mypy/onmar && cd build/mypy/onmar && ln -sf ../../../pipeline ../../../jobs ../../../analysis . && touch __init__.py
	MYPYPATH=build/mypy $(python) -m mypy -p onmar

# It installs nothing. The lines for pip have the bounds of pyproject.toml, which a test checks.
check-conda:
	$(CONDA) env create --dry-run --yes --prefix "$(CURDIR)/build/conda" --file environment.yml >/dev/null

install: $(installed)

# On a cluster with an old glibc, the newest release of a library may have no wheel, and would be compiled.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --prefer-binary --editable '.[dev,pflacco]'
	.venv/bin/python -m pip install --quiet --no-deps pflacco==1.2.2
	touch $@
