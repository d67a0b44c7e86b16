from tests.support.github import github_service


def test_a_check_exits_1_once_github_refuses_the_credential(ws, either_door, stack, tmp_path):
    hub = stack.enter_context(github_service(tmp_path))
    ws.do("set_github_token", token=hub.personal_token("ana"), url=hub.url)
    assert "connected as ana" in either_door(ws).cli("github", "check").stdout
    hub.tokens.clear()
    assert ws.cli("github", "check", code=1).stdout.startswith("fault")
