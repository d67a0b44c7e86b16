"""The program that runs Pygments for `syntax.py`. It answers each line of JSON with one, until its input ends.

A crafted file can keep one of Pygments' patterns busy for years, and no thread can be stopped. So this is a process,
which the system ends when a question has had its share of the processor."""

import json
import re
import signal
import sys
import time
from contextlib import suppress
from functools import cache, lru_cache

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.token import Comment, Generic, Keyword, Literal, Name, Operator, String, _TokenType
from pygments.util import ClassNotFound

_PLAIN = " "
_SECONDS = 1.0
"""After this long, what is left stays plain. Half as long again, and the process ends."""
_INTERPRETER = re.compile(r"#!\S*/(?:env +)?([a-z]{1,20})")
_LETTERS = {
    **dict.fromkeys((Keyword, Operator.Word, Comment.Preproc), "k"),
    **dict.fromkeys((String, Comment.PreprocFile), "s"),
    **dict.fromkeys((Literal, Keyword.Constant, Name.Builtin, Name.Constant, Name.Attribute, String.Escape), "n"),
    **dict.fromkeys((Name.Function, Name.Class, Name.Decorator, Name.Exception), "f"),
    **dict.fromkeys((Name.Tag, Generic.Heading, Generic.Subheading), "t"),
    Comment: "c",
    Literal.Scalar: _PLAIN,
}
"""diff.css has a colour for each."""


@cache
def _letter(token: _TokenType) -> str:
    return _LETTERS.get(token) or (_letter(token.parent) if token.parent else _PLAIN)


@lru_cache(maxsize=1000)
def _lexer(name: str, interpreter: str) -> Lexer | None:
    with suppress(ClassNotFound):
        found = find_lexer_class_for_filename(name) or find_lexer_class_by_name(interpreter.replace("node", "js"))
        return found(stripnl=False)
    return None


def _letters(name: str, text: str, length: int, deadline: float) -> str:
    script = _INTERPRETER.match(text[:100])
    lexer = _lexer(name, script[1] if script else "") if time.process_time() < deadline else None
    letters, done = [], 0
    for n, (token, piece) in enumerate(lexer.get_tokens(text) if lexer else ()):
        # A few lexers drop or add characters, after which every colour would be out of place.
        if done >= length or not text.startswith(piece, done) or (n % 100 == 99 and time.process_time() > deadline):
            break
        letters.append(_letter(token) * len(piece))
        done += len(piece)
    return "".join(letters)


def main() -> None:
    find_lexer_class_for_filename("")  # The first search looks through every installed package for more lexers.
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, 1.5 * _SECONDS)
        deadline = time.process_time() + _SECONDS
        answer = [_letters(name, text, length, deadline) for name, text, length in json.loads(line)]
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.write(f"{json.dumps(answer)}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
