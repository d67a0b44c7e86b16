import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mustered.automation.scheduled_skills import entries
from mustered.daemon import chores
from mustered.files.skills import read_skill
from mustered.model.errors import Forbidden, Invalid, NotFound, Refused
from mustered.runs.start import Addresses
from mustered.server.app import App
from tests.support.chat import answer, connect
from tests.support.clone import Clone
from tests.support.features import CHORES


def described(ws):
    return {skill["name"]: skill["description"] for skill in ws.do("list_playbooks")["items"]}


@pytest.mark.parametrize(
    ("text", "description", "instructions"),
    [
        ("## Write the digest\n\nSteps", "Write the digest", None),
        ("#\n\n  Sweep the #backlog", "Sweep the #backlog", None),
        (
            "---\nname: pdf\ndescription: Fill forms. Use when: asked\n---\n# PDF",
            "Fill forms. Use when: asked",
            "# PDF",
        ),
        ("---\ndescription: >\n  Two\n  lines\nmetadata:\n  version: '1'\n---\nBody", "Two lines", "Body"),
        ("---\nname: pdf\n---\n\n# The heading", "The heading", "# The heading"),
        ('---\ndescription: "Still found"\ntools: [open\n---\nBody', "Still found", None),
        ("---\ndescription: Never closed\n\nBody", "Never closed", None),
        ("---\nJust a rule above\n\n---\nBody", "Just a rule above", None),
        ("", "", None),
    ],
)
def test_the_description_is_from_the_frontmatter_or_else_the_first_line(text, description, instructions):
    assert read_skill(text) == (description, instructions or text)


def test_a_committed_file_is_a_skill_at_once_and_is_named_after_the_file(ws):
    before = described(ws)
    ws.write("skills/digest.md", "\ufeff\r\n# Write the digest\r\n\r\nBe brief.\r\n")
    ws.write("skills/Sweep.markdown", "Sweep")
    ws.write("skills/Release Notes.txt", "Notes")
    ws.write("skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Fill forms\n---\nSteps")
    for other in ("script.py", "README.md", "pdf/references/api.md"):
        ws.write(f"skills/{other}", "Not a skill")
    ws.commit()
    new = {"digest": "Write the digest", "sweep": "Sweep", "release-notes": "Notes", "pdf": "Fill forms"}
    assert described(ws) == before | new
    assert ws.do("run_skill", skill="release-notes")["text"] == "Notes"
    ws.replace("skills/digest.md", "brief", "thorough"), ws.commit()
    assert ws.do("run_skill", skill="digest")["text"] == "# Write the digest\n\nBe thorough."


def test_a_folders_other_files_are_loaded_on_demand_as_text(ws, tmp_path):
    ws.write("skills/pdf/SKILL.md", "---\ndescription: Fill forms\n---\nSee scripts/fill.sh")
    ws.write("skills/pdf/scripts/fill.sh", script := f"#!/bin/sh\ntouch {tmp_path}/ran").chmod(0o755)
    ws.write("skills/pdf/assets/logo.png", b"\x89PNG\0")
    ws.write("skills/pdf/long.md", long := "0123456789" * 2500)
    (ws.path / "skills/pdf/link").symlink_to("../../mustered.yml")
    ws.commit()
    files = ["assets/logo.png", "link", "long.md", "scripts/fill.sh"]
    assert ws.do("run_skill", skill="pdf") == {
        "skill": "pdf",
        "text": "See scripts/fill.sh",
        "files": files,
        "next": None,
    }
    assert ws.do("run_skill", skill="pdf", file="./scripts/fill.sh")["text"] == script
    assert not (tmp_path / "ran").exists()
    first = ws.do("run_skill", skill="pdf", file="long.md")
    rest = ws.do("run_skill", skill="pdf", file="long.md", start=first["next"])
    assert (first["text"] + rest["text"], rest["next"]) == (long, None)
    for file, refusal in (("assets/logo.png", "not UTF-8"), ("link", "never followed"), ("../qa.md", "has no file")):
        with pytest.raises((Invalid, NotFound), match=refusal):
            ws.do("run_skill", skill="pdf", file=file)
    ws.do("delete_playbook", skill="pdf")
    assert (ws.git("ls-files", "skills/pdf"), ws.git("status", "--porcelain")) == ("", "")


def test_admins_add_edit_and_remove_skills_from_the_command_line(ws):
    ws.add("bo")
    ws.cli("skill", "add", "digest", "-b", "# Write the digest")
    assert "digest\tskills/digest.md\tWrite the digest" in ws.cli("skill", "list").stdout
    with pytest.raises(Refused, match="exists already"):
        ws.do("add_playbook", skill="Digest", text="Another")
    ws.cli("skill", "edit", "digest", "-b", "Shorter")
    assert ws.cli("skill", "show", "digest").stdout == "Shorter\n"
    with pytest.raises(Forbidden):
        ws.do("delete_playbook", skill="digest", by="bo")
    assert "did you mean digest" in ws.cli("skill", "remove", "digets", code=1).stderr
    ws.cli("skill", "remove", "digest")
    assert "digest" not in described(ws)


def test_only_an_errand_is_offered_run_skill(led):
    connect(led), led.new()
    led.work("pm")
    assert "run_skill" not in led.do("list_run_tools", by="pm")["tools"]
    led.do("end_run", by="pm"), led.do("send_message", text="Hello"), led.work("pm")
    assert "run_skill" in led.do("list_run_tools", by="pm")["tools"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("digest:0 9 * * *,sweep:0,15,30,45 * * * *", ["digest:0 9 * * *", "sweep:0,15,30,45 * * * *"]),
        (" a:0 9 * * mon,fri , 2fa: 0 9, 17 * jan,jul *,", ["a:0 9 * * mon,fri", "2fa: 0 9,17 * jan,jul *"]),
        ("a:0 9 * * *,junk,b:* * * * *", ["a:0 9 * * *", "junk", "b:* * * * *"]),
        ("a:0 9 * * *,0 8 * * *", ["a:0 9 * * *", "0 8 * * *"]),
        ("", []),
    ],
)
def test_a_comma_inside_a_cron_field_parts_no_entries(text, expected):
    assert entries(text) == expected


_FIELD = st.lists(st.sampled_from(["*", "5", "*/2", "1-3", "mon"]), min_size=1, max_size=3).map(",".join)
_NAME = st.sampled_from(["digest", "2fa", "mon", "c++", "2027"])


@given(st.lists(st.tuples(_NAME, st.lists(_FIELD, min_size=5, max_size=5)), max_size=3))
def test_any_list_of_entries_is_read_back(pairs):
    written = [f"{name}:{' '.join(fields)}" for name, fields in pairs]
    assert entries(",".join(written)) == written


def test_the_example_skill_is_bundled_and_nothing_is_scheduled(led, monkeypatch):
    assert described(led)["example"].startswith("Show what a skill does")
    assert scheduled(led) == []
    monkeypatch.setenv("MUSTER_SCHEDULES", "")
    assert scheduled(led) == []


def scheduled(ws):
    return [each["title"] for each in ws.do("list_schedules")["items"]]


def test_bad_entries_are_logged_once_and_stop_no_other(led, monkeypatch, caplog):
    bad = {"qa:61 * * * *": "61", "digest:0 9 * * *": "no skill “digest”", "oops": "not SKILL:CRON"}
    monkeypatch.setenv("MUSTER_SCHEDULES", ",".join([*bad, "example:0,30 9 * * *", "example:0 18 * * *"]))
    led.chore("automation.scheduler"), led.chore("automation.scheduler")
    assert scheduled(led) == ["/example", "/example"]
    faults = [finding["text"] for finding in led.do("doctor")["items"] if finding["topic"] == "skills"]
    assert faults == caplog.messages
    assert [(entry in line, why in line) for (entry, why), line in zip(bad.items(), faults, strict=True)] == [
        (1, 1)
    ] * 3
    led.do("add_playbook", skill="digest", text="Write it")
    assert "/digest" in scheduled(led)


def test_a_scheduled_skill_runs_afresh_and_its_result_is_logged_and_kept(led, monkeypatch, caplog):
    def a_minute_passes():
        led.wait(minutes=1)
        led.chore("automation.scheduler")

    caplog.set_level(logging.INFO, "mustered")
    monkeypatch.setenv("MUSTER_SCHEDULES", "example:* * * * *")
    connect(led, "qa"), connect(led), led.do("update_settings", chat_agent="qa")
    led.chore("automation.scheduler")
    a_minute_passes(), a_minute_passes()
    assert [(run["agent"], run["errand"]) for run in led.runs()] == [("qa", "skill example")]
    assert led.do("list_schedules")["items"][0]["slots"][0]["note"] == "its last run has not ended"
    assert "Call `list_items`" in answer(led, "Nothing is open.", "qa")
    led.chore("chat.replies")
    assert caplog.messages.count("/example: Nothing is open.") == 1
    a_minute_passes()
    assert "Nothing is open." not in answer(led, "Still nothing.", "qa")
    led.wait(days=2), led.tick(flush=True)
    assert [run["reply"] for run in led.runs()] == ["Nothing is open.", "Still nothing."]
    assert [event["subject"] for event in led.events() if event["topic"] == "run"] == ["skill example"] * 2


def test_a_second_clone_with_the_same_environment_fires_nothing(team, monkeypatch):
    monkeypatch.setenv("MUSTER_SCHEDULES", "example:* * * * *")
    for clone in (team.ana, team.bo):
        connect(clone)
        for _ in range(2):
            chores.do(clone.workspace, CHORES["automation.scheduler"])
            clone.wait(minutes=1)
    assert (len(team.ana.runs()), team.bo.runs()) == (1, [])


def test_the_environment_applies_only_to_a_servers_first_organization(led, tmp_path, monkeypatch):
    monkeypatch.setenv("MUSTER_SCHEDULES", "example:0 9 * * *")
    monkeypatch.setenv("SLACK_CHANNEL", "C0123456789")
    strangers = Clone.init(tmp_path / "strangers")
    App([led.workspace, strangers.workspace], Addresses("http://127.0.0.1:1", "http://127.0.0.1:1"))
    assert (scheduled(led), led.do("get_slack")["channel"]) == (["/example"], "C0123456789")
    assert (scheduled(strangers), strangers.do("get_slack")["channel"]) == ([], None)


def test_a_run_on_an_item_can_load_skills_only_where_one_has_a_folder(led):
    led.new(skill="db"), led.work("dev")
    assert "run_skill" not in led.do("list_run_tools", by="dev")["tools"]
    led.write("skills/pdf/SKILL.md", "See references/forms.md"), led.commit()
    assert "run_skill" in led.do("list_run_tools", by="dev")["tools"]
