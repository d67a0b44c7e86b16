"""An agent does not go on over a question that a person has yet to answer."""

import pytest

from mustered.model.errors import Forbidden, UnseenWords
from mustered.model.runtimes import Runtime


def test_an_agent_neither_unlinks_merges_nor_closes_before_the_answer(project):
    ws, (ref, commit) = project.ws, project.built()
    question = ws.do("ask", by="lead", ref=ref, question="May this ship?")["ref"]
    with project.run("lead", ref, Runtime.COMMAND) as lead:
        for step in (
            lambda: lead.unlink_items(ref=ref, blocked_by=[question]),
            lambda: lead.unlink_items(ref=question, blocks=[ref]),
            lambda: lead.merge_pull_request(commit=commit),
            lambda: ws.move(ref, "done", by="lead"),
        ):
            with pytest.raises(Forbidden, match=f"ana to answer {question}"):
                step()
        ws.say(question, "Yes")
        with pytest.raises(UnseenWords, match="> Yes"):
            lead.merge_pull_request(commit=commit)
        lead.merge_pull_request(commit=commit)
        assert ws.move(ref, "done", by="lead")["state"] == "done"


def test_a_person_unlinks_it_and_the_issues_owner_calls_the_task_off(led):
    first, second = (led.new(parent=led.new(), skill="backend") for _ in range(2))
    question, _ = (led.do("ask", by="dev", ref=ref, question="Which?")["ref"] for ref in (first, second))
    assert led.do("unlink_items", ref=first, blocked_by=[question])["state"] == "ready"
    assert led.move(second, "done", by="pm")["state"] == "done"
