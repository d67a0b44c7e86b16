"""Files as Prettier, Obsidian and PyYAML save them mean what they meant, and can still be edited."""

import frontmatter
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from mustered.files import layouts
from mustered.files.document import Document
from mustered.model.errors import Refused

WORDS = st.lists(
    st.sampled_from([*"ab ab:#'\"\\-[,é|>&!*\n", "long words go on ", "no", "12"]), min_size=1, max_size=12
)
TEXTS = WORDS.map("".join).map(str.strip).filter(bool)
OWN_KEYS = st.sampled_from(["größe", "cost (eur)", "a/b", "$schema", "done?", "🔥", "it's"])
STYLES = st.fixed_dictionaries(
    {
        "default_style": st.sampled_from([None, None, "'", '"', "|", ">"]),
        "default_flow_style": st.sampled_from([False, None, True]),
        "width": st.sampled_from([20, 80]),
        "indent": st.sampled_from([2, 4]),
        "allow_unicode": st.booleans(),
        "line_break": st.sampled_from(["\n", "\r\n"]),
    }
)


def parse(front, layout=layouts.ITEM):
    return Document.parse(f"---\n{front}---\n".encode(), layout)


def by_pyyaml(doc, layout):
    return {layout.key(key): value for key, value in yaml.load(doc.fields.text, yaml.BaseLoader).items()}


@given(TEXTS, st.lists(TEXTS, max_size=3), OWN_KEYS, TEXTS, STYLES, st.booleans())
def test_whatever_pyyaml_writes_is_read_as_pyyaml_reads_it_before_and_after_an_edit(
    title, labels, key, own, style, low
):
    for layout, fields in (
        (layouts.ITEM, {"title": title, "labels": labels, key: own, "nested": [{"name": own}]}),
        (layouts.VALUES, {"title": title, key: own}),
    ):
        front = yaml.safe_dump(fields, **style)
        if low and not front.startswith("{"):  # Prettier starts a long value on the line below its key.
            front = front.replace("title: ", "title:\n  ", 1)
        doc = parse(front, layout)
        meant = {layout.key(name): value for name, value in fields.items()}
        assert (doc.fields.text, doc.fields.to_dict()) == (front, meant)
        changes = {"title": own + "x", "skill": title}
        edited = Document.parse(doc.updated(changes).to_bytes(), layout)
        assert edited.fields.to_dict() == by_pyyaml(edited, layout) == meant | changes


@pytest.mark.parametrize(
    ("front", "title"),
    [
        ('title:\n  "Cart: the total is\n  wrong"\n', "Cart: the total is wrong"),
        ("title: # why\n\n  'It''s' # so\n", "It's"),
        ("title:\n  >-\n  Folded\n  text\n", "Folded text"),
        ("title: !!str 404\n", "404"),
        ("title:\n  - One\n", "One"),
        ("title:\n  Fix: bug #12\n", "Fix: bug #12"),
        ('title:\n  "Quoted" start\n', '"Quoted" start'),
        ("  title: Indented\n  status: todo\n", "Indented"),
        ('{"title": "JSON",\n # why\n "status": "todo"}\n', "JSON"),
    ],
)
def test_a_title_means_what_yaml_says_unless_it_is_a_form_that_people_type(front, title):
    doc = parse(front)
    assert (doc.text("title"), doc.fields.text) == (title, front)
    edited = Document.parse(doc.updated({"title": "New: one"}).to_bytes(), layouts.ITEM)
    assert (edited.text("title"), edited.text("status")) == ("New: one", doc.text("status"))
    assert ("# why" in edited.fields.text) == ("# why" in front)


@pytest.mark.parametrize("style", [{}, {"default_flow_style": True}, {"default_style": '"', "width": 20}])
def test_a_workspace_that_a_script_saved_again_reads_the_same_and_takes_edits(ws, style):
    issue = ws.new("Cart: the total is wrong, and has been so for a long time " * 2, labels=["a"], due="2027-01-05")
    task = ws.new("Größe", parent=issue, blocked_by=[ws.new()])
    ws.say(task, "Hello")

    def answers():
        items = [{**ws.get(ref), "version": None, "head": None} for ref in ws.refs()]
        return items, {**ws.do("get_board"), "head": None}, ws.do("list_members")["items"], ws.problems()

    before = answers()
    for file in (*ws.path.glob("boards/**/*.md"), *ws.path.glob("members/*.md")):
        file.write_text(frontmatter.dumps(frontmatter.load(file), **style))
    ws.write("mustered.yml", yaml.safe_dump(yaml.safe_load((ws.path / "mustered.yml").read_text()), **style))
    ws.commit()
    assert answers() == before
    ws.update(issue, title="New", add_labels=["b"]), ws.do("set_value", key="port", value="1")
    ws.do("update_column", column="review", name="Check", exempt=["qa"]), ws.do("update_settings", quiet_period=5)
    board = ws.do("get_board")
    assert (ws.get(issue)["labels"], board["values"], ws.problems()) == (["a", "b"], {"port": "1"}, [])
    assert (board["columns"][3]["name"], board["columns"][3]["exempt"]) == ("Check", ["qa"])


@pytest.mark.parametrize(
    "written",
    [
        '["[[A]]", "[[B]]"]',
        '\n  - "[[boards/WEB/items/0000/A.md|First, of: two]]"\n  - "[[B#Criteria]]"',
        "[[A]], [[B|It's the other]]",
        "[[A]] [[B]] # both",
        "[[[A]], [[B]]]",
        "\n  - [[A]]\n  - [The other](../0000/B.md)",
        "\n- - - A\n- - - B",
        "'[First [draft]](<A.md> \"Title\"), [Other](https://board.example/items/B)'",
        '[\n    "[[A|An alias that Prettier\n    has folded]]",\n    boards/WEB/items/0000/B.md,\n  ]',
    ],
)
def test_links_as_obsidian_writes_them_are_links(written):
    first, second = "WEB-1-alpha.2tqmyh", "WEB-2-beta.x4c7hn"
    spelled = written.replace("A.", f"{first}.").replace("B.", f"{second}.")
    for old, new in (("[A", f"[{first}"), ("- A", f"- {first}"), ("[B", f"[{second}"), ("- B", f"- {second}")):
        spelled = spelled.replace(old, new)
    doc = parse(f"blocked_by: {spelled.replace('/B)', f'/{second})')}\n")
    assert " ".join(doc.words("blocked_by")) == f"{first} {second}"


def test_every_key_that_names_something_takes_a_link_and_an_edit_leaves_the_others_as_written(led):
    issue, blocker, other, ref = (led.new(assignee="ana") for _ in range(4))
    led.do("create_milestone", title="Public beta")
    link = {each: f"[[{led.get(each)['name']}|Alias]]" for each in (issue, blocker, other)}
    fields = {"parent": link[issue], "blocked_by": f'["{link[blocker]}"]', "duplicate_of": f'"{link[other]}"'}
    led.hand_edit(ref, **fields, related=link[other], milestone="[[public-beta]]", assignee='"[[members/dev|Dev]]"')
    assert (led.queued(), led.problems()) == ([], [])
    item = led.get(ref)
    assert [item[key] for key in ("state", "parent", "milestone", "assignee")] == [
        "waiting",
        issue,
        "public-beta",
        "dev",
    ]
    led.do("link_items", ref=ref, blocked_by=[other])
    assert led.get(ref)["waiting_on"] == [blocker, other] and link[blocker] in led.file(ref).read_text()


@pytest.mark.parametrize("blocker", ["WEB-99", "the lawyers", "'[WEB-1](https://jira.example/browse/WEB-1)'"])
def test_an_item_waits_while_its_blocker_cannot_be_understood(led, blocker):
    led.new(status="done")
    ref = led.new(assignee="dev")
    led.hand_edit(ref, blocked_by=blocker)
    assert (led.get(ref)["state"], led.queued(), len(led.problems())) == ("waiting", [], 1)
    assert "which names no item" in led.why(ref)
    with pytest.raises(Refused, match="is blocked by"):
        led.do("claim", ref=ref, by="dev")
    led.hand_edit(ref, blocked_by="WEB-1")
    assert led.queued() == [("dev", ref)]
