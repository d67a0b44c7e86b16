"""Every model that the docs, the forms or a message suggest can still be used."""

import re
from pathlib import Path

from mustered.runtimes.models.offline_litellm import litellm

ROOT = Path(__file__).parents[3]
PLACES = ("README.md", "docs/**/*.md", "web/**/*.html", "web/**/*.js", "mustered/**/*.py", "boards/**/*.md", "*/*.md")
NAME = re.compile(r"(?<![\w\\/.-])(?:claude-(?:[a-z]+-)?|gpt-|gemini-|grok-)\d[\w.-]*(?<![.-])")


def test_no_suggested_model_is_unlisted_or_has_a_day_of_retirement():
    """The day is not compared with today's, so this changes only with litellm's locked version."""
    names = {name for place in PLACES for file in ROOT.glob(place) for name in NAME.findall(file.read_text())}
    rows = {name: litellm.model_cost.get(name, {}) for name in names}
    unfit = [
        name for name, row in rows.items() if "deprecation_date" in row or not row.get("supports_function_calling")
    ]
    assert (bool(names), unfit) == (True, [])
