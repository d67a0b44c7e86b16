import pytest

from mustered.code.reviews import viewed_files
from mustered.model.errors import NotFound
from mustered.store.session import DAEMON, Session


def test_a_mark_is_one_persons_and_lasts_until_the_file_changes(project):
    ws, ref = project.ws, project.ws.new()
    ws.add("bo")
    for path in ("a.py", "b.py"):
        project.push_by_hand(f"task/{ref}", path, "one\n")
    first = ws.do("open_pull_request", ref=ref)["commit"]

    def mark(path, **more):
        return ws.do("mark_viewed", ref=ref, path=path, **more)["message"].rpartition("viewed ")[2]

    assert [mark("a.py"), mark("b.py"), mark("b.py", by="bo")] == ["1 of 2 files.", "2 of 2 files.", "1 of 2 files."]
    project.push_by_hand(f"task/{ref}", "a.py", "two\n"), ws.do("fetch_repository", board="WEB")
    assert mark("b.py") == "1 of 2 files."
    mark("a.py", commit=first)
    assert [mark("b.py"), mark("a.py"), mark("b.py", viewed=False)] == [
        "1 of 2 files.",
        "2 of 2 files.",
        "1 of 2 files.",
    ]
    with pytest.raises(NotFound, match=r"does not change “c\.py”"):
        mark("c.py")

    ws.do("close_pull_request", ref=ref), ws.do("open_pull_request", ref=ref), mark("a.py")
    with Session.open(ws.workspace, DAEMON) as session:
        assert sorted(key.split()[1] for key in viewed_files.MARKS.keys(session.state)) == ["1", "2"]  # Bo's, Ana's.
