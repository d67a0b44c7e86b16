"""Commits made straight from texts, with no checkout."""

from datetime import UTC, datetime

from mustered.store.git.objects import Identity


def commit_of(objects, files):
    tree = objects.build_tree(None, {path: objects.store(text.encode()) for path, text in files.items()})
    return objects.build_commit(tree, [], "Files\n", Identity("Ana", "ana@example.com"), datetime.now(UTC))
