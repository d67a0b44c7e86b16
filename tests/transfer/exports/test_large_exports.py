"""An export and its import hold one attachment in memory at a time."""

import json
import random
import shutil
import tracemalloc
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

from mustered.cli.main import mustered
from mustered.model import input_limits
from mustered.transfer.exports import json_document
from tests.support.attachments import attach
from tests.support.clone import Clone
from tests.support.hosted import Hosted

COUNT, SIZE = 30, 270_000


@pytest.fixture
def other(tmp_path, _founded):
    return Clone(shutil.copytree(_founded, tmp_path / "other"))


@contextmanager
def door(ws, through_server):
    """Yields a way to run a command."""
    if not through_server:
        yield ws.cli
        return
    with Hosted(ws) as server:
        env = {"MUSTERED_URL": server.url, "MUSTERED_TOKEN": server.key("ana")}

        def run(*args):
            result = CliRunner(env=env).invoke(mustered, args, catch_exceptions=False)
            assert result.exit_code == 0, result.output

        yield run


def peak(run, *args):
    tracemalloc.start()
    try:
        run(*map(str, args))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("through_server", [False, True])
def test_an_export_past_the_limit_imports_and_neither_holds_it_whole(ws, other, tmp_path, monkeypatch, through_server):
    monkeypatch.setattr(input_limits, "IMPORT_BYTES", SIZE)
    monkeypatch.setattr(json_document, "_BUFFER_BYTES", SIZE)
    folder, chance = ws.file(ws.new()).with_suffix(""), random.Random(0)
    files = {ws.write(folder / f"{n}.bin", chance.randbytes(SIZE)).relative_to(ws.path) for n in range(COUNT)}
    ws.commit()
    export = tmp_path / "export.json"
    with door(ws, through_server) as run:
        run("export", "site", "-o", str(tmp_path / "site"))  # It loads the modules, too.
        assert peak(run, "export", "-o", export) < COUNT * SIZE / 2
    assert len(list((tmp_path / "site").glob("files/*/*"))) == COUNT
    with door(other, through_server) as run:
        run("import", "mustered", str(export), "--dry-run")
        assert int(other.git("count-objects").split()[2]) < 4 * SIZE / 1024
        assert peak(run, "import", "mustered", export) < COUNT * SIZE / 2
    assert all((other.path / path).read_bytes() == (ws.path / path).read_bytes() for path in files)


def test_one_boards_export_names_no_file_of_another(ws):
    ws.do("create_board", key="OPS")
    ws.hand_edit(ws.new("Layoffs", board="OPS"), due="never")
    assert ws.problems() and "layoffs" not in ws.cli("export", "--board", "WEB").output


def test_the_streamed_export_is_the_same_document(ws):
    attach(ws, ws.new("日本語", description="One\n\nTwo"), data=b"\xff")
    whole = ws.do("export_workspace")
    text = ws.cli("export").stdout
    assert text == json.dumps(whole | {"exported": json.loads(text)["exported"]}, ensure_ascii=False, indent=1) + "\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_reads_as_shells_and_tools_save_it(ws, other, encoding):
    ws.new("日本語 🎉")
    text = json.dumps(ws.do("export_workspace"), sort_keys=True, ensure_ascii=encoding == "utf-16")
    cut = other.cli("import", "mustered", "-", input=text[:-40].encode(encoding), code=1)
    assert "is not a Mustered export (" in cut.stderr and other.refs() == []
    other.cli("import", "mustered", "-", input=text.encode(encoding))
    assert other.get("WEB-1")["title"] == "日本語 🎉"
