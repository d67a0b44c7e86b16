"""What a run's model is shown of its tools and their results."""

import asyncio
import json

from mustered import features
from mustered.runs.tools import tool_lists
from mustered.runs.tools.toolbox import Toolbox
from mustered.runtimes.models.offline_litellm import litellm
from mustered.store.session import Caller
from tests.support.sandboxes import needs_bubblewrap


def toolbox_of(playing):
    async def perform(action, caller, arguments):
        return action.perform(playing.ws.workspace, caller, arguments)

    caller = Caller(playing.run.agent, playing.run.agent_id, run_id=playing.run.id)
    return Toolbox(features.catalog(), perform, playing.ws.workspace, caller, wants_text=True)


def test_each_listed_name_is_a_tool():
    names = " ".join((tool_lists._ALWAYS, *tool_lists._LISTED.values())).split()
    assert [name for name in names if not features.catalog()[name].is_tool] == []
    assert set(tool_lists._LISTED) == set(tool_lists.Moment)


@needs_bubblewrap
def test_a_builder_is_shown_few_tools_reaches_the_rest_and_reads_results_as_text(project):
    def call(tool, /, **arguments):
        result = asyncio.run(toolbox_of(dev).call(tool, arguments))
        assert result.is_error or result.structured_content is None
        return result.structured_content["error"] if result.is_error else result.content[0].text

    code = 'print("a\\\\b")\n\tdone\n'
    with project.run("dev", ref := project.task()) as dev:
        tools = asyncio.run(toolbox_of(dev).list())
        functions = [{"name": t.name, "description": t.description, "parameters": t.input_schema} for t in tools]
        wire = json.dumps([{"type": "function", "function": function} for function in functions])
        assert litellm.token_counter(model="gpt-4o", text=wire) <= 1700
        listed, others = {tool.name for tool in tools}, tools[-1].description.partition(": ")[2].split()
        everyones = {action.name for action in features.catalog() if action.tool and not action.waits}
        assert {*listed, *others} == {*everyones, *dev.list_run_tools()["tools"], "use_tool", "tool_help"}
        assert ({"finish_task", "run_command"} <= listed, {"finish_review", "set_value"} & listed) == (True, set())

        assert "replies" in next(tool for tool in tools if tool.name == "finish_task").input_schema["properties"]
        answer = call("finish_task", summary="Done.", replies='[{"thread": "k3x9qa", "text": "Yes, mended"}]')
        assert "no pull request to comment on" in answer["message"]

        assert call("write_file", path="app.py", text=code) == "Wrote app.py"
        assert call("read_file", path="app.py") == '{"lines":2}\n' + code
        assert call("run_command", command="cat app.py") == '{"status":0}\n' + code
        assert call("list_files") == "{}\nREADME\napp.py"
        moved = {"ref": ref, "status": "in-progress", "state": "working", "assignee": "dev"}
        assert json.loads(call("update_item", ref=ref, status="In progress")) == moved

        assert "- message (string, required)" in (usage := call("tool_help", name="commit_changes"))
        assert call("use_tool", name="commit_changes", arguments='{"text": "Greet"}')["hint"] == usage
        assert call("use_tool", name="commit_changes", arguments="[1]")["hint"] == usage
        assert "commit_changes" in call("use_tool", name="comit_changes")["hint"]
        assert "no tool “delete_item”" in call("use_tool", name="delete_item", ref=ref)["message"]
        assert "app.py" in call("use_tool", name="commit_changes", arguments='{"message": "Greet"}')
        assert call("use_tool", name="push_branch") == "Pushed."
        assert json.loads(call("use_tool", name="open_pull_request", arguments={"body": "Hi"}))["number"] == 1
        facts, _, diff = call("get_pull_request").partition("\n")
        assert (json.loads(facts)["body"], diff.endswith('+print("a\\\\b")\n+\tdone\n')) == ("Hi", True)
        proposed = json.loads(call("set_guidelines", scope="WEB", text="Be brief.", propose=True))
        assert proposed.keys() == {"name", "path", "proposal"}
