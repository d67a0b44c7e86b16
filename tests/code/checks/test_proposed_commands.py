import json

import pytest

from mustered.code.checks import proposed_commands
from mustered.store.git.objects import Objects
from tests.support.clone import git
from tests.support.trees import commit_of

VENV = "python3 -m venv .venv && .venv/bin/pip install"
IGNORED = {".gitignore": ".venv/\n"}
PYTEST = [".venv/bin/python -m pytest"]


def package(script="jest", **more):
    return {"package.json": json.dumps({"scripts": {"test": script}, **more})}


CASES = [
    ({"README": ""}, "", []),
    (package() | {"package-lock.json": ""}, "npm ci", ["npm test"]),
    (package(), "npm install --no-package-lock", ["npm test"]),
    (package() | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", ["pnpm test"]),
    (package(packageManager="pnpm@9.1.0"), "corepack pnpm install --frozen-lockfile", ["corepack pnpm test"]),
    (package() | {"yarn.lock": ""}, "yarn install --frozen-lockfile", ["yarn test"]),
    (package() | {"yarn.lock": "", ".yarnrc.yml": ""}, "yarn install --immutable", ["yarn test"]),
    (package() | {"bun.lock": ""}, "bun install --frozen-lockfile", ["bun run test"]),
    (package('echo "Error: no test specified" && exit 1') | {"package-lock.json": ""}, "npm ci", []),
    (package("exit 0") | {"package-lock.json": "", "Makefile": "test:\n"}, "npm ci", ["make test"]),
    ({"package.json": "\ufeff" + package()["package.json"], "package-lock.json": ""}, "npm ci", ["npm test"]),
    ({"package.json": "[" * 100_000, "package-lock.json": ""}, "npm ci", []),
    ({"package.json": '{"scripts": ["test"]}', "package-lock.json": ""}, "npm ci", []),
    ({"pyproject.toml": '[dependency-groups]\ndev = ["pytest"]', "uv.lock": ""}, "uv sync --locked", ["uv run pytest"]),
    (
        {"pyproject.toml": '[project.optional-dependencies]\ntest = ["pytest"]', "uv.lock": ""},
        "uv sync --locked --extra test",
        ["uv run --extra test pytest"],
    ),
    ({"pyproject.toml": "[tool.poetry]\n[tool.pytest]"}, "poetry install", ["poetry run pytest"]),
    (IGNORED | {"pyproject.toml": '[project]\noptional-dependencies.dev = ["pytest"]'}, f"{VENV} -e '.[dev]'", PYTEST),
    (IGNORED | {"requirements.txt": "flask", "tests/test_app.py": ""}, f"{VENV} -r requirements.txt pytest", PYTEST),
    (
        {"requirements.txt": "django", "manage.py": ""},
        "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install -r requirements.txt",
        [".venv/bin/python manage.py test"],
    ),
    (IGNORED | {"setup.py": "", "tox.ini": "[testenv]\ncommands = pytest"}, f"{VENV} tox", [".venv/bin/tox -e py"]),
    (
        IGNORED | {"setup.py": "", "requirements/test.txt": "coverage", "test_a.py": ""},
        f"{VENV} -e . -r requirements/test.txt pytest",
        PYTEST,
    ),
    ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo fetch --locked", ["cargo test --workspace --locked"]),
    ({"go.mod": "", "Makefile": "test:\n"} | package("true"), "go mod download", ["go test ./..."]),
    ({"go.mod": "", "package-lock.json": ""} | package(), "npm ci && go mod download", ["npm test", "go test ./..."]),
    ({"pom.xml": "", "mvnw": ""}, "", ["./mvnw --batch-mode verify"]),
    ({"build.gradle.kts": "", "gradlew": ""}, "", ["./gradlew --no-daemon check"]),
    ({"Gemfile": "", ".rspec": ""}, "bundle install", ["bundle exec rspec"]),
    ({"composer.json": "{}", "phpunit.xml.dist": ""}, "composer install --no-interaction", ["vendor/bin/phpunit"]),
    ({"Makefile": "test := 1\ncheck: all\n"}, "", ["make check"]),
    ({"api/go.mod": "", "examples/go.mod": ""}, "(cd api && go mod download)", ["cd api && go test ./..."]),
    ({"a; touch b/go.mod": "", "-rf/go.mod": "", "$(id)/go.mod": ""}, "", []),
]


@pytest.fixture(scope="module")
def objects(module_home):
    git(module_home, "init", "-q", "--bare", "app.git")
    return Objects(module_home / "app.git")


@pytest.mark.parametrize(("files", "setup", "checks"), CASES, ids=[" ".join(case[0]) for case in CASES])
def test_a_repository_is_proposed_the_commands_of_its_tools(objects, files, setup, checks):
    found = proposed_commands.of_commit(objects, commit_of(objects, files))
    assert (found.setup, list(found.checks)) == (setup, checks)
    assert set(found.sources) <= files.keys()
