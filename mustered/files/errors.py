"""Why a file cannot be read."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches

from mustered.model.errors import Invalid


class Unreadable(Invalid):
    def __init__(self, line: int, message: str, fix: str) -> None:
        super().__init__(message, hint=fix)
        self.line = line
        self.fix = fix


class Incomplete(Unreadable):
    """A required key is missing. A new file is completed by adoption; in an older one this is a typo."""

    def __init__(self, key: str) -> None:
        super().__init__(1, f"the frontmatter has no {key}", f"put `{key}:` back between the two --- lines")
        self.key = key

    def point_at_typo(self, lines: Mapping[str, int]) -> None:
        """`lines` are those of the keys that the file has."""
        for near in get_close_matches(self.key, lines, 1, 0.65):
            self.line = lines[near]


@contextmanager
def at_line(line: int, prefix: str = "") -> Iterator[None]:
    """A value that would be refused if typed makes its file unreadable."""
    try:
        yield
    except Invalid as error:
        raise Unreadable(line, prefix + error.message, error.hint or "correct it") from None


def refuse_keys(lines: Mapping[str, int], fixes: Mapping[str, str]) -> None:
    for key in filter(fixes.__contains__, lines):
        raise Unreadable(lines[key], f"“{key}” is not a key", fixes[key])


def refuse_typos(lines: Mapping[str, int], known: tuple[str, ...]) -> None:
    """Other keys are the user's own. One that is nearly a missing key would silently switch something off."""
    for key, line in lines.items():
        near = () if key in known else get_close_matches(key, [name for name in known if name not in lines], 1, 0.8)
        for meant in near:
            raise Unreadable(line, f"“{key}” is not a key", f"did you mean {meant}?")
