"""Claude Code's login, and a script that stands in for it."""


def login_of(name, expires, **more):
    tokens = {"accessToken": f"access-1-{name}", "refreshToken": f"refresh-1-{name}", "expiresAt": expires}
    return {"claudeAiOauth": {**tokens, "subscriptionType": "max", **more}, "mcpOAuth": {"a": "b"}}


def connect(ws, script, **options):
    command = ["sh", "-c", script]
    ws.do("connect_agent", handle="dev", runtime="command", preset="claude", command=command, **options)
