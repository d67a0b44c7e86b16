"""Plain files become items, comments and members."""

import shutil

import pytest


def test_a_plain_file_is_numbered_titled_filed_and_routed(led):
    led.add("bo")
    led.write("boards/WEB/ideas/dark.md", "# Dark mode: at last\n\nPlease.\n")
    led.commit(author="Bo <bo@example.com>")
    assert "not filed yet" in led.cli("list").stderr
    led.cli("check")
    assert led.queued() == [("pm", "WEB-1")]
    item = led.get("WEB-1")
    assert [item[key] for key in ("title", "description", "created_by", "status")] == [
        *("Dark mode: at last", "Please.", "bo", "todo")
    ]
    assert led.subject == "WEB-1: adopt “Dark mode: at last” from bo, route to pm"
    assert led.story(ref="WEB-1") == ["bo: WEB-1 filed “Dark mode: at last” in Todo, with pm"]
    assert (led.git("status", "--porcelain"), (led.path / "boards/WEB/ideas").exists()) == ("", False)
    assert "title: 'Dark mode: at last'\n\nstatus: todo\n\nassignee: pm\n\nskill:\n" in led.file("WEB-1").read_text()


@pytest.mark.parametrize(
    ("path", "content", "title"),
    [
        ("boards/WEB/fix_the-login.md", "No heading here.", "Fix the login"),
        ("boards/WEB/empty.md", "", "Empty"),
        ("boards/WEB/a.MD", "\ufeff\r\n## Windows ##\r\nText\r\n", "Windows"),
        ("boards/web/b.markdown", "Underlined\n=====\n", "Underlined"),
        ("boards/WEB/c.md", "---\nTitle: Fix: this #1\n---\n# Kept heading", "Fix: this #1"),
        ("boards/WEB/登录 失败.md", "", "登录 失败"),
    ],
)
def test_files_as_people_write_them_are_adopted(led, path, content, title):
    led.write(path, content)
    led.commit()
    led.tick()
    assert (led.get("WEB-1")["title"], led.problems(), led.git("status", "--porcelain")) == (title, [], "")


def test_what_was_typed_in_the_frontmatter_is_kept_and_links_are_written_out(led):
    issue = led.get(led.new())
    led.write("boards/WEB/WEB-7-first.md", "---\nparent: web-1\nskill: db\n---\n")
    led.write("boards/WEB/a.md", "---\nStatus: In Progress\nblocked_by: WEB-7\nsprint: 04 # ours\n---\n# Second\n")
    led.commit()
    led.tick()
    first, text = led.get("WEB-7"), led.file("WEB-8").read_text()
    assert (first["title"], first["type"], first["assignee"]) == ("First", "task", "dev")
    assert f"parent: {issue['name']}" in led.file("WEB-7").read_text()
    for line in ("Status: in-progress", f"blocked_by: {first['name']}", "sprint: 04 # ours"):
        assert line in text


@pytest.mark.parametrize("name", ["{stem} copy.md", "WEB-0{id}.md", "WEB-5-other.{id}.md"])
def test_a_copy_of_an_items_file_becomes_an_item_of_its_own(led, name):
    original = led.say(led.new("Original", by="qa"))
    file = led.file("WEB-1")
    copy = shutil.copy(file, file.with_name(name.format(stem=file.stem, id=file.stem[-6:])))
    led.replace(copy, "Original", "Copy")
    led.commit()
    led.tick()
    first, second = led.do("list_items")["items"]
    assert (first["name"], first["comment_count"]) == (original["name"], 1)
    assert (second["title"], second["comment_count"], second["created_by"]) == ("Copy", 0, "ana")
    assert led.problems() == []


def test_a_file_in_an_items_folder_becomes_a_comment_by_the_commits_author(led):
    led.add("bo")
    ref = led.new(status="backlog")
    led.write(led.file(ref).with_suffix("") / "note.md", "---\nauthor: ana\n---\nI will take this.\n")
    led.commit(author="Bo <bo@example.com>")
    led.tick()
    item = led.get(ref)
    assert ([(c["author"], c["body"]) for c in item["comments"]], item["assignee"]) == (
        [("bo", "I will take this.")],
        "bo",
    )


def test_a_readme_is_left_alone_and_a_misplaced_file_is_a_problem(led):
    led.write("boards/WEB/README.md", "# About")
    led.write("boards/idea.md", "# Lost")
    led.write("boards/NOPE/idea.md", "# No such board")
    head = led.commit()
    led.tick()
    assert (led.head, led.refs()) == (head, [])
    assert [(p["path"], p["code"]) for p in led.problems()] == [
        ("boards/NOPE/idea.md", "bad_link"),
        ("boards/idea.md", "unreadable"),
    ]


def test_a_file_that_is_still_being_edited_waits_and_stops_no_other(led):
    led.write("boards/WEB/a.md", "# First")
    led.write("boards/WEB/b.md", "# Second")
    led.commit()
    led.write("boards/WEB/a.md", "# First\n\nMore.")
    assert led.tick().deferred == ["boards/WEB/a.md"]
    assert led.get("WEB-1")["title"] == "Second"
    led.commit()
    led.tick()
    assert led.get("WEB-2")["description"] == "More."


def test_a_hand_written_or_copied_member_gets_an_id_of_their_own(led):
    dev_id = led.do("get_member", handle="dev")["id"]
    led.write("members/Bo.md", "---\nemail: bo@example.com\nskills: design\n---\n")
    shutil.copy(led.path / "members/dev.md", led.path / "members/cody.md")
    led.commit()
    led.tick()
    ids = {handle: led.do("get_member", handle=handle)["id"] for handle in ("bo", "cody", "dev")}
    assert (len(set(filter(None, ids.values()))), ids["dev"], led.problems()) == (3, dev_id, [])


def test_renaming_a_members_file_keeps_their_work_with_them(led):
    ref = led.new(assignee="dev")
    led.git("mv", "members/dev.md", "members/builder.md")
    led.commit()
    led.tick()
    assert led.get(ref)["assignee"] == "builder"


def test_a_deletion_by_hand_is_finished_and_deletes_nothing_else(led):
    issue = led.new()
    task, waiting = led.new(parent=issue), led.new(skill="db", blocked_by=[issue])
    led.say(issue)
    led.drain()
    led.file(issue).unlink()
    led.commit()
    assert ("dev", waiting) in led.queued()
    assert (led.refs(), led.get(task)["type"], led.problems()) == ([task, waiting], "issue", [])
    assert len(list(led.path.glob("boards/WEB/items/0000/WEB-1-*.deleted"))) == 1


def test_a_problem_is_told_once_to_its_commits_author(led):
    led.add("bo")
    led.hand_edit(led.new(), author="Bo <bo@example.com>", status="reveiw")
    led.tick()
    led.new()
    led.tick()
    (notice,) = led.do("get_inbox", by="bo")["notices"]
    assert "did you mean Review" in notice["text"]
    assert led.do("get_inbox")["notices"] == []
    led.cli("inbox", "--read", "--as", "bo")
    assert led.do("get_inbox", by="bo")["notices"] == []


def test_a_file_name_that_is_not_utf8_is_a_problem_and_stops_nothing(led):
    led.write("boards/WEB/caf\udce9.md", "# x")
    led.write("boards/WEB/good.md", "# Good")
    led.commit()
    assert (led.queued(), led.problems()[0]["message"]) == ([("pm", "WEB-1")], "the file's name is not UTF-8")


def test_links_are_read_as_people_type_them_and_never_cut_short(led):
    first, second, ref = led.new(), led.new(), led.new()
    led.hand_edit(ref, blocked_by="#1 web-2", related="WEB-1 and WEB-2", labels="#bug, #ui")
    led.tick()
    assert (led.get(ref)["blocked_by"], led.get(ref)["labels"]) == ([first, second], ["#bug", "#ui"])
    assert "related: WEB-1 and WEB-2" in led.file(ref).read_text()
    assert [problem["code"] for problem in led.problems()] == ["bad_link"]


def test_files_that_only_share_a_creation_time_keep_their_own_history(led):
    for name in "ab":
        led.write(
            f"boards/WEB/{name}.md", f"---\ncreated: 2026-05-01\ncreated_by: bob\nsource: old-{name}\n---\n# {name}"
        )
    led.commit(), led.tick()
    assert (led.get("WEB-2")["created_by"], "source: old-b" in led.file("WEB-2").read_text()) == ("bob", True)


def test_digits_in_a_file_or_folder_name_are_not_taken_for_a_number(led):
    led.new()
    led.write("boards/WEB/web-20270105-notes.md", "")
    led.write("boards/WEB/web-1-launch/idea.md", "<!-- draft -->\nLaunch\n------\n")
    led.write("boards/WEB/WEB-77/note.md", "On nothing")
    led.commit(), led.tick()
    assert [led.get(ref)["title"] for ref in ("WEB-2", "WEB-3")] == ["Web 20270105 notes", "Launch"]
    assert [problem["message"] for problem in led.problems()] == ["there is no item WEB-77"]


def test_an_adopted_file_that_an_editor_saves_again_is_an_edit(led):
    for text in ("# Reset\n\nOne\n", "# Reset\n\nOne\nTwo\n", "# Another\n"):
        led.write("boards/WEB/idea.md", text), led.commit(), led.tick()
    assert [(led.get(ref)["title"], led.get(ref)["description"]) for ref in led.refs()] == [
        ("Reset", "One\nTwo"),
        ("Another", ""),
    ]
