"""Mangled files of every kind, through the reader, the patcher and the merge. tests/files has the hand-picked ones."""

import json
from contextlib import suppress

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from mustered.files import content, layouts, paths
from mustered.files.errors import Unreadable
from mustered.files.frontmatter import as_list
from mustered.files.merge import merge, with_markers
from mustered.store.git import diffs

ITEM = "boards/WEB/items/0000/WEB-1-a.k7f3x9.md"
SAMPLES = {
    ITEM: "---\ntitle: A\n\nstatus: todo\nrank: 1.5\n\nassignee: dev # why\n\npriority: high\ndue: 2030-01-02\n\n"
    "labels: [a, b]\n\nparent: WEB-2\n\nblocked_by:\n  - WEB-3\n\n"
    "type: task\ncreated: 2030-01-01T09:30:00Z\n---\n\nText\n",
    f"{ITEM[:-3]}/20300101T093000Z-ana.m2q8dw.md": "---\nauthor: ana\ncreated: 2030-01-01T09:30:00Z\n---\n\nHi\n",
    "members/bo.md": "---\nid: abcdefgh\nrole: admin\nemails: [bo@example.com]\naway_until: 2030-01-02\n---\n",
    "boards/WEB/board.md": "---\nname: Web\ncolumns:\n  - {id: todo, name: To do, wip_limit: 3}\n"
    "  - id: review\n    handoff: review\n  - done\n---\n",
    "boards/WEB/values.md": "---\nurl: x\n---\n",
    "boards/WEB/milestones/one.md": "---\ntitle: One\ndue: 2030-01-02\n---\n",
    "boards/WEB/recurring/r.md": "---\ntitle: R\nschedule: weekly on Monday at 09:00\ntimezone: UTC\npaused: no\n---\n",
    "routines/r.md": "---\nagent: dev\nschedule: 0 9 * * 1\niterations: 2\nchecks:\n  - contains x\n---\nDo\n",
    "runs/2030/01/01/r1.md": "---\nagent: dev\nstarted: 2030-01-01T09:30:00Z\ntokens: 5\ncost: 0.5\nwhy: x\n---\n",
    "mustered.yml": "format: 1\nname: Acme\ntimezone: UTC\nquiet_period: 30\nlimits:\n  daily_runs: 5\n",
}
RETITLED = SAMPLES[ITEM].replace("title: A", "title: B")
PIECES = st.sampled_from(
    [
        *"\n\r\t :,-#[]{}'\"|>&*!%@`?\\0\ufeff\x85\xa0\u2028²é",
        *("\n  ", "\n- ", "\n  - ", "\r\n", "---\n", "...\n", ": ", " #", "!!binary ", "|\n  ", '"\\ud800"', '"\\0"'),
        *('"\\UFFFFFFFF"', "nan", "inf", "1e999", "9" * 5000, "0001-01-01", "9999-12-31", "[" * 600, "../", "labels: "),
    ]
)


@st.composite
def mangled(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        values = [n + 2 for n in range(len(text)) if text.startswith(": ", n)] or [0]
        start = draw(st.sampled_from(values) | st.integers(0, len(text)))
        end = draw(st.sampled_from([start, start + 1, max(text.find("\n", start), start)]))
        text = text[:start] + "".join(draw(st.lists(PIECES, max_size=3))) + text[end:]
    return text


def parsed(path, text):
    with suppress(Unreadable):
        return layouts.parse(paths.classify(path).kind, text.encode())
    return assume(False)


def ours_wins(_base, ours, _theirs):
    return ours, False


@pytest.mark.parametrize("path", SAMPLES)
def test_the_samples_are_readable(path):
    assert content.read(path, paths.classify(path), SAMPLES[path].encode())


@example((ITEM, '---\ntitle: "\\UFFFFFFFF"\n---\n'))
@example((ITEM, '---\ntitle: "\\ud800"\n---\n'))
@given(st.sampled_from(list(SAMPLES)).flatmap(lambda path: st.tuples(st.just(path), mangled(SAMPLES[path]))))
def test_any_file_is_refused_with_its_line_or_read_as_storable_text(sample):
    path, text = sample
    try:
        content.read(path, paths.classify(path), text.encode())
    except Unreadable as error:
        assert 1 <= error.line <= len(text.splitlines()) + 1
        assert (error.message + error.fix).encode()
    else:
        doc = parsed(path, text)
        assert doc.to_bytes() == text.encode()
        assert json.dumps(doc.fields.to_dict(), ensure_ascii=False).encode()


@example("---\ntitle: \xa0A\n---\n", "title", [": "])
@example("---\ntitle: \x85\n---\n", "title", ["\n"])
@example("---\ntitle: \xa0\n---\n", "title", [": "])
@example("---\npriority:\xa0\n---\n", "priority", ["\xa0"])
@example("---\nlabels: a, b\n---\n", "labels", [" "])  # It stays in that style.
@example("---\ntitle: \rA\n---\n", "title", ["\n"])
@example("---\ntype:&task\n---\n", "type", [" "])
@given(mangled(SAMPLES[ITEM]), st.sampled_from(layouts.ITEM.order), st.lists(PIECES, min_size=1, max_size=3))
def test_an_edit_to_any_readable_file_changes_that_value_alone(text, key, pieces):
    doc, word = parsed(ITEM, text), f"v{''.join(pieces)}v"
    value = [word, "b"] if key in layouts.ITEM.sets else word
    try:
        data = doc.updated({key: value}).to_bytes()
    except Unreadable:
        return
    edited = layouts.parse(paths.Kind.ITEM, data)
    found = edited.fields.to_dict() | ({key: as_list(edited.get(key))} if key in layouts.ITEM.sets else {})
    assert (found, edited.body) == (doc.fields.to_dict() | {key: value}, doc.body)


@example(RETITLED, SAMPLES[ITEM].replace("status: todo", "status: [todo]"))
@example(RETITLED, SAMPLES[ITEM].replace("dev # why", "#2"))
@example(RETITLED, SAMPLES[ITEM].replace("  - WEB-3", "  - []\n  - WEB-3"))
@example(SAMPLES[ITEM].replace("high", "low"), SAMPLES[ITEM].replace("title: A\n", "title: |"))
@given(mangled(SAMPLES[ITEM]), mangled(SAMPLES[ITEM]))
def test_a_merge_is_readable_and_keeps_each_change_or_reports_a_clash(ours, theirs):
    sides = [parsed(ITEM, text) for text in (SAMPLES[ITEM], ours, theirs)]
    files = [side.to_bytes() for side in sides]
    merged = merge(ITEM, *files, ours_wins)
    assert with_markers(ITEM, *files, ours_wins, diffs.marked) is not None or merged.clashes
    result, clashes = layouts.parse(paths.Kind.ITEM, merged.data), {clash.field for clash in merged.clashes}
    for key in {field.key for side in sides for field in side.fields.fields} - {"rank"}:
        was, mine, other = (side.get(key) or None for side in sides)
        if key not in clashes and "the whole file" not in clashes and was in (mine, other):
            found, expected = result.get(key) or None, other if mine == was else mine
            assert (as_list(found) if isinstance(expected, list) else found) == expected, key  # `a` is a list too.
    assert result.body in (sides[1].body, sides[2].body)
