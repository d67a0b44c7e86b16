PYTHON ?= python3
WORKSPACE ?= .workspace
PORT ?= 4870
BIN := .venv/bin

.PHONY: run test lint format browser

run: .venv/ready
	@test -e "$(WORKSPACE)/mustered.yml" || $(BIN)/mustered init "$(WORKSPACE)" --name "My team" --board WEB \
		--email "$$(git config user.email || echo "$$(id -un)@localhost")"
	@$(BIN)/mustered serve "$(WORKSPACE)" --port $(PORT)

test: lint browser .venv-oidc/ready
	$(BIN)/pytest -n auto

lint: .venv/ready
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/ready
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

# Where no browser can be had, the browser tests skip and say how to get one.
browser: .venv/ready
	@command -v chromium chromium-browser google-chrome >/dev/null || $(BIN)/playwright install chromium || true

# The OpenID Connect provider that the sign-in tests use needs an older Authlib than Mustered does.
.venv-oidc/ready: | .venv/ready
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-oidc
	$(BIN)/uv pip install --quiet --python .venv-oidc/bin/python 'oidc-provider-mock>=0.3.4,<0.5' 'authlib<1.10'
	@touch $@

.venv/ready: pyproject.toml uv.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Mustered needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(BIN)/uv sync --quiet --inexact --python $(BIN)/python
	@touch $@
