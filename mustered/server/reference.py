"""The API's reference, generated from the registry: plain text for agents, and OpenAPI for tools."""

import inspect
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from mustered import __version__, features
from mustered.registry import schemas
from mustered.registry.action import Action
from mustered.rules.permissions import holders
from mustered.server.idempotency import KEY_PATTERN

CONVENTIONS = """\
Send your key as `Authorization: Bearer tsk_…`. GET and DELETE take their arguments in the query string, where a
list repeats its name. The other methods take a JSON object. In a PATCH, null clears a field.
Where a workspace has one board, `-` stands for it in a path.
Percent-encode a name in a path, slashes too. After a name that is just `-`, `.` or `..`, add `%20`.

A list is `{"items", "total", "next", "problems"}`: pass `next` back as `cursor` for the following page.
An error is `{"error": {"code", "message", "hint"}}`.

During a run, a reply or its error may have the key `steering`. That is what was written for you meanwhile. It comes
once, so read it.

To repeat a write safely after a lost reply, send each try with the same `Idempotency-Key` header, such as a random
UUID. For 24 hours, a repeat gets the first reply and changes nothing.
"""
OTHER_ROUTES = {
    "GET /api/help": "This reference, in plain text.",
    "GET /api/openapi.json": "The same as OpenAPI 3.1, with the shape of each result.",
    "GET /api/files/PATH": "An attachment's bytes.",
    "GET /api/runs/ID/steps/STEP/pictures/N": "One of a step's pictures, counted from 1. People only.",
    "GET /api/export.csv": "An export as a download; also `.json`, and `.zip` for a site. It takes `board`.",
    "POST /api/preview": "`text` in Markdown, as `html`.",
    "GET /api/organizations": "This organization, and for a browser the others that it is signed in to.",
    "POST /api/organizations": "Make one from `name` and `board`, where the server allows. Returns a sign-in `url`.",
    "POST /api/signout": "End a browser's session.",
}
ERRORS = {
    "invalid": "The input is malformed, or past a limit.",
    "unauthenticated": "There is no key or sign-in, or it is no longer valid.",
    "forbidden": "This member may not do that.",
    "not_found": "There is nothing by that name.",
    "ambiguous": "The name fits several things, which the error lists.",
    "refused": "A rule of the board forbids it.",
    "unconfirmed": "The same call goes through with `yes`.",
    "unseen": "Something was written that your run has not seen. The message holds it, and the next try goes through.",
    "conflict": "Someone else changed the same thing.",
    "rewritten": "Shared history was rewritten. The sync goes on with `follow` or `restore`.",
    "not_leader": "Only the installation that runs the daemon can do that.",
    "needs_authorization": "An operator has to authorize the connector.",
    "request_entity_too_large": "The request's body is past its limit.",
    "too_many_attempts": "There were too many sign-ins or webhook calls. Wait, then try again.",
    "unreachable": "A git remote or an outside service did not answer, or refused.",
    "busy": "Another process, or someone's git work, is in the way. Try again.",
    "unfinished": "The write was cut off but will land, so do not repeat it.",
    "git_failed": "Git failed, for the cause that the message quotes.",
    "disk_failed": "A file could not be read or written.",
    "undecryptable": "A secret was sealed with another encryption key.",
    "workspace_gone": "The workspace was moved, deleted or replaced while its server was running.",
    "worker_lost": "The run's worker is gone. Its work goes on elsewhere.",
    "cannot_check": "A board's checks could not be run, which says nothing about the code.",
    "failed": "Anything else.",
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same value gets the first reply, and changes nothing.",
    "schema": {"type": "string", "pattern": f"^{KEY_PATTERN}$"},
}
_ERROR = {
    "type": "object",
    "properties": {
        "error": {
            "type": "object",
            "properties": {
                "code": {"type": "string"},
                "message": {"type": "string"},
                "hint": {"type": ["string", "null"]},
            },
        }
    },
}


@cache
def help_text() -> str:
    parts = [
        f"Mustered REST API\n\n{CONVENTIONS}Actions marked [MCP] are also tools at /mcp.\n",
        _listed("Besides the actions below", OTHER_ROUTES),
        _listed("Error codes", ERRORS),
    ]
    for title, section in features.catalog().sections.items():
        parts.append(f"{title}\n{'=' * len(title)}\n")
        parts += map(_entry, section)
    return "\n".join(parts)


def _listed(title: str, entries: dict[str, str]) -> str:
    return f"{title}:\n" + "".join(f"  {name:<26}{text}\n" for name, text in entries.items())


def _entry(action: Action) -> str:
    lines = [
        f"{action.method} /api{action.path}  ({action.name}{' [MCP]' * action.is_tool}, "
        f"for {holders(action.permission)})"
    ]
    lines += textwrap.wrap(action.doc, 110, initial_indent="  ", subsequent_indent="  ")
    lines += (f"    {name} ({', '.join(notes)}) {text}".rstrip() for name, notes, text in arguments(action))
    return "\n".join(lines) + "\n"


def arguments(action: Action) -> Iterator[tuple[str, list[str], str]]:
    """Each one outside the path: its name, notes that start with its type, and its description."""
    for parameter in action.parameters:
        if parameter.name not in action.path_names:
            about = schemas.properties(action)[parameter.name]
            notes = [about["type"].replace("array", "list")]
            notes += ["required"] if parameter.default is parameter.empty else []
            notes += [f"default {about['default']}"] if "default" in about else []
            yield parameter.name, notes, about.get("description", "")


@cache
def openapi() -> dict[str, Any]:
    actions = features.catalog()
    results, shared = TypeAdapter.json_schemas(
        [(a.name, "serialization", TypeAdapter(inspect.signature(a.function).return_annotation)) for a in actions],
        ref_template="#/components/schemas/{model}",
    )
    paths: dict[str, dict[str, Any]] = {}
    for action in actions:
        operation = _operation(action, results[action.name, "serialization"])
        paths.setdefault(f"/api{action.path}", {})[action.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Mustered", "version": __version__},
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": {**shared["$defs"], "Error": _ERROR},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(action: Action, result: dict[str, Any]) -> dict[str, Any]:
    def content(of: dict[str, Any]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": of}}}

    in_url = [p for p in action.parameters if p.name in action.path_names or not action.has_body]
    in_body = [p.name for p in action.parameters if p not in in_url]
    return {
        "operationId": action.name,
        "description": action.doc,
        "parameters": [
            {
                "name": p.name,
                "in": "path" if p.name in action.path_names else "query",
                "required": p.name in action.path_names or p.default is p.empty,
                "schema": schemas.properties(action)[p.name],
            }
            for p in in_url
        ]
        + ([_IDEMPOTENCY_KEY] if action.takes_key else []),
        **({"requestBody": content(schemas.object_schema(action, in_body))} if in_body else {}),
        "responses": {
            str(action.status): {"description": "Done.", **content(result)},
            "default": {"description": "Refused.", **content({"$ref": "#/components/schemas/Error"})},
        },
    }
