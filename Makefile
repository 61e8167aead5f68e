PYTHON ?= python3
BIN := .venv/bin
MINUTES ?= 15
IMAGE ?= podmend
ARCHES ?= amd64 arm64
TAG ?= $(shell git describe --tags --exact-match)
VERSION = $(TAG:v%=%)

.PHONY: demo test test-unit test-real e2e lint soak bench generate dist image

demo: .venv/.demo
	@$(BIN)/podmend demo

test: .venv/.dev
	@$(BIN)/python -m compileall -q functions
	@$(MAKE) --no-print-directory --jobs=2 --keep-going test-unit test-real

# These never wait, so they take the CPU time that the others leave.
test-unit: .venv/.dev
	nice -n 15 $(BIN)/coverage run -m pytest -q tests/unit
	@$(BIN)/coverage json -q -o - | $(BIN)/python -m tests.support.branches
	nice -n 15 $(BIN)/pytest -q tests/simulation

# These often wait, so three control planes fit on two cores. Go's servers waste less time with one thread each.
test-real: .venv/.dev
	GOMAXPROCS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder tests/cluster tests/programs

# Needs E2E_KUBECONFIG and E2E_IMAGE: see CONTRIBUTING.md.
e2e: .venv/.dev
	$(BIN)/pytest -v tests/e2e $(if $(ONLY),-k '$(ONLY)')

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Fresh seeds for MINUTES and the planted faults. Every fault at every call and the largest cases. Then the cluster suite on the oldest Kubernetes that conda-forge has.
soak: .venv/.dev
	$(BIN)/python -m tests.simulation --minutes $(MINUTES)
	$(BIN)/python -m tests.simulation --planted
	SOAK=1 $(BIN)/pytest -n 2 --dist worksteal -rP --show-capture=stdout $$(grep -rlE 'SOAK|soak_only' --include='test_*.py' tests)
	PODMEND_KUBERNETES_VERSION=1.29 $(BIN)/pytest -n 2 --dist loadfile tests/cluster

bench: .venv/.bench
	$(BIN)/python -m tests.benchmarks $(ONLY)

generate: .venv/.dev
	$(BIN)/python -m generate

# The wheel and the chart of a release. It fails unless both have the version of TAG.
dist:
	rm -rf dist && $(PYTHON) -m venv dist/trial
	dist/trial/bin/pip wheel --quiet --no-deps --wheel-dir dist .
	dist/trial/bin/pip install --quiet --constraint constraints.txt dist/*.whl
	test "$$(dist/trial/bin/podmend --version)" = "podmend $(VERSION)"
	cp -r infra/chart dist/chart && sed -i 's|^  repository: podmend$$|  repository: $(IMAGE)|' dist/chart/values.yaml
	helm package dist/chart --destination dist
	helm template podmend dist/podmend-$(VERSION).tgz --set runtime=deployment | grep -F '$(IMAGE):$(VERSION)'
	rm -r dist/trial dist/chart

# The image of a release, as one list of all ARCHES. It fails unless each of them runs, and has the version of TAG.
image: $(ARCHES:%=image-%)
	! buildah manifest exists $(IMAGE):$(VERSION) || buildah manifest rm $(IMAGE):$(VERSION)
	buildah manifest create $(IMAGE):$(VERSION) $(ARCHES:%=containers-storage:localhost/podmend:$(VERSION)-%)

image-%:
	buildah build --arch $* --file infra/Containerfile --tag localhost/podmend:$(VERSION)-$* $(BUILD_FLAGS) .
	box=$$(buildah from --pull-never --arch $* localhost/podmend:$(VERSION)-$*) && trap "buildah rm $$box" EXIT && \
		test "$$(buildah run $$box podmend --version)" = "podmend $(VERSION)"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
