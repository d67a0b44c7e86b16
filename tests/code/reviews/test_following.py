"""Threads follow their lines through whatever real git does to a branch."""

import shutil
from itertools import count
from random import Random

import pytest

from mustered.code.mirrors.mirror import Mirror
from mustered.store.session import DAEMON, Session

HEADER = 6
"""Only the development branch changes a file's first lines, so no rebase meets a conflict."""


class Branch:
    """Each line is unlike all others, but for braces and blank lines."""

    def __init__(self, project, seed):
        self.project, self.clone, self.random, self.numbers = project, project.person, Random(seed), count()
        self.ref = project.task()
        self.name = f"task/{self.ref}"
        project.push_by_hand(
            "develop", "old.py", "".join(self.lines(HEADER, alike=0) + self.lines(60) + self.lines(1, alike=0))
        )
        self.clone.git("switch", "-qc", self.name)
        self.clone.write("old.py", (self.clone.path / "old.py").read_text() + "".join(self.lines(1, alike=0)))
        self.clone.write("new.py", "".join(self.lines(60)))
        self.clone.commit(), self.push()
        project.ws.do("open_pull_request", ref=self.ref)

    def lines(self, how_many, alike=0.3):
        unique = (f"a_value_with_a_long_name_{n} = {n}\n" for n in self.numbers)
        pick = self.random
        return [pick.choice(("}\n", "\n")) if pick.random() < alike else next(unique) for _ in range(how_many)]

    def push(self):
        self.clone.git("push", "-qf", "origin", self.name)

    def files(self):
        return {file.name: file.read_text().splitlines() for file in sorted(self.clone.path.glob("*.py"))}

    def edit(self):
        for file in sorted(self.clone.path.glob("*.py")):
            lines, at = file.read_text().splitlines(keepends=True), self.random.randrange
            for _ in range(3):
                start = at(HEADER, len(lines) - 1)
                lines[start : start + at(4)] = self.lines(at(4))
            if self.random.random() < 0.5:
                start = at(HEADER, len(lines))
                moved, lines[start : start + 4] = lines[start : start + 4], []
                lines[(to := at(HEADER, len(lines))) : to] = moved
            file.write_text("".join(lines) + "".join(self.lines(1, alike=0)))
        self.clone.commit()

    def rename(self):
        old = self.random.choice([*self.files()])
        self.clone.git("mv", old, f"{old[:3]}{next(self.numbers)}.py"), self.clone.commit()

    def rebase(self):
        above = "".join(self.lines(2, alike=0))
        self.project.push_by_hand("develop", "old.py", above + self.project.text("develop", "old.py") + "\n")
        self.clone.git("rebase", "-q", "develop", self.name)

    def squash(self):
        self.clone.git("reset", "-q", "--soft", "develop"), self.clone.commit(f"Squash {next(self.numbers)}")

    def lose_the_old_commits(self):
        self.squash()
        with Session.open(self.project.ws.workspace, DAEMON) as session:
            shutil.rmtree(Mirror.of(session, "WEB").folder)

    def comments(self):
        old_name = next(name for name in self.files() if name.startswith("old"))
        sides = [(name, "new", lines) for name, lines in self.files().items()] + [(old_name, "old", self.base())]
        for path, side, lines in sides * 3:
            start = self.random.randrange(len(lines) - 3)
            last = start + self.random.choice((1, 1, 2, 3))
            yield {"text": "Why?", "path": path, "side": side, "start_line": start + 1, "line": last}

    def base(self):
        return self.project.text("develop", "old.py").splitlines()


@pytest.mark.parametrize("seed", [1])
def test_a_thread_stays_on_its_own_lines_for_as_long_as_they_are_there(project, seed):
    ws, branch, outcomes = project.ws, Branch(project, seed), set()
    steps = [branch.edit, branch.edit, branch.rename, branch.rebase, branch.squash, branch.lose_the_old_commits]
    for step in [*branch.random.sample(steps, len(steps)), branch.edit]:
        ws.do("review_pull_request", ref=branch.ref, comments=list(branch.comments()), commit=branch.clone.head)
        step(), branch.push(), ws.do("get_pull_request", ref=branch.ref)
        files, base = branch.files(), branch.base()
        for thread in ws.do("list_review_threads", ref=branch.ref)["threads"]:
            code, is_old = thread["code"].split("\n"), thread["side"] == "old"
            texts = {name: base if is_old else lines for name, lines in files.items() if name[:3] == thread["path"][:3]}
            places = [
                (name, n + 1, n + len(code))
                for name, lines in texts.items()
                for n in range(len(lines))
                if lines[n : n + len(code)] == code
            ]
            if not thread["is_outdated"]:
                assert (thread["path"], thread["start_line"], thread["line"]) in places, (step.__name__, thread)
            elif "=" in thread["code"]:
                assert places == [], (step.__name__, thread)
            outcomes.add(thread["is_outdated"])
    assert outcomes == {True, False}


def test_where_the_same_line_stands_twice_a_thread_never_jumps_to_the_other(desk):
    def push(text, *, amend):
        clone = desk.project.person
        clone.write("app.py", text)
        clone.git("commit", "-qam", "Change", *["--amend"] * amend), clone.git("push", "-qf", "origin", "HEAD")
        with Session.open(desk.ws.workspace, DAEMON) as session:
            shutil.rmtree(Mirror.of(session, "WEB").folder)
        desk.do("get_pull_request")
        return [None if thread["is_outdated"] else thread["line"] for thread in desk.seen()["threads"]]

    one, two = (f"def {name}():\n\n\n    return None\n\n\n\n" for name in ("one", "two"))
    push(one + two, amend=False)
    desk.comment(line=4, commit=None), desk.comment(line=11, commit=None)
    assert push((two + one).replace("\n", "\r\n"), amend=True) == [11, 4]
    assert push(one.replace("None", "1") + two, amend=True) == [None, 11]
