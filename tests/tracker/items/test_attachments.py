import base64

import pytest

from mustered.model.errors import Invalid, NotFound, Refused


def attach(ws, name, data=b"x", **arguments):
    return ws.do("attach", ref="WEB-1", name=name, content=base64.encodebytes(data).decode(), **arguments)


def test_a_file_is_committed_beside_the_items_comments_byte_for_byte(ws):
    ref, data = ws.new(), bytes(range(256)) + b"\r\n"
    made = attach(ws, "Screen Shot.PNG", data, by="dev")
    file = ws.path / made["path"]
    assert (file.parent, file.read_bytes()) == (ws.file(ref).with_suffix(""), data)
    assert (made["markdown"], ws.subject) == (f"![{file.name}](/{made['path']})", f"WEB-1: attach {file.name}")
    assert attach(ws, "Screen Shot.PNG")["path"] != made["path"]


def test_no_name_makes_anything_but_an_attachment(led):
    ref = led.new()
    names = ["notes.MD", "a.markdown", "WEB-9-x.abc123.deleted", "a.moved", "../../../../members/eve.md", "README"]
    names += [".gitattributes", "", "a](https://x.example).png", "a\nAction-Id: 1", "日本語.txt", "x" * 999 + ".png"]
    folders = {(led.path / attach(led, name)["path"]).parent for name in names}
    assert (folders, led.tick().did) == ({led.file(ref).with_suffix("")}, [])
    assert (led.refs(), led.get(ref)["comments"], led.problems()) == ([ref], [], [])


def test_an_agent_is_told_of_its_issues_files_and_reads_them(ws):
    def read(path, **arguments):
        return ws.do("read_attachment", by="dev", path=path, **arguments)

    task = ws.new(parent=ws.new(), skill="db")
    files = {"a.log": "\ufeffü".encode() + b"." * 20_000 + b"\xff", "b.JPG": b"\xff\xd8\0", "c.zip": b"PK\0"}
    log, photo, archive = made = [attach(ws, name, data)["path"] for name, data in files.items()]
    assert (ws.get("WEB-1")["attachments"], log in ws.cli("show", "WEB-1").stdout) == (made, True)
    assert f"- {log}\n" in ws.cli("agent", "briefing", "dev", task).stdout
    first = read(f"/{log}")
    assert (first["text"][:2], read(log, start=first["next"])["text"]) == ("ü.", ".\ufffd")
    assert (read(photo)["image"], read(photo)["image_type"]) == ("/9gA", "image/jpeg")
    with pytest.raises(Refused, match="neither an image nor"):
        read(archive)
    with pytest.raises(NotFound):
        read("mustered.yml")


def test_a_key_in_an_attached_log_stays_out_of_git(ws):
    ws.new()
    with pytest.raises(Refused, match="key"):
        attach(ws, "run.log", f"Bearer {ws.do('create_key')['key']}\r\n".encode())


@pytest.mark.parametrize("content", ["not base64!", "é", "abc"])
def test_what_is_not_base64_is_refused(ws, content):
    with pytest.raises(Invalid, match="base64"):
        ws.do("attach", ref=ws.new(), name="a", content=content)


def test_the_cli_attaches_a_file_or_standard_input_up_to_the_limit(ws):
    ref = ws.new()
    assert ws.cli("attach", ref, "-", input=b"\xff\x00").stdout.startswith("[")
    file, head = ws.path.parent / "big.png", ws.head
    file.write_bytes(bytes(10 * 2**20 + 1))
    assert ("10 MiB" in ws.cli("attach", ref, str(file), code=1).stderr, ws.head) == (True, head)
