from tests.support.github import github_service


def test_a_check_exits_1_once_github_refuses_the_credential(ws, either_door, stack, tmp_path):
    assert "not connected" in ws.cli("github", "check").stderr
    hub = stack.enter_context(github_service(tmp_path))
    ws.do("set_github_token", token=hub.personal_token("ana"), url=hub.url)
    assert "connected as ana" in either_door(ws).cli("github", "check").stdout
    hub.tokens.clear()
    assert ws.cli("github", "check", code=1).stdout.startswith("fault")


def test_an_agent_is_not_told_to_propose_what_only_operators_do(ws):
    assert ws.cli("github", "check", "--as", "dev", code=1).stderr.endswith("hint: ask one of them\n")
