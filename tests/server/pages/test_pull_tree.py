from types import SimpleNamespace

from mustered.server.pages import pull_tree


def tree(*paths):
    def drawn(entries):
        return [each.name if each.file else (each.name, drawn(each.entries)) for each in entries]

    return drawn(pull_tree.entries([SimpleNamespace(path=path) for path in paths]))


def test_a_folder_that_holds_only_another_shares_its_row():
    assert tree("a/b/c/one", "a/b/c/two", "a/b/three", "d/four", "a") == [
        ("a/b", [("c", ["one", "two"]), "three"]),
        ("d", ["four"]),
        "a",
    ]


def test_a_path_of_any_depth_is_kept_whole():
    [(folder, [name])] = tree(path := "a/" * 2000 + "b")
    assert f"{folder}/{name}" == path
