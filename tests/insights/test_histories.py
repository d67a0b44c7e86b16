"""What counts, and when, in histories that are not one tidy line."""

from hypothesis import given
from hypothesis import strategies as st

from mustered.insights import ledger
from mustered.insights.commit_times import believable
from mustered.store.disk.locks import locked
from mustered.store.session import DAEMON, Session
from tests.support.clone import Clone
from tests.support.insights import HOUR, by_name


def test_reopened_deleted_restored_and_duplicate_items(dated):
    ws = dated.at(4)
    reopened, undone, restored, dropped, double = (ws.new(status="in-progress") for _ in range(5))
    ws.do("link_items", ref=double, duplicate_of=reopened)
    for ref in (reopened, undone, restored, double):
        ws.at(5).move(ref, "done")
    ws.at(6).move(reopened, "todo")
    ws.move(undone, "todo")
    ws.do("undo")
    ws.do("delete_item", ref=dropped)
    ws.do("delete_item", ref=restored)
    assert ws.finished() == {undone: "05T00", restored: "05T00"}
    ws.at(7).do("undo")
    ws.move(reopened, "done")

    assert ws.finished() == {reopened: "07T00", undone: "05T00", restored: "05T00"}
    assert ws.finished(until="2030-03-05")[reopened] == "05T00"
    found = ws.insights()
    assert found["cycle_time"]["p85"] == 72 * HOUR
    assert by_name(found["flow"])["In progress"] == [5, 1, 0, 0]


def test_a_renumbered_or_copied_item_is_still_one_item(dated):
    ws = dated.at(4)
    file = ws.file(ws.new("First", status="in-progress"))
    moved = file.rename(file.with_name(file.name.replace("WEB-1", "WEB-7")))
    ws.at(5).commit()
    copy = ws.write(moved.with_name(moved.name.replace("WEB-7", "WEB-8")), moved.read_text().replace("in-prog", "x"))
    ws.commit()
    copy.unlink()
    ws.at(6).commit()
    ws.at(7).move("WEB-7", "done")
    found = ws.insights()
    assert [(each["ref"], each["cycle_time"]) for each in found["finished"]] == [("WEB-7", 72 * HOUR)]
    assert by_name(found["flow"])["In progress"] == [1, 1, 1, 0]


def test_renamed_and_removed_columns_and_undone_reviews(dated):
    ws = dated.at(4)
    ref = ws.new(status="review")
    ws.move(ref, "todo")
    ws.do("undo")
    ws.at(5).do("remove_column", column="review", move_to="in-progress")
    ws.at(6).do("update_column", column="in-progress", name="Building")
    ws.hand_edit(ref, status="nowhere")
    found = ws.insights()
    flow = by_name(found["flow"])
    assert (flow["Review (former)"], flow["Building"], flow["No column"]) == ([1, 0, 0], [0, 1, 0], [0, 0, 1])
    assert found["reviews"]["total"] == 0


def test_restoring_an_item_under_review_keeps_its_earlier_rejection(dated):
    ws = dated.at(4)
    ws.move(ref := ws.new(status="review"), "todo")
    ws.at(5).move(ref, "review")
    ws.do("delete_item", ref=ref)
    ws.do("undo")
    assert ws.insights()["reviews"]["rejected"] == 1


def test_a_pull_requests_changes_happen_when_it_is_merged_or_squashed(dated):
    ws = dated.at(4)
    merged, squashed, proposed = ws.new(), ws.new(), ws.new()
    proposal = ws.update(proposed, status="done", propose=True)["proposal"]
    main = ws.git("branch", "--show-current")
    for ref in (merged, squashed):
        ws.git("switch", "-qc", ref, main)
        ws.at(5).hand_edit(ref, status="done")
    ws.git("switch", "-q", main)
    ws.at(7).git("merge", "--no-ff", "-m", "Merge pull request #1", merged)
    ws.git("merge", "--squash", squashed)
    ws.at(8).commit()
    ws.at(9).do("accept_proposal", name=proposal)
    assert ws.finished() == {merged: "07T00", squashed: "08T00", proposed: "09T00"}


def test_syncing_and_pulling_keep_both_copies_dates_in_every_clone(dated, tmp_path):
    ws = dated.at(4)
    refs = [ws.new(status="in-progress") for _ in range(4)]
    ws.git("config", "receive.denyCurrentBranch", "updateInstead")
    other = ws.clone(tmp_path / "other")
    ws.at(5).move(refs[0], "done")
    other.at(6).move(refs[1], "done")
    other.update(refs[0], title="Retitled where it still looked open")
    other.at(7).do("sync", yes=True)
    ws.at(8).move(refs[2], "done")
    other.at(9).move(refs[3], "done")
    other.at(10).git("pull", "-q", "--no-rebase", "--no-edit")
    other.git("push", "-q")
    assert other.finished() == dict(zip(refs, ("05T00", "06T00", "08T00", "09T00"), strict=True))
    assert ws.at(10).insights() == other.insights()


def test_a_shallow_clone_says_what_is_missing_until_it_is_deepened(dated, tmp_path):
    ws = dated.at(4)
    early, late, _ = (ws.new(status="in-progress") for _ in range(3))
    ws.at(5).move(early, "done")
    ws.at(6).move(late, "done")
    shallow = ws.clone(tmp_path / "shallow", "--depth=2").at(6)
    found = shallow.insights()
    assert [(e["ref"], e["cycle_time"], e["lead_time"]) for e in found["finished"]] == [(late, None, 48 * HOUR)]
    assert [(each["age"], each["exact"]) for each in found["ageing"]] == [(24 * HOUR, False)]
    assert "history begins on 2030-03-05" in found["notes"][0]
    shallow.git("fetch", "-q", "--unshallow")
    assert shallow.insights() == ws.insights()


def test_a_wrong_clock_misdates_only_its_own_commit_and_rewritten_history_is_forgotten(dated):
    ws = dated.at(4)
    refs = [ws.new() for _ in range(4)]
    for ref, date in zip(refs, ("2090-01-01", "2030-03-05", "1999-01-01", "2030-03-07"), strict=True):
        ws.type(ref, status="done")
        ws.git("commit", "-qam", "Close", date=f"{date}T00:00:00Z")
    assert list(ws.at(9).finished().values()) == ["07T00", "05T00", "05T00", "05T00"]
    ws.git("reset", "-q", "--hard", "HEAD~1")
    assert refs[3] not in ws.finished()


@given(st.lists(st.integers(-5, 60), min_size=1))
def test_believable_times_rise_and_leave_good_ones_alone(times):
    found = believable(times, 50)
    assert found == sorted(found)
    assert 0 < found[0] <= found[-1] <= 50
    assert believable(found, 50) == found


def test_an_import_is_not_that_days_throughput(dated):
    ws = dated.at(8)
    ws.imported(1, "done", created="2030-03-01T00:00:00Z", closed="2030-03-05T12:00:00Z")
    ws.imported(2, "done", created="2029-01-01T00:00:00Z", closed="2029-02-01T00:00:00Z")
    ws.imported(3, "done", created="2029-01-01T00:00:00Z")
    ws.imported(4, "done", closed="0001-01-01T00:00:00Z")
    ws.imported(5, "review", created="2029-01-01T00:00:00Z", hold="imported")
    for number in range(10, 40):
        ws.imported(number, "done", source="", created="2029-01-01T00:00:00Z")
    ws.commit()
    found = ws.at(9).insights()
    assert [(e["ref"], e["cycle_time"], e["lead_time"]) for e in found["finished"]] == [("WEB-1", None, 108 * HOUR)]
    assert by_name(found["throughput"])["Issues"] == [0, 1, 0, 0, 0, 0]
    assert (found["filed"], found["waiting"]["seconds"], found["ageing"][0]["exact"]) == (0, 0, False)
    assert found["notes"] == ["Not counted as finished: 32 items that arrived done, with no date of closing."]
    assert list(ws.finished(since="2029-02-01", until="2029-02-01")) == ["WEB-2"]
    assert ws.insights("all")["since"] == "2029-01-01T00:00:00Z"
    ws.git("revert", "--no-edit", "HEAD")
    assert ws.finished(since="all") == {}


def test_a_small_export_brought_into_another_workspace_is_not_throughput_either(ws, tmp_path):
    ws.new(status="done")
    (file := tmp_path / "board.json").write_text(ws.cli("export").stdout)
    other = Clone.init(tmp_path / "other")
    other.cli("import", "mustered", str(file))
    assert [len(each.do("get_insights")["finished"]) for each in (ws, other)] == [1, 0]


def test_history_is_read_in_slices_and_a_page_waits_for_no_other_reader(dated, monkeypatch):
    monkeypatch.setattr(ledger, "_SLICE_SECONDS", 0)
    ws = dated.at(4)
    ref = ws.new()
    ws.at(5).move(ref, "in-progress")

    def progress():
        return Session.run(ws.workspace, DAEMON, ledger.progress)

    assert [progress(), progress()] == [1, 2]
    with locked(ws.workspace.private / "insights.lock"):
        assert progress() == 2
    ws.at(6).move(ref, "done")
    assert [(each["cycle_time"], each["lead_time"]) for each in ws.insights()["finished"]] == [(24 * HOUR, 48 * HOUR)]
    assert progress() is None


def test_a_reworded_pull_keeps_each_commits_date_and_a_retitled_pull_request_does_not(dated, tmp_path):
    ws = dated.at(4)
    pulled, local, reviewed = (ws.new(status="in-progress") for _ in range(3))
    other = ws.clone(tmp_path / "other")
    ws.at(5).move(pulled, "done")
    other.at(6).move(local, "done")
    other.at(8).git("pull", "-q", "--no-rebase", "--no-commit")
    other.commit("Catch up with the team")
    other.git("switch", "-qc", "topic")
    other.at(9).hand_edit(reviewed, status="done")
    other.git("switch", "-q", "-")
    other.at(10).git("-c", "committer.name=GitHub", "merge", "--no-ff", "-m", "Finish it (#7)", "topic")
    assert other.finished() == {pulled: "05T00", local: "06T00", reviewed: "10T00"}


def test_a_recurring_tasks_item_is_no_import(dated):
    ws = dated.at(4)
    ws.do("create_recurring", title="Rotate", schedule="daily at 08:00", status="in-progress", assignee="ana")
    ref = ws.do("run_recurring", name="rotate")["ref"]
    ws.at(5).move(ref, "done")
    assert ws.insights()["cycle_time"]["median"] == 24 * HOUR
