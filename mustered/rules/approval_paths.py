"""Which paths need a person's approval. They are named as in a `.gitignore`."""

from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

from mustered.model.errors import Invalid

MOST_PATTERNS = 200
_PATTERN_CHARS = 300
_MOST_STARS = 6
"""Matching takes far longer with each."""


def cleaned(texts: Iterable[str]) -> tuple[str, ...]:
    """A pattern that could never match would guard nothing, so it is refused."""
    patterns = tuple(dict.fromkeys(_cleaned(text.strip()) for text in texts if text.strip()))
    if len(patterns) > MOST_PATTERNS:
        raise Invalid(f"there can be at most {MOST_PATTERNS} paths", hint="name their folders, or use *")
    if patterns and patterns[0].startswith("!"):
        raise Invalid(f"“{patterns[0]}” is an exception to nothing", hint="put it after the path that it is part of")
    return patterns


def matching(patterns: Sequence[str], paths: Iterable[str]) -> list[str]:
    """Case is ignored, as some file systems do. A link or a submodule counts as the folder that it stands for."""
    spec = GitIgnoreSpec.from_lines(pattern.lower() for pattern in patterns)
    names = {path: path.lower().replace("\n", " ") for path in paths}
    return [path for path, name in names.items() if spec.match_file(name) or spec.match_file(f"{name}/")]


def _cleaned(text: str) -> str:
    if len(text) > _PATTERN_CHARS or not text.isprintable():
        raise Invalid(f"a path is one line of at most {_PATTERN_CHARS} visible characters")
    negation, pattern = ("!", text[1:]) if text.startswith("!") else ("", text)
    pattern = pattern[1:] if pattern.startswith("./") else pattern
    parts = pattern.removeprefix("/").removesuffix("/").split("/")
    is_odd = pattern.startswith("#") or "\\" in pattern or {"", ".", ".."} & set(parts)
    if is_odd or pattern.count("[") != pattern.count("]") or pattern.replace("**", "*").count("*") > _MOST_STARS:
        raise _no_path(text)
    try:
        GitIgnoreSpec.from_lines([pattern.lower()])
    except ValueError:
        raise _no_path(text) from None
    return negation + pattern


def _no_path(text: str) -> Invalid:
    return Invalid(f"“{text}” names no path in a repository", hint="write it like db/migrations/, /Makefile or *.sql")
