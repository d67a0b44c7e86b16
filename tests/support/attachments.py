"""Attachments, and the real filters that a repository may keep them under."""

import base64
import shutil
import subprocess

import pytest

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS: apt install git-lfs")
needs_git_crypt = pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt: apt install git-crypt")
SECRET = b"%PDF the price is 4711"
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 5


def attach(ws, ref, name="terms.pdf", data=SECRET, **options):
    return ws.do("attach", ref=ref, name=name, content=base64.b64encode(data).decode(), **options)["path"]


def git_crypt(folder, *args):
    subprocess.run(["git-crypt", *map(str, args)], cwd=folder, check=True, capture_output=True)


def encrypt(ws, *patterns):
    """Returns the file that holds the key."""
    git_crypt(ws.path, "init")
    git_crypt(ws.path, "export-key", key := ws.path.parent / f"{ws.path.name}.key")
    ws.write(".gitattributes", "".join(f"{pattern} filter=git-crypt diff=git-crypt\n" for pattern in patterns))
    ws.commit("Encrypt")
    return key


def stored(ws, path, commit="HEAD"):
    return ws.git("cat-file", "blob", f"{commit}:{path}", check=False).stdout


def every_object(ws):
    """Also those that no commit holds."""
    return ws.git("cat-file", "--batch-all-objects", "--batch", check=False).stdout
