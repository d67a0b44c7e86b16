"""GitHub's published OpenAPI description, which every request to the stand-in and every reply must fit."""

import json
from functools import cache

import pytest
from openapi_schema_validator import OAS30Validator

from tests.support.emulator import FOLDER

_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def document():
    if not (FOLDER / "github.json").exists():
        pytest.skip("needs GitHub's OpenAPI description: install npm, and run `make peers`")
    return json.loads((FOLDER / "github.json").read_bytes())


@cache
def _component(reference):
    _, _, kind, name = reference.split("/")
    return _inlined(document()["components"][kind][name])


def _inlined(node):
    if isinstance(node, list):
        return [_inlined(each) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _component(node["$ref"])
    # A discriminator needs references, and GitHub leaves null out of a nullable enum.
    kept = {key: _inlined(value) for key, value in node.items() if key != "discriminator"}
    return kept | ({"enum": [*node["enum"], None]} if node.get("nullable") and "enum" in node else {})


@cache
def _operation(route):
    method, path = route.split()
    return _inlined(document()["paths"][path][method.lower()])


def check_request(route, query, body):
    operation = _operation(route)
    known = {each["name"]: each["schema"] for each in operation.get("parameters", ()) if each["in"] == "query"}
    for name, value in query.items():
        OAS30Validator(known[name]).validate(int(value) if known[name]["type"] == "integer" else value)
    if body is not None:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        OAS30Validator(schema).validate(body)
        _completed(schema, body)


def reply(route, status, given):
    """`given`, with blanks for whatever else the description requires."""
    schema = _operation(route)["responses"][str(status)]["content"]["application/json"]["schema"]
    OAS30Validator(schema).validate(whole := _completed(schema, given))
    return whole


def _completed(schema, given):
    """Fails on a key that the description does not have, which validation alone would let pass."""
    if isinstance(given, list):
        return [_completed(schema.get("items", {}), each) for each in given]
    if not isinstance(given, dict):
        return given
    properties, required = _shape(schema, given)
    unknown = given.keys() - properties.keys()
    assert not unknown or schema.get("additionalProperties"), f"GitHub has no {unknown} in {schema.get('title')}"
    blanks = {name: _blank(properties[name]) for name in required if name not in given}
    return blanks | {name: _completed(properties.get(name, {}), value) for name, value in given.items()}


def _shape(schema, given):
    def fit(choice):
        properties, _ = _shape(choice, given)
        return sum(
            name in properties and value in properties[name].get("enum", [value]) for name, value in given.items()
        )

    properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
    choices = schema.get("oneOf") or schema.get("anyOf")
    for part in [*schema.get("allOf", ()), *([max(choices, key=fit)] if choices else ())]:
        more, needed = _shape(part, given)
        properties, required = properties | more, required + needed
    return properties, required


def _blank(schema):
    if schema.get("nullable") and "type" in schema:
        return None
    if "enum" in schema:
        return schema["enum"][0]
    return _BLANKS[schema["type"]] if schema.get("type") in _BLANKS else _completed(schema, {})
