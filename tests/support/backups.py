"""Backing up and restoring, through the CLI."""

from tests.support.clone import Clone


def backup(ws, *options, folder=""):
    return ws.json("backup", f"{ws.path.parent}/{folder}/", *options)["file"]


def restore(ws, file, *options, code=0):
    return Clone(ws.path.parent).cli("restore", file, str(ws.path), *options, code=code).stderr
