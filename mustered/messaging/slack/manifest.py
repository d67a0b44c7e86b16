"""The manifest from which Slack makes an app with just what Mustered needs."""

from typing import Any

from mustered.messaging.slack.installation import COMMAND

_EVENTS = ["app_mention", "message.im", "message.channels", "message.groups"]
_SCOPES = ["app_mentions:read", "chat:write", "commands", "im:history", "channels:history", "groups:history"]


def manifest(request_url: str | None) -> dict[str, Any]:
    """For Socket Mode, unless Slack is to call a URL."""
    command = {"command": COMMAND, "description": "Run a skill, or ask", "usage_hint": "skill and message"}
    return {
        "display_information": {"name": "Mustered", "description": "Ask your team's agents, and get alerts"},
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": "Mustered", "always_online": True},
            "slash_commands": [command | {"should_escape": True} | ({"url": request_url} if request_url else {})],
        },
        "oauth_config": {"scopes": {"bot": _SCOPES}},
        "settings": {
            "event_subscriptions": {"bot_events": _EVENTS} | ({"request_url": request_url} if request_url else {}),
            "interactivity": {"is_enabled": True} | ({"request_url": request_url} if request_url else {}),
            "socket_mode_enabled": request_url is None,
        },
    }
