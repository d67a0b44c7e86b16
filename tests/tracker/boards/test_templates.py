"""Merging a newer pipeline template into a board's guidelines."""

import pytest

from mustered.model.errors import Conflict
from mustered.tracker.boards import starter_files

NEWEST = starter_files.template().decode().strip()
HEADING, _, REST = NEWEST.partition("\n")


def from_an_older_template(ws, guidelines):
    ws.write("guidelines/.template/WEB.md", f"# Old\n{REST}\n"), ws.write("guidelines/WEB.md", guidelines)
    return ws.commit()


def text(ws):
    return ws.do("get_guidelines", scope="WEB")["text"]


def test_a_boards_own_edits_are_no_update(ws):
    ws.do("set_guidelines", scope="WEB", text="Ours")
    head = ws.head
    assert "newest" in ws.cli("guidelines", "update").stderr
    assert (ws.do("take_template_update")["text"], ws.head) == ("Ours", head)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_update_keeps_the_boards_own_edits(ws, newline):
    head = from_an_older_template(ws, f"# Old\n{REST}\n\nOurs\n".replace("\n", newline))
    ws.cli("guidelines", "update", "web")
    assert (ws.path / "guidelines/WEB.md").read_bytes() == f"{NEWEST}\n\nOurs\n".replace("\n", newline).encode()
    assert (ws.git("rev-parse", "HEAD~"), ws.do("get_template_update")["available"]) == (head, False)


def test_a_clash_changes_nothing_until_someone_chooses(ws):
    head, update = from_an_older_template(ws, f"# Ours\n{REST}\n"), ws.do("get_template_update")
    assert (update["clean"], update["merged"].split("\n")[:2]) == (False, ["<<<<<<< this board", "# Ours"])
    assert f"{HEADING}\n>>>>>>> template\n" in update["merged"]
    assert "same lines" in ws.cli("guidelines", "update", code=1).stderr
    with pytest.raises(Conflict):
        ws.do("take_template_update", text=update["merged"].partition("\n")[2])
    assert ws.head == head
    ws.do("take_template_update", text=f"# Both\n{REST}")
    assert (text(ws), ws.do("get_template_update")["available"]) == (f"# Both\n{REST}", False)


def test_an_edit_made_while_someone_chooses_is_kept(ws):
    from_an_older_template(ws, f"# Ours\n{REST}\n")
    was = ws.do("get_template_update")["was"]
    ws.do("set_guidelines", scope="WEB", text=f"{was}\n\nMeanwhile")
    assert ws.do("take_template_update", text=f"# Both\n{REST}", was=was)["text"] == f"# Both\n{REST}\n\nMeanwhile"
