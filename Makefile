PYTHON ?= python3
WORKSPACE ?= .workspace
PORT ?= 4870
BIN := .venv/bin
CLAUDE_CODE := 2.1.358
CODEX := 0.177.4

.PHONY: run test suite lint format browser peers bench

run: browser
	@test -e "$(WORKSPACE)/mustered.yml" || $(BIN)/mustered init "$(WORKSPACE)" --name "My team" --board WEB \
		--email "$$(git config user.email || echo "$$(id -un)@localhost")"
	@$(BIN)/mustered serve "$(WORKSPACE)" --port $(PORT)

# Lint runs beside the set-up and the tests. Work stealing keeps a file's tests, and so their server, on one worker.
test: .venv/ready
	@$(MAKE) --no-print-directory -j3 lint suite

suite: browser peers .venv-oidc/ready
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/ready
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/ready
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

# PARTS chooses among cli, browser, diff, transcript, reads, writes, daemon, growth, clones, team and cost. The first run generates the boards.
bench: browser .venv-bench/ready .venv-bench/0.1.0/ready
	@$(BIN)/python -m benchmarks.speed $(PARTS)

.venv-bench/ready:
	npm install --silent --no-package-lock --ignore-scripts --prefix .venv-bench backlog.md@1.52.0
	@touch $@

# The release that the cost is measured against, with its own lock file.
.venv-bench/0.1.0/ready: | .venv/ready
	mkdir -p $(@D)
	git archive --output $(@D)/source.tar 97c9cc0 && tar -xf $(@D)/source.tar -C $(@D)
	$(BIN)/uv sync --quiet --frozen --no-dev --compile-bytecode --project $(@D) --python $(BIN)/python
	@touch $@

# Where no browser can be had, agents go without, and its tests skip and say how to get one.
browser: .venv/ready
	@{ command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null \
		|| $(BIN)/playwright install chromium || true

# From npm: the emulator of GitHub and Slack, GitHub's OpenAPI description, MCP's TypeScript client, Claude Code and
# Codex. Without them, their tests skip.
peers:
	@! command -v npm >/dev/null || $(MAKE) -s .venv-node/github.json
	@! node -e 'process.exit(+(parseInt(process.versions.node) < 24))' 2>/dev/null || $(MAKE) -s .venv-node/emulator
	@! node -e 'process.exit(+(parseInt(process.versions.node) < 20))' 2>/dev/null || $(MAKE) -s .venv-node/mcp-client
	@! command -v npm >/dev/null || $(MAKE) -s .venv-clis/ready-$(CLAUDE_CODE)-$(CODEX) || true

# The tests run only these copies, in an empty home and against a scripted model. They take 700 MB.
.venv-clis/ready-%:
	npm install --silent --no-package-lock --ignore-scripts --prefix .venv-clis \
		@anthropic-ai/claude-code@$(CLAUDE_CODE) @openai/codex@$(CODEX)
	@rm -f .venv-clis/ready-* && touch $@

.venv-node/mcp-client:
	npm install --silent --no-package-lock --ignore-scripts --prefix .venv-node @modelcontextprotocol/client@2.6.0
	ln -sf "$$(node -p process.execPath)" .venv-node/node
	@touch $@

# Later versions under this name are an unrelated package.
.venv-node/emulator:
	npm install --silent --no-package-lock --ignore-scripts --prefix .venv-node emulate@0.12.2
	ln -sf "$$(node -p process.execPath)" .venv-node/node
	@touch $@

# The package unpacks to 400 MB, of which this is the one file needed.
.venv-node/github.json:
	mkdir -p .venv-node
	cd .venv-node && packed=$$(npm pack --silent @octokit/openapi@24.0.0) \
		&& tar -xzOf $$packed package/generated/api.github.com.json >github.part && rm $$packed && mv github.part github.json

# The OpenID Connect provider that the sign-in tests use needs an older Authlib than Mustered does.
.venv-oidc/ready: | .venv/ready
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-oidc
	$(BIN)/uv pip install --quiet --python .venv-oidc/bin/python 'oidc-provider-mock>=0.3.4,<0.5' 'authlib<1.10'
	@touch $@

.venv/ready: pyproject.toml uv.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Mustered needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet --disable-pip-version-check uv; }
	$(BIN)/uv sync --quiet --inexact --python $(BIN)/python
	@touch $@
