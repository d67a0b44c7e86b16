"""The shortcuts that keep a large board quick give the same answers as the long way."""

from random import Random

from mustered.store import progress
from mustered.store.git import git
from mustered.store.git.objects import Objects


def test_a_diff_names_the_files_that_git_does(ws):
    random, commits = Random(1), [ws.head]
    objects = Objects(ws.workspace.git_dir)
    names = ["a", "a/b", "a.b", "a/b/c", "a\nb", "ä 100644 x", "z/a", "z/b"]
    who = ws.git("var", "GIT_AUTHOR_IDENT")
    for n in range(25):
        stream = f"commit refs/heads/other\ncommitter {who}\ndata 0\nfrom {commits[-1]}\n"
        for name in random.sample(names, 3):
            quoted = '"' + name.replace("\n", "\\n") + '"'
            mode = random.choice(("100644", "100755", "120000", None))
            stream += f"M {mode} inline {quoted}\ndata 1\n{n % 2}\n" if mode else f"D {quoted}\n"
        git.run(ws.path, "fast-import", "--quiet", stdin=stream.encode())
        commits.append(ws.git("rev-parse", "other"))
        old = random.choice(commits)
        named = git.run(ws.path, "diff", "--name-only", "--no-renames", "-z", old, commits[-1]).split("\0")[:-1]
        assert sorted(delta.path for delta in objects.diff(old, commits[-1])) == sorted(named)


def test_history_is_indexed_only_when_asked_for_and_tells_its_progress(ws, monkeypatch, request):
    told = []
    monkeypatch.setattr(progress, "_WORTH_TELLING", 3)
    ws.new(), ws.new(), ws.new()
    before = progress.PROGRESS.set(lambda *step: told.append(step))
    request.addfinalizer(lambda: progress.PROGRESS.reset(before))
    ws.refs(), ws.get("WEB-1"), ws.do("search", query="item")
    assert told == []
    ws.events(), ws.events()
    commits = int(ws.git("rev-list", "--count", "HEAD"))
    assert told == [("Indexing the history", done, commits) for done in range(commits)]
