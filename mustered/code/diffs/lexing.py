"""The program that runs Pygments for `syntax.py`. It answers each line of JSON with one, until its input ends.

A crafted file can keep one of Pygments' patterns busy for years, and no thread can be stopped. So this is a process,
which the system ends when a text has had its share of the processor."""

import json
import signal
import sys
from functools import cache, lru_cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Generic, Keyword, Literal, Name, Operator, String, _TokenType

PLAIN = " "
_SECONDS = 1.0
_LETTERS = {
    **dict.fromkeys((Keyword, Operator.Word, Comment.Preproc), "k"),
    **dict.fromkeys((String, Comment.PreprocFile), "s"),
    **dict.fromkeys((Literal, Keyword.Constant, Name.Builtin, Name.Constant, Name.Attribute, String.Escape), "n"),
    **dict.fromkeys((Name.Function, Name.Class, Name.Decorator, Name.Exception), "f"),
    **dict.fromkeys((Name.Tag, Generic.Heading, Generic.Subheading), "t"),
    Comment: "c",
    Literal.Scalar: PLAIN,
}
"""diff.css has a colour for each."""


@cache
def _letter(token: _TokenType) -> str:
    return _LETTERS.get(token) or (_letter(token.parent) if token.parent else PLAIN)


@lru_cache(maxsize=1000)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found(stripnl=False) if found else None


def _letters(lexer: Lexer, text: str, length: int) -> str:
    signal.setitimer(signal.ITIMER_PROF, _SECONDS)
    letters, done = [], 0
    for token, piece in lexer.get_tokens(text):
        # A few lexers drop or add characters, after which every colour would be out of place.
        if done >= length or not text.startswith(piece, done):
            break
        letters.append(_letter(token) * len(piece))
        done += len(piece)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return "".join(letters)


def main() -> None:
    for line in sys.stdin:
        name, text, length = json.loads(line)
        lexer = _lexer(name)
        sys.stdout.write(f"{_letters(lexer, text, length) if lexer else ''}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
