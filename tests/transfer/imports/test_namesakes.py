"""Members choose their own names, so an import shows each match that rests on one."""

from tests.support.imports import imports, reasons


def test_a_match_by_name_alone_is_shown_and_can_be_overruled(ws):
    ws.add("bo"), ws.add("cy")
    ws.do("update_member", by="bo", handle="me", name="Cy Young")
    table = "Title,Created by\nOne,Cy Young\nTwo,cy\n"
    (note,) = reasons(imports(ws, "csv", table, dry_run=True)["notes"])
    assert note.startswith("Cy Young: is taken for bo by name alone")
    assert imports(ws, "csv", table, people=["Cy Young=cy"])["notes"] == []
    assert ws.get("WEB-1")["created_by"] == "cy"
