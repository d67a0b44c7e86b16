"""Exporting a site into a folder that holds an earlier one."""

import json

import pytest

from mustered.cli.site_folder import LIST
from tests.support.attachments import attach


def files(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("has_list", [True, False])
def test_an_export_removes_what_the_last_one_wrote_and_nothing_else(ws, tmp_path, has_list):
    site = tmp_path / "site"
    ws.do("create_board", key="OPS")
    ws.new(board="WEB")
    attach(ws, gone := ws.new("Gone", board="WEB"))
    ws.write(ws.file(gone).with_suffix("") / "by hand.txt", "4711"), ws.commit()
    ws.cli("export", "site", "-o", str(site))
    own = {
        "CNAME": "x",
        "WEB-7.html": "<p>Ours",
        "files/1/ours.txt": "x",
        "copy.html": (site / "index.html").read_text(),
    }
    for name, text in own.items():
        ws.write(site / name, text)
    if not has_list:  # As 0.1.0 left it, after a --force that put another file in the same place.
        (site / LIST).unlink(missing_ok=True)
        ws.write(site / "files/1/older-k3x9-pdf.bin", "4711")
    ws.do("delete_item", ref=gone)

    before = files(site)
    assert "--force" in ws.cli("export", "site", "-o", str(site), code=1).stderr and files(site) == before
    ws.cli("export", "site", "-o", str(site), "--board", "WEB", "--force")
    assert files(site) == {LIST, "index.html", "style.css", "WEB.board.html", "WEB.list.html", "WEB-1.html", *own}
    assert not (site / "files/2").exists()


def test_a_list_that_was_edited_removes_nothing_outside_the_site(ws, tmp_path):
    site = tmp_path / "site"
    kept = [ws.write(tmp_path / "other/1/a.txt", "x"), ws.write(site / ".git/HEAD", "x"), ws.write("../b.html", "x")]
    (site / "files").symlink_to(tmp_path / "other")
    (site / LIST).write_text(json.dumps(["../b.html", str(kept[2]), ".git/HEAD", "files/1/a.txt", 7]))
    ws.cli("export", "site", "-o", str(site), "--force")
    assert all(file.exists() for file in kept)
