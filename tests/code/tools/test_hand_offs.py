"""One call finishes a task or a review."""

import pytest

from mustered.model.errors import Conflict, Invalid, Refused, Unreachable, UnseenWords
from mustered.model.runtimes import Runtime
from mustered.runs import steering
from mustered.store.session import DAEMON, Session
from tests.support.machines import Machines


def said(ws, ref):
    return [(each["author"], each["body"]) for each in ws.do("get_item", ref=ref)["comments"]]


def test_a_task_is_built_sent_back_mended_and_merged_with_one_call_at_the_end_of_each_run(project, tmp_path):
    ws, ref, machines = project.ws, project.task(), Machines(tmp_path)
    machines.connect(ws, "one")
    with project.run("dev", ref) as dev:
        with pytest.raises(Refused, match="nothing new to review"):
            dev.finish_task(summary="Nothing yet.")
        dev.write_file(path="app.py", text="print('helo')\n")
        ws.say(ref, "Greet in English")
        with pytest.raises(UnseenWords, match="Greet in English"):
            dev.finish_task(summary="It greets.")
        assert dev.clone.git("status", "--porcelain") == "?? app.py"
        Session.run(ws.workspace, DAEMON, lambda session: steering.confirm(session, dev.run))
        away = project.origin.path.rename(project.origin.path.with_name("away"))
        with pytest.raises(Unreachable):
            dev.finish_task(summary="It greets.")
        away.rename(project.origin.path)
        done = dev.finish_task(summary="It greets.")
        assert done["message"] == f"{ref} is in Review, with lead. Its pull request #1 is open. Your run is over."
        assert dev.finish_task(summary="It greets.") == done
        with pytest.raises(Refused, match="run is over"):
            dev.finish_task(summary="Something else.")
    assert project.origin.git("log", "--format=%an: %B", f"develop..task/{ref}") == f"Dev: {ref}: Greet\n\nIt greets."
    with project.run("lead", ref) as lead:
        with pytest.raises(Refused, match="you are reviewing"):
            lead.finish_task(summary="Fine.")
        first = lead.get_pull_request()
        back = lead.finish_review(summary="A typo.", approve=False)
        assert (first["body"], back["status"], back["assignee"]) == ("It greets.", "in-progress", "dev")
    project.push_by_hand("develop", "app.py", "print('hi')\n")
    with machines.run(project, ref, "one") as dev:
        with pytest.raises(Refused, match="not yours to review"):
            dev.finish_review(summary="Fine.", approve=True)
        dev.write_file(path="app.py", text="print('hello')\n")
        with pytest.raises(Conflict, match="cannot be merged into develop: both sides changed app"):
            dev.finish_task(summary="Mended.", message="Mend the typo")
        with pytest.raises(Conflict):
            dev.update_branch()
        with pytest.raises(Refused, match="conflict markers"):
            dev.finish_task(summary="Mended.")
        dev.write_file(path="app.py", text="print('hello')\n")
        assert dev.finish_task(summary="Mended.")["pull_request"] == 1
    with project.run("lead", ref) as lead:
        with pytest.raises(Invalid, match="which commit"):
            lead.finish_review(summary="Good.", approve=True)
        with pytest.raises(Conflict, match="not what you reviewed"):
            lead.finish_review(summary="Good.", approve=True, commit=first["commit"])
        merged = lead.finish_review(summary="Good.", approve=True, commit=lead.get_pull_request()["commit"])
        assert merged["message"].endswith("Its pull request #1 is merged. Your run is over.")
    project.look()
    assert (project.text("develop", "app.py"), ws.do("get_item", ref=ref)["status"]) == ("print('hello')", "done")
    assert said(ws, ref)[1:5] == [("dev", "It greets."), ("lead", "A typo."), ("dev", "Mended."), ("lead", "Good.")]


def test_neither_caches_nor_a_new_env_file_is_pushed_unasked(project):
    with project.run("dev", ref := project.task()) as dev:
        for path in ("app.py", ".env", ".env.example", "__pycache__/app.pyc"):
            dev.clone.write(path, "text\n")
        with pytest.raises(Refused, match=r"since \.env is new to the repository"):
            dev.finish_task(summary="It greets.")
        dev.commit_changes(message="Greet", squash=True, discard=[".env"]), dev.finish_task(summary="It greets.")
    pushed = project.origin.git("log", "--format=", "--name-only", f"develop..task/{ref}")
    assert pushed.split() == [".env.example", "app.py"]


def test_each_of_two_reviews_is_of_the_commit_that_was_read_and_gets_its_run(project):
    ws, (ref, commit) = project.ws, project.built()
    ws.do("add_column", name="Second look", handoff="architecture")
    with project.run("lead", ref) as lead:
        with pytest.raises(Conflict, match="not what you reviewed"):
            lead.finish_review(summary="Good.", approve=True, commit="0" * 40)
        assert lead.finish_review(summary="Good.", approve=True, commit=commit)["status"] == "second-look"
    assert ws.queued() == [("lead", ref)]


def test_what_a_test_leaves_in_its_clone_is_not_sent_to_review_unasked(project):
    ref = project.ws.new("Test it", parent=project.ws.new("An issue"), skill="qa")
    with project.run("qa", ref) as qa:
        qa.write_file(path="notes.db", text="rows")
        with pytest.raises(Refused, match="your clone has changes"):
            qa.finish_task(summary="It passes.")
        done = qa.finish_task(summary="It passes.", status="done")
    assert (done["status"], done["pull_request"], project.tip(f"task/{ref}")) == ("done", None, "")
    assert "stayed behind" in done["message"]


def test_a_branch_from_an_agents_own_checkout_gets_its_pull_request(project):
    project.push_by_hand(f"task/{(ref := project.task())}", "app.py", "print('hello')\n")
    with project.run("dev", ref, Runtime.MCP, prepare=False) as dev:
        done = dev.finish_task(summary="It greets.")
        assert (done["status"], done["pull_request"], dev.clone.path.exists()) == ("review", 1, False)


def test_without_a_repository_work_goes_through_each_review_that_it_needs(led):
    def finish(agent, action, **arguments):
        led.tick()
        run = led.do("wait_for_work", by=agent)["run"]
        done = led.do(action, by=agent, summary="Done.", **arguments)
        assert led.do("get_run", id=run["id"])["status"] == "completed"
        return done["ref"], done["status"]

    issue = led.new("An issue", assignee="none", status="backlog")
    led.do("update_item", ref=issue, assignee="pm", status="todo")
    with pytest.raises(Refused, match=f"you are planning {issue}"):
        finish("pm", "finish_task")
    led.move(issue, "in-progress", by="pm"), led.do("end_run", by="pm")
    design = led.new("Design", parent=issue, skill="architecture", by="pm")
    build = led.new("Build", parent=issue, skill="backend", blocked_by=[design], by="pm")
    assert finish("lead", "finish_task") == (design, "done")
    assert finish("dev", "finish_task") == (build, "review")
    assert finish("lead", "finish_review", approve=True) == (build, "done")
    assert finish("pm", "finish_task") == (issue, "done")
