"""Arguments as models really send them: filled in, stringified, or nearly right."""

import asyncio
import json

import pytest

from mustered import features
from mustered.registry import schemas
from mustered.runs.tools import tool_arguments
from mustered.runs.tools.toolbox import Toolbox
from mustered.store.session import Caller
from tests.support.services import Reply, call

KEPT = {"description": "Keep me", "priority": "high", "due": "2030-01-31", "labels": ["red"], "skill": "db"}
FILLERS = ["", " ", [], [""], [None], {}, None, 0, False, "null", "undefined", "[]"]


def tool(ws, name, /, **arguments):
    async def perform(action, caller, given):
        return action.perform(ws.workspace, caller, given)

    return asyncio.run(Toolbox(features.catalog(), perform, ws.workspace, Caller()).call(name, arguments))


def fields(ws, ref):
    item = ws.get(ref)
    return {name: item[name] for name in KEPT}


def test_on_the_responses_api_optional_arguments_stay_optional(led, model):
    move = [call("update_item", ref="WEB-1", status="Review")]
    service = model(lambda turn: "Done" if turn.number else move, name="gpt-5.4-pro")
    ref = led.new(**KEPT)
    (run,) = led.ended()
    request = service.requests[0]
    assert (request.path, {tool["strict"] for tool in request.json["tools"]}) == ("/v1/responses", {False})
    assert (run["status"], led.get(ref)["status"], fields(led, ref)) == ("completed", "review", KEPT)
    assert (run["tokens"], run["cost"] > 0) == (1100, True)


@pytest.mark.parametrize("status", ["completed", "incomplete"])
def test_on_the_responses_api_a_call_that_follows_words_is_made_unless_the_reply_was_cut_off(led, model, status):
    words = {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "Next"}]}
    comment = {"type": "function_call", "call_id": "c", "name": "comment", "arguments": '{"ref": "1", "body": "Hi"}'}
    reply = {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "model": "gpt-5.4-pro",
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
        "output": [{"type": "reasoning", "id": "rs", "summary": []}, words | {"status": "completed"}, comment],
        "usage": {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20},
    }
    model(lambda turn: "Done" if turn.number else Reply(body=reply), name="gpt-5.4-pro")
    ref = led.new(skill="db")
    outcome = led.ended()[0]["status"], len(led.get(ref)["comments"])
    assert outcome == (("completed", 1) if status == "completed" else ("failed", 0))


def test_filler_changes_nothing(ws):
    ref = ws.new(**KEPT)
    head, update = ws.head, next(action for action in features.catalog() if action.name == "update_item")
    for filler in FILLERS:
        result = tool(ws, "update_item", **dict.fromkeys(schemas.properties(update), filler) | {"ref": ref})
        assert (result.is_error, ws.head) == (False, head), filler


def test_no_tool_is_given_filler_for_a_text_or_a_list_that_it_does_not_require():
    for action in filter(lambda action: action.is_tool, features.catalog()):
        kinds = {name: about["type"] for name, about in schemas.properties(action).items()}
        optional = [p.name for p in action.parameters if p.default is not p.empty]
        names = [name for name in optional if kinds[name] in ("string", "array")]
        required = {name: "1" for name in kinds if name not in optional}
        for filler in FILLERS:
            assert tool_arguments.meant(action, required | dict.fromkeys(names, filler)).keys() == required.keys()


@pytest.mark.parametrize("no_labels", ["none", ["none"]])
def test_the_word_none_clears_each_field(ws, no_labels):
    ref = ws.new(**KEPT)
    tool(ws, "update_item", ref=ref, **dict.fromkeys(KEPT, "none") | {"labels": no_labels})
    assert not any(fields(ws, ref).values())


def test_a_zero_is_a_value_and_only_the_tool_that_says_so_deletes_one(ws):
    assert tool(ws, "set_value", key="retries", value=0).structured_content["value"] == "0"
    assert tool(ws, "set_value", key="retries", value="").is_error
    assert not tool(ws, "delete_value", key="retries").is_error
    assert not ws.do("get_board")["values"]


@pytest.mark.parametrize("blank", ["", " ", None])
def test_a_blank_where_a_text_is_required_wipes_nothing(ws, blank):
    ws.do("set_value", key="url", value="https://example.com")
    head = ws.head
    results = [
        tool(ws, "set_value", key="url", value=blank),
        tool(ws, "set_guidelines", scope="WEB", text=blank),
        tool(ws, "set_playbook", skill="review", text=blank),
    ]
    assert ([result.is_error for result in results], ws.head) == ([True] * 3, head)


def test_rest_still_clears_with_null_or_an_empty_value(led, hosted):
    ref = led.new(**KEPT)
    hosted.http("ana").patch(f"/api/items/{ref}", json=dict.fromkeys(KEPT) | {"description": "", "labels": []})
    assert not any(fields(led, ref).values())


@pytest.mark.parametrize(
    "labels",
    [
        '["red", "blue"]',
        " ['red', 'blue'] ",
        "[red, blue]",
        '"red", "blue"',
        "red, blue",
        ['["red","blue"]'],
        json.dumps('["red", "blue"]'),
        ["red", "", None, "blue"],
    ],
)
def test_a_list_that_was_written_as_text_is_that_list(ws, labels):
    assert tool(ws, "create_issue", title="Paint", labels=labels).structured_content["labels"] == ["red", "blue"]


@pytest.mark.parametrize("labels", ['["red", "blue"', '{"name": "red"}', '[{"name": "red"}]', [["red"]], "[" * 5000])
def test_a_list_that_cannot_be_read_is_refused(ws, labels):
    assert (tool(ws, "create_issue", title="Paint", labels=labels).is_error, ws.refs()) == (True, [])


def test_every_door_and_every_list_reads_such_text(led, hosted):
    first, second, third = led.new(), led.new(), led.new()
    tool(led, "link_items", ref=third, blocked_by=json.dumps([first, second]))
    led.cli("new", "Typed", "--label", '["red", "blue"]', "--label", "[wip]")
    hosted.http("ana").patch(f"/api/items/{first}", json={"labels": '["red", "blue"]'})
    assert (led.get(third)["blocked_by"], led.get("WEB-4")["labels"]) == ([first, second], ["red", "blue", "[wip]"])
    found = tool(led, "list_items", label='["red", "blue"]', all="false", limit="10").structured_content
    assert {item["ref"] for item in found["items"]} == {first, "WEB-4"}


def test_a_connectors_tool_gets_the_list_or_object_that_its_schema_asks_for():
    kinds = {"tags": {"type": "array"}, "where": {"anyOf": [{"type": "object"}, {"type": "null"}]}}
    kinds |= {"note": {"type": ["string", "array"]}, "other": True}
    given = {"tags": '["a"]', "where": '{"b": 1}', "note": "[1]", "other": "[2]"}
    assert tool_arguments.decoded({"properties": kinds}, given) == given | {"tags": ["a"], "where": {"b": 1}}


def test_a_label_that_holds_half_of_a_list_can_be_removed(ws):
    ref = ws.new(labels=["red"])
    ws.hand_edit(ref, labels="""['["red"', green]""")
    assert ws.do("update_item", ref=ref, remove_labels=['["red"'])["labels"] == ["green"]
