"""What `export --force` replaces."""

import os


def test_a_private_file_stays_private(ws):
    (file := ws.write("../board.json", "{}")).chmod(0o600)
    ws.cli("export", "-o", str(file), "--force")
    assert (file.stat().st_mode & 0o777, "mustered_export" in file.read_text()) == (0o600, True)


def test_a_pipe_or_a_folder_is_not_replaced(ws, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for target in (pipe, tmp_path):
        assert "is not a file" in ws.cli("export", "-o", str(target), "--force", code=1).stderr
    assert pipe.is_fifo()
