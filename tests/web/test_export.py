import base64
import json
import zipfile

from playwright.sync_api import expect

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SCRIPT = "<script>document.title = 'ran'</script>"


def test_the_downloaded_site_works_from_a_folder_and_nothing_in_it_runs(ws, served, page, go, visit, tmp_path):
    issue = ws.new(f"Login {SCRIPT}")
    shot = ws.do("attach", ref=issue, name="shot.png", content=PIXEL)["markdown"]
    for name in ("page.html", "art.svg"):
        ws.do("attach", ref=issue, name=name, content=base64.b64encode(SCRIPT.encode()).decode())
    task = ws.new("Add a form", parent=issue)
    ws.update(issue, description=f"{shot} {SCRIPT} [x](javascript:alert(1)) See {task}, not WEB-99. `git@host.io:a/b`")
    ws.say(issue, "Write to kim@customer.example.")
    ws.do("set_value", key="staging", value="internal-only")

    go("/settings/export")
    saved = {}
    for kind in ("json", "csv", "zip"):
        with page.expect_download() as download:
            page.locator(f"#export-{kind} a").click()
        saved[kind] = download.value.path()
    assert len(json.loads(saved["json"].read_bytes())["items"]) == 2 and b"Add a form" in saved["csv"].read_bytes()
    assert (
        served.http().get("/api/export.zip").status_code,
        served.http("dev").get("/api/export.csv").status_code,
    ) == (401, 403)
    zipfile.ZipFile(saved["zip"]).extractall(tmp_path / "unpacked")
    (site,) = (tmp_path / "unpacked").iterdir()
    ws.cli("export", "site", "-o", str(tmp_path / "written"))
    files = {path.relative_to(site): path.read_bytes() for path in site.rglob("*.*")}
    assert all((tmp_path / "written" / path).read_bytes() == data for path, data in files.items())
    assert not [path for path, data in files.items() if b"example" in data or b"internal-only" in data]

    copy = visit((site / "index.html").as_uri())
    copy.get_by_role("link", name="Login").click()
    expect(copy.locator("h1")).to_have_text(f"Login {SCRIPT}")
    expect(copy.locator("main")).to_contain_text("git@host.io:a/b")
    assert copy.locator("script").count() == 0 and copy.locator(".prose a").all_inner_texts() == [task]
    assert copy.locator(".prose img").evaluate("image => image.naturalWidth") == 1
    for name in ("page-", "art-"):
        copy.get_by_role("link", name=name).click()
        expect(copy.locator("body")).to_have_text(SCRIPT)
        copy.go_back()
    copy.locator(".prose a").click()
    expect(copy.locator("h1")).to_have_text("Add a form")
