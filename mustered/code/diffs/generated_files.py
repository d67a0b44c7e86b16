"""Which files a program wrote, so that a reviewer need not read them."""

import posixpath
import re

from pygit2.enums import AttrCheck

from mustered.store.git.objects import Blob, Objects

_LOCK_FILES = frozenset(
    {
        *("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "deno.lock"),
        *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pixi.lock", "pylock.toml"),
        *("Cargo.lock", "go.sum", "go.work.sum", "Gemfile.lock", "composer.lock", "mix.lock", "pubspec.lock"),
        *("Podfile.lock", "Package.resolved", "packages.lock.json", "gradle.lockfile", "flake.lock"),
        *(".terraform.lock.hcl", "MODULE.bazel.lock"),
    }
)
_MINIFIED = re.compile(r"[.-]min\.(?:[cm]?js|css)$|\.(?:[cm]?js|css)\.map$")
_MINIFIED_LINE_BYTES = 200
_OF_A_COMMIT = AttrCheck.INCLUDE_COMMIT | AttrCheck.INDEX_ONLY | AttrCheck.NO_SYSTEM


def is_generated(objects: Objects, base: str, path: str, blob: str | None) -> bool:
    """Only the base's attributes count. Otherwise a branch could hide its own code by marking it."""
    marked = objects.repo.get_attr(path, "linguist-generated", _OF_A_COMMIT, base)
    if marked is not None:
        return marked not in (False, "false")
    if _MINIFIED.search(path):
        return blob is None or _has_long_lines(objects.data(Blob(blob)))
    return posixpath.basename(path) in _LOCK_FILES


def _has_long_lines(data: bytes) -> bool:
    return len(data) > _MINIFIED_LINE_BYTES * (data.count(b"\n") + 1)
