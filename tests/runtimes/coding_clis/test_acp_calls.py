from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

from acp import schema

from mustered.runtimes.coding_clis.acp_calls import Calls
from mustered.runtimes.coding_clis.presets import Plain
from mustered.store.state import state
from tests.support.browser import PIXEL
from tests.support.transcripts import job_of, under_way


def test_an_acp_agents_calls_read_like_any_others(led, tmp_path):
    def start(call_id, title, **fields):
        calls.note(schema.ToolCallStart(session_update="tool_call", tool_call_id=call_id, title=title, **fields))

    def update(call_id, **fields):
        calls.note(schema.ToolCallProgress(session_update="tool_call_update", tool_call_id=call_id, **fields))

    def content(**block):
        return [{"type": "content", "content": block}]

    run, file = under_way(led), str(tmp_path / "README.md")
    with closing(state.connect(led.workspace)) as db:
        calls = Calls(Plain(replace(job_of(led, db, run), folder=tmp_path, connection=SimpleNamespace(steps=9))))
        start("a", "Terminal", kind="execute", raw_input={})
        start("b", "Edit", kind="edit", content=[{"type": "diff", "path": file, "oldText": "a\n", "newText": "a\nb\n"}])
        update("a", raw_input={"command": ["bash", "-lc", "pytest -q"]}, status="in_progress")
        assert led.steps(run) == ["Running pytest -q", "Editing README.md"]
        update("b", status="completed"), update("unheard of", status="completed")
        update("a", status="failed", raw_output={"exit_code": 1, "aggregated_output": "F\n"})
        picture = content(type="image", data=PIXEL, mimeType="image/png")
        start("c", "Look", kind="read", locations=[{"path": file}], status="completed", content=picture)
        start("d", "get_item (mustered MCP Server)", raw_input={"ref": "WEB-1"}, status="completed")
        start("e", 'Think about "it" {hard}', kind="think", status="failed", content=content(type="text", text="No"))
    assert led.steps(run) == [
        *("pytest -q, exit 1", "Edited README.md +1", "Read README.md", "Read WEB-1"),
        'Think about "it" {hard}, failed',
    ]
    assert led.unfolded(run, "pytest -q, exit 1") == [("", "pytest -q"), ("", "F")]
    assert [step["pictures"] for step in led.do("list_steps", id=run["id"])["items"]] == [0, 0, 1, 0, 0]
    assert led.runs()[0]["steps"] == 5
