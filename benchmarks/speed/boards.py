"""The same seeded board in both formats, as bare repositories that are kept between runs."""

import shutil
import subprocess
import sys
import zlib
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from string import ascii_lowercase

CACHE = Path(".venv-bench").resolve()
MUSTERED = str(Path(sys.executable).with_name("mustered"))
RARE_WORDS = ["".join(Random(n).choices(ascii_lowercase, k=8)) for n in range(100)]
"""Each is in every hundredth description."""

_NOUNS = "basket coupon catalog checkout courier refund receipt stock supplier tax wishlist account banner parcel"
_VERBS = "add cache check fix hide import log merge move rename retry sort split translate"
_FILLER = "a the when then but each their page button price order customer shows fails takes needs after twice slowly"
_PEOPLE = ("ana", "ben", "cy")
_COLUMNS = {"todo": "To Do", "in-progress": "In Progress", "done": "Done"}
_FIRST_DAY, _SPAN_SECONDS = 1_640_995_200, 3 * 365 * 86400
_FILED_AHEAD = 30
_BACKLOG_CONFIG = """project_name: Bench
statuses: [To Do, In Progress, Done]
default_status: To Do
task_prefix: task
auto_commit: true
remote_operations: false
auto_open_browser: false
"""


@dataclass(frozen=True)
class Item:
    number: int
    title: str
    text: str
    status: str
    assignee: str
    label: str
    filed: datetime
    name: str
    blocker: str


def items(count):
    """30% are to do, 10% in progress and 60% done. Every fifth waits for the one before."""
    random, words, name = Random(1), f"{_NOUNS} {_VERBS} {_FILLER}".split(), ""
    for n in range(1, count + 1):
        title = " ".join([random.choice(_VERBS.split()), *random.sample(_NOUNS.split(), 3)])
        text = " ".join([*random.choices(words, k=129), RARE_WORDS[n % 100]])
        status = random.choices(list(_COLUMNS), (3, 1, 6))[0]
        assignee, label = random.choice(_PEOPLE), random.choice(("api", "design", "mobile", "ops"))
        filed = datetime.fromtimestamp(_FIRST_DAY + n * _SPAN_SECONDS // count, UTC)
        blocker, name = name * (n % 5 == 0), f"WEB-{n}-{title.replace(' ', '-')}.{n:06}"
        yield Item(n, title.capitalize(), text, status, assignee, label, filed, name, blocker)


def mustered(count):
    """One commit an item: it files that item, and moves an earlier one to where it ends up."""

    def commits():
        waiting = deque()
        for item in items(count):
            waiting.append(item)
            is_late = item.number > count - _FILED_AHEAD
            subject = f"WEB-{item.number}: file “{item.title}”"
            files = [_mustered_file(item, item.status if is_late else "todo")]
            if len(waiting) > _FILED_AHEAD and (moved := waiting.popleft()).status != "todo":
                subject += f"; WEB-{moved.number}: move to {_COLUMNS[moved.status]}"
                files.append(_mustered_file(moved, moved.status))
            yield item, f"{subject}\n\nAction-Id: {item.number:016}\n", files

    def start(folder):
        run(MUSTERED, "init", folder, "--name", "Bench", "--board", "WEB")
        for handle in _PEOPLE[1:]:
            run(MUSTERED, "-C", folder, "member", "add", handle, "--email", f"{handle}@example.com")

    return _cached(f"mustered-{count}", start, commits())


def backlog(count):
    """Backlog.md reads only the files, so one commit holds them all."""

    def commits():
        board = list(items(count))
        yield board[-1], "Add the tasks\n", map(_backlog_file, board)

    def start(folder):
        run("git", "init", folder)
        (folder / "backlog").mkdir()
        (folder / "backlog/config.yml").write_text(_BACKLOG_CONFIG)
        run("git", "-C", folder, "add", "-A")
        run("git", "-C", folder, "commit", "-m", "Start")

    return _cached(f"backlog-{count}", start, commits())


def _mustered_file(item, status):
    fields = (
        *(f"title: {item.title}", f"status: {status}", f"assignee: {item.assignee}", "skill:", "priority:"),
        *(f"labels: [{item.label}]", "parent:", f"blocked_by: [{item.blocker}]"),
        f"type: issue\ncreated_by: {item.assignee}\ncreated: {item.filed:%FT%TZ}",
    )
    path = f"boards/WEB/items/{item.number // 100 * 100:04}/{item.name}.md"
    return path, "---\n" + "\n\n".join(fields) + f"\n---\n\n{item.text}\n"


def _backlog_file(item):
    fields = (
        *(f"id: TASK-{item.number}", f"title: {item.title}", f"status: {_COLUMNS[item.status]}"),
        *(f"assignee: ['@{item.assignee}']", f"created_date: '{item.filed:%F %R}'", f"labels: [{item.label}]"),
        f"dependencies: [{f'TASK-{item.number - 1}' * bool(item.blocker)}]",
        f"ordinal: {item.number * 1000}",
    )
    body = f"## Description\n\n<!-- SECTION:DESCRIPTION:BEGIN -->\n{item.text}\n<!-- SECTION:DESCRIPTION:END -->\n"
    path = f"backlog/tasks/task-{item.number} - {item.title.replace(' ', '-')}.md"
    return path, "---\n" + "\n".join(fields) + f"\n---\n\n{body}"


def _cached(name, start, commits):
    """A change to this file may change the boards, so it gives them new names."""
    name = f"{name}-{zlib.crc32(Path(__file__).read_bytes()):08x}.git"
    if not (CACHE / name).exists():
        draft = CACHE / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        start(draft)
        _import(draft, commits)
        run("git", "-C", draft, "config", "core.bare", "true")
        shutil.rmtree(draft / ".git/mustered", ignore_errors=True)
        (draft / ".git").rename(CACHE / name)
        shutil.rmtree(draft)
    return CACHE / name


def _import(folder, commits):
    def data(text):
        return f"data {len(text.encode())}\n{text}\n"

    parent = "from refs/heads/main^0\n"
    with subprocess.Popen(["git", "-C", folder, "fast-import", "--quiet"], stdin=subprocess.PIPE) as git:
        for item, message, files in commits:
            who = f"{item.assignee.title()} <{item.assignee}@example.com> {item.filed.timestamp():.0f} +0000"
            git.stdin.write(f"commit refs/heads/main\ncommitter {who}\n{data(message)}{parent}".encode())
            git.stdin.writelines(f"M 644 inline {path}\n{data(text)}".encode() for path, text in files)
            parent = ""
    assert git.returncode == 0


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout
