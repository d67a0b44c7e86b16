"""litellm, set up so that it fetches no prices or headers from GitHub, loads no .env and prints nothing."""

import os

os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True", LITELLM_MODE="PRODUCTION"
)

import litellm

litellm.suppress_debug_info = True

__all__ = ["litellm"]
