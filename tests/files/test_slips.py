"""A slip of one character is reported on its own line, in plain words."""

import re

import pytest

from mustered.bundled import DATA
from mustered.files import content, paths
from mustered.files.errors import Unreadable

ITEM = "boards/WEB/items/0000/WEB-2-fix.k7f3x9"
FILES = {
    "boards/WEB/board.md": (DATA / "boards/starter/board.md").read_text(),
    "mustered.yml": "format: 1\nname: Acme\nbranch: main\nlimits:\n  daily_dollars: 10\n  run_minutes: 5\nleader: a\n",
    "members/ana.md": "---\nid: a1\nname: Ana\nrole: owner\nemails:\n  - 'a@b.c'\n  - 'd@e.f'\nskills: [qa]\n---\n",
    f"{ITEM}.md": '---\ntitle: Fix\n\nstatus: todo\n\nskill:\n\nassignee: dev\n\nlabels: [a,\n  "b"]\n---\n\nText\n',
    f"{ITEM}/20270105T093000Z-ana.m2q8dw.md": "---\nauthor: ana\ncreated: '2027-01-05'\n---\n\nText\n",
    "boards/WEB/values.md": "---\nhost: a\nport: 1\n---\n",
    "boards/WEB/milestones/beta.md": "---\ntitle: Beta\ndue: '2027-01-05'\n---\n",
    "boards/WEB/recurring/report.md": "---\ntitle: Report\nschedule: daily at 09:00\nlabels:\n- a\n- b\n---\n",
    "routines/digest.md": (
        "---\nagent: pm\nchecks:\n  - name: sum\n    contains: 'total'\n  - name: tidy\n    not_contains: 'TODO'\n"
        "notify: [ana]\n---\n\nDo it.\n"
    ),
}
PYYAML = re.compile(
    r"while (pars|scann)|expected |<\w+[ \w]*>|block (mapping|collection)|not allowed here|token|scalar"
)


def read(path, text):
    return content.read(path, paths.classify(path), text.encode())


def slips(text):
    """Each mark of YAML's syntax left out, and a stray character at the start of each line and value."""
    for n, row in enumerate(rows := text.split("\n")):
        changed = {row[:at] + row[at + 1 :] for at, mark in enumerate(row) if mark in " :-[]'\""}
        if row and row != "---":
            changed |= {" " + row, "\t" + row, row.replace(" ", "\t", 1)}
            changed |= {row.replace(": ", f": {mark}", 1) for mark in "[{'\"`%*\x07"}
        for new in sorted(changed):
            yield n + 1, new, "\n".join([*rows[:n], new, *rows[n + 1 :]])


@pytest.mark.parametrize("path", FILES)
def test_a_slip_that_makes_a_file_unreadable_is_named_by_its_line(path):
    read(path, FILES[path])
    refusals = []
    for line, row, text in slips(FILES[path]):
        try:
            read(path, text)
        except Unreadable as error:
            refusals.append((line, row, error.line, f"{error.message} ({error.fix})"))
    assert len(refusals) >= 5
    assert [each for each in refusals if each[0] != each[2] or PYYAML.search(each[3])] == []


def test_a_missing_space_in_the_board_is_a_problem_that_says_how_to_mend_it(ws):
    ws.replace("boards/WEB/board.md", "  - id: review", " - id: review"), ws.commit()
    assert [(p["line"], p["message"], p["fix"]) for p in ws.problems()] == [
        (17, "broken YAML: this line is not indented like its neighbours", "start it with 2 spaces")
    ]


@pytest.mark.parametrize(
    ("path", "old", "new", "line", "cause"),
    [
        ("boards/WEB/board.md", "  - id: review", "    id: review", 17, "id is given twice"),
        ("boards/WEB/board.md", "handoff:", "handof:", 19, "“handof” is not a key"),
        ("boards/WEB/board.md", "name: Review", "name: Todo", 18, "is there twice"),
        ("boards/WEB/board.md", "skill: product", "wip: many", 12, "not a WIP limit"),
        ("boards/WEB/board.md", "columns:", "colums:", 6, "“colums” is not a key"),
        ("mustered.yml", "branch:", " branch:", 3, "indented"),
        ("mustered.yml", "run_minutes: 5", "run_minutes: soon", 6, "run_minutes is “soon”"),
        ("boards/WEB/values.md", "port:", " port:", 3, "indented"),
        ("routines/digest.md", "not_contains", "lacks", 6, "a check needs"),
        ("members/ana.md", "id:", "d:", 2, "has no id"),
        (f"{ITEM}.md", "status:", "staus:", 4, "has no status"),
    ],
)
def test_a_mistake_in_a_key_or_a_nested_value_has_its_own_line(path, old, new, line, cause):
    with pytest.raises(Unreadable, match=cause) as caught:
        read(path, FILES[path].replace(old, new))
    assert caught.value.line == line
