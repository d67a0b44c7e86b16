"""Merging a newer pipeline template into a board's guidelines."""

from pathlib import Path

import pytest

from mustered.model.errors import Conflict
from mustered.store.session import DAEMON, Session
from mustered.tracker.boards import starter_files
from mustered.tracker.boards.guideline_templates import findings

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


def test_a_workspace_of_the_first_release_is_briefed_from_its_own_texts_until_it_takes_the_new_ones(ws):
    ws.git("fetch", "-q", str(Path(__file__).parents[2] / "formats/1/workspace.bundle"), "main")
    start = ws.git("rev-list", "--max-parents=0", "FETCH_HEAD")
    ws.git("checkout", start, "--", "guidelines", "skills")
    ws.write("guidelines/WEB.md", (ws.path / "guidelines/WEB.md").read_text() + "\nNever ship on a Friday.\n")
    ws.write("skills/db.md", "# Ours (when: biuld)\n"), ws.commit()
    ref, looked_for = ws.new(skill="backend"), ("## 7. Release (product)", "move the task to Review", "on a Friday")

    def told():
        briefing = ws.do("get_briefing", handle="dev", ref=ref)["briefing"]
        return [words in briefing for words in looked_for]

    def advice():
        return [finding.fix[:30] for finding in Session.run(ws.workspace, DAEMON, lambda s: list(findings(s)))]

    assert (told(), advice()) == ([True] * 3, ["mustered guidelines update WEB", "did you mean build? Or choose "])
    assert "skills/backend.md" in ws.cli("guidelines", "update").stderr
    assert (told(), len(advice())) == ([False, False, True], 1)
    newest = starter_files.shared_files("WEB")
    assert [path for path, data in newest.items() if (ws.path / path).read_bytes() != data] == ["skills/db.md"]
