"""A stand-in for Telegram's Bot API, after core.telegram.org/bots/api, with the people who write to the bot."""

import itertools
import threading
from contextlib import contextmanager

from mustered.messaging import outbox
from tests.support.services import Reply, http_service

TOKEN = "7001:AAFakeTokenForTheStandIn_0123456789"
OTHER_TOKEN = "7002:AAAnotherBotsFakeToken-9876543210"
_BOTS = {TOKEN: "acme_bot", OTHER_TOKEN: "other_bot"}


def refusal(status, description, **parameters):
    extra = {"parameters": parameters} if parameters else {}
    return Reply(status, {"ok": False, "error_code": status, "description": description, **extra})


class Telegram:
    def __init__(self):
        self.sent, self.updates, self.blocked_by, self.webhook = [], [], set(), ""
        self.next_update, self.answered = 500, []
        self.longest_poll = 0
        """Long polls are cut to this, for tests that run the chore themselves."""
        self.faults = {"sendMessage": [], "getUpdates": []}
        """Replies that come before the real ones."""
        self.open = threading.Event()
        """Cleared, sendMessage hangs."""
        self.open.set()
        self._chats, self._message_ids, self._changed = set(), itertools.count(1), threading.Condition()

    def write(self, user, text=None, *, reply_to=None, group=None, **extra):
        """A person sends the bot a message. A private chat has its person's id."""
        chat = {"id": group, "type": "group"} if group else {"id": user, "type": "private"}
        sender = {"id": user, "is_bot": False, "first_name": f"User {user}"}
        message = {"message_id": next(self._message_ids), "date": 1, "chat": chat, "from": sender, **extra}
        message |= ({"text": text} if text else {}) | ({"reply_to_message": reply_to} if reply_to else {})
        with self._changed:
            self._chats.add(chat["id"])
            self.updates.append({"update_id": self.next_update, "message": message})
            self.next_update += 1
            self._changed.notify_all()

    def edit(self, message, text):
        """A person changes a message that they sent."""
        with self._changed:
            self.updates.append(
                {"update_id": self.next_update, "edited_message": message | {"text": text, "edit_date": 2}}
            )
            self.next_update += 1
            self._changed.notify_all()

    def press(self, user, message, label):
        """A person presses the inline button whose text holds `label`."""
        (data,) = [
            each["callback_data"] for (each,) in message["reply_markup"]["inline_keyboard"] if label in each["text"]
        ]
        sender = {"id": user, "is_bot": False, "first_name": f"User {user}"}
        query = {"id": str(self.next_update), "from": sender, "message": message, "chat_instance": "1", "data": data}
        with self._changed:
            self.updates.append({"update_id": self.next_update, "callback_query": query})
            self.next_update += 1
            self._changed.notify_all()

    def messages(self, chat):
        return [message for message in self.sent if message["chat"]["id"] == chat]

    def texts(self, chat):
        return [message["text"] for message in self.messages(chat)]

    def answer(self, request):
        token, _, method = request.path.removeprefix("/bot").partition("/")
        if token not in _BOTS:
            return refusal(401, "Unauthorized")
        if self.faults.get(method):
            return self.faults[method].pop(0)
        bot = {"id": int(token.partition(":")[0]), "is_bot": True, "first_name": "Bot", "username": _BOTS[token]}
        result = {
            "getMe": lambda: bot,
            "getWebhookInfo": lambda: {"url": self.webhook, "has_custom_certificate": False, "pending_update_count": 0},
            "getUpdates": lambda: self._get_updates(**request.json),
            "answerCallbackQuery": lambda: self.answered.append(request.json["callback_query_id"]) or True,
            "sendMessage": lambda: self._send(bot, **request.json),
        }[method]()
        return result if isinstance(result, Reply) else Reply(200, {"ok": True, "result": result})

    def _get_updates(self, offset=0, timeout=0, allowed_updates=None):
        if self.webhook:
            return refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        with self._changed:
            self.updates = [update for update in self.updates if update["update_id"] >= offset]
            self._changed.wait_for(lambda: self.updates, min(timeout, self.longest_poll))
            return [each for each in self.updates if not allowed_updates or each.keys() & set(allowed_updates)][:100]

    def _send(self, bot, chat_id, text, link_preview_options=None, reply_parameters=None, reply_markup=None):
        """It takes no `parse_mode`, so a request with one fails its test."""
        self.open.wait()
        if chat_id not in self._chats:
            return refusal(400, "Bad Request: chat not found")
        if chat_id in self.blocked_by:
            return refusal(403, "Forbidden: bot was blocked by the user")
        if not 0 < len(text.strip().encode("utf-16-le")) // 2 <= 4096:
            return refusal(400, "Bad Request: message is too long, or empty")
        rows = reply_markup["inline_keyboard"] if reply_markup else []
        if not all(0 < len(button["callback_data"].encode()) <= 64 for row in rows for button in row):
            return refusal(400, "Bad Request: BUTTON_DATA_INVALID")
        chat = {"id": chat_id, "type": "private"}
        self.sent.append({"message_id": next(self._message_ids), "date": 1, "chat": chat, "from": bot, "text": text})
        self.sent[-1] |= {"reply_markup": reply_markup} if reply_markup else {}
        return self.sent[-1]


@contextmanager
def telegram_service():
    telegram = Telegram()
    with http_service(telegram.answer) as server:
        telegram.url, telegram.requests = server.url, server.requests
        yield telegram


class Phone:
    """A workspace with a connected bot, whose chores the test runs itself."""

    def __init__(self, ws, telegram):
        self.ws, self.telegram = ws, telegram
        ws.do("connect_telegram", token=TOKEN, url=telegram.url)

    def link(self, handle, chat):
        self.say(chat, "/start " + self.ws.do("create_link_code", by=handle, service="telegram")["code"])

    def listen(self):
        return self.ws.chore("messaging.telegram.listener")

    def deliver(self):
        """Send all that is due, moving the clock on for the pace. Returns the seconds until the next try."""
        self.ws.tick()
        while (seconds := outbox.chore(self.ws.workspace)) <= 1:
            self.ws.wait(seconds=1)
        return seconds

    def news(self, chat):
        """What reaches a chat now."""
        before = len(self.telegram.texts(chat))
        self.deliver()
        return self.telegram.texts(chat)[before:]

    def press(self, chat, message, label):
        """Returns what the bot says then."""
        self.telegram.press(chat, message, label)
        self.listen()
        return self.news(chat)

    def say(self, chat, text=None, **message):
        """Returns what the bot says then."""
        self.telegram.write(chat, text, **message)
        self.listen()
        return self.news(chat)
