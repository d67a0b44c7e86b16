"""The set-up and checks that a repository's own files suggest. They are only ever shown, for an operator to set.

The commands are made of this module's words and of plain file names, so a repository cannot write one."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from mustered.code.mirrors.mirror import Mirror
from mustered.model.frozen import frozen
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.store.git.objects import Objects
from mustered.store.session import Session


@frozen
class ProposedCommands:
    setup: str = ""
    checks: Sequence[str] = ()
    sources: Sequence[str] = ()
    """The files that suggest them."""


@frozen
class _Tool:
    file: str
    """A pattern for the name of the file that gives the tool away."""
    setup: str
    check: str
    says: str = ""
    """A pattern for what that file has to hold."""
    beside: str = ""
    """A pattern for another file or folder that has to be there."""


_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,59}")
_MOST_FOLDERS = 4
_NOT_THE_PRODUCT = re.compile(
    r"docs?|examples?|samples?|demos?|website|vendor|third.party|bench\w*|tools|scripts", re.I
)
_NO_REAL_TEST = re.compile(r"\s*(echo\b[^&;|]*(&&|;)?\s*)?(exit \d+|true|:)?\s*")
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_GRADLE = r"(build|settings)\.gradle(\.kts)?"

# In each table, the first row that fits is taken.
_NODE = (
    _Tool(
        r"package\.json", "corepack pnpm install --frozen-lockfile", "corepack pnpm test", r'"packageManager":\s*"pnpm@'
    ),
    _Tool(
        r"package\.json", "corepack yarn install --immutable", "corepack yarn test", r'"packageManager":\s*"yarn@[2-9]'
    ),
    _Tool(r"pnpm-lock\.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
    _Tool(r"bun\.lockb?", "bun install --frozen-lockfile", "bun run test"),
    _Tool(r"yarn\.lock", "yarn install --immutable", "yarn test", beside=r"\.yarnrc\.yml"),
    _Tool(r"yarn\.lock", "yarn install --frozen-lockfile", "yarn test"),
    _Tool(r"package-lock\.json|npm-shrinkwrap\.json", "npm ci", "npm test"),
    _Tool(r"package\.json", "npm install --no-package-lock", "npm test"),
)
_PYTHON = (  # Here `check` is what goes before the test runner.
    _Tool(r"uv\.lock", "uv sync --locked", "uv run"),
    _Tool(r"poetry\.lock", "poetry install", "poetry run"),
    _Tool(r"pdm\.lock", "pdm sync", "pdm run"),
    _Tool(r"Pipfile\.lock", "pipenv sync --dev", "pipenv run"),
    _Tool(r"pyproject\.toml", "poetry install", "poetry run", r"^\[tool\.poetry\]"),
)
_OTHERS = (
    (
        _Tool(r"Cargo\.toml", "cargo fetch --locked", "cargo test --workspace --locked", beside=r"Cargo\.lock"),
        _Tool(r"Cargo\.toml", "cargo fetch", "cargo test --workspace"),
    ),
    (_Tool(r"go\.mod", "go mod download", "go test ./..."),),
    (
        _Tool(_GRADLE, "", "./gradlew --no-daemon check", beside="gradlew"),
        _Tool(r"pom\.xml", "", "./mvnw --batch-mode verify", beside="mvnw"),
        _Tool(r"pom\.xml", "", "mvn --batch-mode verify"),
        _Tool(_GRADLE, "", "gradle --no-daemon check"),
        _Tool(r"build\.sbt", "", "sbt --batch test"),
    ),
    (
        _Tool("Gemfile", "bundle install", "bundle exec rspec", beside=r"\.rspec"),
        _Tool("Gemfile", "bundle install", "bundle exec rspec", r"\brspec", beside="spec"),
        _Tool("Gemfile", "bundle install", "bin/rails test", r"^gem .rails[\"']", beside=r"config\.ru"),
        _Tool("Rakefile", "bundle install", "bundle exec rake test", r"TestTask|task\W+test\b", beside="Gemfile"),
    ),
    (
        _Tool(r"composer\.json", "composer install --no-interaction", "composer test", r'"test":\s*["\[]'),
        _Tool(r"composer\.json", "composer install --no-interaction", "vendor/bin/pest", r'"pestphp/pest"'),
        _Tool(r"composer\.json", "composer install --no-interaction", "vendor/bin/phpunit", beside=r"phpunit\..*"),
    ),
    (_Tool(r"mix\.exs", "mix deps.get", "mix test"),),
    (_Tool(r".*\.slnx?", "dotnet restore", "dotnet test"),),
    (_Tool(r"Package\.swift", "swift package resolve", "swift test", r"\.testTarget"),),
    (
        _Tool(r"pubspec\.yaml", "flutter pub get", "flutter test", r"sdk: flutter", beside="test"),
        _Tool(r"pubspec\.yaml", "dart pub get", "dart test", beside="test"),
    ),
    (_Tool(r"build\.zig", "", "zig build test", r'step\(\s*"test"'),),
)
_LAST_RESORTS = (
    _Tool(r"deno\.jsonc?", "deno install", "deno task test", r'"test":\s*["{]'),
    _Tool(r"deno\.jsonc?", "deno install", "deno test"),
    _Tool("GNUmakefile|[Mm]akefile", "", "make test", r"^test *:(?!=)"),
    _Tool("GNUmakefile|[Mm]akefile", "", "make check", r"^check *:(?!=)"),
    _Tool("[Jj]ustfile", "", "just test", r"^@?test\b[^:\n-]*:(?!=)"),
    _Tool(
        r"CMakeLists\.txt",
        "cmake -B build",
        "cmake --build build && ctest --test-dir build --output-on-failure --no-tests=error",
        r"(?i:enable_testing|include ?\(CTest)",
    ),
    _Tool(r"meson\.build", "meson setup build", "meson test -C build --print-errorlogs", r"\btests?\b"),
)


class _Folder:
    """One folder of a commit."""

    def __init__(self, objects: Objects, commit: str, path: str = "") -> None:
        self._objects, self._commit, self.path = objects, commit, path
        entries = objects.entries(commit, path)
        self.names = [name for name in entries if name.startswith(".") or _PLAIN_NAME.fullmatch(name)]
        self.folders = [name for name in self.names if entries[name] and not name.startswith(".")]

    def inside(self, name: str) -> "_Folder":
        return _Folder(self._objects, self._commit, posixpath.join(self.path, name))

    def find(self, pattern: str) -> list[str]:
        return [name for name in self.names if re.fullmatch(pattern, name)]

    def text(self, name: str) -> str:
        return self._objects.text(self._commit, posixpath.join(self.path, name)) or ""

    def table(self, name: str, parse: Callable[[str], Any], *keys: str) -> dict[str, Any]:
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            found = parse(self.text(name))
            for key in keys:
                found = found[key]
            return found if isinstance(found, dict) else {}
        return {}

    def first(self, tools: Sequence[_Tool]) -> ProposedCommands | None:
        for tool in tools:
            for name in self.find(tool.file) if not tool.beside or self.find(tool.beside) else ():
                if not tool.says or re.search(tool.says, self.text(name), re.MULTILINE):
                    return ProposedCommands(tool.setup, [tool.check], [name])
        return None


@action(Permission.READ, "GET /boards/{board}/repository/proposed-checks")
def propose_checks(session: Session, board: str) -> ProposedCommands:
    """Propose a set-up and checks from the files on the development branch. Nothing is set or run."""
    mirror = Mirror.of(session, session.view.board(board).key)
    tip = mirror.tip(mirror.repository.development)
    return of_commit(mirror.objects, tip) if tip else ProposedCommands()


def of_commit(objects: Objects, commit: str) -> ProposedCommands:
    """With no tests at its top, a repository may keep a project in each folder, as `backend` and `frontend`."""
    top = _Folder(objects, commit)
    if (found := _of_folder(top)).checks:
        return found
    folders = (top.inside(name) for name in top.folders if not _NOT_THE_PRODUCT.fullmatch(name))
    below = [_within(folder.path, each) for folder in folders if (each := _of_folder(folder)).checks]
    return _together([found, *below]) if len(below) <= _MOST_FOLDERS else found


def _of_folder(folder: _Folder) -> ProposedCommands:
    """A toolchain without tests beside one that has them is mostly there for the docs or a formatter."""
    found = [each for each in (_node(folder), _python(folder), *map(folder.first, _OTHERS)) if each]
    if tested := [each for each in found if each.checks]:
        return _together(tested)
    return _together([*found, folder.first(_LAST_RESORTS) or ProposedCommands()])


def _within(path: str, found: ProposedCommands) -> ProposedCommands:
    return ProposedCommands(
        found.setup and f"(cd {path} && {found.setup})",
        [f"cd {path} && {check}" for check in found.checks],
        [f"{path}/{source}" for source in found.sources],
    )


def _together(parts: Sequence[ProposedCommands]) -> ProposedCommands:
    return ProposedCommands(
        " && ".join(part.setup for part in parts if part.setup),
        [check for part in parts for check in part.checks],
        [source for part in parts for source in part.sources],
    )


def _node(folder: _Folder) -> ProposedCommands | None:
    if "package.json" not in folder.names or not (found := folder.first(_NODE)):
        return None
    script = folder.table("package.json", json.loads, "scripts").get("test")
    is_real = isinstance(script, str) and not _NO_REAL_TEST.fullmatch(" ".join(script.split()))
    return ProposedCommands(found.setup, found.checks if is_real else [], sorted({"package.json", *found.sources}))


def _python(folder: _Folder) -> ProposedCommands | None:
    if not (sources := folder.find(r"pyproject\.toml|setup\.py|requirements\.txt|Pipfile|tox\.ini")):
        return None
    requirements = _test_requirements(folder)
    settings = folder.find(r"setup\.cfg|pytest\.ini")
    said = "\n".join(map(folder.text, (*sources, *settings, *requirements)))
    runner = _python_runner(folder, said)
    if managed := folder.first(_PYTHON):
        # uv installs the group `dev` unasked.
        groups = [each for each in _test_group(folder) if managed.checks == ["uv run"] and each != ("group", "dev")]
        extras = "".join(f" --{kind} {name}" for kind, name in groups)
        checks = [f"{managed.checks[0]}{extras} {runner}"] if runner else []
        return ProposedCommands(managed.setup + extras, checks, managed.sources)
    wanted = [*_pip_arguments(folder, requirements)]
    if runner == "pytest" and not (requirements or _test_group(folder)) and "[testenv" in folder.text("tox.ini"):
        wanted, runner = ["tox"], "tox -e py"
    elif runner == "pytest" and not _installs_pytest(folder, requirements):
        wanted.append("pytest")
    if not wanted:
        return None
    # Or else an agent's commit would take the environment along.
    ignoring = (
        ""
        if re.search(r"(?m)^/?(\.venv|\.?\*venv|\.\*)\W*$", folder.text(".gitignore"))
        else " && echo '*' > .venv/.gitignore"
    )
    upgrade = " && .venv/bin/pip install 'pip>=25.1'" if any(each.startswith("--group") for each in wanted) else ""
    setup = f"python3 -m venv .venv{ignoring}{upgrade} && .venv/bin/pip install {' '.join(wanted)}"
    check = ".venv/bin/python -m pytest" if runner == "pytest" else f".venv/bin/{runner}"
    return ProposedCommands(setup, [check] if runner else [], [*dict.fromkeys([*sources, *requirements])])


def _python_runner(folder: _Folder, said: str) -> str | None:
    if "pytest" in said or folder.find(r"conftest\.py|pytest\.ini"):
        return "pytest"
    if "manage.py" in folder.names:
        return "python manage.py test"
    places = (folder, *map(folder.inside, folder.find("tests?")))
    return "pytest" if any(place.find(r"test.*\.py") for place in places) else None


def _installs_pytest(folder: _Folder, requirements: Sequence[str]) -> bool:
    if requirements:
        return "pytest" in folder.text(requirements[0])
    declared = folder.text("pyproject.toml") + folder.text("setup.py")
    return bool(_test_group(folder) and re.search(r"[\"']pytest", declared))


def _test_requirements(folder: _Folder) -> list[str]:
    """The one file that says what the tests need, if there is one."""
    words = "|".join(_TEST_GROUPS)
    found = folder.find(rf"requirements[_.-]({words})\.txt|({words})[_-]requirements\.txt")
    found += [f"requirements/{name}" for name in folder.inside("requirements").find(rf"({words})\.txt")]
    found += [name for name in folder.find(r"requirements\.txt") if "pytest" in folder.text(name)]
    return sorted(found, key=lambda name: "test" not in name)[:1]


def _test_group(folder: _Folder) -> list[tuple[str, str]]:
    """The one dependency group or extra that the tests need, if there is one."""
    tables = {
        "group": folder.table("pyproject.toml", tomllib.loads, "dependency-groups"),
        "extra": folder.table("pyproject.toml", tomllib.loads, "project", "optional-dependencies"),
    }
    old_style = folder.text("setup.py").partition("extras_require")[2]
    tables["extra"] |= dict.fromkeys(re.findall(r"[\"'](\w+)[\"']: ?\[", old_style))
    return [(kind, name) for name in _TEST_GROUPS for kind, table in tables.items() if name in table][:1]


def _pip_arguments(folder: _Folder, requirements: Sequence[str]) -> Iterator[str]:
    group = {} if requirements else dict(_test_group(folder))
    if "setup.py" in folder.names or re.search(r"(?m)^\[(project|build-system)\]", folder.text("pyproject.toml")):
        yield f"-e '.[{group['extra']}]'" if "extra" in group else "-e ."
    else:
        requirements = [*dict.fromkeys([*folder.find(r"requirements\.txt"), *requirements])]
    yield from (f"-r {name}" for name in requirements)
    if "group" in group:
        yield f"--group {group['group']}"
