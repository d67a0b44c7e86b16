"""The program that a CLI runs as its hook. It asks the run's `hooks.Listener`, and prints the answer.

It runs alone, also in a container, so it needs only the standard library of any Python 3."""

import json
import os
import socket
import sys

_LAST_WORDS_CHARS = 20_000


def main() -> None:
    with open(os.path.join(os.path.dirname(__file__), "address"), encoding="utf-8") as file:  # noqa: PTH118, PTH120, PTH123
        port, secret = file.read().split()
    event = json.loads(sys.stdin.buffer.read())
    is_a_subagents = event.get("agent_id") or event.get("thread_id") not in (None, event.get("session_id"))
    if not is_a_subagents:
        last_words = (event.get("last_assistant_message") or "")[-_LAST_WORDS_CHARS:]
        with socket.create_connection(("127.0.0.1", int(port))) as listener:
            listener.sendall(json.dumps([secret, event["hook_event_name"], last_words]).encode() + b"\n")
            sys.stdout.buffer.write(listener.makefile("rb").readline())
            sys.stdout.flush()
            listener.sendall(b"\n")


if __name__ == "__main__":
    main()
