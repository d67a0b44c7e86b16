"""Journals in receipts, and the drift that they help to explain."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from mustered.files import content, paths
from mustered.files.receipts import write_receipt
from mustered.model.journals import Grade, Journal, Verdict
from mustered.model.names import one_line
from tests.support.routines import JOURNAL, add, fire, receipts

PIECES = [*"#:-[]{},\"'@*&|>\\ é日", "null", "---", "<<<<<<<", ": ", " #", "x"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join).map(one_line).filter(bool)


@settings(max_examples=40)
@given(
    st.builds(Journal, TEXTS, TEXTS, TEXTS, st.tuples(TEXTS, TEXTS)),
    st.builds(Grade, TEXTS, st.booleans(), TEXTS),
    TEXTS,
)
def test_whatever_an_agent_writes_reads_back_from_its_receipt(journal, grade, line):
    path = "runs/2032/03/01/r1.md"
    empty = content.read(path, paths.classify(path), b"")
    receipt = replace(empty, cost=0.5, verdict=Verdict(journal, (grade, grade), line, 0))
    assert content.read(path, paths.classify(path), write_receipt(receipt)) == receipt


def test_journals_are_masked_and_found_on_any_clone_and_a_skipped_one_leaves_no_entry(led, tmp_path):
    add(led)
    secret = led.do("create_routine_webhook", name="digest")["secret"]
    run = fire(led, f"Done.\n{JOURNAL}- used {secret}")["runs"][0]["run"]
    assert fire(led, "I rolled back, because the image was bad.")["runs"][0]["journal"] is None
    assert (len(receipts(led)), secret in led.git("log", "-p")) == (2, False)
    other = led.clone(tmp_path / "other")
    (entry,) = other.json("journal", "list")["items"]
    assert (entry["run"], entry["subject"]) == (run, "routine digest")
    assert entry["journal"]["decisions"][1:] == ['pinned the provider: its "fallback"', "used [secret]"]
    queries = ('"health check"', "roll*", "green -image", "proxy", "green label:bug")
    assert [other.json("journal", "search", query)["total"] for query in queries] == [1, 1, 0, 0, 0]
    assert "FINDINGS: rollback restored green" in other.cli("journal", "show", run).stdout
    assert other.cli("search", "rollback").stdout == f"{run}\tjournal\troutine digest · restore the staging deploy\n"
    assert [other.json("search", query)["journals"] for query in ("is:open", "NOT proxy")] == [[], []]
    other.git("rm", "-rq", "runs"), other.commit()
    assert other.json("journal", "search", "green")["total"] == 0


def test_a_label_asks_an_items_runs_for_a_journal(led):
    for labels in ([], ["Journal"]):
        ref = led.new(skill="db", labels=labels)
        assert ("WHY: <" in led.work("dev")["briefing"]) == bool(labels)
        led.say(ref, f"Built.\n{JOURNAL}", by="dev"), led.move(ref, "review", by="dev"), led.tick()
    assert sum("why: restore the staging deploy" in receipt for receipt in receipts(led)) == 1
    assert [entry["subject"] for entry in led.json("journal", "list", "--item", ref)["items"]] == [ref]


def test_drift_shows_what_changed_since_the_last_pass_beside_both_journals(led, tmp_path):
    add(led, skill="review", checks=["has a total contains total"])
    fire(led, "Total: 1")
    led.do("set_playbook", skill="review", text="Before the last pass.")
    fire(led, f"Total: 2\n{JOURNAL}")
    assert (led.do("get_routine_results", name="digest")["drift"], led.alerts()) == (None, [])
    led.do("update_routine", name="digest", prompt="List the vendors.", schedule="daily at 08:00")
    led.do("set_playbook", skill="review", text="Be brief."), led.do("set_playbook", skill="db", text="Unrelated.")
    led.do("set_guidelines", scope="organization", text="No sums."), led.new("Unrelated", status="backlog")
    led.do("update_routine", name="digest", agent="qa")
    fire(led, "Acme\n\nWHY: list them\nHYPOTHESIS: the old CSV layout", agent="qa")
    led.do("update_routine", name="digest", prompt="After the first failure.")
    fire(led, "Acme", agent="qa"), receipts(led)
    assert led.alerts() == [
        "The routine digest passed its checks last time, and now fails: has a total (“total” is not in the output)."
    ]
    results = led.do("get_routine_results", name="digest")
    drift = results["drift"]
    assert [(run["agent"], run["passed"]) for run in results["runs"]] == [*[("dev", True)] * 2, *[("qa", False)] * 2]
    assert [(commit["subject"], commit["text"]) for commit in drift["commits"]] == [
        ("digest", "edited the prompt"),
        ("review", "edited the playbook"),
        ("organization", "edited the guidelines"),
        ("digest", "agent: dev → qa"),
    ]
    assert (drift["commits"][0]["diff"], drift["switches"]) == (
        "-Summarize the spend.\n+List the vendors.",
        ["agent: dev → qa"],
    )
    printed = led.cli("routine", "drift", "digest").stdout
    assert printed.index("its health check") < printed.index("the old CSV layout") < printed.index("+Be brief.")
    assert led.clone(tmp_path / "other").do("get_routine_results", name="digest") == results
    shallow = led.clone(tmp_path / "shallow", "--depth=1")
    assert shallow.do("get_routine_results", name="digest")["drift"]["commits"] is None
