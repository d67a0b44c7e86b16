"""An item that is moved or renumbered with git is still found by its old reference."""

import pytest

from mustered.model.errors import NotFound
from tests.support.hosted import Hosted


def git_mv(ws, ref, board, name=None):
    file = ws.file(ref)
    (ws.path / f"boards/{board}/items/0000").mkdir(parents=True, exist_ok=True)
    ws.git("mv", file, f"boards/{board}/items/0000/{file.name.replace(ref, name or ref)}")
    ws.commit(), ws.tick()


@pytest.fixture
def two(led):
    led.do("create_board", key="API")
    return led


def test_the_old_reference_works_in_commands_search_links_and_pages(two):
    ref, other = two.new("Login", board="WEB"), two.new("Other", board="WEB", description="See WEB-1")
    two.say(ref, "Before"), git_mv(two, ref, "API")
    assert two.json("show", "web-1")["ref"] == two.say(ref, "After")["ref"] == "API-1"
    assert [c["body"] for c in two.get(ref)["comments"] if c["author"] == "ana"] == ["Before", "After"]
    assert "API-1" in [found["ref"] for found in two.json("search", ref)["items"]]
    assert "ana: WEB-1 filed “Login” in Todo, with pm" in two.story(ref=ref)

    two.hand_edit(other, blocked_by=ref)
    assert (two.get(other)["waiting_on"], two.get("API-1")["blocks"], two.problems()) == (["API-1"], [other], [])
    two.write("boards/WEB/WEB-1/note.md", "By hand"), two.commit(), two.tick()
    assert two.get("API-1")["name"] in two.file(other).read_text()
    assert "By hand" in [comment["body"] for comment in two.get("API-1")["comments"]]
    assert two.new(board="WEB") == "WEB-3"
    with Hosted(two) as hosted:
        browser = hosted.http()
        browser.get(two.do("create_signin_link")["url"], follow_redirects=True)
        assert "API-1" in browser.get("/items/WEB-1").text
        assert browser.get("/api/items/WEB-1").json()["ref"] == "API-1"


def test_it_follows_through_a_new_number_given_by_hand_and_a_move_back(two):
    ref = two.new(board="WEB")
    git_mv(two, ref, "API", "API-7"), git_mv(two, "API-7", "API", "API-9"), git_mv(two, "API-9", "WEB")
    assert {two.get(old)["ref"] for old in (ref, "API-7", "API-9")} == {"WEB-2"}
    assert two.tick().did == []


@pytest.mark.parametrize("name", [None, "API-1"])
def test_an_issue_takes_its_tasks_along_and_each_keeps_its_stage(two, name):
    two.write("boards/API/board.md", "---\ncolumns: [Backlog, Next, Doing, Shipped]\n---\n"), two.commit()
    issue = two.new(board="WEB")
    tasks = [two.new(parent=issue, status=status) for status in ("in-progress", "done")]
    git_mv(two, issue, "API", name)
    found = [(item["ref"], item["status"], item["parent"]) for item in map(two.get, (issue, *tasks))]
    assert found == [("API-1", "next", None), ("API-2", "doing", "API-1"), ("API-3", "shipped", "API-1")]
    assert two.problems() == []


def test_a_picture_still_shows_after_its_folder_moved_too(two):
    ref = two.new(board="WEB")
    folder = two.file(ref).with_suffix("")
    shown = two.write(folder / "shot.png", b"picture").relative_to(two.path)
    two.commit(), two.git("mv", folder, "boards/API/"), git_mv(two, ref, "API")
    with Hosted(two) as hosted:
        browser = hosted.http()
        browser.get(two.do("create_signin_link")["url"], follow_redirects=True)
        assert browser.get(f"/api/files/{shown}").content == b"picture"


def test_a_number_that_another_item_had_is_never_taken_for_a_former_one(led):
    keeper, other = led.new(), led.new()
    led.hand_edit(other, formerly=keeper)
    assert led.get(keeper)["ref"] == keeper
    led.do("delete_item", ref=keeper)
    with pytest.raises(NotFound, match="was deleted"):
        led.get(keeper)


@pytest.mark.parametrize("name", [None, "API-1"])
def test_a_task_that_is_moved_alone_becomes_an_issue_that_is_related_to_the_one_it_left(two, name):
    issue = two.new(board="WEB")
    git_mv(two, two.new(parent=issue), "API", name)
    moved = two.get("API-1")
    assert (moved["type"], moved["parent"], moved["related"]) == ("issue", None, [issue])
    assert (two.get(issue)["task_count"], two.problems()) == (0, [])


def test_a_task_that_is_moved_with_its_issue_stays_its_task(two):
    issue = two.new(board="WEB")
    task = two.new(parent=issue)
    two.git("mv", two.file(task), "boards/API/"), git_mv(two, issue, "API")
    assert two.get(task)["parent"] == two.get(issue)["ref"] != issue
