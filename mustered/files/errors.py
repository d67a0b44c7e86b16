"""Why a file cannot be read."""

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
