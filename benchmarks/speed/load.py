"""Clients of a running Mustered server. They share the machine with it, so they use the light aiohttp."""

import asyncio
import logging
import statistics
import time
from dataclasses import dataclass
from functools import cache
from random import Random
from urllib.parse import urlencode, urlsplit

import aiohttp

from benchmarks.speed.boards import RARE_WORDS, run
from mustered import features
from mustered.store import workspace_discovery
from mustered.store.session import Caller

CLIENTS, AGENTS, BOARDS = 16, 200, 50
PAUSE_SECONDS = 0.2
"""The mean time between a reader's answer and its next question."""
DOORS = {"REST": None, "MCP 2025": "2025-11-25", "MCP 2026": "2026-07-28"}
"""With the version of the protocol. The SDK serves the two by different code."""
_BETWEEN_FETCHES_SECONDS = 0.15
"""As in web/static/live.js."""
_OPEN_ITEMS = 3850
"""A page of the list that starts before this is full."""
_ACTIONS = {action.name: action for action in features.catalog()}
_RANDOM = Random(1)
"""Shared by the rounds, so that none repeats the questions of the one before."""
_workspace = cache(workspace_discovery.find)


@dataclass(frozen=True)
class Writes:
    per_second: float
    failed: int
    seconds_to_board: float
    """The mean time between two refreshes of one open board."""


def do(folder, name, **arguments):
    return _ACTIONS[name].perform(_workspace(folder), Caller("ana"), arguments)


def client(server, handle=None):
    key = handle and do(server.folder, "create_key", handle=handle)["key"]
    return aiohttp.ClientSession(
        server.url,
        headers={"Authorization": f"Bearer {key}", "Accept": "application/json, text/event-stream"} if key else {},
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.CookieJar(unsafe=True),
        raise_for_status=True,
    )


async def reads(server, door, seconds):
    """The 95th percentile of lists, items and searches, mixed. Each client pauses after an answer.

    Replies are checked but not parsed, which would take much of a core from the server."""
    taken, random, end, version = [], _RANDOM, time.perf_counter() + seconds, DOORS[door]
    about = {"protocolVersion": version, "clientCapabilities": {}} if door == "MCP 2026" else {}
    meta = {f"io.modelcontextprotocol/{name}": value for name, value in about.items()}

    async def ask(http, tool, path, arguments):
        if door == "REST":
            return await (await http.get(f"/api{path}")).read()
        params = {"name": tool, "arguments": arguments, "_meta": meta}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"MCP-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": tool}
        return await (await http.post("/mcp", json=call, headers=headers)).read()

    async def read(http):
        while time.perf_counter() < end:
            ref = f"WEB-{random.randrange(1, 10_000)}"
            listed = {"cursor": str(random.randrange(_OPEN_ITEMS))}
            sought = {"query": f"{random.choice(RARE_WORDS)} OR x{random.randrange(10**9)}"}
            questions = (
                ("list_items", f"/items?{urlencode(listed)}", listed, f'"next":"{int(listed["cursor"]) + 50}"'),
                ("get_item", f"/items/{ref}", {"ref": ref}, f'{{"ref":"{ref}"'),
                ("search", f"/search?{urlencode(sought)}", sought, '"total":100,"next":"20"'),
            )
            for *question, expected in random.sample(questions, 3):
                await asyncio.sleep(random.uniform(0, 2 * PAUSE_SECONDS))
                began = time.perf_counter()
                reply = await ask(http, *question)
                taken.append(time.perf_counter() - began)
                assert expected.encode() in reply, reply[:500]

    async with client(server, "ana") as http:
        await asyncio.gather(*(read(http) for _ in range(CLIENTS)))
    return statistics.quantiles(taken, n=20)[-1], len(taken) / seconds


def add_agents(folder):
    for n in range(AGENTS):
        do(folder, "add_member", handle=f"agent{n}", agent=True)


async def writes(server, seconds, *, agents=AGENTS, boards=BOARDS):
    """Each client files an item, moves it and comments on it, over and over, among waiting agents and open boards."""
    answers, refreshes = [], []

    async def wait_for_work(handle):
        async with client(server, handle) as http:
            while True:
                assert not (await (await http.post("/api/work")).json())["run"]

    async def keep_open(browser):
        outdated = asyncio.Event()

        async def refresh():
            while await outdated.wait():
                outdated.clear()
                await (await browser.get("/")).read()
                refreshes.append(time.perf_counter())
                await asyncio.sleep(_BETWEEN_FETCHES_SECONDS * outdated.is_set())

        onlookers.append(asyncio.create_task(refresh()))
        async for line in (await browser.get("/events")).content:
            if line.startswith(b"data:"):
                outdated.set()

    async def write(http):
        async def send(path, **body):
            reply = await http.post(f"/api/items{path}", json=body, raise_for_status=False)
            answers.append(reply.ok)
            if not reply.ok:
                logging.warning("a write failed: %s", await reply.text())
            return await reply.json()

        while time.perf_counter() < began + seconds:
            ref = (await send("", title="Under load", assignee="ana")).get("ref")
            await send(f"/{ref}/move", status="in-progress")
            await send(f"/{ref}/comments", body="Started.")

    async with client(server, "ana") as http, client(server) as browser:
        await browser.get(urlsplit(do(server.folder, "create_signin_link")["url"]).path)
        onlookers = [asyncio.create_task(wait_for_work(f"agent{n}")) for n in range(agents)]
        onlookers += [asyncio.create_task(keep_open(browser)) for _ in range(boards)]
        await asyncio.sleep(0.1)
        # Each agent that connects is a change, so the boards take a while to come to rest.
        while len(refreshes) < boards or (refreshes and refreshes[-1] > time.perf_counter() - 1.5):
            await asyncio.sleep(1)
        head, began = run("git", "-C", server.folder, "rev-parse", "HEAD").strip(), time.perf_counter()
        await asyncio.gather(*(write(http) for _ in range(CLIENTS)))
        took = time.perf_counter() - began
        failed = answers.count(False) + sum(task.done() for task in onlookers)
        for task in onlookers:
            if task.done():
                logging.warning("an onlooker failed: %r", task.exception())
            task.cancel()
        await asyncio.gather(*onlookers, return_exceptions=True)
    assert int(run("git", "-C", server.folder, "rev-list", "--count", f"{head}..HEAD")) >= answers.count(True)
    return Writes(answers.count(True) / took, failed, took * boards / max(sum(at > began for at in refreshes), 1))


async def commit_to_agent(server, rounds, pause):
    """The seconds from the end of each `git commit` of a plain Markdown file until a long poll returns its run."""
    seconds = []
    do(server.folder, "update_settings", quiet_period=0)
    async with client(server, "pm") as http:
        for n in range(rounds):
            woken = asyncio.create_task(http.post("/api/work"))
            await asyncio.sleep(pause + n * 0.011)  # So that commits fall all over the daemon's polling interval.
            (server.folder / "boards/WEB/idea.md").write_text(title := f"# Idea {n} of {time.time()}\n")
            run("git", "-C", server.folder, "add", "boards/WEB/idea.md")
            run("git", "-C", server.folder, "commit", "-m", "Note an idea")
            committed = time.perf_counter()
            assert (await (await woken).json())["item"]["title"] in title
            seconds.append(time.perf_counter() - committed)
            await http.post("/api/work/end")
    return seconds
