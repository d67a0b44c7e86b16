def test_an_issue_and_its_tasks_are_added(ws, either_door):
    added = either_door(ws).cli("issue", "add", "Login", "--label", "a", "--label", "b", "-F", "-", input="Text")
    assert (added.stdout, ws.get("WEB-1")["description"]) == ("WEB-1\ttodo\tready\tpm\t\tLogin\ta, b\n", "Text")
    ws.cli("task", "add", "WEB-1", "Table", "--skill", "db")
    task = ws.json("task", "add", "WEB-1", "Form", "-b", "Two fields", "--blocked-by", "WEB-2")
    assert (task["parent"], task["blocked_by"], task["description"]) == ("WEB-1", ["WEB-2"], "Two fields")
    ws.cli("task", "add", "", "Of no issue", code=1)


def test_several_items_change_in_one_commit(ws, either_door):
    refs = either_door(ws).new(labels=["old"]), ws.new()
    change = ("bulk-edit", *refs, "--priority", "high", "--add-label", "new", "--remove-label", "old")
    assert ws.cli(*change, "--dry-run").stdout.splitlines()[::2] == ["changed:       WEB-1, WEB-2", "held:          no"]
    assert "nothing to propose" in ws.cli(*change, "--dry-run", "--propose", code=1).stderr
    assert ws.json("proposal", "list")["items"] == []
    assert ws.get("WEB-1")["labels"] == ["old"]
    ws.cli(*change)
    assert [(item["priority"], item["labels"]) for item in map(ws.get, refs)] == [("high", ["new"])] * 2
    ws.cli("bulk-edit", "--priority", "low", code=2)
