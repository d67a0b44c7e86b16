def rows(result):
    return [line.split("\t") for line in result.stdout.splitlines()]


def test_comments_are_listed_oldest_first(ws, either_door):
    ref = either_door(ws).new()
    ws.say(ref, "One\ntwo"), ws.wait(minutes=1), ws.say(ref, "Three", by="dev")
    assert [(row[1], row[3]) for row in rows(ws.cli("comments", ref))] == [("ana", "One two"), ("dev", "Three")]
    assert "Showing 1 of 2" in ws.cli("comments", ref, "--limit", "1").stderr


def test_an_attachment_reaches_a_pipe_whole(ws, either_door, tmp_path):
    ref = either_door(ws).new()
    files = {"excel.csv": b"\xef\xbb\xbfa,b\r\n", "old.txt": b"caf\xe9\x1b[31m\n", "logs.zip": b"PK\3\4\0\xff"}
    for name, content in files.items():
        path = ws.json("attach", ref, str(ws.write(tmp_path / name, content)))["path"]
        assert ws.cli("attachment", path).stdout_bytes == content
    assert ws.json("attachment", "mustered.yml", code=1)["error"]["code"] == "not_found"


def test_home_lists_what_needs_you_before_your_work(ws, either_door):
    either_door(ws).new("Mine", assignee="ana"), ws.new("Mine too", assignee="ana")
    ws.do("ask", by="dev", ref=ws.new("Theirs", assignee="dev"), question="Which?", to="ana")
    shown = ws.cli("home", "--limit", "1")
    assert [row for row in rows(shown) if row[0] != "notice"] == [
        ["question", "WEB-4", "Which?"],
        ["work", "WEB-1", "Mine"],
    ]
    assert "There is more" in shown.stderr
    assert "Agents spent $0.00 in the last 24 hours" in shown.stderr
