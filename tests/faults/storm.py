"""CLI and server processes that write and are killed, beside a person who commits by hand."""

import itertools
import json
import os
import signal
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

import httpx

from mustered.store.git.packs import PIN
from tests.support.forks import Forked
from tests.support.served import Served


@dataclass
class Write:
    kind: str
    text: str
    """Unique, and the title or body of what it makes."""
    ref: str | None
    acknowledged: bool = False

    def command(self):
        return ("new", self.text, "--assignee", "dev") if self.kind == "new" else (self.kind, self.ref, self.text)

    def request(self):
        return {
            "new": ("/api/items", {"title": self.text, "assignee": "dev"}),
            "comment": (f"/api/items/{self.ref}/comments", {"body": self.text}),
            "ask": (f"/api/items/{self.ref}/questions", {"question": self.text}),
        }[self.kind]


class Storm:
    """The seed fixes what is written and how each kill is aimed. The scheduler decides the rest."""

    def __init__(self, ws, desk, seed):
        """`desk` is the person's checkout: the workspace itself, or a clone of a bare one."""
        self.ws, self.desk, self.seed = ws, desk, seed
        self.writes, self.commits, self.tally = [], {}, Counter()
        ws.add("bo")  # Whom Ana asks.
        self._key = ws.do("create_key", handle="ana")["key"]
        self._refs = [ws.new("Discussed", assignee="dev")]
        self._asked = [ws.new("Asked about", status="backlog") for _ in range(3)]
        self._private = ws.workspace.private
        self._reach = 0.002 if desk is not ws else 0.03
        self._servers_turn = threading.Event()
        self._numbers, self._over, self._commands = itertools.count(), threading.Event(), set()

    def rage(self, kills):
        self._server = Served(self.ws).__enter__()
        loops = [*[self._use_cli] * 2, *[self._use_rest] * 6, self._commit_by_hand]  # So many that writes form groups.
        with ThreadPoolExecutor(len(loops)) as pool:
            running = [pool.submit(self._repeat, loop, Random(f"{self.seed} {n}")) for n, loop in enumerate(loops)]
            try:
                random = Random(self.seed)
                while self.tally["kills"] < kills and not self._over.is_set():
                    self._strike(random)
            finally:
                self._over.set()
                try:
                    for loop in running:
                        loop.result()
                finally:
                    self._server.__exit__()

    def _repeat(self, step, random):
        try:
            while not self._over.is_set():
                step(random)
        finally:
            self._over.set()

    # The killer

    def _strike(self, random):
        """Kills a process that holds the write lock: mostly one that is publishing, else at any point."""
        wants_server, wants_intent = self.tally["kills"] % 3 == 1, random.random() < 0.8
        (self._servers_turn.set if wants_server else self._servers_turn.clear)()
        deadline = time.monotonic() + 120
        while not (pid := self._victim(wants_server, wants_intent)):
            assert time.monotonic() < deadline, "nothing is being written"
            if self._over.wait(0.001 if wants_intent else 0.01):
                return
        time.sleep(random.random() * self._reach)
        is_publishing = self._is_publishing()
        is_in_time = self._writer() == pid
        if wants_intent:
            # How long publishing takes depends on the disk and the load. One try in six overshoots it.
            self._reach *= 1.05 if is_in_time and is_publishing else 0.78
        if not is_in_time:
            return
        os.kill(pid, signal.SIGKILL)
        self.tally.update({"kills": 1, "of the server": int(wants_server), "while publishing": int(is_publishing)})
        if wants_server:
            self.tally["while publishing a group"] += self._was_publishing_a_group()
            self._servers_turn.clear()
            self._server.process.wait()
            self._server.__exit__()
            self._server = Served(self.ws).__enter__()
        while pid in self._commands:
            time.sleep(0.002)

    def _victim(self, wants_server, wants_intent):
        pid = self._writer() if self._is_publishing() or not wants_intent else None
        return pid if pid in ([self._server.process.pid] if wants_server else self._commands) else None

    def _is_publishing(self):
        return (self._private / "intent").exists()

    def _was_publishing_a_group(self):
        with suppress(FileNotFoundError):
            return (self._private.parent / PIN).read_text().strip() in (self._private / "intent").read_text()
        return False

    def _writer(self):
        lock = (self._private / "write.lock").stat()
        name = f"{os.major(lock.st_dev):02x}:{os.minor(lock.st_dev):02x}:{lock.st_ino}"
        rows = (line.split() for line in Path("/proc/locks").read_text().splitlines())
        return next((int(row[4]) for row in rows if row[5] == name), None)

    # The load

    def _next_write(self, random):
        kind, text = random.choice(["new", "comment", "ask"]), f"w{next(self._numbers)}w"
        if kind == "comment":
            write = Write(kind, f"@lead {text}", random.choice(self._refs[-5:]))
        else:
            write = Write(kind, text, random.choice(self._asked) if kind == "ask" else None)
        self.writes.append(write)
        return write

    def _answered(self, write, answer):
        if "error" in answer:
            # The one fair refusal: the person's git held a lock for seconds.
            assert answer["error"]["code"] == "busy" and "git process" in answer["error"]["message"], answer
            self.tally["refused as busy"] += 1
            return
        write.acknowledged = True
        if write.kind == "new":
            self._refs.append(answer["ref"])

    def _use_cli(self, random):
        write = self._next_write(random)
        with tempfile.TemporaryFile("w+") as errors:
            process = Forked("-C", self.ws.path, "--json", *write.command(), stderr=errors)
            self._commands.add(process.pid)
            with process.stdout:
                printed = process.stdout.read()
            self._commands.remove(process.pid)
            if process.wait() != -signal.SIGKILL:
                errors.seek(0)
                assert printed, errors.read()
                self._answered(write, json.loads(printed))

    def _use_rest(self, random):
        self._servers_turn.wait(2 * random.random())
        write = self._next_write(random)
        path, body = write.request()
        with suppress(httpx.TransportError), self._server.http() as http:
            self._answered(write, http.post(path, json=body, headers={"Authorization": f"Bearer {self._key}"}).json())

    def _commit_by_hand(self, random):
        """Two notes and at times an item in one commit, which the person tries again for as long as git refuses."""
        name = f"h{next(self._numbers)}h"
        files = {f"notes/{name}.txt": name, f"notes/{name}-too.txt": name}
        if len(self.commits) % 5 == 0:
            files[f"boards/WEB/items/{name}.md"] = f"---\ntitle: {name}\nassignee: dev\n---\n"
        for path, text in files.items():
            self.desk.write(path, text)
        self._insist(["add", *files])
        self._insist(["commit", "-qm", name])
        if self.desk is not self.ws:
            self._insist(["pull", "-q", "--rebase"], ["push", "-q"])
        self.commits[name] = files
        self._over.wait(random.choice([0, 0.1, 1, 3]))  # The daemon files new items only in a pause.

    def _insist(self, *commands):
        deadline = time.monotonic() + 120
        while failed := next((r for c in commands if (r := self.desk.git(*c, check=False)).returncode), None):
            assert time.monotonic() < deadline, failed.stderr.decode()
            time.sleep(0.05 if self.desk is self.ws else 0.5)
