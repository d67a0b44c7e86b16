"""Deciding from a phone: a question's choices, and a plan."""


def told(phone, chat=1):
    phone.ws.chore("messaging.plan_notices")
    return phone.news(chat)


def test_a_choice_takes_one_press_and_a_comment_leaves_the_question_open(led, phone, telegram):
    task = led.new("Table", skill="db")
    led.do("ask", by="dev", ref=task, question="Which?", choices=["Postgres", "é" * 200], recommended="Postgres")
    (text,) = phone.news(1)
    assert "1. Postgres (recommended)" in text
    asked = telegram.sent[-1]
    assert phone.say(1, "Comment: how big?", reply_to=asked) == ["Commented on WEB-2."]
    assert phone.say(1, "7", reply_to=asked) == ["Not saved: WEB-2 has no choice 7."]
    led.update("WEB-2", by="dev", description="Which?\n\nChoices:\n1. MySQL\n2. Postgres")
    assert phone.press(1, asked, "2. é") == ["Not saved: WEB-2 no longer offers that choice."]
    phone.say(3, "Hello")
    assert "not linked" in phone.press(3, asked, "Postgres")[0]
    assert phone.press(1, asked, "Postgres") == ["Answered WEB-2: Postgres"]
    assert phone.press(1, asked, "Postgres") == ["Not saved: WEB-2 has been answered already."]
    assert [comment["body"] for comment in led.get("WEB-2")["comments"]] == ["how big?", "Postgres"]
    assert (len(telegram.answered), ("dev", task) in led.queued()) == (4, True)


def test_a_plan_is_sent_whole_goes_back_with_a_reply_and_is_approved_only_as_shown(led, phone, telegram):
    issue = led.new("Accounts", plan_first=True)
    led.work("pm"), led.new("Table", by="pm", parent=issue, skill="db", description="One for users")
    assert told(phone) == []
    led.do("end_run", by="pm")
    (text,) = told(phone)
    assert "waits for your approval, with 1 task\n\n1. WEB-2 Table (dev, at once)\nOne for users" in text
    assert (told(phone), told(phone, 2)) == ([], [])

    first = telegram.sent[-1]
    assert "back to pm. Nothing was approved" in phone.say(1, "Add an API", reply_to=first)[0]
    led.work("pm"), led.new("API", by="pm", parent=issue, skill="backend"), led.do("end_run", by="pm")
    assert "2. WEB-3 API" in told(phone)[0]
    (refusal,) = phone.press(1, first, "Approve")
    assert ("has changed since you read it" in refusal, "2. WEB-3 API" in refusal, led.queued()) == (True, True, [])
    assert phone.press(1, telegram.sent[-1], "Approve") == [
        "Approved 2 tasks of WEB-1: dev starts WEB-2, dev starts WEB-3."
    ]
    assert led.queued() == [("dev", "WEB-2"), ("dev", "WEB-3")]


def test_a_plan_that_goes_on_waiting_reminds_and_then_reaches_someone_else(led, phone):
    led.new("Table", by="pm", parent=led.new("Accounts", by="bo", plan_first=True), skill="db")
    assert (len(told(phone, 2)), told(phone)) == (1, [])
    led.wait(hours=4)
    assert "has waited 4 hours" in told(phone, 2)[0]
    led.wait(hours=20)
    assert "bo has not decided on the plan for “Accounts” in 24 hours" in told(phone)[0]
    led.do("approve_plan", ref="WEB-1"), led.tick()
    assert led.alerts() == []
