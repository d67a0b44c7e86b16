"""The bot: connecting it, linking a chat, and replying."""

import logging

import pytest

from mustered.daemon import chores
from mustered.features import FEATURES
from mustered.messaging import accounts, outbox
from mustered.model.errors import Busy, Forbidden, Invalid, MusteredError, Refused
from mustered.store import transaction
from mustered.store.session import DAEMON, Session
from tests.support import chat
from tests.support.notices import standing
from tests.support.services import Reply
from tests.support.telegram import OTHER_TOKEN, TOKEN, Phone, refusal


def comments(ws, ref):
    return [(comment["author"], comment["body"]) for comment in ws.get(ref)["comments"]]


def findings(ws):
    return [(f["level"], f["text"]) for f in ws.do("doctor")["items"] if f["topic"] == "telegram"]


def test_an_operator_connects_a_bot_whose_token_shows_nowhere(led, telegram, caplog):
    caplog.set_level(logging.DEBUG)
    led.add("bo", role="owner")
    with pytest.raises(Refused, match="not connected"):
        led.do("create_link_code", service="telegram")
    for token, url, words in (
        ("hello", telegram.url, "not a bot's token"),
        (TOKEN + "x", telegram.url, "does not accept"),
        (TOKEN, "http://telegram.invalid", "could be read on the way"),
    ):
        failed = led.cli("telegram", "connect", "--url", url, input=token, code=1).output
        assert (words in failed, TOKEN in failed) == (True, False)
    telegram.webhook = "https://elsewhere.invalid"
    with pytest.raises(Refused, match="by webhook"):
        led.do("connect_telegram", token=TOKEN, url=telegram.url)
    telegram.webhook = ""

    led.cli("telegram", "connect", "--url", telegram.url, input=f" {TOKEN}\r\n")
    assert led.cli("telegram", "status").stdout == "@acme_bot: connected\n"
    assert findings(led) == [("note", "nobody has linked @acme_bot")]
    with pytest.raises(Forbidden):
        led.do("connect_telegram", by="bo", token=OTHER_TOKEN, url=telegram.url)
    stored = b"".join(file.read_bytes() for file in led.workspace.private.glob("state.db*"))
    assert (TOKEN.encode() in stored, TOKEN in caplog.text) == (False, False)


def test_a_code_links_one_private_chat_once_and_in_time(led, telegram):
    phone = Phone(led, telegram)
    led.say(led.new(), "@ana before the link", by="dev"), led.tick()
    late = led.do("create_link_code", service="telegram")["code"]
    led.wait(minutes=15)
    assert "has expired" in phone.say(1, late)[0]

    made = led.do("create_link_code", service="telegram")
    assert f"https://t.me/acme_bot?start={made['code']}" in made["instructions"]
    assert (phone.say(1, made["code"], group=-9), telegram.texts(-9)) == ([], [])
    led.say("WEB-1", "@ana just before the link", by="dev"), led.tick()
    (welcome,) = phone.say(1, made["code"].upper())
    assert welcome.startswith("Linked. You are ana in Acme.")
    assert "used already" in phone.say(2, made["code"])[0]
    assert led.cli("alerts", "list").stdout.startswith("telegram\tUser 1\t")
    assert findings(led) == [("ok", "connected as @acme_bot")]

    led.cli("alerts", "test")
    assert phone.news(1) == ["This is a test. ana's alerts from Acme arrive here."]
    assert phone.say(1, "/stop") == ["Unlinked. You get no more alerts here."]
    assert "t.me/acme_bot" in led.cli("alerts", "link", "telegram").stdout
    assert "linked neither" in led.cli("alerts", "test", code=1).stderr
    with pytest.raises(Invalid, match="not a service"):
        led.do("create_link_code", service="fax")


def test_guessing_is_cut_off_and_a_stranger_cannot_make_the_bot_chatter(led, telegram):
    phone = Phone(led, telegram)
    telegram.blocked_by.add(8)
    for n in range(20):
        telegram.write(7, f"/start guess{n}"), telegram.write(8, "hello")
    code = led.do("create_link_code", service="telegram")["code"]
    heard = phone.say(7, code)
    assert ("Too many wrong codes" in heard[-1], len(heard)) == (True, 2)
    assert (led.alerts(), led.do("list_deliveries")["items"]) == ([], [])
    led.wait(minutes=15)
    phone.link("ana", 7)
    assert telegram.texts(7)[-1].startswith("Linked.")


def test_a_reply_answers_a_question_as_its_writer_exactly_once(led, phone, telegram):
    task = led.new(by="bo", assignee="dev")
    led.do("ask", by="dev", ref=task, question="Postgres or *SQLite*?\n\nI'd pick <b>Postgres</b> & [be](done).")
    led.drain()
    assert phone.news(2) == [
        "WEB-2: dev asks: Postgres or *SQLite*?\n\nI'd pick <b>Postgres</b> & [be](done).\n\n"
        "Reply to this message to answer. To leave the question open, begin with “comment:”."
    ]
    (asked,) = telegram.messages(2)
    assert "Nothing was saved" in phone.say(2, "Postgres")[0]
    assert "only text" in phone.say(2, reply_to=asked, voice={"file_id": "x"})[0]
    assert "not linked" in phone.say(3, "SQLite", reply_to=asked)[0]
    assert "Not saved: your reply holds the stored secret" in phone.say(2, f"Use {TOKEN}", reply_to=asked)[0]
    assert comments(led, "WEB-2") == []

    assert phone.say(2, "Postgres", reply_to=asked) == ["Answered WEB-2."]
    assert (led.get("WEB-2")["state"], led.queued()) == ("done", [("dev", task)])
    assert led.git("log", "-1", "--format=%ae") == "bo@example.com"
    # As after a crash between the commit and the saving of the offset.
    telegram.updates[-1]["update_id"], telegram.next_update = telegram.next_update, telegram.next_update + 1
    phone.listen()
    assert (phone.news(2), comments(led, "WEB-2")) == ([], [("bo", "Postgres")])

    link = {"type": "text_link", "offset": 4, "length": 4, "url": "https://example.com/why"}
    assert "answered already" in phone.say(2, "See this", reply_to=asked, entities=[link])[0]
    assert comments(led, "WEB-2")[1] == ("bo", "See this\n\nhttps://example.com/why")


def test_the_help_text_is_about_no_item_even_where_it_was_asked_for_in_a_reply(led, phone, telegram):
    ref = led.new("Fix login", assignee="bo")
    phone.news(2), phone.say(2, "/help", reply_to=telegram.messages(2)[0])
    phone.say(2, "Thanks", reply_to=telegram.messages(2)[-1])
    assert comments(led, ref) == []


def test_an_edit_of_a_reply_is_not_saved_and_its_writer_is_told_so(led, phone, telegram):
    ref = led.new("Fix login", assignee="bo")
    phone.news(2), phone.say(2, "Yes", reply_to=telegram.messages(2)[0])
    telegram.edit(telegram.updates[-1]["message"], "No"), phone.listen()
    assert ["Your edit was not saved" in text for text in phone.news(2)] == [True]
    assert comments(led, ref) == [("bo", "Yes")]


def test_a_reply_about_another_item_is_a_comment_and_outlives_a_busy_repository(led, phone, telegram, monkeypatch):
    ref = led.new("Fix login", assignee="bo")
    assert phone.news(2) == ["WEB-1: ana assigned you “Fix login”"]
    # Once Telegram has confirmed the offset, it may go on from any id.
    phone.listen()
    telegram.next_update = 3
    telegram.write(2, "On it", reply_to=telegram.sent[-1] | {"message_id": 999})  # A copy whose receipt was lost.

    def busy(*_):
        raise Busy("a rebase is in progress")

    with monkeypatch.context() as patch, pytest.raises(Busy):
        patch.setattr(transaction, "publish", busy)
        phone.listen()
    phone.listen()
    assert (phone.news(2), comments(led, ref)) == (["Commented on WEB-1."], [("bo", "On it")])
    led.do("delete_item", ref=ref)
    assert phone.say(2, "And this", reply_to=telegram.sent[-1]) == ["Not saved: that item was deleted."]


def test_any_other_message_is_chat_and_never_passes_for_an_answer(led, phone, telegram):
    def reply(text):
        briefing = chat.answer(led, text)
        led.chore("messaging.run_results")
        return briefing

    chat.connect(led)
    assert phone.say(2, "/example show me") == []
    # As after a crash before the offset was saved.
    telegram.updates[-1]["update_id"], telegram.next_update = telegram.next_update, telegram.next_update + 1
    phone.listen()
    assert ("Follow the skill example" in reply("**Here**"), phone.news(2)) == (True, ["Here"])
    (thread,) = led.do("list_threads", by="bo")["items"]
    assert (thread["service"], len(chat.turns(led, thread["id"], "bo"))) == ("Telegram", 1)
    assert phone.say(2, "/nope") == ["Nothing was saved: there is no skill “nope”."]

    led.do("ask", by="dev", ref=led.new(by="bo", assignee="dev"), question="Which?"), phone.deliver()
    assert phone.say(2, "That one")[0].startswith("WEB-2 still waits for you.")
    phone.say(2, "/stop"), phone.link("ana", 2)
    assert ("show me" in reply("Private"), phone.news(2)) == (True, [])
    assert phone.say(2, "Responsibilities") == []  # As long as a code, and none.
    assert "show me" not in reply("Hello")


def test_a_removed_members_link_stops_at_once_and_for_good(led, phone, telegram):
    ref, file = led.new(assignee="bo"), (led.path / "members/bo.md").read_text()
    phone.deliver()
    told = telegram.sent[-1]
    led.do("send_test_alert", by="bo")
    code = led.do("create_link_code", by="bo", service="telegram")["code"]
    led.do("remove_member", handle="bo"), led.add("bo")
    # Before any pass of the daemon.
    led.wait(seconds=1), outbox.chore(led.workspace)
    with Session.open(led.workspace, DAEMON) as session:
        assert (accounts.member_of(session, "telegram", "2"), telegram.sent[-1]) == (None, told)
    assert [text[:23] for text in phone.say(2, "Still here", reply_to=told)] == ["This chat is not linked"]
    assert "is wrong" in phone.say(2, code)[0]
    led.write("members/bo.md", file), led.commit()
    led.say(ref, "@bo welcome back")
    assert (phone.news(2), comments(led, ref)) == ([], [("ana", "@bo welcome back")])


def test_another_bot_ends_the_links_and_a_new_token_for_the_same_one_keeps_them(led, phone, telegram):
    for token, account in ((TOKEN, "User 1"), (OTHER_TOKEN, None)):
        led.do("connect_telegram", token=token, url=telegram.url)
        assert led.do("list_chat_links")["items"][0]["account"] == account
    led.cli("telegram", "disconnect")
    assert (phone.listen(), findings(led)) == (3600, [])


def test_polling_waits_as_told_and_a_lasting_conflict_alerts_the_operators_once(led, phone, telegram):
    telegram.faults["getUpdates"] = [refusal(429, "Too Many Requests: retry after 40", retry_after=40)]
    assert phone.listen() == 40
    asked = len(telegram.requests)
    assert (phone.listen(), len(telegram.requests)) == (40, asked)

    telegram.webhook = "https://elsewhere.invalid"
    for minutes, alerts in ((1, 0), (5, 1), (5, 1)):
        led.wait(minutes=minutes), phone.listen()
        assert len(led.alerts()) == alerts
    assert "another program reads this bot's messages" in standing(led)[0]
    assert findings(led)[0][0] == "fault"
    telegram.webhook = ""
    led.wait(minutes=1), phone.listen()
    assert (led.do("get_telegram")["trouble"], standing(led)) == (None, [])


def test_a_server_that_is_not_telegram_is_named_without_the_token(led, telegram):
    telegram.faults["getMe"] = [refusal(400, f"no route /bot{TOKEN}/getMe"), Reply(502, b"<html>")]
    for words in ("no route /bot…/getMe", "did not answer as Telegram does"):
        with pytest.raises(MusteredError, match=words):
            led.do("connect_telegram", token=TOKEN, url=telegram.url)


def test_an_installation_that_does_not_lead_says_that_it_sends_nothing(led, phone):
    leader = Session.run(led.workspace, DAEMON, lambda session: session.view.settings.leader)
    led.replace("mustered.yml", leader, "elsewhere"), led.commit()
    assert ("fault", "nothing is sent or read here, since the installation elsewhere leads") in findings(led)
    slack = {"bot_token": "xoxb-1", "signing_secret": "s" * 20, "url": phone.telegram.url}
    for action, more in (("send_test_alert", {}), ("create_link_code", {"service": "slack"}), ("connect_slack", slack)):
        with pytest.raises(Refused, match="elsewhere leads"):
            led.do(action, **more)


def test_a_tick_reads_a_reply_without_waiting_and_wakes_the_agent(led, phone, telegram):
    task = led.new(assignee="dev")
    led.do("ask", by="dev", ref=task, question="Which?"), led.drain(), phone.deliver()
    telegram.write(1, "That one", reply_to=telegram.messages(1)[-1])
    led.wait(seconds=2), telegram.requests.clear(), chores.do_all(led.workspace, FEATURES)
    assert (telegram.texts(1)[-1], led.queued()) == ("Answered WEB-2.", [("dev", task)])
    assert telegram.requests[0].json["timeout"] == 0
