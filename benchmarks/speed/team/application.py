"""The team's repository, what each task adds to it, and an audit of its branch that asks Mustered nothing."""

import subprocess
import tempfile

from benchmarks.speed.team.backlogs import Trouble
from tests.support.clone import Clone, git

BRANCH = "develop"
CHECK = "sh check.sh"
_OTHER_FILES = 200
_CHECK_SCRIPT = """awk '
function fail(text) { print FILENAME ": " text; failed = 1 }
function lists(file, name,  line, found) {
    while ((getline line < file) > 0) found += line == name
    close(file)
    return found
}
$1 == "state" && $2 != "sound" { fail("it is " $2) }
$1 == "port" && taken[$2]++ { fail("the port " $2 " is taken") }
$1 == "needs" && !lists($2, "state sound") { fail("it needs " $2) }
$1 == "menu" && !lists($2, FILENAME) { fail("it is not in " $2) }
END { exit failed }
' parts/*
"""


def create(folder):
    """A bare repository, whose reflog keeps every tip that a branch has had."""
    git(folder, "init", "-q", "--bare", "app.git")
    origin = Clone(folder / "app.git")
    origin.git("config", "core.logAllRefUpdates", "always")
    person = origin.clone(folder / "app")
    person.write("check.sh", _CHECK_SCRIPT)
    person.write("parts/core", "state sound\nport 80\n")
    for number in range(_OTHER_FILES):
        person.write(f"source/{number % 10}/{number}.txt", f"Line of file {number}\n" * 100)
    person.commit("Start")
    person.git("push", "-q", "origin", "HEAD:main", f"HEAD:{BRANCH}")
    return origin


def part(number):
    return f"parts/{number}"


def files(task, *, mended):
    """By path, what the task's author writes at the first try, or after the task has come back."""
    trouble = None if mended else task.trouble
    lines = [
        f"state {'broken' if trouble is Trouble.FAILS else 'sound'}",
        f"port {9000 + task.pair[0] if trouble is Trouble.CLASHES else 1000 + task.number}",
        *(f"needs {part(blocker)}" for blocker in task.blockers),
    ]
    others = {}
    if task.trouble is Trouble.CONFLICTS:
        lines.append(f"menu {(menu := f'menus/{task.pair[0]}')}")
        others[menu] = [part(number) for number in (task.pair if mended else [task.number])]
    return {path: "\n".join(each) + "\n" for path, each in {part(task.number): lines, **others}.items()}


def tips(origin):
    """Oldest first."""
    return origin.git("reflog", "show", "--format=%H", BRANCH).split()[::-1]


def passes(origin, commit):
    with tempfile.TemporaryDirectory() as folder:
        origin.git("--work-tree", folder, "checkout", "-q", commit, "--", ".", env={"GIT_INDEX_FILE": f"{folder}/.i"})
        return not subprocess.run(CHECK.split(), cwd=folder, capture_output=True).returncode


def landings(origin):
    """Each part, once for every commit of the branch's own line that changed it."""
    span = f"{tips(origin)[0]}..{BRANCH}"
    return origin.git("log", "--first-parent", "--format=", "--name-only", span, "--", "parts").split()
