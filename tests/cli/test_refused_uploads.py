"""A server refuses a large request without reading it, and the CLI still says why."""


def test_a_large_import_that_is_refused_names_the_cause(ws, served, monkeypatch):
    ws.add("bo")
    file = str(ws.write("../export.json", b" " * 30_000_000))
    monkeypatch.setenv("MUSTERED_URL", served.url)
    for key, code in ((served.key("bo"), "forbidden"), ("tsk_wrong", "unauthenticated")):
        monkeypatch.setenv("MUSTERED_TOKEN", key)
        assert ws.json("import", "mustered", file, code=1)["error"]["code"] == code
