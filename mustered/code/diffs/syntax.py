"""The colours of code, as one letter for each character. `lexing.py` finds them in a process of its own."""

import atexit
import json
import posixpath
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

_MOST_CHARS = 500_000
_PROGRAM = (sys.executable, "-P", str(Path(__file__).with_name("lexing.py")))


class Source(NamedTuple):
    path: str
    lines: Sequence[str]
    """From the file's start, since a string or a comment may begin anywhere above."""
    wanted: int
    """How many of them get colours."""


class _Lexing:
    """It starts when it is first needed, and again after a text that ended it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Whoever holds the lock has started it."""
        if self._lock.acquire(blocking=False):
            try:
                self._running()
            finally:
                self._lock.release()

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(_PROGRAM, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        return self._process

    def ask(self, question: str) -> bytes:
        with self._lock:
            process = self._running()
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError):
                process.stdin.write(f"{question}\n".encode())
                process.stdin.flush()
            if (answer := process.stdout.readline()).endswith(b"\n"):
                return answer
            self.stop()
            return b"[]"

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()


_lexing = _Lexing()
atexit.register(_lexing.stop)


def prepare() -> None:
    """For a page that is about to ask for colours. Pygments then loads meanwhile."""
    _lexing.start()


def colours(sources: Sequence[Source]) -> list[list[str]]:
    """For each one's wanted lines. They share a second of the processor, in order, and then the letters run out."""
    asked = [(n, _question(source)) for n, source in enumerate(sources) if source.path and source.wanted]
    answers = _answers(tuple(question for _, question in asked)) if asked else ()
    letters = {n: answer for (n, _), answer in zip(asked, answers, strict=False)}
    return [_by_line(letters.get(n, ""), source.lines[: source.wanted]) for n, source in enumerate(sources)]


def _question(source: Source) -> tuple[str, str, int]:
    # Pygments would drop a byte order mark, and take a carriage return for the end of a line.
    text = "\n".join(source.lines)[:_MOST_CHARS].replace("\r", " ").replace("\ufeff", " ")
    return posixpath.basename(source.path), f"{text}\n", sum(len(line) + 1 for line in source.lines[: source.wanted])


@lru_cache(maxsize=32)
def _answers(questions: tuple[tuple[str, str, int], ...]) -> tuple[str, ...]:
    return tuple(json.loads(_lexing.ask(json.dumps(questions))))


def _by_line(letters: str, lines: Sequence[str]) -> list[str]:
    starts = accumulate((len(line) + 1 for line in lines), initial=0)
    return [letters[start : start + len(line)] for start, line in zip(starts, lines, strict=False)]
