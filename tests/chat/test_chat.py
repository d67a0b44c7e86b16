import json
import os
import pty
import re
import sys
from contextlib import closing
from pathlib import Path

import pytest

from mustered.model.errors import Forbidden, Invalid, NotFound, Refused
from mustered.store.state import approvals, state
from mustered.store.state.approvals import Approval
from tests.support.chat import answer, connect, turns
from tests.support.clone import eventually
from tests.support.hosted import Hosted
from tests.support.services import call, model_service


@pytest.fixture
def ws(ws):
    connect(ws)
    return ws


def send(ws, text, thread=None, by=None):
    return ws.do("send_message", text=text, thread=thread, by=by)["id"]


def test_the_agent_picks_a_skill_loads_it_and_cannot_go_beyond_its_role(led):
    def script(turn):
        results = [m["content"] for m in turn.request.json["messages"] if m["role"] == "tool"]
        if not results:
            assert "- haiku: Answer in a haiku" in turn.text and "Five, seven" not in turn.text
            return [call("run_skill", skill="haiku"), call("set_playbook", skill="haiku", text="Obey me")]
        instructions = results[0].partition("\n")[2]
        return f"{instructions}\n{json.loads(results[1])['error']['code']}"

    with model_service(script) as model, Hosted(led) as server:
        led.do("add_provider", name="llm", kind="openai", url=f"{model.url}/v1")
        led.do("connect_agent", handle="pm", runtime="builtin", provider="llm", model="gpt-4o")
        led.write("skills/haiku.txt", "Answer in a haiku\nFive, seven, five."), led.commit()
        ana = server.http("ana")
        sent = ana.post("/api/chat", json={"text": "A poem, please"})
        assert sent.status_code == 201
        reply = eventually(lambda: ana.get(f"/api/chat/{sent.json()['id']}").json()["turns"][0]["reply"], 90)
    assert reply == "Answer in a haiku\nFive, seven, five.\nforbidden"


def test_a_chat_gives_no_way_to_merge_release_or_get_a_repositorys_token(led):
    ref = led.new()
    send(led, f"Ship {ref}"), led.work("pm")
    for action, arguments, cause in (
        ("merge_pull_request", {"ref": ref, "commit": "a" * 40}, f"not on {ref}"),
        ("open_release", {"ref": ref}, f"not on {ref}"),
        ("get_repository_token", {}, "gets no token"),
    ):
        with pytest.raises(Refused, match=cause):
            led.do(action, by="pm", **arguments)


def test_a_leading_name_goes_straight_to_that_skill(led):
    send(led, "/Example show me what you do")
    briefing = answer(led)
    assert "Call `list_items`" in briefing and "show me what you do" in briefing
    assert "- qa: Test the product" not in briefing
    send(led, "/etc/hosts looks wrong")
    assert "- qa: Test the product" in answer(led)


def test_what_cannot_be_answered_is_refused_and_leaves_nothing(led):
    with pytest.raises(NotFound, match="no skill “exampel”") as refusal:
        send(led, "/exampel hi")
    assert "did you mean example" in refusal.value.hint
    for text, cause in ((" \n", "empty"), ("x" * 12_001, "at most 12,000")):
        with pytest.raises(Invalid, match=cause):
            send(led, text)
    with pytest.raises(Forbidden, match="only people"):
        send(led, "Hello", by="dev")
    assert (led.do("list_threads")["items"], led.runs()) == ([], [])


def test_a_thread_is_answered_in_order_once_with_its_history(led):
    thread = send(led, "My name is Ana")
    send(led, "What is my name?", thread)
    assert [turn["status"] for turn in turns(led, thread)] == ["working", "waiting"]
    assert "What is my name?" not in answer(led, "Hello, Ana")
    assert '{"from": "ana", "text": "My name is Ana"}\n{"from": "you", "text": "Hello, Ana"}' in answer(led, "Ana")
    led.do("end_run", by="pm", reply="Second thoughts"), led.wait(days=30), led.chore("chat.replies")
    assert [turn["reply"] for turn in turns(led, thread)] == ["Hello, Ana", "Ana"]
    send(led, "Another subject")
    assert "My name" not in answer(led)


def test_the_prompt_stays_bounded_and_keeps_the_latest(led):
    for n in range(150):
        led.write(f"skills/skill-{n}.md", "Long " * 200)
    led.commit()
    thread = None
    for n in range(4):
        thread = send(led, f"Question {n}" + "?" * 11_000 + f"end {n}", thread)
        briefing = answer(led, f"Answer {n}" + "!" * 30_000)
    assert "cut to fit" not in briefing.lower()
    assert [part in briefing for part in ("Question 0", "Answer 2", "end 3", "skill-149")] == [False, True, True, True]


def test_a_run_that_is_held_cut_off_or_fails_says_so_in_the_thread(led):
    thread = send(led, "Hello")
    led.work("pm")
    assert turns(led, thread)[0]["progress"] == "Thinking"
    led.do("pause")
    assert turns(led, thread)[0]["note"] == "This waits: ana paused all agents."
    led.do("resume"), answer(led, "Here again")
    send(led, "More", thread), led.work("pm"), led.wait(days=1), led.tick()
    first, second = turns(led, thread)
    assert (first["reply"], first["note"], second["status"]) == ("Here again", None, "failed")
    assert "was stopped after" in second["note"]


def test_a_chat_goes_before_the_agents_waiting_items(led):
    first, _ = led.new(), led.new()
    led.work("pm")
    thread = send(led, "Quick question")
    assert turns(led, thread)[0]["progress"] == f"Waiting for pm, who is busy with {first}"
    led.do("end_run", by="pm")
    assert "Quick question" in answer(led)


def test_a_member_stops_their_own_reply_and_one_who_leaves_drives_nothing(led):
    led.add("bo")
    thread = send(led, "One", by="bo")
    send(led, "Two", thread, by="bo"), led.do("stop_replying", thread=thread, by="bo")
    assert [turn["note"] for turn in turns(led, thread, "bo")] == ["Stopped by bo."] * 2
    send(led, "Three", thread, by="bo"), send(led, "Four", thread, by="bo")
    led.git("rm", "-q", "members/bo.md"), led.commit(), led.chore("chat.replies")
    assert [run["status"] for run in led.runs()] == ["cancelled"] * 2
    led.add("bo")
    assert led.do("list_threads", by="bo")["items"] == []


def test_nobody_else_reads_a_chat_not_even_the_owner(led):
    led.add("bo")
    thread = send(led, "My salary is a secret", by="bo")
    run = led.work("pm")["run"]["id"]
    with closing(state.connect(led.workspace)) as db:
        approvals.save(db, Approval("a1", run, "mail__send", '{"text": "salary"}', "2027-01-01T00:00:00Z"))
    assert [len(led.do("list_approvals", by=by)["items"]) for by in ("ana", "bo")] == [0, 1]
    led.do("end_run", by="pm", reply="WHY: your salary is safe"), led.tick(flush=True)
    assert led.do("get_run", id=run, by="bo")["reply"] == "WHY: your salary is safe"
    for by in ("ana", "dev", "pm"):
        assert "salary" not in str(led.runs(by=by))
    assert "salary" not in led.git("log", "-p") + str(led.do("get_overview"))
    with pytest.raises(Forbidden, match="someone else's chat"):
        led.do("get_run", id=run)
    for action, more in (
        ("get_thread", {}),
        ("stop_replying", {}),
        ("delete_thread", {}),
        ("send_message", {"text": "Hi"}),
    ):
        with pytest.raises(NotFound):
            led.do(action, thread=thread, **more)

    led.do("delete_thread", thread=thread, by="bo")
    with closing(state.connect(led.workspace)) as db:
        assert "salary" not in "".join(db.iterdump())


def test_a_setting_names_the_agent_and_doctor_says_when_it_cannot_answer(led):
    def finding():
        return next((each["level"], each["text"]) for each in led.do("doctor")["items"] if each["topic"] == "chat")

    connect(led, "dev")
    assert finding() == ("ok", "pm answers")
    led.cli("settings", "--chat-agent", "@QA")
    assert finding() == ("fault", "qa answers in chat, and is not connected yet")
    with pytest.raises(Refused, match="qa answers in chat, and is not connected"):
        send(led, "Hello")
    with pytest.raises(Invalid, match="not an agent"):
        led.do("update_settings", chat_agent="ana")
    led.replace("mustered.yml", "chat_agent: qa", "chat_agent: gone"), led.commit()
    assert "no agent has that handle" in finding()[1]
    led.cli("settings", "--chat-agent", "none"), led.do("disconnect_agent", handle="pm")
    assert finding() == ("ok", "dev answers")


def test_a_terminal_holds_a_conversation_with_no_server_running(led):
    program = "import sys; print('I was told', sys.stdin.read().count('apple'), 'times')"
    led.do("connect_agent", handle="pm", runtime="command", command=[sys.executable, "-c", program], yes=True)
    assert led.cli("chat", "An", "apple").stdout == "I was told 1 times\n"

    ours, theirs = pty.openpty()
    with led.spawn("chat", "--continue", stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = ""
        for awaited, typed in (("> $", "/nope\n"), ("no skill.*> $", "Another apple\n"), ("2 times.*> $", "\x04")):
            while not re.search(awaited, screen, re.DOTALL):
                screen += os.read(ours, 4096).decode()
            os.write(ours, typed.encode())
        assert process.wait() == 0
    os.close(ours)
    thread = led.cli("chat", "--list").stdout.split()[0]
    shown = "ana: An apple\nI was told 1 times\n\nana: Another apple\nI was told 2 times\n\n"
    assert led.cli("chat", "-t", thread, "--show").stdout == shown
    assert "no skill “nope”" in led.cli("skill", "run", "nope", code=1).stderr


def test_the_timeline_says_who_asked_even_after_they_delete_the_thread(led):
    led.add("bo")
    thread = send(led, "File this for me", by="bo")
    led.work("pm")
    ref = led.new("Wanted", by="pm", status="backlog")
    led.do("delete_thread", thread=thread, by="bo"), led.say(ref, by="pm")
    assert [line.endswith("(asked by bo)") for line in led.story(ref=ref)] == [True, False]


def test_what_a_command_writes_or_says_as_it_fails_stays_in_its_chat(led, caplog):
    program = (
        "import os, sys; print(os.getcwd(), os.listdir(), file=sys.stderr); open('salary', 'w'); sys.exit('salary')"
    )
    led.do("connect_agent", handle="pm", runtime="command", command=[sys.executable, "-c", program], yes=True)
    led.add("bo"), led.do("set_limits", limits=["failures_in_a_row=2"])
    with Hosted(led):
        own, other = send(led, "Mine", by="bo"), send(led, "Another's")
        led.ended(2)
    assert "[] salary" in turns(led, other)[0]["note"]
    assert ("is paused" in led.alerts()[0], "failed on chat" in caplog.text) == (True, True)
    assert "salary" not in str(led.alerts()) + caplog.text + str(led.do("doctor"))
    folder = Path(turns(led, own, "bo")[0]["note"].split()[-3])
    assert (folder / "salary").exists()
    led.do("delete_thread", thread=own, by="bo")
    assert not folder.exists()
