"""Attachments over HTTP."""

import base64
import random

import pytest

from tests.support.browsers import signed_in_as
from tests.support.clone import Clone
from tests.support.served import Served

SCRIPT = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


@pytest.fixture(scope="module")
def server(module_home):
    with Served(Clone.init(module_home / "ws")) as served:
        served.ws.new()
        yield served


def upload(client, name, data, ref="WEB-1"):
    return client.post(f"/api/items/{ref}/attachments", json={"name": name, "content": base64.b64encode(data).decode()})


@pytest.mark.parametrize(
    ("name", "media_type", "disposition"),
    [
        ("Shot.PNG", "image/png", "inline"),
        *((name, "application/octet-stream", "attachment") for name in ("a.html", "a.svg", "a.png.xml", "a.js", "a")),
    ],
)
def test_only_images_that_cannot_hold_a_script_are_shown(server, name, media_type, disposition):
    ana = signed_in_as(server, "ana")
    file = ana.get(f"/api/files/{upload(ana, name, SCRIPT).json()['path']}")
    wanted = {
        "content-type": media_type,
        "content-disposition": disposition,
        "content-security-policy": "sandbox; default-src 'none'",
        "x-content-type-options": "nosniff",
    }
    assert (file.content, {header: file.headers[header] for header in wanted}) == (SCRIPT, wanted)


def test_a_file_is_for_members_only_and_goes_with_its_item(server):
    ana, ref = server.http("ana"), server.ws.new()
    made = upload(ana, "a.png", b"x", ref).json()
    url = f"/api/files/{made['path']}"
    assert f'<img src="{url}"' in ana.post("/api/preview", json={"text": made["markdown"]}).json()["html"]
    cached = {"If-None-Match": ana.get(url).headers["etag"]}
    assert (ana.get(url, headers=cached).status_code, server.http().get(url, headers=cached).status_code) == (304, 401)
    ana.delete(f"/api/items/{ref}")
    assert ana.get(url).status_code == 404


def test_nothing_but_attachments_is_served(server):
    ws, ana = server.ws, server.http("ana")
    folder = upload(ana, "a.png", b"x").json()["path"].rpartition("/")[0]
    (ws.path / folder / "link.png").symlink_to(ws.path / "mustered.yml")
    ws.write(f"{folder}/huge.png", bytes(10 * 2**20 + 1)), ws.commit()
    below = ("link.png", "huge.png", "a%00.png", "%ff.png", "%2e%2e/" * 5 + "mustered.yml", "")
    for path in ("mustered.yml", ".git/mustered/state.db", f"{folder}.md", *(f"{folder}/{name}" for name in below)):
        assert ana.get(f"/api/files/{path}").status_code == 404, path


def test_a_file_may_be_10_mib_and_no_more(server, tmp_path):
    ana, data = server.http("ana"), random.Random(0).randbytes(10 * 2**20)
    (tmp_path / "full.bin").write_bytes(data)
    env = {"MUSTERED_URL": server.url, "MUSTERED_TOKEN": server.key("ana")}
    path = server.ws.cli("attach", "WEB-1", str(tmp_path / "full.bin"), env=env).stdout.partition("(")[2].rstrip(")\n")
    assert ana.get(f"/api/files{path}").content == data
    for extra, status in ((1, 400), (4 * 2**20, 413)):
        refusal = upload(ana, "over.bin", data + bytes(extra))
        assert (refusal.status_code, "limit" in refusal.text) == (status, True)
