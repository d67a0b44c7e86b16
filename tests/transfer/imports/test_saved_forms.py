import csv
import io
from datetime import UTC

import pytest

from mustered.model.errors import Ambiguous
from mustered.model.item_fields import parse_day
from mustered.transfer.imports.dates import Dates
from tests.support.imports import front, imports, reasons, zipped
from tests.transfer.imports import samples


def resaved(text, **dialect):
    csv.writer(saved := io.StringIO(), **dialect).writerows(csv.reader(io.StringIO(text)))
    return saved.getvalue()


def forms(text):
    headings, _, rows = text.partition("\n")
    yield "\ufeff" + text.replace("\n", "\r\n")
    yield text.replace("\n", "\r").replace(",1,2026", ",1.0,2026").replace("Kim Lee", "Kim\xa0Lee")
    yield "sep=;\n" + resaved(text, delimiter=";")
    yield resaved(text, delimiter="\t", quoting=csv.QUOTE_ALL)
    yield f"Summary\nExported on Monday,,\n\n{headings.upper()}\n,,,\n{rows}\n\n"
    yield f"{headings.replace(',', ' , ')},,\n{rows}{headings.replace(',', ' , ')}\n"


@pytest.mark.parametrize(
    ("kind", "text"),
    [("csv", samples.SHEET), ("jira", samples.JIRA), ("linear", samples.LINEAR)],
    ids=["csv", "jira", "linear"],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(ws, kind, text):
    count = imports(ws, kind, text)["created"]
    for form in forms(text):
        tally = imports(ws, kind, form)
        assert (tally["commit"], tally["unchanged"], tally["skipped"]) == (None, count, [])


def test_other_files_as_windows_saves_them_read_like_clean_ones(ws):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n") + "\r\n"

    old = "---\nid: 70\ntitle: Old\n---\nOne\n\nTwo\n"
    backlog = zipped({name: saved(text) for name, text in samples.BACKLOG.items()}, under="")
    for kind, clean, form in (
        ("beads", samples.BEADS, saved(samples.BEADS)),
        ("backlog", zipped({"tasks/a.md": old}), zipped({"tasks/a.md": old.replace("\n", "\r")})),
        ("trello", samples.TRELLO, saved(samples.TRELLO)),
        ("backlog", zipped(samples.BACKLOG), backlog),
    ):
        assert imports(ws, kind, clean)["created"] == imports(ws, kind, form)["unchanged"] > 0


@pytest.mark.parametrize(
    "text",
    [
        *("2026-02-13T14:05:00Z", "2026/2/13 14:05", "13.02.2026 14:05:00", "2/13/26 2:05 PM", "13/Feb/26 2:05 pm"),
        *("February 13th, 2026 at 2:05PM", "Fri, 13 Feb 2026 15:05:00 +0100", "20260213T140500Z", "13-02-2026 14:05"),
        "46066.58680556",
    ],
)
def test_spellings_of_one_time(text):
    assert Dates(UTC, None).read(text, "").astimezone(UTC).isoformat() == "2026-02-13T14:05:00+00:00"


def test_the_order_of_day_and_month_is_never_guessed(ws):
    with pytest.raises(Ambiguous, match="line 2: “01/02/2027” can be read day first or month first"):
        imports(ws, "csv", "Title,Due\nA,01/02/2027\n")
    imports(ws, "csv", "Title,Due\nA,01/02/2027\n", dates="month-first")
    tally = imports(ws, "csv", "Title,Due\nB,01/02/2027\nC,25/02/2027\nD,31/02/2027\nE,x,y\n,2027-01-01\n", "b.csv")
    assert [front(ws, f"WEB-{n}", "due", "source_due") for n in (1, 2, 4)] == [
        *(["2027-01-02", None], ["2027-02-01", None], [None, "31/02/2027"])
    ]
    assert reasons(tally["notes"]) == ["line 4: “31/02/2027” is not a date, and is kept as text"]
    assert [note["record"] for note in tally["skipped"]] == ["line 5", "line 6"]


def test_pasted_pages_are_each_read_by_their_own_headings(ws):
    pages = "\ufeffSummary,Issue key,Labels,Description\nA,X-1,a,One\n"
    pages += '\ufeff"Summary",Issue key,Labels,Labels,Description\nB,X-2,b,c,Two\n'
    assert imports(ws, "jira", pages)["skipped"] == []
    found = [[ws.get(ref)[key] for key in ("title", "labels", "description")] for ref in ws.refs()]
    assert found == [["A", ["a"], "One"], ["B", ["b", "c"], "Two"]]


def test_ticks_placeholders_and_impossible_times_are_not_misread(ws):
    tally = imports(ws, "csv", "Title,Completed,Owner,Due\nA,TRUE,TBD,\nB,no,n/a,2027-01-31 25:99\n")
    assert [front(ws, f"WEB-{n}", "status", "due") for n in (1, 2)] == [["done", None], ["todo", None]]
    assert (tally["members"], len(tally["notes"])) == ([], 1)


@pytest.mark.parametrize("text", ["31.01.2027", "1/31/2027", "Jan 31, 2027", "31 JANUARY 2027", "31-jan-2027"])
def test_an_item_file_may_spell_a_date_in_any_way_that_has_one_meaning(text):
    assert parse_day(text) == "2027-01-31"
