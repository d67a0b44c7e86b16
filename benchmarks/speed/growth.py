"""How much a repository grows with use."""

from benchmarks.speed.boards import items, run
from benchmarks.speed.load import do


def mebibytes(folder, actions):
    """Of real actions that file, start, comment on and finish items. Both ends are packed as `gc --auto` packs."""
    run("git", "-C", folder, "config", "gc.autoDetach", "false")  # One in the background would refuse the last.
    before = _packed(folder)
    for item in items(actions // 4):
        ref = do(folder, "create_item", title=item.title, description=item.text, assignee=item.assignee)["ref"]
        do(folder, "move_item", ref=ref, status="in-progress")
        do(folder, "comment", ref=ref, body=item.text[:200])
        do(folder, "move_item", ref=ref, status="done")
    return (_packed(folder) - before) / 1024**2


def _packed(folder):
    run("git", "-C", folder, "gc", "--quiet")
    return sum(file.stat().st_size for file in folder.glob("objects/**/*") if file.is_file())
