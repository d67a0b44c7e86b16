"""A backup holds the content of the board's files in Git LFS."""

import shutil

from tests.support.attachments import PICTURE, attach, needs_lfs
from tests.support.backups import backup, restore
from tests.support.clone import Clone


@needs_lfs
def test_pictures_that_were_never_pushed_come_back_with_the_board_and_its_proposals(ws, tmp_path):
    ws.git("lfs", "install", "--skip-repo")
    ws.write(".gitattributes", "*.png filter=lfs -text\n")
    ws.commit()
    path = attach(ws, ref := ws.new(), "a.png", PICTURE)
    proposed = attach(ws, ref, "b.png", PICTURE * 2, propose=True)
    file = backup(ws)
    shutil.rmtree(ws.path)

    restore(new := Clone(tmp_path / "new"), file)
    new.do("accept_proposal", name=new.do("list_proposals")["items"][0]["name"])
    assert [(new.path / each).read_bytes() for each in (path, proposed)] == [PICTURE, PICTURE * 2]
