"""The API's reference, generated from the registry: plain text for agents, and OpenAPI for tools."""

import inspect
import textwrap
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from mustered import __version__
from mustered.actions import catalog, schema
from mustered.actions.registry import Action
from mustered.rules.permissions import holders

_INTRODUCTION = """\
Mustered REST API

Send your key as `Authorization: Bearer tsk_…`. GET and DELETE take their arguments in the query string, where a
list repeats its name. The other methods take a JSON object. In a PATCH, null clears a field.
Where a workspace has one board, `-` stands for it in a path.

A list is {"items", "total", "next", "problems"}: pass `next` back as `cursor` for the following page.
An error is {"error": {"code", "message", "hint"}}. The OpenAPI description is at /api/openapi.json.
Actions marked [MCP] are also tools at /mcp.

Besides the actions below:
  GET /api/files/PATH      an attachment's bytes
  POST /api/preview        `text` in Markdown, as `html`
  GET /api/organizations   this organization, and for a browser the others that it is signed in to
  POST /api/organizations  makes one from `name` and `board`, where the server allows; returns a sign-in `url`
  POST /api/signout        ends a browser's session
"""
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
    parts = [_INTRODUCTION]
    for title in catalog.SECTIONS:
        parts.append(f"{title}\n{'=' * len(title)}\n")
        parts += map(_entry, catalog.section(title))
    return "\n".join(parts)


def _entry(action: Action) -> str:
    lines = [
        f"{action.method} /api{action.path}  ({action.name}{' [MCP]' * action.is_tool}, "
        f"for {holders(action.permission)})"
    ]
    lines += textwrap.wrap(action.doc, 110, initial_indent="  ", subsequent_indent="  ")
    for parameter in action.parameters:
        if parameter.name not in action.path_names:
            about = schema.properties(action)[parameter.name]
            notes = [about["type"].replace("array", "list")]
            notes += ["required"] if parameter.default is parameter.empty else []
            notes += [f"default {about['default']}"] if "default" in about else []
            lines.append(f"    {parameter.name} ({', '.join(notes)}) {about.get('description', '')}".rstrip())
    return "\n".join(lines) + "\n"


@cache
def openapi() -> dict[str, Any]:
    actions = catalog.everything()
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
                "schema": schema.properties(action)[p.name],
            }
            for p in in_url
        ],
        **({"requestBody": content(schema.object_schema(action, in_body))} if in_body else {}),
        "responses": {
            str(action.status): {"description": "Done.", **content(result)},
            "default": {"description": "Refused.", **content({"$ref": "#/components/schemas/Error"})},
        },
    }
