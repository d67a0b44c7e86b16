"""A board's set-up and checks, as an operator sets them."""


def test_what_is_not_given_stays(project):
    ws = project.ws
    ws.cli(
        "board", "repo", "WEB", "--setup", "make deps", "--check", "make a,b", "--check", "[ -f x ]", "--minutes", "5"
    )
    shown = ws.do("set_checks", board="WEB", unsandboxed=True)
    assert (shown["setup"], shown["checks"], shown["check_minutes"]) == ("make deps", ["make a,b", "[ -f x ]"], 5)
    shown = ws.json("board", "repo", "WEB", "--check", "")
    assert (shown["setup"], shown["checks"], shown["unsandboxed"]) == ("make deps", [], True)
