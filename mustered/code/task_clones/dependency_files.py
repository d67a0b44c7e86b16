"""The files that a set-up command is likely to read. It runs again when one of them changes."""

import hashlib
import re
from fnmatch import translate

_NAMES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.*", "*.lock.*", "package.json", "npm-shrinkwrap.json", ".npmrc"),
    *(".yarnrc*", "pnpm-workspace.yaml", "pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "Pipfile"),
    *(
        "constraints*.txt",
        "environment.y*ml",
        "Cargo.toml",
        "rust-toolchain*",
        "go.mod",
        "go.sum",
        "go.work",
        "Gemfile",
    ),
    *(
        "*.gemspec",
        "composer.json",
        "pom.xml",
        "*.gradle",
        "*.gradle.kts",
        "*.versions.toml",
        "mix.exs",
        "pubspec.yaml",
    ),
    *(
        "*.csproj",
        "Package.swift",
        "Makefile",
        "justfile",
        ".tool-versions",
        ".nvmrc",
        ".python-version",
        ".gitmodules",
    ),
)
_is_one = re.compile("|".join(map(translate, _NAMES))).match


def digest(setup: str, listing: str) -> str:
    """Of the command, the manifests and lock files in any folder, and the files that the command names.

    `listing` is what `git ls-tree -r -z` prints."""
    named = {word.removeprefix("./") for word in re.findall(r"[^\s;&|<>()'\"=]+", setup)}
    read = (row for row in listing.split("\0") if _is_read(row.partition("\t")[2], named))
    return hashlib.sha256("\0".join((setup, *read)).encode(errors="replace")).hexdigest()


def _is_read(path: str, named: set[str]) -> bool:
    folder, _, name = path.rpartition("/")
    return path in named or folder.endswith("requirements") or bool(_is_one(name))
