import csv
import io

import pytest

from mustered.transfer.exports.spreadsheet import as_text, as_typed

CONVERTED = [
    *("=1+1", " =1+1", "+49 30 1234", "-5", "- [ ] a", "@SUM(A1)", "\t=1", "＝1", "'quoted", "#N/A", "TRUE", "0012"),
    *("1e5", "1/2", "1:30", "3 pm", "50%", "$5", "(7)", "1,000", "2027-01-31", "2027-01-31T09:30:00Z", "MAR-12"),
    *("Sept 2", "Monday, 1 March 2027", "12345678901234567890"),
]


@pytest.mark.parametrize("text", CONVERTED)
def test_what_a_spreadsheet_would_compute_or_convert_gets_an_apostrophe(text):
    assert as_text(text) == f"'{text}" and as_typed(as_text(text)) == text


def test_other_text_stays_as_it_is():
    plain = ["", "WEB-12", "Fix 2 bugs", "May", "a = b", "true story", "日本語 2"]
    assert list(map(as_text, plain)) == plain and as_typed("'Tis done") == "'Tis done"


def test_the_csv_import_reads_an_export_back(ws, tmp_path):
    ws.do("create_milestone", title="2.0")
    issue = ws.new("=1+1", description="    code", labels=["007", "a b"], due="2027-02-03", milestone="2.0")
    task = ws.new("0012", parent=issue, description="- [ ] a", skill="design", assignee="ana", status="in-progress")
    ws.new("'Tis 1/2", blocked_by=[task], priority="high", assignee="ana")
    ws.update(issue, assignee="ana")
    ws.hand_edit(issue, created_by="mallory (untrusted)")
    ws.say(task, "One; two\n\nthree")
    ws.cli("export", "-o", str(tmp_path / "board.csv"))
    ws.do("create_board", key="NEW")
    tally = ws.json("import", "csv", str(tmp_path / "board.csv"), "--board", "NEW")
    assert tally["members"] == tally["skipped"] == tally["notes"] == []
    assert ws.cli("export", "csv", "--board", "NEW").stdout == ws.cli("export", "csv", "--board", "WEB").stdout.replace(
        "WEB-", "NEW-"
    )


def test_the_command_writes_a_row_an_item_and_replaces_no_file_unasked(ws, tmp_path):
    ws.say(ws.new("=1+1", description='Say "hi",\nthen go', labels=["007"], due="2027-02-03"), "Seen")
    file = tmp_path / "board.csv"
    ws.cli("export", "-o", str(file))
    assert file.read_bytes().startswith(b"\xef\xbb\xbf") and ws.cli("export", "csv").stdout_bytes == file.read_bytes()
    (row,) = csv.DictReader(io.StringIO(file.read_text("utf-8-sig")))
    wanted = {"title": "'=1+1", "status": "Todo", "labels": "'007", "due": "'2027-02-03"}
    assert row.items() >= (wanted | {"description": 'Say "hi",\nthen go'}).items()

    file.write_text("mine")
    assert "exists already" in ws.cli("export", "-o", str(file), code=1).stderr and file.read_text() == "mine"
    ws.cli("export", "-o", str(file), "--force")
    assert "WEB-1" in file.read_text() and not list(tmp_path.glob(".mustered-*"))
