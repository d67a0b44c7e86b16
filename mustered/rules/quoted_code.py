"""The code that a thread is on, as a model is shown it."""

from mustered.model.words import counted

_MOST_LINES = 40
_LINE_CHARS = 300


def numbered(code: str, first_line: int | None) -> str:
    """Each line starts with its number, so none can pass for anything but code."""
    if first_line is None:
        return ""
    lines = code.split("\n")
    shown = [
        f"{number} | {' '.join(line[:_LINE_CHARS].splitlines())}{'…' * (len(line) > _LINE_CHARS)}"
        for number, line in enumerate(lines[:_MOST_LINES], first_line)
    ]
    rest = len(lines) - len(shown)
    return "\n".join(shown + [f"(and {counted(rest, 'more line')})"] * bool(rest))
