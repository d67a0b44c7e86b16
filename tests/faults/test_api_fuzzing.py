"""schemathesis on the API. `API_EXAMPLES=50` fuzzes every operation below, where the quick form takes a seeded few.

The fuzzer must never choose what the server connects to, runs or opens. So it gets only operations on the board itself,
a bare repository with no remote and no connected agent, and a network of its own that has nothing but loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random

from mustered import features
from mustered.rules.permissions import Permission
from mustered.server import reference
from tests.faults.namespaces import run_apart
from tests.support.clone import Clone, git
from tests.support.served import Served

ON_THE_BOARD = (
    *("tracker.", "insights.", "transfer.exports.", "automation.", "chat."),
    *("runs.run_actions", "runs.why_waiting", "insights.home_overview"),
)
KNOWN = {
    **dict.fromkeys(("ref", "parent", "after", "before"), ("WEB-1", "WEB-2", "WEB-3")),
    **dict.fromkeys(("status", "column", "move_to"), ("todo", "review")),
    **dict.fromkeys(("handle", "assignee", "agent", "to"), ("dev", "bo")),
    "board": ("WEB",),
    "scope": ("WEB",),
    "schedule": ("daily at 09:00",),
    "name": ("one",),
}
"""Values that get past the first refusal."""
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_request_fails_the_server_or_gets_an_answer_unlike_its_schema(tmp_path):
    run_apart(__file__, "--net", tmp_path)


def operations():
    return [
        action.name
        for action in features.catalog()
        if action.function.__module__.removeprefix("mustered.").startswith(ON_THE_BOARD)
        and action.permission is not Permission.OPERATOR
        and action.name != "sync"
    ]


def description(names):
    whole = reference.openapi()
    paths = {path: {m: o for m, o in at.items() if o["operationId"] in names} for path, at in whole["paths"].items()}
    for operation in (operation for at in paths.values() for operation in at.values()):
        for parameter in operation["parameters"]:
            parameter["schema"] = steered(parameter["name"], parameter["schema"])
        if body := operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema"):
            # A time zone is a file's name.
            body["properties"] = {n: steered(n, schema) for n, schema in body["properties"].items() if n != "timezone"}
    return whole | {"paths": {path: at for path, at in paths.items() if at}}


def steered(name, schema):
    return {"anyOf": [{"enum": list(KNOWN[name])}, schema]} if name in KNOWN else schema


def fuzz(folder):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    git(folder, "init", "-q", "--bare", "ws")
    ws, examples = Clone.init(folder / "ws"), os.environ.get("API_EXAMPLES")
    ws.add("bo"), ws.new(), ws.new(parent="WEB-1"), ws.new(), ws.do("create_milestone", title="One")
    ws.do("create_recurring", title="One", schedule="daily at 09:00")
    ws.do("create_routine", name="one", prompt="Look", agent="dev")
    names = operations() if examples else Random(0).sample(operations(), 8)
    (folder / "openapi.json").write_text(json.dumps(description(names)))
    with Served(ws) as server:
        command = [Path(sys.executable).with_name("st"), "run", "openapi.json", "--url", server.url]
        command += ["-H", f"Authorization: Bearer {server.key('ana')}", "--checks", CHECKS, "--phases", "fuzzing"]
        command += ["--max-examples", examples or "4", "--seed", os.environ.get("API_SEED", "0"), "--no-shrink"]
        result = subprocess.run(
            [*command, "--generation-database", "none", "--suppress-health-check", "all"], cwd=folder
        )
        assert result.returncode == 0, server.logged()
    assert ws.git("fsck", "--strict", "--no-dangling") == ""


if __name__ == "__main__":
    fuzz(Path(sys.argv[1]))
