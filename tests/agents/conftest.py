import pytest

from tests.support.services import model_service

KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def model(led, hosted, stack):
    """Connects agents to a scripted model, and returns its server."""

    def connect(script, *agents, kind="openai", name="gpt-4o", **options):
        service = stack.enter_context(model_service(script))
        url = service.url + {"anthropic": "", "gemini": "/v1beta"}.get(kind, "/v1")
        led.do("add_provider", name="llm", kind=kind, url=url, key=options.pop("key", KEY))
        for agent in agents or ("dev",):
            led.do("connect_agent", handle=agent, runtime="builtin", provider="llm", model=name, **options)
        return service

    return connect
