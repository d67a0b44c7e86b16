from playwright.sync_api import expect

from tests.support.routines import JOURNAL, answer, fire, firings


def test_a_routine_is_made_run_edited_and_explained_in_the_browser(ws, page, go):
    go("/routines")
    page.get_by_label("Name", exact=True).last.fill("digest")
    page.get_by_label("Agent").select_option("dev")
    page.get_by_label("Prompt").fill("Summarize the spend.")
    page.locator("#new-routine [name=schedule]").fill("monthly on the 1st at 08:00")
    page.get_by_label("Checks, one").fill('mentions total  contains "total"\nnot_contains <b>')
    page.locator("#new-routine").get_by_role("button", name="Create").click()
    page.get_by_role("button", name="Run now").click()
    page.get_by_role("button", name="Cancel this firing").click()
    expect(page.locator(".firing")).to_contain_text("Cancelled by ana")
    page.get_by_role("button", name="Run now").click()
    expect(page.locator(".firing")).to_have_count(2)
    answer(ws, f"Total: <script>4</script>\n{JOURNAL}")
    for part in ("2/2 checks", "Total: <script>4</script>", "rollback restored green", "“<b>” is not in the output"):
        expect(page.locator(".firing").first).to_contain_text(part)

    page.get_by_label("Edit the prompt").click()
    page.locator("#prompt textarea").fill("List the vendors.")
    page.locator("#prompt").get_by_role("button", name="Save").click()
    expect(page.locator("#prompt .shown")).to_contain_text("List the vendors.")
    fire(ws, "Acme\n\nWHY: list them\nHYPOTHESIS: the old CSV layout")
    expect(page.locator("#drift .diff-code.added")).to_contain_text(["List the vendors."])
    for part in ("its health check", "the old CSV layout"):
        expect(page.locator("#drift")).to_contain_text(part)
    assert [page.locator(f"#chart .{result}").count() for result in ("passed", "failed")] == [1, 1]

    page.get_by_label("Sentry").check()
    expect(page.locator("#memory")).to_be_visible()
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_role("button", name="Switch on").click()
    expect(page.locator("#webhook")).to_contain_text("/hooks/routines/digest")
    expect(page.locator("dialog[open]")).to_contain_text("hook_")
    ws.tick(flush=True)
    go("/timeline")
    expect(page.locator(f"[id^=event-{firings(ws)[-1]['runs'][0]['run']}]")).to_contain_text("“Acme”")
    go("/search?q=csv")
    expect(page.locator("#results")).to_contain_text("the old CSV layout")
