"""Every plain field of the table goes through every door, so a new one is tested without a line here."""

import asyncio
import csv
import io
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import pytest

from mustered.files import layouts
from mustered.model.item_fields import FIELDS, FILTERS, INPUTS, LISTS, PLAIN, FieldKind
from mustered.model.items import Item, ItemShape
from mustered.transfer.imports.source_records import Record
from tests.support.clone import Clone
from tests.support.pages import signed_in, words

SAMPLES = {
    FieldKind.WORD: {"alpha": "alpha", "beta": "beta"},
    FieldKind.WORDS: {"alpha": ["alpha"], "beta": ["beta"]},
    FieldKind.DAY: {"2031-01-31": "2031-01-31", "2031-02-01": "2031-02-01"},
    FieldKind.NUMBER: {"0": 0, "2.5": 2.5},
}
"""Two texts of each kind, with their values in JSON."""


def sample(field, n):
    return list(({each.value: each.value for each in field.choices} if field.choices else SAMPLES[field.kind]).items())[
        n
    ]


def texts(n, keys=PLAIN):
    return {key: sample(PLAIN[key], n)[0] for key in keys}


def values(n, keys=PLAIN):
    return {key: sample(PLAIN[key], n)[1] for key in keys}


def held(item, keys=PLAIN):
    return {key: item[key] for key in keys}


def options(given):
    return [f"--{key.replace('_', '-')}={text}" for key, text in given.items()]


def written(n):
    return [f"{key}: [{text}]" if key in LISTS else f"{key}: {text}" for key, text in texts(n).items()]


def lines(ws, ref):
    return [line for line in ws.file(ref).read_text().split("\n") if line.partition(":")[0] in PLAIN]


@pytest.fixture
def planned(ws):
    for title in SAMPLES[FieldKind.WORD]:
        ws.do("create_milestone", title=title)
    return ws


@pytest.mark.parametrize("holder", [Item, ItemShape, Record])
def test_each_field_has_a_typed_attribute_of_its_kind(holder):
    types = {field.name: field.type for field in fields(holder)}
    for key, field in PLAIN.items():
        if key in LISTS:
            assert types[key].__args__[0] is str
        else:
            assert types[key] == (field.choices or (float if field.kind is FieldKind.NUMBER else str)) | None
        assert (field.kind is FieldKind.CHOICE) == bool(field.choices)
    assert holder is not Item or {field.key for field in FIELDS} <= types.keys()


def test_fields_typed_by_hand_are_read_shown_found_and_told(planned):
    ws = planned
    ref, other, empty = ws.new(), ws.new(), ws.new()
    ws.hand_edit(ref, **texts(0))
    ws.hand_edit(other, **texts(1))
    assert held(ws.get(ref)) == held(ws.do("list_items")["items"][0]) == values(0)
    assert not [problem for problem in ws.problems() if problem["code"] == "bad_value"]
    shown, story = ws.cli("show", ref).stdout, ws.story(ref=ref)
    for key, text in texts(0).items():
        assert re.search(rf"(?m)^{PLAIN[key].noun}: +{text}$", shown)
        assert f"ana: {ref} {PLAIN[key].noun}: none → {text}" in story
    for name, field in FILTERS.items():
        assert [hit["ref"] for hit in ws.do("search", query=f"{name}:{sample(field, 0)[0]}")["items"]] == [ref]
        if field.key in INPUTS and field.key not in LISTS:
            assert [hit["ref"] for hit in ws.do("search", query=f"{name}:none")["items"]] == [empty]


def test_a_value_that_makes_no_sense_is_refused_and_in_a_file_costs_only_its_field(ws):
    ref = ws.new("Stays")
    checked = [key for key, field in INPUTS.items() if field.kind not in (FieldKind.WORD, FieldKind.WORDS)]
    for key in checked:
        assert "“blue”" in ws.cli("edit", ref, *options({key: "blue"}), code=1).stderr
    ws.hand_edit(ref, **dict.fromkeys(checked, "blue"))
    assert held(ws.get(ref), ["title", *checked]) == {"title": "Stays", **dict.fromkeys(checked)}
    assert len(ws.problems()) == len(checked)


def test_the_cli_writes_each_field_in_its_place_and_clears_it(planned):
    ws = planned
    ref = ws.json("new", "An item", "--skill=alpha", "--label=alpha", *options(texts(0, INPUTS)))["ref"]
    assert lines(ws, ref) == written(0)
    keys = re.findall(r"(?m)^(\w+):", ws.file(ref).read_text())
    assert keys == sorted(keys, key=layouts.ITEM.order.index)
    assert held(ws.json("edit", ref, *options(texts(1, INPUTS))), INPUTS) == values(1, INPUTS)
    cleared = ws.json("edit", ref, *options(dict.fromkeys(INPUTS, "none")))
    assert held(cleared, INPUTS) == {key: [] if key in LISTS else None for key in INPUTS}
    assert [line.partition(":")[0] for line in lines(ws, ref)] == [key for key in PLAIN if PLAIN[key].always]


def test_the_editor_shows_each_field_and_saves_it(planned, tmp_path, monkeypatch):
    ref = planned.new(skill="alpha", labels=["alpha"], **texts(0, INPUTS))
    changes = "".join(f" -e '/^{key}:/s/{text}/{texts(1)[key]}/'" for key, text in texts(0).items())
    monkeypatch.setenv("VISUAL", f"sed -i{changes}")
    assert held(planned.json("edit", ref, "--editor")) == values(1)


def test_edits_of_an_older_version_merge_field_by_field(planned):
    ws = planned
    ref = ws.new(skill="alpha", labels=["alpha"])
    version = ws.get(ref)["version"]
    for key, text in texts(0, INPUTS).items():
        ws.update(ref, version=version, **{key: text})
    assert lines(ws, ref) == written(0)


def test_rest_and_mcp_set_each_field_and_the_pages_show_it(planned, hosted):
    def takes(action, n):
        keys = [key for key in INPUTS if key != "due" or action == "update_item"]
        return texts(n, keys), values(n, keys)

    async def as_agent():
        async with hosted.mcp("pm") as pm:
            given, wanted = takes("create_issue", 0)
            ref = (await pm.create_issue(title="By an agent", **given))["ref"]
            assert held(planned.get(ref), wanted) == wanted
            await pm.update_item(ref=ref, **texts(1, INPUTS))
            assert held(planned.get(ref), INPUTS) == values(1, INPUTS)

    with hosted.http("ana") as http:
        item = http.post("/api/items", json={"title": "An item", **texts(0, INPUTS)}).json()
        ref = item["ref"]
        assert held(item, INPUTS) == values(0, INPUTS)
        given, wanted = takes("update_items", 1)
        assert http.post("/api/bulk-edit", json={"refs": [ref], **given}).json()["changed"] == [ref]
        assert held(planned.get(ref), wanted) == wanted
        item = http.patch(f"/api/items/{ref}", json={"skill": "alpha", "labels": "alpha", **texts(0, INPUTS)}).json()
        assert held(item) == values(0)
    with signed_in(hosted) as browser:
        page, past = (browser.get(f"/items/{ref}{query}").text for query in ("", f"?at={planned.head}"))
    for key, text in texts(0).items():
        control = re.search(rf'<(?:input|select) id="field-{key}" name="{key}".*?(?=<label|\n)', page)[0]
        assert f'value="{text}" selected' in control if "<select" in control else f'value="{text}"' in control
        assert f"{PLAIN[key].label} {text}" in words(past)
    with ThreadPoolExecutor(1) as pool:  # Playwright may hold this thread's event loop.
        pool.submit(asyncio.run, as_agent()).result()


@pytest.mark.parametrize(("form", "kind"), [("csv", "csv"), ("json", "mustered")])
def test_an_export_imports_back_with_each_field_and_its_later_changes(planned, tmp_path, form, kind):
    ref, there, file = planned.new(), Clone.init(tmp_path / "there"), tmp_path / f"export.{form}"
    for n in (0, 1):
        planned.hand_edit(ref, **texts(n))
        file.write_bytes(planned.cli("export", form).stdout_bytes)
        there.cli("import", kind, str(file))
        assert held(there.get(ref)) == values(n)
    if form == "csv":
        (row,) = csv.DictReader(io.StringIO(file.read_text("utf-8-sig")))
        assert {key: row[key].removeprefix("'") for key in PLAIN} == texts(1)
