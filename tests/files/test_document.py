import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from mustered.files import layouts, yaml_values
from mustered.files.document import Document, clean_body
from mustered.files.errors import Unreadable
from mustered.files.items import BLANK
from mustered.files.merge import merge
from mustered.store.git.git import merge_lines
from tests.support.documents import parse, patched


@pytest.mark.parametrize(
    "title",
    [
        *("2027-01-15", "404", "true", "No", "null", "1:30", "0012", "Fix: login fails", "Fix bug #12 now"),
        *(
            "[UI] dark mode",
            "@ana asked",
            "*urgent*",
            "#1 fan",
            '"Quoted" start',
            "It's 100%",
            "> 5 s",
            "{x}",
            "a: b: c",
        ),
    ],
)
def test_an_unquoted_title_is_the_rest_of_its_line(title):
    assert parse(f"---\ntitle: {title}\nstatus: todo\n---\n").text("title") == title


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('"a: b" # why', "a: b"),
        ("'it''s'", "it's"),
        (">-\n  folded by\n  a tool", "folded by a tool"),
        ("folded by\n  a tool", "folded by a tool"),
        ("'folded by\n  a tool'", "folded by a tool"),
        ("plain\n# a comment below", "plain"),
    ],
)
def test_a_title_in_yaml_syntax_means_what_yaml_says(written, meant):
    assert parse(f"---\ntitle: {written}\nstatus: todo\n---\n").text("title") == meant


@pytest.mark.parametrize(
    "written", ["[a, b]", "a, b", "a,b", "['a', \"b\"]", "\n  - a\n  - b", "\n- a\n- b", "[a,\n  b,\n]"]
)
def test_every_spelling_of_a_list_reads_alike(written):
    assert parse(f"---\nlabels: {written}\ntype: task\n---\n").words("labels") == ("a", "b")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff---\nstatus: done\n---\nBody\n",
        "---\r\nstatus: done\r\n---\r\n\r\nBody\r\n",
        "\n\n---  \nStatus:   done  \n---\t\nBody",
        "---\nstatus:\tdone # finished\n---\nBody\n",
        "---\nstatus : 'done'\n---\nBody\n",
        "---\nstatus: done\t# finished\nhold: for now\t\n---\nBody\n",
        "---\ntitle: x\n...\nstatus: done\n \u00a0\n---\nBody\n",
        "---\nstatus: 'done' # finished\n\t\n\t# indented\n#\x0b\u2028odd\n---\nBody\n",
        "---\nstatus:\u00a0done\n---\nBody\n",
    ],
)
def test_files_as_people_save_them_read_like_clean_ones_and_keep_their_bytes(text):
    doc = parse(text)
    assert (doc.text("status"), doc.body) == ("done", "Body")
    assert doc.to_bytes() == text.encode()
    assert doc.updated({"status": "todo"}).to_bytes() == text.replace("done", "todo").encode()


@pytest.mark.parametrize(
    ("before", "fields", "after"),
    [
        ("labels: [a] # tags\n", {"labels": ["a", "b"]}, "labels: [a, b] # tags\n"),
        ("labels: a, b\n", {"labels": ["a", "b", "c"]}, "labels: a, b, c\n"),
        ('labels: ["a"]\n', {"labels": ["a", "b"]}, 'labels: ["a", "b"]\n'),
        ("labels:\n  - a # one\n  - b\nx: 1\n", {"labels": ["a", "c"]}, "labels:\n  - a # one\n  - c\nx: 1\n"),
        ("labels:\n- a\n\nx: 1\n", {"labels": []}, "labels: []\n\nx: 1\n"),
        ("assignee: # nobody yet\n", {"assignee": "ana"}, "assignee: ana # nobody yet\n"),
        ("assignee:# nobody yet\n", {"assignee": "ana"}, "assignee: ana # nobody yet\n"),
        ("assignee: @ana\n", {"assignee": None}, "assignee:\n"),
        ("assignee: ana #lead\n", {"assignee": None}, "assignee:\n#lead\n"),
        ('title: "Old" # keep\n', {"title": None}, "title:\n# keep\n"),
        ('title: "Old" # keep\n', {"title": "New"}, 'title: "New" # keep\n'),
        ("status:done\n", {"status": "todo"}, "status: todo\n"),
        ("title: Old\n", {"title": "true"}, "title: 'true'\n"),
        ("title: >-\n  Old\n  one\nstatus: a\n", {"title": "New"}, "title: New\nstatus: a\n"),
        ("status: a\n\nassignee:\n", {"rank": "x"}, "status: a\nrank: x\n\nassignee:\n"),
        ("status: a\nrank: 1\n\nassignee:\n", {"rank": None}, "status: a\n\nassignee:\n"),
        ("status: a\n\nrank: 1\n\nassignee:\n", {"rank": None}, "status: a\n\nassignee:\n"),
        ("status: a\nrank: 1 # pinned\nx: 1\n", {"rank": None}, "status: a\n# pinned\nx: 1\n"),
    ],
)
def test_an_edit_replaces_only_the_value(before, fields, after):
    assert patched(before, **fields) == after


def test_a_column_keeps_its_comments_and_unknown_keys_when_renamed():
    before = "columns:\n  - id: a # first\n    name: A\n    colour: red\n\n  # the end\n  - id: b\n    name: B\n"
    columns = [{"id": "a", "name": "Start: here", "colour": "red"}, {"id": "b", "name": "B"}]
    assert patched(before, layouts.BOARD, columns=columns) == before.replace("name: A", "name: 'Start: here'")


def test_a_comment_that_a_merge_brings_to_a_plain_file_stays_out_of_its_body():
    merged = parse("Text\n").with_fields(parse("---\n# note\n---\n").fields)
    assert merged.to_bytes() == b"---\n# note\n---\n\nText\n"


def test_an_indented_first_line_of_the_body_keeps_its_indent():
    assert parse("---\ntitle: x\n---\n\n    code\n\ntext\n").body == "    code\n\ntext"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("---\ntitle: x\nlabels: [a, b\nstatus: todo\n---\n", 3, "broken YAML"),
        ("---\ntitle: x\nstatus: a\nstatus: b\n---\n", 4, "twice"),
        ("---\ntitle: x\nstatus todo\n---\n", 3, "not `key: value`"),
        ("---\na: &x [1]\nb: *x\n---\n", 3, "aliases"),
        ("---\ntitle: x\n", 1, "never ends"),
        ("---\ntitle: x\n<<<<<<< HEAD\nstatus: a\n=======\nstatus: b\n>>>>>>> other\n---\n", 3, "conflict markers"),
        ("---\ntitle: x\n---\nok\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n", 5, "conflict markers"),
        ("---\ntitle: x\n---\ncafé\n".encode("latin-1"), 4, "not UTF-8"),
        ("---\ntitle: x\n---\n".encode("utf-16"), 1, "not UTF-8"),
        ("---\na: " + "[" * 33 + "]" * 33 + "\n---\n", 2, "nested too deeply"),
        ("---\na: " + "[" * 5000 + "\n---\n", 2, "nested too deeply"),
        ("---\na: " + "x" * 70_000 + "\n---\n", 1, "64 KiB"),
        ("x" * (2**20 + 1), 1, "1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_an_unreadable_file_names_its_line_and_cause(text, line, cause):
    with pytest.raises(Unreadable, match=cause) as caught:
        parse(text)
    assert caught.value.line == line


def test_conflict_markers_in_a_code_block_are_text():
    body = "```\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n```"
    assert parse(f"---\ntitle: x\n---\n{body}\n").body == body


TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\U0010fffd"), min_size=1, max_size=30)
YAMLISH = st.text("ab1 :#-[]{},'\"@*&!|>%~\\\n\t.", min_size=1, max_size=12)


@given(TEXT | YAMLISH, st.lists(TEXT | YAMLISH, max_size=4), TEXT | YAMLISH, TEXT | YAMLISH)
def test_whatever_is_written_reads_back_here_and_in_any_yaml_reader(title, labels, source, body):
    fields = {"title": title, "labels": labels, "source": source}
    data = Document.new(layouts.ITEM, BLANK).updated(fields).with_body(body).to_bytes()
    doc = parse(data)
    assert {key: doc.get(key) for key in fields} == fields
    assert doc.body == clean_body(body)
    assert fields.items() <= yaml.safe_load(doc.fields.text).items()


@given(st.text("abN1_.:/+-[], nul~", max_size=12))
def test_the_shortcut_for_simple_values_agrees_with_yaml(text):
    if yaml_values._SIMPLE.fullmatch(f" {text}\n"):
        assert yaml_values.parse(f" {text}\n", 1).value == yaml_values._compose(f" {text}\n", 1).value


LINES = st.sampled_from(
    [
        *("title: a: b", "status:done", "labels:", "labels: [a,", "  - a", "- b", "]", "# note", "", "  ", "x: |"),
        *("assignee: @ana", "rank: 3 # r", "  k: v", "? k", "due: 'x", "y: {a: 1}", "skill: # c", "\t", "z: !!x &a 1"),
    ]
)


@given(st.lists(LINES, max_size=8), st.sampled_from(["\n", "\r\n"]), st.sampled_from(layouts.ITEM.order), st.data())
def test_any_frontmatter_is_refused_or_kept_and_an_edit_changes_one_key(lines, newline, key, data):
    text = newline.join(["---", *lines, "---", "body", ""])
    try:
        doc = parse(text)
    except Unreadable:
        return
    assert doc.to_bytes() == text.encode()
    value = data.draw(st.sampled_from([["p", "q"], []] if key in layouts.ITEM.sets else ["v", "v: #w", None]))
    edited = parse(doc.updated({key: value}).to_bytes())
    assert (edited.get(key) or None) == (value or None)
    assert edited.body == "body"
    assert edited.fields.to_dict() | {key: None} == doc.fields.to_dict() | {key: None}


@pytest.mark.parametrize("ending", ["\n", "\n\n", "\n\n\n"])
@pytest.mark.parametrize("below", ["", "due: 1\n", "due: 1\n\nlast: 1\n"])
@pytest.mark.parametrize("change", [{"due": None}, {"new": "x"}])
def test_an_edit_beside_a_block_that_keeps_its_blank_lines_leaves_its_value(ending, below, change):
    text = patched(f"title: t\n\nnote: |+\n  a{ending}{below}", **change)
    assert yaml.safe_load(text)["note"] == f"a{ending}"


def test_an_at_sign_needs_no_quotes_and_no_other_character_reads_as_one():
    assert yaml_values.parse(' [@ana, \U0010fffd, "\\U0010fffd@"]\n', 1).value == ["@ana", "\U0010fffd", "\U0010fffd@"]


@pytest.mark.parametrize("added", ["x:", "{}", "{x: y, z: []}", "'a: b': c", "{id: a, x: y}"])
def test_a_merge_keeps_a_mapping_in_a_list(added):
    sides = [f"---\nlabels:\n  - a\n{more}---\n".encode() for more in ("", "  - b\n", f"  - {added}\n")]
    merged = merge("boards/WEB/item.md", *sides, merge_lines)
    assert parse(merged.data).get("labels") == ["a", "b", parse(sides[2]).get("labels")[1]]
