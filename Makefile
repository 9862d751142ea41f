PYTHON ?= python3
BIN := .venv/bin
BUNDLE := bundles/siglip2

.PHONY: serve install test test-slow lint lock

serve: .venv/export $(BUNDLE)/manifest.json samples/cat.png
	$(BIN)/firstsight serve

install: .venv/train

test: .venv/dev
	$(BIN)/pytest

test-slow: .venv/dev
	$(BIN)/pytest -m slow

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

lock: .venv/dev
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Each of these files marks that the extra of its name is installed.
.venv/export .venv/train .venv/dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[$(@F)]'
	touch $@

$(BUNDLE)/manifest.json: | .venv/export
	$(BIN)/firstsight export --out $(BUNDLE)

samples/cat.png: | .venv/export
	mkdir -p samples
	cp "$$($(BIN)/python -c 'import skimage; print(*skimage.__path__)')/data/chelsea.png" $@
