"""What a provider answers when it starts a session in its cloud."""

from tests.support.services import Reply

SESSION = "https://claude.ai/code/session_01"
FIRED = Reply(body={"type": "routine_fire", "claude_code_session_id": "session_01", "claude_code_session_url": SESSION})
