"""The timeline stays right, and nobody is woken twice, however history is rearranged."""

import pytest


@pytest.fixture
def ref(led):
    led.add("bo")
    ref = led.new(skill="db")
    led.drain()
    return ref


def test_a_merge_shows_the_author_and_who_merged_and_wakes_once(led, ref):
    led.git("switch", "-qc", "change")
    led.update(ref, by="bo", priority="high")
    led.git("switch", "-q", "main")
    led.git("merge", "-q", "--no-ff", "--no-edit", "change")
    assert [(e["actor"], e["merged_by"], e["field"]) for e in led.events(ref=ref)][1:] == [("bo", "ana", "priority")]
    assert "(merged by ana)" in led.cli("log", ref).stdout
    assert len(led.work("dev")["run"]["reasons"]) == 1


def test_what_a_merge_itself_changes_is_on_the_timeline(led, ref):
    led.git("switch", "-qc", "change")
    led.say(ref, by="bo")
    led.git("switch", "-q", "main")
    led.git("merge", "-q", "--no-ff", "--no-commit", "change")
    led.hand_edit(ref, title="Slipped in")
    assert led.story(ref=ref)[1:] == ["bo: WEB-1 commented: A comment", "ana: WEB-1 title: An item → Slipped in"]


def test_a_squash_keeps_the_authors_of_comments_and_items(led, ref):
    led.git("switch", "-qc", "change")
    led.say(ref, by="bo"), led.new("Bo's", by="bo")
    led.git("switch", "-q", "main")
    led.git("merge", "-q", "--squash", "change"), led.git("commit", "-q", "--no-edit")
    assert led.story(by="bo") == ["bo: WEB-1 commented: A comment", "bo: WEB-2 filed “Bo's” in Todo"]
    assert led.queued() == [("dev", ref), ("pm", "WEB-2")]


REWRITES = {
    "rebase": lambda ws, base: (
        ws.git("switch", "-qc", "new", base),
        ws.write("x.txt", "x"),
        ws.commit(),
        ws.git("rebase", "-q", "new", "main"),
    ),
    "squash": lambda ws, base: (ws.git("reset", "-q", "--soft", base), ws.git("commit", "-qm", "All in one")),
    "reword": lambda ws, base: ws.git("commit", "-q", "--amend", "--reset-author", "-m", "Better words"),
    "reset and merge again": lambda ws, base: (
        ws.git("branch", "old"),
        ws.git("reset", "-q", "--hard", base),
        ws.git("merge", "-q", "--squash", "old"),
        ws.git("commit", "-q", "--no-edit"),
        ws.git("merge", "-q", "--no-edit", "old"),
    ),
}


@pytest.mark.parametrize("how", REWRITES)
def test_rewriting_seen_history_wakes_nobody_again(led, ref, how, tmp_path):
    base = led.head
    led.say(ref), led.update(ref, priority="high"), led.hand_edit(ref, title="By hand")
    assert led.queued() == [("dev", ref)]
    led.drain(), led.events()
    REWRITES[how](led, base)
    assert led.queued() == []
    assert led.events() == led.clone(tmp_path / "fresh").events()
    assert sum(event["verb"] == "commented" for event in led.events()) == 1


def test_a_force_push_is_judged_by_its_net_change(led, ref):
    other = led.new(skill="qa")
    led.say(ref), led.drain(), led.events()
    led.type(other, priority="high")
    led.git("commit", "-qa", "--amend", "-m", "Amended")
    led.git("reflog", "expire", "--expire=now", "--all"), led.git("gc", "-q", "--prune=now")
    assert led.queued() == [("qa", other)]


def test_a_shallow_clone_shows_only_what_it_can_know_until_it_is_deepened(led, ref, tmp_path):
    led.update(ref, by="bo", priority="high")
    shallow = led.clone(tmp_path / "shallow", "--depth", "2")
    assert shallow.story() == ["bo: WEB-1 priority: none → high"]
    shallow.git("fetch", "-q", "--unshallow")
    assert shallow.events() == led.events()
