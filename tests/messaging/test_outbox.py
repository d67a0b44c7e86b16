"""Order, pace, retries, splitting and failures."""

import threading
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from mustered.messaging import messages, outbox, services
from mustered.messaging.long_texts import split
from mustered.messaging.slack import outgoing as slack
from mustered.messaging.telegram import outgoing
from mustered.store.state import state
from tests.support.clone import eventually
from tests.support.notices import standing
from tests.support.services import Reply
from tests.support.telegram import TOKEN, refusal

CHARACTERS = ("a", "&", "<", "é", "e\u0301", "😀", "👩‍👩‍👧", "🇵🇹")


def post(ws, address, text, once=None, service="telegram"):
    with closing(state.connect(ws.workspace)) as db:
        messages.post(db, services.sending(service), str(address), text, once=once or text, now=ws.workspace.clock())


@given(
    st.lists(st.sampled_from((*CHARACTERS, " ", "\n")), max_size=80).map("".join),
    st.integers(9, 40),
    st.sampled_from((outgoing.size, slack.size)),
)
def test_parts_fit_once_escaped_and_lose_or_break_no_character(text, limit, size):
    parts = split(text, limit, size)
    assert all(0 < size(part) <= limit for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert [sum(part.count(c) for part in parts) for c in CHARACTERS] == [text.count(c) for c in CHARACTERS]


def test_a_text_is_cut_at_a_paragraph_before_a_word_and_anywhere_if_it_must():
    assert split("one two three\n\nfour five six", 22, len) == ["one two three", "four five six"]
    assert split("e" + "\u0301" * 5, 4, len) == ["e" + "\u0301" * 3, "\u0301" * 2]


def test_messages_keep_their_order_and_pace_and_no_part_is_repeated(led, phone, telegram):
    led.wait(seconds=1)
    post(led, 1, "😀" * 3000, once="long"), post(led, 1, f"key {TOKEN}"), post(led, 2, "hello")
    post(led, 1, "another text", once="long")
    assert led.chore("messaging.outbox") == 1
    assert (telegram.texts(1), telegram.texts(2)) == (["😀" * 2048], ["hello"])

    telegram.faults["sendMessage"] = [Reply(502, b"Bad Gateway"), refusal(500, "Internal Server Error")]
    led.wait(seconds=1)
    for seconds in (5, 10):
        assert led.chore("messaging.outbox") == seconds
        led.wait(seconds=seconds)
    assert [(d["status"], d["cause"]) for d in led.do("list_deliveries")["items"]] == [
        ("waiting", None),
        ("waiting", "Telegram says “Internal Server Error”"),
    ]
    assert phone.news(1) == ["😀" * 952, "key [secret]"]


def test_a_wait_that_the_service_names_holds_every_address(led, phone, telegram):
    telegram.faults["sendMessage"] = [refusal(429, "Too Many Requests: retry after 90", retry_after=90)]
    led.wait(seconds=1)
    post(led, 1, "one"), post(led, 2, "two")
    assert (phone.deliver(), telegram.sent) == (90, [])
    led.wait(seconds=90)
    assert (phone.news(1), telegram.texts(2)) == (["one"], ["two"])


def test_a_service_that_hangs_does_not_hold_up_the_other(led, phone, telegram):
    telegram.open.clear()
    led.wait(seconds=1)
    post(led, 1, "slow")
    asked = len(telegram.requests)
    chore = threading.Thread(target=led.chore, args=["messaging.outbox"])
    chore.start()
    eventually(lambda: len(telegram.requests) > asked)
    post(led, "C1", "quick", service="slack")
    assert eventually(led.alerts) == ["A message to C1 on Slack was not delivered: Slack is not connected"]
    assert telegram.sent == []
    telegram.open.set(), chore.join()
    assert telegram.texts(1)[0] == "slow"


def test_a_refusal_is_kept_and_shown_to_its_person_until_it_is_retried_or_dismissed(led, phone, telegram):
    telegram.blocked_by.add(2)
    led.new("First", assignee="bo"), led.new("Second", assignee="bo"), phone.deliver()
    cause = "Telegram says “Forbidden: bot was blocked by the user”"
    assert standing(led, "bo") == [f"A message to bo's Telegram was not delivered: {cause}"]
    assert [line.split("\t")[3::2] for line in led.cli("alerts", "outbox", "--as", "bo").stdout.splitlines()] == [
        ["failed", cause]
    ] * 2
    assert (led.do("list_deliveries")["items"], led.alerts()) == ([], [])

    telegram.blocked_by.clear()
    led.cli("alerts", "retry", "--as", "bo")
    assert phone.news(2) == ["WEB-1: ana assigned you “First”", "WEB-2: ana assigned you “Second”"]
    assert standing(led, "bo") == []
    post(led, 99, "to nobody"), phone.deliver()
    assert [d["to"] for d in led.do("list_deliveries")["items"] + led.do("list_deliveries", by="bo")["items"]] == ["99"]
    assert "1 not delivered: Telegram says “Bad Request: chat not found”" in str(led.do("doctor"))
    led.cli("alerts", "dismiss")
    assert led.do("list_deliveries")["items"] == []


def test_the_outbox_gives_up_in_the_end(led, phone, telegram, monkeypatch):
    monkeypatch.setattr(outbox, "_ATTEMPTS", 3)
    telegram.faults["sendMessage"] = [refusal(500, "Internal Server Error")] * 3
    post(led, 2, "doomed")
    for _ in range(3):
        led.wait(minutes=15), led.chore("messaging.outbox")
    assert ([d["status"] for d in led.do("list_deliveries")["items"]], len(led.alerts())) == (["failed"], 1)
