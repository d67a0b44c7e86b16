"""Slack's side of a conversation. The emulator has its Web API, but neither Socket Mode nor event subscriptions."""

import asyncio
import hashlib
import hmac
import json
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
from aiohttp import web

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-1234-mustered", "xapp-1-A1-5678", "8f742231b10e8888abcd99"
PEOPLE = ("ana", "bo", "eve")
SEED = {
    "slack": {
        "team": {"name": "Acme Inc"},
        "users": [{"name": name} for name in ("mustered", *PEOPLE)],
        "tokens": [{"token": BOT_TOKEN, "user": "mustered"}, *({"token": f"xoxp-{p}", "user": p} for p in PEOPLE)],
    }
}


def signed(body, *, secret=SIGNING_SECRET, age=0):
    sent = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{sent}:{body}".encode(), hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": sent, "X-Slack-Signature": f"v0={digest}"}


def callback(event):
    return {"type": "event_callback", "team_id": "T1", "event_id": f"Ev{time.time_ns()}", "event": event}


class Emulated:
    """What people do in the emulator's workspace."""

    def __init__(self, url):
        self.url = f"{url}/api/"
        self.http = httpx.Client(base_url=self.url, verify=False)
        self.ids = {user["name"]: user["id"] for user in self.call("ana", "users.list")["members"]}
        self.mention = f"<@{self.ids['mustered']}>"

    def call(self, person, method, **arguments):
        result = self.http.post(method, json=arguments, headers={"Authorization": f"Bearer xoxp-{person}"}).json()
        assert result["ok"], result
        return result

    def channel(self, *invited):
        """A private one, which is where the emulator checks who is in it."""
        made = self.call("ana", "conversations.create", name=f"c{time.time_ns()}", is_private=True)["channel"]["id"]
        return self.invite(made, *invited)

    def invite(self, channel, *names):
        for name in names:
            self.call("ana", "conversations.invite", channel=channel, users=self.ids[name])
        return channel

    def direct(self, person):
        return self.call(person, "conversations.open", users=self.ids["mustered"])["channel"]["id"]

    def write(self, person, channel, text, **more):
        """Returns the event."""
        return self.call(person, "chat.postMessage", channel=channel, text=text, **more)["message"] | {
            "channel": channel
        }

    def from_bot(self, channel, thread=None, person="ana"):
        method, more = ("replies", {"ts": thread}) if thread else ("history", {})
        found = self.call(person, f"conversations.{method}", channel=channel, **more)["messages"]
        return sorted((each for each in found if each["user"] == self.ids["mustered"]), key=lambda each: each["ts"])


@contextmanager
def socket_mode():
    """`apps.connections.open` gives a URL, whose socket says hello, sends envelopes and takes acknowledgements."""
    slack = SimpleNamespace(sockets=[], acks=[], tokens=set(), posts=[], app_token=APP_TOKEN)
    loop = asyncio.new_event_loop()

    async def method(request):
        name, token = request.match_info["name"], request.headers.get("Authorization", "").removeprefix("Bearer ")
        slack.tokens.add(token)
        if token != (slack.app_token if name == "apps.connections.open" else BOT_TOKEN):
            return web.json_response({"ok": False, "error": "invalid_auth"})
        slack.posts += [await request.json()] if name == "chat.postMessage" else []
        results = {
            "auth.test": {"team": "Acme Inc", "team_id": "T1", "user": "mustered", "user_id": "UBOT"},
            "apps.connections.open": {"url": f"ws://{request.host}/link?ticket=1"},
            "chat.postMessage": {"ts": "2.0"},
        }
        return web.json_response({"ok": True, **results[name]})

    async def link(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": 1})
        slack.sockets.append(socket)
        async for message in socket:
            slack.acks.append(json.loads(message.data))
        return socket

    def wait(work):
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    app = web.Application()
    app.add_routes([web.post("/api/{name}", method), web.get("/link", link)])
    runner, thread = web.AppRunner(app, shutdown_timeout=0.1), threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        wait(runner.setup())
        wait(web.TCPSite(runner, "127.0.0.1", 0).start())
        slack.url = f"http://127.0.0.1:{runner.addresses[0][1]}/api/"
        slack.send = lambda message: wait(slack.sockets[-1].send_json(message))
        slack.hang_up = lambda: wait(slack.sockets[-1].close())
        yield slack
    finally:
        wait(runner.cleanup())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
