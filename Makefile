# Needs only Python 3.15 and make: uv is installed into .tools, and makes .venv from uv.lock.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
STUBS ?= client

.PHONY: run console demo test soak lint lint-console stubs check-stubs bench accuracy peers constants

run: .venv/.synced
	$(BIN)/facespace networks pull || echo "Serving without the networks, which unposed photos need."
	$(BIN)/facespace serve $(ARGS)

console: .venv/.synced
	$(BIN)/facespace console $(ARGS)

demo: .venv/.synced
	$(BIN)/facespace demo $(ARGS)

# A process for each core, and so one thread for each process's linear algebra.
test: .venv/.synced
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 \
		$(BIN)/pytest --skip-long -n logical --maxprocesses 8 --dist worksteal $(ARGS)

soak: .venv/.synced
	FACESPACE_SOAK=1 $(BIN)/pytest --timeout=0 -m long $(ARGS)

lint: .venv/.synced check-stubs lint-console
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The console's scripts are checked against types that are made from the protos.
lint-console: .venv/.synced node_modules/.package-lock.json
	$(BIN)/python tools/generate_console_types.py .tools/console/api.d.ts
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc

bench: .venv/.synced peers
	PYTHONPATH=.tools/peers $(BIN)/python -m benchmarks $(ARGS)

accuracy: .venv/.synced peers
	PYTHONPATH=.tools/peers $(BIN)/python -m benchmarks.accuracy $(ARGS)

# The peers are installed beside the environment, so that nothing else can come to depend on them.
peers: .venv/.synced
	$(UV) pip install --quiet --python $(BIN)/python --target .tools/peers --no-deps \
		pykale==0.2.1 tensorly==0.10.0 dlib-bin==20.0.1.post1 face-recognition-models==0.3.0

constants: .venv/.synced
	$(BIN)/python -m benchmarks.constants $(ARGS)

# Stubs refuse a runtime older than their generator, so upgrade grpcio and protobuf along with it.
stubs: .venv/.synced
	PATH="$(abspath $(BIN)):$$PATH" python -m grpc_tools.protoc -Iprotos protos/facespace/v1/*.proto \
		--include_source_info --descriptor_set_out=$(STUBS)/facespace/v1/descriptors.binpb \
		--python_out=$(STUBS) --grpc_python_out=$(STUBS) \
		--mypy_out=quiet:$(STUBS) --mypy_grpc_out=quiet:$(STUBS)
	cd $(STUBS)/facespace/v1 && grep -L Stub *_grpc.py* | xargs rm
	PATH="$(abspath $(BIN)):$$PATH" python tools/generate_sdk.py $(STUBS)/facespace/_generated

check-stubs:
	fresh=$$(mktemp -d) && mkdir -p $$fresh/facespace/v1 && $(MAKE) --silent stubs STUBS=$$fresh && \
	diff -r -x __init__.py -x __pycache__ $$fresh/facespace/v1 client/facespace/v1 && \
	diff -r -x __pycache__ $$fresh/facespace/_generated client/facespace/_generated; \
	status=$$?; rm -r $$fresh; [ $$status = 0 ] || { echo "Stale stubs: run make stubs."; exit 1; }

.venv/.synced: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --locked --compile-bytecode
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund --ignore-scripts

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
