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

_MOST_CHARS = 500_000
_PROGRAM = (sys.executable, "-P", str(Path(__file__).with_name("lexing.py")))


class _Lexing:
    """It starts when it is first needed, and again after a text that ended it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, *question: object) -> str:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(_PROGRAM, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
            assert self._process.stdin and self._process.stdout
            with suppress(BrokenPipeError):
                self._process.stdin.write(f"{json.dumps(question)}\n".encode())
                self._process.stdin.flush()
            if not (answer := self._process.stdout.readline()):
                self.stop()
            return answer.decode().removesuffix("\n")

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()


_lexing = _Lexing()
atexit.register(_lexing.stop)


def colours(path: str, lines: Sequence[str], count: int) -> list[str]:
    """For the first `count` lines, read from the file's start. A line has fewer letters where they ran out."""
    starts = list(accumulate((len(line) + 1 for line in lines[:count]), initial=0))
    # Pygments would drop a byte order mark, and take a carriage return for the end of a line.
    text = "\n".join(lines)[:_MOST_CHARS].replace("\r", " ").replace("\ufeff", " ")
    letters = _letters(posixpath.basename(path), f"{text}\n", starts[-1]) if count and path else ""
    return [letters[start : start + len(line)] for start, line in zip(starts[:-1], lines, strict=False)]


@lru_cache(maxsize=64)
def _letters(name: str, text: str, length: int) -> str:
    return _lexing.ask(name, text, length)
