"""Why a file cannot be read."""

from collections.abc import Mapping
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


def refuse_typos(lines: Mapping[str, int], known: tuple[str, ...]) -> None:
    """Other keys are the user's own. One that is nearly a missing key would silently switch something off."""
    for key, line in lines.items():
        near = () if key in known else get_close_matches(key, [name for name in known if name not in lines], 1, 0.8)
        for meant in near:
            raise Unreadable(line, f"“{key}” is not a key", f"did you mean {meant}?")
