"""Which files, and which parts of them, decide how a board's checks run."""

import json
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from mustered.model.checks import FileChange, ReviewWarning
from mustered.model.words import some_of
from mustered.rules import removed_tests

_Parts = dict[str, Any]
"""What counts of a file, by the name that a reviewer can look for. The whole file has no name."""

_USUAL = ("make test check", "npm test", "composer test", "tox", "nox")
"""Stand for the commands of a board that has none, whose forge may well run these."""
_WORD = re.compile(r"[\w./:@*+-]+")
_MAKEFILE = re.compile(r"GNUmakefile|[Mm]akefile|[Jj]ustfile")
_BARE_MAKE = re.compile(r"\b(?:make|just)(?: -\S+| (?<=-C )[^\s-]\S*)* *(?:$|[;&|)])")
_FIRST_TARGET = re.compile(r"(?m)^(\w[\w/-]*) *:(?!=)")
_SHELL_SCRIPT = re.compile(r"[^.]+|.*\.(?:ba)?sh")
_MANIFESTS = ("package.json", "composer.json")
_NOT_COMMANDS = re.compile(r".*\.(?:txt|lock|md|rst)|pyproject\.toml|setup\.cfg|Cargo\.toml|go\.(?:mod|sum)")
_RUNNERS_FILE = re.compile(
    r"\.?pytest\.(?:ini|toml)|\.coveragerc|\.rspec|phpunit(?:\.dist)?\.xml(?:\.dist)?"
    r"|(?:jest|vitest|playwright|cypress|ava|karma)\.(?:[\w-]+\.)?(?:config|conf|workspace)\.\w+"
    r"|\.(?:mocharc|nycrc|c8rc|taprc)(?:\.\w+)?|mocha\.opts|nextest\.toml"
)
_RUNNERS = ("pytest", "coverage", "jest", "mocha", "ava", "nyc", "c8", "tap")
_OTHER_TOOLS = {
    "tox": r"tox\.(?:ini|toml)",
    "nox": r"noxfile\.py",
    "ruff": r"\.?ruff\.toml",
    "mypy": r"\.?mypy\.ini",
    "flake8": r"\.flake8",
    "pyright": r"pyrightconfig\.json",
    "eslint": r"\.eslintrc.*|\.eslintignore|eslint\.config\.\w+",
    "biome": r"biome\.jsonc?",
    "tsc": r"tsconfig\.json",
    "golangci-lint": r"\.golangci\.\w+",
    "clippy": r"\.?clippy\.toml",
    "rubocop": r"\.rubocop\.yml",
    "pre-commit": r"\.pre-commit-config\.yaml",
}
"""Their settings count where a check runs them."""
_SWITCHES = {
    r"pom\.xml": r"skipTests|skipITs|test\.skip|testFailureIgnore|<(?:ex|in)clude>.*Test|<excludedGroups",
    r"build\.gradle(?:\.kts)?": r"ignoreFailures|excludeTests|excludeTags|exclude.{0,80}Test|[tT]est\S{0,20}enabled",
    r"Cargo\.toml": r"^(?:test|doctest|autotests|harness) *= *false",
    r"Rakefile": r"TestTask|RakeTask|test_files|\.pattern|task\W+(?:test|spec|default)\b",
    r"CMakeLists\.txt": r"enable_testing|WILL_FAIL|\bDISABLED\b",
    r"\.npmrc": r"script-shell|ignore-scripts|node-options",
}
"""Build files change for many reasons, so only these lines of them count."""
_CI_FILE = re.compile(
    r"\.(?:github|forgejo|gitea)/workflows/[^/]+\.ya?ml|\.circleci/config\.yml|Jenkinsfile"
    r"|(?:\.gitlab-ci|\.travis|azure-pipelines|bitbucket-pipelines)\.yml"
)
_CI_FOR_OTHER_WORK = re.compile(r"release|publish|deploy|bench|codspeed|docs|links|title|label|stale")
_CI_TESTS = re.compile(
    r"\b(?:py|c|vi)?tests?\b|\b(?:tox|nox|jest|rspec|phpunit|lint|clippy|(?:make|cargo) check|verify|mvn|gradlew)\b"
)
_CI_VERSION = re.compile(r"@[\w.-]+|\bv?\d+(?:\.[\dx]+)+[\w.-]*")
_CI_BESIDE_THE_POINT = re.compile(
    r"-? ?(?:name|[\w-]*version"
    r"|[\w-]*cache[\w-]*|key|permissions|contents|persist-credentials):|[\W\d]*$"
)
_HOOK = re.compile(
    r"def pytest_(?!report_header|addoption)|collect_ignore|pytest_plugins|autouse=True"
    r"|pytest\.(?:skip|exit|xfail)|\b_?exit\("
)
_MOST_FILES = 200


class Reach:
    """The words of the commands, and of the scripts, recipes and files that those lead to."""

    def __init__(self, commands: Sequence[str], read: Callable[[str], str | None]) -> None:
        self.words: set[str] = set()
        self.files: set[str] = set()
        self.folders = {
            "",
            *(_tidy(folder) for each in commands for folder in re.findall(r"(?:\bcd|-C|--prefix) +([\w./-]+)", each)),
        }
        self._scripts: dict[str, list[str]] = defaultdict(list)
        texts = list(commands or _USUAL)
        self._read, self._runs_default = read, any(map(_BARE_MAKE.search, commands))
        while texts:
            for word in _words(texts.pop()) - self.words:
                self.words.add(word)
                texts += self._behind(word)
                if word in ("make", "just", "npm", "pnpm", "yarn", "bun", "composer"):
                    texts += self._learn_scripts(word)

    def runs(self, script: str) -> bool:
        return not self.words.isdisjoint(_callers(script))

    def _learn_scripts(self, tool: str) -> Iterator[str]:
        names = {"make": ("GNUmakefile", "Makefile", "makefile"), "just": ("justfile", "Justfile")}
        for name in names.get(tool, ("composer.json" if tool == "composer" else "package.json",)):
            for path in (posixpath.join(folder, name) for folder in self.folders):
                self.files.add(path)
                text = self._read(path) or ""
                if tool in names and self._runs_default and (first := _FIRST_TARGET.search(text)):
                    yield first[1]
                for script, body in (_recipes(text) if tool in names else _scripts(text)).items():
                    for word in _callers(script):
                        self._scripts[word].append(body)
                    if self.runs(script) or not script:
                        yield body

    def _behind(self, word: str) -> Iterator[str]:
        yield from self._scripts.pop(word, ())
        for path in {_tidy(posixpath.join(folder, word)) for folder in self.folders}:
            is_wanted = len(self.files) < _MOST_FILES and not _NOT_COMMANDS.fullmatch(posixpath.basename(path))
            if is_wanted and (text := self._read(path)) is not None and not removed_tests.has_cases(path, text):
                self.files.add(path)
                if _SHELL_SCRIPT.fullmatch(posixpath.basename(path)):
                    yield "\n".join(_lines(text))


def counts(path: str, reach: Reach) -> bool:
    return _reader(path, reach) is not None


def warnings(changes: Sequence[FileChange], reach: Reach) -> Iterator[ReviewWarning]:
    for change in changes:
        for path in dict.fromkeys(filter(None, (change.new_path, change.old_path))):
            if not (reader := _reader(path, reach)):
                continue
            role, parts = reader
            is_moved = _reader(change.old_path, reach) and _reader(change.new_path, reach)
            old = parts(change.old if is_moved or path == change.old_path else "")
            new = parts(change.new if is_moved or path == change.new_path else "")
            if differing := sorted(
                name for name in old.keys() | new.keys() if (old.get(name) or None) != (new.get(name) or None)
            ):
                verb = "changes" if is_moved else "is new" if path == change.new_path else "is deleted"
                named = [name for name in differing if name]
                yield ReviewWarning(path, f"{verb}, and {role}{f': {some_of(named)}' if named else ''}")
            break


def _reader(path: str, reach: Reach) -> tuple[str, Callable[[str], _Parts]] | None:
    """What the file is to the checks, and how to take the parts that count from it."""
    name, settings = posixpath.basename(path), "holds settings of the checks"
    tools = (*_RUNNERS, *(tool for tool in _OTHER_TOOLS if tool in reach.words))
    if not path or removed_tests.is_only_data(path):
        return None
    if name in _MANIFESTS:
        return "says what the checks run", lambda text: _manifest(text, reach, tools)
    if _MAKEFILE.fullmatch(name) and path in reach.files:
        return "says what the checks run", lambda text: {
            n: r for n, r in _recipes(text).items() if not n or reach.runs(n)
        }
    if name == "pyproject.toml":
        return settings, lambda text: {f"tool.{tool}": _table(text, tomllib.loads, "tool").get(tool) for tool in tools}
    if name == "setup.cfg" or (name == "tox.ini" and "tox" not in tools):
        return settings, lambda text: _sections(text, tools)
    if name == "conftest.py":
        return "can change which tests run, and how", _hooks
    if _CI_FILE.fullmatch(path) and ("test" in name or not _CI_FOR_OTHER_WORK.search(name)):
        return "says what CI checks", _ci_steps
    if _RUNNERS_FILE.fullmatch(name) or any(
        re.fullmatch(_OTHER_TOOLS[tool], name) for tool in tools if tool in _OTHER_TOOLS
    ):
        return settings, lambda text: {"": _lines(text)}
    if switch := next((lines for names, lines in _SWITCHES.items() if re.fullmatch(names, name)), None):
        return settings, lambda text: {"": [line for line in _lines(text) if re.search(switch, line)]}
    return ("the checks run or read it", lambda text: {"": _lines(text)}) if path in reach.files else None


def _words(text: str) -> set[str]:
    """`karma start` is not `npm start`, and pnpm's `/^test:.*/` is what others call `test:*`."""
    return set(_WORD.findall(re.sub(r"\bkarma start\b", "karma", text).replace(":.*/", ":* ")))


def _callers(script: str) -> set[str]:
    """The words that run it. npm runs `pretest` and `posttest` with `test`, and `npm-run-all` takes `test:*`."""
    return {script, script.removeprefix("pre"), script.removeprefix("post"), f"{script.partition(':')[0]}:*"}


def _lines(text: str) -> list[str]:
    """Without comments and layout."""
    lines = (" ".join(line[:1000].split()) for line in text.splitlines())
    return [line for line in lines if line and not line.startswith(("# ", "// ", "##")) and line != "#"]


def _table(text: str, parse: Callable[[str], Any], key: str = "") -> _Parts:
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        found = parse(text)[key] if key else parse(text)
        return found if isinstance(found, dict) else {}
    return {}


def _scripts(manifest: str) -> dict[str, str]:
    return {name: str(body) for name, body in _table(manifest, json.loads, "scripts").items()}


def _manifest(text: str, reach: Reach, tools: Sequence[str]) -> _Parts:
    scripts = {f"scripts.{name}": body for name, body in _scripts(text).items() if reach.runs(name)}
    return scripts | {key: value for key, value in _table(text, json.loads).items() if key in tools}


def _recipes(makefile: str) -> dict[str, str]:
    """Each target with what it needs and does, and each variable with its value. What governs them all has no name."""
    found: dict[str, list[str]] = defaultdict(list)
    names: list[str] = []
    for line in makefile.replace("\r\n", "\n").replace("\\\n", " ").splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not line[0].isspace():
            head = re.split("[:=]", line.removeprefix("export "), maxsplit=1)[0]
            names = head.rstrip("?+ ").split()[:20] if re.search("[:=]", line) else []
            if names[:1] in (["SHELL"], [".SHELLFLAGS"], [".IGNORE"], ["MAKEFLAGS"]) or re.match("-?include ", line):
                names = [""]
        for name in names:
            found[name].append(" ".join(line.partition("##")[0].split()))
    return {name: "\n".join(lines) for name, lines in found.items()}


def _sections(text: str, tools: Sequence[str]) -> _Parts:
    parts = re.split(r"(?m)^\[([^\]\n]+)\]", text)
    sections = zip(parts[1::2], parts[2::2], strict=True)
    return {name: _lines(body) for name, body in sections if not set(re.split("[:-]", name)).isdisjoint(tools)}


def _hooks(conftest: str) -> _Parts:
    """An ordinary fixture acts only on the tests that ask for it."""
    blocks = re.sub(r"(?m)^(@.*)\n", r"\1 ", conftest)
    return {"": sorted(_lines(block) for block in re.split(r"(?m)^(?=[^\s)\]}#])", blocks) if _HOOK.search(block))}


def _ci_steps(text: str) -> _Parts:
    """A new version of an action or a language is upkeep, and a workflow that publishes or tidies checks nothing."""
    lines = {_CI_VERSION.sub("", line.partition(" #")[0]).replace("'", "").replace('"', "") for line in _lines(text)}
    lines = {
        " ".join(line.replace(",", " ").split()).replace(" ]", "]")
        for line in lines
        if not _CI_BESIDE_THE_POINT.match(line)
    }
    is_for_changes = "runs-on" not in text or re.search(
        r"\b(?:pull_request|merge_group|workflow_call|branches)\b|on:.{0,80}push", text
    )
    return {"": lines} if is_for_changes and any(map(_CI_TESTS.search, lines)) else {}


def _tidy(path: str) -> str:
    return "" if (found := posixpath.normpath(path)) == "." else found
